"""`GroundingPlayer` in other people's Blocks."""

import re
import subprocess
import sys
from pathlib import Path

import gradio as gr
import pytest
from playwright.sync_api import expect

from tests.player.samples import get_corner_maps
from tests.ui.serving import mount_app
from tests.videos import make_video
from vtg.ui import GroundingPlayer
from vtg.video.example import example_video

RESULT = {
    "query": "red blue",
    "duration": 12,
    "segments": [[8, 12, 0.499]],
    "times": [2, 6, 10],
    "words": [{"text": "red", "scores": [1, 1, 0]}, {"text": "blue", "scores": [1, 0, 0]}],
}


def test_the_example_in_the_docs_plays_and_selects_without_a_model(visit, monkeypatch):
    code = re.search(r"```python\n(.+?)```", (Path(__file__).parents[2] / "docs/player.md").read_text(), re.DOTALL)[1]
    build_code = code.removesuffix("demo.launch()\n")
    script = f"import sys, vtg.ui; vtg.ui.import_gradio()\n{build_code}import vtg.ui.app\n"
    script += "assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
    exec(build_code, names := {})
    page = visit(
        names["demo"].launch(prevent_thread_lock=True, quiet=True, theme=gr.themes.Base(primary_hue="green"))[1]
    )
    expect(page.locator(".stage.playable")).to_be_visible()
    expect(page.locator(".rank")).to_have_css("background-color", "rgb(34, 197, 94)")
    page.locator(".card").click()
    expect(page.get_by_label("Clicked")).to_have_value("Segment 0 starts at 14 s")
    page.close()
    names["demo"].close(verbose=False)


def test_two_players_mounted_under_a_path_make_their_copies_and_draw_any_models_maps(visit, tmp_path):
    def format_label(event: gr.EventData):
        return "{video} {query} {relevant_windows}".format(**event.label)

    with gr.Blocks(analytics_enabled=False) as demo:
        first, second = GroundingPlayer((example_video(), None)), GroundingPlayer(elem_id="second")
        rotated = make_video("ok_hevc10_hlg_rot.mov", tmp_path)
        gr.Button("Show").click(lambda: (rotated, RESULT, get_corner_maps), outputs=second)
        gr.Button("Read").click(lambda value: value[1].query, second, gr.Textbox(label="Query"))
        gr.Button("Expire").click(lambda: {"answer": {"title": "Gone"}}, outputs=second)
        second.edit(format_label, outputs=gr.Textbox(label="Label"))
        assert first.api_info()["properties"].keys() >= {"video", "result"}
    with mount_app(demo, "/a/b", theme=gr.themes.Base()) as url:
        page = visit(url)
        page.get_by_role("button", name="Show", exact=True).click()
        expect(page.locator(".stage.playable")).to_have_count(2)
        player = page.locator("#second")
        expect(player.locator(".verdict")).to_contain_text("Not sure it is in this video")
        expect(player.locator(".card")).to_contain_text("Doubtful 49%")
        page.get_by_role("button", name="Read").click()
        expect(page.get_by_label("Query")).to_have_value("red blue")

        player.get_by_label("Go to where “blue” is strongest").click()
        page.mouse.move(0, 0)
        red = player.locator(".map:has-text('red') svg")
        expect(red).to_have_css("opacity", "1")
        picture, stage = player.locator(".maps-picture").bounding_box(), player.locator(".stage").bounding_box()
        aspect_ratio = player.locator("video").evaluate("video => video.videoWidth / video.videoHeight")
        assert picture["width"] / picture["height"] == pytest.approx(aspect_ratio, abs=0.01)
        assert max(picture["width"] / stage["width"], picture["height"] / stage["height"]) == pytest.approx(1, abs=0.01)
        corner = red.locator("path").evaluate("path => (({ x, y, width }) => [x, y, width])(path.getBBox())")
        assert corner == pytest.approx([0, 0, 24], abs=2)

        player.get_by_role("button", name="Correct").click()
        player.get_by_role("button", name="Keep").click()
        expect(page.get_by_label("Label")).to_have_value("ok_hevc10_hlg_rot.mov red blue [[8, 12]]")

        page.get_by_role("button", name="Expire").click()  # as after a server restart: a scene without a video
        expect(player.locator(".verdict")).to_have_text("Gone")
        page.close()
