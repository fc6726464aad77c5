"""Writes the report: one self-contained page, with plots in HTML and CSS, and its tables."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from vtg.common.files import write_atomically
from vtg.common.intervals import format_time
from vtg.common.outputs import check_outputs
from vtg.errors import DataError
from vtg.study import export
from vtg.study.analysis import MIN_CORRECT_IOU, Analysis, Omission
from vtg.study.design import load_design
from vtg.study.participants import Participant, review_participants
from vtg.study.schedule import CHOICES
from vtg.study.settings import read_settings
from vtg.study.statistics import MIN_CLUSTER_COUNT
from vtg.study.store import ANSWERS_DIRECTORY, Answer, StoredAnswers, read_answers
from vtg.study.validation import update_ground_truth

PAGE_FILE = "report/index.html"
TABLE_NAMES = ("answers.csv", "participants.csv", "estimates.csv", "left-out.csv", "labels.jsonl", "absent.jsonl")
REPORT_FILES = (PAGE_FILE, *(f"report/{name}" for name in TABLE_NAMES))
PAGE_SIGNATURE = b'<p class="eyebrow">User study'  # in the pages of every release
HEATMAP_BIN_COUNT = 200

_templates = Environment(
    loader=PackageLoader("vtg.study"), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)


def write_report(directory: Path, *, overwrite: bool = False) -> Path:
    """Write the study's report and return its page. With `overwrite`, files of any other origin are replaced too."""
    settings, stored = read_settings(directory), read_answers(directory)
    if not stored.design_id:
        raise DataError(f"there are no answers in {ANSWERS_DIRECTORY}/ yet; serve the study, or fetch them")
    design = load_design(directory, stored.design_id)
    unlisted_items = update_ground_truth(design, directory / settings.items)
    participants = review_participants(design, stored, settings.exclude)
    included = [participant for participant in participants if not participant.exclusion_reasons]
    analysis = Analysis(design, (answer for participant in included for answer in participant.answers))
    scripted = all(participant.scripted for participant in participants)
    omissions = _list_global_omissions(stored, participants) + analysis.omissions
    html = _templates.get_template("report.html").render(
        design=design,
        settings=settings,
        analysis=analysis,
        participants=participants,
        included=included,
        scripted=scripted,
        omissions=omissions,
        unlisted_items=unlisted_items,
        unreadable_lines=stored.unreadable_lines,
        now=datetime.now(UTC),
        scale=CHOICES["rate"],
        min_correct_iou=MIN_CORRECT_IOU,
        min_cluster_count=MIN_CLUSTER_COUNT,
        format_time=format_time,
        compute_heatmap=_compute_heatmap,
    )
    page_path, outputs = directory / PAGE_FILE, [directory / name for name in REPORT_FILES]
    overwrite = overwrite or has_report(directory)
    with check_outputs(outputs, [directory / settings.items], command="study report", overwrite=overwrite):
        with write_atomically(page_path) as temporary_path:
            temporary_path.write_text(html, encoding="utf-8")
        export.write_tables(page_path.parent, analysis, participants, omissions)
        if "mark" in design.protocol.tasks:
            export.write_labels(page_path.parent, analysis, scripted=scripted)
    return page_path


def has_report(directory: Path) -> bool:
    """Return whether the study's report/ holds a study report, wherever and by whichever release it was written."""
    return (directory / PAGE_FILE).is_file() and PAGE_SIGNATURE in (directory / PAGE_FILE).read_bytes()


def _list_global_omissions(stored: StoredAnswers, participants: Sequence[Participant]) -> list[Omission]:
    excluded = [answer for each in participants if each.exclusion_reasons for answer in each.answers]
    counts = {
        "their participant is excluded": sum(answer.step.role == "item" for answer in excluded),
        "their participant took the study a second time, and the first time counts": stored.repeated_count,
        "their line in the file is truncated or damaged": len(stored.unreadable_lines),
    }
    return [Omission("every figure", count, reason) for reason, count in counts.items() if count]


def _compute_heatmap(marks: Sequence[Answer], duration: float) -> list[tuple[float, float, float]]:
    """Return runs of (start, end, fraction of `marks` that cover it)."""
    edges = np.linspace(0, duration, HEATMAP_BIN_COUNT + 1)
    spans = np.reshape([mark.response.span for mark in marks if mark.response.span], (-1, 2))
    counts = ((spans[:, :1] < edges[1:]) & (spans[:, 1:] > edges[:-1])).sum(axis=0)
    bounds = np.flatnonzero(np.diff(counts, prepend=-1, append=-1))
    return [(edges[start], edges[end], counts[start] / len(marks)) for start, end in pairwise(bounds) if counts[start]]
