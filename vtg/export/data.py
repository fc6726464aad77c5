"""A result's or a game's numbers, as JSON or as one tidy table."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vtg.common import tables
from vtg.common.files import write_atomically
from vtg.common.text import sanitize_text
from vtg.export import DATA_SUFFIXES, check_suffix, wording
from vtg.result import Result, Segment

if TYPE_CHECKING:
    from vtg.answer.interactions import Interactions

RESULT_COLUMNS = (
    *("query", "model", "found", "kind", "rank", "start", "end", "score", "time", "text", "weight"),
    *("strictness", "verdict", "seen", "missing", "source", "peak", "match_count", "video"),
)
INTERACTION_COLUMNS = (
    "query",
    "model",
    "game_index",
    "exact",
    "kind",
    "text",
    "time",
    "start",
    "end",
    "value",
    "video",
)

Record = dict[str, Any]


def write_json(result: Result, out: str | PathLike[str], others: Sequence[Result] = ()) -> None:
    """Write `result.to_dict()`. `others`, the results of the models compared with it, go under the key `compared`."""
    compared = {"compared": [other.to_dict() for other in others]} if others else {}
    _write_json_object(result.to_dict() | compared, out)


def write_csv(result: Result | Sequence[Result], out: str | PathLike[str]) -> None:
    """Write one result or several. All segments come first, so that a spreadsheet opens on the answers."""
    results = [result] if isinstance(result, Result) else result
    shared_columns = ("query", "model", "found", "strictness", "match_count", "video")
    records = (
        shared | record
        for iterate_records in (_iterate_answer_records, _iterate_score_records)
        for result in results
        for shared in [{column: getattr(result, column) for column in shared_columns}]
        for record in iterate_records(result)
    )
    _write_records(records, RESULT_COLUMNS, out)


def write_interactions(interactions: "Interactions", out: str | PathLike[str], *, video: str = "") -> None:
    """Write `interactions` to a .json or .csv file. `video` is the name of their video."""
    if check_suffix(out, DATA_SUFFIXES, "A table of interactions") == ".json":
        _write_json_object(interactions.to_dict() | {"video": video}, out)
        return
    shared = {column: getattr(interactions, column) for column in ("query", "model", "game_index", "exact")}
    records = (shared | record | {"video": video} for record in _iterate_interaction_records(interactions))
    _write_records(records, INTERACTION_COLUMNS, out)


def _write_json_object(data: Record, out: str | PathLike[str]) -> None:
    with write_atomically(Path(out)) as temporary_path:
        temporary_path.write_text(json.dumps(data) + "\n", encoding="utf-8")


def _write_records(records: Iterable[Record], columns: Sequence[str], out: str | PathLike[str]) -> None:
    sanitize = cache(sanitize_text)  # most cells repeat in every row
    rows = (map(record.get, columns) for record in records)
    tables.write_csv(
        Path(out), columns, ([sanitize(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    )


def _iterate_answer_records(result: Result) -> Iterator[Record]:
    for rank, segment in enumerate(result.segments, start=1):
        record = {"kind": "segment", "rank": rank, "verdict": result.get_verdict(segment)}
        yield record | _describe_segment(segment) | {"text": wording.format_quote(segment)}
    if not result.segments:
        yield {"kind": "none", "verdict": result.verdict}
    texts_by_kind = {
        "omitted": [wording.format_omitted_matches(result)],
        "understood": [result.understood],
        "note": result.notes,
        "warning": result.warnings,
    }
    yield from ({"kind": kind, "text": text} for kind, texts in texts_by_kind.items() for text in texts if text)


def _iterate_score_records(result: Result) -> Iterator[Record]:
    weights = (word.weight for word in result.words)
    for row in result.rows:
        record: Record = {"kind": row.kind, "text": "" if row.kind == "sentence" else row.name}
        record["weight"] = next(weights, None) if row.kind == "word" else None
        yield from (record | _describe_segment(segment) for segment in row.segments)
        for time, score in zip(result.times, row.scores, strict=False):
            yield record | {"time": time, "score": score}
    yield from ({"kind": "concept", "text": concept.text, "weight": concept.weight} for concept in result.concepts)


def _describe_segment(segment: Segment) -> Record:
    record = {column: getattr(segment, column) for column in ("start", "end", "score", "source", "peak")}
    return record | {"seen": ", ".join(segment.seen), "missing": ", ".join(segment.missing)}


def _iterate_interaction_records(interactions: "Interactions") -> Iterator[Record]:
    data: Record = interactions.to_dict()
    series = [
        *(("word", *pair) for pair in zip(data["words"], data["word_matrix"], strict=True)),
        *(("phrase", *pair) for pair in zip(data["phrases"], data["phrase_matrix"], strict=True)),
        ("sentence", "", data["sentence_row"]),
        ("matching", "", data["matching_row"]),
        ("curve", "", data["curve"]),
        ("frame_value", "", data["frame_values"]),
    ]
    for kind, text, values in series:
        for time, value in zip(data["times"], values, strict=True):
            yield {"kind": kind, "text": text, "time": time, "value": value}
    for word, value in zip(data["words"], data["word_values"], strict=True):
        yield {"kind": "word_value", "text": word, "value": value}
    yield {"kind": "growth_threshold", "time": data["peak"], "value": data["growth_threshold"]}
    yield from ({"kind": "concept", "text": each.text, "value": each.weight} for each in interactions.concepts)
    for start, end, probability in data["proposals"]:
        yield {"kind": "proposal", "start": start, "end": end, "value": probability}
