"""Correcting an answer."""

import pytest
from playwright.sync_api import expect

from tests.browser import dispatch_touch
from tests.player.driver import make_result
from vtg.labels.reading import read_labels
from vtg.ui.selection import find_chosen_segment, select_shown_result

RESULT = make_result([(4, 8, 0.9), (10, 12, 0.8), (0, 2, 0.3)])
ROW = ".row.marking"


@pytest.fixture
def editor(player):
    player.show_result(RESULT)
    player.click_button("Correct")
    return player


def test_dragging_moves_an_edge_adds_a_segment_and_merges_overlaps(editor):
    editor.drag_pointer(1, 3)  # away from the row and from any edge, a drag only scrubs
    assert editor.get_events("edit") == []
    editor.drag_pointer(8, 7, ROW)
    editor.expect_cards((4, 7), (10, 12))
    editor.drag_pointer(3, 1, ROW)
    editor.expect_cards((1, 3), (4, 7), (10, 12))
    editor.drag_pointer(3, 5, ROW)
    editor.expect_cards((1, 7), (10, 12))
    expect(editor.find(".verdict h2")).to_have_text("2 momentsYour correction")
    expect(editor.find(".card:not(.weak) .own")).to_have_count(2)


def test_the_keyboard_edits_and_undoes(editor):
    editor.page.get_by_label("Start of segment 1").focus()
    for key in ("ArrowRight", "Shift+ArrowRight", "Tab", "ArrowLeft"):
        editor.press_key(key)
    editor.expect_cards((5.1, 7.9), (10, 12))
    editor.seek_to(9)
    editor.press_key("o")
    editor.expect_cards((5.1, 9), (10, 12))
    editor.press_key("Delete")
    editor.expect_cards((10, 12))
    for _ in range(5):
        editor.press_key("Control+z")
    expect(editor.find(".verdict h2")).to_have_text("Found 2 moments")
    assert "relevant_windows" not in editor.get_events("edit")[-1]


def test_a_touch_drags_an_edge(phone):
    phone.show_result(RESULT)
    phone.page.get_by_role("button", name="Correct").tap()
    pixels_per_second = phone.find(f"{ROW} .track").bounding_box()["width"] / 12
    dispatch_touch(phone.find(f"{ROW} .track"), [[(-seconds * pixels_per_second, 0)] for seconds in (0, 1, 2)], 4 / 12)
    expect(phone.find(".own")).to_have_count(2)
    assert phone.get_events("edit")[-1]["relevant_windows"][0] == pytest.approx([2, 8], abs=0.1)


def test_the_buttons_keep_reject_add_and_reset(editor):
    editor.click_button("Reject 0:10.0 – 0:12.0")
    editor.click_button("Keep 0:00.0 – 0:02.0")
    editor.expect_cards((0, 2), (4, 8))
    expect(editor.find(".card.weak b")).to_have_text(["0:10.0 – 0:12.0"])
    editor.click_button("Not in the video")
    editor.expect_cards()
    editor.seek_to(11)
    editor.click_button("Add")
    editor.expect_cards((9, 12))
    editor.click_button("Reset")
    editor.expect_cards((4, 8), (10, 12))
    editor.click_button("Undo")
    editor.expect_cards((9, 12))


def test_corrections_survive_a_reload_and_go_with_downloads_and_labels(editor):
    editor.drag_pointer(8, 6, ROW)
    editor.show_result(make_result(query='a "dog"\n'))
    assert editor.request_download()["corrections"] is None
    editor.click_button("Correct")
    editor.click_button("Not in the video")

    editor.page.reload()
    editor.show_result(RESULT)
    editor.expect_cards((4, 6), (10, 12))
    request = editor.request_download()
    shown = select_shown_result(RESULT, corrections=request["corrections"])
    assert find_chosen_segment(shown, request["segment"]).end == pytest.approx(6, abs=0.02)
    with editor.page.expect_download() as download:
        editor.click_button("Labels")
    corrected, absent = read_labels(download.value.path())
    assert (corrected.vid, corrected.query) == ("a.mp4", "green")
    assert list(corrected.windows) == [(segment.start, segment.end) for segment in shown.segments]
    assert (absent.query, absent.windows) == ('a "dog"', ())

    editor.show_result(RESULT, key="another video")
    editor.expect_cards((4, 8), (10, 12))


def test_a_study_marks_one_span_with_the_same_control(player):
    player.show_scene({"duration": 12, "marking": True, "span": [1, 2]})
    for start, end, expected_span in (9, 5, [5, 9]), (9, 10, [5, 10]), (1, 3, [1, 3]):
        player.drag_pointer(start, end, ".row.film")
        assert player.page.evaluate("player.getReport().span") == pytest.approx(expected_span, abs=0.02)
    player.seek_to(6)
    player.click_button("Set start")
    expect(player.find(".marked")).to_have_text("0:06.0 – 0:12.0")
