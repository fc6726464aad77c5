import av
import numpy as np
import pytest
from PIL import Image

import vtg
from tests.video.frames import CLOCK_ERROR_SECONDS, find_wrong_frames, read, read_in_process
from tests.videos import ORDINARY, encode, identify_second, picture
from vtg.video import Frame, decord_frames, open_video, plan, probe


def get_time_tolerance(name):
    """These files have no presentation timestamps, so the last few decoded frames may be swapped."""
    return {"ok_h264_bframes.avi": 0.17, "ok_bare.h264": 0.17, "ok_bare_10_fps.hevc": 0.41}.get(
        name, CLOCK_ERROR_SECONDS
    )


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_file_is_read_at_the_right_time_and_upright(video, name):
    reader, frames = read(video(name), max_gap_seconds=0.7)
    assert len(frames) == reader.sample_count >= 17
    assert find_wrong_frames(frames, error=get_time_tolerance(name)) == []
    assert reader.duration == pytest.approx(12, abs=0.2)
    assert reader.warnings == ()
    assert reader.cuts[reader.cuts[:, 1] > 0.5, 0] == pytest.approx([4, 8], abs=get_time_tolerance(name))


@pytest.mark.parametrize("name", ORDINARY)
def test_decoding_only_what_the_samples_need_gives_the_same_frames(video, name, monkeypatch):
    """These files are so small that they are decoded whole, so the job is run here with the costs of a large one."""
    monkeypatch.setattr(plan, "DECODE_COST_PER_FRAME", 3)
    frames, attributes = read_in_process(video(name), 1.3)
    assert len(frames) == attributes["sample_count"] and attributes["warnings"] == ()
    assert find_wrong_frames(frames, error=get_time_tolerance(name)) == []


def test_video_that_starts_after_the_sound_keeps_its_time(video):
    reader, frames = read(video("odd_video_late.mp4"))
    assert frames[0].time >= 2 and find_wrong_frames(frames) == []
    assert reader.duration == pytest.approx(12, abs=0.05)


def test_the_last_frame_is_held_until_the_sound_ends(tmp_path):
    reader, frames = read(encode(tmp_path / "song.mp4", numbers=[0], sound="aac"))
    assert reader.duration == pytest.approx(12, abs=0.05)
    assert {identify_second(frame.pixels) for frame in frames} == {0}


def test_one_frame_is_one_sample(video):
    reader, [frame] = read(video("odd_one_frame.mp4"))
    assert identify_second(frame.pixels) == 0 and frame.time < reader.duration == pytest.approx(0.04)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("bad_empty.mp4", "is empty"),
        ("bad_text.mp4", "is not a video"),
        ("bad_audio_only.mp4", "has sound but no video"),
        ("bad_audio_cover.m4a", "has sound but no video"),
        ("bad_truncated_no_moov.mp4", "is cut short"),
        *((f"bad_still.{extension}", "is a still picture") for extension in ("avif", "gif", "jpg", "png", "webp")),
        ("bad_hls.m3u8", "is a playlist"),
        ("bad_hls.mp4", "is a playlist"),
        ("bad_concat.mp4", "is a playlist"),
    ],
)
@pytest.mark.parametrize("opener", [open_video, probe])
def test_a_bad_file_is_refused_in_one_line_with_the_cause(video, opener, name, cause):
    with pytest.raises(vtg.InputError, match=f"^{name} {cause}[^\n/]*$"):
        opener(video(name))


def test_a_path_that_is_no_file_is_refused(tmp_path):
    with pytest.raises(vtg.InputError, match=r"^gone\.mp4 does not exist"):
        probe(tmp_path / "gone.mp4")
    with pytest.raises(vtg.InputError, match="is a directory"):
        probe(tmp_path)


def test_a_name_cannot_inject_terminal_escapes(tmp_path):
    with pytest.raises(vtg.InputError, match=r"^a \[2J b\.mp4 does not exist"):
        probe(tmp_path / "a\x1b[2J\nb.mp4")


def test_an_animated_avif_is_a_video_though_it_holds_a_poster_too(tmp_path):
    first, *rest = (Image.fromarray(picture(second)) for second in range(12))
    first.save(tmp_path / "a.avif", save_all=True, append_images=rest, duration=1000, speed=10)
    reader, frames = read(tmp_path / "a.avif")
    assert reader.duration == pytest.approx(12) and find_wrong_frames(frames) == []


def test_a_bare_stream_that_states_no_rate_says_what_was_assumed(tmp_path):
    [warning] = probe(encode(tmp_path / "a.obu", "libsvtav1", numbers=range(10))).warnings
    assert "does not state its frame rate" in warning


def test_a_relative_name_that_looks_like_a_protocol_is_a_file(video, tmp_path, monkeypatch):
    (tmp_path / "concat:10:30.mp4").write_bytes(video("ok_h264.mp4").read_bytes())
    monkeypatch.chdir(tmp_path)
    assert probe("concat:10:30.mp4").duration == pytest.approx(12)


def test_a_file_that_is_written_again_is_read_again(tmp_path):
    assert [probe(encode(tmp_path / "a.mp4", numbers=range(n), rate=1)).duration for n in (2, 3)] == [2, 3]


def test_probe_gives_the_size_as_shown(video):
    for name in ("ok_rot90.mp4", "ok_anamorphic.mp4"):
        info = probe(video(name))
        assert (info.width, info.height, info.codec, info.has_audio) == (192, 108, "h264", False)


def test_frames_shrink_to_the_short_side_and_never_grow(video):
    assert read(video("ok_rot90.mp4"), short_side=54)[1][0].pixels.shape == (54, 96, 3)
    assert read(video("ok_rot90.mp4"), short_side=999)[1][0].pixels.shape == (108, 192, 3)


@pytest.mark.parametrize(("height", "matrix"), [(360, "ITU601"), (720, "ITU709")])
def test_an_untagged_colour_matrix_follows_the_frame_size(tmp_path, height, matrix):
    colour = np.full((height, height * 16 // 9, 3), (208, 40, 24), np.uint8)
    frame = av.VideoFrame.from_ndarray(colour).reformat(format="yuv420p", dst_colorspace=matrix, dst_color_range="MPEG")
    header = f"YUV4MPEG2 W{frame.width} H{height} F25:1\nFRAME\n".encode()
    (path := tmp_path / "untagged.y4m").write_bytes(header + frame.to_ndarray().tobytes())
    assert read(path)[1][0].pixels[9, 9].tolist() == pytest.approx([208, 40, 24], abs=4)


def test_a_frame_validates_its_fields():
    with pytest.raises(vtg.InputError, match="time is nan"):
        Frame(float("nan"), picture(0))
    with pytest.raises(vtg.InputError, match=r"float64 of shape \(3, 4, 4\)"):
        Frame(0, np.zeros((3, 4, 4)))


def test_a_decord_reader_gives_frames_too(video):
    decord = pytest.importorskip("decord")
    frames = list(decord_frames(decord.VideoReader(str(video("ok_h264.mp4")))))
    assert [frame.time for frame in frames] == pytest.approx([1, 3, 5, 7, 9, 11])
    assert find_wrong_frames(frames) == []
