"""Text direction, and file names made from queries."""

import unicodedata
from collections.abc import Sequence
from itertools import groupby

import regex

from vtg.result import Segment

MAX_STEM_BYTES = 60
_WINDOWS_DEVICE_NAME = regex.compile(r"con|prn|aux|nul|(com|lpt)\d")


def is_right_to_left(text: str, *, default: bool = False) -> bool:
    """Whether the first letter of `text` is right-to-left, as a browser decides. `default` applies if it has none."""
    directions = map(unicodedata.bidirectional, text)
    return next((direction != "L" for direction in directions if direction in ("L", "R", "AL")), default)


def compute_visual_order(words: Sequence[str], *, right_to_left: bool) -> list[int]:
    """Return the indices of `words` from left to right, on a line whose base direction is `right_to_left`.

    Each run of words keeps its own direction. A word without letters continues the run before it.
    """
    directions = [right_to_left]
    for word in words:
        directions.append(is_right_to_left(word, default=directions[-1]))
    groups = groupby(range(len(words)), lambda index: directions[index + 1])
    runs = [sorted(run, reverse=is_reversed) for is_reversed, run in groups]
    return [index for run in (reversed(runs) if right_to_left else runs) for index in run]


def file_stem(query: str, segment: Segment | None = None) -> str:
    """Return a portable file name, without a suffix, from the letters and digits of `query` and a segment's times."""
    words = regex.findall(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*", unicodedata.normalize("NFKC", query).lower())
    stem = "-".join(words).encode()[:MAX_STEM_BYTES].decode(errors="ignore").rstrip("-")
    if not stem or _WINDOWS_DEVICE_NAME.fullmatch(stem):
        stem = f"{stem}-query".lstrip("-")
    if segment:  # a decimal point would be taken for the start of the suffix
        stem += f"-{segment.start:.1f}s-{segment.end:.1f}s".replace(".0s", "s").replace(".", "_")
    return stem
