"""`vtg app DIRECTORY`."""

import json
import shutil

import httpx
import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from vtg import InputError, cli
from vtg.ui.directory import DirectoryApp
from vtg.video import probe, write_clip
from vtg.video.example import example_video


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A lion from 3 s in one video, a tower in another, an unreadable file, and links to a lion outside."""
    root, outside = tmp_path_factory.mktemp("films"), tmp_path_factory.mktemp("outside")
    (root / "trips").mkdir()
    write_clip(example_video(), 11, 17, root / "trips" / "safari <1>.mp4")
    write_clip(example_video(), 23, 25, root / "paris.mp4")
    (root / "broken.mp4").write_text("not a video")
    (root / "link.mp4").symlink_to(shutil.copy(root / "trips" / "safari <1>.mp4", outside / "private.mp4"))
    (root / "linked").symlink_to(outside)
    return root


@pytest.fixture(scope="module")
def app(grounder, root):
    app = DirectoryApp(grounder, root)
    app.url = app.launch(block=False)
    yield app
    app.page.close()


def run_job(app, **request):
    while (reply := app.poll_job(request))["state"] == "running":
        pass
    return reply


def test_search_open_correct_and_export(app, root, visit):
    def download(name):
        with page.expect_download() as event:
            page.get_by_role("button", name=name, exact=True).click()
        return event.value.path()

    page = visit(app.url)
    expect(page.locator(".welcome")).to_contain_text(f"Search 3 videos in {root.name}")
    page.get_by_role("searchbox").fill("a lion")
    page.keyboard.press("Enter")
    expect(page.locator(".summary h2")).to_have_text("1 moment in 1 video")
    expect(page.locator(".moment b")).to_have_text(["trips/safari <1>.mp4"])
    expect(page.locator(".footnotes li b")).to_have_text(["broken.mp4", "link.mp4"])
    assert page.locator(".moment img").evaluate("image => image.decode().then(() => image.naturalWidth)") > 0

    page.locator(".moment").click()
    video = page.locator("video").element_handle()
    page.wait_for_function("video => video.played.length && video.played.end(video.played.length - 1) > 4", arg=video)
    assert video.evaluate("video => video.played.start(video.played.length - 1)") == pytest.approx(3, abs=0.5)
    expect(page.locator(".vtg-overlay .word.lit")).to_contain_text(["lion"])
    assert probe(download("Clip")).duration == pytest.approx(3, abs=0.5)
    assert probe(download("Reel")).duration == pytest.approx(3, abs=0.5)
    assert "safari" in download("EDL").read_text()

    page.get_by_role("button", name="Correct").click()
    page.get_by_role("button", name="Not in the video").click()
    expect(page.locator(".moment")).to_have_count(0)
    label = json.loads(download("Labels").read_text())
    assert (label["video"], label["relevant_windows"]) == ("trips/safari <1>.mp4", [])

    page.get_by_role("searchbox").fill("a child riding a bicycle")
    page.keyboard.press("Enter")
    expect(page.locator(".summary h2")).to_have_text("Not in these videos")


def test_only_videos_under_the_directory_are_served(app, root):
    outside = (root / "link.mp4").resolve()
    for name in ("link.mp4", "linked/private.mp4", f"../{outside.parent.name}/private.mp4", str(outside)):
        for kind in ("playback", "open", "clip"):
            reply = run_job(app, id=kind + name, kind=kind, video=name, query="a lion", clips=[(name, 0, 1)])
            assert "is not a video in" in reply["error"]

    shutil.copy(root / "paris.mp4", path := root / "copy.mp4")
    url = app.url + run_job(app, id="copy", kind="playback", video="copy.mp4")["data"]["url"]
    with httpx.Client(trust_env=False) as client:
        assert app.url.startswith("http://127.0.0.1:")
        assert client.get(url).content == path.read_bytes()
        assert client.get(url, headers={"Host": "other.example"}).status_code == 400
        assert client.get(f"{app.url}gradio_api/file={path}").status_code == 403
        path.unlink()
        path.symlink_to(outside)
        assert client.get(url).status_code == 404
    path.unlink()


def test_missing_directory_is_refused(tmp_path):
    with pytest.raises(InputError, match="is not a directory"):
        CliRunner().invoke(cli.app, ["app", str(tmp_path / "none")], catch_exceptions=False)
