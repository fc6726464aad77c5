"""Confidence intervals with two-way clustering by participant and item, and Krippendorff's alpha."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit  # scipy.stats takes longer to import than most reports take to write

CONFIDENCE_LEVEL = 0.95
ZERO_VARIANCE = 1e-20
MIN_CLUSTER_COUNT = 4  # of participants and of items, for an interval

Distance = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Observation(NamedTuple):
    participant: str
    item: int
    value: float


@dataclass(frozen=True)
class Estimate:
    """`low` and `high` are None with fewer than MIN_CLUSTER_COUNT participants or items."""

    value: float
    answer_count: int
    low: float | None = None
    high: float | None = None

    def compare_to(self, value: float) -> int:
        """Return 1 if the whole interval is above `value`, -1 if it is below, and otherwise 0."""
        if self.low is None or self.high is None:
            return 0
        return int(self.low > value) - int(self.high < value)


def estimate_mean(observations: Sequence[Observation], scale: tuple[float, float] = (0, 1)) -> Estimate:
    """Return the mean of values bounded by `scale`, with Wilson's interval for their effective sample size."""
    value, variance, t = _compute_contrast([(1, observations)])
    if not t:
        return Estimate(value, len(observations))
    minimum, width = scale[0], scale[1] - scale[0]
    p = np.clip((value - minimum) / width, 0, 1)
    size = p * (1 - p) * width**2 / variance if variance > ZERO_VARIANCE else len(observations)
    margin = t * np.sqrt(size * p * (1 - p) + t**2 / 4)
    low, high = (minimum + width * (size * p + t**2 / 2 + sign * margin) / (size + t**2) for sign in (-1, 1))
    return Estimate(value, len(observations), float(low), float(high))


def estimate_contrast(plus: Sequence[Sequence[Observation]], minus: Sequence[Sequence[Observation]]) -> Estimate:
    """Return the sum of the means of the groups in `plus`, less that of the groups in `minus`, with a t interval."""
    groups = [(1, group) for group in plus] + [(-1, group) for group in minus]
    value, variance, t = _compute_contrast(groups)
    answer_count = sum(len(group) for _, group in groups)
    if not t:
        return Estimate(value, answer_count)
    # Equal ratings have no variance, but by Wilson's bound this fraction of the population could differ by a point.
    min_margin = math.hypot(*(t**2 / (len(group) + t**2) for _, group in groups))
    margin = max(t * variance**0.5, min_margin)
    return Estimate(value, answer_count, value - margin, value + margin)


def _compute_contrast(groups: Sequence[tuple[int, Sequence[Observation]]]) -> tuple[float, float, float | None]:
    """Return the signed sum of the groups' means, its clustered variance, and the t quantile or None."""
    value, residuals = 0.0, []
    for sign, group in groups:
        mean = fmean(observation.value for observation in group)
        value += sign * mean
        residuals += [each._replace(value=sign * (each.value - mean) / len(group)) for each in group]
    cluster_count = min(
        len(set(map(attrgetter(field), group))) for _, group in groups for field in ("participant", "item")
    )
    if cluster_count < MIN_CLUSTER_COUNT:
        return value, 0, None

    def compute_variance(*fields: str) -> float:
        totals: dict[Hashable, float] = defaultdict(float)
        for residual in residuals:
            totals[attrgetter(*fields)(residual)] += residual.value
        return sum(total**2 for total in totals.values()) * len(totals) / (len(totals) - 1)

    by_participant, by_item = compute_variance("participant"), compute_variance("item")
    by_both = compute_variance("participant", "item")
    # The two-way estimate can fall below a one-way estimate by sampling error, and even below zero.
    variance = max(by_participant + by_item - by_both, by_participant, by_item, by_both)
    return value, variance, float(stdtrit(cluster_count - 1, (1 + CONFIDENCE_LEVEL) / 2))


def compute_alpha(groups: Iterable[Iterable[tuple[Hashable, Any]]], distance: Distance) -> float | None:
    """Return Krippendorff's alpha, or None if no unit has two values or all values are equal.

    Each of `groups` holds (unit, value) pairs. The expected disagreement is computed within each group.
    """
    observed = expected = 0.0
    for units in filter(None, map(_list_pairable_units, groups)):
        observed += sum(_compute_disagreement(unit, distance) for unit in units)
        expected += _compute_disagreement([value for unit in units for value in unit], distance)
    return 1 - observed / expected if expected else None


def compute_ordinal_alpha(answers: Iterable[tuple[Hashable, float]]) -> float | None:
    """Return alpha with Krippendorff's ordinal distance: the squared difference of two values' mean ranks."""
    pairable = [(index, value) for index, unit in enumerate(_list_pairable_units(answers)) for value in unit]
    _, inverse, counts = np.unique([value for _, value in pairable], return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - counts / 2)[inverse]
    return compute_alpha([zip((unit for unit, _ in pairable), ranks, strict=True)], lambda a, b: (a - b) ** 2)


def _list_pairable_units(answers: Iterable[tuple[Hashable, Any]]) -> list[list[Any]]:
    units = defaultdict(list)
    for unit, value in answers:
        units[unit].append(value)
    return [values for values in units.values() if len(values) > 1]


def _compute_disagreement(values: Sequence[Any], distance: Distance) -> float:
    """Return the sum of distances over ordered pairs, divided by n - 1. Rows are summed in turn, in linear memory."""
    counts = Counter(values)
    distinct, weights = np.array(list(counts), order="F"), np.array(list(counts.values()), float)
    total = sum(weights[n] * (distance(distinct[n], distinct[:n]) @ weights[:n]) for n in range(1, len(distinct)))
    return 2 * float(total) / (len(values) - 1)
