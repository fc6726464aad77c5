"""From the evidence of a query's leaves to a `Result`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from vtg.answer.evaluator import PARTIAL_SCORE, Evidence, evaluate_tree
from vtg.answer.text import fuse_sources, rasterize_segments, search_text_sources
from vtg.answer.visual import VisualEvidence
from vtg.common.intervals import format_time
from vtg.index import Index
from vtg.query.parser import ParsedQuery
from vtg.query.tree import After, Before, Leaf, Node, TimeWindow, list_leaves
from vtg.query.words import join_words
from vtg.result import LIKELY, MATCH_THRESHOLD, Concept, Lane, Phrase, Result, Segment, SourceName, Word

SCALE = 1000  # scores and seconds have three decimals
MAX_UNCHECKED_SCORE = LIKELY - 0.01
PHRASE_ATTENTION = 0.4  # relative to the strongest term's, for a term to be named in a phrase
SOURCE_NAMES: dict[SourceName, str] = {"ocr": "on-screen text", "speech": "speech"}


def build_result(
    query: str,
    parsed: ParsedQuery,
    visual: Mapping[Leaf, VisualEvidence],
    index: Index,
    *,
    shot_edges: np.ndarray,
    model_name: str,
) -> Result:
    """Search the text sources of `index`, evaluate the query's tree, and return the result with all its segments."""
    text = {leaf: search_text_sources(leaf, index) for leaf in parsed.leaves}
    leaves = {
        leaf: fuse_sources(visual.get(leaf), [segment for found in sources.values() for segment in found], index)
        for leaf, sources in text.items()
    }
    evidence, notes = evaluate_tree(parsed.tree, leaves, index.edges, shot_edges)
    if not evidence.matches and not notes:
        evidence, notes = _explain_restriction(parsed.tree, evidence, leaves, index.duration)
    is_from_text = bool(evidence.segments) and evidence.segments[0].source != "visual"
    text_notes = [] if isinstance(parsed.tree, Leaf) and parsed.tree.manner == "plain" else parsed.text_notes
    notes = (text_notes if is_from_text else parsed.notes) + notes  # a plain text match has checked every word
    limit = MAX_UNCHECKED_SCORE if notes else 1

    duration = round(index.duration, 3)
    segments = [_round_segment(segment, limit, duration) for segment in evidence.segments]
    confidence = segments[0].score if segments else 0.0
    lanes = []
    for source, name in SOURCE_NAMES.items():
        found = [segment for sources in text.values() for segment in sources.get(source, [])]
        if any(segment.score >= MATCH_THRESHOLD for segment in found) or (found and not visual):
            lanes.append(Lane(source, name.capitalize(), _round_scores(rasterize_segments(found, index))))
    rows = {
        term.text: row
        for each in reversed(list(visual.values()))
        for term, row in zip(each.similarities.terms, each.term_probabilities, strict=True)
    }
    concepts = next((each.similarities.output.concepts for each in visual.values()), {})
    return Result(
        query=query,
        model=model_name,
        duration=duration,
        found=confidence >= MATCH_THRESHOLD,
        confidence=confidence,
        segments=segments,
        times=index.times.astype(float).round(3).tolist(),
        scores=_round_scores(_compress_scores(evidence.curve, limit)),
        words=_build_words(parsed.words, rows, len(index.times)) if visual else [],
        phrases=list({phrase.text: phrase for each in visual.values() for phrase in _build_phrases(each)}.values()),
        concepts=[Concept(name, round(weight, 3)) for name, weight in concepts.items()],
        warnings=list(index.warnings),
        edges=_round_times(index.edges, duration),
        lanes=lanes,
        understood=parsed.understood,
        notes=notes + list(_list_source_notes(parsed, index, found=confidence >= MATCH_THRESHOLD)),
    )


def name_phrases(terms: list[str], attention: np.ndarray) -> list[tuple[str, slice]]:
    """Return the text and the range of `terms` that each row of `attention` `(P, M)` attends to."""
    positions = [np.flatnonzero(row >= min(PHRASE_ATTENTION * row.max(), np.sort(row)[-2:][0])) for row in attention]
    ranges = [slice(each[0], each[-1] + 1) for each in positions]
    return [(join_words(terms[members]), members) for members in ranges]


