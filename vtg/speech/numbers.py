"""Normalization of English numbers: "$11 million" and "eleven million dollars" both become "11000000dollars"."""

from collections.abc import Sequence

import regex
from transformers.models.whisper.english_normalizer import EnglishNumberNormalizer

CURRENCIES = {"$": "dollars", "€": "euros", "£": "pounds"}
MAX_NUMBER_WORDS = 24

_normalizer = EnglishNumberNormalizer()
_DIGITS = regex.compile(r"[$€£]?\d+(\.\d+)?%?", regex.ASCII)
_CARDINALS = frozenset([*_normalizer.ones, *_normalizer.tens, *_normalizer.multipliers])
_NUMBER_WORDS = _CARDINALS | _normalizer.ones_suffixed.keys()


def normalize_numbers(words: Sequence[str]) -> list[str]:
    """Return the lowercase `words` of one clause, with each number in digits at its first word and "" at its others."""
    normalized, start = list(words), 0
    while start < len(words):
        stop = start + 1
        if words[start] in _NUMBER_WORDS or _DIGITS.fullmatch(words[start]):
            while stop - start < MAX_NUMBER_WORDS and (count := _count_continuation(*words[stop - 1 : stop + 2])):
                stop += count
            number = _normalizer(" ".join(words[start:stop])).replace("one", "1")  # it spells out a lone 1
            number = regex.sub(r"([$€£])([\d.]+)", lambda match: match[2] + CURRENCIES[match[1]], number)
            normalized[start:stop] = [number, *[""] * (stop - start - 1)]
        start = stop
    return normalized


def _count_continuation(previous: str, word: str = "", following: str = "") -> int:
    """Return how many of `word` and `following` continue the number at `previous`. "2020 five" is two numbers."""
    if previous not in _CARDINALS:
        return 1 if word in _normalizer.multipliers and _DIGITS.fullmatch(previous) else 0
    if word == "point" or (word == "and" and previous in _normalizer.multipliers):
        return 2 if following in _CARDINALS and following not in _normalizer.multipliers else 0
    return 1 if word in _NUMBER_WORDS else 0
