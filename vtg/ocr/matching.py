"""Search in the text on screen: a query matches while its content words are visible in one line or in adjacent ones."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import regex

from vtg.ocr.screen_text import ScreenText
from vtg.query.tree import Manner
from vtg.result import MATCH_THRESHOLD, Segment
from vtg.speech.keywords import Keywords, TermMatch
from vtg.speech.phrases import OCR_TOLERANCE, PhraseIndex, build_quote
from vtg.speech.transcript import tokenize_text

MAX_LINE_GAP = 1.5  # between the lines of one block, in line heights
MAX_DROPOUT_SECONDS = 1.0  # OCR may miss a line in one frame
MIN_SCORE_RATIO = 0.75  # between consecutive intervals of one segment
GUESS_COUNT = 3

# Screens join words with punctuation or capitals: "Score:41", "server.js", "readFile". Numbers stay whole.
_INNER_BOUNDARY = regex.compile(
    r"(?<=\w[^\w\s'’]{1,3})(?=\w)(?<!\d[.,](?=\d))|(?<=\w_)(?=\w)|(?<=\p{Ll}{2})(?=\p{Lu})|(?<=\p{L}{3})(?=\d)"
)


class LineIndex:
    """The words of each distinct line of a `ScreenText`, which owns it as `line_index`."""

    def __init__(self, lines: Sequence[str]) -> None:
        text_ids = {text: index for index, text in enumerate(dict.fromkeys(lines))}
        self.text_ids = np.array([text_ids[text] for text in lines], int)  # (N,) each line's distinct text
        tokenized = [
            [part for word in tokenize_text(f" {text}") for part in _INNER_BOUNDARY.split(word) if part]
            for text in text_ids
        ]
        self.words = [word for words in tokenized for word in words]
        self.offsets = np.cumsum([0, *map(len, tokenized)])  # of each distinct text in `words`
        # Each text is normalized alone, so that a number does not continue into the next line.
        letters = [letters for words in tokenized for letters in PhraseIndex.from_words(words).letters]
        self.phrase_index = PhraseIndex(self.words, letters)

    def get_words(self, line: int) -> range:
        return range(*self.offsets[self.text_ids[line] :][:2])


class _Block(NamedTuple):
    """The best match during an interval in which the matching lines do not change."""

    start: float
    end: float
    score: float
    lines: list[int]  # indices into `ScreenText.lines`, in reading order
    matches: list[TermMatch]


def find_written(screen_text: ScreenText, text: str, manner: Manner) -> list[Segment]:
    """Return every interval in which `text` is on screen, and a few guesses with scores below 0.5, best first.

    A segment's `boxes` are those of its lines at its `peak`.
    """
    keywords = Keywords.from_text(text, manner)
    if not screen_text.lines or not keywords.terms:
        return []
    runs: list[list[_Block]] = []
    for block in _find_blocks(screen_text, keywords):
        if runs and _continues_run(runs[-1][-1], block):
            runs[-1].append(block)
        else:
            runs.append([block])
    segments = [_build_segment(screen_text, run) for run in runs]
    segments.sort(key=lambda segment: (-segment.score, segment.start - segment.end))
    return segments[: sum(segment.score >= MATCH_THRESHOLD for segment in segments) + GUESS_COUNT]


def _find_blocks(screen_text: ScreenText, keywords: Keywords) -> Iterator[_Block]:
    """Yield the best block of lines for each interval in which a required term is visible, in time order."""
    index = screen_text.line_index
    text_matches = keywords.find_matches(index.phrase_index, index.offsets[:-1], OCR_TOLERANCE)
    lines = np.flatnonzero(np.isin(index.text_ids, list(text_matches)))
    line_matches = {line: text_matches[index.text_ids[line]] for line in lines.tolist()}
    starts, ends = screen_text.spans[lines].T
    for start, end in pairwise(np.unique([starts, ends]).tolist()):
        visible = {line: line_matches[line] for line in lines[(starts <= start) & (ends >= end)].tolist()}
        blocks = []
        for anchor, matches in visible.items():
            if any(keywords.required.intersection(match.terms) for match in matches):
                selected = _grow_block(screen_text.boxes, anchor, visible)
                matches = [match for group in selected.values() for match in group]
                score = keywords.score_matches(matches, index.words, list(map(index.get_words, selected)))
                blocks.append(_Block(start, end, score, list(selected), matches))
        if blocks:
            yield max(blocks, key=lambda block: block.score)


def _grow_block(boxes: np.ndarray, anchor: int, visible: dict[int, list[TermMatch]]) -> dict[int, list[TermMatch]]:
    """Return the line `anchor` and the adjacent lines that add terms to it, with their matches, in reading order."""
    selected = {anchor: visible[anchor]}
    while True:
        found = {term for matches in selected.values() for match in matches for term in match.terms}
        additions = {
            line: new_matches
            for line, matches in visible.items()
            if (new_matches := [match for match in matches if not found.issuperset(match.terms)])
            if any(_are_adjacent(boxes[line], boxes[other]) for other in selected)
        }
        if not additions:
            break
        best = max(additions, key=lambda line: sum(len(match.terms) for match in additions[line]))
        selected[best] = additions[best]
    height = boxes[anchor, 3] - boxes[anchor, 1]
    rows = {line: round((boxes[line, 1::2].mean() - boxes[anchor, 1::2].mean()) / (0.7 * height)) for line in selected}
    return {line: selected[line] for line in sorted(selected, key=lambda line: (rows[line], boxes[line, 0]))}


def _are_adjacent(box: np.ndarray, other: np.ndarray) -> bool:
    gaps = np.maximum(box[:2], other[:2]) - np.minimum(box[2:], other[2:])
    return gaps.max() <= MAX_LINE_GAP * max(box[3] - box[1], other[3] - other[1])


def _continues_run(previous: _Block, block: _Block) -> bool:
    is_same_verdict = (previous.score >= MATCH_THRESHOLD) == (block.score >= MATCH_THRESHOLD)
    is_close = block.start - previous.end <= MAX_DROPOUT_SECONDS
    lower, higher = sorted((previous.score, block.score))
    return is_same_verdict and is_close and lower >= MIN_SCORE_RATIO * higher


def _build_segment(screen_text: ScreenText, run: list[_Block]) -> Segment:
    best = max(run, key=lambda block: (round(block.score, 2), block.end - block.start))
    index = screen_text.line_index
    word_indices = [word for line in best.lines for word in index.get_words(line)]
    match = range(word_indices.index(best.matches[0].words[0]), word_indices.index(best.matches[-1].words[-1]) + 1)
    return Segment(
        run[0].start,
        run[-1].end,
        round(best.score, 3),
        quote=build_quote([index.words[word] for word in word_indices], match, range(len(word_indices))),
        peak=round((best.start + best.end) / 2, 3),
        source="ocr",
        boxes=screen_text.boxes[best.lines].tolist(),
    )
