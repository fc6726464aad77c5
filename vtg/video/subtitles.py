"""Timed text from a subtitle file or from a video's own subtitle track."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import av
from av.stream import Disposition
from av.subtitles.stream import SubtitleStream
from av.subtitles.subtitle import AssSubtitle

from vtg.errors import DataError
from vtg.video import worker_process
from vtg.video.source import Source

TEXT_CODECS = ("subrip", "webvtt", "ass", "ssa", "mov_text", "text")
MAX_TEXT_BYTES = 10_000_000  # three hours of speech with a timestamp for each word take a tenth of this
MIN_TELEMETRY_CUES, MIN_TELEMETRY_DIGIT_FRACTION = 3, 0.15  # speech has about 1% digits

_OVERRIDE_TAG = re.compile(r"\{\\[^{}]*\}")


class Cue(NamedTuple):
    start: float
    end: float
    text: str


def parse_timestamp(text: str) -> float:
    """Return the seconds of a time such as "01:02:03,500", "02:03.5", "01:02:03" or "01:02:03:500"."""
    fields = text.replace(",", ".").split(":")
    if len(fields) == 4:
        fields[2:] = [".".join(fields[2:])]
    return sum(float(field) * 60**power for power, field in enumerate(reversed(fields)))


def read_subtitle_file(path: Path) -> list[Cue]:
    """Return the cues of an SRT, WebVTT or ASS file with any extension and encoding. Raises `DataError`."""
    if not path.is_file():
        raise DataError(f"The subtitle file {path.name} does not exist. Check its name and directory.")
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise DataError(
            f"{path.name} is over {MAX_TEXT_BYTES // 10**6} MB, too large for subtitles. Choose a .srt or .vtt."
        )
    [cues] = worker_process.run_job(_parse_file, path)
    return cues


def read_subtitle_track(path: Path) -> list[Cue]:
    """Return the cues of the video's text track that most likely holds its speech, or none if it has no such track."""
    [cues] = worker_process.run_job(_select_track, path)
    return cues


def remove_ass_tags(text: str) -> str:
    """Return `text` without ASS override tags and escapes. pysubs2's `plaintext` does this in quadratic time."""
    return _OVERRIDE_TAG.sub("", text).replace(r"\h", " ").replace(r"\N", "\n").replace(r"\n", "\n")


def _parse_file(path: Path) -> Iterator[list[Cue]]:
    from vtg.video.subtitle_formats import parse_subtitles  # loading an index does not pay for this import

    try:
        cues = parse_subtitles(path.read_bytes())
    except OSError as error:
        raise DataError(f"{path.name} cannot be opened: {error.strerror}. Check the file.") from None
    except ValueError as error:
        raise DataError(f"{path.name} is not valid ASS: {str(error)[:100]}. Export it again.") from None
    if not cues:
        raise DataError(f"{path.name} holds no subtitles with times. Choose an SRT or WebVTT file.")
    yield cues


def _select_track(path: Path) -> Iterator[list[Cue]]:
    with Source(path) as source:
        language = source.audio and source.audio.language
        tracks = [
            stream
            for stream in source.container.streams.subtitles
            if stream.codec_context and stream.codec_context.codec.canonical_name in TEXT_CODECS
            if not stream.disposition & (Disposition.forced | Disposition.comment)  # only signs, or another voice
        ]
        tracks.sort(key=lambda track: (track.language != language, not track.disposition & Disposition.default))
        track_indices = [track.index for track in tracks]
    candidates = (_decode_track(path, index) for index in track_indices)
    yield next((cues for cues in candidates if cues and not _is_telemetry(cues)), [])


def _decode_track(path: Path, stream_index: int) -> list[Cue]:
    cues, byte_count = [], 0
    with Source(path) as source:
        track = source.container.streams[stream_index]
        assert isinstance(track, SubtitleStream)
        time_base = float(track.time_base or 0)
        for packet in source.read_packets(track):
            if (byte_count := byte_count + packet.size) > MAX_TEXT_BYTES:
                raise DataError(f"The subtitle track of {path.name} is too large. Give a subtitle file instead.")
            start = (packet.pts or 0) * time_base - source.origin
            end = start + max(packet.duration or 0, 0) * time_base
            with suppress(av.FFmpegError):  # a damaged cue is skipped
                texts = [part.dialogue for part in track.decode(packet) if isinstance(part, AssSubtitle)]
                cues += [Cue(start, end, remove_ass_tags(text.decode(errors="replace"))) for text in texts]
    return cues


def _is_telemetry(cues: list[Cue]) -> bool:
    """Whether `cues` are the readings or the clock that drones and cameras store as subtitles."""
    text = "".join(cue.text for cue in cues)
    digit_count, letter_count = sum(map(str.isdigit, text)), sum(map(str.isalpha, text))
    return len(cues) >= MIN_TELEMETRY_CUES and digit_count > MIN_TELEMETRY_DIGIT_FRACTION * (digit_count + letter_count)
