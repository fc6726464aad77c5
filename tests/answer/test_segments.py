"""Properties of intervals and their scores, on random curves and cuts."""

from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from vtg.answer import segments
from vtg.answer.preparation import prepare_video
from vtg.answer.similarity import Similarities
from vtg.answer.visual import combine_probabilities, score_description
from vtg.common.intervals import compute_iou
from vtg.index import Index
from vtg.index.spans import SCENE_RADIUS, Spans, compute_range_maxima
from vtg.models import checkpoint
from vtg.models.base import ModelOutput
from vtg.models.calibrator import LogisticModel
from vtg.models.config import GameConfig
from vtg.query.terms import Term

DIMENSION = 16
MODEL = checkpoint.build(GameConfig(dimension=DIMENSION, width=8, spread=0.03)).eval()
STAGES = checkpoint.load_default_calibrator().without_regions


def build_case(curve, *, edges=None, features=None, backbone="any"):
    """Return the similarities of a one-term description whose rows are `curve`, and their video."""
    curve = np.asarray(curve, float)
    edges = np.arange(len(curve) + 1) / 2 if edges is None else edges
    features = np.ones((len(curve), DIMENSION)) if features is None else features
    features = (features / np.linalg.norm(features, axis=1, keepdims=True)).astype(np.float32)
    video = prepare_video(Index((edges[:-1] + edges[1:]) / 2, edges, features, backbone), MODEL)
    output = ModelOutput(*[torch.empty(0)] * 5)
    rows = np.stack([curve, curve])
    return Similarities([Term("dog", True)], curve, rows, None, np.eye(2), np.ones(2), output), video


def build_random_case(count, seed, backbone):
    """Shots of random lengths, and a curve that partly follows them."""
    random = np.random.default_rng(seed)
    shots = np.cumsum(random.random(count) < random.choice([0, 0.1, 0.5]))
    features = random.normal(size=(count + 1, DIMENSION))[shots] + random.normal(0, 0.2, (count, DIMENSION))
    curve = random.normal(2, 3, count + 1)[shots] + random.normal(0, random.choice([0.3, 3]), count)
    return build_case(curve, edges=np.cumsum([0, *random.uniform(0.1, 3, count)]), features=features, backbone=backbone)


CASES = st.builds(build_random_case, st.integers(1, 90), st.integers(0, 10_000), st.sampled_from(["any", None]))


@given(CASES, st.sampled_from(["posterior", "growth"]))
def test_intervals_are_disjoint_and_ordered_by_their_peaks(case, rule):
    intervals, curve = list(segments.find_intervals(*case, rule=rule)), case[0].curve
    heights = [curve[interval.peak] for interval in intervals]
    assert heights == sorted(heights, reverse=True) and heights[0] == curve.max()
    assert all(start <= peak < end for start, peak, end in intervals)
    assert all(first.end <= second.start for first, second in pairwise(sorted(intervals)))


@given(CASES)
def test_a_score_is_the_maximum_of_its_segment_and_the_curve_passes_a_half_only_in_matches(case):
    evidence, times = score_description(*case, segments.find_intervals(*case), STAGES), case[1].times
    scores = [segment.score for segment in evidence.segments]
    assert scores == sorted(scores, reverse=True) and 0 <= evidence.curve.min() <= evidence.curve.max() <= scores[0]
    is_matched = np.zeros(len(times), bool)
    for segment in evidence.segments:
        is_inside = (times > segment.start) & (times < segment.end)
        assert segment.score == pytest.approx(evidence.curve[is_inside].max())
        is_matched |= is_inside & (segment.score >= 0.5)
    assert np.array_equal(evidence.curve >= 0.5, is_matched)


@given(CASES)
def test_suppression_leaves_no_near_repeats(case):
    intervals = np.array(list(islice(segments.find_intervals(*case, rule="nms"), 8)))
    seconds = case[1].spans.edges[intervals[:, ::2]]
    assert (np.triu(compute_iou(seconds[:, None], seconds), 1) < segments.SUPPRESSION_IOU).all()


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        pytest.param([8, 8, 8, 10, 10, 8, 8, 8], (3, 5), id="a rise on a high level"),
        pytest.param([0] * 9 + [0.1] * 4 + [1, 1] + [0.1] * 4 + [0] * 9, (9, 19), id="a weak peak spans 5 s"),
        pytest.param([8, 8.05, 8, 8.1, 8, 8.05], (0, 6), id="noise alone"),
        pytest.param([0, 0, 4, 4, 2.3, 4, 3.9, 0, 0], (2, 7), id="a brief dip"),
        pytest.param([0, 4, 4, 0, 0, 0, 3.9, 3.9, 0], (1, 3), id="a real gap"),
    ],
)
def test_an_interval_grows_by_contrast(curve, expected):
    assert next(segments.find_intervals(*build_case(curve)))[::2] == expected


@pytest.mark.parametrize(("ratio", "expected"), [(0.8, (2, 5)), (0.9, (4, 5))])
def test_the_papers_growth_compares_with_the_boundary_and_not_the_peak(ratio, expected):
    case = build_case([0, 0.5, 0.7, 0.85, 1, 0.5, 0.9])
    assert next(segments.find_intervals(*case, rule="growth", growth_ratio=ratio))[::2] == expected


@pytest.mark.parametrize(
    ("presence", "correctness", "minimum", "maximum"),
    [
        (0.49, 0.99, 0, 0.5),
        (0.51, 0.01, 0.5, 0.7),
        (0.99, 0.85, 0.7, 0.9),
        (0.85, 0.99, 0.7, 0.9),
        (0.95, 0.92, 0.9, 1),
    ],
)
def test_presence_decides_a_match_and_very_likely_needs_both(presence, correctness, minimum, maximum):
    assert minimum <= combine_probabilities(np.array(presence), np.array(correctness)) < maximum


def test_presence_alone_makes_no_match_in_a_frame_full_of_text():
    similarities, video = build_case([5.0] * 20)
    stages = STAGES.model_copy(update={"correctness": LogisticModel(bias=-1), "presence": LogisticModel(bias=2)})
    for count, expected in ((0, 1), (500, 0)):
        video = replace(video, character_counts=np.full(20, count))
        evidence = score_description(similarities, video, segments.find_intervals(similarities, video), stages)
        assert len(evidence.matches) == expected


@given(CASES)
def test_spans_are_distinct_and_include_each_sample_and_the_whole_video(case):
    spans, count = case[1].spans, len(case[1].times)
    pairs = list(zip(spans.starts.tolist(), spans.ends.tolist(), strict=True))
    assert len(set(pairs)) == len(pairs) and all(start < end for start, end in pairs)
    assert {(0, count), *pairwise(range(count + 1))} <= set(pairs)


@given(CASES)
def test_novelty_and_maxima_match_their_definitions(case):
    spans, curve = case[1].spans, case[0].curve
    for edge in range(1, len(curve)):
        cosines = spans.features[max(edge - SCENE_RADIUS, 0) : edge] @ spans.features[edge : edge + SCENE_RADIUS].T
        assert spans.novelty[edge] == pytest.approx(1 - cosines.max(), abs=1e-5)
    expected = [curve[start:end].max() for start, end in zip(spans.starts, spans.ends, strict=True)]
    assert np.array_equal(compute_range_maxima(curve, spans.starts, spans.ends), expected)


def test_the_number_of_spans_is_linear_in_the_length():
    assert len(Spans.from_features(np.ones((5400, 1), np.float32), np.arange(5401.0)).starts) < 25 * 5400
