"""Uploading a video on the page: provisional answers, cancelling, replacing, and queries typed meanwhile."""

import pytest
from playwright.sync_api import expect

from tests.server.helpers import CHEETAH, LION, TOWER, find_upload, wait_until
from tests.ui.visitor import match_span

UPLOAD_ROUTE = "**/gradio_api/upload"


@pytest.fixture
def bad_file(tmp_path):
    (path := tmp_path / "notes.mp4").write_text("This is not a video.")
    return path


def test_a_provisional_answer_is_cancelled_restarted_and_replaced(app, visitor, blocking_indexer, long_video, slides):
    visitor.upload(long_video)
    expect(visitor.verdict).to_contain_text("You can ask already")
    visitor.submit_query(LION.query)
    expect(visitor.verdict).to_contain_text("Provisional")
    expect(visitor.phase).to_contain_text("Reading")
    expect(visitor.find(".downloads")).to_be_hidden()

    visitor.click("Cancel")
    expect(visitor.find("aside")).to_contain_text("stopped early")
    blocking_indexer.release()
    wait_until(lambda: not find_upload(app, long_video).hold_count)
    assert blocking_indexer.completed_names == []
    requests = visitor.record_requests()
    visitor.click("Start again")
    visitor.wait_for_answer(LION.query)
    expect(visitor.verdict).not_to_contain_text("Provisional")
    expect(visitor.matches.first).to_contain_text(match_span("0:40", "1:00"))
    assert not any("/upload" in url for url in requests)

    old_video = find_upload(app, long_video)
    visitor.upload(slides((CHEETAH, 4)))
    expect(visitor.verdict).to_contain_text("What are you looking for?")
    expect(visitor.phase).to_have_text("0:04")
    expect(visitor.find(".card, .row.word, .row.earlier, .vtg-overlay .word")).to_have_count(0)
    wait_until(lambda: not old_video.directory.exists())


def test_text_that_is_being_typed_is_left_alone_when_an_upload_ends(visitor, slides):
    with visitor.hold_requests(UPLOAD_ROUTE):
        visitor.upload(slides((TOWER, 4), (LION, 4)))
        visitor.query_input.press_sequentially("a resting ")
    expect(visitor.phase).to_have_text("0:08")
    expect(visitor.verdict).to_contain_text("What are you looking for?")
    visitor.page.keyboard.type("lion ")
    visitor.page.keyboard.press("Enter")
    visitor.wait_for_answer("a resting lion")
    expect(visitor.query_input).to_have_value("a resting lion ")
    expect(visitor.earlier).to_have_count(0)


def test_a_submitted_query_is_never_lost_and_a_bad_file_cancels_nothing(visitor, slides, bad_file):
    visitor.submit_query(LION.query)
    expect(visitor.find(".reminder")).to_contain_text("Now add a video")
    visitor.upload(bad_file)
    expect(visitor.problem).to_contain_text("notes.mp4")
    expect(visitor.problem).not_to_contain_text("uploads/")
    expect(visitor.find(".dropzone")).to_be_visible()

    with visitor.hold_requests(UPLOAD_ROUTE, count=1):
        visitor.upload(slides((TOWER, 4), (LION, 4)))
        expect(visitor.problem).to_be_hidden()
        visitor.upload(bad_file)
        expect(visitor.problem).to_contain_text("notes.mp4")
    visitor.wait_for_answer(LION.query)

    visitor.click("New video")
    visitor.submit_query(TOWER.query)
    visitor.click("Back to this video")
    visitor.wait_for_answer(TOWER.query)
    expect(visitor.find(".reminder")).to_be_hidden()

    with visitor.hold_requests(UPLOAD_ROUTE):
        visitor.upload(bad_file)
        visitor.submit_query("a rock")
    visitor.wait_for_answer("a rock")
    expect(visitor.problem).to_contain_text("notes.mp4")

    for query in ("a tower", "the night", "a planet"):
        visitor.search_for(query)
    earlier_queries = visitor.earlier.all_text_contents()
    visitor.submit_query("lion " * 100)
    expect(visitor.problem).to_contain_text("Shorten it")
    visitor.wait_for_answer("a planet")
    expect(visitor.earlier).to_have_text(earlier_queries)
    assert len(earlier_queries) == 5
    visitor.submit_query(" ")
    expect(visitor.hint).to_contain_text("Type what to look for")


def test_a_dragged_card_or_a_wrong_drop_keeps_the_video(visitor, slides, bad_file, tmp_path):
    visitor.drop(slides((TOWER, 4), (LION, 4)), bad_file)
    expect(visitor.hint).to_contain_text("One video at a time")
    visitor.search_for(LION.query)
    visitor.page.evaluate("addEventListener('drop', () => (window.dropped = true))")
    box = visitor.find(".card img").first.bounding_box()
    visitor.page.mouse.move(box["x"] + 30, box["y"] + 10)
    visitor.page.mouse.down()
    visitor.page.mouse.move(box["x"] + 50, box["y"] + 12, steps=5)
    visitor.page.mouse.up()
    visitor.wait_for_video("video.played.length")
    assert not visitor.page.evaluate("window.dropped")

    visitor.drop(bad_file)
    expect(visitor.problem).to_contain_text("notes.mp4")
    visitor.drop(tmp_path)
    expect(visitor.problem).to_contain_text("is a directory")
    visitor.wait_for_answer(LION.query)


def test_a_webcam_recording_works_like_an_upload(visitor):
    visitor.click("Record with the webcam")
    visitor.click("Stop and use it")  # as soon as it is enabled
    visitor.search_for("a green screen")
    expect(visitor.find(".status .file")).to_contain_text("webcam")
    expect(visitor.problem).to_be_hidden()
    visitor.seek(0.8)
    duration = float(visitor.playhead.get_attribute("aria-valuemax"))  # a busy machine records less
    assert visitor.get_video_property("currentTime") == pytest.approx(0.8 * duration, abs=0.05)
