"""Clips of one video or of several, and the reel that joins them."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from vtg.errors import InputError
from vtg.video import probe
from vtg.video.writer import Span, check_span, write_spans


@dataclass(frozen=True)
class Clip:
    """The seconds from `start` to `end` of the file `video`."""

    video: str | PathLike[str]
    start: float
    end: float
    label: str = ""  # such as the query; a timeline shows it as a comment
    file_name: str = ""  # for a stored copy: the original's name, which a timeline holds in place of the path


def write_reel(
    clips: Sequence[Clip], out: str | PathLike[str], *, handles: float = 0, cancel: threading.Event | None = None
) -> None:
    """Join `clips`, in the given order and with their sound, into the MP4 file `out`.

    Each is extended by `handles` seconds at both ends. Setting `cancel` stops the work.
    """
    spans = [Span(Path(clip.video), clip.start, clip.end) for clip in add_handles(clips, handles)]
    write_spans(spans, out, cancel=cancel)


def add_handles(clips: Sequence[Clip], handles: float) -> list[Clip]:
    """Extend each clip by `handles` seconds within its video, and merge neighbours of one label that then overlap."""
    if not clips:
        raise InputError("There are no matches to export.")
    if not 0 <= handles < math.inf:
        raise InputError(f"handles is {handles}. Give a number of seconds from 0 up.")
    durations = {video: probe(video).duration for video in dict.fromkeys(clip.video for clip in clips)}
    extended: list[Clip] = []
    for clip in clips:
        duration = durations[clip.video]
        check_span(Span(Path(clip.video), clip.start, clip.end), duration)
        start, end = max(clip.start - handles, 0), min(clip.end + handles, duration)
        previous = extended[-1] if extended else None
        is_same_source = previous and (previous.video, previous.label) == (clip.video, clip.label)
        if previous and is_same_source and start < previous.end and end > previous.start:
            extended[-1] = replace(previous, start=min(start, previous.start), end=max(end, previous.end))
        else:
            extended.append(replace(clip, start=start, end=end))
    return extended
