"""Phrase search that tolerates spelling: "clean rooms" or "cleanrooms", "twenty" or "20". Speech and OCR share it."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import accumulate, groupby
from typing import Literal, NamedTuple

import numpy as np
import opencc
import regex
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from vtg.result import Quote
from vtg.speech.transcript import tokenize_text

UNITS = ("dollars", "euros", "pounds", "percent")
# A superset of the words that `normalize_numbers` changes. A plain integer is already normal.
_POSSIBLE_NUMBER = regex.compile(
    r"zero|one|two|three|thir|four|forty|fi(?:ve|f|rst)|six|second|seven|eigh|nin|ten|eleven|twe|hundred|thousand"
    r"|\w+illion|[$€£0]|\d+[.%]"
)
SUFFIXES = {"s": 3, "es": 4, "ed": 4, "ing": 4, "d": 5}  # each with its shortest stem: "card" is no form of "car"
MAX_PHRASE_ERROR_RATE, MAX_PHRASE_ERRORS = 0.2, 8
# Below these lengths, one different letter makes another word: "hoop" and "hop", "the cat" and "the hat".
MIN_HOMOPHONE_LETTERS, MIN_FUZZY_PHRASE_LETTERS = 5, 7
# Words that a transcriber drops or swaps, and that a person who quotes does not remember.
MINOR_WORDS = ("a", "an", "the", "and", "of", "in", "on", "to", "at", "as", "is", "it", "its", "that", "our")
NEGATION = regex.compile(r"\b(?:no|not|never|cannot)\b|n['’]t\b", regex.IGNORECASE)
QUOTE_CONTEXT_WORDS = 10  # on each side of the match

# Spellings of one sound, such as the British and the American.
_PHONETIC_RULES = {
    regex.compile(r"ph"): "f",
    regex.compile(r"ck|q|c(?![eiyh])"): "k",
    regex.compile(r"c(?!h)|z"): "s",
    regex.compile(r"(?<=\w{3})our"): "or",
    regex.compile(r"(?<=[tb])re(?=s?$)"): "er",
    regex.compile(r"y"): "i",
    regex.compile(r"([a-z])\1"): r"\1",
}
_SYMBOL_NAMES = {"%": "percent", "&": "and"}
_LEADING_PUNCTUATION = regex.compile(r"[ \p{P}]*")
_TRAILING_PUNCTUATION = regex.compile(r"(?:(?!%)\p{P})*$", regex.REVERSE)

MatchKind = Literal["exact", "variant", "fuzzy"]  # a variant has another suffix or spelling


class Tolerance(NamedTuple):
    """The limits of a fuzzy match, which depend on how the text was obtained."""

    word_error_rate: float  # the edit distance of each word, relative to its length
    min_word_letters: int  # a shorter word, if it is the whole phrase, must match without errors


SUBTITLE_TOLERANCE, AUDIO_TOLERANCE, OCR_TOLERANCE = Tolerance(0.15, 9), Tolerance(0.5, 9), Tolerance(0.34, 5)


class Occurrence(NamedTuple):
    words: range
    kind: MatchKind


@dataclass(frozen=True)
class PhraseIndex:
    """A sequence of words, with the normalized forms by which phrases are found in it."""

    words: Sequence[str]
    letters: list[str]  # each word without case or punctuation; a number is in digits, at its first word

    @classmethod
    def from_words(cls, words: Sequence[str]) -> "PhraseIndex":
        """Index `words`, as `tokenize_text` returns them."""
        clause_ids = accumulate((not word[-1].isalnum() and word[-1] != "-" for word in words), initial=0)
        clauses = groupby(zip(words, clause_ids, strict=False), lambda pair: pair[1])
        texts = (text for _, clause in clauses for text in _normalize_clause([_fold_word(word) for word, _ in clause]))
        return cls(words, list(map(_extract_letters, texts)))

    @cached_property
    def invariants(self) -> tuple[set[str], bool]:
        """What no transcription error or paraphrase may change: the numbers, and whether there is a negation."""
        return set(regex.findall(r"\d+", " ".join(self.letters))), bool(NEGATION.search("".join(self.words)))

    def find_phrase(self, phrase: str, tolerance: Tolerance) -> list[Occurrence]:
        """Return the occurrences of `phrase`, best first. No two of them overlap."""
        query = PhraseIndex.from_words(tokenize_text(phrase))
        if not (target := "".join(query.letters)):
            return []
        min_letters = MIN_FUZZY_PHRASE_LETTERS if len(query.words) > 1 else tolerance.min_word_letters
        max_errors = min(int(MAX_PHRASE_ERROR_RATE * len(target)), MAX_PHRASE_ERRORS)
        max_errors = max_errors if len(target) >= min_letters else 0
        slack = max(max_errors, *map(len, UNITS if target[-1].isdigit() else SUFFIXES))
        bounds, keys = self._list_ngrams(len(target) - slack, len(target) + slack)
        candidates = [Occurrence(words, "exact") for words in self._find_verbatim(query)]
        nearby = process.extract(
            query._phonetic_text, keys, scorer=Levenshtein.distance, score_cutoff=slack, limit=None
        )
        for key, error_count, index in nearby:
            start, stop = bounds[index]
            kind = _compare_letters(target, "".join(self.letters[start:stop]), is_homophone=error_count == 0)
            if not kind and 0 < error_count <= max_errors and query._preserves_words(key, tolerance.word_error_rate):
                kind = "fuzzy"
            ngram = PhraseIndex(self.words[start:stop], self.letters[start:stop])
            if kind and (kind == "exact" or ngram.invariants == query.invariants):
                candidates.append(Occurrence(range(start, stop), kind))
        occurrences, used_words = [], set[int]()
        for candidate in candidates:
            if used_words.isdisjoint(candidate.words):
                used_words.update(candidate.words)
                occurrences.append(candidate)
        return occurrences

    @cached_property
    def _folded_words(self) -> list[str]:
        return list(map(_fold_word, self.words))

    @cached_property
    def _phonetic_text(self) -> str:
        return "".join(map(_encode_phonetically, self.letters))

    @cached_property
    def _offsets(self) -> tuple[np.ndarray, np.ndarray]:
        """The `(N + 1,)` offsets of the words in the concatenation of `letters`, and in `_phonetic_text`."""
        keys = map(_encode_phonetically, self.letters)
        return np.cumsum([0, *map(len, self.letters)]), np.cumsum([0, *map(len, keys)])

    def _find_verbatim(self, query: "PhraseIndex") -> list[range]:
        """Find `query` word for word, even if it starts inside a number, as "three, go" does in "one two three, go"."""
        words, expected = self._folded_words, query._folded_words
        starts = (index for index, word in enumerate(words) if word == expected[0])
        ngrams = (range(start, start + len(expected)) for start in starts)
        return [ngram for ngram in ngrams if words[ngram.start : ngram.stop] == expected]

    def _list_ngrams(self, min_letters: int, max_letters: int) -> tuple[list[list[int]], list[str]]:
        """Return the start and stop, and the phonetic key, of each run of words with that many letters."""
        offsets, key_offsets = self._offsets
        has_letters = np.diff(offsets) > 0
        starts = np.flatnonzero(has_letters)
        stops = np.append(starts[1:], len(self.words))  # never in the middle of a number
        low = np.searchsorted(offsets[stops], offsets[starts] + max(min_letters, 1))
        counts = np.searchsorted(offsets[stops], offsets[starts] + max_letters, "right") - low
        stop_indices = np.arange(counts.sum()) + np.repeat(low - (counts.cumsum() - counts), counts)
        bounds = np.stack([np.repeat(starts, counts), stops[stop_indices]], axis=1)
        return bounds.tolist(), [self._phonetic_text[start:stop] for start, stop in key_offsets[bounds].tolist()]

    def _preserves_words(self, other_key: str, max_error_rate: float) -> bool:
        """Whether the edits from this phrase's phonetic key to `other_key` leave each word recognizable."""
        errors = np.zeros(len(self._phonetic_text) + 1)
        np.add.at(errors, [edit.src_pos for edit in Levenshtein.editops(self._phonetic_text, other_key)], 1)
        errors[-2] += errors[-1]  # insertions at the end
        key_offsets = self._offsets[1]
        return all(
            letters in MINOR_WORDS or errors[start:stop].sum() <= max_error_rate * len(letters)
            for letters, start, stop in zip(self.letters, key_offsets, key_offsets[1:], strict=False)
        )


