"""Arithmetic and formatting for time intervals."""

import numpy as np
from numpy.typing import ArrayLike

# Bounds on the times in a user's file, which keep sums and ratios finite.
MAX_SECONDS = 10**10
MIN_DURATION_SECONDS = 0.001


def compute_iou(a: ArrayLike, b: ArrayLike) -> np.ndarray:
    """Return the intersection over union of intervals `(..., 2)`, with broadcasting. Two empty intervals give 0."""
    a, b = np.asarray(a), np.asarray(b)
    overlap = np.minimum(a[..., 1], b[..., 1]) - np.maximum(a[..., 0], b[..., 0])
    hull = np.maximum(a[..., 1], b[..., 1]) - np.minimum(a[..., 0], b[..., 0])
    return np.maximum(overlap, 0) / np.maximum(hull, 1e-9)


def format_time(seconds: float) -> str:
    """Format `seconds` as a player does: 1:05.3, or 1:02:05.3."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{tenths / 10:04.1f}" if hours else f"{minutes}:{tenths / 10:04.1f}"
