"""Several models' predictions for the same labels, scored side by side."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from vtg.common.result_format import MAX_OVERSHOOT_SECONDS
from vtg.common.tables import join_truncated
from vtg.errors import DataError
from vtg.labels import metrics
from vtg.labels.blind import predict_blind
from vtg.labels.predictions import Prediction, read_predictions
from vtg.labels.reading import MAX_END_RATIO, Label, Qid
from vtg.labels.resampling import estimate_means
from vtg.labels.splits import Groups
from vtg.result import Result

BLIND_MODEL = "blind guess"
METRICS = (*metrics.METRIC_NAMES, "kept", "refused")
MAX_UNLABELLED_RATIO = 4  # with no duration, a video is assumed to last at most this many times the last labelled time
MAX_FRACTION = 1.1  # windows given as fractions of the video can overshoot too

Estimates = dict[str, dict[str, dict[str, float | None]]]  # by model and metric: value, low and high


@dataclass(frozen=True)
class Comparison:
    labels: list[Label]  # each has windows or is absent, and has a prediction from every model
    models: dict[str, dict[Qid, Prediction]]

    @classmethod
    def read(cls, labels: Sequence[Label], paths: Sequence[Path]) -> "Comparison":
        """Read one model from each of `paths`. Labels and predictions that cannot be scored are logged and dropped."""
        models = read_models(paths, labels)
        for name, predictions in models.items():
            metrics.check_predictions_exist([label for label in labels if label.windows], predictions, name)
            unlabelled = predictions.keys() - {label.qid for label in labels}
            _warn(f"Not scored, because {name} has a prediction with no label: qid", sorted(map(str, unlabelled)))
            warn_of_invalid_windows(labels, predictions, name)
        unannotated = [label.location for label in labels if not label.windows and not label.absent]
        _warn("Not scored, because there is no window:", unannotated)
        annotated = [label for label in labels if label.windows or label.absent]
        predicted_qids = set.intersection(*map(set, models.values()))
        scored = [label for label in annotated if label.qid in predicted_qids]
        unpredicted = [label.location for label in annotated if label.qid not in predicted_qids]
        _warn("Not scored, because there is no prediction:", unpredicted)
        if not scored:
            raise DataError(metrics.NO_WINDOWS_MESSAGE)
        durations = {
            label.vid: predictions[label.qid].duration
            for predictions in models.values()
            for label in scored
            if predictions[label.qid].duration
        }
        return cls(scored, models).with_durations(durations)

    def with_durations(self, seconds: Mapping[str, float | None]) -> "Comparison":
        """Return a copy in which each label with no duration has that of its `vid` in `seconds`."""
        labels = [label if label.duration else replace(label, duration=seconds.get(label.vid)) for label in self.labels]
        return replace(self, labels=labels)

    def get_extent(self, label: Label) -> float:
        """Return the length of `label`'s time axis: its duration or, if that is unknown, the last window's end."""
        ends = [window[1] for predictions in self.models.values() for window in predictions[label.qid].windows]
        return label.duration or max([1, *ends, *(end for _, end in label.windows)])

    def list_results(self, label: Label) -> list[Result]:
        """Return each model's prediction for `label` as a `Result` to draw."""
        extent = self.get_extent(label)
        return [
            predictions[label.qid].to_result(label.query, extent, name) for name, predictions in self.models.items()
        ]

    @cached_property
    def scores(self) -> dict[str, np.ndarray]:
        """For each model and the blind guess: (labels, METRICS) in [0, 1], or NaN where a metric does not apply."""
        models = self.models | {BLIND_MODEL: predict_blind(self.labels)}
        return {
            name: np.array([_score_prediction(label, predictions[label.qid]) for label in self.labels])
            for name, predictions in models.items()
        }

    def compute_averages(self) -> dict[str, dict[str, float]]:
        """Return each model's metrics in percent. `kept` and `refused` are included if any label is absent."""
        names = METRICS if any(label.absent for label in self.labels) else metrics.METRIC_NAMES
        return {
            name: {
                metric: round(100 * float(np.nanmean(column)), 2)
                for metric, column in zip(names, self.scores[name].T, strict=False)
                if not np.isnan(column).all()
            }
            for name in self.models
        }

    def compute_details(self, splits: Mapping[str, Groups]) -> dict[str, Any]:
        """Return every metric with its interval: overall, as differences from the first model, and for each group."""
        first, *others = self.scores
        all_indices = range(len(self.labels))
        differences = {name: self.scores[name] - self.scores[first] for name in others}
        return {
            "queries": len(self.labels),
            "absent": sum(label.absent for label in self.labels),
            "videos": len({label.vid for label in self.labels}),
            "models": list(self.scores),
            "figures": self._estimate_metrics(self.scores, all_indices),
            "differences": self._estimate_metrics(differences, all_indices),
            "splits": {
                field: [
                    {"group": group, "queries": len(members), "figures": self._estimate_metrics(self.scores, members)}
                    for group, members in groups.items()
                ]
                for field, groups in splits.items()
            },
        }

    def _estimate_metrics(self, scores: Mapping[str, np.ndarray], members: Sequence[int]) -> Estimates:
        columns = np.concatenate([table[members] for table in scores.values()], axis=1)
        estimates = iter(estimate_means(columns, [self.labels[member].vid for member in members]))
        return {
            name: {
                metric: {part: None if value is None else round(value, 2) for part, value in asdict(estimate).items()}
                for metric, estimate in zip(METRICS, estimates, strict=False)
                if estimate and (metric != "kept" or self._has_refusals)
            }
            for name in scores
        }

    @cached_property
    def _has_refusals(self) -> bool:
        """Whether any query is absent or refused. Otherwise `kept` is 100 for every model."""
        refusals = (not predictions[label.qid].found for predictions in self.models.values() for label in self.labels)
        return any(label.absent for label in self.labels) or any(refusals)


