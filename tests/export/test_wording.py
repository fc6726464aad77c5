import pytest

from vtg import Result
from vtg.export.wording import (
    Headline,
    build_headline,
    format_percent,
    format_segment_detail,
    get_likelihood_label,
    list_segments,
)
from vtg.result import Segment

RED_BIRD = {"start": 1, "end": 2, "score": 0.3, "seen": ["bird"], "missing": ["red"]}


def build_result(*segments, **fields):
    return Result.from_dict({"query": "a red bird", "duration": 100, "segments": segments} | fields)


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (build_result([1, 2, 0.9], [3, 4, 0.2]), Headline("found", "Found it")),
        (build_result([1, 2, 0.9], [3, 4, 0.6]), Headline("found", "Found 2 moments")),
        (build_result([0, 98, 0.9]), Headline("found", "Found throughout the video")),
        (build_result(RED_BIRD | {"score": 0.8}), Headline("found", "Found it", "bird seen, red not seen")),
        (build_result(RED_BIRD), Headline("partial", "Only partly found", "bird seen, red not seen")),
        (
            build_result([1, 2, 0.93], strictness=0.95),
            Headline("doubtful", "Below your strictness", "a match needs 95%"),
        ),
        (build_result([1, 2, 0.4]), Headline("doubtful", "Not sure it is in this video", "a match needs 50%")),
        (build_result(RED_BIRD, strictness=0.2), Headline("doubtful", "A weak match", "the strictness is 20%")),
        (build_result([1, 2], [3, 4], [5, 6]).truncate_segments(1), Headline("found", "Found 3 moments, showing 1")),
        (build_result([1, 2, 0.8], found=False), Headline("doubtful", "Not sure it is in this video")),
        (build_result([1, 2, 0.1]), Headline("absent", "Not in this video")),
        (build_result(), Headline("absent", "Not in this video")),
    ],
)
def test_the_headline_of_a_result(result, expected):
    assert build_headline(result) == expected


def test_the_headline_of_a_chosen_segment_and_of_a_shortened_list():
    result = build_result([5, 6, 0.9], [3, 4, 0.6], RED_BIRD, [7, 8, 0.1])
    titles = [build_headline(result, segment).title for segment in result.segments]
    assert titles == ["Moment 1 of 2", "Moment 2 of 2", "Only partly found", "A weaker guess"]
    assert build_headline(result, Segment(5, 5.5)).title == "A chosen span"
    assert [build_headline(result, showing=n).title for n in (1, 2)] == [
        "Found 2 moments, showing 1",
        "Found 2 moments",
    ]


def test_a_percentage_reaches_a_threshold_only_when_its_score_does():
    for whole in range(1, 101):
        assert (format_percent(whole / 100), format_percent(whole / 100 - 0.001)) == (f"{whole}%", f"{whole - 1}%")
    assert [get_likelihood_label(score) for score in (0.9, 0.899, 0.499, 0)] == [
        "Very likely",
        "Likely",
        "Doubtful",
        "Unlikely",
    ]


def test_a_guess_that_a_low_strictness_promotes_has_no_missing_words():
    results = [build_result(RED_BIRD, strictness=strictness) for strictness in (0.2, 0.5)]
    assert [format_segment_detail(each, each.segments[0]) for each in results] == ["", "bird seen, red not seen"]


@pytest.mark.parametrize(
    ("scores", "expected_count"), [([0.9, 0.3, 0.04], 2), ([0.2, 0.1, 0.04, 0.01], 3), ([0.9, 0.8, 0.7, 0.6, 0.4], 4)]
)
def test_unlikely_guesses_are_listed_only_without_a_match(scores, expected_count):
    result = build_result(*([index, index + 1, score] for index, score in enumerate(scores)))
    assert list_segments(result) == result.segments[:expected_count]
