import re

import av
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import vtg
from tests.video.frames import find_wrong_frames, read
from vtg.common.intervals import format_time
from vtg.video import probe, read_frames_at, write_clip, write_playable_copy

pytestmark = pytest.mark.usefixtures("reused_workers")

WITH_LENGTH = ["ok_h264.mp4", "ok_h264.mkv", "ok_vp9.webm", "ok_mpeg4.avi"]
NAMES = [
    *WITH_LENGTH,
    "ok_hevc.mp4",
    "ok_av1.mp4",
    "ok_fragmented.mp4",
    "ok_recorder.webm",
    "ok_mpegts.ts",
    "ok_anim.gif",
    "ok_anim.webp",
]
fractions = st.integers(0, 999).map(lambda thousandths: thousandths / 1000)
reusing_tmp_path = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def call_unless_refused(function, *arguments):
    try:
        return function(*arguments)
    except vtg.InputError as error:
        assert not re.search("\n|crashed|stalled", str(error))
        return None


def corrupt_packets(path, out, start, end):
    """Write a copy with noise in place of the video packets between two times."""
    data = bytearray(path.read_bytes())
    with av.open(path) as container:
        for packet in container.demux(video=0):
            if packet.size and start <= packet.pts * packet.time_base < end:
                data[packet.pos : packet.pos + packet.size] = b"\xee" * packet.size
    out.write_bytes(data)
    return out


def test_a_truncated_file_says_how_much_was_read(video):
    reader, frames = read(video("odd_truncated_faststart.mp4"))
    assert 4 < reader.duration < 8 and find_wrong_frames(frames) == []
    assert reader.warnings == (
        f"The video is cut short: only the first {format_time(reader.duration)} of 0:12.0 could be read.",
    )


def test_reading_continues_after_damaged_packets(video, tmp_path):
    reader, frames = read(corrupt_packets(video("ok_h264.mp4"), tmp_path / "hole.mp4", 4, 6))
    assert [frame.time for frame in frames] == [1, 3, 7, 9, 11] and find_wrong_frames(frames) == []
    assert "damaged in places" in reader.warnings[0] and "1 of 6" in reader.warnings[0]


def test_frames_are_read_at_the_times_asked_for_except_a_damaged_one(video, tmp_path):
    frames = read_frames_at(corrupt_packets(video("ok_h264.mp4"), tmp_path / "hole.mp4", 4, 6), [9.5, 5, 0.3, 9.5], 54)
    assert [frame.time for frame in frames] == [0.3, 9.5] and find_wrong_frames(frames) == []


def test_a_range_that_the_container_lost_is_reported(video, tmp_path):
    reader, frames = read(corrupt_packets(video("ok_vp9.webm"), tmp_path / "hole.webm", 4.5, 5))
    assert "damaged in places" in reader.warnings[0]
    assert frames[-1].time > 10 and find_wrong_frames(frames[-2:]) == []


def test_a_file_with_no_whole_packet_left_is_refused(video, tmp_path):
    with pytest.raises(vtg.InputError, match="no frame of it can be decoded"):
        read(corrupt_packets(video("ok_h264.mp4"), tmp_path / "noise.mp4", 0, 12))


@settings(reusing_tmp_path, max_examples=25)
@given(name=st.sampled_from(NAMES), fraction=fractions)
def test_a_file_cut_anywhere_gives_its_beginning_or_a_refusal(video, tmp_path, name, fraction):
    data = video(name).read_bytes()
    (path := tmp_path / name).write_bytes(data[: int(len(data) * fraction)])
    if result := call_unless_refused(read, path):
        reader, frames = result
        assert find_wrong_frames([frame for frame in frames if frame.time < reader.duration - 0.3]) == []
        assert reader.warnings or reader.duration > 11.4 or name not in WITH_LENGTH


@settings(reusing_tmp_path, max_examples=16)
@given(
    name=st.sampled_from(NAMES),
    corruptions=st.lists(
        st.tuples(fractions, st.binary(min_size=1, max_size=8), st.integers(1, 60)), min_size=1, max_size=8
    ),
)
def test_damage_anywhere_gives_a_result_or_a_refusal(video, tmp_path, name, corruptions):
    data = bytearray(video(name).read_bytes())
    for fraction, noise, repeats in corruptions:
        offset = int(len(data) * fraction)
        data[offset : offset + len(noise) * repeats] = noise * repeats
    (path := tmp_path / name).write_bytes(data)
    if result := call_unless_refused(read, path):
        reader, frames = result
        assert frames and frames[-1].time <= reader.duration
        assert len(frames) == reader.sample_count or reader.warnings
        call_unless_refused(write_clip, path, 3.5, 4.5, tmp_path / "clip.mp4")
        if copy := call_unless_refused(write_playable_copy, path, tmp_path / "copy.mp4"):
            assert not probe(copy).needs_copy
