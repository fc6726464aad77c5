"""The counterbalanced order of items, conditions and sides: a pure function of the design and participant number."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import lcm
from random import Random
from typing import Literal

from vtg.study.design import Design
from vtg.study.settings import Protocol, Task

CHOICES: dict[str, dict[str, str]] = {
    "mark": {"span": "It happens in the part I marked", "absent": "Not in the video"},
    "rate": {"1": "Wrong", "2": "Poor", "3": "Fair", "4": "Good", "5": "Perfect"},
    "compare": {"a": "A is better", "b": "B is better", "tie": "Tie", "neither": "Neither"},
}
CHECK_CHOICES = {"mark": ("absent",), "rate": ("2", "4"), "compare": ("tie", "neither")}
PRACTICE_CONDITIONS = {"mark": (), "rate": ("a",), "compare": ("a", "b")}

# Version 1 confounded the compared pair with the rated condition. Participants keep the version that they began with.
ScheduleVersion = Literal[1, 2]
SCHEDULE_VERSION: ScheduleVersion = 2


@dataclass(frozen=True)
class Step:
    task: Task | Literal["consent", "instructions", "comment"]
    role: Literal["page", "practice", "item", "check"] = "page"
    item: int | None = None  # an index into `Design.items`; None stands for `Design.practice`
    conditions: tuple[str, ...] = ()  # side A, then side B
    expected: str | None = None  # the choice that passes an attention check

    @property
    def is_question(self) -> bool:
        return self.role in ("item", "check")


def build_schedule(design: Design, number: int, version: ScheduleVersion = SCHEDULE_VERSION) -> list[Step]:
    """Return all steps of a participant. `number` counts participants from 0, in order of consent."""
    protocol = design.protocol
    steps = [Step("consent"), Step("instructions")]
    for task_index, task in enumerate(protocol.tasks):
        block = _build_block(design, task, number, version)
        random = Random(f"{protocol.seed} checks {task} {number}")
        # Checks are assigned round-robin from the last task backwards, since attention declines over time.
        for _ in range(len(protocol.tasks) - 1 - task_index, protocol.attention_checks, len(protocol.tasks)):
            check = Step(task, "check", None, PRACTICE_CONDITIONS[task], random.choice(CHECK_CHOICES[task]))
            block.insert(random.randint(1, len(block)), check)
        steps += [Step(task, "practice", None, PRACTICE_CONDITIONS[task]), *block]
    return [*steps, Step("comment")]


def _build_block(design: Design, task: Task, number: int, version: ScheduleVersion) -> list[Step]:
    """Take items cyclically from one permutation. Each time that an item recurs, it gets the next arm."""
    protocol, item_count = design.protocol, len(design.items)
    block_size = min(protocol.items_per_participant or item_count, item_count)
    permutation = Random(f"{protocol.seed} items").sample(range(item_count), item_count)
    arms, steps = _list_arms(protocol, task), []
    for assignment in range(number * block_size, (number + 1) * block_size):
        cycle, slot = divmod(assignment, item_count)
        arm_index = _get_compare_arm_index(protocol, slot, cycle) if task == "compare" and version > 1 else slot + cycle
        steps.append(Step(task, "item", permutation[slot], arms[arm_index % len(arms)]))
    # A Latin square whose row is kept for one cycle of the arms, so that no arm is tied to a position.
    square, row = divmod(number // len(arms), block_size)
    order = Random(f"{protocol.seed} order {task} {square}").sample(steps, block_size)
    return order[row:] + order[:row]


def _get_compare_arm_index(protocol: Protocol, slot: int, cycle: int) -> int:
    """Return an index that is independent of the rated arm, `slot + cycle`: each meets every pair and side."""
    rate_arm_count, compare_arm_count = len(_list_arms(protocol, "rate")), len(_list_arms(protocol, "compare"))
    # Slots start two arms apart, so that the pooled items are balanced from the first participants on.
    group, index = divmod(slot, compare_arm_count)
    start = [*range(0, compare_arm_count, 2), *range(1, compare_arm_count, 2)][index] + group
    # One arm is skipped whenever the two tasks' joint sequence would repeat.
    return start + cycle + cycle // lcm(rate_arm_count, compare_arm_count)


def _list_arms(protocol: Protocol, task: Task) -> Sequence[tuple[str, ...]]:
    if task == "compare":
        return [sides for pair in protocol.compared_pairs for sides in (pair, pair[::-1])]
    return [(condition.name,) for condition in protocol.conditions] if task == "rate" else [()]
