import shutil
from pathlib import Path

import pytest

from tests.browser import chromium, visit  # noqa: F401
from tests.study.scripted import TRUTH
from vtg.common.tables import write_csv
from vtg.study.build import build_study
from vtg.video.example import example_video

SETTINGS = """
format = 1
title = "A <b>test</b> study"
consent = "Do you **agree**? <img src=x onerror=alert(1)>"
instructions = "Watch, then answer."
tasks = ["compare", "rate", "mark"]

[[conditions]]
name = "oracle-system"
predictions = "oracle-file.csv"

[[conditions]]
name = "chance-system"
control = "random"
"""


@pytest.fixture(scope="session")
def built_study(tmp_path_factory):
    """A study that needs no model: a file of right answers against a control."""
    directory = tmp_path_factory.mktemp("study")
    (directory / "videos").mkdir()
    shutil.copyfile(example_video(), directory / "videos" / "my film.mp4")
    (directory / "study.toml").write_text(SETTINGS)
    write_csv(directory / "items.csv", ["video", "query"], [("my film.mp4", query) for query in TRUTH])
    rows = [("my film.mp4", query, *(span or ("", ""))) for query, span in TRUTH.items()]
    write_csv(directory / "oracle-file.csv", ["video", "query", "start", "end"], rows)
    build_study(directory)
    return directory


@pytest.fixture
def study(built_study, tmp_path):
    return shutil.copytree(built_study, tmp_path / "study")


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(Path(__file__).parent / "released", tmp_path / "released")


@pytest.fixture
def edit_settings(study):
    """`edit_settings(old, new)` changes study.toml; `edit_settings("", new)` adds a setting."""

    def edit_settings(old, new):
        text = (study / "study.toml").read_text()
        assert old in text
        (study / "study.toml").write_text(text.replace(old, new, 1))

    return edit_settings
