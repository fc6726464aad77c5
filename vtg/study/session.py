"""The state of a running study: each participant's position, and the one step that each may answer next."""

import logging
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock

from vtg.errors import DataError, InputError
from vtg.study import store
from vtg.study.design import LATEST_FILE, Design, list_media_files, load_design
from vtg.study.schedule import CHOICES, SCHEDULE_VERSION, ScheduleVersion, Step, build_schedule
from vtg.study.screens import Screen, build_final_screen, build_step_screen
from vtg.study.settings import SETTINGS_FILE, read_settings
from vtg.study.store import Answer, AnswerLog, Response
from vtg.study.validation import check_unchanged

SCRIPTED_PREFIX = "scripted-"
SPAN_TOLERANCE_SECONDS = 0.01  # a browser rounds the video's duration


@dataclass
class _ParticipantState:
    log: AnswerLog
    number: int
    version: ScheduleVersion = SCHEDULE_VERSION
    position: int = 0
    lock: Lock = field(default_factory=Lock)


class Session:
    """Thread-safe. It reloads `directory` on each request, so edits, builds and withdrawals need no restart.

    All state is on disk, so a new session resumes where the last stopped. A preview reads and writes no answers.
    """

    design: Design

    def __init__(self, directory: Path, *, preview: bool = False) -> None:
        self.directory, self.is_preview = directory, preview
        self._lock = Lock()
        self._participants: dict[str, _ParticipantState] = {}
        self._first_files: dict[str, str] = {}
        self._answered_design_id: str | None = None
        self._load_error = ""
        self.settings = read_settings(directory)
        self._reload_answers()
        self._load_design()
        self._fingerprint = self._read_fingerprint()
        if not preview:
            store.check_writable(directory)

    def get_screen(self, identity: str) -> Screen:
        """Return the current screen of the participant whose link has the id `identity`. This stores nothing."""
        with self._lock:
            self._reload()
            design, pseudonym = self.design, store.compute_pseudonym(self._key, identity)
            state = self._participants.get(pseudonym)
            if self._is_paused() or (not state and self._is_full()):
                return {"kind": "paused" if self._is_paused() else "full", "title": design.protocol.title}
        if not state:
            return build_step_screen(design, build_schedule(design, 0), 0)
        steps, position = build_schedule(design, state.number, state.version), state.position
        if position < len(steps):
            return build_step_screen(design, steps, position) | {"participant": pseudonym}
        return build_final_screen(design, pseudonym, None if self.is_preview else self.settings.completion)

    def submit(self, identity: str, position: int, response: Response, design_id: str | None = None) -> bool:
        """Store `response` and return True, provided that `position` and `design_id` are the current ones."""
        with self._lock:
            self._reload()
            design, pseudonym = self.design, store.compute_pseudonym(self._key, identity)
            if self._is_paused() or design_id not in (None, design.id):
                return False
            if not (state := self._participants.get(pseudonym)):
                return position == 0 and not self._is_full() and self._add_participant(pseudonym, identity, response)
        return self._record_answer(design, state, identity, position, response)

    def _add_participant(self, pseudonym: str, identity: str, consent: Response) -> bool:
        number = max((other.number for other in self._participants.values()), default=-1) + 1
        state = _ParticipantState(AnswerLog(self.directory, pseudonym), number)
        self._record_answer(self.design, state, identity, 0, consent)
        self._participants[pseudonym] = state
        if state.log.path:
            self._first_files[pseudonym], self._answered_design_id = state.log.path.name, self.design.id
        return True

    def _record_answer(
        self, design: Design, state: _ParticipantState, identity: str, position: int, response: Response
    ) -> bool:
        with state.lock:
            steps = build_schedule(design, state.number, state.version)
            if position != state.position or position == len(steps):
                return False
            _check_response(design, steps[position], response)
            answer = Answer(
                design=design.id,
                participant=state.log.pseudonym,
                number=state.number,
                schedule_version=state.version,
                scripted=identity.startswith(SCRIPTED_PREFIX),
                position=position,
                step=steps[position],
                response=response,
            )
            if not self.is_preview:
                state.log.append(answer)
            state.position += 1
        return True

    def _is_full(self) -> bool:
        return len(self._participants) >= self.settings.max_participants and not self.is_preview

    def _is_paused(self) -> bool:
        """Only a study without answers pauses after an edit, since a first consent would fix the outdated design."""
        return bool(self._load_error) and self.design.id != self._answered_design_id

    def _reload(self) -> None:
        try:
            self._reload_answers()
            if (fingerprint := self._read_fingerprint()) != self._fingerprint or self._load_error:
                self._load_design()
                self._fingerprint, self._load_error = fingerprint, ""
        except DataError as error:
            previous_error, self._load_error = self._load_error, str(error)
            if self._load_error != previous_error:
                logging.error("%s: %s", "The study is paused" if self._is_paused() else "Not applied", error)

    def _reload_answers(self) -> None:
        if self.is_preview or (first_files := store.list_first_files(self.directory)) == self._first_files:
            return
        stored, states = store.read_answers(self.directory), {}
        for pseudonym, (*_, last) in stored.by_participant.items():
            if pseudonym in self._participants and first_files.get(pseudonym) == self._first_files.get(pseudonym):
                states[pseudonym] = self._participants[pseudonym]  # it may be writing, and so be ahead of the disk
            else:
                log = AnswerLog(self.directory, pseudonym)
                states[pseudonym] = _ParticipantState(log, last.number, last.schedule_version, last.position + 1)
        self._participants, self._first_files, self._answered_design_id = states, first_files, stored.design_id

    def _read_fingerprint(self) -> list[object]:
        """Return a value that changes whenever `_load_design` would load something else."""
        fingerprint: list[object] = [self._answered_design_id]
        for name in (SETTINGS_FILE, self.settings.items, LATEST_FILE):
            try:
                fingerprint.append((self.directory / name).read_bytes())
            except OSError:  # as while an editor replaces the file
                fingerprint.append(None)
        return fingerprint

    def _load_design(self) -> None:
        design = load_design(self.directory, self._answered_design_id)
        if self.is_preview and self._participants and design.id != self.design.id:
            self._participants = {}
        media_files, key = list_media_files(self.directory, design), store.read_key(self.directory)
        self.design, self.media_files, self._key = design, media_files, key
        self.settings = read_settings(self.directory)
        check_unchanged(self.directory, self.settings, design, has_answers=bool(self._answered_design_id))


def _check_response(design: Design, step: Step, response: Response) -> None:
    if response.choice not in CHOICES.get(step.task, [None]):
        raise InputError("Please choose one of the answers.")
    if (response.choice == "span") != (response.span is not None):
        raise InputError("Please mark a part of the video, or choose “Not in the video”.")
    if response.span:
        start, end = response.span
        if not 0 <= start < end <= design.get_item(step.item).video.duration + SPAN_TOLERANCE_SECONDS:
            raise InputError("Please mark a part that lies inside the video and ends after it starts.")
