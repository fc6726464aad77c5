"""Bootstrap confidence intervals. Queries of one video are correlated, so whole videos are resampled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

DRAW_COUNT = 2000
DRAWS_PER_BATCH = 100
PERCENTILES = (2.5, 97.5)


@dataclass(frozen=True)
class Estimate:
    """A mean in percent, and its 95% interval. One video alone gives no interval."""

    value: float
    low: float | None = None
    high: float | None = None


def estimate_means(values: ArrayLike, videos: Sequence[str]) -> list[Estimate | None]:
    """Estimate the mean of each column of `values` (queries, columns). NaN is ignored; a column of NaN gives None."""
    values = np.asarray(values, float).reshape(len(videos), -1)
    names, video_indices = np.unique(videos, return_inverse=True)
    sums, counts = np.zeros((2, len(names), values.shape[1]))
    np.add.at(sums, video_indices, np.nan_to_num(values))
    np.add.at(counts, video_indices, ~np.isnan(values))
    has_interval = (counts > 0).sum(0) > 1
    means = _resample_means(sums, counts) if has_interval.any() else np.empty((0, 0))

    def estimate_column(column: int) -> Estimate:
        bounds = np.nanpercentile(means[:, column], PERCENTILES).tolist() if has_interval[column] else []
        return Estimate(*(100 * value for value in [float(sums[:, column].sum() / counts[:, column].sum()), *bounds]))

    return [estimate_column(column) if counts[:, column].any() else None for column in range(values.shape[1])]


def _resample_means(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return (DRAW_COUNT, columns) means from each video's `sums` and `counts`. The draws are seeded."""
    random, video_count, means = np.random.default_rng(0), len(sums), []
    for _ in range(DRAW_COUNT // DRAWS_PER_BATCH):
        drawn = random.integers(video_count, size=(DRAWS_PER_BATCH, video_count))
        drawn += video_count * np.arange(DRAWS_PER_BATCH)[:, None]  # so that one bincount counts every draw
        times_drawn = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)
        with np.errstate(invalid="ignore"):  # a draw may hold no scored query
            means.append(times_drawn @ sums / (times_drawn @ counts))
    return np.concatenate(means)
