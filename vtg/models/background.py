"""Ordinary sentences and nouns, whose mean vectors a model subtracts from every query."""

from collections.abc import Callable, Sequence
from pathlib import Path

from torch import Tensor

from vtg.backbone import TextEncoder
from vtg.models.base import Model

SENTENCES = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines()
NOUNS = Path(__file__).with_name("nouns.txt").read_text(encoding="utf-8").split()
SAME_TOWER_COSINE = 0.98  # allows for another processor or precision


def set_background(model: Model, encode: Callable[[Sequence[str], bool], Tensor]) -> None:
    """Store the background vectors in `model`. `encode` is the text tower, or a cache of it."""
    model.background = encode(SENTENCES, False)
    model.word_mean = encode(NOUNS, True).mean(0)


def matches_background(model: Model, encoder: TextEncoder) -> bool:
    """Whether `encoder` is the text tower that `model` was trained with."""
    [vector], stored = encoder(SENTENCES[:1]), model.background[0]
    return vector.shape == stored.shape and float(vector @ stored) > SAME_TOWER_COSINE
