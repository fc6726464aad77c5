"""Seeing and exploring a result, in real Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser import PHONE
from tests.server.helpers import wait_until
from tests.ui.visitor import CHEETAH, EARTH, LION, TOWER, match_span
from vtg.ui import answers
from vtg.ui.examples import ABSENT_QUERY, NEGATION_QUERY, ORDINAL_QUERY, QUESTION_QUERY

DURATION = TOWER.end
BACKGROUND_RED_JS = "e => Number(getComputedStyle(e).backgroundColor.match(/\\d+/))"
LONG_QUERY = (
    "a big male lion with a thick dark mane lies on a flat grey rock in the warm afternoon sun and looks calmly around"
    " him"
)


def test_upload_ask_play_and_steer_with_the_keyboard(visitor, slides):
    visitor.upload(slides((LION, 6), (TOWER, 2), (EARTH, 6)))
    visitor.search_for(TOWER.query)
    expect(visitor.verdict).to_contain_text("Found it")
    expect(visitor.matches).to_contain_text([match_span("0:06", "0:08")])
    expect(visitor.matches).to_contain_text([re.compile("Very likely|Likely|Possible")])

    visitor.seek(3 / 14)
    assert visitor.get_video_property("currentTime") == pytest.approx(3, abs=0.1)
    expect(visitor.lit_words.filter(has_text="Eiffel")).to_have_count(0)
    requests = visitor.record_requests()
    visitor.matches.first.click()
    visitor.wait_for_video("video.paused && video.played.length")
    assert visitor.get_video_property("currentTime") == pytest.approx(8, abs=0.25)
    visitor.seek(7 / 14)
    expect(visitor.lit_words.filter(has_text="Eiffel")).to_have_count(1)
    assert visitor.get_playhead_fraction() == pytest.approx(0.5, abs=0.02)
    assert not any("/upload" in url or "/queue/" in url for url in requests)

    for key in ("Home", "Shift+ArrowRight", "ArrowLeft"):
        visitor.playhead.press(key)
    expect(visitor.playhead).to_have_attribute("aria-valuetext", "0:09")
    for state in ("!video.paused", "video.paused"):
        visitor.playhead.press("Space")
        visitor.wait_for_video(state)


def test_the_example_fits_the_screen_and_explains_itself(visitor):
    visitor.open_example()
    for part in (".top .query", ".stage", ".card >> nth=0", ".downloads", ".vtg-timeline", ".legend"):
        expect(visitor.find(part)).to_be_in_viewport(ratio=1)
    expect(visitor.find("video")).to_have_count(1)
    expect(visitor.find(".chip").last).to_be_in_viewport(ratio=1)
    assert visitor.find(".vtg-timeline").evaluate(BACKGROUND_RED_JS) > 128

    visitor.point_at(3 / DURATION, ".row.word:has-text('cheetah')")
    expect(visitor.find(".tip")).to_have_text(re.compile(r"0:03\.0cheetah\d\d+%"))
    expect(visitor.find(".tip img")).to_be_visible()

    visitor.page.get_by_text("How it works").click()
    expect(visitor.page.get_by_text("Words light up")).to_be_visible()
    visitor.page.keyboard.press("Escape")
    expect(visitor.page.get_by_text("Words light up")).to_be_hidden()

    visitor.click("Method")
    expect(visitor.find(".vtg-timeline")).to_contain_text("Correlation")
    visitor.click("Words")

    visitor.search_for("a lion and the Eiffel Tower")
    for word, moment in (("lion", LION), ("Eiffel", TOWER)):
        visitor.click(f"Go to where “{word}” is strongest")
        assert moment.start <= visitor.get_video_property("currentTime") < moment.end

    visitor.search_for(LONG_QUERY)
    expect(visitor.find(".vtg-overlay .word")).to_have_count(25)
    for word in visitor.find(".vtg-overlay .word").all():
        expect(word).to_be_in_viewport(ratio=1)
    assert visitor.find(".vtg-overlay").bounding_box()["height"] < visitor.find(".stage").bounding_box()["height"] / 2

    unnamed = "e => !(e.ariaLabel || e.textContent.trim() || e.labels?.length)"
    assert visitor.find(".vtg :is(button, input):visible").evaluate_all(f"all => all.filter({unnamed}).length") == 0


def test_suggested_queries_earlier_searches_and_literal_search(visitor):
    visitor.open_example()
    expect(visitor.verdict).not_to_contain_text("Read as")
    visitor.click(ABSENT_QUERY)
    expect(visitor.verdict).to_contain_text("Not in this video")
    expect(visitor.matches).to_have_count(0)
    visitor.click(f"Go back to “{CHEETAH.query}”")
    visitor.wait_for_answer(CHEETAH.query)
    expect(visitor.query_input).to_have_value(CHEETAH.query)
    expect(visitor.earlier).to_have_text([ABSENT_QUERY])

    for query, moment in [(QUESTION_QUERY, TOWER), (ORDINAL_QUERY, LION), (NEGATION_QUERY, EARTH)]:
        visitor.click(query)
        visitor.wait_for_answer(query)
        expect(visitor.matches).to_contain_text([match_span(f"0:{moment.start:02}", f"0:{moment.end:02}")])
    expect(visitor.verdict).to_contain_text("Read as")
    visitor.click("Search the words literally")
    expect(visitor.verdict).to_contain_text("as they stand")
    expect(visitor.verdict).not_to_contain_text("Read as")
    visitor.click("Read them as a request")
    expect(visitor.verdict).to_contain_text("Read as")

    visitor.search_for("a lion and a bicycle")
    expect(visitor.verdict).to_contain_text("Only partly found")
    expect(visitor.verdict).to_contain_text("bicycle not seen")
    for query in ("<img src=x onerror=alert(1)> ${alert(1)} {{x}} lion", "狮子在岩石上"):
        visitor.search_for(query)
    expect(visitor.earlier.first).to_contain_text("<img src=x")
    expect(visitor.find("img[src=x]")).to_have_count(0)


def test_every_match_is_counted_and_models_are_compared(visitor, slides, monkeypatch):
    monkeypatch.setattr(answers, "MAX_LISTED_MATCHES", 11)
    visitor.upload(slides(*[(EARTH, 4), (LION, 2)] * 12, size=(192, 108), frame_seconds=2))
    visitor.search_for(LION.query)
    expect(visitor.matches).to_have_count(11)  # more than the setting can select
    expect(visitor.verdict).to_contain_text("Found 12 moments, showing 11")
    visitor.matches.last.scroll_into_view_if_needed()
    visitor.search_for(EARTH.query)
    expect(visitor.matches.first).to_be_in_viewport(ratio=1)
    visitor.change_setting("Segments", 1)
    expect(visitor.verdict).to_contain_text("Found 12 moments, showing 1")
    expect(visitor.find(".card")).to_have_count(1)

    visitor.change_setting("Compare with", "game")
    expect(visitor.verdict).to_contain_text("would show the same twice")
    visitor.change_setting("Model", "cca")
    expect(visitor.find(".row:is(.segments, .compared) .name")).to_have_text(["cca", "game"])
    visitor.wait_for_answer(EARTH.query)

    def show_tooltip():  # the rows can still move under the pointer as the comparison arrives
        visitor.point_at(0.5, ".row.sentence")
        return visitor.find(".tip b").count()

    wait_until(show_tooltip)
    expect(visitor.find(".tip b")).to_have_text(re.compile(r"\d+% / \d+%"))


def test_an_hour_is_zoomed_and_panned_and_only_the_maps_in_view_are_sent(visitor, slides):
    visitor.upload(slides((EARTH, 3000), (LION, 20), (EARTH, 580), size=(192, 108), frame_seconds=20))
    visitor.search_for(LION.query)
    expect(visitor.matches.first).to_contain_text(match_span("50:00", "50:20"))
    requests = visitor.record_requests()
    visitor.search_for("a lion")
    expect(visitor.find(".map .tag")).to_have_text(["lion"])
    assert sum("component_server" in url for url in requests) < 20
    segment = visitor.find(".row.segments .segment").first
    playhead = visitor.find(".playhead").bounding_box()
    assert playhead["y"] + playhead["height"] < segment.bounding_box()["y"], "it would cover so brief a match"
    width = segment.bounding_box()["width"]
    for _ in range(4):
        visitor.click("Zoom in")
    visitor.page.wait_for_function("([e, w]) => e.offsetWidth > 15 * w", arg=[segment.element_handle(), width])
    visitor.page.get_by_label("Pan the timeline").fill("0")
    expect(segment).to_be_hidden()
    visitor.seek(0.5)
    assert visitor.get_video_property("currentTime") == pytest.approx(3600 / 32, abs=1)
    visitor.click("Show the whole video")
    expect(segment).to_be_visible()


def test_on_a_dark_phone_a_portrait_video_fits_targets_are_large_and_errors_are_in_view(
    app, open_session, slides, monkeypatch
):
    visitor = open_session(viewport=PHONE, color_scheme="dark")
    visitor.upload(slides((LION, 4), (TOWER, 4), size=(216, 384)))
    visitor.search_for(TOWER.query)
    expect(visitor.find(".stage")).to_be_in_viewport(ratio=1)
    expect(visitor.matches.first).to_be_in_viewport()
    assert visitor.page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert visitor.find(".vtg-timeline").evaluate(BACKGROUND_RED_JS) < 128

    visitor.click("Settings")
    targets = visitor.find(":is(.top, .bar) :is(button, input):visible")
    assert targets.evaluate_all("all => all.filter(e => e.offsetHeight < 44).map(e => e.outerHTML)") == []

    monkeypatch.setattr(app.service.store, "max_bytes", 1)
    visitor.page.evaluate("scrollTo(0, document.body.scrollHeight)")
    visitor.find(".downloads button").first.dispatch_event("click")
    expect(visitor.problem).to_contain_text("server is full")
    expect(visitor.problem).to_be_in_viewport(ratio=1)
