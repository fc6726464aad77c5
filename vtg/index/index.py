"""The index of a video: the features of its sampled frames, with their times."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from vtg.errors import DataError
from vtg.index.archive import make_damage_error, read_archive, write_archive
from vtg.index.regions import Regions
from vtg.ocr.screen_text import ScreenText
from vtg.speech.transcript import Transcript
from vtg.video.cuts import MIN_CUT_STRENGTH

FORMAT_VERSION = 1
TEXT_FIELDS = ("backbone", "revision", "recipe")
ARRAY_FIELDS = ("times", "edges", "features", "motion", "coarse", "cuts", "miniatures")
# For each nested field, the prefix of its arrays' names and its type.
NESTED_FIELDS: dict[str, tuple[str, Any]] = {
    "regions": ("region_", Regions),
    "speech": ("speech_", Transcript),
    "ocr": ("ocr_", ScreenText),
}


@dataclass(frozen=True, eq=False)
class Index:
    """The T samples of one video. Pickles store the fields by position, so a new field goes last, with a default."""

    times: np.ndarray  # (T,) seconds, ascending
    edges: np.ndarray  # (T + 1,) sample i covers edges[i] to edges[i + 1]; the last edge is the duration
    features: np.ndarray  # (T, D) float32, unit length
    backbone: str | None = None  # None for features that another program extracted
    thumbnails: tuple[bytes, ...] = ()  # one JPEG for each sample, or none
    warnings: tuple[str, ...] = ()
    progress: float = 1.0  # below 1 for a partial index
    revision: str | None = None  # of the backbone
    recipe: str | None = None  # the precision and preprocessing of the image tower
    regions: Regions | None = None
    motion: np.ndarray | None = None  # (T - 1, G, G) uint8: each grid cell's change between consecutive samples
    speech: Transcript | None = None
    coarse: np.ndarray | None = None  # (T,) bool: the samples of the coarse pass; None if there are none
    cuts: np.ndarray | None = None  # (N, 2) time and strength, to compute `edges` when samples are added
    miniatures: np.ndarray | None = None  # (T, S, S, 3) uint8, to compute `motion` when samples are added
    ocr: ScreenText | None = None

    def __post_init__(self) -> None:
        if self.features.ndim != 2 or not 0 < len(self.features) == len(self.times) == len(self.edges) - 1:
            raise ValueError(f"{len(self.times)} times do not fit features of shape {self.features.shape}")

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @property
    def duration(self) -> float:
        return float(self.edges[-1])

    @property
    def complete(self) -> bool:
        return self.progress == 1

    def sample_at(self, seconds: float) -> int:
        """Return the position of the sample that covers the time `seconds`."""
        return int(np.searchsorted(self.edges[1:-1], seconds, "right"))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the index to `path` as an .npz file."""
        write_archive(Path(path), self.to_arrays())

    @classmethod
    def load(cls, path: str | PathLike[str], *, thumbnails: bool = True) -> "Index":
        """Read a file that `save` wrote, skipping its JPEGs if `thumbnails` is false. Raises `DataError`."""
        path = Path(path)
        arrays = read_archive(path, exclude=() if thumbnails else ["thumbnails"])
        try:
            if (version := arrays["format_version"]) == FORMAT_VERSION:
                return cls.from_arrays(arrays)
        except (LookupError, TypeError, ValueError) as error:
            raise make_damage_error(path) from error
        raise DataError(f"{path.name} has format version {version}; this vtg reads {FORMAT_VERSION}. Upgrade vtg.")

    def to_arrays(self) -> dict[str, Any]:
        arrays: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "thumbnails": np.frombuffer(b"".join(self.thumbnails), np.uint8),
            "thumbnail_ends": np.cumsum([0, *map(len, self.thumbnails)]),
            "warnings": np.array(self.warnings, str),
        }
        arrays |= {name: value for name in (*TEXT_FIELDS, *ARRAY_FIELDS) if (value := getattr(self, name)) is not None}
        for name, (prefix, _) in NESTED_FIELDS.items():
            if (nested := getattr(self, name)) is not None:
                arrays |= {prefix + key: array for key, array in nested.to_arrays().items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Index":
        values: dict[str, Any] = {name: arrays[name] for name in ARRAY_FIELDS if name in arrays}
        values |= {name: str(arrays.get(name, "")) or None for name in TEXT_FIELDS}
        for name, (prefix, nested_type) in NESTED_FIELDS.items():
            if nested := {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}:
                values[name] = nested_type.from_arrays(nested)
        if "thumbnails" in arrays:
            jpegs = np.split(arrays["thumbnails"], arrays["thumbnail_ends"])[1:-1]
            values["thumbnails"] = tuple(jpeg.tobytes() for jpeg in jpegs)
        return cls(warnings=tuple(arrays["warnings"].tolist()), **values)


def compute_edges(times: np.ndarray, duration: float, cuts: np.ndarray | None = None) -> np.ndarray:
    """Return the `(T + 1,)` boundaries between samples, in seconds.

    The boundary between two of `times` is the strongest of `cuts` (rows of time and strength) there, or the midpoint.
    """
    edges = np.concatenate([[0], (times[:-1] + times[1:]) / 2, [max(duration, times[-1])]])
    if cuts is not None:
        cuts = cuts[cuts[:, 1] >= MIN_CUT_STRENGTH]
        for time in cuts[np.argsort(cuts[:, 1], kind="stable"), 0]:
            if 0 < (gap := np.searchsorted(times, time)) < len(times):
                edges[gap] = time
    return edges
