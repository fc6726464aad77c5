"""Converts a decoded frame to what a player displays: upright, with square pixels, in SDR."""

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image, ImageOps

from vtg.video.hdr import HDR_CURVES, tone_map
from vtg.video.source import Source

MAX_ASPECT_RATIO = 4  # a more elongated frame is downscaled further
PIXEL_ASPECTS = (1 / 8, 8)
ROUNDING_PIXELS = 2  # of a side, which an encoder needs even


class FrameConverter:
    """Converts one video's frames. It keeps its scaler, which is slow to create."""

    def __init__(self, source: Source, first: av.VideoFrame, short_side: float) -> None:
        self.short_side = short_side
        self.source = source
        self.scaler = VideoReformatter()
        # Read once only: PyAV's side data keeps its frame alive until garbage collection.
        stored = first.side_data.get("DISPLAYMATRIX")
        self.matrix = np.frombuffer(bytes(stored), np.int32).reshape(3, 3)[:2, :2] / 2**16 if stored else np.eye(2)
        self.is_transposed = abs(self.matrix[0, 1]) > abs(self.matrix[0, 0])

    @property
    def pixel_aspect(self) -> float:
        """The ratio of the frames now being decoded. A broadcast can change it between programmes."""
        ratio = self.source.container_pixel_aspect or self.source.decoder.sample_aspect_ratio or 1
        return float(np.clip(float(ratio), *PIXEL_ASPECTS))

    def get_size(self, frame: av.VideoFrame, multiple: int = 1) -> tuple[int, int]:
        """Return the display width and height, downscaled to `short_side` and rounded to `multiple`."""
        sides = np.array([frame.width * self.pixel_aspect, frame.height])
        sides *= min(1, self.short_side / sides.min(), MAX_ASPECT_RATIO * self.short_side / sides.max())
        width, height = (max(round(side / multiple), 1) * multiple for side in sides)
        return (height, width) if self.is_transposed else (width, height)

    def is_plain(self, frame: av.VideoFrame, size: tuple[int, int]) -> bool:
        """Return whether `frame` needs no conversion other than scaling to `size`."""
        upright = not self.is_transposed and bool(self.matrix.diagonal().min() > 0)
        return upright and frame.color_trc not in HDR_CURVES and _has_same_aspect(self.get_size(frame), size)

    def to_pixels(self, frame: av.VideoFrame, size: tuple[int, int] | None = None) -> np.ndarray:
        """Return `(H, W, 3)` uint8 RGB, letterboxed to `size` if that is given."""
        native_size = self.get_size(frame)
        if size and not _has_same_aspect(native_size, size):
            return pad_to_size(self.to_pixels(frame), size)
        width, height = size or native_size
        if self.is_transposed:
            width, height = height, width
        pixels = self.scaler.reformat(frame, width, height, "rgb24", interpolation="AREA", threads=1).to_ndarray()
        if frame.color_trc in HDR_CURVES:
            pixels = tone_map(pixels, frame.color_trc)
        # The matrix maps a stored (x, y) to the displayed one, so it covers reflections as well as rotations.
        (xx, xy), (yx, yy) = self.matrix
        if self.is_transposed:
            pixels, xx, yy = pixels.swapaxes(0, 1), yx, xy
        return np.array(pixels[:: -1 if yy < 0 else 1, :: -1 if xx < 0 else 1], order="C")


def pad_to_size(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Return `pixels` scaled and letterboxed to `size`, a width and a height."""
    return pixels if pixels.shape[1::-1] == size else np.array(ImageOps.pad(Image.fromarray(pixels), size))


def _has_same_aspect(one: tuple[int, int], other: tuple[int, int]) -> bool:
    return abs(one[0] * other[1] - one[1] * other[0]) <= ROUNDING_PIXELS * max(*one, *other)
