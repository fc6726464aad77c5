"""One app for each package of tests, with the real models behind a memoized image encoder."""

import hashlib
import shutil
from dataclasses import replace
from functools import cache
from itertools import count

import httpx
import numpy as np
import pytest
from gradio_client import Client
from PIL import Image

from tests.browser import chromium, visit  # noqa: F401
from tests.server.helpers import EARTH, LION, TIMEOUT_SECONDS, TOWER, BlockingIndexer, wait_until
from vtg.index import builder
from vtg.server.service import SharedSources
from vtg.ui import build_app
from vtg.video import Frame, open_video, write_video
from vtg.video.example import MOMENTS, example_video

ENCODED_BATCHES = {}  # these tests show the same few images again and again
_video_numbers = count()


def memoize_encoder(config):
    def encode(pixels):
        key = config.recipe, hashlib.sha256(np.array(pixels)).digest()
        if (encoded := ENCODED_BATCHES.get(key)) is None:
            encoded = ENCODED_BATCHES[key] = config.encode(pixels)
        return encoded

    return replace(config, encode=encode, coarse=config.coarse and memoize_encoder(config.coarse))


@pytest.fixture(scope="package")
def grounder(grounder):
    return replace(grounder, encoder_config=memoize_encoder(grounder.encoder_config))


@pytest.fixture(scope="package")
def app(grounder):
    app = build_app(grounder)
    _, app.url, _ = app.launch(prevent_thread_lock=True, quiet=True)
    yield app
    app.close(verbose=False)


@pytest.fixture(autouse=True)
def isolate_jobs(request, monkeypatch):
    """Skip OCR unless a test uses `all_sources`, and leave no job that would take the next test's slots."""
    app = request.getfixturevalue("app") if "app" in request.fixturenames else None
    if "all_sources" not in request.fixturenames:
        for name in ("is_cheap", "probe_content"):
            method = getattr(SharedSources, name)
            monkeypatch.setattr(
                SharedSources, name, lambda self, source, method=method: source != "ocr" and method(self, source)
            )
    yield
    videos = [video for video in app.service.store.videos.values() if video.hold_count and video.owner] if app else []
    for video in videos:
        app.service.store.delete_video(video)
    wait_until(lambda: not any(video.hold_count for video in videos))


@pytest.fixture
def all_sources():
    """Let the server search the text in the frames, as it does outside tests."""


@pytest.fixture(scope="package")
def client(app):
    client = Client(app.url, verbose=False, analytics_enabled=False)
    yield client
    client.close()


@pytest.fixture(scope="package")
def http(app):
    with httpx.Client(base_url=app.url, timeout=TIMEOUT_SECONDS) as http:
        yield http


@cache
def read_stills():
    with open_video(example_video()) as video:
        frames = list(video)
    return {
        moment: next(frame.pixels for frame in frames if moment.start + 1 < frame.time < moment.end - 1)
        for moment in MOMENTS
    }


@pytest.fixture(scope="package")
def slides(tmp_path_factory):
    """`slides((LION, 10), (TOWER, 20))` writes a new video that shows each of the example's images for so long."""
    directory = tmp_path_factory.mktemp("slides")

    @cache
    def encode_video(parts, size, frame_seconds):
        images = {moment: np.array(Image.fromarray(read_stills()[moment]).resize(size)) for moment, _ in parts}
        sequence = [images[moment] for moment, seconds in parts for _ in range(seconds // frame_seconds)]
        frames = (Frame(index * frame_seconds, pixels) for index, pixels in enumerate(sequence))
        return write_video(frames, directory / "template.mp4").read_bytes()

    def write_slides(*parts, size=(384, 216), frame_seconds=1):
        number = next(_video_numbers)
        box = b"\0\0\0\x0cfree" + number.to_bytes(4)  # an empty MP4 box, so that no cached index matches
        (path := directory / f"{number}.mp4").write_bytes(encode_video(parts, size, frame_seconds) + box)
        return path

    return write_slides


@pytest.fixture
def long_video(slides):
    return slides((EARTH, 40), (LION, 20), (TOWER, 40), size=(192, 108), frame_seconds=2)


@pytest.fixture(scope="module")
def process_cache(tmp_path_factory, cache_directory, grounder):
    """A cache directory for the app in another process, with the prepared backbone and the example in it."""
    directory = tmp_path_factory.mktemp("process-cache")
    (directory / "backbones").symlink_to(cache_directory / "backbones")
    shutil.copy(example_video(), directory)
    return directory


@pytest.fixture
def blocking_indexer(app, monkeypatch):
    monkeypatch.setattr(builder, "index_file", indexer := BlockingIndexer(builder.index_file))
    yield indexer
    indexer.release()
