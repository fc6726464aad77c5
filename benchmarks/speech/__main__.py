"""python -m benchmarks.speech {accuracy,speed,memory} [DIRECTORY]. Synthesizing the talks needs piper-tts."""

import argparse
import resource
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import regex
from rapidfuzz.distance import Levenshtein

import vtg
from benchmarks.speech.recording import SAMPLE_RATE, TALKS, Talk, read_mono, record_talk, write_talk
from vtg.common.files import get_cache_directory
from vtg.speech.pretrained import WHISPER
from vtg.speech.transcription import transcribe_audio
from vtg.speech.whisper import load_whisper

TOLERANCE_SECONDS = 2
MIN_INSIDE_FRACTION = 0.7  # of a segment, that must lie in the part of the talk with its topic

Span = tuple[float, float]


def list_queries(talk: Talk) -> Iterator[tuple[str, str, Span | None]]:
    """Yield each query's kind, text and true interval. A phrase's times are interpolated within its sentence."""
    for part, sentences in zip(talk.script["parts"], talk.parts, strict=True):
        for quote in part["quotes"]:
            start, end, text = next(sentence for sentence in sentences if quote.lower() in sentence[2].lower())
            first = text.lower().index(quote.lower())
            times = np.interp([first, first + len(quote)], [0, len(text)], [start, end])
            yield "quotes found", f'when do they say "{quote}"?', tuple(times)
        for topic in part["topics"]:
            yield "topics found", f"when do they talk about {topic}?", (sentences[0][0], sentences[-1][1])
    yield from (("absent quotes refused", f'when do they say "{each}"?', None) for each in talk.script["absent_quotes"])
    yield from (
        ("absent topics refused", f"when do they talk about {each}?", None) for each in talk.script["absent_topics"]
    )


def is_correct(kind: str, result: vtg.Result, truth: Span | None) -> bool:
    if truth is None or not result.found:
        return truth is None and not result.found
    best = result.segments[0]
    if kind == "quotes found":
        return max(abs(best.start - truth[0]), abs(best.end - truth[1])) <= TOLERANCE_SECONDS
    return min(best.end, truth[1]) - max(best.start, truth[0]) >= MIN_INSIDE_FRACTION * (best.end - best.start)


def compute_word_error_rate(text: str, script: str) -> float:
    """Return the word error rate of `text` against `script`. Numbers in digits count as errors."""
    actual, expected = (regex.findall(r"\w+", each.lower()) for each in (text, script))
    return Levenshtein.distance(actual, expected) / len(expected)


def measure_accuracy(talks: list[Talk], _: Path) -> None:
    grounder, outcomes = vtg.load(), defaultdict(list)
    for talk in talks:
        index = grounder.index(talk.video, speech=True)
        assert index.speech
        spans, midpoints = (
            np.array([each[:2] for part in talk.parts for each in part]),
            index.speech.spans.mean(1)[:, None],
        )
        hallucinated = (
            ((midpoints < spans[:, 0] - TOLERANCE_SECONDS) | (midpoints > spans[:, 1] + TOLERANCE_SECONDS)).all(1).sum()
        )
        errors = compute_word_error_rate(index.speech.text(), " ".join(each[2] for part in talk.parts for each in part))
        print(f"{talk.name}: {errors:.1%} word errors, {hallucinated} words where nobody speaks")
        for kind, query, truth in list_queries(talk):
            outcomes[talk.script["use"], kind].append(correct := is_correct(kind, grounder.ground(index, query), truth))
            if not correct:
                print(f"  wrong: {query}")
    for (use, kind), values in sorted(outcomes.items()):
        print(f"{use}  {kind:22} {sum(values):3} of {len(values):3}  {np.mean(values):.0%}")


def measure_speed(talks: list[Talk], directory: Path, seconds: int = 170) -> None:
    """Time transcription of continuous speech, since vtg skips music and silence. Model loading is excluded."""
    import torch
    from transformers import pipeline

    whole, parts = read_mono(talks[0].video), talks[0].parts
    sound = np.concatenate(
        [whole[round(part[0][0] * SAMPLE_RATE) : round((part[-1][1] + 0.3) * SAMPLE_RATE)] for part in parts]
    )
    write_talk(sound := sound[: seconds * SAMPLE_RATE], path := directory / "unbroken.mp4")
    stock = pipeline("automatic-speech-recognition", WHISPER.name, revision=WHISPER.revision, device="cpu")
    load_whisper()
    runs: dict[str, Callable[[], str]] = {
        "vtg": lambda: list(transcribe_audio(path, seconds))[-1].text(),
        "transformers": lambda: stock(sound, return_timestamps=True, generate_kwargs={"num_beams": 1})["text"],
    }
    print(f"{seconds} s of speech, {torch.get_num_threads()} threads")
    for name, run in runs.items():
        wall, processor = time.perf_counter(), time.process_time()
        text = run()
        wall, processor = time.perf_counter() - wall, time.process_time() - processor
        print(
            f"{name:13}{wall:6.1f} s, {seconds / wall:4.1f} times real time; "
            f"processor {processor:5.1f} s; {len(text.split())} words"
        )


def measure_memory(talks: list[Talk], directory: Path) -> None:
    """Print the peak resident memory while an hour is transcribed, with the visual models loaded too."""
    if not (path := directory / "hour.mp4").exists():
        write_talk(np.concatenate([read_mono(talk.video) for talk in (talks * 2)[:6]]), path)
        raise SystemExit(f"Created {path}. Run again, so that its creation is not measured.")
    grounder = vtg.load()
    next_report = 0.0
    for index in grounder.speech_steps(path, grounder.index(path), cache=False):
        if index.speech and (index.speech.progress >= next_report or index.speech.complete):
            print(
                f"{index.speech.progress:4.0%}  peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB"
            )
            next_report += 1 / 6


if __name__ == "__main__":
    jobs: dict[str, Callable[[list[Talk], Path], None]] = {
        "accuracy": measure_accuracy,
        "speed": measure_speed,
        "memory": measure_memory,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument(
        "directory", type=Path, nargs="?", default=get_cache_directory() / "talks", help="where the talks are kept"
    )
    arguments = parser.parse_args()
    jobs[arguments.job]([record_talk(script, arguments.directory) for script in TALKS], arguments.directory)
