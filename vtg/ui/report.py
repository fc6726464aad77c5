"""A comparison of models as a page that opens from disk. static/report/report.js draws it."""

import shlex
from collections.abc import Mapping, Sequence
from itertools import batched
from typing import Any

import numpy as np

from vtg.export import file_stem, wording
from vtg.labels.comparison import METRICS, Comparison
from vtg.labels.metrics import IOU_TOLERANCE
from vtg.labels.outcomes import OUTCOMES, Outcome, classify_prediction, compute_disagreement, compute_reliability
from vtg.labels.predictions import UNSCORED_NOTE, Prediction
from vtg.labels.reading import Label
from vtg.labels.splits import Groups
from vtg.result import Result
from vtg.ui.document import build_document
from vtg.ui.report_directory import FILES_DIRECTORY, ReportDirectory, hide_absolute_path
from vtg.ui.scene import Scene, build_evidence, list_segments

QUERIES_PER_CHUNK = 50  # the page loads a chunk when one of its queries is clicked
IOU_THRESHOLDS = np.linspace(0.02, 1, 50).round(2)
NO_VIDEOS_NOTICE = "This report was made without --videos, so there is nothing to play."


def write_report(
    comparison: Comparison,
    splits: Mapping[str, Groups],
    details: dict[str, Any],
    directory: ReportDirectory,
    *,
    title: str,
    figure_command: Sequence[str],
) -> None:
    """Write the report's page and data.

    Args:
        comparison: The labels and each model's predictions.
        splits: The groups by which the page filters queries.
        details: `comparison.compute_details(splits)`.
        directory: The destination, to which any videos have been added.
        title: The page's heading.
        figure_command: The `vtg figure` command for these files, without --qid and --out.
    """
    labels = comparison.labels
    predictions = [[model[label.qid] for label in labels] for model in comparison.models.values()]
    outcomes = [list(map(classify_prediction, labels, column)) for column in predictions]
    rows = zip(labels, zip(*predictions, strict=True), zip(*outcomes, strict=True), strict=True)

    def build_query(label: Label) -> Scene:
        """Return the data that a click on `label`'s row shows."""
        command = [*figure_command, f"--qid={label.qid}", f"--out={file_stem(label.query)}.pdf"]
        return {
            "duration": comparison.get_extent(label),
            "models": [_build_model(result) for result in comparison.list_results(label)],
            "fields": {name: hide_absolute_path(value) for name, value in label.fields.items()},
            "command": shlex.join(command),
        } | directory.media.get(label.vid, {"notice": NO_VIDEOS_NOTICE})

    data = details | {
        "title": title,
        "members": {field: list(groups.values()) for field, groups in splits.items()},
        "outcomes": OUTCOMES,
        "recall": [_compute_recall(scores[:, METRICS.index("mIoU")]) for scores in comparison.scores.values()],
        "reliability": list(map(compute_reliability, predictions, outcomes)),
        "rows": [_build_row(comparison, *row) for row in rows],
        "directory": FILES_DIRECTORY,
        "chunkSize": QUERIES_PER_CHUNK,
        "chunks": [directory.add_data(list(map(build_query, chunk))) for chunk in batched(labels, QUERIES_PER_CHUNK)],
    }
    directory.write_page(build_document(title, "report/report", data))


def _compute_recall(ious: np.ndarray) -> list[tuple[float, float]]:
    """Return each of `IOU_THRESHOLDS` with the fraction of queries whose first window reaches it."""
    ious = ious[~np.isnan(ious)]
    thresholds = IOU_THRESHOLDS.tolist() if len(ious) else []
    return [(threshold, round(float(np.mean(ious >= threshold - IOU_TOLERANCE)), 4)) for threshold in thresholds]


def _build_row(
    comparison: Comparison, label: Label, predictions: Sequence[Prediction], outcomes: Sequence[Outcome]
) -> dict[str, Any]:
    """Return the data that the list needs to draw, filter and sort a query."""
    return {
        "qid": str(label.qid),
        "vid": hide_absolute_path(label.vid),
        "query": label.query,
        "duration": round(comparison.get_extent(label), 2),
        "truth": np.round(label.windows, 2).tolist(),
        "disagreement": round(compute_disagreement(predictions, outcomes), 3),
        "predictions": [
            {
                "window": [round(time, 2) for time in prediction.windows[0][:2]] if prediction.windows else None,
                "found": prediction.found,
                "confidence": prediction.confidence,
                "quality": round(outcome.quality, 6),
                "outcomes": outcome.names,
            }
            for prediction, outcome in zip(predictions, outcomes, strict=True)
        ],
    }


def _build_model(result: Result) -> Scene:
    segments = list_segments(result, count=3)
    for rank, segment in enumerate(segments):
        segment["weak"] |= rank > 0  # only the first window is classified
        if UNSCORED_NOTE in result.notes:
            del segment["score"]
    detail = wording.format_segment_detail(result, result.segments[0]) if result.segments else ""
    remarks = [*filter(None, [detail, *wording.list_remarks(result)]), *result.warnings]
    return {"segments": segments, "evidence": build_evidence(result), "remarks": remarks}
