"""The query-independent work on one index: its shots, its smoothing weights and the model's video side."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from vtg.index import Index
from vtg.index.spans import Spans
from vtg.models.base import Model

# Set by hand on training videos. Distances are 1 minus the cosine of two samples.
CUT_DISTANCE = 0.25
BACKGROUND_CHANGE = 16  # of 255: a cell that changes less is static
BACKGROUND_FRACTION = 0.65  # of the frame: more than the black bars beside a portrait video
SMOOTHING_RADIUS = 6  # samples
SMOOTHING_SECONDS = 0.7
SMOOTHING_DISTANCE = 0.08  # a neighbour at this distance has a third of the weight
EXTERNAL_SMOOTHING_SECONDS, EXTERNAL_SMOOTHING_DISTANCE = 2.0, 0.4


@dataclass(frozen=True, eq=False)
class PreparedVideo:
    """T samples with D dimensions. It holds no reference to its index, so a weak cache can be keyed by that."""

    times: np.ndarray  # (T,)
    spans: Spans
    shots: np.ndarray  # (T,) the number of each sample's shot
    frames: np.ndarray  # (T, D) in the backbone's space, unit length
    deviations: np.ndarray  # (T,) the distance of each frame from the mean frame
    character_counts: np.ndarray  # (T,) of the text on screen; zeros if OCR has not been run
    is_coarse: np.ndarray  # (T,) bool
    coarse_offset: np.ndarray  # (D,) what was added to the coarse samples to align them with the others
    has_regions: bool
    is_external: bool  # features from another program, which are sparser and noisier than vtg's own
    unit: float  # the spread of ordinary sentences' cosines with a frame, in which similarities are counted
    neighbours: np.ndarray  # (T, N) sample indices
    neighbour_weights: np.ndarray  # (T, N), each row sums to 1
    model_state: Any  # from `Model.prepare_video`
    exact: bool
    recent_similarities: dict[str, Any] = field(default_factory=dict)  # by description

    @property
    def shot_edges(self) -> np.ndarray:
        """The times of the cuts, in seconds."""
        return self.spans.edges[1 + np.flatnonzero(np.diff(self.shots))]

    def smooth_rows(self, rows: np.ndarray) -> np.ndarray:
        """Average each sample of `rows` `(..., T)` with its similar neighbours."""
        return (rows[..., self.neighbours] * self.neighbour_weights).sum(-1)


@torch.inference_mode()
def prepare_video(index: Index, model: Model, *, exact: bool = False) -> PreparedVideo:
    """Do all of `model`'s work on `index` that needs no query. `exact` computes the games instead of the headers."""
    is_coarse = np.zeros(len(index.times), bool) if index.coarse is None else index.coarse
    features, coarse_offset = _align_coarse_features(index, is_coarse)
    spans, frames = Spans.from_features(features, index.edges), model.project(torch.from_numpy(features))
    shots = np.cumsum(np.append(False, (spans.jumps[1:-1] > CUT_DISTANCE) & ~_has_static_background(index)))
    has_regions = index.regions is not None and model.projection is None
    is_external = index.backbone is None and index.regions is None
    seconds = EXTERNAL_SMOOTHING_SECONDS if is_external else SMOOTHING_SECONDS
    distance = EXTERNAL_SMOOTHING_DISTANCE if is_external else SMOOTHING_DISTANCE

    positions = np.arange(len(features))[:, None] + np.arange(-SMOOTHING_RADIUS, SMOOTHING_RADIUS + 1)
    neighbours = positions.clip(0, len(features) - 1)
    distances = 1 - np.stack([np.einsum("td,td->t", features, features[column]) for column in neighbours.T], 1)
    lags = index.times[neighbours] - index.times[:, None]
    weights = np.exp(-((lags / seconds) ** 2) / 2 - (distances / distance) ** 2)
    weights *= (positions == neighbours) & (shots[neighbours] == shots[:, None])
    return PreparedVideo(
        times=index.times,
        spans=spans,
        shots=shots,
        frames=frames.numpy(),
        deviations=(frames - frames.mean(0)).norm(dim=1).numpy(),
        character_counts=_count_characters(index),
        is_coarse=is_coarse,
        coarse_offset=coarse_offset,
        has_regions=has_regions,
        is_external=is_external,
        unit=model.config.spread or model.compute_spread(frames),
        neighbours=neighbours,
        neighbour_weights=weights / weights.sum(1, keepdims=True),
        model_state=model.prepare_video(torch.from_numpy(features), spans, exact),
        exact=exact,
    )


def _align_coarse_features(index: Index, is_coarse: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the features without the systematic offset between coarse and refined samples, and that offset."""
    features = index.features
    if is_coarse.all() or not is_coarse.any():
        return features, np.zeros_like(features[0])
    coarse = np.flatnonzero(is_coarse)
    nearest = coarse[np.interp(index.times[~is_coarse], index.times[coarse], range(len(coarse))).round().astype(int)]
    offset = (features[~is_coarse] - features[nearest]).mean(0)
    aligned = features + is_coarse[:, None] * offset
    return aligned / np.linalg.norm(aligned, axis=1, keepdims=True), offset


def _count_characters(index: Index) -> np.ndarray:
    changes = np.zeros(len(index.times) + 1)
    if index.ocr is not None:
        lengths = np.array([len(line) for line in index.ocr.lines])
        np.add.at(changes, np.searchsorted(index.times, index.ocr.spans), np.outer(lengths, [1, -1]))
    return changes.cumsum()[:-1]


def _has_static_background(index: Index) -> np.ndarray:
    """Return `(T - 1,)` bool. A person who enters an empty room changes its features as much as a cut does."""
    if index.motion is None:
        return np.zeros(len(index.times) - 1, bool)
    return (index.motion < BACKGROUND_CHANGE).mean((1, 2)) > BACKGROUND_FRACTION
