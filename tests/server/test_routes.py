"""Uploads, and what the server refuses to do for a stranger. No model is loaded."""

import errno
import threading
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer

import gradio as gr
import httpx
import pytest
from fastapi import FastAPI

from tests.server.helpers import call_ground
from vtg import InputError, limits
from vtg.server.models import ModelRegistry
from vtg.server.store import MAX_VIDEOS
from vtg.ui import build_app

FORM_TYPE = "multipart/form-data; boundary=x"
CONTENT = b"any bytes"


def build_app_without_model():
    return build_app(ModelRegistry("game", lambda: pytest.fail("the model was loaded")), [])


@pytest.fixture(scope="module")
def app():
    app = build_app_without_model()
    _, app.url, _ = app.launch(prevent_thread_lock=True, quiet=True)
    yield app
    app.close(verbose=False)


@pytest.fixture
def http(app):
    with httpx.Client(base_url=app.url, timeout=60) as http:
        yield http
    for video in list(app.service.store.videos.values()):
        app.service.store.delete_video(video)


def upload_bytes(http, name="a.mp4", **options):
    return http.post("gradio_api/upload", files={"files": (name, CONTENT)}, **options)


def list_upload_directories(app):
    return list(app.service.store.get_directory().glob("?" * 32))


def test_an_upload_past_the_limit_is_refused_also_when_it_hides_its_length(app, http, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UPLOAD_BYTES", 10_000)
    form = httpx.Request("POST", app.url, files={"files": ("big.mp4", bytes(20_000))})
    for content in (form.read(), iter([form.read()])):
        headers = {"content-type": form.headers["content-type"]}
        response = http.post("gradio_api/upload", content=content, headers=headers)
        assert (response.status_code, "limit" in response.text) == (413, True)
    assert list_upload_directories(app) == []


def test_a_stalled_upload_releases_its_space(app, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STALL_SECONDS", 0.1)
    with closing(HTTPConnection(app.server_name, app.server_port)) as connection:
        connection.request("POST", "/gradio_api/upload", headers={"Content-Length": "1000", "Content-Type": FORM_TYPE})
        assert connection.getresponse().status == 408
    assert list_upload_directories(app) == []


@pytest.mark.parametrize("name", ["../../out.mp4", "名前 vidéo #1 100%.mp4", "é" * 300 + ".mp4"])
def test_a_file_name_cannot_leave_its_directory(app, http, name):
    [video_id] = upload_bytes(http, name).json()
    [path] = (path for path in (app.service.store.get_directory() / video_id).rglob("*") if path.is_file())
    assert path.read_bytes() == CONTENT


def test_an_upload_that_is_not_one_named_file_is_refused(app, http):
    for files in ([("files", ("..", b"a"))], [("files", b"a"), ("files", b"b")], [("other", b"a")]):
        assert http.post("gradio_api/upload", files=files).status_code == 400
    assert not app.service.store.videos


def test_a_full_disk_is_named_and_the_app_recovers(app, http, monkeypatch):
    async def fail_to_write(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("starlette.datastructures.UploadFile.write", fail_to_write)
        response = upload_bytes(http)
    assert (response.status_code, "disk is full" in response.text) == (507, True)
    assert list_upload_directories(app) == []
    assert upload_bytes(http).is_success


def test_a_flood_of_uploads_from_one_address_leaves_space_for_others(app, http):
    flood = {"X-Forwarded-For": "203.0.113.7"}  # as a proxy on this machine would send it
    with ExitStack() as stack:
        for _ in range(6):
            stalled = stack.enter_context(closing(HTTPConnection(app.server_name, app.server_port)))
            headers = flood | {"Content-Length": "4000000000", "Content-Type": FORM_TYPE}
            stalled.request("POST", "/gradio_api/upload", headers=headers)
        assert 507 in [upload_bytes(http, headers=flood).status_code for _ in range(MAX_VIDEOS + 1)]
        assert upload_bytes(http).is_success


def test_the_server_opens_no_url_and_no_path(app, http):
    requested_paths = []

    class RecordingHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            requested_paths.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), RecordingHandler) as other_server:
        threading.Thread(target=other_server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{other_server.server_port}/video.mp4"
        [video_id] = upload_bytes(http).json()
        for target in (url, str(app.service.store.get_video(video_id).path), __file__):
            for meta in ({}, {"meta": {"_type": "gradio.FileData"}}):
                assert "opens no URL and no path" in call_ground(http, {"path": target, "url": url} | meta, "a lion")
            for route in ("file=", "file/", "proxy="):
                assert http.get(f"gradio_api/{route}{target}").status_code in (403, 404)
        other_server.shutdown()
    assert requested_paths == []


def test_the_server_is_on_loopback_and_shows_nobodys_data(app, http):
    assert (app.server_name, http.get("config").json()["analytics_enabled"]) == ("127.0.0.1", False)
    for path in ("monitoring", "runs", "gradio_api/runs", "gradio_api/deep_link", "gradio_api/process_recording"):
        assert http.get(path).status_code == 403
    assert http.get(f"gradio_api/file={'0' * 32}/{'0' * 32}").status_code == 404


def test_the_app_refuses_to_be_served_without_its_hosting_options():
    demo = build_app_without_model()
    with pytest.raises(InputError, match=r"\*\*demo\.hosting\(\)"):
        gr.mount_gradio_app(FastAPI(), demo, "/find")
    with pytest.raises(InputError, match=r"\*\*demo\.hosting\(\)"), gr.Blocks(analytics_enabled=False):
        demo.render()
