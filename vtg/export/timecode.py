"""A video's frame rate and SMPTE timecode, as an editing program sees them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np

from vtg.video import worker_process
from vtg.video.sampling import scan_video
from vtg.video.source import Source

NTSC_FACTOR = Fraction(1000, 1001)
NTSC_TIMEBASES = (24, 30, 48, 60, 120)
MAX_RATE_ERROR = 0.1  # between the header's frame rate and that of the timestamps


@dataclass(frozen=True)
class FrameRate:
    timebase: int  # frames in one second of timecode
    is_ntsc: bool = False  # the true rate is 1000/1001 of `timebase`
    is_drop_frame: bool = False

    @property
    def frames_per_second(self) -> Fraction:
        return self.timebase * (NTSC_FACTOR if self.is_ntsc else Fraction(1))

    @property
    def _dropped_count(self) -> int:
        """The frame numbers that are skipped at the start of each minute, except every tenth."""
        return self.timebase // 15 if self.is_drop_frame else 0

    def format_timecode(self, frame_index: int) -> str:
        """Return `frame_index` as HH:MM:SS:FF, or as HH:MM:SS;FF for drop-frame. It wraps after 24 hours."""
        dropped = self._dropped_count
        frames_per_minute = 60 * self.timebase - dropped
        tens_of_minutes, remainder = divmod(frame_index, 10 * frames_per_minute + dropped)
        frame_index += dropped * (9 * tens_of_minutes + max(remainder - dropped, 0) // frames_per_minute)
        seconds, frames = divmod(frame_index, self.timebase)
        separator = ";" if self.is_drop_frame else ":"
        return f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{separator}{frames:02}"

    def parse_timecode(self, timecode: str) -> int:
        """Return the frame index of `timecode`, or 0 if it is malformed."""
        if not (match := re.fullmatch(r"(\d\d):(\d\d):(\d\d)[:;.](\d{2,3})", timecode)):
            return 0
        hours, minutes, seconds, frames = map(int, match.groups())
        minutes += 60 * hours
        return (60 * minutes + seconds) * self.timebase + frames - self._dropped_count * (minutes - minutes // 10)


@dataclass(frozen=True)
class MediaInfo:
    rate: FrameRate
    start_frame: int  # the timecode of the first frame
    frame_count: int
    width: int
    height: int
    channel_count: int  # of all audio streams together


def read_media_info(path: Path) -> MediaInfo:
    [info] = worker_process.run_job(_read_media_info, path)
    return info


def _read_media_info(path: Path) -> Iterator[MediaInfo]:
    info, timeline = scan_video(path)
    with Source(path) as source:
        container = source.container
        tags = [source.video.metadata, container.metadata, *(stream.metadata for stream in container.streams)]
        timecode = next(filter(None, (tag.get("timecode") or tag.get("TIMECODE") for tag in tags)), "")
        frames_per_second = float(source.video.guessed_rate or 0)
        decoders = [stream.cctx for stream in container.streams.audio if stream.cctx]
        channel_count = sum(len(decoder.layout.channels) for decoder in decoders)
    # A variable-rate file's header may state the resolution of its clock, such as 1000.
    intervals = np.diff(np.unique(timeline.times))
    if intervals.size and abs(frames_per_second * np.median(intervals) - 1) > MAX_RATE_ERROR:
        frames_per_second = 1 / float(np.median(intervals))
    timebase = max(round(frames_per_second), 1)
    is_ntsc = timebase in NTSC_TIMEBASES and frames_per_second < timebase * (1 + NTSC_FACTOR) / 2
    rate = FrameRate(timebase, is_ntsc, is_drop_frame=is_ntsc and timebase % 30 == 0 and ";" in timecode)
    frame_count = max(round(info.duration * rate.frames_per_second), 1)
    yield MediaInfo(rate, rate.parse_timecode(timecode), frame_count, info.width, info.height, channel_count)
