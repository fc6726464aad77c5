"""The jobs that read a video in the worker process."""

import math
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import av
import numpy as np

from vtg import limits
from vtg.errors import VideoError
from vtg.video.browsers import is_browser_playable
from vtg.video.conversion import FrameConverter
from vtg.video.cuts import CutDetector, find_unsampled_shots, select_cuts
from vtg.video.decode import NumberedFrames, PacketSelection, decode_frames, map_chunks
from vtg.video.frame import Frame, VideoInfo
from vtg.video.plan import Pass, plan_passes
from vtg.video.source import Source, get_file_version
from vtg.video.timeline import SPLICED_FORMATS, Timeline, build_timeline
from vtg.video.worker_process import make_timeout_error

MAX_SUBSTITUTE_SECONDS = 0.25  # some packets decode to no frame, so a neighbour this close is used instead
KEY_FRAMES_TRIED = 100
# Warnings never name the file, because an index is shared by all files with the same content.
DAMAGE_WARNING = "The video is damaged in places, so the answer may miss something."


def read_info(path: Path) -> Iterator[VideoInfo]:
    yield scan_video(path)[0]


def read_samples(path: Path, short_side: int, max_gap_seconds: float, adaptive: bool) -> Iterator[Any]:
    """Yield the `Frame` of each sample, and dictionaries of updated `FrameReader` attributes, starting with one."""
    sampler = _Sampler(path, short_side)
    info, timeline = sampler.info, sampler.timeline
    passes = plan_passes(timeline, info.width * info.height, max_gap_seconds, adaptive=adaptive)
    if sum(planned.cpu_seconds for planned in passes) > limits.MAX_DECODE_SECONDS:
        raise make_timeout_error(path)
    sample_count = sum(len(planned.times) for planned in passes)
    yield {"info": info, "duration": info.duration, "warnings": info.warnings, "sample_count": sample_count}

    detector = CutDetector(timeline)
    yield from sampler.read_passes(passes, detector)
    strengths = detector.compute_strengths()
    if adaptive and len(shots := find_unsampled_shots(timeline, strengths, np.sort(sampler.decoded_times))):
        yield {"sample_count": (sample_count := sample_count + len(shots))}
        yield from sampler.read_passes([Pass(shots, timeline.find_frames_at(shots))])
    if not sampler.decoded_times:
        raise _make_undecodable_error(path)
    warnings = info.warnings or ((DAMAGE_WARNING,) if sampler.damaged else ())
    if lost_count := sample_count - len(sampler.decoded_times):
        warnings = (*timeline.warnings, f"{DAMAGE_WARNING} {lost_count} of {sample_count} sampled frames were lost.")
    yield {"warnings": warnings, "cuts": select_cuts(timeline, strengths, np.sort(sampler.decoded_times))}


def read_samples_at(path: Path, short_side: int, times: np.ndarray) -> Iterator[Frame]:
    """Yield the frames on screen at ascending `times`, except damaged ones."""
    sampler = _Sampler(path, short_side)
    yield from sampler.read_passes([Pass(times, sampler.timeline.find_frames_at(times))])


def scan_video(path: Path) -> tuple[VideoInfo, Timeline]:
    """Read every packet of `path`. The latest result is cached, because consecutive jobs often read the same file."""
    return _scan_version(path, (get_file_version(path), *limits.get_limits().values()))


@lru_cache(1)
def _scan_version(path: Path, _version: object) -> tuple[VideoInfo, Timeline]:
    with Source(path) as source:
        with source.capture_errors() as errors:
            timeline = build_timeline(source)
        # A broadcast that was recorded from the middle of a group of pictures logs errors too.
        damaged = source.damaged or (errors and source.format not in SPLICED_FORMATS)
        has_audio, needs_copy = bool(source.audio), not is_browser_playable(source)
    keys = np.unique(timeline.key_of)[:KEY_FRAMES_TRIED]
    size = find_first_frame_size(path, timeline, keys[:1])
    if not (size := size or find_first_frame_size(path, timeline, np.flatnonzero(timeline.key_of <= keys[-1]))):
        raise _make_undecodable_error(path)
    warnings = timeline.warnings or ((DAMAGE_WARNING,) if damaged else ())
    return VideoInfo(timeline.duration, *size, source.codec, has_audio, needs_copy, warnings), timeline


def find_first_frame_size(
    path: Path, timeline: Timeline, frames: np.ndarray, short_side: float = math.inf, multiple: int = 1
) -> tuple[int, int] | None:
    """Return the display size of the first of `frames` that decodes. Raises if a frame is over the pixel limit."""
    with Source(path) as source, source.capture_errors():
        decoded = next(decode_frames(source, timeline, frames), None)
        size = decoded and FrameConverter(source, decoded[1], short_side).get_size(decoded[1], multiple)
    return size


