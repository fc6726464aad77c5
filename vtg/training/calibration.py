"""Fitting the calibrator to labelled queries: three logistic regressions, each on the output of the previous one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from vtg.answer import features
from vtg.answer.preparation import PreparedVideo
from vtg.answer.segments import Interval, find_intervals
from vtg.answer.similarity import Similarities
from vtg.common.intervals import compute_iou
from vtg.common.probability import sigmoid
from vtg.grounder import Grounder
from vtg.index import Index
from vtg.labels.reading import Label
from vtg.models.calibrator import Calibrator, CalibratorStages, Features, LogisticModel
from vtg.query.parser import parse_query
from vtg.query.tree import Leaf

MIN_IOU = 0.3  # of a right segment
RANKED_INTERVALS = 5  # of each query, to fit correctness on
SECONDARY_WEIGHT = 0.5  # of an interval other than the best
PENALTY = 2.0  # on the squares of the standardized weights
ADAPTATION_PENALTY = 20.0  # on their distance from a starting calibrator's
NEWTON_STEPS = 15


@dataclass(frozen=True)
class Observation:
    """One description on one video, with its label."""

    similarities: Similarities
    video: PreparedVideo
    intervals: list[Interval]
    windows: np.ndarray  # (W, 2) seconds; empty if the description is absent
    weight: float = 1


def collect_observations(grounder: Grounder, examples: Iterable[tuple[Index, Label]]) -> list[Observation | None]:
    """Return an observation for each example, or None if it has an operator, asks for text, or has no answer."""
    observations: list[Observation | None] = []
    for index, label in examples:
        tree = parse_query(label.query, grounder.backbone.text).tree
        if isinstance(tree, Leaf) and "visual" in tree.sources and (label.windows or label.absent):
            similarities, video = grounder.compute_similarities(index, tree.text)
            intervals = list(islice(find_intervals(similarities, video), RANKED_INTERVALS))
            observations.append(Observation(similarities, video, intervals, np.reshape(label.windows, (-1, 2))))
        else:
            observations.append(None)
    return observations


def adapt_calibrator(grounder: Grounder, examples: Iterable[tuple[Index, Label]], start: Calibrator) -> Calibrator:
    """Return `start`, moved towards `examples` as far as their number justifies."""
    return fit_calibrator([each for each in collect_observations(grounder, examples) if each], start=start)


def fit_calibrator(observations: Sequence[Observation], *, start: Calibrator | None = None) -> Calibrator:
    """Fit the stages for videos with and without regions, each on its own `observations`."""
    stages = {}
    for name, has_regions in (("with_regions", True), ("without_regions", False)):
        start_stages = start.get_stages(has_regions=has_regions) if start else None
        own = [each for each in observations if each.video.has_regions == has_regions]
        stages[name] = _fit_stages(own, start_stages) if own else start_stages or CalibratorStages()
    return Calibrator(**stages)


def _fit_stages(observations: Sequence[Observation], start: CalibratorStages | None) -> CalibratorStages:
    term_features = [features.compute_term_features(each.similarities, each.video) for each in observations]
    term = start.term if start else _fit_terms(observations, term_features)  # labels are too weak to adapt it

    presence_features, rows = [], []
    for each, own in zip(observations, term_features, strict=True):
        computed = features.compute_presence_features(each.similarities, each.video, term.compute_logits(own))
        presence_features.append(computed)
        rows.append((_select_features(computed, each.intervals[0].peak), len(each.windows) > 0, each.weight))
    # With examples of only one class, a fit would learn to give that answer always.
    presence = (
        start.presence
        if start and len({row[1] for row in rows}) < 2
        else _fit_rows(rows, start.presence if start else None)
    )

    rows = []
    for each, own in zip(observations, presence_features, strict=True):
        logits = presence.compute_logits(own)
        computed = features.compute_correctness_features(each.similarities, each.video, each.intervals, logits)
        for rank, (first, _, end) in enumerate(each.intervals):
            is_right = compute_iou(each.video.spans.edges[[first, end]], each.windows).max(initial=0) >= MIN_IOU
            rows.append((_select_features(computed, rank), is_right, each.weight * (SECONDARY_WEIGHT if rank else 1)))
    return CalibratorStages(
        term=term, presence=presence, correctness=_fit_rows(rows, start.correctness if start else None)
    )


def _fit_terms(observations: Sequence[Observation], term_features: Sequence[Features]) -> LogisticModel:
    """Fit the term stage. A term is judged at its best sample, which depends on the fit, so the fit is repeated."""
    model = LogisticModel(weights={"frame_similarity": 1, "region_similarity": 1})
    for _ in range(2):
        rows = [
            (_select_features(own, (term, sample)), is_visible, weight)
            for each, own in zip(observations, term_features, strict=True)
            for term, sample, is_visible, weight in _label_terms(each, model.compute_logits(own))
        ]
        model = _fit_rows(rows, None)
    return model


def _label_terms(observation: Observation, logits: np.ndarray) -> Iterator[tuple[int, int, bool, float]]:
    """Yield `(term, sample, is_visible, weight)` for what a label implies about the terms' `logits` `(M, T)`.

    Every term is visible in the windows, and a lone term is not outside them. Of an absent description, the weaker
    half of the terms is taken to be absent.
    """
    edges, windows = observation.video.spans.edges, observation.windows
    is_inside = ((edges[1:] > windows[:, :1]) & (edges[:-1] < windows[:, 1:])).any(0)
    groups = [(list(range(len(logits))), is_inside, True)]
    if not len(windows) or len(logits) == 1:
        groups.append((np.argsort(logits.max(1))[: (len(logits) + 1) // 2].tolist(), ~is_inside, False))
    for terms, is_candidate, is_visible in groups:
        for term in terms if is_candidate.any() else ():
            sample = int(np.where(is_candidate, logits[term], -np.inf).argmax())
            yield term, sample, is_visible, observation.weight / len(terms)


def _select_features(named: Features, position: int | tuple) -> dict[str, float]:
    values = np.broadcast_arrays(*named.values())
    return {name: float(value[position]) for name, value in zip(named, values, strict=True)}


def _fit_rows(rows: Sequence[tuple[dict[str, float], bool, float]], start: LogisticModel | None) -> LogisticModel:
    """Fit a logistic regression to `(features, target, weight)` rows by Newton's method, penalized towards `start`."""
    names = list(rows[0][0])
    inputs = np.array([[*row.values(), 1] for row, _, _ in rows])
    targets, weights = np.array([row[1:] for row in rows], float).T
    prior = (
        np.array([*(start.weights.get(name, 0) for name in names), start.bias]) if start else np.zeros(len(names) + 1)
    )
    # The penalty applies to the weights of standardized features, and to the bias at their mean.
    penalty = np.diag(np.append(inputs[:, :-1].var(0) + 1e-2, 0)) + np.outer(inputs.mean(0), inputs.mean(0))
    penalty *= ADAPTATION_PENALTY if start else PENALTY
    fitted = np.zeros_like(prior)
    for _ in range(NEWTON_STEPS):
        probabilities = sigmoid(inputs @ fitted)
        hessian = inputs.T * (weights * probabilities * (1 - probabilities)) @ inputs + penalty
        fitted += np.linalg.solve(
            hessian, inputs.T @ (weights * (targets - probabilities)) - penalty @ (fitted - prior)
        )
    *values, bias = fitted.round(4).tolist()
    return LogisticModel(bias=bias, weights=dict(zip(names, values, strict=True)))
