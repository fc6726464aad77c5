"""Helpers for the tests of the server and the page."""

import threading
import time
from contextlib import closing

from vtg.video.example import MOMENTS

CHEETAH, EARTH, LION, TOWER = MOMENTS
TIMEOUT_SECONDS = 90


def wait_until(condition, timeout_seconds=TIMEOUT_SECONDS):
    """Return the first truthy value of `condition()`."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.03)
    return value


def find_upload(app, path):
    """Return the stored video of the one upload with the name of `path`."""
    [video] = [video for video in list(app.service.store.videos.values()) if video.path.name == path.name]
    return video


def upload_file(http, path, name=None):
    return http.post("gradio_api/upload", files={"files": (name or path.name, path.read_bytes())})


def call_ground(http, *data):
    """Return the response body of `/ground` over plain HTTP."""
    event_id = http.post("gradio_api/call/ground", json={"data": data}).json()["event_id"]
    return http.get(f"gradio_api/call/ground/{event_id}").text


class BlockingIndexer:
    """Wraps `index_file` so that it blocks after each partial index until `release` is called."""

    def __init__(self, index_file):
        self.index_file = index_file
        self.released, self.blocked = threading.Event(), threading.Event()
        self.release = self.released.set
        self.completed_names = []

    def __call__(self, path, *arguments, **options):
        with closing(self.index_file(path, *arguments, **options)) as steps:
            for index in steps:
                if index.complete:
                    self.completed_names.append(path.name)
                yield index
                if not index.complete:
                    self.blocked.set()
                    self.released.wait()
