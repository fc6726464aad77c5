from collections import Counter
from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from vtg.study.design import Design
from vtg.study.schedule import build_schedule
from vtg.study.settings import Protocol


def make_design(items, conditions, **settings):
    fixed = {"format": 1, "title": "t", "consent": "c", "instructions": "i", "tasks": ["compare", "rate", "mark"]}
    named = [{"name": f"c{n}", "control": "random"} for n in range(conditions)]
    return Design.model_construct(protocol=Protocol(**fixed, conditions=named, **settings), items=[None] * items)


def list_item_steps(study, number, task):
    return [step for step in build_schedule(study, number) if (step.task, step.role) == (task, "item")]


def compute_range(counts):
    return max(counts.values()) - min(counts.values())


@given(st.integers(1, 12), st.integers(2, 4), st.integers(1, 15), st.integers(0, 5), st.integers(0, 99))
def test_each_participant_marks_first_and_sees_each_of_their_items_once_a_task(
    items, conditions, block_size, checks, number
):
    study = make_design(items, conditions, items_per_participant=block_size, attention_checks=checks)
    steps = build_schedule(study, number)
    tasks = [step.task for step in steps]
    assert tasks == sorted(tasks, key=["consent", "instructions", "mark", "rate", "compare", "comment"].index)
    assert sum(step.role == "check" for step in steps) == checks
    for task in ("mark", "rate", "compare"):
        assert steps[tasks.index(task)].role == "practice"
        seen = [step.item for step in list_item_steps(study, number, task)]
        assert len(seen) == len(set(seen)) == min(block_size, items)


@given(
    st.integers(1, 12), st.integers(2, 4), st.integers(1, 12), st.integers(1, 30), st.sampled_from(["rate", "compare"])
)
def test_however_many_take_part_items_conditions_and_sides_are_level(items, conditions, block_size, participants, task):
    study = make_design(items, conditions, items_per_participant=block_size)
    steps = [step for number in range(participants) for step in list_item_steps(study, number, task)]
    assert compute_range(Counter(step.item for step in steps)) <= 1
    arms = conditions if task == "rate" else conditions * (conditions - 1)
    for item in {step.item for step in steps}:
        shown = Counter(step.conditions for step in steps if step.item == item)
        assert compute_range(shown) <= 1 and len(shown) == min(arms, shown.total())


def test_each_item_comes_in_each_position_on_each_side_equally_often():
    study = make_design(items=6, conditions=2)
    blocks = [list_item_steps(study, number, "compare") for number in range(12)]
    cells = Counter((position, step.item, step.conditions) for steps in blocks for position, step in enumerate(steps))
    assert len(cells) == 6 * 6 * 2 and compute_range(cells) == 0
    assert all(compute_range(Counter(step.conditions for step in steps)) == 0 for steps in blocks)


def count_arm_pairs(study, participants):
    """How often each item's rated condition is followed by each pair, with its sides."""
    counts = Counter()
    for number in range(participants):
        rated = {step.item: step.conditions for step in list_item_steps(study, number, "rate")}
        counts.update(
            (step.item, rated[step.item], step.conditions) for step in list_item_steps(study, number, "compare")
        )
    return counts


@given(st.integers(1, 3), st.integers(1, 3), st.integers(2, 4), st.integers(1, 6))
def test_what_someone_rated_says_nothing_of_what_they_compare(block_size, block_count, conditions, pairs):
    chosen = list(combinations([f"c{n}" for n in range(conditions)], 2))[:pairs]
    study = make_design(block_size * block_count, conditions, items_per_participant=block_size, pairs=chosen)
    cells = conditions * 2 * len(chosen)
    counts = count_arm_pairs(study, cells * block_count)
    assert len(counts) == block_size * block_count * cells and set(counts.values()) == {1}


def test_a_study_like_the_starter_is_mixed_from_its_first_participants_on():
    study = make_design(6, 4, pairs=[["c0", "c2"], ["c0", "c1"]])
    for participants, max_range in ((4, 1), (8, 2), (12, 1)):
        pooled = Counter()
        for (_, *arms), count in count_arm_pairs(study, participants).items():
            pooled[tuple(arms)] += count
        assert len(pooled) == 4 * 4 and compute_range(pooled) <= max_range


def test_the_seed_alone_decides_the_order():
    assert (
        build_schedule(make_design(9, 2, seed=1), 3)
        == build_schedule(make_design(9, 2, seed=1), 3)
        != build_schedule(make_design(9, 2, seed=2), 3)
    )


def test_only_the_chosen_pairs_are_compared():
    steps = list_item_steps(make_design(8, 3, pairs=[["c2", "c0"]]), 0, "compare")
    assert {step.conditions for step in steps} == {("c0", "c2"), ("c2", "c0")}
