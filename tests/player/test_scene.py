"""The Python side of the player: scenes, panel data, and the selection that a download is rendered from."""

import json

import numpy as np
import pysubs2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.player.driver import make_result
from tests.player.samples import TRANSCRIPT, make_interactions
from vtg import InputError
from vtg.ui.panels import build_method, build_transcript
from vtg.ui.scene import build_scene
from vtg.ui.selection import find_chosen_segment, select_shown_result


@pytest.mark.parametrize(
    ("scores", "count", "expected_weak"),
    [
        ([0.95, 0.04, 0.01], None, [False]),
        ([0.95, 0.4, 0.01], None, [False, True]),
        ([0.95, 0.04, 0.01], 3, [False, True, True]),
        ([0.2, 0.04, 0.01, 0.01], None, [True, True, True]),
        ([0.9, 0.8, 0.7, 0.6, 0.4], None, [False] * 4),
    ],
)
def test_listed_segments(scores, count, expected_weak):
    result = make_result([(index, index + 1, score) for index, score in enumerate(scores)])
    assert [segment["weak"] for segment in build_scene(result, count)["segments"]] == expected_weak


def test_the_title_counts_matches_that_are_not_listed():
    result = make_result([(index, index + 1, 0.9) for index in range(7)]).truncate_segments(5)
    assert build_scene(result, 2)["answer"]["title"] == "Found 7 moments, showing 2"


@given(st.lists(st.floats(0, 1), max_size=11), st.integers(0, 10))
def test_a_download_has_exactly_the_listed_segments(scores, count):
    result = make_result([(index, index + 1, score) for index, score in enumerate(scores)])
    shown, listed = select_shown_result(result, count=count), build_scene(result, count)["segments"]
    assert [find_chosen_segment(shown, segment) for segment in listed] == shown.segments
    assert shown.match_count == result.match_count


def test_corrections_replace_the_segments():
    shown = select_shown_result(make_result(), corrections=[{"start": 1, "peak": 2, "end": 12.0004}])
    assert [(match.start, match.end, match.source) for match in shown.matches] == [(1, 12, "user")]
    assert find_chosen_segment(shown, {"start": 1, "end": 12.0004}) == shown.segments[0]
    assert select_shown_result(make_result(), corrections=[]).verdict == "absent"
    with pytest.raises(InputError, match="has changed"):
        find_chosen_segment(shown, {"start": 4, "end": 8})


@pytest.mark.parametrize("times", [(3, 2, 1), (-1, 0, 1), (13, 13, 14), (1, 1, 1), (0, 1, "nan"), (0, None, 1), (0, 1)])
def test_invalid_corrections_are_refused(times):
    with pytest.raises(InputError, match="correct"):
        select_shown_result(make_result(), corrections=[dict(zip(("start", "peak", "end"), times, strict=False))])


def test_method_data_keeps_small_values_and_correlates_the_word_matrices():
    method = json.loads(json.dumps(build_method(make_interactions, with_exact=True), allow_nan=False))
    headers, exact = make_interactions(exact=False), make_interactions(exact=True)
    assert np.allclose(method["primary"]["wordMatrix"], headers.word_matrix, rtol=1e-3, atol=0)
    assert method["correlation"] == pytest.approx(np.corrcoef(headers.word_matrix.flat, exact.word_matrix.flat)[0, 1])
    assert "exact" not in build_method(make_interactions)
    assert "exact" not in build_method(lambda exact: make_interactions(exact=True), with_exact=True)


def test_the_srt_has_one_cue_per_sentence():
    cues = pysubs2.SSAFile.from_string(build_transcript(TRANSCRIPT)["srt"])
    assert [(cue.start, cue.end, cue.text) for cue in cues] == [(1000, 3000, "Red first."), (8500, 10000, "Then blue.")]
