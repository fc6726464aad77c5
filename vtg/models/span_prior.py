"""The prior scores of proposals, which CCA learns to correct. Checkpoints depend on each number here: change none."""

import numpy as np

from vtg.common.probability import sigmoid
from vtg.index.spans import Spans, compute_range_maxima

MIN_SPREAD = 0.15  # so that a still video's noise is not amplified
SURE_MATCH = 1.8
THROUGHOUT_MATCH = 2.0
THROUGHOUT_WEIGHT = 5.0  # set by hand, to about cancel the cost of length
TYPICAL_SECONDS = 10
# Fitted on the training splits of MSR-VTT and Charades-STA. None depends on a span's position.
WEIGHTS = {
    "peak": 0.74,
    "mean": 1.44,
    "surplus": 0.54,
    "sureness": 1.17,
    "left out": -1.82,
    "on cuts": 2.59,
    "on ends": 1.48,
    "closed": 3.02,
    "whole": -1.77,
    "new scenes inside": -0.65,
    "length": -2.28,
    "odd length": -3.14,
    "length if closed": 0.94,
    "length if half closed": 1.04,
}


def compute_prior_logits(similarities: np.ndarray, spans: Spans) -> np.ndarray:
    """Return each span's logit `(..., N)`, up to a constant, from the frames' `similarities` `(..., T)`."""
    features = _compute_features(similarities, spans)
    long_scene = (
        features["closed"] * np.maximum(features["length"], 0) * (1 - _exceed_softly(spans.inner_novelty, 0.18))
    )
    long_span_bonus = THROUGHOUT_WEIGHT * long_scene * _score_uniformity(similarities, spans, features["length"])
    return long_span_bonus + sum(WEIGHTS[name] * feature for name, feature in features.items())


def _compute_features(similarities: np.ndarray, spans: Spans) -> dict[str, np.ndarray]:
    starts, ends, count = spans.starts, spans.ends, similarities.shape[-1]
    steps = np.diff(spans.edges).clip(1e-3)

    def integrate_spans(values: np.ndarray) -> np.ndarray:
        sums = np.cumsum(values * steps, -1)
        sums = np.concatenate([np.zeros_like(sums[..., :1]), sums], -1)
        return (sums[..., ends] - sums[..., starts]) / TYPICAL_SECONDS

    length = integrate_spans(np.ones(count))
    below_peak = similarities - similarities.max(-1, keepdims=True)
    z = below_peak / np.hypot(similarities.std(-1, keepdims=True), MIN_SPREAD)
    halfway = np.maximum(-(z @ steps)[..., None] / steps.sum() / 2, 1)  # from the peak down to the video's mean
    padding = np.zeros_like(z[..., :1])
    near_peak = np.concatenate([padding, np.exp(z), padding], -1)
    outermost = (starts == 0) * 1.0 + (ends == count)
    cuts, new_scenes = _exceed_softly(spans.jumps, 0.28), np.cumsum(_exceed_softly(spans.novelty, 0.28))
    closing = _exceed_softly(spans.novelty, 0.22)
    closed = np.where(starts == 0, 1, closing[starts]) * np.where(ends == count, 1, closing[ends])
    log_length = np.log(length)
    return {
        "peak": compute_range_maxima(z, starts, ends),
        "mean": integrate_spans(below_peak) / length,
        "surplus": integrate_spans(z + halfway),
        "sureness": integrate_spans(sigmoid(3 * (similarities - SURE_MATCH))),
        "left out": near_peak[..., starts] + near_peak[..., ends + 1],
        "on cuts": cuts[starts] + cuts[ends],
        "on ends": outermost,
        "closed": closed,
        "whole": outermost // 2,
        "new scenes inside": new_scenes[ends - 1] - new_scenes[starts],
        "length": log_length,
        "odd length": np.hypot(log_length, 0.3),
        "length if closed": closed * log_length,
        "length if half closed": np.maximum(closing[starts], closing[ends]) * log_length,
    }


def _score_uniformity(similarities: np.ndarray, spans: Spans, log_length: np.ndarray) -> np.ndarray:
    """Return the probability that a span's lowest sample is near the peak, with more tolerance for a longer span."""
    peak_fraction = np.clip(0.9 - 0.8 * (log_length - np.log(3)), 0.5, 0.9)
    threshold = np.maximum(peak_fraction * similarities.max(-1, keepdims=True), THROUGHOUT_MATCH)
    return sigmoid(6 * (-compute_range_maxima(-similarities, spans.starts, spans.ends) - threshold))


def _exceed_softly(distances: np.ndarray, threshold: float) -> np.ndarray:
    return sigmoid((distances - threshold) / 0.04)
