import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vtg import InputError, Result
from vtg.common import result_format
from vtg.result import Concept, Lane, Phrase, Quote, Segment, Word

MINIMAL_RESULT = {"query": "a dog", "duration": 30, "segments": [[4, 9, 0.8]]}
unit, text = st.floats(0, 1), st.text(max_size=5)


@st.composite
def generate_results(draw):
    duration = draw(st.floats(0.1, 1e4))
    times = sorted(draw(st.lists(st.floats(0, duration), max_size=4)))
    scores = st.lists(unit, min_size=len(times), max_size=len(times))
    spans = st.lists(st.floats(0, duration), min_size=2, max_size=2).map(sorted)
    texts = st.lists(text, max_size=2)
    segment = st.builds(
        lambda span, *rest: Segment(*span, *rest), spans, unit, texts, texts, st.none() | st.builds(Quote)
    )
    segments = st.lists(segment, max_size=3)
    rows = [st.builds(Word, text, unit, scores), st.builds(Phrase, text, scores), st.builds(Concept, text, unit)]
    ranked = draw(segments)
    return Result(
        *(draw(text), draw(text), duration, bool(ranked) and draw(st.booleans()), draw(unit), ranked),
        *(times, draw(scores), *(draw(st.lists(row, max_size=2)) for row in rows)),
        lanes=draw(st.lists(st.builds(Lane, text, text, scores, segments, st.booleans()), max_size=2)),
        understood=draw(text),
        notes=draw(texts),
        strictness=draw(unit),
    )


@settings(derandomize=True, max_examples=50, deadline=None)
@given(generate_results())
def test_from_dict_undoes_to_dict(result):
    assert Result.from_dict(json.loads(json.dumps(result.to_dict()))) == result


def test_three_keys_are_enough_and_torch_is_not_imported():
    code = f"import sys, vtg; assert vtg.Result.from_dict({MINIMAL_RESULT}).found and 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "segments",
    [
        [[20, 30.6, 0.25], (-0.2, 9, 0.75)],
        np.array([[0, 9, 0.75], [20, 30, 0.25]], np.float32),
        [{"start": "0", "end": 9, "score": 0.75, "label": "x"}, {"start": 20, "end": 30, "score": 0.25, "seen": None}],
    ],
)
def test_segments_are_taken_as_models_write_them(segments):
    result = Result.from_dict(MINIMAL_RESULT | {"segments": segments, "qid": 7, "words": None})
    assert result.segments == [Segment(0, 9, 0.75), Segment(20, 30, 0.25)]
    assert (result.found, result.confidence, result.rows) == (True, 0.75, [])


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        ({"segments": []}, "absent"),
        ({"segments": [[1, 2]]}, "found"),
        ({"segments": [[1, 2, 0.1]]}, "absent"),
        ({"segments": [[1, 2, 0.1]], "found": True}, "found"),
        ({"found": False}, "absent"),
        ({"strictness": 0.85}, "absent"),
    ],
)
def test_a_given_found_holds_and_otherwise_the_score_decides(fields, verdict):
    assert Result.from_dict(MINIMAL_RESULT | fields).verdict == verdict


def test_a_result_of_the_first_release_is_read():
    stored = """{"query": "a dog", "model": "game", "duration": 4.0, "found": true, "confidence": 0.93,
        "segments": [{"start": 2.0, "end": 4.0, "score": 0.93}], "times": [1.0, 3.0], "scores": [0.02, 0.93],
        "words": [{"text": "dog", "weight": 1.0, "scores": [0.01, 0.2]}],
        "phrases": [{"text": "a dog", "scores": [0.0, 0.1]}], "concepts": [], "warnings": ["Cut short."]}"""
    result = Result.from_dict(json.loads(stored))
    assert (result.edges, result.matches, result.warnings) == ([0, 2, 4], [Segment(2, 4, 0.93)], ["Cut short."])
    assert [row.name for row in result.rows] == ["Sentence", "dog", "a dog"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"duration": None}, "duration is missing; a result needs query, duration and segments"),
        ({"duration": 0}, "duration should be greater than 0"),
        ({"query": 5}, "query should be a valid string, not 5"),
        ({"segments": [4, 9]}, r"segments\[0\]: 4 is not a segment"),
        ({"segments": [{"start": 1}]}, r"segments\[0\].end is missing"),
        ({"segments": [[9, 4]]}, "its end, 4, comes before its start, 9"),
        ({"segments": [[4000, 9000]]}, "outside the duration of 30; give both in seconds"),
        ({"segments": [[4, 9, 7.3]]}, r"segments\[0\].score: 7.3 is not between 0 and 1"),
        ({"segments": [[4, float("nan")]]}, "finite"),
        ({"segments": [], "found": True}, "segments is empty"),
        ({"times": [2, 1]}, "times: 1 comes after 2"),
        ({"times": [1, 750]}, "times run to 750"),
        ({"times": [1, 2], "edges": [0, 30]}, "edges has 2 values"),
        ({"times": [1, 2], "words": [{"text": "dog", "scores": [1]}]}, r"words\[0\].scores has 1 values, but times"),
        ({"words": ["dog"]}, "'dog' is not an object with the keys text, scores"),
        ({"lanes": [{"name": "truth", "segments": [[40, 50]]}]}, r"lanes\[0\].segments\[0\]"),
    ],
)
def test_what_is_wrong_is_named(fields, cause):
    with pytest.raises(InputError, match=cause):
        Result.from_dict(MINIMAL_RESULT | fields)


@pytest.mark.parametrize("part", [Result, Segment, Quote, Word, Phrase, Concept, Lane])
def test_the_format_knows_every_field(part):
    assert set(getattr(result_format, f"_{part.__name__}").model_fields) == set(part.__dataclass_fields__)
