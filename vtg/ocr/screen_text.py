"""Lines of text in a video's frames, each with its interval and bounding box."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from vtg.ocr.matching import LineIndex


@dataclass(frozen=True, eq=False)
class ScreenText:
    """The OCR index of a video. A line that moves or reappears has one entry for each position and interval."""

    lines: tuple[str, ...]
    spans: np.ndarray  # (N, 2) start and end in seconds
    boxes: np.ndarray  # (N, 4) left, top, right, bottom, as fractions of the frame's width and height
    progress: float = 1.0  # the fraction of the video that has been read

    @property
    def complete(self) -> bool:
        return self.progress == 1

    @cached_property
    def line_index(self) -> "LineIndex":
        """The search structure for `lines`, built on first use."""
        from vtg.ocr.matching import LineIndex  # loading an index does not pay for this import

        return LineIndex(self.lines)

    def get_visible_lines(self, seconds: float) -> np.ndarray:
        """Return the indices of the lines that are on screen at `seconds`."""
        return np.flatnonzero((self.spans[:, 0] <= seconds) & (seconds < self.spans[:, 1]))

    def count_characters(self, seconds: float) -> int:
        """Return the number of characters on screen at `seconds`: tens for a subtitle, hundreds for a web page."""
        return sum(len(self.lines[index]) for index in self.get_visible_lines(seconds))

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), (self.lines, self.spans, self.boxes, self.progress)

    def to_arrays(self) -> dict[str, Any]:
        """Return arrays for `numpy.savez`, none of which needs pickling."""
        encoded_lines = np.frombuffer("\n".join(self.lines).encode(), np.uint8)
        return {"lines": encoded_lines, "spans": self.spans, "boxes": self.boxes, "progress": self.progress}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "ScreenText":
        """Invert `to_arrays`."""
        lines = tuple(filter(None, arrays["lines"].tobytes().decode().split("\n")))
        return cls(lines, arrays["spans"], arrays["boxes"], float(arrays["progress"]))
