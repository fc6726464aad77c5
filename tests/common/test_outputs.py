import os

import pytest

from vtg.common.files import write_atomically
from vtg.common.outputs import check_outputs
from vtg.errors import StorageError


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("VTG_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


def run_command(output, inputs=(), *, command="ground", overwrite=False, text="result"):
    checked = check_outputs([output, None], [*inputs, None], command=command, overwrite=overwrite)
    with checked, write_atomically(output) as temporary_path:
        temporary_path.write_text(text)


@pytest.mark.parametrize("alias", ["in/a.mp4", "symlink.mp4", "hardlink.mp4", "linked/a.mp4", "missing/../in/a.mp4"])
def test_an_input_is_never_overwritten(tmp_path, alias):
    video = tmp_path / "in" / "a.mp4"
    video.parent.mkdir()
    video.write_text("video")
    (tmp_path / "symlink.mp4").symlink_to(video)
    (tmp_path / "hardlink.mp4").hardlink_to(video)
    (tmp_path / "linked").symlink_to(video.parent)
    with pytest.raises(StorageError, match="would overwrite the input"):
        run_command(tmp_path / alias, [video], overwrite=True)
    assert video.read_text() == "video"


def test_only_an_unchanged_output_of_the_same_command_is_replaced_by_default(tmp_path):
    output = tmp_path / "new" / "page.html"
    run_command(output)
    run_command(output, text="second")
    assert output.read_text() == "second"
    with pytest.raises(StorageError, match="--overwrite"):
        run_command(output, command="eval")
    output.write_text("edited")
    with pytest.raises(StorageError, match="--overwrite"):
        run_command(output)
    run_command(output, overwrite=True)
    run_command(output, text="third")
    assert output.read_text() == "third"


def test_an_output_that_was_not_written_gets_no_receipt(tmp_path):
    output = tmp_path / "clip.mp4"
    output.write_text("the user's file")
    with check_outputs([output], [], command="ground", overwrite=True):
        pass
    with pytest.raises(StorageError, match="--overwrite"):
        run_command(output)


def test_an_empty_file_is_replaced(tmp_path):
    (tmp_path / "empty").touch()
    run_command(tmp_path / "empty")
    assert (tmp_path / "empty").read_text() == "result"


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.csv", "A.csv"], "both be written"),
        (["."], "is a directory"),
        (["pipe"], "not a regular file"),
        (["file/a.csv"], "cannot be written"),
        (["x" * 300], "too long"),
    ],
)
def test_unusable_paths_are_refused(tmp_path, names, message):
    (tmp_path / "file").touch()
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(StorageError, match=message):
        check_outputs([tmp_path / name for name in names], [], command="ground", overwrite=True)
