"""Prediction files: any model's output, as bare windows or as whole results."""

import logging
import re
import reprlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, Field

from vtg.common.intervals import MAX_SECONDS
from vtg.common.probability import sigmoid
from vtg.common.result_format import Duration
from vtg.common.tables import join_truncated, parse_each, read_text
from vtg.errors import DataError
from vtg.labels.metrics import sort_by_score
from vtg.labels.reading import (
    CheckedQid,
    Label,
    Qid,
    Record,
    ScoredWindow,
    check_unique_qids,
    is_same_video,
    lowercase_keys,
    normalize_name,
    split_video_name,
)
from vtg.labels.records import read_json_records
from vtg.result import Result, Segment

UNSCORED_NOTE = "This model gives no scores."
SIGMOID_NOTE = "This model's scores are not between 0 and 1, so they are shown through a sigmoid."

_TIME = r"(?<![\d.:])((?:\d{1,2}:){0,2}\d{1,6}(?:\.\d{1,20})?)(?!\d)"
_TIME_RANGE = re.compile(rf"{_TIME} ?(?:s|secs?|seconds?)?,? ?(?:[-–~,]|to|until|and|(?:and )?ends at) ?{_TIME}", re.I)


@dataclass(frozen=True)
class Prediction:
    """One model's output for one query."""

    windows: list[ScoredWindow]  # best first, with their times as the file gives them and scores in any range
    found: bool = True
    confidence: float | None = None  # in [0, 1]; None if the file gives no scores
    duration: float | None = None
    whole: Result | None = None  # if the line is a whole result, which may have word rows
    note: str = ""  # why scores are not shown as they were given

    def to_result(self, query: str, duration: float, model: str) -> Result:
        """Return the prediction as a `Result` to draw, with its windows clipped to `duration`."""
        if self.whole:
            return replace(self.whole, model=model)
        spans = ((max(start, 0), min(end, duration), score) for start, end, score in self.windows)
        segments = [
            Segment(start, end, 1.0 if self.note == UNSCORED_NOTE else _scale_score(score, self.note))
            for start, end, score in spans
            if start < end
        ]
        found, notes = self.found and bool(segments), [self.note] if self.note else []
        confidence = 1.0 if self.confidence is None else self.confidence
        return Result(query, model, duration, found, confidence, segments, [], [], [], [], notes=notes)


def _check_times(window: list[float]) -> list[float]:
    if abs(largest := max(window[:2], key=abs)) > MAX_SECONDS:
        raise ValueError(f"{largest:g} is too large for a time; write seconds from the video's start")
    return window


_Window = Annotated[list[float], Field(min_length=2, max_length=3), AfterValidator(_check_times)]


class _Line(Record):
    qid: CheckedQid | None = None
    vid: str | None = Field(None, validation_alias=AliasChoices("vid", "video"))
    query: str | None = None
    duration: Duration | None = None
    found: bool | None = None
    confidence: float | None = None
    # TimeChat writes `timestamp`.
    windows: list[_Window] | None = Field(None, validation_alias=AliasChoices("pred_relevant_windows", "timestamp"))


def read_predictions(path: str | PathLike[str], labels: Sequence[Label] = ()) -> dict[Qid, Prediction]:
    """Return the predictions in `path` by qid.

    With `labels`, a line needs no qid, and a line whose query or video differs from its label's raises `DataError`.
    """
    labels_by_qid, name = {label.qid: label for label in labels}, Path(path).name

    @cache
    def group_labels() -> dict[tuple[str, str], list[Label]]:
        groups = defaultdict(list)
        for label in labels:
            for key in {"", _get_video_key(label.vid)}:
                groups[_normalize_query(label.query), key].append(label)
        return groups

    def find_labels(line: _Line) -> list[Label]:
        """Return the labels that a line with no qid answers: one video can have the same query twice."""
        candidates = group_labels().get((_normalize_query(line.query), _get_video_key(line.vid or "")), [])
        matches = [label for label in candidates if not line.vid or is_same_video(line.vid, label.vid)]
        if len({label.vid for label in matches}) != 1:
            raise DataError(f"qid is missing, and {len(matches) or 'no'} labels have this query and vid; add the qid")
        return matches

    def parse_line(location: str, record: Any) -> list[tuple[str, Qid, _Line, Result | None]]:
        fields = lowercase_keys(record)
        line = _Line.model_validate(fields)
        if line.windows is None and "segments" not in fields:
            raise DataError(
                f"there are no windows under the keys {reprlib.repr(list(fields))}; "
                "give pred_relevant_windows, or a whole result with segments"
            )
        qids = [label.qid for label in find_labels(line)] if line.qid is None else [line.qid]
        if label := labels_by_qid.get(qids[0]):
            _check_label(line, label)
        defaults = {"query": label.query, "duration": label.duration} if label else {"query": ""}
        result = Result.from_dict(defaults | fields) if "segments" in fields else None
        return [(location, qid, line, result) for qid in qids]

    records = _expand_lmms_eval(read_json_records(read_text(Path(path)), name), name)
    lines = [line for group in parse_each(records, parse_line) for line in group]
    check_unique_qids([(location, qid) for location, qid, *_ in lines])
    note = _choose_score_note([line for *_, line, result in lines if not result])
    return {
        qid: _convert_result(line, result) if result else _convert_windows(line, note) for _, qid, line, result in lines
    }


