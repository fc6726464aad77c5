"""Applies the exclusion rules of study.toml."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from vtg.study.design import Design
from vtg.study.schedule import build_schedule
from vtg.study.settings import Exclusion
from vtg.study.store import Answer, StoredAnswers


@dataclass(frozen=True)
class Participant:
    pseudonym: str
    scripted: bool
    answers: Sequence[Answer]
    answered_count: int  # includes attention checks, as does `question_count`
    question_count: int
    failed_check_count: int
    median_seconds: float | None
    exclusion_reasons: Sequence[str]  # empty if the participant is included


def review_participants(design: Design, stored: StoredAnswers, rules: Exclusion) -> list[Participant]:
    """Return the participants in order of consent. Scripted ones are included only if there are no others."""
    groups = sorted(stored.by_participant.values(), key=lambda answers: answers[0].number)
    has_humans = not all(answers[0].scripted for answers in groups)
    participants = []
    for answers in groups:
        first, reasons = answers[0], []
        answered = sum(answer.step.is_question for answer in answers)
        total = sum(step.is_question for step in build_schedule(design, first.number))
        failed = sum(each.step.role == "check" and each.response.choice != each.step.expected for each in answers)
        durations = [answer.response.seconds for answer in answers if answer.step.role == "item"]
        seconds = median(durations) if durations else None
        if first.scripted and has_humans:
            reasons.append("scripted")
        if rules.unfinished and answered < total:
            reasons.append(f"answered {answered} of {total} questions")
        if failed > rules.max_failed_checks:
            reasons.append(f"failed {failed} of {design.protocol.attention_checks} attention checks")
        if seconds is not None and seconds < rules.min_median_seconds:
            reasons.append(f"took a median of {seconds:.1f} s a question, under {rules.min_median_seconds:g} s")
        participants.append(
            Participant(first.participant, first.scripted, answers, answered, total, failed, seconds, reasons)
        )
    return participants
