"""The effect of a visual aid (the overlay, or the word maps) on the ratings of correct and incorrect predictions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from vtg.study.schedule import CHOICES
from vtg.study.settings import Condition
from vtg.study.statistics import Estimate, Observation, estimate_contrast, estimate_mean

RATING_SCALE = (1, len(CHOICES["rate"]))
NO_GROUND_TRUTH = (
    "their item has no right answer: in the items file, give it a start and an end or “not in the video”, "
    "and write the report again"
)


@dataclass(frozen=True)
class Effect:
    """Mean ratings of either the correct or the incorrect predictions, without and with an aid."""

    is_correct: bool
    without_aid: Estimate
    with_aid: Estimate
    change: Estimate


class AidEffects:
    """The effects of one aid.

    Args:
        name: "overlay" or "word maps".
        has_aid: For each condition that is part of the comparison, whether it shows the aid.
        ratings: (condition name, whether its prediction is correct or None if unknown, rating) for each answer.
    """

    def __init__(
        self, name: str, has_aid: dict[str, bool], ratings: Sequence[tuple[str, bool | None, Observation]]
    ) -> None:
        self.name, self.measure = name, f"{name} effect"
        cells: dict[tuple[bool | None, bool], list[Observation]] = defaultdict(list)
        for condition, is_correct, rating in ratings:
            if condition in has_aid:
                cells[is_correct, has_aid[condition]].append(rating)
        self.effects = []
        for is_correct in (False, True):
            if (without_aid := cells[is_correct, False]) and (with_aid := cells[is_correct, True]):
                means = estimate_mean(without_aid, RATING_SCALE), estimate_mean(with_aid, RATING_SCALE)
                self.effects.append(Effect(is_correct, *means, estimate_contrast([with_aid], [without_aid])))
        # The difference in differences: an aid that shifts both kinds of prediction equally does not help.
        plus, minus = [cells[True, True], cells[False, False]], [cells[True, False], cells[False, True]]
        self.gap_change = estimate_contrast(plus, minus) if all(plus + minus) else None

        unknown_count, paired_count = len(cells[None, False] + cells[None, True]), sum(map(len, cells.values()))
        one_sided_count = paired_count - unknown_count - sum(effect.change.answer_count for effect in self.effects)
        counts = {
            NO_GROUND_TRUTH: unknown_count,
            f"no other condition differs from theirs in the {name} alone": len(ratings) - paired_count,
            f"right answers, or wrong ones, were rated only with or only without the {name}": one_sided_count,
        }
        self.omitted_counts = {reason: count for reason, count in counts.items() if count}


def find_paired_conditions(conditions: Sequence[Condition]) -> dict[str, dict[str, bool]]:
    """Return {aid name: {condition name: whether it has the aid}}, for the sources shown both with and without it."""
    # A condition with maps stands for the overlay only if its source has no overlay without maps.
    plain_sources = {each.source for each in conditions if each.overlay and not each.maps}
    candidates = {
        "overlay": [(each, each.overlay) for each in conditions if not (each.maps and each.source in plain_sources)],
        "word maps": [(each, each.maps) for each in conditions if each.overlay],
    }
    paired = {}
    for name, entries in candidates.items():
        variants = {(each.source, has_aid) for each, has_aid in entries}
        paired[name] = {each.name: has_aid for each, has_aid in entries if (each.source, not has_aid) in variants}
    return {name: has_aid for name, has_aid in paired.items() if has_aid}
