"""Every download holds what the page shows."""

import csv
import json
import os
from xml.etree import ElementTree

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.server.helpers import EARTH, LION, TOWER, find_upload
from vtg import export
from vtg.labels.reading import read_labels
from vtg.video import probe

QUERY = "=../a lion <b>on</b> a rock"


def test_each_download_holds_what_the_page_shows(app, visitor, slides, tmp_path, monkeypatch):
    def download(button):
        path = visitor.download(button, tmp_path)
        assert not set('/"<=') & set(path.name)
        return path

    def read_svg_text():
        return "".join(ElementTree.parse(download("SVG")).getroot().itertext())

    def record_overlay(video, result, segment, path, write_overlay=export.write_overlay, **options):
        overlays.append((result.model, len(options["listed"])))
        write_overlay(video, result, segment, path, **options)

    overlays = []
    monkeypatch.setattr(export, "write_overlay", record_overlay, raising=False)
    visitor.upload(video := slides((TOWER, 5), (LION, 2), (EARTH, 4), (LION, 3), (EARTH, 4)))
    visitor.search_for(TOWER.query)
    visitor.search_for(QUERY)
    for setting in [("Strictness", 15), ("Segments", 2), ("Compare with", "cca")]:
        visitor.change_setting(*setting)
    expect(visitor.find(".row.compared")).to_be_visible()
    visitor.wait_for_answer(QUERY)

    result = json.loads(download("JSON").read_text())
    assert (result["query"], len(result["segments"]), result["strictness"]) == (QUERY, 2, 0.15)
    assert (result["video"], [other["model"] for other in result["compared"]]) == (video.name, ["cca"])
    assert result["found"] == ("Found" in visitor.verdict.inner_text())
    with download("CSV").open(encoding="utf-8-sig") as table:
        assert next(csv.DictReader(table))["query"] == f"'{QUERY}"
    assert Image.open(download("PNG")).width > 1000
    assert probe(download("Reel")).duration == pytest.approx(5, abs=0.3)
    for button in ("EDL", "XML"):
        timeline = download(button).read_text()
        assert video.name in timeline and "uploads" not in timeline
    interactions = json.loads(download("Method data").read_text())
    assert len(interactions["word_matrix"]) == len(interactions["words"]) > 0
    assert Image.open(download("Method figure")).width > 1000

    names = set()
    for rank in (0, 1):
        visitor.find(".card").nth(rank).click()
        segment, path = result["segments"][rank], download("Clip")
        assert probe(path).duration == pytest.approx(segment["end"] - segment["start"], abs=0.1)
        names.add(path.name)
    assert len(names) == 2
    figure_text = read_svg_text()
    assert QUERY in figure_text and "Moment 1" not in figure_text

    visitor.find(".compared .segment").first.click()
    download("Overlay")
    assert overlays == [("cca", visitor.find(".row:is(.segments, .compared) .segment").count())]

    visitor.find(".earlier .segment").first.click()
    clip = download("Clip")
    assert ("eiffel" in clip.name, probe(clip).duration) == (True, pytest.approx(5, abs=0.1))

    directory = find_upload(app, video).directory
    for download_directory in directory.glob("download-*"):
        os.utime(download_directory, (0, 0))
    app.service.store.delete_expired()
    assert not any(directory.glob("download-*"))


def test_a_correction_survives_a_reload_and_is_what_the_downloads_hold(visitor, slides, tmp_path):
    visitor.upload(video := slides((TOWER, 4), (LION, 4), (TOWER, 2)))
    visitor.search_for(LION.query)
    visitor.click("Correct")
    visitor.seek(0.6)
    visitor.playhead.press("o")
    visitor.page.reload()
    visitor.wait_for_answer(LION.query)
    expect(visitor.verdict).to_contain_text("Your correction")

    assert probe(visitor.download("Clip", tmp_path)).duration == pytest.approx(2, abs=0.15)
    [segment] = json.loads(visitor.download("JSON", tmp_path).read_text())["segments"]
    assert (segment["start"], segment["end"]) == pytest.approx((4, 6), abs=0.1)
    [label] = read_labels(visitor.download("Labels", tmp_path))
    assert (label.vid, label.query) == (video.name, LION.query)
    assert list(label.windows[0]) == [segment["start"], segment["end"]]
    visitor.click("Delete")
    visitor.wait_until("!JSON.stringify(sessionStorage).includes('lion')")
