"""The evaluator, on planted evidence of one sample a second."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vtg.answer.evaluator import Evidence, evaluate_tree
from vtg.query.parser import parse_text
from vtg.query.tree import After, And, Before, Leaf, Not, Nth, Or, TimeWindow, list_leaves
from vtg.result import Segment

DURATION = 60
EDGES = np.arange(DURATION + 1.0)
SHOT_EDGES = np.arange(0, DURATION + 1.0, 10)


def plant_evidence(*intervals, background=0.02, source="visual"):
    """Return evidence with a segment for each `(start, end, score)`."""
    curve = np.full(DURATION, background)
    for start, end, score in intervals:
        curve[int(start) : int(np.ceil(end))] = score
    segments = [Segment(start, end, score, peak=(start + end) / 2, source=source) for start, end, score in intervals]
    return Evidence(curve, sorted(segments, key=lambda segment: -segment.score))


VIDEO = {
    "dog": plant_evidence((0, 10, 0.9), (20, 30, 0.95), (50, 60, 0.8)),
    "cat": plant_evidence((25, 40, 0.9)),
    "bird": plant_evidence((10, 20, 0.97)),
    "pizza": plant_evidence((40, 45, 0.1)),
    "yes": plant_evidence((12.3, 12.8, 0.9), (41.2, 41.6, 0.9), source="speech"),
    "no": plant_evidence((14.1, 14.5, 0.8), source="speech"),
    "maybe": plant_evidence(source="speech", background=0.0),
}


def evaluate_query(query, **overrides):
    tree, _ = parse_text(query)
    evidence = {leaf: (VIDEO | overrides)[leaf.text.split()[-1]] for leaf in list_leaves(tree)}
    return evaluate_tree(tree, evidence, EDGES, SHOT_EDGES)


def list_intervals(evidence):
    return sorted((segment.start, segment.end) for segment in evidence.matches)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("a dog and a cat", [(25, 30)]),
        ("a dog or a cat", [(0, 10), (20, 40), (50, 60)]),
        ("no dog", [(10, 20), (30, 50)]),
        ("a cat without a dog", [(30, 40)]),
        ("the second dog", [(20, 30)]),
        ("the last dog", [(50, 60)]),
        ("the fourth dog", []),
        ("a dog after the bird", [(20, 30), (50, 60)]),
        ("a dog before the bird", [(0, 10)]),
        ("the first dog after the bird", [(20, 30)]),
        ("a dog after the pizza", []),
        ("what comes after the bird", [(20, 30)]),
        ("the scene before the second dog", [(10, 20)]),
        ("the scene before the cat", [(20, 25)]),
        ("the last scene", [(50, 60)]),
        ("what happens at 0:15", [(10, 20)]),
        ("a dog not in the first 25 seconds", [(25, 30), (50, 60)]),
        ("a dog after 0:05 in the first half", [(5, 10), (20, 30)]),
        ("a dog before 0:05 or after 0:55", [(0, 5), (55, 60)]),
        ('the bird while he says "yes"', [(12.3, 12.8)]),
        ('he says "yes" and "no"', [(12.3, 12.8), (14.1, 14.5), (41.2, 41.6)]),
        ('he says "yes" and "maybe"', []),
        ('he says "yes" after the cat', [(41.2, 41.6)]),
        ('the last time he says "yes"', [(41.2, 41.6)]),
        ('what happens after he says "no"', [(14.5, 20.5)]),
    ],
)
def test_matches(query, expected):
    assert list_intervals(evaluate_query(query)[0]) == expected


def test_leaf_is_returned_unchanged():
    assert evaluate_query("a dog")[0] is VIDEO["dog"]


def test_partial_and_guesses_where_most_is_seen():
    best = evaluate_query("a bird and a pizza")[0].segments[0]
    assert (best.start, best.end, best.missing) == (10, 20, ["pizza"]) and best.score < 0.5


def test_doubt_is_not_evidence_of_absence():
    assert not evaluate_query("no cat", cat=plant_evidence((25, 40, 0.9), background=0.35))[0].matches


def test_score_dip_is_not_a_second_appearance():
    cat = plant_evidence((0, 24, 0.9), (28, 60, 0.9), background=0.4)
    evidence, notes = evaluate_query("the second cat", cat=cat)
    assert not evidence.matches and notes == ["It was found only once."]


def test_separate_near_match_is_counted_and_reported():
    evidence, [note] = evaluate_query("the first cat", cat=plant_evidence((5, 10, 0.45), (25, 40, 0.9)))
    assert list_intervals(evidence) == [(5, 10)] and "doubtful" in note


def extend_trees(trees):
    operands, optional = st.tuples(trees, trees), st.none() | trees
    return st.one_of(
        st.builds(And, operands),
        st.builds(Or, operands),
        st.builds(Not, trees),
        st.builds(Nth, optional, st.sampled_from([1, 2, -1])),
        st.builds(Before, optional, trees),
        st.builds(After, optional, trees),
        st.builds(TimeWindow, optional, st.integers(-70, 70), inverted=st.booleans()),
    )


@settings(max_examples=200)
@given(st.recursive(st.sampled_from(list(VIDEO)).map(Leaf), extend_trees, max_leaves=4))
def test_tree_and_its_negation_never_match_the_same_moment(tree):
    leaves = {Leaf(text): evidence for text, evidence in VIDEO.items()}
    positive, negative = (evaluate_tree(node, leaves, EDGES, SHOT_EDGES)[0] for node in (tree, Not(tree)))
    assert all(0 <= each.start < each.end <= DURATION and 0 <= each.score <= 1 for each in positive.segments)
    assert positive.segments == sorted(positive.segments, key=lambda segment: -segment.score)
    assert not any(a.start < b.end and b.start < a.end for a in positive.matches for b in negative.matches)
