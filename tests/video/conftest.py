from functools import partial

import pytest

from tests.videos import make_video
from vtg.video import worker_process


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    """A function from the name of a test video to its path."""
    return partial(make_video, directory=tmp_path_factory.mktemp("videos"))


@pytest.fixture
def reused_workers(monkeypatch):
    """Run background jobs in reused workers: starting a new one takes longer than copying a test video."""
    monkeypatch.setattr(worker_process, "BACKGROUND_NICENESS", 0)
