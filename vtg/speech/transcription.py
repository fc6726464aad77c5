"""Incremental transcription of a video's audio."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from vtg.common.intervals import format_time
from vtg.speech.pretrained import SENTENCE_ENCODER, WHISPER
from vtg.speech.sentence_embeddings import embed_sentences
from vtg.speech.transcript import Transcript
from vtg.speech.voice_activity import SAMPLE_RATE, AudioFrames, collect_windows, detect_voice
from vtg.speech.whisper import load_whisper
from vtg.video.sound import describe_audio, read_mono_audio
from vtg.video.subtitles import Cue

RECIPE = f"2 {WHISPER.revision} {SENTENCE_ENCODER.revision}"  # increment it when the same audio would give other words
BATCH_SIZE = 4  # in windows; a larger batch is barely faster, and cancellation waits for it
MAX_PARTIAL_PROGRESS = 0.99
MIN_PRECOMPUTED_SECONDS = 180  # a shorter transcript is embedded by the first query that needs it
PROBE_SECONDS, MIN_PROBE_VOICE_SECONDS = 300, 0.5
MAX_LISTED_INTERVALS = 3


def transcribe_audio(path: Path, duration: float, device: str = "cpu") -> Generator[Transcript, None, None]:
    """Yield ever longer transcripts of the video's audio; the last is complete. Closing it cancels the work."""
    _, track_notes = describe_audio(path)
    cues: list[Cue] = []
    embeddings: dict[str, np.ndarray] = {}

    def build_transcript(progress: float) -> Transcript:
        notes = (*track_notes, *_describe_failures([cue for cue in cues if not cue.text]))
        word_cues = [cue for cue in cues if cue.text]
        transcript = Transcript.from_cues("sound", word_cues, recipe=RECIPE, progress=progress, notes=notes)
        if duration < MIN_PRECOMPUTED_SECONDS:
            return transcript
        texts = [transcript.text(sentence) for sentence in transcript.sentences]
        if new_texts := list(dict.fromkeys(text for text in texts if text not in embeddings)):
            embeddings.update(zip(new_texts, embed_sentences(new_texts, device).astype(np.float16), strict=True))
        return replace(transcript, vectors=np.array([embeddings[text] for text in texts]))

    with closing(read_mono_audio(path, duration, SAMPLE_RATE)) as audio:
        for batch, seconds in _batch_windows(collect_windows(audio)):
            if batch:
                cues += load_whisper(device).transcribe(batch)
            yield build_transcript(min(seconds / duration, MAX_PARTIAL_PROGRESS))
    yield build_transcript(1.0)


def probe_voice(path: Path, duration: float) -> bool:
    """Return whether there is a voice in the first `PROBE_SECONDS` of the video. No model is downloaded."""
    with closing(read_mono_audio(path, min(duration, PROBE_SECONDS), SAMPLE_RATE)) as audio:
        return any(block.voiced_seconds >= MIN_PROBE_VOICE_SECONDS for block in detect_voice(audio))


def _describe_failures(failures: Sequence[Cue]) -> list[str]:
    intervals = [f"{format_time(cue.start)} to {format_time(cue.end)}" for cue in failures[:MAX_LISTED_INTERVALS]]
    if len(failures) > len(intervals):
        intervals.append(f"and {len(failures) - len(intervals)} more")
    return [f"Some speech could not be understood, and was not searched: {', '.join(intervals)}."] if failures else []


def _batch_windows(steps: Iterator[tuple[list[AudioFrames], float]]) -> Iterator[tuple[list[AudioFrames], float]]:
    """Yield batches of windows, each with the time that the transcript then reaches.

    The first batch is yielded as soon as there is a window. An empty batch only reports progress.
    """
    pending: list[AudioFrames] = []
    min_size, seconds = 1, 0.0
    for windows, seconds in steps:
        pending += windows
        batch = []
        if len(pending) >= min_size:
            batch, pending, min_size = pending[:BATCH_SIZE], pending[BATCH_SIZE:], BATCH_SIZE
        yield batch, float(pending[0].times[0]) if pending else seconds
    if pending:
        yield pending, seconds
