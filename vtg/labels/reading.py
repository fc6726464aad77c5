"""Reading label files, whose format is detected from their content, and finding the files that they name."""

import logging
import operator
import os
import re
import reprlib
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain, repeat
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from vtg.common.intervals import MIN_DURATION_SECONDS
from vtg.common.result_format import Duration, Seconds
from vtg.common.tables import (
    COLUMN_NAMES,
    Row,
    join_truncated,
    match_columns,
    parse_each,
    raise_validation_errors,
    read_rows,
    read_text,
)
from vtg.errors import DataError
from vtg.labels.records import is_json, read_json_records

Qid = int | str
Window = tuple[Seconds, Seconds]
ScoredWindow = tuple[float, float, float]

WINDOW_KEYS = ("relevant_windows", "windows", "window", "timestamps", "timestamp", "ts", "segments", "segment", "times")
DIDEMO_PART_SECONDS = 5
DIDEMO_PARTS = 6
MAX_END_RATIO = 1.5  # a window that ends this many times later than its video does is in another unit
ROUNDING_SECONDS = 0.11
MIN_FPS, MAX_FPS = 0.01, 100_000

# Files that commonly accompany videos. Any other file is opened, and reported if it is not a video.
_SIDECAR_FILE = re.compile(
    r"\..*|.*\.(csv|db|html|ini|jpe?g|jsonl?|md|np[yz]|partial|png|srt|toml|tsv|txt|vtt|xml)", re.IGNORECASE
)
_CHARADES_LINE = re.compile(r"^(\S+)\s+([-\d.]+)\s+([-\d.]+)\s*##(.*)$", re.MULTILINE)
_ABSENT = re.compile(r"(absent|not in (the |this )?video)\.?")
_EXTENSION = re.compile(r"\.(?!\d+$)\w{2,4}$")  # not the .0 of a name such as clip_60.0_210.0


@dataclass(frozen=True)
class Label:
    """One sentence about one video. A file that gives no `qid` has its sentences numbered from 0."""

    qid: Qid
    vid: str  # as the file spells it, with or without an extension
    query: str
    windows: tuple[Window, ...] = ()
    duration: float | None = None
    source: str = ""  # the video that a clip was cut from, else `vid`
    trimmed: bool = False  # a caption of the whole clip
    location: str = ""  # "labels.csv line 7", for messages
    absent: bool = False  # the file says that this is not in the video, rather than giving no answer
    fields: Mapping[str, str] = field(default_factory=dict, compare=False)  # its other columns, such as `kind`


def _normalize_qid(text: str) -> Qid:
    """Return the same qid for 12, "12" and a data frame's 12.0."""
    return int(match[1]) if (match := re.fullmatch(r"(0|[1-9][0-9]{0,99})(\.0)?", text)) else text


_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
CheckedQid = Annotated[_Text, AfterValidator(_normalize_qid)]


class Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)


class _Clip(Record):
    video: _Text
    duration: Duration | None = None
    source: str | None = None

    def build_label(self, location: str, query: str, **fields: Any) -> Label:
        fields = {"qid": "", "duration": self.duration, "source": self.source or self.video} | fields
        return Label(vid=self.video, query=query, location=location, **fields)


class _Query(_Clip):
    """A record with one sentence: QVHighlights, TVR, TimeChat, DiDeMo, CPL, YouCook2 and Ego4D."""

    qid: CheckedQid = ""
    query: _Text
    relevant_windows: tuple[Window, ...] | None = None

    def build_labels(self, location: str) -> list[Label]:
        windows = self.relevant_windows
        return [self.build_label(location, self.query, qid=self.qid, windows=windows or (), absent=windows == ())]


class _Captions(_Clip):
    """MSR-VTT."""

    captions: list[_Text] = Field(min_length=1)

    def build_labels(self, location: str) -> list[Label]:
        return [self.build_label(location, caption, trimmed=True) for caption in self.captions]


