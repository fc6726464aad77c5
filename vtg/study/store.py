"""Stores answers as append-only JSON Lines, in one or more files per participant. `directory` is always the study's."""

import glob
import hmac
import os
import re
import secrets
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, ValidationError

from vtg.common.files import write_atomically
from vtg.common.tables import read_text
from vtg.errors import DataError, StorageError
from vtg.study.design import Span
from vtg.study.schedule import ScheduleVersion, Step

ANSWERS_DIRECTORY = "answers"
KEY_FILE = "pseudonyms.key"
PSEUDONYM_LENGTH = 12
MAX_COMMENT_LENGTH = 2000
ANSWER_FILE_PATTERN = re.compile(rf"([0-9A-F]{{{PSEUDONYM_LENGTH}}})-.*\.jsonl")


class Playback(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    played_seconds: NonNegativeFloat
    seeks: NonNegativeInt


class Response(BaseModel):
    """What a browser sends for one step."""

    model_config = ConfigDict(allow_inf_nan=False)

    seconds: NonNegativeFloat  # the response time
    choice: str | None = None
    span: Span | None = None
    text: str = Field(default="", max_length=MAX_COMMENT_LENGTH)
    playback: list[Playback] = Field(default=[], max_length=2)


class Answer(BaseModel):
    format: Literal[1] = 1
    design: str
    participant: str  # a pseudonym
    number: int  # the argument of `build_schedule`
    schedule_version: ScheduleVersion = 1
    scripted: bool
    time: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    position: int  # the index of `step` in the participant's schedule
    step: Step
    response: Response

    @property
    def chosen_condition(self) -> str | None:
        return dict(zip("ab", self.step.conditions, strict=False)).get(str(self.response.choice))


@dataclass(frozen=True)
class StoredAnswers:
    by_participant: dict[str, list[Answer]]  # each list is ordered by position
    design_id: str | None
    unreadable_lines: list[str]  # the location of each truncated or damaged line
    repeated_count: int  # lines skipped because their participant had already answered those steps


class AnswerLog:
    """One participant's writer. After a failed write it starts a new file, so that nothing follows a partial line."""

    def __init__(self, directory: Path, pseudonym: str) -> None:
        self.answers_directory, self.pseudonym = directory / ANSWERS_DIRECTORY, pseudonym
        self.path: Path | None = None

    def append(self, answer: Answer) -> None:
        """Return once `answer` is on disk, or raise `StorageError`."""
        line = f"{answer.model_dump_json()}\n".encode()
        path, self.path = self.path, None
        if path:
            with suppress(OSError):  # a Storage Bucket may accept new files and refuse appends
                self.path = _write_synced(path, line, "ab")
        try:
            self.path = self.path or self._create_file(line)
        except OSError as error:
            raise StorageError(f"an answer cannot be written ({error.strerror}); check the study's disk") from None

    def _create_file(self, line: bytes) -> Path:
        self.answers_directory.mkdir(exist_ok=True)
        name = f"{self.pseudonym}-{datetime.now(UTC):%Y%m%dT%H%M%S%f}.jsonl"
        path = _write_synced(self.answers_directory / name, line, "xb")
        with suppress(OSError):  # sync the directory entry too; Windows cannot open a directory
            descriptor = os.open(self.answers_directory, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        return path


def _write_synced(path: Path, line: bytes, mode: str) -> Path:
    with path.open(mode) as file:  # closed after each line, since a bucket uploads on close
        file.write(line)
        file.flush()
        os.fsync(file.fileno())
    return path


def check_writable(directory: Path) -> None:
    try:
        (directory / ANSWERS_DIRECTORY).mkdir(exist_ok=True)
        _write_synced(directory / ANSWERS_DIRECTORY / ".writable", b"\n", "wb").unlink()
    except OSError as error:
        raise StorageError(f"{ANSWERS_DIRECTORY}/ cannot be written ({error.strerror}); check the disk") from None


def parse_pseudonym(file_name: str) -> str | None:
    match = ANSWER_FILE_PATTERN.fullmatch(file_name)
    return match and match[1]


def list_first_files(directory: Path) -> dict[str, str]:
    """Return the name of each participant's first file, which detects arrivals and withdrawals without reading."""
    names = glob.glob("*.jsonl", root_dir=directory / ANSWERS_DIRECTORY, include_hidden=True)  # noqa: PTH207 (faster)
    return {parse_pseudonym(name) or name: name for name in sorted(names, reverse=True)}


def read_answers(directory: Path) -> StoredAnswers:
    runs: list[list[Answer]] = []  # a run is one participant's lines in one file
    unreadable_lines = []
    for path in sorted((directory / ANSWERS_DIRECTORY).glob("*.jsonl")):
        file_runs, lines = defaultdict(list), []
        with suppress(FileNotFoundError):  # a concurrent withdrawal
            lines = path.read_bytes().splitlines()
        for line_number, line in enumerate(lines, start=1):
            try:
                answer = Answer.model_validate_json(line)
                file_runs[answer.participant].append(answer)
            except ValidationError as error:
                if error.errors()[0]["loc"] in (("format",), ("schedule_version",)):
                    raise DataError(f"{path.name} has another format version; use the vtg that wrote it") from None
                unreadable_lines.append(f"{path.name} line {line_number}")
        runs += file_runs.values()
    ids = sorted({answer.design for run in runs for answer in run})
    if len(ids) > 1:
        raise DataError(f"{ANSWERS_DIRECTORY}/ has answers to the designs {', '.join(ids)}; keep only one's files")
    by_position: dict[str, dict[int, Answer]] = defaultdict(dict)
    repeated_count = 0
    for run in sorted(runs, key=lambda run: (run[0].position, run[0].time, -len(run))):
        if _is_continuation(answers := by_position[run[0].participant], run[0]):
            answers.update((answer.position, answer) for answer in run)
        else:
            repeated_count += len(run)
    by_participant = {name: [answers[key] for key in sorted(answers)] for name, answers in by_position.items()}
    return StoredAnswers(by_participant, ids[0] if ids else None, unreadable_lines, repeated_count)


def _is_continuation(answers: dict[int, Answer], first: Answer) -> bool:
    """Return whether a run that begins with `first` continues `answers`, and is not a second attempt on another server.

    It may repeat the last position: a write that was reported as failed may have reached the disk.
    """
    last_position = max(answers, default=0)
    return last_position == 0 or (first.position >= last_position and first.number == answers[last_position].number)


def create_key(directory: Path) -> None:
    if not (directory / KEY_FILE).exists():
        with write_atomically(directory / KEY_FILE) as temporary_path:
            temporary_path.write_text(secrets.token_hex(), encoding="utf-8")


def read_key(directory: Path) -> bytes:
    return read_text(directory / KEY_FILE).strip().encode()


def compute_pseudonym(key: bytes, identity: str) -> str:
    """Return an HMAC of `identity`, so that a list of Prolific ids without `key` identifies nobody's answers."""
    return hmac.new(key, identity.strip().lower().encode(), "sha256").hexdigest()[:PSEUDONYM_LENGTH].upper()
