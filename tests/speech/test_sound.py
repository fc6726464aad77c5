import av
import numpy as np
import pytest

from tests.speech.fixtures import SAMPLE_RATE
from vtg.video.sound import describe_audio, mix_tracks, read_mono_audio

TIMES = np.arange(2 * SAMPLE_RATE) / SAMPLE_RATE
TONE = 0.5 * np.sin(2 * np.pi * 440 * TIMES) * (TIMES >= 1)
SILENCE = np.zeros_like(TONE)
PACKET_SAMPLES = 800


def write_tracks(path, *tracks, languages=(), dropped_packet=None):
    """Write a video with 16-bit PCM `tracks`, each a list of channels with no layout."""
    with av.open(path, "w") as output:
        video = output.add_stream("mpeg4", 1, width=32, height=32)
        streams = [output.add_stream("pcm_s16le", SAMPLE_RATE, layout=f"{len(track)}c") for track in tracks]
        for stream, language in zip(streams, languages, strict=False):
            stream.metadata["language"] = language
        output.mux(video.encode(av.VideoFrame(32, 32, "yuv420p")) + video.encode())
        for stream, track in zip(streams, tracks, strict=True):
            for index, samples in enumerate(np.split(np.array(track).T, len(TIMES) // PACKET_SAMPLES)):
                frame = av.AudioFrame.from_ndarray(
                    (samples * 32767).astype(np.int16).reshape(1, -1), "s16", stream.cctx.layout
                )
                frame.sample_rate, frame.pts = SAMPLE_RATE, index * PACKET_SAMPLES
                if index != dropped_packet:
                    output.mux(stream.encode(frame))
    return path


@pytest.mark.parametrize(
    ("tracks", "expected"),
    [
        ([[TONE]], TONE),
        ([[TONE, -TONE]], TONE),
        ([[1.9 * TONE, 1.9 * TONE]], 1.9 * TONE),
        ([[SILENCE, TONE]], TONE / 2),
        ([[SILENCE] * 3 + [TONE] + [SILENCE] * 4], TONE),
        ([[SILENCE, SILENCE], [TONE]], TONE),
        ([[1.9 * TONE], [1.9 * TONE]], 2 * TONE),
    ],
    ids=["mono", "inverted", "loud stereo", "right only", "fourth channel", "second track", "overloaded mix"],
)
def test_every_channel_and_track_is_heard_without_clipping(tmp_path, tracks, expected):
    path = write_tracks(tmp_path / "a.mkv", *tracks)
    np.testing.assert_allclose(np.concatenate(list(read_mono_audio(path, 2, SAMPLE_RATE))), expected, atol=1e-3)
    assert describe_audio(path) == (True, [])


def test_a_track_in_another_language_is_omitted_with_a_note(tmp_path):
    path = write_tracks(tmp_path / "a.mkv", [SILENCE], [TONE], languages=["eng", "ger"])
    assert not np.concatenate(list(read_mono_audio(path, 2, SAMPLE_RATE))).any()
    assert "were not searched (track 2)" in describe_audio(path)[1][0]


def test_a_dropout_becomes_silence_so_later_audio_keeps_its_time(tmp_path):
    path = write_tracks(tmp_path / "a.mkv", [TONE], dropped_packet=15)
    left, right = np.concatenate(list(mix_tracks(path, 0.5, 1.75, SAMPLE_RATE)), axis=1)
    np.testing.assert_allclose([left, right], [TONE[(TIMES >= 0.5) & (TIMES < 1.75)]] * 2, atol=1e-3)
