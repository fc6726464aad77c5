"""The OCR and speech sources, and the fusion of all of a leaf's sources."""

from dataclasses import replace

import numpy as np

from vtg.answer.evaluator import Evidence
from vtg.index import Index
from vtg.query.tree import Leaf
from vtg.result import LIKELY, MATCH_THRESHOLD, Segment, SourceName


def search_text_sources(leaf: Leaf, index: Index) -> dict[SourceName, list[Segment]]:
    """Return the segments for `leaf` from each text source that it allows and that has text in `index`."""
    found: dict[SourceName, list[Segment]] = {}
    # These imports are slow, and a visual search does not need them.
    if index.ocr and index.ocr.lines and "ocr" in leaf.sources:
        from vtg.ocr.matching import find_written

        found["ocr"] = find_written(index.ocr, leaf.verbatim, leaf.manner)
    if index.speech and index.speech.words and "speech" in leaf.sources:
        from vtg.speech.matching import find_spoken

        found["speech"] = find_spoken(index.speech, leaf.verbatim, leaf.manner)
    return found


def rasterize_segments(segments: list[Segment], index: Index) -> np.ndarray:
    """Return `(T,)`: at each sample, the best score of the `segments` that overlap it."""
    curve = np.zeros(len(index.times))
    for segment in segments:
        samples = curve[index.sample_at(segment.start) : index.sample_at(segment.end - 1e-3) + 1]
        np.maximum(samples, segment.score, out=samples)
    return curve


def fuse_sources(visual: Evidence | None, text_segments: list[Segment], index: Index) -> Evidence:
    """Rank all sources' segments by score, without any whose peak lies in a better one.

    Beside a visual guess, guesses from text are left out: they would hide which terms were seen.
    """
    if visual:
        text_segments = [segment for segment in text_segments if segment.score >= MATCH_THRESHOLD]
        if not text_segments:
            return visual
        text_segments = [_adopt_visual_score(segment, visual) for segment in text_segments]
    kept: list[Segment] = []
    for segment in sorted(text_segments + (visual.segments if visual else []), key=lambda each: -each.score):
        if segment.start < index.duration and not any(s.start <= segment.preview_time < s.end for s in kept):
            kept.append(segment)
    return Evidence(np.maximum(rasterize_segments(text_segments, index), visual.curve if visual else 0), kept)


def _adopt_visual_score(segment: Segment, visual: Evidence) -> Segment:
    """Rank a likely OCR match above a visual match of the same moment, so that the result quotes its line."""
    if segment.source != "ocr" or segment.score < LIKELY:
        return segment
    scores = [each.score for each in visual.matches if segment.start <= each.preview_time < segment.end]
    return replace(segment, score=max([segment.score, *scores]))
