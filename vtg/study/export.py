"""Writes the answers and estimates as tidy CSV files, and the consensus marks as label files."""

import json
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from vtg.common.files import write_atomically
from vtg.common.tables import write_csv
from vtg.study.analysis import Analysis, Omission
from vtg.study.design import Design
from vtg.study.participants import Participant
from vtg.study.screens import get_prompt
from vtg.study.statistics import Estimate
from vtg.study.store import Answer

Row = dict[str, object]


def write_tables(
    directory: Path, analysis: Analysis, participants: Sequence[Participant], omissions: Sequence[Omission]
) -> None:
    design, scripted = analysis.design, all(participant.scripted for participant in participants)
    tables = {
        "answers": [_build_answer_row(design, each, answer) for each in participants for answer in each.answers],
        "participants": [_build_participant_row(participant) for participant in participants],
        "estimates": [_build_estimate_row(*entry) | {"scripted": scripted} for entry in list_estimates(analysis)],
    }
    for name, rows in tables.items():
        write_csv(directory / f"{name}.csv", list(rows[0]) if rows else [], [list(row.values()) for row in rows])
    write_csv(directory / "left-out.csv", ("figure", "answers", "reason"), omissions)


def write_labels(directory: Path, analysis: Analysis, *, scripted: bool) -> None:
    """Write labels.jsonl, and absent.jsonl for the items that most participants did not find."""
    lines: dict[str, list[str]] = {"labels.jsonl": [], "absent.jsonl": []}
    for index, span in analysis.consensus.items():
        item, mark_count = analysis.design.items[index], len(analysis.marks_by_item[index])
        label = item.model_dump(include={"qid", "vid", "query"}) | {"duration": item.video.duration}
        label |= {"relevant_windows": [span] if span else [], "marks": mark_count, "scripted": scripted}
        lines["labels.jsonl" if span else "absent.jsonl"].append(json.dumps(label) + "\n")
    for name, file_lines in lines.items():
        with write_atomically(directory / name) as temporary_path:
            temporary_path.write_text("".join(file_lines), encoding="utf-8")


def list_estimates(analysis: Analysis) -> Iterator[tuple[str, str, str, Estimate]]:
    """Yield (measure, subject, what the subject is compared with, estimate) for each row of estimates.csv."""
    for preference in analysis.preferences:
        yield "preference", preference.first, preference.second, preference.share
    if analysis.side_a_share:
        yield "side", "A", "B", analysis.side_a_share
    for rating in analysis.ratings:
        yield "rating", rating.condition, "", rating.mean
    for aid in analysis.aids:
        for effect in aid.effects:
            yield aid.measure, "right answers" if effect.is_correct else "wrong answers", "", effect.change
        if aid.gap_change:
            yield aid.measure, "gap between right and wrong", "", aid.gap_change
    for name, estimate in analysis.condition_ious.items():
        yield "iou", name, "participants", estimate
    if analysis.participant_iou:
        yield "iou", "participants", "participants", analysis.participant_iou
    for task, alpha in analysis.alphas.items():
        if alpha is not None:
            yield "alpha", task, "", Estimate(alpha, len(analysis.answers[task]))


def _build_answer_row(design: Design, participant: Participant, answer: Answer) -> Row:
    step, response = answer.step, answer.response
    item = design.get_item(step.item) if step.role != "page" else None
    row: Row = {
        "participant": participant.pseudonym,
        "scripted": participant.scripted,
        "included": not participant.exclusion_reasons,
        "position": answer.position,
        "time": answer.time.isoformat(timespec="seconds"),
        "task": step.task,
        "role": step.role,
        "qid": item and item.qid,
        "video": item and item.vid,
        "query": item and get_prompt(design, step),
        "choice": response.choice,
        "expected": step.expected,
        "chosen_condition": answer.chosen_condition if step.role == "item" else None,
        "start": response.span and response.span[0],
        "end": response.span and response.span[1],
        "text": response.text,
        "seconds": response.seconds,
    }
    for side, name, playback in zip_longest("ab", step.conditions, response.playback):
        start, end = (item and name and item.shown[name].span) or (None, None)
        row |= {
            f"{side}_condition": name if step.role == "item" else None,
            f"{side}_start": start,
            f"{side}_end": end,
            f"{side}_played_seconds": playback and round(playback.played_seconds, 2),
            f"{side}_seeks": playback and playback.seeks,
        }
    return row


def _build_participant_row(participant: Participant) -> Row:
    return {
        "participant": participant.pseudonym,
        "scripted": participant.scripted,
        "included": not participant.exclusion_reasons,
        "excluded_because": "; ".join(participant.exclusion_reasons),
        "answered": participant.answered_count,
        "questions": participant.question_count,
        "failed_checks": participant.failed_check_count,
        "median_seconds": participant.median_seconds,
    }


def _build_estimate_row(measure: str, subject: str, against: str, estimate: Estimate) -> Row:
    numbers = {"value": estimate.value, "low": estimate.low, "high": estimate.high}
    rounded = {name: number and round(number, 4) for name, number in numbers.items()}
    return {"measure": measure, "subject": subject, "against": against, **rounded, "answers": estimate.answer_count}
