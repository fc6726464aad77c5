"""The frames of a figure. They are selected by time, so they need not be the samples that were scored."""

import io
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
from PIL import Image

from vtg.errors import InputError
from vtg.export.scene import Scene, View
from vtg.index import Index, compute_edges
from vtg.result import Segment
from vtg.video import probe, read_frames_at

SHORT_SIDE_PIXELS = 240
MAX_FRAMES = 16

FrameSource = Index | str | PathLike[str] | Sequence[tuple[float, bytes]] | None


class Filmstrip:
    """Reads frames from a video file, or from the JPEG thumbnails of an index or of `(seconds, JPEG)` pairs."""

    def __init__(self, source: FrameSource, duration: float) -> None:
        self.duration = duration
        self.path = Path(source) if isinstance(source, str | PathLike) else None
        self.thumbnails: Sequence[bytes] = ()
        if isinstance(source, Index):
            self.times, self.edges, self.thumbnails = source.times, source.edges, source.thumbnails
        elif source and not isinstance(source, str | PathLike):
            if isinstance(source[0], bytes):
                raise InputError("The thumbnails have no times. Give the index, the video, or (seconds, JPEG) pairs.")
            times, self.thumbnails = zip(*sorted(source), strict=True)
            self.times, self.edges = np.array(times), compute_edges(np.array(times), duration)

    def __bool__(self) -> bool:
        return bool(self.path or self.thumbnails)

    def get_aspect_ratio(self) -> float:
        size = probe(self.path) if self.path else _decode_jpeg(self.thumbnails[0])
        return size.width / size.height

    def read_frames(self, times: Sequence[float]) -> list[tuple[float, Image.Image | None]]:
        """Return the frame for each of `times`, with its actual time. The image is None where the video is damaged."""
        check_frame_times(times, self.duration)
        if self.path:
            frames = read_frames_at(self.path, times, SHORT_SIDE_PIXELS)
            images = {frame.time: Image.fromarray(frame.pixels) for frame in frames}
            return [(time, images.get(time)) for time in times]
        indices = np.searchsorted(self.edges[1:-1], times, side="right")
        return [(float(self.times[index]), _decode_jpeg(self.thumbnails[index])) for index in indices]


def check_frame_times(times: Sequence[float], duration: float) -> None:
    if not 0 < len(times) <= MAX_FRAMES:
        raise InputError(f"A figure shows 1 to {MAX_FRAMES} frames, not {len(times)}.")
    for time in times:
        if not 0 <= time <= duration:
            raise InputError(f"There is no frame at {time:g} s. Give times from 0 to {duration:g}.")


def select_frame_times(scene: Scene, view: View, count: int, chosen: Segment | None) -> list[float]:
    """Return a time for each of `count` equal tiles of `view`.

    It is the sample at the tile's centre, unless the tile holds the peak of `chosen` or of a drawn match.
    """
    (start, end), result = view, scene.result
    tile_seconds = (end - start) / count
    times = start + (np.arange(count) + 0.5) * tile_seconds
    if result.times:  # the word maps belong to the samples
        times = np.asarray(result.times, float)[scene.find_samples(times)]
    matches = [segment for segment in scene.segments if segment in result.matches]
    for segment in [*reversed(matches), chosen]:
        if segment and start <= segment.preview_time <= end:
            times[min(int((segment.preview_time - start) / tile_seconds), count - 1)] = segment.preview_time
    return times.clip(0, result.duration).tolist()


def _decode_jpeg(jpeg: bytes) -> Image.Image:
    return Image.open(io.BytesIO(jpeg)).convert("RGB")
