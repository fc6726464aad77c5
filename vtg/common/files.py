"""The cache directory, file hashes and atomic writes."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vtg.errors import StorageError


def get_cache_directory() -> Path:
    """Return the directory that VTG_CACHE names, creating it if possible."""
    directory = _get_cache_path()
    with suppress(OSError):  # the caller reports the error when it writes, or runs without a cache
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds frames from users' videos
    return directory


def hash_file(path: Path, settings: str) -> str:
    """Return the hexadecimal SHA-256 of `settings` followed by the contents of `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha256(settings.encode())).hexdigest()


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same directory and suffix, which replaces `path` if the block succeeds."""
    temporary_path = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary_path
        temporary_path.replace(path)
    except OSError as error:
        raise _make_write_error(path, error) from error
    except StorageError as error:
        # A nested `write_atomically` names the temporary file in its message. Name `path` instead.
        if temporary_path.name in str(error) and isinstance(error.__cause__, OSError):
            raise _make_write_error(path, error.__cause__) from error.__cause__
        raise
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def _make_write_error(path: Path, error: OSError) -> StorageError:
    cached = path.is_relative_to(_get_cache_path())
    subject, remedy = ("The cache", "set VTG_CACHE to") if cached else (path.name, "choose")
    cause = error.strerror or error
    return StorageError(f"{subject} could not be written: {cause}. Free some space, or {remedy} another directory.")


def _get_cache_path() -> Path:
    return Path(os.environ.get("VTG_CACHE") or "~/.cache/vtg").expanduser()
