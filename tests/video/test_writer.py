import io
import threading
from fractions import Fraction
from operator import attrgetter
from pathlib import Path

import av
import numpy as np
import pytest

import vtg
from tests.video.frames import find_wrong_frames, read
from tests.videos import encode, identify_second, join_streams, picture
from vtg.video import Frame, probe, write_clip, write_playable_copy, write_small_copy, write_video
from vtg.video.encoding import Quality, VideoEncoder, open_mp4

PLAYABLE = ["ok_h264.mp4", "ok_rot90.mp4", "ok_editlist.mp4", "ok_vfr.mp4", "ok_vp9.webm", "ok_recorder.webm"]
REMUXED = ["ok_start5.mp4", "ok_mpegts.ts", "ok_h264.mkv"]
CONVERTED = ["ok_hevc10_hlg_rot.mov", "ok_h264_10_pq.mkv", "ok_av1.mp4", "ok_mpeg4.avi", "ok_spliced.ts", "ok_anim.gif"]
CONVERTED += ["ok_ids_change.ts", "ok_anim.webp"]


def decode_all_frames(path):
    """Decode with PyAV alone, independently of vtg's reader."""
    with av.open(path) as container:
        return [Frame(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def measure_pitch(path, time):
    with av.open(path) as container:
        frames = [frame for frame in container.decode(audio=0) if time <= frame.time < time + 0.2]
    wave = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    return np.abs(np.fft.rfft(wave)).argmax() * frames[0].sample_rate / len(wave)


def add_time_strip(frame):
    """Append rows whose brightness is 20 times the frame's time."""
    return np.vstack([frame.pixels, np.full((20, frame.pixels.shape[1], 3), round(20 * frame.time), np.uint8)])


@pytest.mark.parametrize("name", PLAYABLE)
def test_a_file_that_browsers_play_is_not_copied(video, tmp_path, name):
    assert write_playable_copy(video(name), tmp_path / "copy.mp4") == video(name)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", REMUXED + CONVERTED)
def test_a_copy_is_plain_h264_on_the_same_clock(video, tmp_path, reused_workers, name):
    copy = write_playable_copy(video(name), tmp_path / "copy.mp4")
    source, info, frames = probe(video(name)), probe(copy), decode_all_frames(copy)
    assert (info.codec, info.needs_copy, info.has_audio) == ("h264", False, source.has_audio)
    assert info.duration == pytest.approx(source.duration, abs=0.05)
    assert frames[0].time < 0.05 and find_wrong_frames(frames) == []
    if info.has_audio:
        assert [measure_pitch(copy, time) for time in (3.7, 4.1)] == pytest.approx([220, 440], abs=10)
    if name in REMUXED:
        assert np.array_equal(frames[-1].pixels, decode_all_frames(video(name))[-1].pixels)


def test_a_remuxed_copy_is_still_upright(tmp_path):
    copy = write_playable_copy(encode(tmp_path / "late.mp4", turn=90, offset=5), tmp_path / "copy.mp4")
    assert copy.name == "copy.mp4" and find_wrong_frames(read(copy)[1]) == []


def test_a_cancelled_copy_leaves_no_file(video, tmp_path):
    (cancel := threading.Event()).set()
    with pytest.raises(vtg.InputError, match="cancelled"):
        write_playable_copy(video("ok_av1.mp4"), tmp_path / "copy.mp4", cancel)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "name",
    [
        *PLAYABLE,
        *REMUXED,
        "ok_vfr_sparse_bframes.mp4",
        "ok_anamorphic.mp4",
        "ok_mirrored_rot90.mp4",
        "ok_open_gop.mp4",
        "ok_res_change.mp4",
        "ok_intra_refresh.mp4",
    ],
)
def test_a_clip_is_exact_and_upright(video, tmp_path, name):
    clip = write_clip(video(name), 3.5, 5, tmp_path / "clip.mp4")
    frames, info = decode_all_frames(clip), probe(clip)
    assert (
        frames[0].time == 0 and identify_second(frames[0].pixels) == 3 and find_wrong_frames(frames, offset=3.5) == []
    )
    assert info.duration == pytest.approx(1.5, abs=0.03) and not info.needs_copy and info.warnings == ()
    if probe(video(name)).has_audio:
        assert [measure_pitch(clip, time) for time in (0.2, 0.55)] == pytest.approx([220, 440], abs=10)


def test_draw_gets_source_times_even_while_the_frame_does_not_change(video, tmp_path):
    frames = decode_all_frames(write_clip(video("ok_vfr_sparse.mp4"), 3.5, 6.5, tmp_path / "clip.mp4", add_time_strip))
    assert len(frames) >= 3 * 15 and frames[0].pixels.shape == (128, 192, 3)
    assert [f.pixels[120, 96, 1] / 20 for f in frames] == pytest.approx([3.5 + f.time for f in frames], abs=0.25)


def test_a_clip_ends_with_the_video_and_one_outside_it_is_refused(video, tmp_path):
    assert probe(write_clip(video("ok_h264.mp4"), 11, 99, tmp_path / "a.mp4")).duration == pytest.approx(1, abs=0.03)
    with pytest.raises(vtg.InputError, match=r"nothing from 13 s to 14 s in ok_h264\.mp4, which ends at 0:12"):
        write_clip(video("ok_h264.mp4"), 13, 14, tmp_path / "b.mp4")
    assert [path.name for path in tmp_path.iterdir()] == ["a.mp4"]


@pytest.mark.parametrize(
    "write", [lambda path: write_clip(path, 0, 1, path), lambda path: write_playable_copy(path, path)]
)
def test_nothing_is_written_over_its_source(tmp_path, write):
    path = encode(tmp_path / "only.mp4", "mpeg4", numbers=range(50))
    with pytest.raises(vtg.InputError, match=r"would replace only\.mp4"):
        write(path)


def test_frames_of_odd_size_and_uneven_times_become_a_video(tmp_path):
    times = [0, 0.1, 4.5, 8.25, 9.25]
    path = write_video((Frame(time, picture(time)[:107, :191]) for time in times), tmp_path / "made.mp4")
    frames = decode_all_frames(path)
    assert [frame.time for frame in frames] == pytest.approx(times) and find_wrong_frames(frames) == []
    assert read(path)[0].duration == pytest.approx(10.25)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_not_reported_as_a_damaged_video():
    with pytest.raises(OSError, match="No space left") as caught, open_mp4(Path("/dev/full")) as output:
        encoder = VideoEncoder(output, (192, 108), Quality(108, "ultrafast"))
        encoder.write_frame(0, picture(0))
        encoder.flush(1)
    assert not isinstance(caught.value, av.FFmpegError)


def measure_square_aspect(frame):
    """Return the width of the white square over its height."""
    white = frame.pixels.min(2) > 200
    return white.any(0).sum() / white.any(1).sum()


@pytest.mark.parametrize("draw", [None, attrgetter("pixels")])
@pytest.mark.parametrize(("start", "end", "shape"), [(1.5, 4, (108, 192, 3)), (0, 2.5, (192, 108, 3))])
def test_a_clip_across_a_change_of_orientation_is_not_stretched(tmp_path, draw, start, end, shape):
    upright = {"numbers": range(50), "draw": lambda time: np.rot90(picture(time))}
    path = join_streams(tmp_path / "turns.mp4", upright, {"numbers": range(50, 100)})
    frames = decode_all_frames(write_clip(path, start, end, tmp_path / "clip.mp4", draw))
    assert frames[0].pixels.shape == shape
    assert list(map(measure_square_aspect, frames)) == pytest.approx([1] * len(frames), abs=0.1)


def test_a_change_of_the_pixel_aspect_ratio_is_followed(tmp_path):
    squeezed = {
        "numbers": range(150, 300),
        "draw": lambda time: picture(time)[:, ::2],
        "sample_aspect_ratio": Fraction(2),
    }
    parts = (
        encode(io.BytesIO(), format="mpegts", options={"bf": "0"}, **arguments).getvalue()
        for arguments in ({"numbers": range(150)}, squeezed)
    )
    (path := tmp_path / "both.ts").write_bytes(b"".join(parts))
    assert find_wrong_frames(read(path)[1]) == []


def test_frames_of_another_shape_are_fitted_into_the_video(tmp_path):
    frames = decode_all_frames(
        write_video([Frame(0, picture(0)), Frame(1, np.rot90(picture(0)))], tmp_path / "film.mp4")
    )
    assert list(map(measure_square_aspect, frames)) == pytest.approx([1, 1], abs=0.1)


@pytest.mark.parametrize("name", ["ok_bare.h264", "ok_h264_bframes.avi"])
def test_a_copy_of_a_file_without_times_has_every_frame_at_its_time(video, tmp_path, reused_workers, name):
    frames = decode_all_frames(write_playable_copy(video(name), tmp_path / "copy.mp4"))
    assert len(frames) == 300 and find_wrong_frames(frames) == []


def test_a_small_copy_keeps_to_its_size_and_drops_the_metadata(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (120, 108, 192, 3), np.uint8)
    arguments = {"rate": 10, "numbers": range(120), "draw": lambda time: noise[round(10 * time)]}
    path = encode(tmp_path / "a.mp4", sound="aac", title="at home", **arguments)
    copy = write_small_copy(path, tmp_path / "small.mp4", 400_000)
    assert copy.stat().st_size <= 400_000 < path.stat().st_size and b"at home" not in copy.read_bytes()
    assert probe(copy).duration == pytest.approx(12, abs=0.1) and measure_pitch(copy, 5) == pytest.approx(440, abs=10)
    assert write_small_copy(path, tmp_path / "tiny.mp4", 20_000) is None and not (tmp_path / "tiny.mp4").exists()


def test_a_video_that_is_small_already_keeps_its_pixels_but_not_its_metadata(tmp_path):
    path = encode(tmp_path / "a.mp4", numbers=range(50), turn=90, title="at home")
    copy = write_small_copy(path, tmp_path / "small.mp4", 400_000)
    assert np.array_equal(decode_all_frames(copy)[-1].pixels, decode_all_frames(path)[-1].pixels)
    assert b"at home" not in copy.read_bytes() and find_wrong_frames(read(copy)[1]) == []


def test_a_small_copy_holds_nothing_that_was_trimmed_away(video, tmp_path):
    with av.open(write_small_copy(video("ok_editlist.mp4"), tmp_path / "small.mp4", 400_000)) as copy:
        assert copy.streams.video[0].frames == 300
