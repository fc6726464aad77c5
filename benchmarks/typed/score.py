"""What counts as a right answer to a typed query, and as a right map."""

from collections.abc import Sequence

import numpy as np

from vtg.common.intervals import compute_iou

MIN_IOU = 0.5
MIN_INSIDE = 0.7


def is_right(windows: Sequence[Sequence[float]], found: bool, best: Sequence[float]) -> bool:
    """An absent query is not found. A present one is, and its best segment fits a window or lies mostly inside them."""
    if not windows or not found:
        return not windows and not found
    start, end = best
    inside = sum(max(0, min(end, last) - max(start, first)) for first, last in windows)
    return bool(compute_iou(best, windows).max() >= MIN_IOU or inside >= MIN_INSIDE * (end - start))


def build_box_mask(boxes: Sequence[Sequence[float]], side: int) -> np.ndarray:
    """Return a `(side, side)` mask of `boxes`, whose coordinates are fractions of the frame."""
    positions = (np.arange(side) + 0.5) / side
    masks = [
        np.outer((positions >= top) & (positions <= bottom), (positions >= left) & (positions <= right))
        for left, top, right, bottom in boxes
    ]
    return np.any(masks, 0)
