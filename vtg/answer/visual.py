"""The visual source: calibrated segments, a curve and term rows for one description."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from vtg.answer import features
from vtg.answer.evaluator import ABSENCE_THRESHOLD, Evidence
from vtg.answer.preparation import PreparedVideo
from vtg.answer.segments import Interval, compute_baseline
from vtg.answer.similarity import Similarities
from vtg.common.probability import sigmoid
from vtg.models.calibrator import CalibratorStages
from vtg.result import MATCH_THRESHOLD, Segment

MIN_INTERVAL_COUNT = 20
MIN_PRESENCE = 0.05  # of any further interval
MIN_RELATIVE_CORRECTNESS, MIN_OPERAND_CORRECTNESS = 0.65, 0.2  # of another match, relative to the best
TEXT_HEAVY_CHARACTERS = 40
MAX_GUESS_SCORE = 0.49
NONSENSE_LOGIT = -4.0
THROUGHOUT_COVERAGE = 2 / 3  # an interval this long becomes the whole video if the description holds in all the rest
BASELINE_FACTOR = 0.55  # outside the matches, a sample at the curve's baseline keeps this much of its probability


@dataclass(frozen=True)
class VisualEvidence(Evidence):
    similarities: Similarities
    term_probabilities: np.ndarray  # (M, T)


def score_description(
    similarities: Similarities,
    video: PreparedVideo,
    candidates: Iterable[Interval],
    stages: CalibratorStages,
    *,
    is_operand: bool = False,
) -> VisualEvidence:
    """Calibrate the `candidates` (best first) of one description.

    Presence decides whether the best is a match. Another must also be nearly as likely to be right, but less so if
    the description `is_operand`: an operator such as "last" or "without" needs every appearance.
    """
    term_logits = stages.term.compute_logits(features.compute_term_features(similarities, video))
    term_logits[list(similarities.nonsense_terms)] = NONSENSE_LOGIT
    logits = stages.presence.compute_logits(features.compute_presence_features(similarities, video, term_logits))
    presence, term_probabilities = sigmoid(logits), sigmoid(term_logits)
    intervals = [
        interval
        for rank, interval in enumerate(candidates)
        if rank < MIN_INTERVAL_COUNT or presence[interval.peak] >= MIN_PRESENCE
    ]
    start, peak, end = intervals[0]
    if end - start >= THROUGHOUT_COVERAGE * len(presence) and presence.min() >= MATCH_THRESHOLD:
        intervals = [Interval(0, peak, len(presence))]
    correctness_features = features.compute_correctness_features(similarities, video, intervals, logits)
    correctness = sigmoid(stages.correctness.compute_logits(correctness_features))
    peaks = [interval.peak for interval in intervals]
    scores = combine_probabilities(presence[peaks], correctness)
    # In a frame full of text the backbone recognizes only the kind of screen, so presence alone makes no match.
    scores = np.where(video.character_counts[peaks] >= TEXT_HEAVY_CHARACTERS, np.minimum(scores, correctness), scores)
    scores = np.minimum(scores, scores[0])
    min_ratio = MIN_OPERAND_CORRECTNESS if is_operand else MIN_RELATIVE_CORRECTNESS
    is_match = (scores >= MATCH_THRESHOLD) & (correctness >= min_ratio * correctness[0])

    contrast = np.interp(
        similarities.curve,
        [compute_baseline(similarities.curve) - 1e-6, similarities.curve.max()],
        [BASELINE_FACTOR, 1],
    )
    curve = np.minimum(presence, MAX_GUESS_SCORE if is_match[0] else scores[0]) * contrast
    segments = []
    for (start, peak, end), score, matched in zip(intervals, scores.tolist(), is_match, strict=True):
        if matched:
            shape = score * presence[start:end] / presence[peak]
            curve[start:end] = np.maximum(curve[start:end], shape.clip(MATCH_THRESHOLD, score))
            # A match implies that its strongest term is visible, even if that term alone is in doubt.
            strongest = term_probabilities[term_logits[:, peak].argmax(), start:end]
            np.maximum(strongest, curve[start:end], out=strongest)
        else:
            score = min(float(curve[start:end].max()), MAX_GUESS_SCORE if is_match[0] else scores[0].item())
        best = dict(zip(similarities.terms, term_probabilities[:, start:end].max(1), strict=True))
        # A true sentence nearly always has a doubtful term, so a match lacks only objects that are plainly absent.
        missing = [
            term.text
            for term, probability in best.items()
            if (term.is_object and probability < ABSENCE_THRESHOLD if matched else probability < MATCH_THRESHOLD)
        ]
        segments.append(
            Segment(
                start=float(video.spans.edges[start]),
                end=float(video.spans.edges[end]),
                score=score,
                seen=[term.text for term, probability in best.items() if probability >= MATCH_THRESHOLD],
                missing=missing,
                peak=float(video.times[peak]),
            )
        )
    segments.sort(key=lambda segment: -segment.score)
    return VisualEvidence(curve, segments, similarities, term_probabilities)


def combine_probabilities(presence: np.ndarray, correctness: np.ndarray) -> np.ndarray:
    """Return a score that passes 0.5 with `presence` alone, and reaches 0.9 only if `correctness` about does too."""
    return np.minimum(presence, (1 + correctness**1.5) / 2)
