"""Results with a planted moment, and helpers that locate colours in their drawings."""

import io

import numpy as np
from PIL import Image, ImageColor

from vtg.answer.interactions import Interactions
from vtg.result import Concept, Phrase, Result, Segment, Word

MINOR_WORDS = {"a", "an", "and", "both", "his", "of", "the", "then"}
LONG_QUERY = (
    "a big grey rabbit crawls out of his burrow under an old tree, stretches both arms, yawns widely "
    "and then smells the white flowers slowly"
)


def make_result(query="a dog catches a frisbee", duration=40.0, moment=(10.0, 20.0), score=1.0, step=2.0, **fields):
    """Return a result in which every content word has `score` inside `moment`, and 0 elsewhere."""
    times = np.arange(step / 2, duration, step).tolist()
    scores = [score * (moment[0] <= time < moment[1]) for time in times]
    texts = query.replace(",", "").split()
    weight = 1 / sum(text not in MINOR_WORDS for text in texts)
    defaults = {
        "segments": [Segment(*moment, score), Segment(0.0, duration / 10, 0.1)],
        "words": [
            Word(text, 0.0, [0.0] * len(times)) if text in MINOR_WORDS else Word(text, weight, scores) for text in texts
        ],
        "phrases": [Phrase(" ".join(texts[-3:]), scores)],
        "concepts": [Concept("animal", 0.7)],
    }
    return Result(query, "game", duration, score >= 0.5, score, times=times, scores=scores, **defaults | fields)


def make_interactions(**fields):
    """Return 40 s of values: "dog" is positive before 10 s and "frisbee" after 30 s; the rest is negative."""
    times = np.arange(1.0, 40, 2)
    matrix = np.where([times < 10, times > 30], 0.02, -0.01)
    curve = -np.abs(times - 35)
    defaults = {"query": "dog frisbee", "model": "game", "game_index": "banzhaf", "exact": False}
    defaults |= {
        "words": ["dog", "frisbee"],
        "phrases": ["dog frisbee"],
        "times": times,
        "edges": np.arange(0.0, 41, 2),
    }
    defaults |= {"word_matrix": matrix, "phrase_matrix": matrix.mean(0)[None], "sentence_row": matrix.mean(0)}
    defaults |= {"frame_values": times / 100, "word_values": np.array([0.25, 0.75]), "curve": curve, "peak": 35.0}
    return Interactions(
        **defaults | {"growth_threshold": -5.0, "elapsed_seconds": 0.1, "matching_row": matrix.mean(0)} | fields
    )


def make_word_map():
    """Return the map of an object from 60% to 90% of the frame's width, and from 20% to 50% of its height."""
    return np.pad(np.ones((3, 3)), ((2, 5), (6, 1)))


def make_thumbnails(get_color, times=range(1, 40, 2), size=(160, 90)):
    """Return a (seconds, JPEG) pair of the colour `get_color(time)` for each of `times`."""
    thumbnails = []
    for time in times:
        Image.new("RGB", size, get_color(time)).save(file := io.BytesIO(), "JPEG")
        thumbnails.append((time, file.getvalue()))
    return thumbnails


def mask_color(pixels, color, tolerance=6):
    channels = zip(np.moveaxis(np.asarray(pixels, np.int16), -1, 0), ImageColor.getrgb(color), strict=False)
    return np.all([np.abs(channel - level) <= tolerance for channel, level in channels], 0)


def find_extent(mask, thickness=1):
    """Return the first and the last column in which `mask` has at least `thickness` pixels."""
    return np.flatnonzero(mask.sum(0) >= thickness)[[0, -1]]