def _expand_lmms_eval(records: Iterable[tuple[str, Any]], name: str) -> Iterator[tuple[str, Any]]:
    """Pass `records` through, but expand lmms-eval's `{"VIDEO>>>QUERY>>>TRUTH": "From 4 to 8 seconds."}`."""
    for location, record in records:
        if not (isinstance(record, dict) and record and all(key.count(">>>") == 2 for key in record)):
            yield location, record
            continue
        unparsed = []
        replies = {tuple(key.split(">>>")[:2]): reply for key, reply in record.items()}
        for (vid, query), reply in replies.items():
            if not (times := _TIME_RANGE.search(reply) if isinstance(reply, str) else None):
                unparsed.append(reprlib.repr(reply))
            windows = [[_parse_time(time) for time in times.groups()]] if times else []
            yield f"{name} video {vid}", {"vid": vid, "query": query, "pred_relevant_windows": windows}
        if unparsed:
            logging.warning("%s: these replies name no window and count as misses: %s", name, join_truncated(unparsed))


def _parse_time(text: str) -> float:
    return sum(float(part) * 60**power for power, part in enumerate(reversed(text.split(":"))))


def _check_label(line: _Line, label: Label) -> None:
    remedy = "predict from that label file"
    if line.query not in (None, "", label.query) and _normalize_query(line.query) != _normalize_query(label.query):
        raise DataError(f"qid {label.qid} is another sentence in {label.location}; {remedy}")
    if line.vid and not is_same_video(line.vid, label.vid):
        raise DataError(f"qid {label.qid} is for the video {line.vid}, but {label.vid} in {label.location}; {remedy}")


def _convert_result(line: _Line, result: Result) -> Prediction:
    windows = _rank_windows(line) or [(segment.start, segment.end, segment.score) for segment in result.segments]
    return Prediction(windows, result.found, result.confidence, result.duration, result)


def _convert_windows(line: _Line, note: str) -> Prediction:
    windows, score = _rank_windows(line), line.confidence
    if score is None and windows and note != UNSCORED_NOTE:
        score = windows[0][2]
    confidence = None if score is None else _scale_score(score, note)
    return Prediction(windows, bool(windows) and line.found is not False, confidence, line.duration, note=note)


def _rank_windows(line: _Line) -> list[ScoredWindow]:
    return sort_by_score((start, end, score[0] if score else 0) for start, end, *score in line.windows or [])


def _choose_score_note(lines: Sequence[_Line]) -> str:
    scores = [score for line in lines for window in line.windows or [] for score in window[2:]]
    confidences = [line.confidence for line in lines if line.confidence is not None]
    if not all(0 <= score <= 1 for score in scores + confidences):
        return SIGMOID_NOTE
    return "" if scores else UNSCORED_NOTE


def _scale_score(score: float, note: str) -> float:
    return float(sigmoid(score)) if note == SIGMOID_NOTE else score


def _normalize_query(query: str | None) -> str:
    return "".join(filter(str.isalnum, normalize_name(query or "")))


def _get_video_key(vid: str) -> str:
    """Return a hash key that is equal for any two names that `is_same_video` accepts."""
    return split_video_name(vid)[-1].partition(".")[0]
