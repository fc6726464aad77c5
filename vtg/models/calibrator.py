"""The fitted numbers that turn similarities into probabilities. They are stored in each checkpoint's config.json."""

from collections.abc import Mapping

import numpy as np
from pydantic import BaseModel, ConfigDict

type Features = Mapping[str, np.ndarray | float]


class _Parameters(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class LogisticModel(_Parameters):
    """A logistic regression on named features."""

    bias: float = 0
    weights: dict[str, float] = {}

    def compute_logits(self, features: Features) -> np.ndarray:
        """Return the weighted sum of `features`, which broadcast together. A feature without a weight is ignored."""
        return np.asarray(self.bias + sum(self.weights.get(name, 0) * value for name, value in features.items()))


class CalibratorStages(_Parameters):
    """Three regressions, of which each uses the output of the previous one."""

    term: LogisticModel = LogisticModel()  # that one term is visible in a frame
    presence: LogisticModel = LogisticModel()  # that the description is in the video, given its best frame
    correctness: LogisticModel = LogisticModel()  # that a segment is right


class Calibrator(_Parameters):
    with_regions: CalibratorStages = CalibratorStages()
    without_regions: CalibratorStages = CalibratorStages()  # for backbones and feature files that have no regions

    def get_stages(self, *, has_regions: bool) -> CalibratorStages:
        return self.with_regions if has_regions else self.without_regions
