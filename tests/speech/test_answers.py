import json

import pytest

import vtg
from tests.speech.fixtures import MUSIC, write_srt, write_video
from vtg.export.wording import build_headline
from vtg.video.example import MOMENTS, example_video

LION = MOMENTS[2]
LINES = [
    "Nothing on land is faster than this animal.",
    "Our journey begins in Kenya.",
    "From up here you can see every city.",
    "The lights never go out.",  # 12 s to 16 s
    "Back in Kenya, it is time for a rest.",  # over the lion
    "...",
    "We end the day in Paris.",
]


@pytest.fixture(scope="module")
def run_query(grounder, tmp_path_factory):
    index = grounder.index(example_video(), subtitles=write_srt(tmp_path_factory.mktemp("lines") / "a.srt", *LINES))
    return lambda query: grounder.ground(index, query)


def test_a_result_quotes_the_words_and_has_a_lane_for_them(run_query):
    result = run_query("when does he mention Kenya?")
    assert [(int(match.start // 4), match.quote.match) for match in result.matches] == [(1, "Kenya"), (4, "Kenya")]
    [lane] = result.lanes
    matched_lines = {time // 4 for time, score in zip(result.times, lane.scores, strict=True) if score >= 0.5}
    assert lane.kind == "speech" and {1, 4} <= matched_lines <= {1, 2, 4}
    assert vtg.Result.from_dict(json.loads(json.dumps(result.to_dict()))) == result


@pytest.mark.parametrize(
    ("query", "lines"),
    [
        ("the Eiffel Tower while he mentions Kenya or Paris", [6]),
        ("the last time he says Kenya", [4]),
        ("the third time he says Kenya", []),
        ("he mentions Kenya in the first 10 seconds", [1]),
        ('"the lights never go out"', [3]),
        ('"a lion"', []),
        ("a man talks about the capital of france", [6]),
        ("he talks about cooking", []),
    ],
)
def test_the_rest_of_the_query_selects_among_the_occurrences(run_query, query, lines):
    assert [(match.start + match.end) // 2 // 4 for match in run_query(query).matches] == lines


def test_a_negated_mention_matches_only_where_the_word_is_not_said(run_query):
    matches = run_query("when does he not mention Paris").matches
    [mention] = run_query("he mentions Paris").matches
    assert matches and not any(match.start < mention.peak + 0.1 < match.end for match in matches)


def test_words_that_are_spoken_over_other_frames_are_a_partial_match(run_query):
    result = run_query("a lion while he mentions Paris")
    assert (result.verdict, result.segments[0].quote.match) == ("partial", "Paris")
    assert build_headline(result).detail.startswith("the words are said, ") and "lion" in result.missing[0]


def test_a_scene_after_spoken_words_gets_the_interval_of_the_scene(run_query):
    best = run_query("a lion after he says every city").matches[0]
    assert (best.start, best.end) == pytest.approx((LION.start, LION.end), abs=1)


def test_an_index_without_speech_says_what_to_do_but_still_takes_a_caption(grounder):
    index = grounder.index(example_video())
    with pytest.raises(vtg.InputError, match=r"speech=True"):
        grounder.ground(index, "when does she talk about the budget?")
    assert grounder.ground(index, f'"{LION.query}"').segments == grounder.ground(index, LION.query).segments
    assert grounder.ground(index, "a man talks about lions").segments[0].source == "visual"


def test_no_sound_and_no_speech_each_get_a_note(grounder, tmp_path):
    videos = {
        example_video(): "This video has no sound.",
        write_video(tmp_path / "a.mp4", MUSIC[:40_000]): "No speech was heard in this video.",
    }
    for path, note in videos.items():
        result = grounder.ground(grounder.index(path, speech=True), 'he says "thank you"')
        assert (result.found, result.segments, result.notes) == (False, [], [note])
