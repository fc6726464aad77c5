"""Reads another system's prediction file as a condition's outputs."""

from collections.abc import Sequence
from pathlib import Path

from vtg.common.tables import parse_each
from vtg.errors import DataError
from vtg.labels.predictions import Prediction, read_predictions
from vtg.labels.reading import Label, Qid, normalize_name, read_labels
from vtg.study.design import ConditionOutput, extract_evidence


def read_outputs(path: Path, labels: Sequence[Label]) -> dict[Qid, ConditionOutput]:
    """Return each label's best window and rows. JSON Lines are matched by qid, tables by video and query."""
    is_table = path.suffix.lower() in (".csv", ".tsv")
    predictions = _read_table(path, labels) if is_table else read_predictions(path, labels)

    def build_output(_: str, label: Label) -> tuple[Qid, ConditionOutput]:
        if not (prediction := predictions.get(label.qid)):
            raise DataError(f"{path.name} has no prediction for it (qid {label.qid}); add one")
        result, duration = prediction.whole, label.duration or 0
        has_rows = result and result.times and (result.scores or result.words or result.phrases)
        output = ConditionOutput(span=None, evidence=extract_evidence(result) if result and has_rows else None)
        output.parse_evidence(duration)  # rows that do not fit the video must fail now, not while serving
        if prediction.found and prediction.windows:
            start, end, _score = prediction.windows[0]
            output.span = max(start, 0), min(end, duration)
            if output.span[0] >= output.span[1]:
                raise DataError(f"{path.name} predicts {start:g} to {end:g} s, which is not in the video; correct it")
        return label.qid, output

    return dict(parse_each(((label.location, label) for label in labels), build_output))


def _read_table(path: Path, labels: Sequence[Label]) -> dict[Qid, Prediction]:
    rows: dict[tuple[str, str], Label] = {}

    def add_row(_: str, row: Label) -> None:
        if (first := rows.setdefault(_get_key(row), row)).windows != row.windows:
            raise DataError(f"this is a second answer to {first.location}; keep only the best")

    parse_each(((row.location, row) for row in read_labels(path)), add_row)
    pairs = ((label.qid, rows.get(_get_key(label))) for label in labels)
    return {qid: Prediction([(*window, 0.0) for window in row.windows]) for qid, row in pairs if row}


def _get_key(label: Label) -> tuple[str, str]:
    return normalize_name(label.vid), normalize_name(label.query)
