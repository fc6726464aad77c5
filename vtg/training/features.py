"""Reading feature files: those that `vtg extract` writes, and plain arrays from other tools."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vtg.common.intervals import MAX_SECONDS, MIN_DURATION_SECONDS
from vtg.common.tables import parse_each
from vtg.errors import DataError
from vtg.index import Index, compute_edges
from vtg.labels.reading import Label, make_file_finder

FEATURE_SUFFIXES = (".npy", ".npz", ".pt")


def group_by_file(labels: Sequence[Label], directory: Path, suffixes: Sequence[str] = ()) -> dict[Path, list[Label]]:
    """Map each file in `directory` to its labels. One `DataError` names every missing file."""
    find_file = make_file_finder(directory, suffixes)
    locations: dict[str, str] = {}
    for label in labels:
        locations.setdefault(label.vid, label.location)
    paths = dict(parse_each(zip(locations.values(), locations, strict=True), lambda _, vid: (vid, find_file(vid))))
    groups: dict[Path, list[Label]] = {}
    for label in labels:
        groups.setdefault(paths[label.vid], []).append(label)
    return groups


def read_features(path: Path, labels: Sequence[Label], step_seconds: float | None = None) -> Index:
    """Read one video's features.

    Rows take their times from the file's `times`, else from `step_seconds`, else from the duration in `labels`.
    Without any of them, or for a malformed file, this raises `DataError`.
    """
    arrays = _load_arrays(path)
    if "format_version" in arrays:
        return Index.load(path, thumbnails=False)
    features = _normalize_features(path, arrays)
    duration = next((label.duration for label in labels if label.duration), None)
    if step_seconds is not None:
        duration = step_seconds * len(features)
        if not MIN_DURATION_SECONDS <= duration <= MAX_SECONDS:
            raise DataError(f"--step is {step_seconds:g}. Give the seconds between two rows of features, such as 0.5.")
    if (times := arrays.get("times")) is not None:
        valid = times.dtype.kind in "fiu" and times.shape == (len(features),) and (times[1:] > times[:-1]).all()
        times = times.astype(float) if valid else times
        if not (valid and 0 <= times[0] <= times[-1] <= MAX_SECONDS):
            raise DataError(f"{path.name} needs one time for each row of features, in ascending seconds.")
        return Index(times, compute_edges(times, duration or times[-1] + np.ptp(times) / len(times) / 2 or 1), features)
    if duration is None:
        raise DataError(
            f"{path.name} has no times and its labels have no duration. "
            "Give the seconds between two rows with --step, or add a duration column to the labels."
        )
    edges = np.linspace(0, duration, len(features) + 1)
    return Index((edges[:-1] + edges[1:]) / 2, edges, features)


def _load_arrays(path: Path) -> dict[str, np.ndarray]:
    """Return the arrays of a NumPy or PyTorch file by name. Neither loader runs code from the file."""
    try:
        if path.suffix.lower() == ".pt":
            import torch  # slow to import, and needed for no other format

            loaded = torch.load(path, "cpu", weights_only=True)
            tensors = loaded if isinstance(loaded, dict) else {"features": loaded}
            return {
                str(key): value.double().numpy(force=True) for key, value in tensors.items() if torch.is_tensor(value)
            }
        with path.open("rb") as file:
            loaded = np.load(file)
            return (
                {"features": loaded}
                if isinstance(loaded, np.ndarray)
                else {key: np.asarray(loaded[key]) for key in loaded}
            )
    except Exception as error:  # damaged zip entries, array headers and pickles each have their own exceptions
        raise DataError(f"{path.name} is damaged or is not an array of numbers. Extract it again.") from error


def _normalize_features(path: Path, arrays: dict[str, np.ndarray]) -> np.ndarray:
    """Return the feature matrix among `arrays` as `(T, D)` float32 with rows of unit length."""
    matrices = [arrays["features"]] if "features" in arrays else [array for array in arrays.values() if array.ndim > 1]
    if len(matrices) != 1:
        raise DataError(f"{path.name} holds {', '.join(arrays) or 'no array'}. Name the right array `features`.")
    shape = matrices[0].shape
    features = matrices[0].squeeze(tuple(axis for axis, size in enumerate(shape) if axis and size == 1))
    if features.ndim != 2 or not features.size or features.dtype.kind not in "fiu":
        raise DataError(f"{path.name} is {features.dtype} of shape {shape}. Save numbers as (time, dimension).")
    features = np.ascontiguousarray(features, np.float32)
    norms = np.linalg.norm(features, axis=1, keepdims=True)
    if not np.isfinite(norms).all() or not norms.any():
        raise DataError(f"{path.name} holds values that are not numbers, or only zeros. Extract it again.")
    # The models treat a row of zeros as padding, so such a row repeats the last nonzero one.
    nonzero = np.flatnonzero(norms)
    rows = nonzero[np.maximum(np.searchsorted(nonzero, np.arange(len(features)), "right") - 1, 0)]
    return features[rows] / norms[rows]
