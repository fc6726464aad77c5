import os

import pytest
from hypothesis import settings

import vtg
from vtg.video.example import example_video

SLOW_FIXTURES = {"grounder", "chromium"}

# The filters of pyproject.toml for child processes, such as the decoder's. Before Python 3.15 they match nothing.
os.environ["PYTHONWARNINGS"] = r"error::DeprecationWarning:/vtg(\.|$)/,error::FutureWarning:/vtg(\.|$)/"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark every test that depends on the downloaded model or on a browser as `slow`."""
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def cache_directory(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        directory = tmp_path_factory.mktemp("cache")
        patch.setenv("VTG_CACHE", str(directory))
        yield directory


@pytest.fixture(scope="session")
def grounder(cache_directory):
    return vtg.load()


@pytest.fixture(scope="session")
def film(grounder):
    """The index of the built-in example. It is cached by content, so a copy of that video is not indexed again."""
    return grounder.index(example_video())
