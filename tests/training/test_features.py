"""`vtg extract`, and feature files from elsewhere."""

import os
import shutil
import socket
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import vtg
from tests.videos import encode
from vtg.index import Index
from vtg.labels.reading import Label
from vtg.training.extract import extract_features
from vtg.training.features import read_features

ROWS = np.arange(1.0, 13).reshape(4, 3)
LABELS = [Label(0, "v", "a dog")]


@pytest.fixture
def videos(tmp_path):
    (directory := tmp_path / "videos").mkdir()
    shutil.copy(encode(directory / "a.mp4", numbers=[0], rate=1), directory / "b.mp4")
    (directory / "labels.csv").write_text("video,sentence\n")
    return directory


@pytest.fixture
def extract(tmp_path, grounder, monkeypatch):
    monkeypatch.setattr(vtg, "load", lambda *_: grounder)
    return partial(extract_features, output_directory=tmp_path / "out")


def test_extract_names_a_bad_video_and_resumes(videos, tmp_path, extract):
    (videos / "a_bad.mp4").write_text("no video")
    with pytest.raises(vtg.InputError, match=r"a_bad\.mp4"):
        extract(videos)
    written = (tmp_path / "out/a.npz").stat().st_mtime_ns
    (videos / "a_bad.mp4").unlink()
    (tmp_path / "out/b.npz").unlink()
    os.utime(videos / "a.mp4")
    assert extract(videos) == 2
    assert (tmp_path / "out/a.npz").stat().st_mtime_ns == written
    assert read_features(tmp_path / "out/b.npz", LABELS).duration == pytest.approx(1)


@pytest.mark.parametrize("modified", [0, 2**32])
def test_features_of_another_video_are_replaced_only_with_overwrite(videos, tmp_path, extract, modified):
    extract(videos / "a.mp4")
    saved = (tmp_path / "out/a.npz").read_bytes()
    os.utime(other := encode(tmp_path / "a.mp4", numbers=[1], rate=1), (modified, modified))
    for arguments in ({"videos": other}, {"videos": videos / "a.mp4", "refine": False}):
        with pytest.raises(vtg.InputError, match=r"a\.npz exists, and was not extracted from this a\.mp4"):
            extract(**arguments)
    assert (tmp_path / "out/a.npz").read_bytes() == saved
    extract(other, overwrite=True)
    assert (tmp_path / "out/a.npz").read_bytes() != saved


def test_features_that_record_no_video_are_kept_with_a_warning(videos, tmp_path, grounder, extract, caplog):
    grounder.index(videos / "a.mp4").save(tmp_path / "out/a.npz")
    np.savez(tmp_path / "out/b.npz", features=ROWS)
    with pytest.raises(vtg.InputError, match=r"^b\.npz exists"):
        extract(videos)
    assert "Kept a.npz" in caplog.text


def test_no_error_in_one_video_stops_the_next(videos, tmp_path, grounder, extract, monkeypatch):
    original = type(grounder).open_video

    def open_video(self, path, **options):
        if path.name == "a.mp4":
            raise IndexError
        return original(self, path, **options)

    monkeypatch.setattr(type(grounder), "open_video", open_video)
    with pytest.raises(vtg.InputError, match=r"a\.mp4 could not be used \(IndexError"):
        extract(videos)
    assert (tmp_path / "out/b.npz").exists()


@pytest.mark.slow
def test_two_processes_share_the_extraction(videos, tmp_path):
    """They are started as torchrun would, but each with a directory of its own, which shows its part of the work."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(listener.getsockname()[1]), "WORLD_SIZE": "2"}
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "vtg", "extract", videos, "--out", tmp_path / rank, "--device=cpu"],
            env=os.environ
            | group
            | {"RANK": rank, "LOCAL_RANK": rank, "LOCAL_WORLD_SIZE": "2", "OMP_NUM_THREADS": "1"},
        )
        for rank in "01"
    ]
    try:
        assert [process.wait(300) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    outputs = [tmp_path / "0/a.npz", tmp_path / "1/b.npz"]
    assert sorted(tmp_path.glob("*/*.npz")) == outputs
    assert np.array_equal(*(Index.load(path).features for path in outputs))


@pytest.mark.parametrize(
    "saved", [ROWS.astype(np.float16), ROWS.astype(int), ROWS[:, None], np.asfortranarray(ROWS), ROWS.astype(">f4")]
)
def test_arrays_as_extractors_save_them(tmp_path, saved):
    np.save(tmp_path / "v.npy", saved)
    assert np.allclose(
        read_features(tmp_path / "v.npy", LABELS, 1).features, ROWS / np.linalg.norm(ROWS, axis=1)[:, None]
    )


def test_where_the_times_of_rows_come_from(tmp_path):
    np.save(plain := tmp_path / "v.npy", ROWS)
    np.savez(timed := tmp_path / "v.npz", features=ROWS, times=[0, 1, 5, 9])
    assert read_features(plain, [Label(0, "v", "a dog", duration=10)]).duration == 10
    assert read_features(plain, LABELS, step_seconds=0.5).duration == 2
    assert read_features(timed, LABELS).times.tolist() == [0, 1, 5, 9]
    for step_seconds in (None, 0, 1e-320, np.inf, np.nan):
        with pytest.raises(vtg.InputError, match="--step"):
            read_features(plain, LABELS, step_seconds)


@pytest.mark.parametrize("key", [None, "video_features"])
def test_pytorch_tensors_are_read(tmp_path, key):
    tensor = torch.tensor(ROWS, dtype=torch.bfloat16, requires_grad=True)
    torch.save({key: tensor, "name": "v"} if key else tensor, tmp_path / "v.pt")
    assert np.allclose(
        read_features(tmp_path / "v.pt", LABELS, 1).features, ROWS / np.linalg.norm(ROWS, axis=1)[:, None]
    )


@pytest.mark.parametrize(
    ("saved", "reason"),
    [(ROWS[0], "shape"), (ROWS * np.nan, "not numbers"), (np.array([{}], object), "not an array of numbers")],
)
def test_bad_arrays_are_refused(tmp_path, saved, reason):
    np.save(tmp_path / "v.npy", saved)
    with pytest.raises(vtg.InputError, match=reason):
        read_features(tmp_path / "v.npy", LABELS)


any_array = arrays.arrays(st.sampled_from(["f2", "f8", "i8", "?", "U2"]), arrays.array_shapes(min_dims=0, max_side=3))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(st.just(ROWS) | any_array, st.just(np.arange(4)) | any_array, st.integers(0, 600))
def test_any_archive_is_read_as_finite_values_or_refused(tmp_path_factory, features, times, damaged_offset):
    np.savez(path := tmp_path_factory.getbasetemp() / "any.npz", features=features, times=times)
    if damaged_offset % 4 == 1:
        path.write_bytes(path.read_bytes()[:damaged_offset] + b"?" + path.read_bytes()[damaged_offset + 1 :])
    try:
        index = read_features(path, LABELS)
    except vtg.InputError as error:
        assert str(error).startswith("any.npz")
    else:
        assert np.isfinite(index.edges).all() and np.allclose(np.linalg.norm(index.features, axis=1), 1, atol=0.01)
