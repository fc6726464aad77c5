"""Token timestamps from the cross-attention of Whisper's decoder."""

import numpy as np
from scipy import ndimage

STEP_SECONDS = 0.02  # of the encoder's output
SMOOTHING_STEPS = 5


def align_tokens(attention: np.ndarray) -> np.ndarray:
    """Return each token's start, in seconds into the window, by dynamic time warping.

    `attention` is `(heads, tokens, steps)`. The chosen monotonic path maximizes the sum of its normalized values.
    """
    normalized = (attention - attention.mean(1, keepdims=True)) / (attention.std(1, keepdims=True) + 1e-9)
    gains = ndimage.uniform_filter1d(normalized.mean(0), SMOOTHING_STEPS)
    cumulative_gains = np.pad(gains.cumsum(1), ((0, 0), (1, 0)))
    # `best[t]` is the highest total of the tokens so far, given that the next token starts at step t.
    best, start_scores = cumulative_gains[0], []
    for token_gains in cumulative_gains[1:]:
        start_scores.append(best - token_gains)
        best = np.maximum.accumulate(start_scores[-1]) + token_gains
    starts = [gains.shape[1] - 1]
    for scores in reversed(start_scores):
        starts.append(int(scores[: starts[-1] + 1].argmax()))
    return np.array([0, *starts[:0:-1]]) * STEP_SECONDS
