import os
import resource
import struct
import subprocess
import sys

import numpy as np
import pytest

import vtg
from tests.video.frames import read
from tests.videos import encode, join_streams
from vtg import limits
from vtg.video import probe

CAP_BYTES = 1 << 30
CAP_CPU_SECONDS = 20


def draw_hd_frame(time):
    return np.zeros((720, 1280, 3), np.uint8)


def run_python(code, *arguments, set_rlimits=None, **variables):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    environment = os.environ | variables | {"OPENBLAS_NUM_THREADS": "1"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, preexec_fn=set_rlimits, timeout=120)


def get_error_under_rlimits(path):
    """Return the last line of stderr of a process that reads `path` with little memory and CPU time."""

    def set_rlimits():
        resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (CAP_CPU_SECONDS, CAP_CPU_SECONDS))

    code = "import sys, vtg.video; list(vtg.video.open_video(sys.argv[1]))"
    return run_python(code, path, set_rlimits=set_rlimits).stderr.splitlines()[-1]


def test_variables_set_the_limits_with_or_without_a_unit():
    code = "from vtg.limits import *; print(MAX_UPLOAD_BYTES, MAX_DURATION_SECONDS, MAX_KEEP_SECONDS, MAX_QUEUE_SIZE)"
    completed = run_python(
        code, VTG_MAX_UPLOAD="1.1 gb", VTG_MAX_DURATION="90min", VTG_MAX_KEEP="600", VTG_MAX_QUEUE=""
    )
    assert completed.stdout.split() == ["1100000000", "5400", "600", "32"]


@pytest.mark.parametrize("value", ["long", "0", "-1", "3GB"])
def test_an_invalid_variable_is_named(value):
    assert f"VTG_MAX_DURATION is '{value}'" in run_python("import vtg.limits", VTG_MAX_DURATION=value).stderr


def test_a_file_over_4_gb_is_refused_unread(tmp_path):
    with (tmp_path / "huge.mp4").open("wb") as file:
        file.truncate(4_500_000_000)
    assert "huge.mp4 is 4.5 GB; the limit is 4 GB" in get_error_under_rlimits(tmp_path / "huge.mp4")


def test_a_video_over_3_hours_is_refused(tmp_path):
    path = encode(tmp_path / "day.mkv", numbers=[0, 1, 15000], rate=1, draw=draw_hd_frame)
    assert (
        "day.mkv is 4 h 10 min 1 s long; the limit is 3 h. Trim it, or raise VTG_MAX_DURATION"
        in get_error_under_rlimits(path)
    )


def set_header_duration(path, milliseconds):
    """Rewrite the length in a Matroska header."""
    before, mark, after = path.read_bytes().partition(b"\x44\x89\x88")
    path.write_bytes(before + mark + struct.pack(">d", milliseconds) + after[8:])
    return path


def test_a_header_that_hides_the_length_is_not_trusted(tmp_path):
    path = set_header_duration(encode(tmp_path / "day.mkv", numbers=[0, 1, 15000], rate=1, draw=draw_hd_frame), 5000)
    assert "day.mkv is too long; the limit is 3 h" in get_error_under_rlimits(path)


def test_a_header_that_overstates_the_length_is_not_trusted(tmp_path):
    assert probe(set_header_duration(encode(tmp_path / "short.mkv"), 1e9)).duration == pytest.approx(12)


def test_a_huge_frame_is_refused_before_memory_is_taken_for_it(tmp_path):
    """Only the frame header has the size. The container's says 1280 x 720."""
    path = encode(tmp_path / "wall.webm", "libvpx", numbers=range(2), draw=draw_hd_frame)
    actual, oversized = (b"\x9d\x01\x2a" + struct.pack("<HH", *size) for size in [(1280, 720), (16000, 16000)])
    path.write_bytes(path.read_bytes().replace(actual, oversized))
    assert "16000 × 16000; the limit is 35,389,440 pixels" in get_error_under_rlimits(path)


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.webm", "libvpx-vp9"), ("a.mov", "libx265")])
def test_large_frames_are_refused(tmp_path, monkeypatch, name, codec):
    monkeypatch.setattr(limits, "MAX_PICTURE_PIXELS", 100_000)
    with pytest.raises(vtg.InputError, match=r"1280 × 720; the limit is 100,000 pixels.*VTG_MAX_PIXELS"):
        probe(
            encode(tmp_path / name, codec, numbers=range(3), draw=draw_hd_frame)
        )  # of two, x265 leaves the times unset


def test_frames_that_grow_past_the_limit_midway_are_refused(tmp_path, monkeypatch):
    path = join_streams(tmp_path / "grows.mp4", {"numbers": range(200)}, {"numbers": range(30), "draw": draw_hd_frame})
    monkeypatch.setattr(limits, "MAX_PICTURE_PIXELS", 100_000)
    with pytest.raises(vtg.InputError, match="1280 × 720; the limit is"):
        read(path)


def test_a_video_exactly_at_the_limits_is_read_and_one_frame_more_is_not(video, monkeypatch):
    for name, value in {"MAX_PICTURE_PIXELS": 192 * 108, "MAX_DURATION_SECONDS": 12, "MAX_FRAMES": 300}.items():
        monkeypatch.setattr(limits, name, value)
    assert len(read(video("ok_h264.mp4"))[1]) == 6
    monkeypatch.setattr(limits, "MAX_FRAMES", 299)
    with pytest.raises(vtg.InputError, match=r"limit of 299 frames.*VTG_MAX_FRAMES"):
        probe(video("ok_h264.mp4"))


def test_an_animation_with_a_huge_canvas_is_refused(video, tmp_path):
    data = video("ok_anim.webp").read_bytes()
    (path := tmp_path / "wall.webp").write_bytes(data[:24] + 2 * (15999).to_bytes(3, "little") + data[30:])
    assert "16000 × 16000; the limit is" in get_error_under_rlimits(path)


def test_an_animation_past_the_limit_is_refused_without_a_made_up_length(video, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DURATION_SECONDS", 3)
    with pytest.raises(vtg.InputError, match="is too long; the limit is 3 s"):
        probe(video("ok_anim.webp"))
