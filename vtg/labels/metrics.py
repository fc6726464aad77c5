"""Recall, mean IoU and mean average precision, as Moment-DETR's evaluator defines them."""

from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import accumulate

import numpy as np

from vtg.common.intervals import compute_iou
from vtg.common.tables import join_truncated
from vtg.errors import DataError
from vtg.labels.reading import WINDOW_KEYS, Label, Qid, ScoredWindow, Window

RECALL_RANKS = (1, 5)
RECALL_THRESHOLDS = (0.3, 0.5, 0.7)
PRECISION_THRESHOLDS = tuple(percent / 100 for percent in range(50, 100, 5))
MAX_WINDOWS_RANKED = 10
IOU_TOLERANCE = 1e-9  # an overlap of exactly a half must pass 0.5 however its decimals round
RECALL_NAMES = tuple(f"R{rank}@{threshold}" for rank in RECALL_RANKS for threshold in RECALL_THRESHOLDS)
METRIC_NAMES = (*RECALL_NAMES, "mIoU", "mAP", "mAP@0.5", "mAP@0.75")
NO_WINDOWS_MESSAGE = (
    "no label has a window, so nothing can be scored; "
    f"give each a start and an end, or in JSON one of the keys {', '.join(WINDOW_KEYS)}"
)


def score_queries(labels: Sequence[Label], predictions: Mapping[Qid, Sequence[ScoredWindow]]) -> list[dict[str, float]]:
    """Return the metrics, each in [0, 1], of every label that has a window."""
    scored = [label for label in labels if label.windows]
    if not scored:
        raise DataError(NO_WINDOWS_MESSAGE)
    check_predictions_exist(scored, predictions)
    return [score_query(label.windows, sort_by_score(predictions[label.qid])) for label in scored]


def sort_by_score(windows: Iterable[ScoredWindow]) -> list[ScoredWindow]:
    return sorted(windows, key=lambda window: -window[2])


def check_predictions_exist(labels: Sequence[Label], predictions: Container[Qid], model: str = "the model") -> None:
    """Raise `DataError` if a label's qid is not in `predictions`."""
    if missing := [f"qid {label.qid} ({label.location})" for label in labels if label.qid not in predictions]:
        raise DataError(f"{model} has no prediction for {join_truncated(missing)}; predict from this label file")


def score_query(windows: Sequence[Window], ranked: Sequence[ScoredWindow]) -> dict[str, float]:
    """Return `METRIC_NAMES`, in that order, for the true `windows` and the `ranked` predictions, best first."""
    overlaps = compute_iou(np.array(ranked[:MAX_WINDOWS_RANKED]).reshape(-1, 1, 3), windows).tolist()
    best = list(map(max, overlaps))
    close_overlaps = {
        rank: row for rank, row in enumerate(overlaps, 1) if max(row) >= PRECISION_THRESHOLDS[0] - IOU_TOLERANCE
    }
    precision = {
        threshold: _sum_precisions(close_overlaps, threshold) / len(windows) for threshold in PRECISION_THRESHOLDS
    }
    recall = [
        float(max(best[:rank], default=0) >= threshold - IOU_TOLERANCE)
        for rank in RECALL_RANKS
        for threshold in RECALL_THRESHOLDS
    ]
    mean_precision = sum(precision.values()) / len(precision)
    return dict(
        zip(METRIC_NAMES, [*recall, sum(best[:1]), mean_precision, precision[0.5], precision[0.75]], strict=True)
    )


def _sum_precisions(overlaps: Mapping[int, list[float]], threshold: float) -> float:
    """Return the sum of the interpolated precisions at each hit.

    `overlaps` maps a prediction's rank to its IoU with each true window. It matches the best window not yet matched.
    """
    matched: set[int] = set()
    precisions = []
    for rank, row in overlaps.items():
        candidates = [
            position
            for position, overlap in enumerate(row)
            if overlap >= threshold - IOU_TOLERANCE and position not in matched
        ]
        if candidates:
            matched.add(max(candidates, key=row.__getitem__))
            precisions.append(len(matched) / rank)
    return sum(accumulate(reversed(precisions), max))
