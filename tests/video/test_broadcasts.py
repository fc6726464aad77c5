"""Transport streams whose tracks appear, disappear and change their ids."""

import io

import av
import pytest

from tests.video.frames import find_wrong_frames, read
from tests.videos import encode, recording
from vtg.video import probe, write_clip
from vtg.video.broadcasts import find_recordings

NULL_PACKETS = (b"\x47\x1f\xff\x10" + b"\xff" * 184) * 30_000  # more than FFmpeg reads as it opens a file


def encode_with_audio(**options):
    return encode(io.BytesIO(), format="mpegts", sound="aac", options={"bf": "0"}, **options).getvalue()


def test_a_track_that_appears_midway_is_ignored(tmp_path):
    parts = (
        recording(0, 8),
        NULL_PACKETS,
        encode_with_audio(numbers=range(200, 250), sound_seconds=1),
        recording(10, 12),
    )
    (path := tmp_path / "tv.ts").write_bytes(b"".join(parts))
    reader, frames = read(path)
    assert reader.duration == pytest.approx(12, abs=0.1) and reader.warnings == () and find_wrong_frames(frames) == []


def test_ids_that_change_far_into_the_file_are_followed_with_their_sound(tmp_path):
    moved = encode_with_audio(numbers=range(150, 300), sound_seconds=6, container={"mpegts_start_pid": "512"})
    (path := tmp_path / "tv.ts").write_bytes(
        encode_with_audio(numbers=range(150), sound_seconds=6) + NULL_PACKETS + moved
    )
    reader, frames = read(path)
    assert reader.duration == pytest.approx(12, abs=0.1) and reader.warnings == () and find_wrong_frames(frames) == []
    with av.open(write_clip(path, 8, 10, tmp_path / "clip.mp4")) as clip:
        assert max(abs(frame.to_ndarray()).max() for frame in clip.decode(audio=0)) > 0.1


def test_a_change_of_ids_that_no_table_announces_is_reported(tmp_path):
    moved = recording(6, 12, mpegts_start_pid="512")
    packets = [moved[offset : offset + 188] for offset in range(0, len(moved), 188)]
    video_packets = b"".join(packet for packet in packets if int.from_bytes(packet[1:3]) & 0x1FFF == 512)
    (path := tmp_path / "tv.ts").write_bytes(recording(0, 6) + video_packets)
    assert probe(path).warnings == ("The video stream could be read only up to 0:06.0, though the file continues.",)


def test_a_damaged_table_starts_no_recording(tmp_path):
    data = recording(0, 4)
    offset = data.rindex(b"\x1b\xe1\x00")  # H.264 under the id 256
    (path := tmp_path / "tv.ts").write_bytes(data[:offset] + b"\x1b\xe2" + data[offset + 2 :])
    assert len(find_recordings(path)) == 1
