"""The public interface for reading frames with their timestamps."""

from collections.abc import Generator, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from vtg.video import sampling
from vtg.video.frame import Frame, VideoInfo
from vtg.video.worker_process import MAX_READ_AHEAD, Job, run_job

SHORT_SIDE_PIXELS = 224
MAX_GAP_SECONDS = 2.0
READ_AHEAD_BYTES = 40_000_000


class FrameReader:
    """A single-use iterator over a video's samples, in a coarse-to-fine order that depends only on the file.

    `sample_count`, `warnings` and `cuts` are final once iteration ends.
    """

    info: VideoInfo
    duration: float
    sample_count: int  # fewer frames are yielded if the file is damaged
    warnings: tuple[str, ...]

    def __init__(self, messages: Generator[Any, None, None]) -> None:
        self._messages = messages
        self.cuts = np.empty((0, 2))  # time and strength in [0, 1] of the largest change between each two samples
        vars(self).update(next(messages))

    def __iter__(self) -> Iterator[Frame]:
        for message in self._messages:
            if isinstance(message, Frame):
                yield message
            else:
                vars(self).update(message)

    def close(self) -> None:
        self._messages.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_video(
    path: str | PathLike[str],
    short_side: int = SHORT_SIDE_PIXELS,
    max_gap_seconds: float = MAX_GAP_SECONDS,
    *,
    adaptive: bool = True,
) -> FrameReader:
    """Start decoding samples at most `max_gap_seconds` apart, downscaled to `short_side` pixels. Raises `VideoError`.

    Adaptive sampling prefers frames that are cheap to decode, and adds a sample to each detected shot that has none.
    With `adaptive=False` the samples are evenly spaced.
    """
    if short_side < 1 or not max_gap_seconds > 0:
        raise ValueError(f"short_side is {short_side} and max_gap_seconds {max_gap_seconds}; both must be above zero")
    return FrameReader(_run_frame_job(sampling.read_samples, path, short_side, max_gap_seconds, adaptive))


def read_frames_at(path: str | PathLike[str], times: ArrayLike, short_side: int) -> list[Frame]:
    """Return the frames on screen at `times`, in seconds, except damaged ones. Raises `VideoError`."""
    return list(stream_frames_at(path, times, short_side))


def stream_frames_at(path: str | PathLike[str], times: ArrayLike, short_side: int) -> Generator[Frame, None, None]:
    """Yield the frames of `read_frames_at` as they are decoded. Closing the generator cancels decoding."""
    return _run_frame_job(sampling.read_samples_at, path, short_side, np.unique(times))


def probe(path: str | PathLike[str]) -> VideoInfo:
    """Read all of a video's packets and decode its first frame. Raises `VideoError`."""
    [info] = run_job(sampling.read_info, Path(path))
    return info


def decord_frames(reader: Any, max_gap_seconds: float = MAX_GAP_SECONDS) -> Iterator[Frame]:
    """Yield evenly spaced samples of a `decord.VideoReader`, using its own timestamps."""
    spans = reader.get_frame_timestamp(range(len(reader))).astype(float)
    spans -= spans[0, 0]
    count = max(int(np.ceil(spans[-1, 1] / max_gap_seconds - 1e-3)), 1)
    times = (np.arange(count) + 0.5) * spans[-1, 1] / count
    for time, number in zip(times.tolist(), np.searchsorted(spans[:, 0], times + 1e-4, "right") - 1, strict=True):
        yield Frame(time, reader[int(number)].asnumpy())


def _run_frame_job(job: Job, path: str | PathLike[str], short_side: int, *args: Any) -> Generator[Any, None, None]:
    frame_bytes = 3 * short_side * short_side * 16 / 9
    read_ahead = int(np.clip(READ_AHEAD_BYTES / frame_bytes, 2, MAX_READ_AHEAD))
    return run_job(job, Path(path), short_side, *args, read_ahead=read_ahead)
