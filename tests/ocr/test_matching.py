import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vtg.ocr.matching import find_written
from vtg.ocr.screen_text import ScreenText
from vtg.result import Quote


def make_screen_text(*rows):
    """Each row is a line's text, start, end, and position from the top in line heights."""
    boxes = [(0.1, 0.05 * top, 0.6, 0.05 * (top + 1)) for *_, top in rows]
    return ScreenText(tuple(row[0] for row in rows), np.array([row[1:3] for row in rows], float), np.array(boxes))


def get_score(lines, text, manner):
    screen_text = make_screen_text(*((line, 0, 1, top) for top, line in enumerate(lines.split("\n"))))
    return max((segment.score for segment in find_written(screen_text, text, manner)), default=0)


@pytest.mark.parametrize(
    ("lines", "text", "manner"),
    [
        ("STAYHOME", "stay home", "quotation"),
        ("It was a\nvery good nap", "it was a very good nap", "quotation"),
        ("$ node server.js", "server.js", "statement"),
        ("12:49:01", "12:49", "statement"),
        ("Player1 (Red) Won!", "player 1 red won", "quotation"),
        ("11.市儿童医院（马场院区）", "兒童醫院", "quotation"),
        ("60%\nALCOHOL", "alcohol 60% label", "plain"),
        ("3,120 PATIENTS IN HOME ISOLATION", "how many patients are in home isolation?", "plain"),
        ("? Enter Department Name:", "Enter Department Name prompt", "plain"),
    ],
)
def test_requested_words_are_a_sure_match(lines, text, manner):
    assert get_score(lines, text, manner) >= 0.9


@pytest.mark.parametrize(
    ("lines", "text", "manner", "min_score", "max_score"),
    [
        ("I told you that the dog was here", "a dog", "plain", 0.5, 0.52),
        ("AMBULANCE", "an ambulance", "plain", 0.7, 0.8),
        ("An Open Zir Xmas", "An Open Air Xmas", "quotation", 0.5, 0.7),
        ("man bites dog", "dog bites man", "quotation", 0.5, 0.7),
    ],
)
def test_a_mention_a_label_or_a_misread_phrase_is_an_unsure_match(lines, text, manner, min_score, max_score):
    assert min_score <= get_score(lines, text, manner) <= max_score


@pytest.mark.parametrize(
    ("lines", "text", "manner"),
    [
        ("Current state in India", "Current state in Brazil", "plain"),
        ("SPADE WINS", "HEART WINS", "quotation"),
        ("Score: 10", "Score: 100", "plain"),
        ("GameObject", "Game Over", "quotation"),
        ("New Game", "game over", "plain"),
        ("Shortcuts", "no shortcuts", "plain"),
        ("Delete a role\n-\n-\n-\nAdd an employee", "Delete an Employee", "statement"),
        ("leather", "weather", "plain"),
        ("the", "the harbour", "plain"),
    ],
)
def test_a_near_miss_is_refused(lines, text, manner):
    assert get_score(lines, text, manner) < 0.5


def test_a_segment_spans_scrolling_and_a_dropout_and_has_the_boxes_of_its_peak():
    rows = [("Error: payment failed.", *row) for row in ((2, 3, 9), (3, 6, 8), (7, 8, 8), (20, 21, 1))]
    first, second = find_written(make_screen_text(*rows, ("Cart", 0, 30, 0)), "payment failed", "quotation")
    assert (first.start, first.end, first.peak, first.source, second.start) == (2, 8, 4.5, "ocr", 20)
    assert first.boxes == [pytest.approx([0.1, 0.4, 0.6, 0.45])]
    assert first.quote == Quote("Error: ", "payment failed", ".")


TEXTS = st.text("ab AB1.:-_(狗'", max_size=12)


@given(
    st.lists(TEXTS.map(str.strip).filter(bool), min_size=1, max_size=4), TEXTS, st.sampled_from(["plain", "quotation"])
)
def test_any_query_gives_valid_segments(lines, text, manner):
    screen_text = make_screen_text(*((line, 0, top + 1, top) for top, line in enumerate(lines)))
    for segment in find_written(screen_text, text, manner):
        assert segment.start < segment.peak < segment.end and 0 <= segment.score <= 1 and segment.quote.match