def _explain_restriction(
    tree: Node, evidence: Evidence, leaves: Mapping[Leaf, Evidence], duration: float
) -> tuple[Evidence, list[str]]:
    """For a query that a time or an order restricts to no match, add a note and, if there is no guess, the nearest."""
    if not isinstance(tree, TimeWindow | Before | After):
        return evidence, []
    operand = leaves.get(tree.operand) if isinstance(tree.operand, Leaf) else None
    if operand and not evidence.segments:
        guesses = [replace(segment, score=PARTIAL_SCORE * segment.score) for segment in operand.segments]
        evidence = Evidence(PARTIAL_SCORE * operand.curve, guesses)
    if isinstance(tree, TimeWindow) and np.ptp(tree.get_bounds(duration)) == 0:
        return evidence, ["The video has no such time."]
    is_anchored = isinstance(tree, TimeWindow) or all(leaves[leaf].matches for leaf in list_leaves(tree.anchor))
    return evidence, ["It was found only at other times."] if operand and operand.matches and is_anchored else []


def _list_source_notes(parsed: ParsedQuery, index: Index, *, found: bool) -> Iterator[str]:
    """Yield a note for each text source that the query allows and that was not searched in full."""
    sources = {source for leaf in parsed.leaves for source in leaf.sources}
    needs_text = any("visual" not in leaf.sources for leaf in parsed.leaves)
    unsearched = []
    for source, content in (("ocr", index.ocr), ("speech", index.speech)):
        if source not in sources:
            continue
        if content is None:
            unsearched.append(SOURCE_NAMES[source])
        elif not content.complete:
            reached = format_time(content.progress * index.duration)
            yield f"Only the {SOURCE_NAMES[source]} up to {reached} has been searched so far."
    if unsearched and (needs_text or not found):
        yield f"The {' and the '.join(unsearched)} {'were' if len(unsearched) > 1 else 'was'} not searched."
    if (speech := index.speech) and "speech" in sources and (needs_text or not found):
        yield from speech.notes
        if needs_text and not found and speech.complete and not speech.words:
            yield "This video has no sound." if speech.origin == "no sound" else "No speech was heard in this video."


def _build_words(typed_words: list[str], rows: Mapping[str, np.ndarray], sample_count: int) -> list[Word]:
    """Return every word as typed, with a compound as one. Terms share the weight; stop words have rows of zeros."""
    texts: list[str] = []
    for word in typed_words:
        if texts and f"{texts[-1]} {word}".lower() in rows:
            texts[-1] += f" {word}"
        else:
            texts.append(word)
    lowered = [text.lower() for text in texts]
    texts += [term for term in rows if term not in lowered]  # such as "person", for "nobody"
    weight = round(1 / sum(text.lower() in rows for text in texts), 3)
    return [
        Word(text, weight, _round_scores(rows[text.lower()]))
        if text.lower() in rows
        else Word(text, 0.0, [0.0] * sample_count)
        for text in texts
    ]


def _build_phrases(evidence: VisualEvidence) -> list[Phrase]:
    """Return the model's phrases of two terms or more. Each is as probable as its weakest term."""
    terms = [term.text for term in evidence.similarities.terms]
    phrases = name_phrases(terms, evidence.similarities.output.phrase_words.numpy()) if len(terms) > 1 else []
    return [Phrase(text, _round_scores(evidence.term_probabilities[members].min(0))) for text, members in phrases]


def _round_segment(segment: Segment, limit: float, duration: float) -> Segment:
    start, peak, end = _round_times([segment.start, segment.preview_time, segment.end], duration)
    [score] = _round_scores(_compress_scores(np.array([segment.score]), limit))
    return replace(segment, start=start, end=end, score=score, peak=peak)


def _compress_scores(scores: np.ndarray, limit: float) -> np.ndarray:
    """Map the scores of matches linearly to at most `limit`, which keeps their order."""
    return np.minimum(scores, MATCH_THRESHOLD + (scores - MATCH_THRESHOLD) * (2 * limit - 1)) if limit < 1 else scores


def _round_scores(scores: np.ndarray) -> list[float]:
    """Round down, so that no guess becomes a match."""
    return (np.floor(scores.astype(float) * SCALE + 1e-9).clip(0, SCALE - 1) / SCALE).tolist()


def _round_times(times: ArrayLike, duration: float) -> list[float]:
    """Round up, so that a segment that begins on a cut opens on the new shot."""
    return (np.ceil((np.asarray(times, float) * SCALE).round(4)) / SCALE).clip(0, duration).tolist()
