"""Videos with audio, subtitle files and transcripts for the tests."""

from pathlib import Path

import av
import numpy as np

from benchmarks.speech.recording import SAMPLE_RATE, load_music, read_mono, write_talk
from vtg.speech.subtitle_text import extract_speech
from vtg.speech.transcript import Transcript
from vtg.video.subtitles import Cue

# Synthesized by Piper's voice en_US-ljspeech-medium.
VOICE = read_mono(Path(__file__).parent / "three-sentences.opus")
SCRIPT = (
    "Good morning, and welcome to the town hall. This year we spent more money than we took in. "
    "The old bridge will close in April."
)
MUSIC = np.concatenate(load_music()[::-1])


def make_silence(seconds):
    return np.zeros(round(seconds * SAMPLE_RATE))


def write_video(path, *sounds):
    write_talk(np.concatenate(sounds), path)
    return path


def write_srt(path, *lines, seconds=4):
    """Write one cue of `seconds` for each of `lines`."""
    times = [f"00:{index * seconds // 60:02}:{index * seconds % 60:02},000" for index in range(len(lines) + 1)]
    cues = (f"{index + 1}\n{times[index]} --> {times[index + 1]}\n{line}\n" for index, line in enumerate(lines))
    path.write_text("\n".join(cues), encoding="utf-8")
    return path


def add_subtitle_tracks(video, path, *tracks):
    """Copy `video` to `path` with English audio and `tracks`, each a subtitle file, a language and a disposition."""
    with av.open(video) as original, av.open(path, "w") as output:
        inputs = [original, *(av.open(file) for file, *_ in tracks)]
        copies = {stream: output.add_stream_from_template(stream) for each in inputs for stream in each.streams}
        copies[original.streams.audio[0]].metadata["language"] = "eng"
        for container, (_, language, disposition) in zip(inputs[1:], tracks, strict=True):
            copies[container.streams[0]].metadata["language"] = language
            copies[container.streams[0]].disposition = disposition
        for packet in (packet for container in inputs for packet in container.demux() if packet.size):
            packet.stream = copies[packet.stream]
            output.mux(packet)
    return path


def make_transcript(*lines, origin="subtitle file"):
    """Return a transcript in which each of `lines` lasts 4 s."""
    cues = [Cue(4 * index, 4 * index + 4, line) for index, line in enumerate(lines)]
    return Transcript.from_cues(origin, extract_speech(cues, 4 * len(lines)))