class _Sampler:
    """Decodes passes over one file, and records which sample times were decoded."""

    def __init__(self, path: Path, short_side: int) -> None:
        self.path, self.short_side = path, short_side
        self.info, self.timeline = scan_video(path)
        self.decoded_times: list[float] = []
        self.damaged = False

    def read_passes(self, passes: list[Pass], detector: CutDetector | None = None) -> Iterator[Frame]:
        timeline = self.timeline
        for planned in passes:
            yield from _prioritize_frames(self._read_pass(planned, detector), planned.priority_times)
        planned_times = np.concatenate([planned.times for planned in passes])
        if len(missing := np.setdiff1d(planned_times, self.decoded_times)):
            # Some streams flag frames as key frames that are not. Retry from the last key frame that worked.
            decoded = np.sort(self.decoded_times)
            starts = np.append(0, timeline.start_of[timeline.find_frames_at(decoded)])[
                np.searchsorted(decoded, missing)
            ]
            yield from self._read_pass(Pass(missing, timeline.find_frames_at(missing)), detector, starts)
        if len(lost := np.setdiff1d(missing, self.decoded_times)):  # raise if the pixel limit is the cause
            find_first_frame_size(self.path, timeline, timeline.key_of[timeline.find_frames_at(lost[-1:])])

    def _read_pass(
        self, planned: Pass, detector: CutDetector | None, starts: np.ndarray | None = None
    ) -> Iterator[Frame]:
        timeline = self.timeline
        sample_packets = timeline.packet_of[timeline.find_frames_at(planned.times)]

        def convert_chunk(source: Source, frames: NumberedFrames, packets: range) -> Iterator[Frame]:
            times = planned.times[(packets.start <= sample_packets) & (sample_packets < packets.stop)]
            converter = converted = None
            for time, frame in _match_frames(detector.observe_frames(frames) if detector else frames, timeline, times):
                converter = converter or FrameConverter(source, frame, self.short_side)
                if frame is not converted:
                    pixels, converted = converter.to_pixels(frame), frame
                yield Frame(time, pixels)

        scale = min(self.short_side / min(self.info.width, self.info.height), 1)
        frame_bytes = 3 * self.info.width * self.info.height * scale**2
        output_bytes = frame_bytes * np.bincount(sample_packets, minlength=len(timeline.sizes))
        with Source(self.path) as source:
            selection = PacketSelection(source, timeline, planned.frames, starts)
            if starts is None:
                samples = map_chunks(source, selection, convert_chunk, output_bytes)
            else:  # the key frames are unreliable, so chunks are not independent
                frames = selection.decode_packets(source, selection.read_packets(source))
                samples = convert_chunk(source, frames, range(len(timeline.sizes)))
            for sample in samples:
                self.decoded_times.append(sample.time)
                yield sample
            self.damaged |= source.damaged


def _prioritize_frames(frames: Iterator[Frame], priority_times: tuple[float, ...]) -> Iterator[Frame]:
    """Yield ascending `frames`, delaying the others until those at `priority_times` have been yielded."""
    delayed = []
    for frame in frames:
        if frame.time in priority_times:
            yield frame
        else:
            delayed.append(frame)
        if frame.time >= max(priority_times, default=0):
            yield from delayed
            delayed.clear()
    yield from delayed


def _match_frames(
    frames: NumberedFrames, timeline: Timeline, times: np.ndarray
) -> Iterator[tuple[float, av.VideoFrame]]:
    """Yield each of the ascending `times` with the frame on screen then, or with a close substitute."""
    pending = deque(zip(times.tolist(), timeline.find_frames_at(times).tolist(), strict=True))
    recent: list[tuple[int, av.VideoFrame]] = []

    def match_until(last_number: float) -> Iterator[tuple[float, av.VideoFrame]]:
        while pending and pending[0][1] <= last_number:
            time, expected = pending.popleft()
            errors = [abs(timeline.times[number] - timeline.times[expected]) for number, _ in recent]
            if errors and min(errors) <= MAX_SUBSTITUTE_SECONDS:
                yield time, recent[np.argmin(errors)][1]

    for number, frame in frames:
        recent = [*recent[-1:], (number, frame)]
        yield from match_until(number)
    yield from match_until(math.inf)


def _make_undecodable_error(path: Path) -> VideoError:
    return VideoError(f"{path.name} is damaged or encrypted: no frame of it can be decoded. Copy or export it again.")
