"""Input that arrives while a response is in flight. Each test forces the order that would lose it."""

import json
import threading

import pytest
from playwright.sync_api import expect

from tests.server.helpers import LION, TOWER
from tests.videos import SECONDS, make_video
from vtg.server import service
from vtg.video import write_playable_copy

REFRESH_ROUTE = "**/gradio_api/run/*"
OPEN_ROUTE = "**/gradio_api/queue/join*"


def test_settings_changed_during_a_request_take_effect(visitor, slides, tmp_path):
    visitor.open_example()
    visitor.page.evaluate("late = []; draw = requestAnimationFrame; requestAnimationFrame = (f) => late.push(f); 0")
    with visitor.hold_requests(REFRESH_ROUTE):
        visitor.change_setting("Strictness", 15)
        visitor.page.evaluate("requestAnimationFrame = draw; late.forEach((f) => f())")
    visitor.search_for(LION.query)
    with visitor.hold_requests(REFRESH_ROUTE):
        visitor.change_setting("Model", "cca")
        visitor.change_setting("Model", "game")
        expect(visitor.find("[data-busy]")).to_be_visible()
    visitor.wait_for_answer(LION.query)
    result = json.loads(visitor.download("JSON", tmp_path).read_text())
    assert (result["strictness"], result["model"]) == (0.15, "game")

    with visitor.hold_requests(OPEN_ROUTE):
        visitor.upload(slides((TOWER, 4)))
        expect(visitor.find("[data-busy]")).to_be_visible()
        visitor.click("Settings")
        visitor.page.get_by_label("Model", exact=True).click()
    expect(visitor.phase).to_have_text("0:04")
    expect(visitor.page.get_by_role("option", name="cca")).to_be_visible()


@pytest.fixture
def conversion_unblocked(monkeypatch):
    unblocked = threading.Event()
    monkeypatch.setattr(service, "write_playable_copy", lambda *args: unblocked.wait() and write_playable_copy(*args))
    yield unblocked
    unblocked.set()


def test_an_avi_is_answered_before_its_playback_copy_and_a_clicked_card_waits_for_it(
    visitor, conversion_unblocked, tmp_path
):
    visitor.drop(make_video("ok_mpeg4.avi", tmp_path))
    visitor.submit_query("a blue screen")
    expect(visitor.find(".downloads")).to_be_visible()
    expect(visitor.find(".stage .notice")).to_contain_text("Converting")
    visitor.find(".card").first.click()
    conversion_unblocked.set()
    visitor.wait_for_video("video.played.length")


def test_clicks_on_the_timeline_survive_the_arrival_of_a_playback_copy(visitor, conversion_unblocked, tmp_path):
    visitor.upload(make_video("ok_mpeg4.avi", tmp_path))
    visitor.submit_query("blue red")
    visitor.wait_until("document.querySelector('.vtg-player:not([data-loading]) .downloads button')")
    visitor.point_at(6 / SECONDS)
    visitor.page.mouse.down()
    visitor.page.mouse.up()
    with visitor.page.expect_response(lambda reply: "/run/" in reply.url and "gradio_api/file=" in reply.text()):
        visitor.page.get_by_label("Go to where “red” is strongest").hover()
        visitor.page.mouse.down()
        conversion_unblocked.set()
    visitor.wait_until("document.querySelector('.vtg-player[data-loading], .playable')")
    assert float(visitor.playhead.get_attribute("aria-valuenow")) == pytest.approx(6, abs=0.1)
    visitor.page.mouse.up()
    visitor.wait_for_answer("blue red")
    assert 0 <= visitor.get_video_property("currentTime") < 4
