"""A clip keeps its source's resolution, colours and sound, and a reel joins clips of any kind."""

from fractions import Fraction

import av
import numpy as np
import pytest

from tests.videos import encode, identify_second, picture
from vtg import InputError, export
from vtg.video import probe, write_clip

RATE = 48000
RED = (208, 40, 24)
# The limited-range Y, Cb and Cr of RED by colour primaries (ITU-T H.273): unspecified, BT.2020 and Display P3.
RED_BY_PRIMARIES = {2: (80, 103, 203), 9: (101, 102, 172), 12: (91, 107, 186)}


def make_tone(frequency, seconds=2):
    return 0.3 * np.sin(2 * np.pi * frequency * np.arange(seconds * RATE) / RATE)


def write_source(path, tracks=(), *, size=(64, 64), primaries=2, languages=(), dropout=(0, 0)):
    """Write 2 s of RED, and a PCM track for each (channels, N) array, less the `dropout` seconds."""
    with av.open(path, "w") as output:
        video = output.add_stream("libx264", 1, {"preset": "ultrafast"}, width=size[0], height=size[1])
        video.cctx.color_primaries, video.cctx.colorspace = primaries, 1 if primaries == 12 else primaries
        streams = [output.add_stream("pcm_s16le", RATE, layout=f"{len(track)} channels") for track in tracks]
        for stream, language in zip(streams, languages, strict=False):
            stream.metadata["language"] = language
        frame = av.VideoFrame(*size, "yuv420p")
        for plane, level in zip(frame.planes, RED_BY_PRIMARIES[primaries], strict=True):
            plane.update(bytes([level]) * plane.buffer_size)
        for frame.pts in range(2):
            output.mux(video.encode(frame))
        output.mux(video.encode(None))
        for offset in range(0, 2 * RATE, 480):
            for stream, track in zip(streams, tracks, strict=True):
                if not dropout[0] <= offset / RATE < dropout[1]:
                    samples = (32767 * np.asarray(track)[:, offset : offset + 480].T).astype(np.int16).reshape(1, -1)
                    audio = av.AudioFrame.from_ndarray(samples, "s16", stream.cctx.layout)
                    audio.sample_rate, audio.pts, audio.time_base = RATE, offset, Fraction(1, RATE)
                    output.mux(stream.encode(audio))
    return path


def read_samples(path):
    with av.open(path) as container:
        return np.concatenate([frame.to_ndarray().mean(0) for frame in container.decode(audio=0)])


def measure_amplitude(samples, frequency):
    return 2 * abs(np.mean(samples * np.exp(2j * np.pi * frequency * np.arange(len(samples)) / RATE)))


@pytest.mark.parametrize(
    ("size", "primaries"), [((2048, 1202), 2), ((64, 64), 9), ((64, 64), 12)], ids=["untagged HD", "BT.2020", "P3"]
)
def test_a_clip_keeps_the_resolution_and_the_colours(tmp_path, size, primaries):
    source = write_source(tmp_path / "in.mp4", size=size, primaries=primaries)
    with av.open(write_clip(source, 0, 1, tmp_path / "out.mp4")) as container:
        frame = next(container.decode(video=0))
    assert (frame.width, frame.height, frame.colorspace, frame.color_primaries) == (*size, 1, 1)
    assert frame.to_ndarray(format="rgb24")[9, 9].tolist() == pytest.approx(RED, abs=9)


@pytest.mark.parametrize(
    "tracks",
    [[np.eye(8)[:, 3:4] * make_tone(440)], [[make_tone(0)], [make_tone(440)]], [[make_tone(220)], [make_tone(440)]]],
    ids=["fourth channel", "after a silent track", "after another sound"],
)
def test_a_clip_has_the_sound_of_every_channel_and_track(tmp_path, caplog, tracks):
    clip = write_clip(write_source(tmp_path / "in.mkv", tracks), 0.5, 1.5, tmp_path / "out.mp4")
    assert measure_amplitude(read_samples(clip), 440) > 0.05 and not caplog.records


def test_loud_tracks_are_mixed_without_clipping(tmp_path):
    clip = write_clip(write_source(tmp_path / "in.mkv", [[3 * make_tone(440)]] * 3), 0, 1, tmp_path / "out.mp4")
    samples = read_samples(clip)
    assert measure_amplitude(samples, 440) > 0.8 and measure_amplitude(samples, 3 * 440) < 0.01


def test_a_track_in_another_language_is_left_out_with_a_warning(tmp_path, caplog):
    source = write_source(tmp_path / "in.mkv", [[make_tone(220)], [make_tone(440)]], languages=["eng", "fra"])
    samples = read_samples(write_clip(source, 0, 1, tmp_path / "out.mp4"))
    assert measure_amplitude(samples, 220) > 0.1 > 20 * measure_amplitude(samples, 440)
    assert "Left out 1 of the audio tracks of in.mkv" in caplog.text


def test_the_sound_stays_in_sync_after_a_dropout(tmp_path):
    beep = make_tone(880) * (np.arange(2 * RATE) >= 1.5 * RATE)
    clip = write_clip(write_source(tmp_path / "in.mkv", [[beep]], dropout=(1, 1.05)), 0.5, 2, tmp_path / "out.mp4")
    assert np.flatnonzero(np.abs(read_samples(clip)) > 0.1)[0] / RATE == pytest.approx(1, abs=0.01)


def test_a_reel_joins_other_sizes_frame_rates_and_silent_files(tmp_path):
    silent = encode(tmp_path / "silent.mp4", rate=10, numbers=range(30), draw=lambda time: picture(time)[::2, ::2])
    audible = encode(tmp_path / "audible.mp4", sound="aac", sound_seconds=6, numbers=range(150))
    portrait = encode(tmp_path / "portrait.mp4", numbers=range(25), draw=lambda time: np.rot90(picture(time)[::2, ::2]))
    clips = [export.Clip(silent, 1.25, 1.75), export.Clip(audible, 4.25, 4.75), export.Clip(portrait, 0, 0.25)]
    export.write_reel(clips, tmp_path / "reel.mp4", handles=0.25)
    info, samples = probe(tmp_path / "reel.mp4"), read_samples(tmp_path / "reel.mp4")
    assert (info.width, info.height, info.duration) == (192, 108, pytest.approx(2.5, abs=0.03))
    with av.open(tmp_path / "reel.mp4") as container:
        frames = [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]
    assert [identify_second(pixels) for time, pixels in frames if time < 1.999] == [1] * 10 + [4] * 25
    assert frames[-1][1][:, :60].max() < 20  # black bars beside the portrait clip
    assert np.flatnonzero(np.abs(samples) > 0.1)[[0, -1]] / RATE == pytest.approx([1, 2], abs=0.02)


def test_a_reel_repeats_no_footage_and_never_replaces_a_source(tmp_path):
    first, second = (encode(tmp_path / name, numbers=range(75)) for name in ("a.mp4", "b.mp4"))
    export.write_reel([export.Clip(first, 0, 1), export.Clip(first, 1.5, 2)], tmp_path / "reel.mp4", handles=0.5)
    assert probe(tmp_path / "reel.mp4").duration == pytest.approx(2.5, abs=0.03)
    with pytest.raises(InputError, match=r"would replace b\.mp4"):
        export.write_reel([export.Clip(first, 0, 1), export.Clip(second, 0, 1)], second)
    with pytest.raises(InputError, match="no matches"):
        export.write_reel([], tmp_path / "reel.mp4")
