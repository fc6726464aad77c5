"""The evaluation of a query's tree, from the evidence of its leaves."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from vtg.query.terms import split_terms
from vtg.query.tree import After, And, Before, Leaf, Node, Not, Nth, Or, TimeWindow, list_leaves
from vtg.result import MATCH_THRESHOLD, Segment

ABSENCE_THRESHOLD = 0.25  # a probability between this and MATCH_THRESHOLD matches neither a query nor its negation
DOUBTFUL_SCORE = 0.4  # beside a match, a separate guess with this score counts as a doubtful appearance
CERTAIN_SCORE = 0.99  # of an interval that the query gives by its time
PARTIAL_SCORE = 0.2  # the minimum for a certain match of only one operand of And
MIN_GAP_SECONDS = 2.0  # a shorter gap within a shot does not separate two appearances
SPEECH_TOLERANCE_SECONDS = 1.0  # an object this near to spoken words is visible while they are said
MAX_SCENE_SECONDS = 30.0  # with no cut this near, "the scene before" is DEFAULT_SCENE_SECONDS long
DEFAULT_SCENE_SECONDS = 6.0
CUT_TOLERANCE_SECONDS = 1.0  # an anchor that ends this near to a cut ends at the cut


@dataclass(frozen=True)
class Evidence:
    """Where a query or a part of it holds.

    Attributes:
        curve: `(T,)`, the probability at each sample; at least `MATCH_THRESHOLD` only inside matches.
        segments: All matches and some guesses, best first.
    """

    curve: np.ndarray
    segments: list[Segment]

    @property
    def matches(self) -> list[Segment]:
        return [segment for segment in self.segments if segment.score >= MATCH_THRESHOLD]


def evaluate_tree(
    tree: Node, evidence: Mapping[Leaf, Evidence], edges: np.ndarray, shot_edges: np.ndarray
) -> tuple[Evidence, list[str]]:
    """Return the evidence for `tree`, and notes on what is doubtful about it.

    Args:
        tree: The parsed query.
        evidence: The evidence of each of its leaves.
        edges: `(T + 1,)`, the seconds that bound the samples.
        shot_edges: The seconds that bound the shots.
    """
    edges = np.asarray(edges, float)
    evaluator = _Evaluator(evidence, edges, np.unique([edges[0], *shot_edges, edges[-1]]))
    return evaluator.evaluate_node(tree), list(dict.fromkeys(evaluator.notes))


def compute_absence(curve: np.ndarray) -> np.ndarray:
    """Return the probability of absence: the inverse odds of `curve`, scaled to be even at `ABSENCE_THRESHOLD`."""
    weighted_absence = (1 - curve) * ABSENCE_THRESHOLD
    return np.minimum(weighted_absence / (weighted_absence + curve * (1 - ABSENCE_THRESHOLD)), CERTAIN_SCORE)


@dataclass(frozen=True)
class _Evaluator:
    leaves: Mapping[Leaf, Evidence]
    edges: np.ndarray
    shot_edges: np.ndarray
    notes: list[str] = field(default_factory=list)

    def evaluate_node(self, node: Node | None) -> Evidence:
        match node:
            case None:
                return self._build_evidence([Segment(float(self.edges[0]), float(self.edges[-1]), CERTAIN_SCORE)])
            case Leaf():
                return self.leaves[node]
            case Or(operands):
                parts = [self.evaluate_node(operand) for operand in operands]
                segments = [segment for part in parts for segment in part.segments]
                return Evidence(np.max([part.curve for part in parts], 0), _suppress_overlaps(segments))
            case And((first, *others)):
                evidence = self.evaluate_node(first)
                for count, operand in enumerate(others, 1):
                    evidence = self._intersect(And(node.operands[:count]), evidence, operand)
                return evidence
            case Not(operand):
                return self._negate_operand(self.evaluate_node(operand))
            case TimeWindow(operand):
                start, end = node.get_bounds(float(self.edges[-1]))
                intervals = [(0, start), (end, np.inf)] if node.inverted else [(start, end)]
                return self._restrict(self.evaluate_node(operand), [Segment(*interval) for interval in intervals])
            case Nth():
                return self._select_nth(node)
            case Before() | After():
                return self._evaluate_order(node)
        raise TypeError(f"`node` must be a node of a query tree, got {node!r}.")

    def _negate_operand(self, evidence: Evidence) -> Evidence:
        presence = np.maximum(evidence.curve, self._build_evidence(evidence.matches).curve)
        curve = compute_absence(presence)
        is_absent = curve >= min(MATCH_THRESHOLD, curve.max())
        runs = np.flatnonzero(np.diff(is_absent, prepend=False, append=False)).reshape(-1, 2)
        segments = [
            Segment(float(self.edges[start]), float(self.edges[stop]), float(np.median(curve[start:stop])))
            for start, stop in runs
        ]
        return Evidence(curve, _suppress_overlaps(self._move_peak(segment, curve) for segment in segments))

    def _intersect(self, left_node: Node, left: Evidence, right_node: Node) -> Evidence:
        """Return the overlaps of both operands' matches, and each operand's other segments as partial guesses."""
        right = self.evaluate_node(right_node)
        if left.matches and right.matches and all(each.source == "speech" for each in left.matches + right.matches):
            limit = min(left.segments[0].score, right.segments[0].score)  # two phrases are never said at once
            return self._build_evidence(replace(s, score=min(s.score, limit)) for s in left.matches + right.matches)
        curve = np.minimum(left.curve, right.curve)
        overlaps = [_intersect_segments(first, second) for first in left.matches for second in right.matches]
        segments = [self._move_peak(overlap, curve) for overlap in overlaps if overlap]
        matched = self._build_evidence(segments).curve
        for own, other, other_node in ((left, right, right_node), (right, left, left_node)):
            terms = _list_terms(other_node)
            for segment in own.segments:
                other_score = float(other.curve[self._get_samples(segment)].max())
                if other_score >= MATCH_THRESHOLD > segment.score:
                    continue  # the other operand's match is the better guess
                base = PARTIAL_SCORE if segment.score >= MATCH_THRESHOLD else 0
                score = segment.score * (base + min(other_score, MATCH_THRESHOLD) / 2)
                seen = [
                    term
                    for each in other.segments
                    if each.start <= segment.preview_time < each.end
                    for term in each.seen
                ]
                missing = segment.missing + [term for term in terms if term not in seen + segment.seen]
                segments.append(
                    replace(segment, score=score, seen=list(dict.fromkeys(segment.seen + seen)), missing=missing)
                )
        curve = np.where(matched > 0, matched, np.minimum(curve, np.nextafter(MATCH_THRESHOLD, 0)))
        return Evidence(curve, _suppress_overlaps(segments))

    def _restrict(self, evidence: Evidence, intervals: list[Segment]) -> Evidence:
        """Clip `evidence` to `intervals`, whose scores are upper bounds and whose `missing` is added."""
        clipped = (
            _intersect_segments(segment, each, tolerance=0) for segment in evidence.segments for each in intervals
        )
        curve = np.minimum(evidence.curve, self._build_evidence(intervals).curve)
        return Evidence(curve, _suppress_overlaps(self._move_peak(each, curve) for each in clipped if each))

    def _evaluate_order(self, node: Before | After) -> Evidence:
        anchor, is_after = self.evaluate_node(node.anchor), isinstance(node, After)
        appearances = self._merge_appearances(anchor)[0] or anchor.segments[:1]
        if node.operand is None:
            scenes = [self._find_adjacent_scene(appearance, is_after=is_after) for appearance in appearances]
            evidence = self._build_evidence(scene for scene in scenes if scene.end > scene.start)
            if anchor.matches and not evidence.segments:
                self.notes.append(f"Nothing comes {'after' if is_after else 'before'} it.")
            return evidence
        missing = [] if anchor.matches else _list_terms(node.anchor)
        intervals = [
            Segment(each.end if is_after else 0, np.inf if is_after else each.start, each.score, missing=missing)
            for each in appearances
        ]
        return self._restrict(self.evaluate_node(node.operand), intervals)

    def _find_adjacent_scene(self, anchor: Segment, *, is_after: bool) -> Segment:
        direction, time = (1, anchor.end) if is_after else (-1, anchor.start)
        distances = np.sort(direction * (self.shot_edges - time))
        remaining = float(distances[-1])
        is_at_cut = anchor.source == "visual" and np.abs(distances).min() <= CUT_TOLERANCE_SECONDS
        length = float(min(distances[distances > CUT_TOLERANCE_SECONDS], default=0))
        if not is_at_cut or length > MAX_SCENE_SECONDS:
            length = min(DEFAULT_SCENE_SECONDS, length if anchor.source == "visual" else remaining)
        start, end = sorted((time, time + direction * length))
        return Segment(start, end, anchor.score, missing=anchor.missing, peak=(start + end) / 2)

    def _select_nth(self, node: Nth) -> Evidence:
        evidence = self.evaluate_node(node.operand)
        doubts: list[float]
        if _is_any_scene(node.operand):
            shots = [Segment(float(start), float(end)) for start, end in pairwise(self.shot_edges)]
            appearances, doubts = sorted(self._restrict(evidence, shots).matches, key=_get_start), []
        else:
            appearances, doubts = self._merge_appearances(evidence)
        if not appearances:
            return evidence
        counted = (appearances if node.ordinal > 0 else appearances[::-1])[: abs(node.ordinal)]
        chosen = replace(counted[-1], score=min(appearance.score for appearance in counted))
        if len(counted) < abs(node.ordinal):
            self.notes.append(f"It was found only {'once' if len(counted) == 1 else f'{len(counted)} times'}.")
            chosen = replace(chosen, score=PARTIAL_SCORE * chosen.score)
        elif chosen.score == MATCH_THRESHOLD or any(
            time < chosen.start if node.ordinal > 0 else time > chosen.end for time in doubts
        ):
            self.notes.append("The count is doubtful: vtg is not sure how many separate appearances there are.")
        return self._build_evidence([self._move_peak(chosen, evidence.curve)])

    def _merge_appearances(self, evidence: Evidence) -> tuple[list[Segment], list[float]]:
        """Return the appearances in time order, and the times at which their count is doubtful.

        Two visual matches are one appearance unless there is evidence of absence between them.
        """
        counted, doubts = evidence.matches, []
        for guess in evidence.segments[len(counted) :]:
            if counted and guess.score >= DOUBTFUL_SCORE:
                doubts.append(guess.preview_time)
                if all(self._is_separated(guess, each, evidence.curve) for each in counted):
                    counted.append(replace(guess, score=MATCH_THRESHOLD, missing=[]))
        appearances: list[Segment] = []
        for segment in sorted(counted, key=_get_start):
            if appearances and not self._is_separated(appearances[-1], segment, evidence.curve):
                previous = appearances.pop()
                if segment.start - previous.end >= MIN_GAP_SECONDS:
                    doubts.append(previous.end)
                best = max(previous, segment, key=lambda each: each.score)
                segment = replace(best, start=previous.start, end=max(previous.end, segment.end))
            appearances.append(segment)
        return appearances, doubts

    def _is_separated(self, first: Segment, second: Segment, curve: np.ndarray) -> bool:
        first, second = sorted((first, second), key=_get_start)
        if second.start <= first.end or "speech" in (first.source, second.source):
            return second.start >= first.end and "speech" in (first.source, second.source)
        has_cut = ((self.shot_edges >= first.end) & (self.shot_edges <= second.start)).any()
        is_absent = curve[self._get_samples(Segment(first.end, second.start))].min() <= ABSENCE_THRESHOLD
        return bool(is_absent and (has_cut or second.start - first.end >= MIN_GAP_SECONDS))

    def _build_evidence(self, segments: Iterable[Segment]) -> Evidence:
        """Return `segments` with a curve that is the best score of those that overlap each sample."""
        segments, curve = [each for each in segments if each.end > each.start], np.zeros(len(self.edges) - 1)
        for segment in segments:
            samples = self._get_samples(segment)
            curve[samples] = np.maximum(curve[samples], segment.score)
        return Evidence(curve, _suppress_overlaps(segments))

    def _get_samples(self, segment: Segment) -> slice:
        """Return the samples that overlap `segment`; at least one."""
        start = int(np.clip(np.searchsorted(self.edges, segment.start + 1e-3) - 1, 0, len(self.edges) - 2))
        return slice(start, max(int(np.searchsorted(self.edges, segment.end - 1e-3)), start + 1))

    def _move_peak(self, segment: Segment, curve: np.ndarray) -> Segment:
        """Return `segment` with its peak at the maximum of `curve`, unless it has one within its bounds."""
        if segment.peak is not None and segment.start <= segment.peak <= segment.end:
            return segment
        samples = self._get_samples(segment)
        best = samples.start + int(curve[samples].argmax())
        start, end = max(self.edges[best], segment.start), min(self.edges[best + 1], segment.end)
        return replace(segment, peak=float(start + end) / 2)


def _intersect_segments(
    first: Segment, second: Segment, *, tolerance: float = SPEECH_TOLERANCE_SECONDS
) -> Segment | None:
    """Return the overlap with the lower score, or None. Spoken words keep their bounds if `tolerance` is not 0."""
    base, other = (second, first) if first.source == "visual" != second.source else (first, second)
    start, end = max(first.start, second.start), min(first.end, second.end)
    if base.source == "speech" and tolerance and start < end + tolerance:
        start, end = base.start, base.end
    if start >= end:
        return None
    seen, missing = (list(dict.fromkeys(terms)) for terms in (first.seen + second.seen, first.missing + second.missing))
    return replace(base, start=start, end=end, score=min(base.score, other.score), seen=seen, missing=missing)


def _suppress_overlaps(segments: Iterable[Segment]) -> list[Segment]:
    """Return `segments` best first. Overlapping matches of one source are merged, and overlapping guesses dropped."""
    kept: list[Segment] = []
    for segment in sorted(segments, key=lambda each: (-each.score, each.start)):
        overlapping = [n for n, other in enumerate(kept) if other.start < segment.end and segment.start < other.end]
        if not overlapping:
            kept.append(segment)
        elif segment.score >= MATCH_THRESHOLD and len(overlapping) == 1:
            best = kept[overlapping[0]]
            kept[overlapping[0]] = replace(best, start=min(best.start, segment.start), end=max(best.end, segment.end))
    return kept


def _list_terms(node: Node) -> list[str]:
    """Return what `node` requires: the terms of its visual leaves, and the phrases of its other leaves."""
    return [
        text
        for leaf in list_leaves(node, skip_negated=True)
        for text in ([term.text for term in split_terms(leaf.text)] if "visual" in leaf.sources else [leaf.verbatim])
    ]


def _is_any_scene(node: Node | None) -> bool:
    return node is None or (isinstance(node, TimeWindow) and _is_any_scene(node.operand))


def _get_start(segment: Segment) -> float:
    return segment.start