class _Paragraph(_Clip):
    """ActivityNet Captions, Charades-CD, and TACoS, which counts in frames."""

    sentences: list[_Text]
    timestamps: list[Window] | None = None
    fps: float = Field(1, ge=MIN_FPS, le=MAX_FPS)
    num_frames: Duration | None = None

    def build_labels(self, location: str) -> list[Label]:
        last_end = max((end for _, end in self.timestamps or []), default=0)
        in_seconds = self.duration and not self.num_frames and last_end <= MAX_END_RATIO * self.duration
        rate = 1 if in_seconds else self.fps
        windows = [((start / rate, end / rate),) for start, end in self.timestamps or []]
        if self.timestamps is not None and len(windows) != len(self.sentences):
            raise DataError(f"{len(self.sentences)} sentences have {len(windows)} timestamps; give each one")
        duration = self.num_frames / self.fps if self.num_frames else self.duration
        pairs = zip(self.sentences, chain(windows, repeat(())), strict=False)
        return [
            self.build_label(f"{location} sentence {number}", sentence, windows=own_windows, duration=duration)
            for number, (sentence, own_windows) in enumerate(pairs, 1)
        ]


def read_labels(path: str | PathLike[str]) -> list[Label]:
    """Read a table, Charades-STA's text, or JSON in any layout of docs/labels.md. Raises `DataError`."""
    name, text = Path(path).name, read_text(Path(path))
    if is_json(text):
        groups = parse_each(read_json_records(text, name), _parse_json_record)
    elif _CHARADES_LINE.search(text):
        lines = [
            (f"{name} line {number}", line) for number, line in enumerate(text.split("\n"), start=1) if line.strip()
        ]
        groups = parse_each(lines, _parse_charades_line)
    else:
        groups = parse_each(read_rows(text, name), _parse_table_row) if text.strip() else []
    unnumbered = (label for group in groups for label in group)
    labels = [replace(label, qid=number) if label.qid == "" else label for number, label in enumerate(unnumbered)]
    if not labels:
        raise DataError(f"{name} holds no labels; add a row with a video and a sentence")
    check_unique_qids([(label.location, label.qid) for label in labels])
    # Charades-STA and ActivityNet Captions are published with a few of these, and their figures count them.
    if inverted := [label.location for label in labels if any(start >= end for start, end in label.windows)]:
        logging.warning("Kept, but no prediction can match a window with no length: %s", join_truncated(inverted))
    return labels


def list_videos(directory: Path) -> list[Path]:
    """Return the files directly in `directory`, except those whose names show that they are not videos."""
    return [path for path in _list_files(directory) if not _SIDECAR_FILE.fullmatch(path.name)]


def _list_files(directory: Path) -> list[Path]:
    if not directory.is_dir():
        raise DataError(f"{directory.name!r} is not a directory; name the directory that has one file for each video")
    return [path for path in sorted(directory.iterdir()) if path.is_file()]


