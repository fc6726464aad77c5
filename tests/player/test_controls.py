"""The keyboard, the mouse and touch."""

import pytest
from playwright.sync_api import expect

from tests.browser import dispatch_touch
from tests.player.driver import make_result
from tests.player.samples import TRANSCRIPT
from vtg.ui.panels import build_transcript

MANY_MATCHES = [(index, index + 0.9, 0.99 - index / 100) for index in range(10)]
LONG_QUERY_WORDS = {f"word{index}": [index / 25, 0, 0] for index in range(25)}


def test_the_keys_keep_working_after_any_control_is_used(player):
    def assert_space_plays_and_pauses():
        for state in ("!video.paused", "video.paused"):
            player.press_key("Space")
            player.wait_for_video(state)

    player.show_result()
    player.page.evaluate("player.stage.video.playbackRate = 0.1")  # so that nothing plays to its end under load
    player.click_button("Zoom in")
    player.find(".pan").click()
    assert_space_plays_and_pauses()
    player.find(".pan").focus()
    player.press_key("0")
    expect(player.find(".pan")).to_be_hidden()
    expect(player.find(".stage")).to_be_focused()

    player.press_key("+")
    player.page.get_by_label("Zoom out").press("Enter")
    player.press_key("End")
    expect(player.playhead).to_have_attribute("aria-valuetext", "0:12")
    player.request_download()
    player.press_key("Home")
    expect(player.playhead).to_have_attribute("aria-valuetext", "0:00")
    assert_space_plays_and_pauses()
    player.find(".card").click()
    player.wait_for_video("!video.paused")
    player.press_key("Space")
    player.wait_for_video("video.paused && video.currentTime < 7.9")


def test_a_new_query_pauses_and_the_tooltip_stays_in_the_window(player):
    player.show_result()
    player.find(".card").click()
    player.wait_for_video("!video.paused")
    player.show_result(make_result(words=LONG_QUERY_WORDS))
    assert player.page.evaluate("player.stage.video.paused")
    player.click_button("Show all 25 words")
    player.page.evaluate("root.style.paddingBottom = '900px', scrollBy(0, player.panel.offsetTop + 300)")
    player.move_pointer(6, ".row.word:has-text('word24')")
    expect(player.find(".tip")).to_be_in_viewport(ratio=1)
    player.page.evaluate("root.style.paddingBottom = ''")


@pytest.mark.usefixtures("chromium")
@pytest.mark.parametrize("device", ["player", "phone"])
def test_n_starts_with_the_best_match_and_the_list_scrolls_to_the_chosen_card(request, device):
    player = request.getfixturevalue(device)
    player.show_result(make_result(MANY_MATCHES))
    player.find(".stage").focus()
    for key, expected_rank in ("n", "1"), ("n", "2"), ("p", "1"), ("p", "10"):
        player.press_key(key)
        expect(player.chosen_card.locator(".rank")).to_have_text(expected_rank)
    expect(player.chosen_card).to_be_in_viewport(ratio=0.95)


def test_a_download_uses_the_segment_under_the_playhead_after_a_seek_or_a_change_of_model(player):
    player.show_result(make_result([(0, 3, 0.9), (8, 11, 0.8)]))
    player.seek_to(9)
    assert player.request_download()["segment"]["start"] == 8
    player.show_result(make_result([(1, 2, 0.9), (7, 10, 0.8)], model="other"))
    assert player.request_download()["segment"]["start"] == 7


def test_the_second_half_of_a_double_click_from_elsewhere_does_not_seek(player):
    player.show_result()
    player.move_pointer(1)
    player.page.mouse.down(click_count=2)
    player.page.mouse.up(click_count=2)
    assert player.page.evaluate("player.getReport().seeks") == 0
    player.seek_to(1)
    assert player.page.evaluate("player.getReport().seeks") == 1


def test_a_pinch_zooms_and_a_flick_seeks(phone):
    phone.show_result(make_result(words=LONG_QUERY_WORDS, lanes=[{"name": "lane", "segments": [[0, 12]]}]))
    time = phone.get_time()
    for directions in (-1, 1), (1,):  # a pinch, then a flick, after which Chromium would ignore a tap
        dispatch_touch(
            phone.find(".row.film .track"), [[(side * gap, 0) for side in directions] for gap in (20, 40, 80)]
        )
        expect(phone.find(".pan")).to_be_visible()
        assert (phone.get_time() == time) == (len(directions) == 2)
    phone.page.get_by_label("Show the whole video").tap()
    expect(phone.find(".pan")).to_be_hidden()  # a tap's click event comes later, and would miss on a scrolled page
    phone.page.evaluate("scrollTo(0, document.body.scrollHeight)")
    phone.find(".other .segment").tap()
    expect(phone.find(".stage")).to_be_in_viewport(ratio=0.95)
    phone.page.get_by_label("Full screen").tap()
    assert phone.find(".stage:fullscreen .word").first.evaluate("e => parseFloat(getComputedStyle(e).fontSize)") >= 16
    phone.page.evaluate("document.exitFullscreen()")


@pytest.mark.parametrize("button", ["Correct", "Transcript"])
def test_touch_targets_are_44_pixels_and_nothing_overflows(phone, button):
    phone.show_result(make_result([(4, 8, 0.9), (0, 3, 0.3)]), transcript={"false": build_transcript(TRANSCRIPT)})
    phone.page.get_by_role("button", name=button).tap()
    expect(phone.find(".actions, .transcript").first).to_be_visible()
    sizes = phone.find("button:visible").evaluate_all(
        "all => all.map(e => [e.outerHTML, e.offsetWidth, e.offsetHeight])"
    )
    assert [html for html, *size in sizes if min(size) < 44] == []
    assert phone.page.evaluate("document.documentElement.scrollWidth <= 390")
