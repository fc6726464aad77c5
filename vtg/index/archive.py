"""Named arrays in an .npz file that is written atomically and verified as it is read."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from vtg.common.files import write_atomically
from vtg.errors import DataError

Arrays = dict[str, np.ndarray]


def write_archive(path: Path, arrays: Mapping[str, Any]) -> None:
    """Write `arrays` to `path`. Raises `StorageError`."""
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_archive(path: Path, *, exclude: Collection[str] = ()) -> Arrays:
    """Return the arrays in `path`, except those named in `exclude`. Raises `DataError`."""
    arrays = {}
    try:
        with ZipFile(path) as archive:
            for member in archive.infolist():
                if (name := member.filename.removesuffix(".npy")) in exclude:
                    continue
                with archive.open(member) as file:
                    arrays[name] = np.lib.format.read_array(file)
                    # The CRC is checked only at the end of a member, and a corrupt comment length hides later members.
                    if file.read(1) or member.comment:
                        raise ValueError(f"{member.filename} has trailing data")
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise DataError(f"{path.name} cannot be opened: {error.strerror}. Check its name and directory.") from error
    except Exception as error:  # zipfile and NumPy raise many different types for corrupt input
        raise make_damage_error(path) from error
    return arrays


def make_damage_error(path: Path) -> DataError:
    return DataError(f"{path.name} is damaged. Delete it and extract it again.")