def build_quote(words: Sequence[str], match: range, context: range) -> Quote:
    """Return the words at the indices `match`, with some of those in the enclosing range `context` around them."""
    start = max(context.start, match.start - QUOTE_CONTEXT_WORDS)
    stop = min(context.stop, match.stop + QUOTE_CONTEXT_WORDS)
    text = "".join(words[match.start : match.stop])
    [prefix, *_] = _LEADING_PUNCTUATION.findall(text)
    [suffix, *_] = _TRAILING_PUNCTUATION.findall(text := text.removeprefix(prefix))
    return Quote(
        ("…" if start > context.start else "") + ("".join(words[start : match.start]) + prefix).lstrip(),
        text.removesuffix(suffix),
        suffix + "".join(words[match.stop : stop]) + ("…" if stop < context.stop else ""),
    )


def _compare_letters(expected: str, actual: str, *, is_homophone: bool) -> MatchKind | None:
    if expected == actual:
        return "exact"
    if expected[-1].isdigit() and actual in (expected + unit for unit in UNITS):  # "25" in "25%", but not the reverse
        return "variant"
    shorter, longer = sorted((expected, actual), key=len)
    if longer.startswith(shorter) and len(shorter) >= SUFFIXES.get(longer[len(shorter) :], np.inf):
        return "variant"
    return "variant" if is_homophone and len(shorter) >= MIN_HOMOPHONE_LETTERS else None


@lru_cache(1 << 16)
def _fold_word(word: str) -> str:
    """Return `word` in lower case and simplified Chinese, without diacritics or punctuation at its ends."""
    text = regex.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", word).casefold())
    text = regex.sub(r"\p{Han}", lambda match: _load_chinese_converter().convert(match[0]), text)
    return regex.sub(r"^[^\w$€£&]+|[^\w%&]+$|(?<=\d),(?=\d{3})", "", text)


@cache
def _load_chinese_converter() -> opencc.OpenCC:
    return opencc.OpenCC("t2s")


@lru_cache(1 << 16)
def _extract_letters(text: str) -> str:
    text = regex.sub("[%&]", lambda match: _SYMBOL_NAMES[match[0]], text)
    return regex.sub(r"[^\p{L}\p{M}\p{N}.]|\.(?!\d)", "", text)


@lru_cache(1 << 16)
def _encode_phonetically(letters: str) -> str:
    for pattern, replacement in _PHONETIC_RULES.items():
        letters = pattern.sub(replacement, letters)
    return letters


def _normalize_clause(words: list[str]) -> list[str]:
    """Return `words` with their numbers in digits. Importing the normalizer takes seconds, so it is done on demand."""
    if not any(map(_POSSIBLE_NUMBER.match, words)):
        return words
    from vtg.speech.numbers import normalize_numbers

    return normalize_numbers(words)
