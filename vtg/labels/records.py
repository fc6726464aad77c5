"""Extracting flat records from a JSON file in any of the supported layouts."""

import json
import re
from collections.abc import Iterator
from typing import Any

from vtg.common.tables import match_columns
from vtg.errors import DataError

_JSON_START = re.compile(r'\A\s*(\{|\[\s*["{\[\]])|^\{".*\}$', re.MULTILINE)
_WHITESPACE = re.compile(r"\s*")
LIST_KEYS = ("annotations", "data", "labels", "predictions", "results")

Records = Iterator[tuple[str, Any]]  # each with its location, such as "labels.json entry 7"


def is_json(text: str) -> bool:
    return bool(_JSON_START.search(text))


def read_json_records(text: str, name: str) -> Records:
    """Yield the records of JSON Lines, of a JSON list, or of an object that contains them. `name` is the file's."""
    decoder, end, previous_start, line = json.JSONDecoder(), 0, 0, 1
    while (start := _WHITESPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, previous_start = line + text.count("\n", previous_start, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            lines = f"line {line}" if error.lineno == line else f"lines {line} to {error.lineno}"
            raise DataError(f"{name} {lines}: this is not JSON ({error.msg}); correct or delete it") from None
        except RecursionError:
            raise DataError(f"{name} line {line}: the brackets are nested too deeply; correct or delete it") from None
        except ValueError:  # Python's limit on the length of an integer
            raise DataError(f"{name} line {line}: a number has too many digits; correct or delete it") from None
        yield from _flatten_value(value, name, line)


def _flatten_value(value: Any, name: str, line: int) -> Records:
    if isinstance(value, dict) and not {"qid", "query"} & set(match_columns(list(value))):
        if _is_record_list(videos := value.get("videos", [])) and any("clips" in video for video in videos):
            yield from _flatten_ego4d(videos, name)
            return
        value = next((value[key] for key in LIST_KEYS if _is_record_list(value.get(key))), value.get("database", value))
    if isinstance(value, list) and not (value and isinstance(value[0], str | int)):  # that would be one row
        yield from ((f"{name} entry {number}", record) for number, record in enumerate(value, start=1))
    elif isinstance(value, dict) and value and _is_record_list(list(value.values())):
        for key, record in value.items():
            if {"video", "query"} <= set(match_columns(list(record))):
                yield f"{name} entry {key}", {"qid": key} | record
            elif _is_record_list(annotations := record.get("annotations")):  # YouCook2, whose ids restart in each video
                for number, annotation in enumerate(annotations, start=1):
                    yield f"{name} video {key} entry {number}", record | annotation | {"vid": key, "id": None}
            else:
                yield f"{name} video {key}", record | {"vid": key}
    elif isinstance(value, dict) and value and all(map(_is_record_list, value.values())):
        for vid, records in value.items():
            for number, record in enumerate(records, start=1):
                yield f"{name} video {vid} entry {number}", {"video": vid} | record
    else:
        yield f"{name} line {line}", value


def _flatten_ego4d(videos: list[dict[str, Any]], name: str) -> Records:
    """Yield Ego4D NLQ's queries, timed within their clips. Its own tools also skip the entries that have no query."""

    def list_children(records: list[dict[str, Any]], key: str) -> list[dict[str, Any]]:
        if not all(_is_record_list(record.get(key)) for record in records):
            raise DataError(f"{name} resembles Ego4D's labels, but lacks a list of {key}; use its NLQ annotations")
        return [child for record in records for child in record[key]]

    for clip in list_children(videos, "clips"):
        entries = list_children(list_children([clip], "annotations"), "language_queries")
        for number, entry in enumerate(entries, start=1):
            if entry.get("query"):
                record = {"vid": clip.get("clip_uid"), "query": entry["query"], "template": entry.get("template")}
                if "clip_start_sec" in entry:
                    record["window"] = [entry["clip_start_sec"], entry.get("clip_end_sec")]
                yield f"{name} clip {record['vid']} query {number}", record


def _is_record_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(record, dict) for record in value)
