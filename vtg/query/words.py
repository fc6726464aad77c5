"""Normalization of a query, and its segmentation into words."""

import unicodedata

import regex
from icu4py.breakers import WordBreaker

from vtg.errors import QueryError

MAX_QUERY_CHARACTERS = 2000  # bounds the tokenizer's work; the text encoder's own limit is far lower

UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+(?:(?:['-]|(?<=\d)[.,:](?=\d))[\p{L}\p{M}\p{N}]+)*|\p{Extended_Pictographic}")
_SPACE_IN_UNSPACED = regex.compile(rf"(?<={UNSPACED.pattern}) (?={UNSPACED.pattern})")
_INVISIBLE = regex.compile(r"[\p{Cs}\x00-\x08\u00ad\u200b\u200e\u200f\u2060\ufeff]")


def strip_query(query: str) -> str:
    """Return the normalized `query` without the punctuation at its ends, which would change its embedding."""
    return normalize_query(query).strip(" .,;:!?¡¿\"'“”„‘«»。、")


def normalize_query(query: str) -> str:
    """Return `query` in NFKC with single spaces. Raises `QueryError` if it has no words or is far too long."""
    if not isinstance(query, str):
        raise QueryError(f"The query is a {type(query).__name__}. Give one sentence as text.")
    if len(query) > MAX_QUERY_CHARACTERS:
        raise QueryError(f"The query has {len(query):,} characters, too many for the model. Describe one moment.")
    text = " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFKC", query)).replace("’", "'").split())
    if not WORD.search(text):
        raise QueryError("The query has no words. Describe what to look for, such as “a dog catches a frisbee”.")
    return text


def join_words(words: list[str]) -> str:
    return _SPACE_IN_UNSPACED.sub("", " ".join(words))


def split_words(text: str) -> list[str]:
    """Return the words of `text`. ICU's dictionaries segment the scripts that are written without spaces."""
    return [word for run in WORD.findall(text) for word in (WordBreaker(run, "und") if UNSPACED.search(run) else [run])]
