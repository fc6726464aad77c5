"""CCA's loss: each proposal's score against its scaled overlap with the labelled window."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vtg.common.intervals import compute_iou
from vtg.index.spans import Spans
from vtg.models.cca import CcaModel
from vtg.training.batches import Batch
from vtg.training.settings import Settings

TARGET_SHARPNESS = 12
TYPICAL_PROPOSAL_COUNT = 100  # only scales the loss to about 1


class CcaObjective(nn.Module):
    def __init__(self, model: CcaModel, settings: Settings) -> None:
        super().__init__()
        self.model, self.settings = model, settings

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Return the weighted losses by name. Every proposal of an absent sentence has the target 0."""
        model, low, high = self.model, self.settings.min_iou, self.settings.max_iou
        frames, states = (padded.unbind() for padded in model.encode_frames(batch.features))
        concepts = model.graph()
        queries, _ = model.encode_queries(model.encode_text(batch.sentences, batch.words), concepts)
        plain_queries = model.compute_plain_query(batch.sentences, batch.words)
        total = ranking = concepts.new_zeros(())
        for video, example in enumerate(batch.examples):
            spans, rows = Spans.from_features(example.features, example.edges), batch.video_indices == video
            gallery = model.build_gallery(batch.features[video], frames[video], states[video], spans, concepts)
            logits = model.score_proposals(gallery, queries[:, rows], plain_queries[rows])
            ious = (compute_iou(spans.seconds[:, None], windows or [(0, 0)]) for windows in example.windows)
            overlaps = np.stack([iou.max(1) for iou in ious])
            targets = torch.from_numpy((overlaps - low) / (high - low)).clamp(0, 1).to(logits)
            total = total + F.binary_cross_entropy_with_logits(logits, targets, reduction="sum")
            target_logits = TARGET_SHARPNESS * (torch.from_numpy(overlaps).to(logits) - 1)
            ranking = ranking - (logits.log_softmax(1) * target_logits.softmax(1))[~batch.absent[rows]].sum()
        count = len(batch.video_indices)
        return {
            "overlap": total / (count * TYPICAL_PROPOSAL_COUNT),
            "ranking": self.settings.ranking_weight * ranking / count,
        }
