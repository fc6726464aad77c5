"""Inputs for the Method and Transcript tabs, and word maps."""

import numpy as np

from vtg.answer.interactions import Interactions
from vtg.speech.transcript import Transcript

TRANSCRIPT = Transcript(
    "subtitle file",
    ("Red", " first.", " Then", " blue."),
    np.array([[1, 2], [2, 3], [8.5, 9], [9, 10]]),
    np.array([0, 2]),
)


def make_interactions(exact, **fields):
    """The word "red" is positive in the first of three samples, and negative in the last."""
    word_matrix = np.array([[4, 0, -4], [-1, 2, -2 if exact else -1]]) * 1.2345e-5
    defaults = {
        "query": "red green",
        "model": "game",
        "game_index": "banzhaf",
        "exact": exact,
        "words": ["red", "green"],
        "phrases": ["red green"],
        "times": np.array([2.0, 6, 10]),
        "edges": np.array([0.0, 4, 8, 12]),
        "word_matrix": word_matrix,
        "phrase_matrix": word_matrix.sum(0, keepdims=True),
        "sentence_row": word_matrix.sum(0),
        "matching_row": word_matrix.mean(0),
        "frame_values": np.array([0.1, -0.2, 0.3]),
        "word_values": np.array([0.5, -0.25]),
        "curve": np.array([0.9, 0.5, -0.3]),
        "peak": 2.0,
        "growth_threshold": 0.66,
        "elapsed_seconds": 0.04 if exact else 0.002,
    }
    return Interactions(**defaults | fields)


def get_corner_maps(seconds):
    """Red is in the top left corner before 8 s, and blue in the bottom right corner before 4 s."""
    red, blue = np.zeros((2, 8, 8))
    red[:2, :2], blue[6:, 6:] = seconds < 8, seconds < 4
    return {"red": red, "blue": blue}