def make_file_finder(directory: Path, suffixes: Sequence[str] = ()) -> Callable[[str], Path]:
    """Return a function from a label's `vid` to its video in `directory`, or to its file with one of `suffixes`.

    The function ignores letter case and a missing extension, accepts `/` or `\\` after a subdirectory, and raises
    `DataError` unless exactly one file matches.
    """

    @cache
    def index_directory(parent: Path) -> tuple[dict[str, list[Path]], dict[str, list[Path]]]:
        by_name, by_stem = defaultdict(list), defaultdict(list)
        for path in _list_files(parent) if suffixes else list_videos(parent):
            if not suffixes or path.suffix.lower() in suffixes:
                by_name[normalize_name(path.name)].append(path)
                by_stem[normalize_name(path.stem)].append(path)
        return by_name, by_stem

    def find_file(vid: str) -> Path:
        # os.path's tests, unlike Path's before Python 3.14, never raise for an invalid name.
        for path in (directory / vid, directory / vid.replace("\\", "/")):
            if os.path.isfile(path) and (not suffixes or path.suffix.lower() in suffixes):  # noqa: PTH113
                return path
        parent, name = path.parent, normalize_name(path.name)
        by_name, by_stem = index_directory(parent) if os.path.isdir(parent) else ({}, {})  # noqa: PTH112
        matches = by_name.get(name) or by_stem.get(name) or by_stem.get(remove_extension(name), [])
        matches = [match for match in matches if match.stem == path.name] or matches
        if len(matches) > 1:
            raise DataError(f"{vid} could be {matches[0].name} or {matches[1].name}; give its whole name")
        if matches:
            return matches[0]
        if suffixes and os.path.isdir(parent):  # noqa: PTH112
            for other in list_other_files(parent):
                if not by_name or normalize_name(other.stem) in (name, remove_extension(name)):
                    raise DataError(
                        f"{other.name} is not a supported feature file; run `vtg extract`, or save each video's "
                        f"array in its own file, as {' or '.join(suffixes)}"
                    )
        raise DataError(f"{vid} is not in the directory {directory.resolve().name}; check its name")

    list_other_files = cache(list_videos)
    index_directory(directory)  # reports a missing directory once, and not for each label
    return find_file


def is_same_video(first: str, second: str) -> bool:
    """Whether two names can mean one video. Either may lack the other's extension or leading directories."""
    (*first_parents, first_name), (*second_parents, second_name) = split_video_name(first), split_video_name(second)
    same_name = first_name in (second_name, remove_extension(second_name)) or second_name == remove_extension(
        first_name
    )
    return same_name and all(map(operator.eq, reversed(first_parents), reversed(second_parents)))


def split_video_name(vid: str) -> list[str]:
    """Return the normalized components of a path. ActivityNet's prefix `v_`, which some tools drop, is removed."""
    return [part.removeprefix("v_") for part in re.split(r"[/\\]", normalize_name(vid)) if part != "."] or [""]


def remove_extension(vid: str) -> str:
    return _EXTENSION.sub("", vid)


def normalize_name(text: str) -> str:
    """Normalize case, whitespace and Unicode: macOS decomposes accents, and web pages use non-breaking spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def lowercase_keys(record: Any) -> dict[str, Any]:
    """Return a JSON object with trimmed, lowercase keys. Raises `DataError` for any other value."""
    if not isinstance(record, dict):
        raise DataError('this is not a JSON object; write {"vid": ..., "query": ...}')
    return {key.strip().lower(): value for key, value in record.items()}


def _parse_json_record(location: str, record: Any) -> list[Label]:
    if isinstance(record, list):
        if len(record) < 4:
            raise DataError("a row needs four parts; write [video, duration, [start, end], sentence]")
        record = dict(zip(("video", "duration", "window", "query"), record, strict=False))
    given = {key: value for key, value in lowercase_keys(record).items() if value is not None}
    columns = dict(zip(given, match_columns(list(given)), strict=True))
    fields = {columns[key]: value for key, value in given.items() if columns[key]}
    other_fields = {key: value for key, value in given.items() if not columns[key]}
    if "vid" in other_fields:  # QVHighlights' own key, beside which `video` is a path on someone's machine
        fields["video"] = other_fields.pop("vid")
    schema = _Captions if "captions" in other_fields else _Paragraph if "sentences" in other_fields else _Query
    for column in ("video", "query") if schema is _Query else ("video",):
        if column not in fields:
            keys = ", ".join(name.replace(" ", "_") for name in COLUMN_NAMES[column])
            raise DataError(f"{column} is missing; give it under one of the keys {keys}")
    if schema is _Query:
        fields["relevant_windows"] = _parse_json_windows(fields, other_fields)
    labels = schema.model_validate(other_fields | fields).build_labels(location)
    if "start" in fields:
        labels = [replace(label, duration=_get_video_duration(label.duration, label.windows)) for label in labels]
    return [replace(label, fields=_stringify_fields(other_fields)) for label in labels]


def _parse_json_windows(fields: dict[str, Any], other_fields: dict[str, Any]) -> Any:
    """Return the record's windows, not yet validated, or None if it gives none."""
    if key := next((key for key in WINDOW_KEYS if key in other_fields), None):
        windows = other_fields[key]
        if key == "times" and _are_didemo_votes(windows):
            votes = Counter(map(tuple, windows))
            agreed = [parts for parts, count in votes.items() if count == max(votes.values())]
            return [(DIDEMO_PART_SECONDS * first, DIDEMO_PART_SECONDS * (last + 1)) for first, last in agreed]
        is_one = isinstance(windows, list) and windows and not isinstance(windows[0], list | tuple)
        return [windows] if is_one else windows
    times = {column: fields.get(column, "") for column in ("start", "end")}
    if all(isinstance(time, int | float) for time in times.values()):
        return [list(times.values())]
    cells = {column: time.strip() if isinstance(time, str) else reprlib.repr(time) for column, time in times.items()}
    return _parse_row_windows(Row(cells, "."))


