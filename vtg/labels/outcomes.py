"""Error analysis: the outcome of each prediction, the disagreement between models, and reliability curves."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from vtg.common.intervals import compute_iou
from vtg.labels.metrics import IOU_TOLERANCE
from vtg.labels.predictions import Prediction
from vtg.labels.reading import Label

RIGHT_IOU = 0.5
CONTAINED_FRACTION = 0.8  # of a window, for it to count as contained in another
CONFIDENCE_GROUPS = 8
MIN_GROUP_SIZE = 10
OUTCOMES = {
    "right": "The first window has an IoU of 0.5 or more.",
    "too long": "It holds the true window, and much besides.",
    "too short": "It is a small part of the true window.",
    "shifted": "It overlaps one end of the true window.",
    "elsewhere": "It does not touch the true window.",
    "no window": "The model gave none.",
    "wrongly refused": "The model said that the moment is not there. Its window also counts above.",
    "false alarm": "The model found a moment that is not in the video.",
    "rightly refused": "The moment is not in the video, and the model said so.",
}


@dataclass(frozen=True)
class Outcome:
    quality: float  # the first window's IoU; for an absent query, 1 if it was refused and 0 if not
    names: tuple[str, ...]  # of OUTCOMES


def classify_prediction(label: Label, prediction: Prediction) -> Outcome:
    if label.absent:
        return Outcome(float(not prediction.found), ("false alarm" if prediction.found else "rightly refused",))
    refusal = () if prediction.found else ("wrongly refused",)
    if not prediction.windows:
        return Outcome(0, ("no window", *refusal))
    start, end, _ = prediction.windows[0]
    overlaps = compute_iou((start, end), label.windows)
    (true_start, true_end), quality = label.windows[overlaps.argmax()], float(overlaps.max())
    intersection = min(end, true_end) - max(start, true_start)
    conditions = {
        "right": quality >= RIGHT_IOU - IOU_TOLERANCE,
        "elsewhere": quality == 0,
        "too long": intersection >= CONTAINED_FRACTION * (true_end - true_start),
        "too short": intersection >= CONTAINED_FRACTION * (end - start),
        "shifted": True,
    }
    return Outcome(quality, (next(name for name, holds in conditions.items() if holds), *refusal))


def compute_disagreement(predictions: Sequence[Prediction], outcomes: Sequence[Outcome]) -> float:
    """Return, in [0, 1], the mean of the range of the qualities and the distance of the least similar pair."""

    def compute_agreement(one: Prediction, other: Prediction) -> float:
        if not (one.found and other.found):
            return float(one.found == other.found)
        return float(compute_iou(one.windows[0][:2], other.windows[0][:2]))

    qualities = [outcome.quality for outcome in outcomes]
    agreement = min((compute_agreement(*pair) for pair in combinations(predictions, 2)), default=1)
    return (max(qualities) - min(qualities) + 1 - agreement) / 2


def compute_reliability(
    predictions: Sequence[Prediction], outcomes: Sequence[Outcome]
) -> list[tuple[float, float, int]]:
    """Return the mean confidence, the accuracy and the count of each confidence bin. Bins have similar sizes."""
    pairs = [
        (prediction.confidence, "right" in outcome.names)
        for prediction, outcome in zip(predictions, outcomes, strict=True)
        if prediction.confidence is not None
    ]
    if not pairs:
        return []
    confidence, right = np.array(pairs, float).T
    count = np.clip(len(pairs) // MIN_GROUP_SIZE, 1, CONFIDENCE_GROUPS)
    group_indices = np.searchsorted(np.quantile(confidence, np.arange(1, count) / count), confidence)  # ties share one
    groups = (group_indices == group for group in np.unique(group_indices))
    return [(float(confidence[members].mean()), float(right[members].mean()), int(members.sum())) for members in groups]
