"""Multi-scale candidate spans of a video, and query-independent evidence for their boundaries."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

DENSE_LENGTHS = 16  # spans of up to this many samples start at every edge; longer ones at doubling strides
LENGTHS_PER_STRIDE = 8
SCENE_RADIUS = 6  # samples within which a recurring scene counts as the same scene


@dataclass(frozen=True)
class Spans:
    """N spans, about 24 per sample for any duration. Span n runs from edge `starts[n]` to edge `ends[n]`."""

    features: np.ndarray  # (T, D), unit length
    edges: np.ndarray  # (T + 1,) seconds
    starts: np.ndarray  # (N,)
    ends: np.ndarray  # (N,)
    jumps: np.ndarray  # (T + 1,) cosine distance across each edge
    novelty: np.ndarray  # (T + 1,) smallest cosine distance between any sample shortly before and any shortly after
    inner_novelty: np.ndarray  # (N,) the maximum inside each span

    @classmethod
    def from_features(cls, features: np.ndarray, edges: np.ndarray) -> "Spans":
        jumps, novelty = _compute_distances(features, 1), _compute_distances(features, SCENE_RADIUS)
        starts, ends = _enumerate_spans(jumps + novelty)
        inner = compute_range_maxima(novelty, starts + 1, ends)
        return cls(features, edges, starts, ends, jumps, novelty, inner)

    @cached_property
    def seconds(self) -> np.ndarray:
        """`(N, 2)` start and end times."""
        return np.stack([self.edges[self.starts], self.edges[self.ends]], 1)

    def compute_coverage(self, weights: np.ndarray) -> np.ndarray:
        """Return `(T,)`: the sum of `weights` `(N,)` over the spans that contain each sample."""
        count = len(self.edges)
        return np.cumsum(np.bincount(self.starts, weights, count) - np.bincount(self.ends, weights, count))[:-1]

    def compute_coherence(self) -> np.ndarray:
        """Return `(N,)`: the norm of the mean of each span's features. It is slow, and only CCA uses it."""
        return _compute_mean_norms(self.features, self.starts, self.ends)


def compute_range_maxima(values: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return `values[..., start:end].max(-1)` for each pair, or 0 where that is empty."""
    table = [values]
    while (reach := 2 ** (len(table) - 1)) * 2 <= values.shape[-1]:
        table.append(np.maximum(table[-1], np.roll(table[-1], -reach, -1)))
    rows, maxima = np.log2(np.maximum(ends - starts, 1)).astype(int), np.stack(table, -2)
    return np.maximum(maxima[..., rows, starts], maxima[..., rows, ends - 2**rows]) * (ends > starts)


def _compute_distances(features: np.ndarray, reach: int) -> np.ndarray:
    """Return `(T + 1,)`: the smallest cosine distance across each edge within `reach` samples, and 0 at the ends."""
    count = len(features)
    similarity = np.full(count + 1, -1.0)
    similarity[[0, -1]] = 1
    for lag in range(1, min(2 * reach, count)):
        pairs = np.einsum("td,td->t", features[:-lag], features[lag:])
        for before in range(max(1, lag - reach + 1), min(lag, reach) + 1):
            crossed = similarity[before : before + len(pairs)]
            np.maximum(crossed, pairs, out=crossed)
    return 1 - similarity


def _enumerate_spans(strength: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return start and end edges. A stride of n uses the strongest of each n edges, so long spans end on cuts."""
    count = len(strength) - 1
    pairs, stride, lengths = [], 1, range(1, DENSE_LENGTHS + 1)
    while stride == 1 or stride * LENGTHS_PER_STRIDE < count:
        inner = strength[1:-1]
        cells = np.pad(inner, (0, -len(inner) % stride), constant_values=-1).reshape(-1, stride)
        candidate_edges = np.concatenate([[0], 1 + cells.argmax(1) + stride * np.arange(len(cells)), [count]])
        pairs += [np.stack([candidate_edges[:-length], candidate_edges[length:]], 1) for length in lengths]
        stride, lengths = 2 * stride, range(DENSE_LENGTHS - LENGTHS_PER_STRIDE + 1, DENSE_LENGTHS + 1)
    starts, ends = np.concatenate([*pairs, [[0, count]]]).T
    return np.divmod(np.unique(starts * (count + 1) + ends), count + 1)


def _compute_mean_norms(features: np.ndarray, starts: np.ndarray, ends: np.ndarray, block: int = 512) -> np.ndarray:
    mean = features.mean(0)
    sums = np.concatenate([np.zeros_like(features[:1]), (features - mean).cumsum(0)])  # centred, to keep precision
    lengths = []
    for first in range(0, len(starts), block):
        a, b = starts[first : first + block], ends[first : first + block]
        means = (sums[b] - sums[a]) / (b - a)[:, None].astype(np.float32) + mean
        lengths.append(np.sqrt(np.einsum("nd,nd->n", means, means)))
    return np.concatenate(lengths)
