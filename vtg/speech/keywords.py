"""Keyword search in sentences or lines, and how likely it is that a query asked for the words that it finds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import regex

from vtg.query.stop_words import load_stop_words
from vtg.query.tree import Manner
from vtg.query.words import join_words, split_words
from vtg.speech.phrases import MINOR_WORDS, NEGATION, PhraseIndex, Tolerance

# Words that name the carrier of a text, as in "the Select Data dialog". They need not be written themselves.
CARRIER_WORDS = regex.compile(
    r"(?:text|word|line|title|heading|headline|caption|subtitle|ticker|credit|label|labelled|labeled|sign|logo|banner"
    r"|billboard|poster|card|slide|page|screen|dialog|popup|prompt|message|warning|menu|option|setting|button"
    r"|tab|panel|icon|link|website|number|date|timestamp|show|mention|ask|say|saying|written|字幕|标题|文字|滚动|提到|地方)s?"
)
QUESTION_WORDS = ("many", "much")
# A match's evidence is its number of content words, adjusted in `score_matches`. Both tables are set by judgement.
EVIDENCE_LEVELS, EVIDENCE_SCORES = (-1, 0, 1, 2, 3, 4), (0.3, 0.4, 0.5, 0.7, 0.9, 0.96)
MARKER_EVIDENCE = 2  # the query says that it asks for words
INEXACT_PENALTY, MAX_INEXACT_EVIDENCE = 1.5, 1.8  # for a misread word, or a quotation that is not verbatim
COVERAGE_SCORE = 0.02  # breaks ties in favor of a line that contains little else
MAX_PARTIAL_SCORE = 0.45
MIN_LABEL_COVERAGE, MIN_CARRIED_LABEL_COVERAGE = 0.6, 0.3  # of its lines, for a match to be a label, not a mention
MIN_NAME_LETTERS, MIN_RARE_WORD_LETTERS = 3, 9


class TermMatch(NamedTuple):
    terms: range  # indices into `Keywords.terms`
    words: range  # indices into `PhraseIndex.words`
    is_fuzzy: bool


@dataclass(frozen=True)
class Keywords:
    """A query's terms, of which those with an index in `required` must all be found."""

    terms: list[str]
    required: set[int]
    manner: Manner

    @classmethod
    def from_text(cls, text: str, manner: Manner) -> "Keywords":
        terms = split_words(text.replace("’", "'"))
        required = {index for index, term in enumerate(terms) if not _is_optional(term.casefold(), manner)}
        if required and terms[-1].casefold() in load_stop_words("english"):  # a particle, as in "game over" or "log in"
            required.add(len(terms) - 1)
        return cls(terms, required or set(range(len(terms))), manner)

    def find_matches(self, index: PhraseIndex, starts: np.ndarray, tolerance: Tolerance) -> dict[int, list[TermMatch]]:
        """Return the matches in each line that has any, in order. Line `i` begins at the word `starts[i]` of `index`.

        Pairs of terms and the whole query are searched too, since the text may have no space between them.
        """
        count = len(self.terms)
        ngrams = {range(start, start + size) for size in (1, 2, count) for start in range(count - size + 1)}
        matches = defaultdict(list)
        for terms in sorted(ngrams, key=lambda ngram: (-len(ngram), ngram.start)):
            for words, kind in index.find_phrase(join_words(self.terms[terms.start : terms.stop]), tolerance):
                first_line, last_line = np.searchsorted(starts, [words[0], words[-1]], "right").tolist()
                if first_line == last_line:
                    matches[first_line - 1].append(TermMatch(terms, words, kind == "fuzzy"))
        return {line: _select_matches(line_matches, self.required) for line, line_matches in matches.items()}

    def score_matches(self, matches: Sequence[TermMatch], words: Sequence[str], lines: Sequence[range]) -> float:
        """Return the probability that the query asked for `matches`, which lie in the ranges `lines` of `words`."""
        found = {term for match in matches for term in match.terms}
        if missing := self.required - found:
            return MAX_PARTIAL_SCORE * (1 - len(missing) / len(self.required))
        match_length, line_length = sum(len(match.words) for match in matches), sum(map(len, lines))
        coverage = match_length / line_length
        extent = line_length - (matches[0].words.start - lines[0].start) - (lines[-1].stop - matches[-1].words.stop)
        order = [match.terms.start for match in matches]
        names_carrier = any(CARRIER_WORDS.fullmatch(term.casefold()) for term in self.terms)
        is_label = coverage > (MIN_CARRIED_LABEL_COVERAGE if names_carrier else MIN_LABEL_COVERAGE)

        evidence = len(self.required) + max(len(found - self.required) - 1, 0) / 2
        if self.manner != "plain":
            evidence += MARKER_EVIDENCE
        elif is_label or any(_is_distinctive(words, match.words, lines) for match in matches):
            evidence += 1
        if any(match.is_fuzzy for match in matches):
            evidence = min(evidence - INEXACT_PENALTY, MAX_INEXACT_EVIDENCE)
        if extent > 2 * match_length:  # other words stand between the terms
            evidence /= 2
        is_verbatim = len(found) == len(self.terms) and order == sorted(order) and extent == match_length
        if self.manner == "quotation" and not is_verbatim:
            evidence = min(evidence - INEXACT_PENALTY, MAX_INEXACT_EVIDENCE)
        return float(np.interp(evidence, EVIDENCE_LEVELS, EVIDENCE_SCORES)) + COVERAGE_SCORE * coverage


def _is_optional(term: str, manner: Manner) -> bool:
    if manner == "quotation":
        return term in MINOR_WORDS
    if term in load_stop_words("english") or term in load_stop_words("unspaced") or term in QUESTION_WORDS:
        return not NEGATION.search(term)
    return bool(CARRIER_WORDS.fullmatch(term))


def _select_matches(matches: list[TermMatch], required: set[int]) -> list[TermMatch]:
    """Return, in the order of the text, one match for each term: longer ones first, then those near the others."""
    exact_matches = [match for match in matches if not match.is_fuzzy]
    exact_terms = {term for match in exact_matches for term in match.terms}
    matches = exact_matches + [match for match in matches if required.intersection(match.terms) - exact_terms]
    selected: list[TermMatch] = []

    def get_priority(match: TermMatch) -> tuple[bool, int, int]:
        distance = min((abs(match.words.start - other.words.start) for other in selected), default=0)
        return required.isdisjoint(match.terms), -len(match.terms), distance

    while matches:
        selected.append(best := min(matches, key=get_priority))
        matches = [
            match
            for match in matches
            if set(match.terms).isdisjoint(best.terms) and set(match.words).isdisjoint(best.words)
        ]
    # A function word counts only beside a content word: "the" is in every line.
    content_words = [match.words for match in selected if required.intersection(match.terms)]
    edges = {edge for words in content_words for edge in (words.start, words.stop)}
    kept = [match for match in selected if not edges or edges & {match.words.start, match.words.stop}]
    return sorted(kept, key=lambda match: match.words.start)


def _is_distinctive(words: Sequence[str], match: range, lines: Sequence[range]) -> bool:
    """Whether the words at `match` include a name, a long number or a long word, which few queries share by chance."""
    line = next(line for line in lines if match.start in line)
    is_title_case = "".join(words[line.start : line.stop]).istitle()
    for index in match:
        word = regex.sub(r"\W", "", words[index])
        is_initial = index == line.start or not words[index - 1][-1].isalnum()
        is_name = word.istitle() and not is_initial and not is_title_case
        if len(word) >= (MIN_NAME_LETTERS if is_name or word.isdigit() else MIN_RARE_WORD_LETTERS):
            return True
    return False