def _are_didemo_votes(times: Any) -> bool:
    """Whether `times` holds several annotators' votes, each for a first and a last five-second part."""
    are_pairs = (
        isinstance(times, list) and len(times) >= 3 and all(isinstance(vote, list) and len(vote) == 2 for vote in times)
    )
    return are_pairs and all(part in range(DIDEMO_PARTS) for pair in times for part in pair)


def _parse_charades_line(location: str, line: str) -> list[Label]:
    if not (parts := _CHARADES_LINE.match(line.strip())):
        raise DataError("this is not a Charades-STA line; write VIDEO START END##SENTENCE")
    vid, start, end, query = parts.groups()
    return _parse_json_record(location, {"vid": vid, "query": query, "relevant_windows": [(start, end)]})


def _parse_table_row(location: str, row: Row) -> list[Label]:
    vid, query = row.get_text("video"), row.get_text("query")
    windows, duration = _parse_row_windows(row), None
    with suppress(DataError):  # such a column may be empty, or hold words such as "short"
        duration = _get_video_duration(row.parse_seconds("duration"), windows or ())
    qid, fields = _normalize_qid(row.cells["qid"]), _stringify_fields(lowercase_keys(row.other_cells))
    absent = windows == ()
    return [Label(qid, vid, query, windows or (), duration, vid, location=location, absent=absent, fields=fields)]


def _parse_row_windows(row: Row) -> tuple[Window, ...] | None:
    """Return the row's window; an empty tuple for "not in the video"; or None if its times are empty."""
    if not (given := [cell for cell in (row.cells["start"], row.cells["end"]) if cell]):
        return None
    if all(_ABSENT.fullmatch(normalize_name(cell)) for cell in given):
        return ()
    if (start := row.parse_seconds("start")) >= (end := row.parse_seconds("end")):
        raise DataError(f"the end {row.cells['end']} is not after the start {row.cells['start']}; correct one")
    return ((start, end),)


def _get_video_duration(duration: float | None, windows: Sequence[Window]) -> float | None:
    """Return `duration`, or None if it is zero or is the length of a window and not of the video."""
    is_window_length = duration and any(abs(end - start - duration) <= ROUNDING_SECONDS for start, end in windows)
    return None if is_window_length or (duration or 0) < MIN_DURATION_SECONDS else duration


def _stringify_fields(other_fields: Mapping[str, Any]) -> dict[str, str]:
    return {
        key: str(value) for key, value in other_fields.items() if isinstance(value, str | int | float) and value != ""
    }


def check_unique_qids(qids: Sequence[tuple[str, Qid]]) -> None:
    """Raise `DataError` if two of the (location, qid) pairs have the same qid."""
    counts = Counter(qid for _, qid in qids)
    raise_validation_errors(
        [f"{location}: qid {qid} is used more than once; make it unique" for location, qid in qids if counts[qid] > 1]
    )
