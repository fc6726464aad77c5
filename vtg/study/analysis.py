"""Computes the report's estimates from the answers of the included participants."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from vtg.common.intervals import compute_iou
from vtg.study import statistics
from vtg.study.design import Design, Span
from vtg.study.effects import RATING_SCALE, AidEffects, find_paired_conditions
from vtg.study.schedule import CHOICES
from vtg.study.statistics import Estimate, Observation, estimate_mean
from vtg.study.store import Answer

MIN_CORRECT_IOU = 0.5
# Represents "not in the video": its IoU is 1 with itself and 0 with any real span.
ABSENT_SPAN: Span = (-2.0, -1.0)
PREFERENCE_POINTS = {"first": 1, "tie": 0.5, "neither": 0.5, "second": 0}


@dataclass(frozen=True)
class Preference:
    first: str
    second: str
    counts: dict[str, int]  # by the keys of PREFERENCE_POINTS
    share: Estimate  # of the points, for `first`

    @property
    def winner(self) -> str | None:
        return {1: self.first, -1: self.second}.get(self.share.compare_to(0.5))


@dataclass(frozen=True)
class Rating:
    condition: str
    counts: dict[str, int]
    mean: Estimate


class Omission(NamedTuple):
    """Answers that an estimate does not use."""

    estimate: str
    answer_count: int
    reason: str


class Analysis:
    def __init__(self, design: Design, answers: Iterable[Answer]) -> None:
        self.design = design
        by_task = _group_by((answer for answer in answers if answer.step.role == "item"), attrgetter("step.task"))
        self.answers: dict[str, list[Answer]] = {task: by_task[task] for task in CHOICES}
        self.marks_by_item = _group_by(self.answers["mark"], _get_item_index)
        by_pair = _group_by(self.answers["compare"], lambda answer: frozenset(answer.step.conditions))
        self._by_pair = {pair: group for pair in design.protocol.compared_pairs if (group := by_pair[frozenset(pair)])}

    @cached_property
    def preferences(self) -> list[Preference]:
        preferences = []
        for (first, second), answers in self._by_pair.items():
            outcomes = [_get_outcome(answer, first) for answer in answers]
            share = estimate_mean(_build_observations(answers, (PREFERENCE_POINTS[each] for each in outcomes)))
            preferences.append(Preference(first, second, _count_choices(outcomes, PREFERENCE_POINTS), share))
        return preferences

    @cached_property
    def side_a_share(self) -> Estimate | None:
        """Sides are counterbalanced, so a share far from 0.5 indicates a position bias."""
        answers = [answer for answer in self.answers["compare"] if answer.chosen_condition]
        observations = _build_observations(answers, (answer.response.choice == "a" for answer in answers))
        return estimate_mean(observations) if observations else None

    @cached_property
    def ratings(self) -> list[Rating]:
        by_condition, ratings = _group_by(self.answers["rate"], lambda answer: answer.step.conditions[0]), []
        for condition in self.design.protocol.conditions:
            if answers := by_condition[condition.name]:
                counts = _count_choices((answer.response.choice for answer in answers), CHOICES["rate"])
                mean = estimate_mean(_build_observations(answers, map(_get_rating, answers)), RATING_SCALE)
                ratings.append(Rating(condition.name, counts, mean))
        return ratings

    @cached_property
    def aids(self) -> list[AidEffects]:
        answers = self.answers["rate"]
        pairs = zip(answers, _build_observations(answers, map(_get_rating, answers)), strict=True)
        ratings = [(answer.step.conditions[0], self._is_correct(answer), rating) for answer, rating in pairs]
        paired = find_paired_conditions(self.design.protocol.conditions) if ratings else {}
        return [AidEffects(name, has_aid, ratings) for name, has_aid in paired.items()]

    @cached_property
    def omissions(self) -> list[Omission]:
        omissions = [
            Omission(f"the {aid.measure}", count, reason)
            for aid in self.aids
            for reason, count in aid.omitted_counts.items()
        ]
        for task, noun in (("mark", "marks"), ("rate", "ratings"), ("compare", "choices")):
            if count := sum(len(group) == 1 for group in _group_by(self.answers[task], _get_question_key).values()):
                omissions.append(Omission(f"the agreement of {noun}", count, "no one else answered the same question"))
        return omissions

    def _is_correct(self, answer: Answer) -> bool | None:
        """Judge the rated prediction by the item's ground truth, or else by the consensus. None without either."""
        index = _get_item_index(answer)
        item = self.design.items[index]
        if not (item.windows or item.absent or index in self.consensus):
            return None
        truth = item.windows or [ABSENT_SPAN if item.absent else self.consensus[index] or ABSENT_SPAN]
        predicted = item.shown[answer.step.conditions[0]].span or ABSENT_SPAN
        return bool(compute_iou(predicted, truth).max() >= MIN_CORRECT_IOU)

    @cached_property
    def consensus(self) -> dict[int, Span | None]:
        """For each marked item's index: None if most say that it is absent, else the medoid of its marks by IoU."""
        consensus = {}
        for index, answers in sorted(self.marks_by_item.items()):
            # Sorting breaks ties by time, not by the order in which participants arrived.
            spans = sorted(answer.response.span for answer in answers if answer.response.span)
            is_present = 2 * len(spans) >= len(answers)
            consensus[index] = spans[int(np.argmax(_sum_pairwise_ious(spans)))] if is_present else None
        return consensus

    @cached_property
    def distinct_conditions(self) -> list[str]:
        """The name of the first condition of each source. The others show the same segments."""
        names: dict[str, str] = {}
        for condition in self.design.protocol.conditions:
            names.setdefault(condition.source, condition.name)
        return list(names.values())

    @cached_property
    def condition_ious(self) -> dict[str, Estimate]:
        answers, estimates = self.answers["mark"], {}
        for name in self.distinct_conditions if answers else ():
            spans = [self.design.items[_get_item_index(answer)].shown[name].span or ABSENT_SPAN for answer in answers]
            ious = compute_iou(spans, list(map(_get_marked_span, answers)))
            estimates[name] = estimate_mean(_build_observations(answers, ious))
        return estimates

    @cached_property
    def participant_iou(self) -> Estimate | None:
        """The mean IoU of a mark with the other marks of its item."""
        observations = []
        for answers in self.marks_by_item.values():
            if len(answers) > 1:
                ious = (_sum_pairwise_ious(list(map(_get_marked_span, answers))) - 1) / (len(answers) - 1)
                # Each participant is on both sides of the pairs, which doubles their residual but not the mean.
                observations += _build_observations(answers, 2 * ious - ious.mean())
        return estimate_mean(observations) if observations else None

    @cached_property
    def alphas(self) -> dict[str, float | None]:
        """Krippendorff's alpha for each task."""

        def normalize_span(answer: Answer) -> tuple[float, ...]:
            span, duration = answer.response.span, self.design.items[_get_item_index(answer)].video.duration
            return tuple(time / duration for time in span) if span else ABSENT_SPAN

        marks = [(_get_item_index(answer), normalize_span(answer)) for answer in self.answers["mark"]]
        ratings = [(_get_question_key(answer), _get_rating(answer)) for answer in self.answers["rate"]]
        outcomes = [
            [(_get_item_index(answer), _get_outcome(answer, first)) for answer in answers]
            for (first, _), answers in self._by_pair.items()
        ]
        alphas = {
            "mark": statistics.compute_alpha([marks], lambda a, b: 1 - compute_iou(a, b)),
            "rate": statistics.compute_ordinal_alpha(ratings),
            "compare": statistics.compute_alpha(outcomes, np.not_equal),
        }
        return {task: alphas[task] for task in self.design.protocol.tasks}


