"""Searching speech and on-screen text on the page."""

import threading
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from playwright.sync_api import expect

from tests.server.helpers import LION, TOWER
from tests.ui.visitor import match_span
from vtg.server.service import SharedSources
from vtg.video import Frame, write_video

SUBTITLES = """1
00:00:00,000 --> 00:00:03,000
Welcome to the zoo, everybody.

2
00:00:04,000 --> 00:00:07,000
Our <b>budget</b> for next year is very small.
"""
QUERY = 'when does he say "budget"?'


@pytest.fixture
def transcription_unblocked(monkeypatch):
    """A transcription blocks at half of its progress until this event is set."""
    unblocked = threading.Event()

    def read_blocking(sources, source, read=SharedSources.read_unshared):
        for step in read(sources, source):
            if source == "speech" and step.words:
                yield replace(step, progress=0.5)
                unblocked.wait()
            yield step

    monkeypatch.setattr(SharedSources, "read_unshared", read_blocking)
    yield unblocked
    unblocked.set()


def test_subtitles_are_searched_with_progress_and_cancel(visitor, slides, transcription_unblocked, tmp_path):
    (subtitles := tmp_path / "zoo.srt").write_text(SUBTITLES)
    visitor.drop(slides((LION, 4), (TOWER, 4)), subtitles)
    expect(visitor.hint).to_contain_text("zoo.srt")
    visitor.submit_query(QUERY)
    expect(visitor.phase).to_have_text("Listening, 50%")
    expect(visitor.verdict).to_contain_text("Provisional")
    visitor.click("Cancel")
    expect(visitor.find("aside")).to_contain_text("stopped early")
    transcription_unblocked.set()
    visitor.click("Start again")
    visitor.wait_for_answer(QUERY)
    expect(visitor.matches.first.locator("q")).to_contain_text("for next year")
    expect(visitor.matches.first.locator("mark")).to_have_text("budget")
    expect(visitor.find(".row.speech")).to_be_visible()

    visitor.search_for("budget")
    expect(visitor.matches.first.locator("mark")).to_have_text("budget")
    visitor.click("Transcript")
    expect(visitor.page.get_by_text("Welcome to the zoo, everybody.", exact=True)).to_be_visible()

    (broken := tmp_path / "broken.srt").write_text("No times at all.")
    visitor.upload(broken)
    expect(visitor.problem).to_contain_text("broken.srt")
    visitor.wait_for_answer("budget")


def test_a_plain_query_finds_text_on_the_screen(visitor, all_sources, tmp_path):
    def draw_slide(title):
        image = Image.new("RGB", (640, 360), "white")
        ImageDraw.Draw(image).text((60, 140), title, "black", ImageFont.load_default(48))
        return np.asarray(image)

    titles = ["Quarterly revenue"] * 4 + ["Hiring roadmap"] * 4
    frames = (Frame(seconds, draw_slide(title)) for seconds, title in enumerate(titles))
    visitor.upload(write_video(frames, tmp_path / "deck.mp4"))
    visitor.search_for("hiring roadmap")
    expect(visitor.matches.first).to_contain_text(match_span("0:04", "0:08"))
    expect(visitor.find(".row.ocr")).to_be_visible()
    visitor.search_for('"quarterly revenue"')
    expect(visitor.matches.first.locator("mark")).to_have_text("Quarterly revenue")
