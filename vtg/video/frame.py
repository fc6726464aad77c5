"""The values that the video reader returns."""

import math
from dataclasses import dataclass

import numpy as np

from vtg.errors import VideoError


@dataclass(frozen=True, eq=False)
class Frame:
    time: float  # seconds on the clock that a player shows; the frame is on screen then
    pixels: np.ndarray  # (H, W, 3) uint8 RGB, upright

    def __post_init__(self) -> None:
        if not 0 <= self.time < math.inf:
            raise VideoError(f"A frame's time is {self.time}. Give seconds from the start of the video.")
        if self.pixels.dtype != np.uint8 or self.pixels.shape[2:] != (3,) or not self.pixels.size:
            raise VideoError(
                f"A frame's pixels are {self.pixels.dtype} of shape {self.pixels.shape}. "
                "Give uint8 RGB of shape (height, width, 3)."
            )


@dataclass(frozen=True)
class VideoInfo:
    duration: float  # seconds, from the packets and not from the header
    width: int  # as shown: upright, in square pixels
    height: int
    codec: str
    has_audio: bool
    needs_copy: bool  # browsers would not play the file, or would play it on another clock
    warnings: tuple[str, ...] = ()
