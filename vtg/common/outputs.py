"""The check that every command runs on its output paths before it starts any slow work.

A command recognises its own earlier output by a receipt in the cache directory: one small file per output path, which
holds a hash of the command's name and the output's contents. This works for every file format.
"""

import hashlib
import os
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from vtg.common.files import get_cache_directory, hash_file
from vtg.errors import StorageError


def check_outputs(
    outputs: Iterable[Path | None], inputs: Iterable[Path | None], *, command: str, overwrite: bool
) -> AbstractContextManager[None]:
    """Raise `StorageError` unless every output can be written without losing data.

    Args:
        outputs: The files that the command may write. `None` stands for an option that was not given.
        inputs: The files that the command reads. They are never overwritten, under any path or link.
        command: The command's name. It may replace a file that it wrote itself and that has not changed since.
        overwrite: Whether any other existing file may be replaced.

    Returns:
        A context manager to write the outputs in. On exit it stores a receipt for each output that was written.
    """
    # realpath also collapses `missing/../a.mp4`, which names a.mp4 as soon as the writer creates `missing`.
    targets = [(path, Path(os.path.realpath(path))) for path in outputs if path is not None]
    input_paths = {identity[:2]: path for path in inputs if path is not None and (identity := _identify_file(path))}
    seen = set()
    for path, target in targets:
        key = str(target).casefold()  # many file systems are case-insensitive
        if key in seen:
            raise StorageError(f"Two outputs would both be written to {path}. Give each its own name.")
        seen.add(key)
        if (identity := _identify_file(target)) and (input_path := input_paths.get(identity[:2])):
            raise StorageError(f"{path} would overwrite the input {input_path}. Choose another output path.")
        try:
            _check_writable(path, target)
            if not overwrite and identity and target.stat().st_size and not _has_receipt(target, command):
                raise StorageError(
                    f"{path} exists and is not an unchanged output of `vtg {command}`. "
                    "Choose another output path, or pass --overwrite."
                )
        except OSError as error:
            raise StorageError(f"{path} cannot be written: {error.strerror}. Choose another output path.") from None
    return _record_receipts({path: _identify_file(target) for path, target in targets}, command)


def _identify_file(path: Path) -> tuple[int, int, int] | None:
    """Return the device, inode and modification time of `path`, or None if it does not exist."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino, status.st_mtime_ns


def _check_writable(path: Path, target: Path) -> None:
    with suppress(FileNotFoundError):  # any other error, such as a name that is too long, is the caller's to report
        if not stat.S_ISREG(target.stat().st_mode):
            kind = "a directory" if target.is_dir() else "not a regular file"
            raise StorageError(f"{path} is {kind}. Give a file name.")
    tempfile.TemporaryFile(dir=next(directory for directory in target.parents if directory.exists())).close()


def _get_receipt_path(path: Path) -> Path:
    return get_cache_directory() / "outputs" / hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()


def _has_receipt(path: Path, command: str) -> bool:
    try:
        return _get_receipt_path(path).read_bytes() == hash_file(path, command).encode()
    except OSError:
        return False


@contextmanager
def _record_receipts(identities: dict[Path, tuple[int, int, int] | None], command: str) -> Iterator[None]:
    """On exit, even after an error, store a receipt for each path whose entry in `identities` is out of date."""
    try:
        yield
    finally:
        for path, identity in identities.items():
            if _identify_file(path) not in (identity, None):
                with suppress(OSError):  # without a receipt, the next run asks for --overwrite
                    receipt_path = _get_receipt_path(path)
                    receipt_path.parent.mkdir(exist_ok=True)
                    receipt_path.write_text(hash_file(path, command))
