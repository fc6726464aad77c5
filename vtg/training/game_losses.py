"""The game model's losses: Eq. 2, 7 and 9 to 12, which use no windows, and a supervised loss for fine-tuning."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vtg.models import games
from vtg.models.base import mask_padding
from vtg.models.game import GameModel, Side
from vtg.training.batches import Batch
from vtg.training.corpus import Corpus
from vtg.training.reconstruction import Reconstructor
from vtg.training.settings import Settings

MIN_STD = 0.005  # keeps standardization from amplifying the noise of a still video
MASKED_LOGIT = -1e4
IMITATED_VIDEO_COUNT = 4  # of each batch have their exact games computed, which is the slowest part of a step
RECONSTRUCTED_SENTENCE_COUNT = 48


class GameObjective(nn.Module):
    def __init__(self, model: GameModel, corpus: Corpus, settings: Settings) -> None:
        super().__init__()
        self.model, self.settings = model, settings
        self.reconstructor = Reconstructor(corpus, model.config.dimension, model.config.width)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Return the weighted losses by name. In evaluation mode, return only those that decide early stopping."""
        model, settings, index = self.model, self.settings, self.model.config.index
        frames, _ = model.encode_frames(batch.features)
        text = model.encode_text(batch.sentences, batch.words)
        video, query = model.build_video_side(frames, exact=False), model.build_query_sides(text, exact=False)
        mask, matching = mask_padding(frames), model.compute_matching_marginals(query)
        guide = query.sides["sentence"].marginals[:, 0] if "sentence" in model.config.levels else matching
        interactions = games.compute_interactions(video.marginals.flatten(0, 1), torch.cat([matching, guide]), index)
        degrees, guidance = interactions.view(2, len(matching), *mask.shape)  # Eq. 8: (Q, V, T)
        scores = (_standardize_log_softmax(guidance, mask).exp() * degrees).sum(-1)  # Eq. 9
        # The games cancel what all frames of a video share, so presence needs the similarity to the mean frame too.
        mean_frames, mean_texts = video.players.sum(1) / mask.sum(1, keepdim=True), model.compute_mean_player(query)
        logits = (scores + settings.shared_weight * mean_texts @ mean_frames.T) / settings.temperature
        rows, videos, positive = torch.arange(len(matching), device=frames.device), batch.video_indices, ~batch.absent
        log_curves = _standardize_log_softmax(degrees[rows, videos], mask[videos])  # (Q, T), in each one's own video

        losses = {"contrastive": compute_contrastive_loss(logits[positive], videos[positive], batch.related[positive])}
        if settings.window_weight:
            losses["window"] = settings.window_weight * compute_window_loss(log_curves, batch.coverage)
        if not self.training:
            return losses

        losses["contrastive"] = settings.contrastive_weight * losses["contrastive"]
        count = min(IMITATED_VIDEO_COUNT, len(frames))
        if settings.self_weight:
            word_loss = self._compute_self_loss("word", text.words[:RECONSTRUCTED_SENTENCE_COUNT])
            losses["self"] = settings.self_weight * (self._compute_self_loss("frame", frames[:count]) + word_loss)
        if settings.alignment_weight:
            first_sentences = torch.searchsorted(videos, torch.arange(count, device=frames.device))
            texts = {level: query.sides[level].players[first_sentences] for level in model.config.levels}
            losses["alignment"] = settings.alignment_weight * self._compute_alignment_loss(video.players[:count], texts)
        if settings.reconstruction_weight:
            sample = torch.randperm(len(matching))[:RECONSTRUCTED_SENTENCE_COUNT].to(frames.device)
            words, word_ids = model.centre_words(batch.words[sample]), batch.word_ids[sample]
            reconstruction = self.reconstructor(words, word_ids, video.players, videos[sample], log_curves[sample])
            losses["reconstruction"] = settings.reconstruction_weight * reconstruction
        return losses

    def _compute_self_loss(self, name: str, players: Tensor) -> Tensor:
        """Eq. 2, plus the same divergence for the neighbour weights that Eq. 3 needs at inference."""
        gram, mask = games.compute_window_grams(players.detach()), mask_padding(players)
        values, weights = games.play_self_game(gram, self.model.config.index)
        predicted_values, predicted_weights = self.model.self_headers[name](gram)
        predicted = predicted_values.masked_fill(~mask, MASKED_LOGIT).log_softmax(-1)
        weight_loss = F.kl_div(predicted_weights.clamp_min(1e-9).log()[mask], weights[mask], reduction="batchmean")
        return _compute_divergence(predicted, _standardize_log_softmax(values, mask, min_std=1e-4)).mean() + weight_loss

    def _compute_alignment_loss(self, frames: Tensor, texts: dict) -> Tensor:
        """Eq. 7 at each level. The players are detached, so that it trains the headers and not the encoders."""
        model, mask = self.model, mask_padding(frames)[:, None]

        def compute_rows(video: Side, level: str, *, exact: bool) -> Tensor:
            text = model.build_side(level, texts[level].detach(), exact)
            return _standardize_log_softmax(
                games.compute_interactions(video.marginals, text.marginals, model.config.index), mask
            )

        predicted, target = (model.build_side("frame", frames.detach(), exact) for exact in (False, True))
        losses = []
        for level, players in texts.items():
            rows = compute_rows(predicted, level, exact=False), compute_rows(target, level, exact=True)
            losses.append(_compute_divergence(*rows)[mask_padding(players)].mean())
        return torch.stack(losses).sum()


def compute_contrastive_loss(logits: Tensor, video_indices: Tensor, related: Tensor) -> Tensor:
    """Eq. 10 on `logits` (Q, V). `video_indices` (Q,) gives the positives; a `related` pair is not a negative."""
    positives = logits.gather(1, video_indices[:, None])[:, 0]
    negatives = logits.masked_fill(related, MASKED_LOGIT)
    totals = torch.stack([negatives.logsumexp(1), negatives.logsumexp(0)[video_indices]])
    return _average_losses(F.softplus(totals - positives).sum(0))


def compute_window_loss(log_curves: Tensor, coverage: Tensor) -> Tensor:
    """Return the KL divergence of `log_curves` (Q, T) from a uniform distribution over each sentence's windows."""
    labelled = coverage.any(1)
    targets = F.normalize(coverage[labelled], p=1, dim=1)
    return _average_losses(F.kl_div(log_curves[labelled], targets, reduction="none").sum(1))


def _average_losses(losses: Tensor) -> Tensor:
    """Return the mean, or zero if the batch has no label of that type."""
    return losses.sum() / max(losses.numel(), 1)


def _standardize_log_softmax(values: Tensor, mask: Tensor, *, min_std: float = MIN_STD) -> Tensor:
    """Log-softmax over the last axis, standardized first: raw game values are so close that it would be flat."""
    count = mask.sum(-1, keepdim=True)
    centred = (values - (values * mask).sum(-1, keepdim=True) / count) * mask
    std = (centred.square().sum(-1, keepdim=True) / count + min_std**2).sqrt()
    return (centred / std).masked_fill(~mask, MASKED_LOGIT).log_softmax(-1)


def _compute_divergence(predicted: Tensor, target: Tensor) -> Tensor:
    return F.kl_div(predicted, target, reduction="none", log_target=True).sum(-1)
