"""Conversions between logits and probabilities. Importing SciPy's would take longer than answering a query."""

import numpy as np
from numpy.typing import ArrayLike


def sigmoid(logits: ArrayLike) -> np.ndarray:
    return (1 + np.tanh(np.divide(logits, 2))) / 2


def logit(probability: float) -> float:
    return float(np.log(probability / (1 - probability)))
