"""Queries as people type them, on the example film cut in new orders, with the real backbone."""

import numpy as np
import pytest
from PIL import Image

import vtg
from tests.test_grounder import CHEETAH, EARTH, LION, TOWER, compute_overlap, splice_moments
from vtg.result import VERY_LIKELY
from vtg.video import open_video
from vtg.video.example import example_video


@pytest.fixture(scope="module")
def spliced_film(film):
    """Lion 0-8 s, Earth 8-16, tower 16-22, lion 22-30, cheetah 30-36. The cheetah looks a little like a lion."""
    return splice_moments(film, LION, EARTH, TOWER, LION, CHEETAH)


@pytest.mark.parametrize(
    ("query", "start", "end"),
    [
        ("Is there a cheetah in this video?", 30, 36),
        ("show me the part where we see the tower, please", 16, 22),
        ("the first lion", 0, 8),
        ("the second time a lion appears", 22, 30),
        ("the last lion", 22, 30),
        ("a lion after the tower", 22, 30),
        ("a lion before the tower", 0, 8),
        ("the scene before the tower", 8, 16),
        ("what comes after the first lion?", 8, 16),
        ("a lion after 0:10", 22, 30),
        ("a lion in the first 5 seconds", 0, 5),
        ("a guitar or a tower", 16, 22),
        ("the last scene", 30, 36),
    ],
)
def test_the_one_right_moment_is_found(grounder, spliced_film, query, start, end):
    result = grounder.ground(spliced_film, query)
    assert result.verdict == "found" and result.understood
    assert compute_overlap(result.segments[0], start, end) > 0.9 and all(
        each.score < 0.8 for each in result.segments[1:]
    )


def test_a_negation_finds_all_else(grounder, film):
    matches = grounder.ground(film, "no tower").matches
    assert (
        sum(match.end - match.start for match in matches) == pytest.approx(22) and max(m.end for m in matches) <= 22.1
    )


@pytest.mark.parametrize(
    ("query", "verdict", "missing", "note"),
    [
        ("is there a guitar in this video?", "absent", ["guitar"], ""),
        ("a lion and a guitar", "partial", ["guitar"], ""),
        ("xqzvk", "absent", ["xqzvk"], "does not know"),
        ("the third tower", "absent", [], "only once"),
        ("a tower after the cheetah", "absent", None, "only at other times"),
        ("a lion after 5:00", "absent", None, "no such time"),
        ("the scene after the cheetah", "absent", [], "Nothing comes after"),
    ],
)
def test_what_is_not_there_is_refused_with_the_reason(grounder, spliced_film, query, verdict, missing, note):
    result = grounder.ground(spliced_film, query)
    assert not result.found and note in " ".join(result.notes)
    assert missing is None or (result.verdict, result.missing) == (verdict, missing)


@pytest.mark.parametrize(("query", "moments"), [("a lion", [LION]), ("cheetahs", [CHEETAH]), ("a horse", [])])
def test_a_similar_animal_is_not_a_match(grounder, film, query, moments):
    matches = grounder.ground(film, query).matches
    assert [round(match.start) for match in matches] == [moment.start for moment in moments]


def test_a_plainly_absent_object_is_named_whatever_the_verdict(grounder, film):
    result = grounder.ground(film, "a lion wearing a hat")
    assert "hat" in result.missing and "lion" in result.segments[0].seen and result.confidence < VERY_LIKELY


def test_each_term_has_its_own_row(grounder, film):
    words = grounder.ground(film, "a big yellow lion and a teddy bear").words
    rows = {word.text: tuple(word.scores) for word in words if word.weight}
    assert list(rows) == ["big", "yellow", "lion", "teddy bear"] and len(set(rows.values())) == 4


def test_things_that_are_never_together_are_not_found(grounder, film):
    assert grounder.ground(film, "a lion and a tower").verdict == "partial"


@pytest.mark.parametrize("query", ["twelve lions", "a lion named Margaret", "a lion xqzvk", "un león sin melena"])
def test_what_cannot_be_checked_is_said_and_is_never_likely(grounder, film, query):
    result = grounder.ground(film, query)
    assert result.notes and result.confidence < 0.7


def test_a_rare_word_of_the_dictionary_is_no_reason_for_doubt(grounder, film):
    result = grounder.ground(film, "cheetahs")
    assert result.confidence >= VERY_LIKELY and not result.notes


def test_a_plain_match_is_sure_and_lights_its_word(grounder, film):
    result = grounder.ground(film, "a lion")
    assert result.confidence >= VERY_LIKELY and result.segments[0].seen == ["lion"]
    assert not (result.understood or result.notes or result.missing)


def test_the_words_can_be_searched_as_they_stand(grounder, film):
    result = grounder.ground(film, "no lion", literal=True)
    assert not result.understood and compute_overlap(result.segments[0], LION.start, LION.end) > 0.9


def test_a_score_is_the_peak_of_its_own_segment(grounder, spliced_film):
    result = grounder.ground(spliced_film, "a big cat", top_k=20)
    for segment in result.segments:
        own = [
            score
            for time, score in zip(result.times, result.scores, strict=True)
            if segment.start <= time < segment.end
        ]
        assert segment.score == max(own)


def test_a_segment_that_begins_on_a_cut_opens_on_the_new_shot(grounder, film):
    index = vtg.index.Index(film.times + 1 / 3, np.append(0, film.edges[1:] + 1 / 3), film.features)
    assert 14 + 1 / 3 <= grounder.ground(index, "a lion").segments[0].start < 14.335


@pytest.fixture(scope="module")
def frame_images():
    frames = sorted(open_video(example_video()), key=lambda frame: frame.time)
    return {
        moment: next(Image.fromarray(f.pixels) for f in frames if f.time > moment.start + 2) for moment in (LION, TOWER)
    }


@pytest.mark.parametrize("side", [0, 1])
def test_a_map_lies_on_its_thing_and_an_unseen_word_has_none(grounder, frame_images, side):
    halves = [frame_images[moment].crop((130, 0, 270, 224)) for moment in (LION, TOWER)][:: 1 - 2 * side]
    index = grounder.index([(0, np.hstack(halves))])
    maps = grounder.where(index, "a Lion, a tower and a guitar", 0.5)
    for word, half in (("Lion", side), ("tower", 1 - side)):
        drawn = np.array_split(maps[word] >= maps[word].max() / 2, 2, axis=1)
        assert 0.5 <= maps[word].max() <= 1 and drawn[half].sum() > 4 * drawn[1 - half].sum()
    assert maps["guitar"].min() >= 0 and maps["guitar"].max() < 0.05
    with pytest.raises(vtg.InputError, match="no frame at 9 s"):
        grounder.where(index, "a lion", 9)
