"""Clips as a timeline that refers to the original files: a CMX 3600 EDL, or Final Cut Pro 7 XML."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

import regex

from vtg.common.files import write_atomically
from vtg.common.text import sanitize_text
from vtg.errors import InputError
from vtg.export import TIMELINE_SUFFIXES, check_suffix
from vtg.export.reel import Clip, add_handles
from vtg.export.timecode import FrameRate, MediaInfo, read_media_info

RECORD_START = "01:00:00:00"  # the convention for the start of a programme
MAX_EDL_EVENTS = 999
MAX_EDL_TITLE_LENGTH = 70

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Event:
    """One clip on the timeline. Each range holds frame indices."""

    clip: Clip
    media: MediaInfo
    source_frames: range  # at the file's rate, from its first frame
    conformed_frames: range  # the same at the sequence's rate
    record_frames: range  # at the sequence's rate, from its start

    @property
    def path(self) -> Path:
        return Path(self.clip.file_name) if self.clip.file_name else Path(self.clip.video).resolve()


def write_timeline(clips: Sequence[Clip], out: str | PathLike[str], *, handles: float = 0, title: str = "vtg") -> None:
    """Write `clips`, in the given order, as a sequence named `title`.

    `out` is an .edl or .xml file. Each clip is extended by `handles` seconds at both ends. The sequence has the highest
    frame rate among the files.
    """
    format_events = _format_edl if check_suffix(out, TIMELINE_SUFFIXES, "A timeline") == ".edl" else _format_xml
    clips = add_handles(clips, handles)
    media_by_video = {video: read_media_info(Path(video)) for video in dict.fromkeys(clip.video for clip in clips)}
    rate = max((media.rate for media in media_by_video.values()), key=lambda rate: rate.frames_per_second)
    events, record_in = [], 0
    for clip in clips:
        media = media_by_video[clip.video]
        frames_per_second = media.rate.frames_per_second
        source_in = min(round(clip.start * frames_per_second), media.frame_count - 1)
        source_out = max(round(clip.end * frames_per_second), source_in + 1)
        ratio = rate.frames_per_second / frames_per_second
        conformed = range(math.ceil(source_in * ratio), math.ceil(source_out * ratio))  # no frame before `source_in`
        record = range(record_in, record_in + len(conformed))
        events.append(_Event(clip, media, range(source_in, source_out), conformed, record))
        record_in = record.stop
    text = format_events(events, rate, sanitize_text(title))
    with write_atomically(Path(out)) as temporary_path:
        temporary_path.write_bytes(text.encode())


def _format_path(path: Path | str) -> str:
    """Replace the characters that would end an EDL's line or invalidate XML. Spaces are part of a file's name."""
    return regex.sub(r"[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Noncharacter_Code_Point}]", "?", str(path))


def _format_edl(events: Sequence[_Event], rate: FrameRate, title: str) -> str:
    if len(events) > MAX_EDL_EVENTS:
        raise InputError(f"There are {len(events):,} clips, and an EDL holds {MAX_EDL_EVENTS}. Write an .xml timeline.")
    if len({event.media.rate.frames_per_second for event in events}) > 1:
        logger.warning("The videos have different frame rates, which an EDL cannot state. Prefer an .xml timeline.")
    lines = [f"TITLE: {title[:MAX_EDL_TITLE_LENGTH]}", _format_frame_code_mode(rate)]
    previous_rate, record_start = rate, rate.parse_timecode(RECORD_START)
    for number, event in enumerate(events, start=1):
        media, source, record = event.media, event.source_frames, event.record_frames
        timecodes = [media.rate.format_timecode(media.start_frame + frame) for frame in (source.start, source.stop)]
        timecodes += [rate.format_timecode(record_start + frame) for frame in (record.start, record.stop)]
        channels = {0: "V", 1: "B"}.get(media.channel_count, "AA/V")
        lines.append("")
        if media.rate.is_drop_frame != previous_rate.is_drop_frame:
            lines.append(_format_frame_code_mode(previous_rate := media.rate))
        lines.append(f"{number:03}  AX       {channels:<5} C        {' '.join(timecodes)}")
        lines += [f"* FROM CLIP NAME: {_format_path(event.path.name)}", f"* FROM CLIP: {_format_path(event.path)}"]
        if event.clip.label:
            lines.append(f"* COMMENT: {sanitize_text(event.clip.label)}")
    return "\r\n".join([*lines, ""])


def _format_frame_code_mode(rate: FrameRate) -> str:
    return "FCM: DROP FRAME" if rate.is_drop_frame else "FCM: NON-DROP FRAME"


def _format_xml(events: Sequence[_Event], rate: FrameRate, title: str) -> str:
    largest = max((event.media for event in events), key=lambda media: media.width * media.height)
    video_track, *audio_tracks = _build_tracks(events, rate)
    frame_format = {"rate": _describe_rate(rate), "width": largest.width, "height": largest.height}
    sequence = {
        "name": title,
        "duration": events[-1].record_frames.stop,
        "rate": _describe_rate(rate),
        "timecode": _describe_timecode(rate, rate.parse_timecode(RECORD_START)),
        "media": {
            "video": {"format": {"samplecharacteristics": frame_format}, "track": video_track},
            "audio": {"track": audio_tracks},
        },
    }
    root = _build_element("xmeml", {"@version": "4", "sequence": sequence})
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE xmeml>\n{ElementTree.tostring(root, "unicode")}\n'


def _build_tracks(events: Sequence[_Event], rate: FrameRate) -> Iterator[dict[str, Any]]:
    """Yield the video track, which is number 0, and then a track for each audio channel."""
    file_ids: dict[Path, str] = {}
    for track in range(1 + max(event.media.channel_count for event in events)):
        items = []
        for number, event in enumerate(events, start=1):
            media = event.media
            if track > media.channel_count:
                continue
            definition = {} if event.path in file_ids else _describe_file(event)  # later items refer to it by its id
            item = {
                "@id": f"clip-{number}-{track}",
                "name": _format_path(event.path.name),
                "duration": math.ceil(media.frame_count * rate.frames_per_second / media.rate.frames_per_second),
                "rate": _describe_rate(rate),
                "start": event.record_frames.start,
                "end": event.record_frames.stop,
                "in": event.conformed_frames.start,
                "out": event.conformed_frames.stop,
                "file": {"@id": file_ids.setdefault(event.path, f"file-{len(file_ids) + 1}"), **definition},
                "sourcetrack": {"mediatype": "audio" if track else "video", "trackindex": track or 1},
                "link": [{"linkclipref": f"clip-{number}-{other}"} for other in range(1 + media.channel_count)],
                "comments": {"mastercomment1": sanitize_text(event.clip.label)},
            }
            items.append(item)
        yield {"clipitem": items}


def _describe_file(event: _Event) -> dict[str, Any]:
    media, path = event.media, event.path
    streams: dict[str, Any] = {"video": {"samplecharacteristics": {"width": media.width, "height": media.height}}}
    if media.channel_count:
        streams["audio"] = {"channelcount": media.channel_count}
    return {
        "name": _format_path(path.name),
        "pathurl": path.as_uri() if path.is_absolute() else quote(path.name, errors="replace"),
        "rate": _describe_rate(media.rate),
        "duration": media.frame_count,
        "timecode": _describe_timecode(media.rate, media.start_frame),
        "media": streams,
    }


def _describe_rate(rate: FrameRate) -> dict[str, Any]:
    return {"timebase": rate.timebase, "ntsc": "TRUE" if rate.is_ntsc else "FALSE"}


def _describe_timecode(rate: FrameRate, frame_index: int) -> dict[str, Any]:
    return {
        "rate": _describe_rate(rate),
        "string": rate.format_timecode(frame_index),
        "frame": frame_index,
        "displayformat": "DF" if rate.is_drop_frame else "NDF",
    }


def _build_element(tag: str, content: Any) -> ElementTree.Element:
    """Convert nested dictionaries to XML. A key that starts with "@" is an attribute, and a list repeats its key."""
    element = ElementTree.Element(tag)
    if not isinstance(content, dict):
        element.text = str(content)
        return element
    for key, value in content.items():
        if key.startswith("@"):
            element.set(key[1:], value)
        else:
            element.extend([_build_element(key, item) for item in (value if isinstance(value, list) else [value])])
    return element
