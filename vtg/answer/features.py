"""The named features of the calibrator's three stages. docs/method.md explains each."""

import numpy as np

from vtg.answer.preparation import PreparedVideo
from vtg.answer.segments import Interval
from vtg.answer.similarity import Similarities
from vtg.models.calibrator import Features

MIN_DEVIATION = 0.05  # of a frame from the video's mean, so that the noise of a still video has no direction
MAX_MARGIN = 2.0


def compute_term_features(similarities: Similarities, video: PreparedVideo) -> Features:
    """Return features that broadcast to `(M, T)`, for whether each term is visible at each sample."""
    return _compute_row_features(similarities, video, slice(1, None))


def compute_presence_features(similarities: Similarities, video: PreparedVideo, term_logits: np.ndarray) -> Features:
    """Return features that broadcast to `(T,)`, for whether the description holds at each sample."""
    is_single = len(term_logits) == 1
    return {
        **_compute_row_features(similarities, video, 0),
        "weakest_term": -np.logaddexp(0, -term_logits.min(0)),
        "term_count": np.log(len(term_logits)),
        "is_single_term": is_single,
        "single_term": is_single * term_logits[0],
    }


def compute_correctness_features(
    similarities: Similarities, video: PreparedVideo, intervals: list[Interval], presence_logits: np.ndarray
) -> Features:
    """Return features that broadcast to `(N,)`, for whether each of `intervals` (best first) is right."""
    peaks = [interval.peak for interval in intervals]
    heights = (similarities.curve[peaks] - np.median(similarities.curve)).clip(0)
    is_best = np.arange(len(peaks)) == 0
    return {
        "presence": presence_logits[peaks],
        "presence_doubt": -np.logaddexp(0, -presence_logits[peaks]),
        "is_best": is_best,
        "height": np.log1p(heights),
        "lead": is_best * np.clip(heights[0] - heights[1:].max(initial=0), 0, MAX_MARGIN),
        "relative_height": (heights + MIN_DEVIATION) / (heights.max() + MIN_DEVIATION),
        "coarse": bool(video.is_coarse.all()),
    }


def _compute_row_features(similarities: Similarities, video: PreparedVideo, rows: int | slice) -> Features:
    frame_rows = similarities.frame_rows[rows]
    contrast = frame_rows - frame_rows.mean(-1, keepdims=True)
    features: dict[str, np.ndarray | float] = {
        "frame_similarity": frame_rows,
        "alignment": contrast * video.unit / (video.deviations + MIN_DEVIATION),
        "specificity": np.log(similarities.lengths[rows, None]),
        "variety": np.log1p(3 * video.spans.novelty.clip(0).sum()),
        "coarse": bool(video.is_coarse.all()),
    }
    if similarities.region_rows is not None:
        features["region_similarity"] = similarities.region_rows[rows]
    return features
