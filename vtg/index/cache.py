"""The on-disk cache of indexes, with one entry for each combination of video content and settings."""

import hashlib
import math
import os
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vtg.common.files import get_cache_directory, hash_file
from vtg.errors import DataError, StorageError
from vtg.index.archive import Arrays, read_archive, write_archive
from vtg.video.source import get_file_version

MAX_CACHE_BYTES = 1 << 30
CLOCK_TOLERANCE_SECONDS = 2  # the coarsest resolution of modification times, on FAT


@dataclass(frozen=True)
class IndexCache:
    """A directory with LRU eviction. A corrupt entry is a cache miss, and a failed write is ignored."""

    directory: Path = field(default_factory=lambda: get_cache_directory() / "indexes")
    max_bytes: float = MAX_CACHE_BYTES
    max_age_seconds: float = math.inf

    def read_arrays(self, key: str, *, exclude: Collection[str] = ()) -> Arrays | None:
        """Return the arrays stored under `key`, except those named in `exclude`, or None on a miss."""
        path = self.directory / f"{key}.npz"
        with suppress(OSError):  # a read-only cache can still be read
            os.utime(path)
        with suppress(DataError):
            return read_archive(path, exclude=exclude) or None
        return None

    def write_arrays(self, key: str, arrays: Mapping[str, Any]) -> None:
        with suppress(StorageError):
            write_archive(self.directory / f"{key}.npz", arrays)
        self.prune()

    def prune(self, *, keep_since: float = math.inf) -> None:
        """Delete entries beyond `max_bytes` or `max_age_seconds`, except those used since the time `keep_since`."""
        entries = []
        for path in self.directory.glob("*.npz"):
            with suppress(FileNotFoundError):  # another process may be pruning too
                status = path.stat()
                entries.append((status.st_mtime, status.st_size, path))
        total_bytes = 0
        for used_at, size, path in sorted(entries, reverse=True):
            total_bytes += size
            if used_at < keep_since and (total_bytes > self.max_bytes or time.time() - used_at > self.max_age_seconds):
                with suppress(OSError):
                    path.unlink()


class CacheEntry:
    """The arrays that are computed from one video file with one string of `settings`. Raises `VideoError`.

    With `cache=None`, `load` always misses and `save` does nothing. Create the entry before reading the video.
    """

    def __init__(self, cache: IndexCache | None, path: Path, settings: str) -> None:
        self.cache, self.path = cache, path
        self.version = get_file_version(path)
        self.key = _hash_text(f"{self._get_content_hash(cache)} {settings}") if cache else ""

    def load(self, *, exclude: Collection[str] = ()) -> Arrays | None:
        """Return the saved arrays, except those named in `exclude`, or None on a miss."""
        return self.cache.read_arrays(self.key, exclude=exclude) if self.cache else None

    def save(self, arrays: Mapping[str, Any]) -> None:
        """Store `arrays`, unless the file has changed since this entry was created."""
        with suppress(ValueError):  # the file may have been deleted
            if self.cache and get_file_version(self.path) == self.version:
                self.cache.write_arrays(self.key, arrays)

    def _get_content_hash(self, cache: IndexCache) -> str:
        """Return the file's SHA-256, which the cache remembers by path, size and modification time."""
        key = f"hash-{_hash_text(repr((self.path.resolve(), self.version)))}"
        if stored := cache.read_arrays(key):
            return str(stored["sha256"])
        content_hash = hash_file(self.path, "")
        cache.write_arrays(key, {"sha256": content_hash})
        return content_hash


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