def _get_outcome(answer: Answer, first: str) -> str:
    """Return a comparison's key in PREFERENCE_POINTS, whichever side the condition `first` was shown on."""
    if answer.chosen_condition is None:
        return str(answer.response.choice)
    return "first" if answer.chosen_condition == first else "second"


def _get_rating(answer: Answer) -> int:
    return int(str(answer.response.choice))


def _get_marked_span(answer: Answer) -> Span:
    return answer.response.span or ABSENT_SPAN


def _get_item_index(answer: Answer) -> int:
    assert answer.step.item is not None
    return answer.step.item


def _get_question_key(answer: Answer) -> Hashable:
    return answer.step.item, frozenset(answer.step.conditions)


def _sum_pairwise_ious(spans: Sequence[Span]) -> np.ndarray:
    return compute_iou(np.array(spans)[:, None], spans).sum(axis=1)


def _build_observations(answers: Iterable[Answer], values: Iterable[float]) -> list[Observation]:
    pairs = zip(answers, values, strict=True)
    return [Observation(answer.participant, _get_item_index(answer), float(value)) for answer, value in pairs]


def _count_choices(choices: Iterable[str | None], names: Iterable[str]) -> dict[str, int]:
    counts = Counter(choices)
    return {name: counts[name] for name in names}


def _group_by(answers: Iterable[Answer], get_key: Callable[[Answer], Hashable]) -> defaultdict[Any, list[Answer]]:
    groups = defaultdict(list)
    for answer in answers:
        groups[get_key(answer)].append(answer)
    return groups
