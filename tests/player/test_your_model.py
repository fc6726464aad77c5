"""docs/your-model.md: its examples are run, and what they write is opened in a browser."""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

import vtg
from tests.browser import PHONE, TIMEOUT_MILLISECONDS
from tests.training.planted import write_lines
from tests.videos import make_video
from vtg.cli import app
from vtg.ui import single

GUIDE = (Path(__file__).parents[2] / "docs/your-model.md").read_text(encoding="utf-8")
PYTHON = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)
COMMANDS = re.findall(r"```sh\n(.*?)\n```", GUIDE, re.DOTALL)
MARKUP_TEXT = "</script><img src=x onerror=alert(1)> $(x) 'a\" <!--"


def run_vtg(directory, *arguments):
    with chdir(directory):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """The directory in which the guide's examples were run, in a Python that cannot import torch."""
    directory = tmp_path_factory.mktemp("guide")
    commands = (f"app({shlex.split(command)[1:]}, standalone_mode=False)" for command in COMMANDS)
    script = ["import sys; sys.modules['torch'] = None", *PYTHON, "from vtg.cli import app", *commands]
    process = subprocess.run([sys.executable, "-c", "\n".join(script)], cwd=directory, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return directory


def wait_until_playing(frame, start, end):
    frame.wait_for_function(
        "([start, end]) => { const v = document.querySelector('video'); "
        "return v.videoWidth > 0 && v.played.length > 0 && v.played.start(v.played.length - 1) > start - 0.5 "
        "&& v.currentTime > start && v.currentTime < end }",
        arg=[start, end],
    )


def test_the_saved_page_plays_alone_and_lights_the_words(directory, visit, tmp_path):
    (tmp_path / "mailed.html").write_bytes((directory / "lion.html").read_bytes())
    page = visit((tmp_path / "mailed.html").as_uri(), offline=True)
    expect(page.get_by_text("Found it")).to_be_visible()
    page.locator(".row.segments .segment").first.click()
    wait_until_playing(page, 14.1, 22)
    expect(page.locator(".word.lit")).to_have_text(["lion", "rock"])


def test_a_video_that_cannot_fit_leaves_stills_and_a_notice_and_queries_stay_text(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(single, "MAX_VIDEO_BYTES", 1000)
    results = [
        {"query": "first", "duration": 12, "segments": []},
        {"query": MARKUP_TEXT, "duration": 99, "segments": []},
    ]
    shown = vtg.show(make_video("ok_hevc.mp4", tmp_path), results)
    shown.save(tmp_path / "page.html")
    page = visit((tmp_path / "page.html").as_uri())
    expect(page.get_by_text("too large to fit")).to_be_visible()
    expect(page.locator("img.still")).to_be_visible()
    page.get_by_role("button", name=MARKUP_TEXT).click()
    expect(page.get_by_text("is for a video of 1:39.0, but this video lasts 0:12.0")).to_be_visible()
    assert not shown.has_video


def test_a_word_is_outlined_where_the_model_says(visit, tmp_path):
    def where(query, seconds):
        calls.append((query, seconds))
        return {"square": [[1, 0, 0, 0], [0, 0, 0, 0]]}

    calls, words = [], [{"text": "square", "scores": [0.1, 0.9]}]
    result = {"query": "a square", "duration": 12, "segments": [[6, 12]], "times": [3, 9], "words": words}
    vtg.show(make_video("ok_h264.mp4", tmp_path), result, where).save(tmp_path / "page.html")
    expect(visit((tmp_path / "page.html").as_uri()).locator(".map .tag")).to_have_text("square")
    assert calls == [("a square", 9)]


def test_the_first_example_plays_in_a_real_notebook(chromium, tmp_path):
    cell = {"cell_type": "code", "id": "a", "metadata": {}, "source": PYTHON[0], "outputs": [], "execution_count": None}
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    (tmp_path / "n.ipynb").write_text(
        json.dumps({"cells": [cell], "metadata": kernel, "nbformat": 4, "nbformat_minor": 5})
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    options = [f"--port={port}", "--ip=127.0.0.1", "--no-browser", "--allow-root", "--IdentityProvider.token=test"]
    directories = {name: str(tmp_path / name) for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")}
    command = [sys.executable, "-m", "notebook", "--expose-app-in-browser", *options]
    with subprocess.Popen(
        command, cwd=tmp_path, env=os.environ | directories, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            assert any("is running at" in line for line in server.stderr)
            page = chromium.new_page(viewport={"width": 1280, "height": 1000})
            page.set_default_timeout(2 * TIMEOUT_MILLISECONDS)  # Jupyter is slow to start
            page.goto(f"http://127.0.0.1:{port}/notebooks/n.ipynb?token=test")
            # The page's own indicator says "idle" before there is a kernel, and a cell that is run then is skipped.
            kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
            page.wait_for_function(f"{kernel}?.connectionStatus == 'connected' && {kernel}.status == 'idle'")
            page.locator(".jp-Cell .cm-content").first.press("Shift+Enter")
            frame = page.wait_for_selector("iframe[title='vtg player']").content_frame()
            frame.locator(".row.segments .segment").first.click()
            wait_until_playing(frame, 14.1, 22)
            frame.wait_for_function("document.documentElement.scrollHeight <= innerHeight")
            page.close()
        finally:
            server.terminate()
            server.communicate()


def test_the_report_lists_the_worst_first_and_plays_a_query_with_its_lanes(directory, visit):
    page = visit((directory / "report/index.html").as_uri(), offline=True)
    expect(page.get_by_role("row", name=re.compile("^R1@0.5")).first.locator("td span")).to_have_text(
        ["100.00", "50.00", "0.00"]
    )
    expect(page.locator(".query .sentence")).to_have_text(
        ["a dog swimming", "the Earth from space", "a lion on a rock"]
    )
    # Simulate a `timeupdate` between the rise of `readyState` and the `loadedmetadata` event.
    page.evaluate("addEventListener('loadedmetadata', (e) => e.target.dispatchEvent(new Event('timeupdate')), true)")
    page.get_by_role("button", name="a lion on a rock").click()
    wait_until_playing(page, 14.1, 22)
    expect(page.locator(".viewer .rows .row .name")).to_have_text(
        ["Frames", "Ground truth", "mine", "theirs", "lion", "rock"]
    )
    page.get_by_role("button", name="List the 1 “false alarm” of theirs").click()
    expect(page.locator(".query .sentence")).to_have_text(["a dog swimming"])
    expect(page.locator(".row.truth")).to_contain_text("not in the video")


def test_the_reports_command_draws_the_open_query(directory, visit):
    page = visit((directory / "report/index.html").as_uri(), viewport=PHONE)
    page.get_by_label("Search").fill("EARTH")
    expect(page.locator(".figure code")).to_contain_text("--qid=2")
    run_vtg(directory, *shlex.split(page.locator(".figure code").text_content().replace(".pdf", ".svg"))[1:])
    drawing = (directory / "the-earth-from-space.svg").read_text()
    assert all(text in drawing for text in ("Ground truth", "mine", "theirs", "<image"))
    assert (directory / "lion.pdf").read_bytes().startswith(b"%PDF")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_large_report_without_videos_makes_few_rows_and_keeps_text_as_text(visit, tmp_path):
    queries = [*(f"query {n}" for n in range(1999)), MARKUP_TEXT]
    labels = [
        {"vid": f"<b>{n // 5}", "query": query, "kind": MARKUP_TEXT, "relevant_windows": [[0, 10]]}
        for n, query in enumerate(queries)
    ]
    write_lines(tmp_path / "l.jsonl", labels)
    for name, ends in {"<i>a": [10] * 2000, "b": [10] * 1999 + [1]}.items():
        lines = [{"qid": n, "pred_relevant_windows": [[0, end]]} for n, end in enumerate(ends)]
        write_lines(tmp_path / f"{name}.jsonl", lines)
    run_vtg(tmp_path, "eval", "l.jsonl", "<i>a.jsonl", "b.jsonl", "--report", "out", "--json")
    page = visit((tmp_path / "out/index.html").as_uri())
    page.get_by_label("Order").select_option("Models disagree most")
    expect(page.locator(".viewer h3").first).to_have_text(MARKUP_TEXT)
    expect(page.get_by_text("made without --videos")).to_be_visible()
    assert page.locator(".query").count() < 200 and page.locator("img[src=x], .model i, bdi b").count() == 0
    page.get_by_label("Search").fill("#12")
    expect(page.locator(".query .sentence")).to_have_text(["query 12"])


def test_a_report_converts_what_browsers_cannot_play_goes_past_a_bad_video_and_loses_no_file(visit, tmp_path, caplog):
    (tmp_path / "videos").mkdir()
    names = [make_video(name, tmp_path / "videos").name for name in ("ok_mpeg4.avi", "bad_text.mp4")] + ["gone"]
    write_lines(tmp_path / "l.jsonl", [{"vid": name, "query": name, "start": 4, "end": 8} for name in names])
    write_lines(tmp_path / "p.jsonl", [{"qid": n, "pred_relevant_windows": [[4, 5 + n, 1]]} for n in range(3)])
    command = ["eval", "l.jsonl", "p.jsonl", "--videos", "videos", "--report", "out"]
    run_vtg(tmp_path, *command)
    assert "2 of 3 videos will not play" in caplog.text
    page = visit((tmp_path / "out/index.html").as_uri())
    page.locator(".query").first.click()
    wait_until_playing(page, 4.1, 8)
    page.keyboard.press("ArrowDown")
    expect(page.locator(".notice")).to_contain_text("bad_text.mp4 is not a video")

    (tmp_path / "out/index_files/mine.js").touch()
    run_vtg(tmp_path, *command[:3], "--report", "out")
    assert sorted(path.suffix for path in (tmp_path / "out/index_files").iterdir()) == [".js", ".js"]
    (tmp_path / "out/index.html").write_text("my own page")
    with pytest.raises(vtg.InputError, match="--overwrite"):
        run_vtg(tmp_path, *command)
