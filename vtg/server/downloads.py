"""The files that the page offers, each written from exactly what the page shows."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from vtg import export
from vtg.errors import InputError
from vtg.index import Index
from vtg.result import Result, Segment
from vtg.server.jobs import Job
from vtg.server.service import VideoService
from vtg.server.store import StoredVideo
from vtg.video import write_clip

if TYPE_CHECKING:
    from vtg.answer.interactions import Interactions
    from vtg.export.maps import Where

LONG_EXPORT_SECONDS = 60
MIN_RESERVED_BYTES_PER_SECOND = 1_000_000


@dataclass(frozen=True)
class DownloadKind:
    label: str
    hint: str
    suffix: str
    requires: Literal["segment", "matches", "interactions", None] = None


DOWNLOAD_KINDS = {
    "clip": DownloadKind("Clip", "The chosen segment as an MP4, with its sound", ".mp4", "segment"),
    "overlay": DownloadKind("Overlay", "That clip with the words and the timeline", "-overlay.mp4", "segment"),
    "png": DownloadKind("PNG", "A figure: filmstrip, curve and word rows", ".png"),
    "json": DownloadKind("JSON", "The whole result", ".json"),
    "reel": DownloadKind("Reel", "The listed matches joined into one MP4", "-reel.mp4", "matches"),
    "edl": DownloadKind("EDL", "The listed matches as a CMX 3600 cut for an editing program", ".edl", "matches"),
    "xml": DownloadKind("XML", "The same cut as Final Cut Pro 7 XML", ".xml", "matches"),
    "svg": DownloadKind("SVG", "The figure as a vector drawing", ".svg"),
    "csv": DownloadKind("CSV", "The result for a spreadsheet", ".csv"),
    "interactions": DownloadKind("Method data", "The Method view's values as JSON", "-method.json", "interactions"),
    "figure3": DownloadKind("Method figure", "Lines from words to frames, as a PNG", "-method.png", "interactions"),
}


@dataclass(frozen=True)
class ShownAnswer:
    """What the page shows. Each result holds exactly its listed segments."""

    result: Result  # the one that `segment` belongs to
    others: list[Result]  # of the model that it is compared with
    segment: Segment | None  # the chosen one
    index: Index
    where: "Where | None"  # None if outlines are off
    compute_interactions: "Callable[[], Interactions]"


def write_download(service: VideoService, video: StoredVideo, kind: str, shown: ShownAnswer, job: Job) -> Path:
    """Write the file `DOWNLOAD_KINDS[kind]` into `video`'s directory, and return its path."""
    result, segment = shown.result, shown.segment
    requires, suffix = DOWNLOAD_KINDS[kind].requires, DOWNLOAD_KINDS[kind].suffix
    segments = [segment] if requires == "segment" and segment else sorted(result.matches, key=lambda each: each.start)
    if (requires == "segment" and not segment) or (requires == "matches" and not segments):
        raise InputError("There is no segment to save. Search for something else, or add one under “Correct”.")
    clips = [export.Clip(video.path, each.start, each.end, result.query, video.name) for each in segments]
    listed = [each for one in (result, *shown.others) for each in one.segments]
    drawing: dict[str, Any] = {"listed": listed, "others": shown.others, "where": shown.where}

    with ExitStack() as stack:
        if suffix.endswith(".mp4"):
            seconds = sum(clip.end - clip.start for clip in clips)
            job.is_long = lambda: seconds > LONG_EXPORT_SECONDS
            stack.enter_context(service.export_queue.acquire_slot(job))
            source_rate = video.path.stat().st_size / video.duration
            reserved_bytes = round(seconds * max(source_rate, MIN_RESERVED_BYTES_PER_SECOND))
            stack.enter_context(service.store.hold_video(video, reserved_bytes=reserved_bytes))
        shows_segment = requires == "segment" or kind in ("png", "svg")
        name = export.file_stem(result.query, segment if shows_segment else None) + suffix
        path = Path(tempfile.mkdtemp(prefix="download-", dir=video.directory)) / name
        match kind:
            case "clip":
                write_clip(video.path, clips[0].start, clips[0].end, path, cancel=job)
            case "overlay":
                export.write_overlay(video.path, result, segments[0], path, **drawing, cancel=job)
            case "reel":
                export.write_reel(clips, path, cancel=job)
            case "edl" | "xml":
                export.write_timeline(clips, path, title=result.query)
            case "png" | "svg":
                export.write_figure(result, shown.index, path, segment=segment, **drawing)
            case "json":
                export.write_json(result, path, shown.others)
            case "csv":
                export.write_csv([result, *shown.others], path)
            case "interactions":
                export.write_interactions(shown.compute_interactions(), path)
            case "figure3":
                interactions = shown.compute_interactions()
                export.write_interaction_figure(interactions, shown.index, path, result=result, segment=segment)
    return path
