"""Builds the scene, the JSON value that the player draws. static/player/player.js lists its fields."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from io import BytesIO
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from vtg.export import wording
from vtg.export.theme import OUTLINE_COLORS
from vtg.result import MATCH_THRESHOLD, Lane, Result, Segment
from vtg.video import open_video

Scene = dict[str, Any]
WordMaps = Mapping[str, ArrayLike]  # for each word, a 2-D array in [0, 1] that spans the whole upright frame

MAX_WORD_ROWS = 7  # further rows are collapsed
ROW_GROUPS = {"word": "Words", "phrase": "Phrases", "speech": "Text", "ocr": "Text"}
FILMSTRIP_FRAME_COUNT = 120
FILMSTRIP_SHORT_SIDE_PIXELS = 90
MAX_MAP_SIDE_CELLS = 64


def build_scene(result: Result, count: int | None = None, compared: Result | None = None) -> Scene:
    """Return the fields of a scene that do not depend on the video file.

    Args:
        result: The result to show.
        count: The number of segments to list, as for `count_listed_segments`.
        compared: Another model's result for the same query, drawn as a second series in each row.
    """
    segments = list_segments(result, count)
    evidence = build_evidence(result, compared)
    if compared:
        compared_row = {"kind": "compared", "name": compared.model, "segments": list_segments(compared, count)}
        evidence["rows"].insert(0, compared_row)
    answer = asdict(wording.build_headline(result, showing=len(segments))) | {
        "query": result.query,
        "model": result.model,
        "remarks": wording.list_remarks(result),
        "warnings": result.warnings,
    }
    return {"duration": result.duration, "answer": answer, "segments": segments, "evidence": evidence}


def count_listed_segments(result: Result, count: int | None = None) -> int:
    """Return how many of `result.segments` the player lists: `count` if it is positive, or else the default number."""
    return min(count, len(result.segments)) if count else len(wording.list_segments(result))


def list_segments(result: Result, count: int | None = None) -> list[Scene]:
    """Return a scene's `segments`, best first. Those that are not matches are `weak`."""
    match_count = len(result.matches)
    segments = result.segments[: count_listed_segments(result, count)]
    return [
        _describe_segment(result, segment) | {"rank": rank, "weak": rank >= match_count}
        for rank, segment in enumerate(segments)
    ]


def build_evidence(result: Result, compared: Result | None = None) -> Scene:
    """Return a scene's `evidence`: the timeline's rows. The word rows also drive the words over the video."""
    lanes = result.rows
    content_words = [lane for lane in lanes if lane.kind == "word" and not lane.minor]
    strongest_words = sorted(content_words, key=lambda lane: -max(lane.scores, default=0))[:MAX_WORD_ROWS]
    colors = dict(zip((lane.name for lane in content_words), cycle(OUTLINE_COLORS)))
    compared_lanes = {(lane.kind, lane.name): lane for lane in compared.rows} if compared else {}

    def build_row(lane: Lane) -> Scene:
        series: list[Scene] = [{"scores": lane.scores}] if lane.scores else []
        if compared and series and (other := compared_lanes.get((lane.kind, lane.name))) and other.scores:
            samples = {} if compared.times == result.times else {"times": compared.times, "edges": compared.edges}
            series.append({"scores": other.scores} | samples)
        is_extra_word = lane.kind == "word" and lane not in strongest_words
        return {
            "kind": lane.kind,
            "name": lane.name,
            "group": ROW_GROUPS.get(lane.kind),
            "series": series,
            "segments": [_describe_segment(result, segment) for segment in lane.segments],
            "minor": lane.minor,
            "color": colors.get(lane.name) if lane.kind == "word" else None,
            "folded": lane.minor or is_extra_word or (lane.kind == "phrase" and bool(content_words)),
        }

    return {
        "times": result.times,
        "edges": result.edges,
        "rows": [build_row(lane) for lane in lanes],
        "models": [result.model, compared.model] if compared else None,
        "lit": MATCH_THRESHOLD,
    }


def pack_maps(maps: WordMaps) -> dict[str, Scene]:
    """Encode one sample's maps in base64, one byte per cell. Maps that are zero everywhere are omitted."""
    grids = {}
    for word, values in maps.items():
        image = Image.fromarray((np.nan_to_num(np.asarray(values, float)).clip(0, 1) * 255).round().astype(np.uint8))
        image.thumbnail((MAX_MAP_SIDE_CELLS, MAX_MAP_SIDE_CELLS))
        if image.getbbox():
            grids[word] = {"width": image.width, "cells": b64encode(image.tobytes()).decode()}
    return grids


def get_visible_maps(result: Result, where: Callable[[str, float], WordMaps]) -> list[Scene]:
    """Return a scene's `maps`. `where(query, seconds)` is called only for samples in which some word is visible."""
    visible = {index for word in result.words for index, score in enumerate(word.scores) if score >= MATCH_THRESHOLD}
    return [pack_maps(where(result.query, time)) if index in visible else {} for index, time in enumerate(result.times)]


def build_filmstrip(times: Iterable[float], thumbnails: Iterable[bytes]) -> list[Scene]:
    """Return a scene's `frames`, given a JPEG thumbnail for each of `times`."""
    return [{"time": float(time), "url": to_jpeg_url(jpeg)} for time, jpeg in zip(times, thumbnails, strict=True)]


def read_filmstrip(path: Path, duration: float, count: int = FILMSTRIP_FRAME_COUNT) -> list[Scene]:
    """Return a scene's `frames` for a video that has no index, by decoding about `count` frames at most."""
    with open_video(path, FILMSTRIP_SHORT_SIDE_PIXELS, max(duration / count, 1)) as video:
        frames = sorted(video, key=lambda frame: frame.time)
    return build_filmstrip((frame.time for frame in frames), (to_jpeg(frame.pixels) for frame in frames))


def to_jpeg(pixels: np.ndarray) -> bytes:
    Image.fromarray(pixels).save(jpeg := BytesIO(), "JPEG")
    return jpeg.getvalue()


def to_jpeg_url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{b64encode(jpeg).decode()}"


def _describe_segment(result: Result, segment: Segment) -> Scene:
    labels = {
        "span": wording.format_span(segment),
        "percent": wording.format_percent(segment.score),
        "likelihood": wording.get_likelihood_label(segment.score),
        "detail": wording.format_segment_detail(result, segment),
        "source": "" if segment.source == "visual" else wording.SOURCE_LABELS.get(segment.source),
    }
    return asdict(segment) | {"labels": labels}
