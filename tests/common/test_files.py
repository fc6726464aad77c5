import errno

import pytest

from vtg.common.files import write_atomically
from vtg.errors import StorageError


@pytest.mark.parametrize(("directory", "message"), [("out", r"^film\.mp4 could not"), ("cache", "set VTG_CACHE")])
def test_a_failed_write_never_names_the_temporary_file(tmp_path, monkeypatch, directory, message):
    monkeypatch.setenv("VTG_CACHE", str(tmp_path / "cache"))
    with (
        pytest.raises(StorageError, match=message),
        write_atomically(tmp_path / directory / "film.mp4") as temporary_path,
        write_atomically(temporary_path),
    ):
        raise OSError(errno.EROFS, "Read-only file system")
