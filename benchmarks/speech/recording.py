"""Talks read by a synthetic voice, with music, noise and silence between their parts."""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import av
import numpy as np
from scipy.signal import resample_poly

SAMPLE_RATE = 16_000
VOICES = ("rhasspy/piper-voices", "787e2bde51f316fdd6727dbe37b765f37c766413")
TALKS = sorted((Path(__file__).parent / "talks").glob("*.toml"))
DURATION_SECONDS = 600
PAUSE_SECONDS = 0.35  # after a sentence
MUSIC_GAIN = 0.2  # of the background music in every third part, relative to the voice


@dataclass(frozen=True)
class Talk:
    name: str
    script: dict[str, Any]
    video: Path
    parts: list[list[tuple[float, float, str]]]  # each sentence's start, end and text


def record_talk(script_path: Path, directory: Path) -> Talk:
    """Return the talk of `script_path`, which is synthesized into `directory` unless it is there already."""
    script, video = tomllib.loads(script_path.read_text()), directory / f"{script_path.stem}.mp4"
    if not (timings := video.with_suffix(".json")).exists():
        sound, parts = _synthesize_talk(script)
        write_talk(sound, video)
        timings.write_text(json.dumps(parts))
    return Talk(script_path.stem, script, video, json.loads(timings.read_text()))


def write_talk(sound: np.ndarray, path: Path) -> None:
    """Write a video with gray frames and the mono samples `sound`, at `SAMPLE_RATE`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        video, track = container.add_stream("h264", 1), container.add_stream("aac", SAMPLE_RATE, layout="mono")
        video.cctx.width = video.cctx.height = 64
        for start in range(0, len(sound), SAMPLE_RATE):
            frame = av.AudioFrame.from_ndarray(
                sound[None, start : start + SAMPLE_RATE].astype(np.float32), "fltp", "mono"
            )
            frame.sample_rate, frame.pts = SAMPLE_RATE, start
            container.mux(video.encode(av.VideoFrame.from_ndarray(np.full((64, 64, 3), 128, np.uint8))))
            container.mux(track.encode(frame))
        container.mux(video.encode() + track.encode())


def _synthesize_talk(script: dict[str, Any]) -> tuple[np.ndarray, list[list[tuple[float, float, str]]]]:
    spoken = list(_synthesize_parts(script))
    spare = DURATION_SECONDS * SAMPLE_RATE - sum(len(sound) for part in spoken for _, sound in part)
    gaps = np.random.default_rng(0).dirichlet(np.ones(len(spoken))) * max(spare, 60 * SAMPLE_RATE)
    music = load_music()
    fillers = [music[0], np.zeros(1), music[1], np.random.default_rng(0).normal(0, 0.02, 10 * SAMPLE_RATE)]
    pieces, parts, position = [], [], 0
    for index, (part, gap) in enumerate(zip(spoken, gaps.astype(int), strict=True)):
        starts = (position + gap + np.cumsum([0, *(len(sound) for _, sound in part)])) / SAMPLE_RATE
        parts.append([(starts[n], starts[n + 1] - PAUSE_SECONDS, text) for n, (text, _) in enumerate(part)])
        voice = np.concatenate([sound for _, sound in part])
        background = MUSIC_GAIN * np.resize(music[index % 2], len(voice)) * (index % 3 == 2)
        pieces += [np.resize(fillers[index % len(fillers)], gap), voice + background]
        position += gap + len(voice)
    return np.concatenate(pieces).clip(-1, 1), parts


def _synthesize_parts(script: dict[str, Any]) -> Iterator[list[tuple[str, np.ndarray]]]:
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice

    files = (hf_hub_download(VOICES[0], script["voice"] + end, revision=VOICES[1]) for end in (".onnx", ".onnx.json"))
    voice = PiperVoice.load(*files)

    def synthesize_sentence(text: str) -> np.ndarray:
        sound = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text)])
        return np.pad(
            _normalize_level(resample_poly(sound, SAMPLE_RATE, voice.config.sample_rate)),
            (0, round(PAUSE_SECONDS * SAMPLE_RATE)),
        )

    for part in script["parts"]:
        yield [(text, synthesize_sentence(text)) for text in re.split(r"(?<=[.?]) ", " ".join(part["text"].split()))]


def load_music() -> list[np.ndarray]:
    """Return two pieces of music, a saxophone and a band, from Gradio's package."""
    gradio = find_spec("gradio")
    assert gradio and gradio.origin
    directory = Path(gradio.origin).parent / "media_assets" / "audio"
    return [_normalize_level(read_mono(directory / name)) for name in ("sax.wav", "cantina.wav")]


def read_mono(path: Path) -> np.ndarray:
    resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE)
    with av.open(path) as container:
        parts = [part for frame in container.decode(audio=0) for part in resampler.resample(frame)]
    return np.concatenate([part.to_ndarray()[0] for part in parts])


def _normalize_level(sound: np.ndarray) -> np.ndarray:
    return 0.1 * sound / sound.std()
