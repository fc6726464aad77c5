"""CCA: commonsense-aware alignment of proposals and sentences in a common space. See docs/method.md."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vtg.index.spans import Spans
from vtg.models.base import EncodedText, Model, ModelOutput, compute_phrase_prior, mask_padding
from vtg.models.commonsense import ConceptGraph, TextCommonsense, VisualCommonsense
from vtg.models.config import CcaConfig
from vtg.models.layers import build_mlp
from vtg.models.span_prior import compute_prior_logits

CONTEXT_STEPS = 3
POOLS = 6  # the proposal, what comes before and after it, its first and last frames, the whole video
GATE_SCALE = 30.0  # cosines are far too close together to be logits
PRIOR_BIAS = -0.5
INITIAL_PRIOR_WEIGHT = 0.5
PRIOR_KNEE = -8.0
FEATURE_COUNT = 14
POSITION_BINS = 8
RANKING_SHARPNESS = 1.5  # the loss spreads its target over near misses, which flattens the logits
SHOWN_CONCEPTS = 6


@dataclass(frozen=True)
class Gallery:
    """A video's N proposals in both common spaces.

    A proposal's vector has two parts. One is a gated sum of pooled frames; it is kept as its gates, which takes a
    hundredth of the memory and gives the same product. The other is a narrow vector of its own.
    """

    spans: Spans
    plain_frames: Tensor  # (T, D) as the backbone sees them, over their `spread`
    frames: Tensor  # (T, D)
    pools: Tensor  # (2, N, POOLS) first and last edges
    gates: Tensor  # (2, N, POOLS), for each space, over the pool's length
    vectors: Tensor  # (2, N, width + 1)


class CcaModel(Model):
    config: CcaConfig

    def __init__(self, config: CcaConfig) -> None:
        super().__init__(config)
        self.config = config
        dimension, width = config.dimension, config.width
        self.graph = ConceptGraph(len(config.concepts), dimension, width)
        self.visual_commonsense = VisualCommonsense(width, config.dropout)
        self.text_commonsense = TextCommonsense(dimension, width)
        self.from_pools = nn.Linear(width, 3 * width, bias=False)
        self.from_cues = nn.Sequential(
            nn.Linear(FEATURE_COUNT + 2 * POSITION_BINS, width), nn.GELU(), nn.Linear(width, width)
        )
        self.spaces = nn.ModuleList(build_mlp(width, width, POOLS + width + 1) for _ in range(2))  # phi 1 and 2
        self.narrow_query = nn.Sequential(nn.Linear(dimension, width), nn.Dropout(config.dropout))
        self.gamma = nn.Parameter(torch.tensor(0.5))
        self.trust = nn.Parameter(torch.tensor(INITIAL_PRIOR_WEIGHT))  # the weight of the prior

    def build_gallery(
        self, features: Tensor, frames: Tensor, states: Tensor, spans: Spans, concepts: Tensor
    ) -> Gallery:
        """Return the video's proposals. `frames` and `states` are from `encode_frames`, and may be padded."""
        count = len(spans.edges) - 1
        plain_frames, frames, states = self.project(features[:count]).detach(), frames[:count], states[:count]
        starts, ends = (torch.from_numpy(side).to(frames.device) for side in (spans.starts, spans.ends))
        firsts = [starts, starts - CONTEXT_STEPS, ends, starts, ends - 1, 0 * starts]
        lasts = [ends, starts, ends + CONTEXT_STEPS, starts + 1, ends, 0 * starts + count]
        pools = torch.stack([torch.stack(firsts, 1), torch.stack(lasts, 1)]).clamp(0, count)
        sizes = (pools[1] - pools[0]).clamp_min(1)
        proposals = self.from_cues(torch.from_numpy(self._compute_features(spans)).to(frames))
        for pool, part in enumerate(self.from_pools(states).chunk(3, -1)):
            proposals = proposals + _sum_pools(part, pools[..., pool]) / sizes[:, pool, None] / 3
        if self.config.visual_commonsense:
            proposals = self.visual_commonsense(proposals, concepts)
        proposals = F.normalize(proposals, dim=-1) * self.config.width**0.5
        gates, vectors = torch.stack([space(proposals) for space in self.spaces]).tensor_split([POOLS], -1)
        plain_frames = plain_frames / self.compute_spread(plain_frames)
        return Gallery(spans, plain_frames, frames, pools, GATE_SCALE * gates / sizes, vectors.contiguous())

    def encode_queries(self, text: EncodedText, concepts: Tensor) -> tuple[Tensor, Tensor]:
        """Return each sentence `(2, B, D)` without and with commonsense, and its attention `(B, concepts)`."""
        guided, attention = self.text_commonsense(text.sentences, concepts, self.graph.word_vectors)
        return torch.stack([text.sentences, guided if self.config.text_commonsense else text.sentences]), attention

    def score_proposals(self, gallery: Gallery, queries: Tensor, plain_queries: Tensor) -> Tensor:
        """Return logits `(B, N)`: the prior's, which cover any word, plus the common spaces' correction."""
        start = compute_prior_logits((plain_queries @ gallery.plain_frames.T).cpu().numpy(), gallery.spans)
        start = (start - start.max(-1, keepdims=True)).astype(np.float32)
        start = PRIOR_KNEE * np.log1p(start / PRIOR_KNEE)  # so that the correction can override a wrong prior
        narrow = F.pad(self.narrow_query(queries), (0, 1), value=1.0)
        spaces = []
        for space, query in enumerate(queries):
            pooled = _sum_pools(gallery.frames @ query.T, gallery.pools)
            similarity = (pooled * gallery.gates[space, ..., None]).sum(1)
            spaces.append(similarity + gallery.vectors[space] @ narrow[space].T)
        gamma = self.gamma if self.config.complementary else 0.0
        return (
            (gamma * spaces[0] + (1 - gamma) * spaces[1]).T
            + self.trust * torch.from_numpy(start).to(queries)
            + PRIOR_BIAS
        )

    def prepare_video(self, features: Tensor, spans: Spans, exact: bool = False) -> tuple[Gallery, Tensor]:
        frames, states = self.encode_frames(features[None])
        concepts = self.graph()
        return self.build_gallery(features, frames[0], states[0], spans, concepts), concepts

    def score_query(
        self, video: tuple[Gallery, Tensor], sentence: Tensor, words: Tensor, exact: bool = False
    ) -> ModelOutput:
        gallery, concepts = video
        text = self.encode_text(sentence[None], words[None])
        queries, attention = self.encode_queries(text, concepts)
        phrase_words = compute_phrase_prior(mask_padding(words)).softmax(-1)
        texts = torch.cat([queries.mean(0), text.words[0], phrase_words @ text.words[0]])
        rows = F.normalize(texts, dim=-1) @ gallery.frames.T
        weights, chosen = attention[0].topk(min(SHOWN_CONCEPTS, len(concepts)) * self.config.text_commonsense)
        attended = {
            self.config.concepts[n]: weight for n, weight in zip(chosen.tolist(), weights.tolist(), strict=True)
        }
        logits = (
            RANKING_SHARPNESS
            * self.score_proposals(gallery, queries, self.compute_plain_query(sentence, words)[None])[0]
        )
        word_rows, phrase_rows = rows[1 : 1 + len(words)], rows[1 + len(words) :]
        return ModelOutput(rows[0], rows[0], word_rows, phrase_rows, phrase_words, logits, attended)

    def _compute_features(self, spans: Spans) -> np.ndarray:
        """Return each proposal's query-independent features `(N, FEATURE_COUNT + 2 * POSITION_BINS)`."""
        starts, ends, seconds = spans.starts, spans.ends, spans.seconds
        changes = [spans.jumps[starts], spans.jumps[ends], spans.novelty[starts], spans.novelty[ends]]
        changes = 5 * np.stack([*changes, spans.inner_novelty, 1 - spans.compute_coherence()], 1).clip(0)
        length = np.log(np.diff(seconds).clip(0.5, 120) / 10)
        outermost = np.stack([starts == 0, ends == len(spans.edges) - 1], 1)
        positions = seconds[..., None] / spans.edges[-1] * (POSITION_BINS - 1) - np.arange(POSITION_BINS)
        positions = np.exp(-(positions**2)).reshape(len(starts), -1) * self.config.positions
        return np.hstack([changes, np.sqrt(changes[:, :4]), length, length**2, outermost, positions], dtype=np.float32)


def _sum_pools(values: Tensor, pools: Tensor) -> Tensor:
    """Return the sums of `values` `(T, C)` between the edges `pools[0]` and `pools[1]`."""
    sums = F.pad(values.cumsum(0), (0, 0, 1, 0))
    return F.embedding(pools[1], sums) - F.embedding(pools[0], sums)
