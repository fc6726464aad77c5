"""A baseline that uses neither the video nor the sentence: it predicts the most common windows of other videos."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from vtg.common.intervals import compute_iou
from vtg.labels.metrics import MAX_WINDOWS_RANKED
from vtg.labels.predictions import Prediction
from vtg.labels.reading import Label, Qid

FOLD_COUNT = 5
MAX_OVERLAP = 0.5  # the IoU of two predicted windows
# Windows as fractions of a video, longest first, so that with no other videos the prediction is the whole video.
CANDIDATES = np.array(sorted(combinations(np.linspace(0, 1, 21), 2), key=lambda span: span[0] - span[1]))


def predict_blind(labels: Sequence[Label]) -> dict[Qid, Prediction]:
    """Predict, for each fold of videos, the windows with the best mean IoU on the other folds.

    Where no durations are known, the windows are fixed in seconds and not as fractions of the video.
    """
    longest = max((end for label in labels for _, end in label.windows), default=1)
    folds = {vid: number % FOLD_COUNT for number, vid in enumerate(sorted({label.vid for label in labels}))}
    overlaps = np.zeros((FOLD_COUNT, len(CANDIDATES)))
    for label in labels:
        if label.windows:
            candidates = CANDIDATES[:, None] * (label.duration or longest)
            overlaps[folds[label.vid]] += compute_iou(candidates, label.windows).max(1)
    fold_windows = [_select_windows(np.delete(overlaps, fold, 0).sum(0)) for fold in range(FOLD_COUNT)]

    def predict_label(label: Label) -> Prediction:
        windows = (fold_windows[folds[label.vid]] * (label.duration or longest)).tolist()
        return Prediction([(start, end, -rank) for rank, (start, end) in enumerate(windows)])

    return {label.qid: predict_label(label) for label in labels}


def _select_windows(total_ious: np.ndarray) -> np.ndarray:
    """Return the best `CANDIDATES` by `total_ious`, after non-maximum suppression."""
    remaining, chosen = CANDIDATES[np.argsort(-total_ious, kind="stable")], []
    for _ in range(MAX_WINDOWS_RANKED):
        chosen.append(remaining[0])
        remaining = remaining[compute_iou(remaining, remaining[0]) < MAX_OVERLAP]
    return np.array(chosen)
