"""From a score curve to intervals: each grows from a peak, by its contrast with the rest of the video."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vtg.answer.preparation import PreparedVideo
from vtg.answer.similarity import Similarities
from vtg.common.intervals import compute_iou
from vtg.models.span_prior import compute_prior_logits
from vtg.result import GROWTH_RATIO, Rule

# Set by hand on training videos; fitting them, or ranking many candidate intervals, is no more accurate.
BASELINE_PERCENTILE = 10
# The drop from a peak to its threshold, as a fraction of its height above the baseline. A tall peak is a scene unlike
# the rest of the video, which varies more within itself than a moment within a shot does.
HEIGHTS, DROP_FRACTIONS = (0, 8), (0.25, 0.5)
MIN_DROP = 0.2  # so that the noise of a uniform video does not divide it
MAX_DEFICIT_SECONDS = 1.0  # growth crosses a dip under the threshold up to this area, if more surplus follows
MAX_DEFICIT_RATE = 1.5
# The edges around a weak peak are mostly noise, so a typical length is safer. In external features, all peaks are weak.
WEAK_HEIGHT = 1.5
WEAK_MIN_SECONDS, EXTERNAL_MIN_SECONDS = 5.0, 8.0
SUPPRESSION_IOU = 0.49  # from the CCA paper


class Interval(NamedTuple):
    """Sample indices; `end` is exclusive."""

    start: int
    peak: int
    end: int


def find_intervals(
    similarities: Similarities, video: PreparedVideo, *, rule: Rule = "posterior", growth_ratio: float = GROWTH_RATIO
) -> Iterator[Interval]:
    """Yield the intervals that `rule` finds, best first. Only those of the rule "nms" can overlap."""
    if rule == "nms":
        yield from _suppress_proposals(similarities, video)
        return
    curve = similarities.curve
    padded, is_free = np.pad(curve, 1, constant_values=-np.inf), np.ones(len(curve), bool)
    peaks = np.flatnonzero((curve >= padded[:-2]) & (curve >= padded[2:]))
    baseline, lowest = compute_baseline(curve), curve.min()
    for peak in peaks[np.argsort(-curve[peaks], kind="stable")].tolist():
        if not is_free[peak]:
            continue
        if rule == "growth":
            first, last = (_grow_by_ratio(curve, is_free, peak, step, lowest, growth_ratio) for step in (-1, 1))
        else:
            threshold = compute_threshold(curve[peak], baseline, video)
            first, last = (_grow_by_contrast(curve, is_free, peak, step, threshold, video) for step in (-1, 1))
            if video.is_external or curve[peak] - baseline < WEAK_HEIGHT:
                first, last = _extend_to_minimum(curve, is_free, first, last, video)
        is_free[first : last + 1] = False
        yield Interval(first, peak, last + 1)


def compute_baseline(curve: np.ndarray) -> float:
    return float(np.percentile(curve, BASELINE_PERCENTILE))


def compute_threshold(peak_value: float, baseline: float, video: PreparedVideo) -> float:
    """Return the value of the curve down to which an interval grows from a peak of height `peak_value`."""
    height = peak_value - baseline
    min_drop = 1e-6 if video.is_external else MIN_DROP  # the scale of external features is unknown
    return float(peak_value - max(np.interp(height, HEIGHTS, DROP_FRACTIONS) * height, min_drop))


def _grow_by_contrast(
    curve: np.ndarray, is_free: np.ndarray, peak: int, step: int, threshold: float, video: PreparedVideo
) -> int:
    """Return the sample in direction `step` up to which the curve's area above `threshold` is greatest."""
    best, deficit, sample, edges = peak, 0.0, peak + step, video.spans.edges
    while 0 <= sample < len(curve) and is_free[sample] and deficit <= MAX_DEFICIT_SECONDS:
        rate = min((threshold - curve[sample]) / (curve[peak] - threshold), MAX_DEFICIT_RATE)
        deficit += rate * (edges[sample + 1] - edges[sample])
        if deficit <= 0:
            best, deficit = sample, 0.0
        sample += step
    return best


def _grow_by_ratio(curve: np.ndarray, is_free: np.ndarray, sample: int, step: int, lowest: float, ratio: float) -> int:
    """The game paper's rule: add each next sample that reaches `ratio` of the boundary sample, above `lowest`."""
    while 0 <= (following := sample + step) < len(curve) and is_free[following]:
        if curve[following] - lowest < ratio * (curve[sample] - lowest):
            break
        sample = following
    return sample


def _extend_to_minimum(
    curve: np.ndarray, is_free: np.ndarray, first: int, last: int, video: PreparedVideo
) -> tuple[int, int]:
    """Add the higher neighbour within the shot until the samples `first` to `last` have the minimum length."""
    min_seconds = EXTERNAL_MIN_SECONDS if video.is_external else WEAK_MIN_SECONDS
    while video.spans.edges[last + 1] - video.spans.edges[first] < min_seconds:
        neighbours = [
            outer
            for outer, inner in ((first - 1, first), (last + 1, last))
            if 0 <= outer < len(curve) and is_free[outer] and video.shots[outer] == video.shots[inner]
        ]
        if not neighbours:
            break
        added = max(neighbours, key=lambda sample: curve[sample])
        first, last = min(first, added), max(last, added)
    return first, last


def _suppress_proposals(similarities: Similarities, video: PreparedVideo) -> Iterator[Interval]:
    """CCA's rule: the best proposal that does not nearly repeat an earlier one, and has a peak of its own."""
    spans, own_logits = video.spans, similarities.output.span_logits
    logits = compute_prior_logits(similarities.frame_rows[0], spans) if own_logits is None else own_logits.numpy()
    remaining = np.argsort(-logits, kind="stable")
    while len(remaining):
        start, end = int(spans.starts[remaining[0]]), int(spans.ends[remaining[0]])
        yield Interval(start, peak := start + int(similarities.curve[start:end].argmax()), end)
        repeats = compute_iou(spans.seconds[remaining], spans.seconds[remaining[0]]) >= SUPPRESSION_IOU
        remaining = remaining[~repeats & ((spans.starts[remaining] > peak) | (spans.ends[remaining] <= peak))]
