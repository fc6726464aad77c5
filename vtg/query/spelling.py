"""Spelling correction, and the detection of names. The tokenizer's piece ids ascend from common to rare."""

import gzip
from collections import Counter
from functools import cache
from importlib.resources import files
from itertools import groupby

from spellchecker import SpellChecker

from vtg.backbone import TextEncoder
from vtg.query import english

NAME_RANK_RATIO = 2.5  # a name's piece id in lower case is at least this multiple of its id with a capital
UNKNOWN_PIECE_COUNT = 3  # nearly every real word has fewer pieces
MIN_CORRECTED_LENGTH = 4
LONG_WORD_LENGTH = 7  # a shorter word with one letter replaced is often another word
MIN_FREQUENCY_RATIO = 5  # of the best correction to the second best
OTHER_LANGUAGES = ("es", "fr", "it", "pt", "de", "nl")  # the spell checker's dictionaries in Latin script


@cache
def load_dictionary() -> SpellChecker:
    """Return the English words with their frequencies."""
    return SpellChecker(distance=1)


def is_name(word: str, encoder: TextEncoder) -> bool:
    """Return whether the lower-case `word` is far more common with a capital."""
    if not word.isascii() or not word.isalpha() or word in english.VERBS:
        return False
    lower, capitalized = encoder.get_token_ids(f" {word}"), encoder.get_token_ids(f" {word.title()}")
    return len(capitalized) == 1 and (len(lower) > 1 or lower[0] > NAME_RANK_RATIO * capitalized[0])


def is_unknown(word: str, encoder: TextEncoder, *, min_piece_count: int = UNKNOWN_PIECE_COUNT) -> bool:
    """Return whether the lower-case `word` is rare, and neither a name nor in any dictionary."""
    if not word.isascii() or not word.isalpha() or len(encoder.get_token_ids(f" {word}")) < min_piece_count:
        return False
    if word in english.VERBS or is_name(word, encoder) or word in load_dictionary():
        return False
    return not any(f'"{word}"'.encode() in _read_dictionary(language) for language in OTHER_LANGUAGES)


def correct_spelling(word: str, encoder: TextEncoder) -> str | None:
    """Return the common English word that the lower-case `word` evidently misspells, if there is one."""
    if len(word) < MIN_CORRECTED_LENGTH or not is_unknown(word, encoder, min_piece_count=2):
        return None
    dictionary = load_dictionary()
    candidates = (candidate for candidate in dictionary.candidates(word) or () if candidate[0] == word[0])
    counts = Counter({each: dictionary[each] for each in candidates if len(encoder.get_token_ids(f" {each}")) == 1})
    (best, count), (_, second_count), *_ = *counts.most_common(2), ("", 0), ("", 0)
    has_no_foreign_letter = Counter(letter for letter, _ in groupby(word)) <= Counter(best)
    is_evident = count > MIN_FREQUENCY_RATIO * second_count and (len(word) >= LONG_WORD_LENGTH or has_no_foreign_letter)
    return best if is_evident else None


@cache
def _read_dictionary(language: str) -> bytes:
    """Return a dictionary as unparsed JSON. Searching it for a word is far quicker than loading it."""
    return gzip.decompress((files("spellchecker") / "resources" / f"{language}.json.gz").read_bytes())
