"""A disk cache for arrays that are slow to derive from a backbone's files."""

import hashlib
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from vtg.common.files import get_cache_directory, write_atomically
from vtg.errors import StorageError

Arrays = dict[str, np.ndarray]

BACKBONES_KEPT = 4


def load_or_compute(name: str, inputs: object, compute: Callable[[], Arrays]) -> Arrays:
    """Return `compute()`, cached under `name` and `repr(inputs)`.

    A corrupt file is a cache miss, and a failed write is ignored. Writes are atomic, so concurrent starts are safe.
    """
    digest = hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]
    path = get_cache_directory() / "backbones" / f"{name}-{digest}.npz"
    # Reading checks each array's CRC. zipfile and NumPy raise many different types for other corruption.
    with suppress(Exception), path.open("rb") as file, np.load(file) as stored:
        return {key: stored[key] for key in stored["keys"].tolist()}
    arrays = compute()
    with suppress(StorageError), write_atomically(path) as temporary_path:
        np.savez(temporary_path, allow_pickle=False, keys=list(arrays), **arrays)
    with suppress(OSError):  # another process may be pruning too
        for old in sorted(path.parent.glob(f"{name}-*.npz"), key=lambda file: -file.stat().st_mtime)[BACKBONES_KEPT:]:
            old.unlink()
    return arrays
