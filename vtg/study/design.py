"""The design: everything that participants are shown. Field names are stored keys.

Design and video files are named by their hash and never rewritten, and each answer names its design. So a later build
cannot change what an answer refers to.
"""

import hashlib
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from vtg.common.files import write_atomically
from vtg.common.tables import read_text
from vtg.errors import DataError
from vtg.result import Result
from vtg.study.settings import Protocol

BUILD_DIRECTORY = "build"
LATEST_FILE = f"{BUILD_DIRECTORY}/latest.txt"
ID_LENGTH = 16
EVIDENCE_KEYS = ("times", "scores", "words", "phrases", "edges")

Span = tuple[float, float]


class ConditionOutput(BaseModel):
    """One condition's prediction for one item. A `span` of None means "not in the video"."""

    span: Span | None
    evidence: dict[str, Any] | None = None  # the fields of a result that the overlay draws
    maps: list[dict[str, Any]] | None = None  # the packed word maps of each of its samples

    def parse_evidence(self, duration: float) -> Result | None:
        fields = {"query": "", "duration": duration, "segments": []}
        return Result.from_dict(fields | self.evidence) if self.evidence else None


class VideoFiles(BaseModel):
    """The names of a video's playback copy and filmstrip in the build directory."""

    file: str
    filmstrip: str
    duration: float


class Item(BaseModel):
    qid: int | str
    vid: str
    query: str
    windows: list[Span] = []  # the ground truth, if the items file has one
    absent: bool = False  # the ground truth is "not in the video"
    video: VideoFiles
    shown: dict[str, ConditionOutput]  # by condition name


class Design(BaseModel):
    format: Literal[1] = 1
    protocol: Protocol
    versions: dict[str, str]  # of each condition's model, file or control
    items: list[Item]
    practice: Item
    id: str = Field(default="", exclude=True)  # the hash of its file

    def get_item(self, index: int | None) -> Item:
        return self.practice if index is None else self.items[index]


def extract_evidence(result: Result) -> dict[str, Any]:
    """Return the fields of `result` that the overlay draws. None of them identifies the model."""
    return {key: value for key, value in result.to_dict().items() if key in EVIDENCE_KEYS}


def save_design(directory: Path, design: Design) -> None:
    text = design.model_dump_json()
    design_id = hash_text(text)
    for path, content in ((get_design_path(directory, design_id), text), (directory / LATEST_FILE, design_id)):
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(content, encoding="utf-8")


def load_design(directory: Path, design_id: str | None = None) -> Design:
    """Load the design `design_id` of the study in `directory`, or by default the latest one."""
    if not design_id and not (directory / LATEST_FILE).exists():
        raise DataError("the study is not built yet; run `vtg study build`")
    design_id = design_id or read_text(directory / LATEST_FILE).strip()
    path = get_design_path(directory, design_id)
    if not path.exists():
        raise DataError(f"{BUILD_DIRECTORY}/{path.name} is missing; restore it from where the study was built")
    text = read_text(path)
    if hash_text(text) != design_id:
        raise DataError(f"{BUILD_DIRECTORY}/{path.name} has been changed; restore it from where the study was built")
    try:
        return Design.model_validate_json(text).model_copy(update={"id": design_id})
    except ValidationError:
        raise DataError(f"{path.name} has another format version; use the release of vtg that built it") from None


def get_design_path(directory: Path, design_id: str) -> Path:
    return directory / BUILD_DIRECTORY / f"design-{design_id}.json"


def list_media_files(directory: Path, design: Design) -> dict[str, Path]:
    """Return every file that a browser may fetch, by its name."""
    videos = [item.video for item in (*design.items, design.practice)]
    files = {name: directory / BUILD_DIRECTORY / name for video in videos for name in (video.file, video.filmstrip)}
    if missing := [name for name, path in files.items() if not path.exists()]:
        raise DataError(f"{BUILD_DIRECTORY}/{missing[0]} is missing; copy the whole study directory")
    return files


def hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:ID_LENGTH]