def read_models(paths: Sequence[Path], labels: Sequence[Label]) -> dict[str, dict[Qid, Prediction]]:
    """Read each prediction file, under the shortest end of its path that distinguishes it from the others."""
    for depth, keep_suffix in product(range(1, max(len(path.absolute().parts) for path in paths) + 1), (False, True)):
        tails = [Path(*path.absolute().parts[-depth:]) for path in paths]
        names = [(tail if keep_suffix else tail.parent / tail.stem).as_posix() for tail in tails]
        if len({*names, BLIND_MODEL}) > len(paths):
            return {name: read_predictions(path, labels) for name, path in zip(names, paths, strict=True)}
    raise DataError(f"{max(names, key=names.count)} is given twice. Name each prediction file once.")


def warn_of_invalid_windows(labels: Sequence[Label], predictions: Mapping[Qid, Prediction], model: str) -> None:
    """Log a warning if `model`'s windows are reversed, or appear not to be in seconds."""
    last_end = max((end for label in labels for _, end in label.windows), default=0)
    inverted, overrunning, ends = [], [], []
    for label in labels:
        windows = predictions[label.qid].windows if label.qid in predictions else []
        limit = MAX_END_RATIO * (label.duration or MAX_UNLABELLED_RATIO * last_end or np.inf) + MAX_OVERSHOOT_SECONDS
        ends += [end for _, end, _ in windows]
        if any(start > end for start, end, _ in windows):
            inverted.append(label.qid)
        if windows and windows[0][1] > limit:
            overrunning.append(label.qid)
    _warn(f"{model} has windows that end before they start, and match nothing: qid", inverted)
    _warn(f"{model} has windows far past the video's end. Give seconds, not frames or milliseconds: qid", overrunning)
    if 0 < max(ends, default=0) <= MAX_FRACTION and last_end > 2 * MAX_FRACTION:
        logging.warning("All windows of %s end in the first second. Give seconds, not fractions of the video.", model)


def _score_prediction(label: Label, prediction: Prediction) -> list[float]:
    if label.absent:
        return [np.nan] * (len(METRICS) - 1) + [not prediction.found]
    return [*metrics.score_query(label.windows, prediction.windows).values(), prediction.found, np.nan]


def _warn(message: str, items: Sequence[object]) -> None:
    if items:
        logging.warning("%s %s", message, join_truncated(list(map(str, items))))
