import errno
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.study.scripted import take_study
from vtg.errors import DataError, InputError, StorageError
from vtg.study.session import Session
from vtg.study.store import Response, read_answers

ABSENT = Response(seconds=1, choice="absent")


def read_lines(study):
    return [json.loads(line) for path in sorted(study.glob("answers/*")) for line in path.read_text().splitlines()]


def test_nothing_is_stored_before_consent_and_no_id_after_it(study):
    session = Session(study)
    assert session.get_screen("5f3a-prolific-id")["kind"] == "consent"
    assert not session.submit("5f3a-prolific-id", 2, ABSENT)
    assert read_lines(study) == []
    code = take_study(session, "5f3a-prolific-id")[-1]["code"]
    assert {(line["format"], line["participant"]) for line in read_lines(study)} == {(1, code)}
    assert "5f3a-prolific-id" not in json.dumps(read_lines(study)) + str(list(study.rglob("*")))


def test_screens_are_blind_and_marking_shows_no_answer(study):
    screens = take_study(Session(study), "p")
    assert not re.search("oracle|chance|control|random|film\\.mp4", json.dumps(screens))
    scenes = [scene for screen in screens if screen["kind"] == "mark" for scene in screen["scenes"]]
    assert {tuple(scene) for scene in scenes} == {("url", "duration", "marking")}


def test_a_step_sent_many_times_at_once_is_recorded_once(study):
    session = Session(study)
    with ThreadPoolExecutor(8) as pool:
        recorded = list(pool.map(lambda _: session.submit("p", 0, Response(seconds=1)), range(8)))
    assert (sum(recorded), len(read_lines(study))) == (1, 1)


def test_a_restart_resumes_past_a_torn_line(study):
    expected = take_study(Session(study), "p", steps=5)[-1]
    [path] = study.glob("answers/*")
    with path.open("ab") as file:
        file.write('{"format":1,"text":"é'.encode()[:-1])
    assert take_study(Session(study), "p")[0] == expected
    stored = read_answers(study)
    [answers] = stored.by_participant.values()
    assert [answer.position for answer in answers] == list(range(26))
    assert stored.unreadable_lines == [f"{path.name} line 6"]


def test_a_failed_write_keeps_the_step_and_the_retry_is_what_counts(study, monkeypatch):
    session = Session(study)
    take_study(session, "p", steps=3)

    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(StorageError, match="No space left"):
        patch.setattr(os, "fsync", fail)
        session.submit("p", 3, ABSENT)
    assert session.submit("p", 3, Response(seconds=1, choice="span", span=(1, 2)))
    [answers] = read_answers(study).by_participant.values()
    assert [answer.response.span for answer in answers[3:]] == [(1, 2)]


def test_a_folder_that_takes_no_answers_is_refused_at_the_start(study):
    (study / "answers").write_text("a file where the directory should be")
    with pytest.raises(StorageError, match="answers/ cannot be written"):
        Session(study)


def test_a_bucket_that_refuses_appends_loses_nothing(study, monkeypatch):
    real_open = Path.open

    def open_without_append(path, mode="r", *args, **kwargs):
        if "a" in mode:
            raise PermissionError(errno.EPERM, "Operation not permitted")
        return real_open(path, mode, *args, **kwargs)

    monkeypatch.setattr(Path, "open", open_without_append)
    take_study(Session(study), "p")
    assert [line["position"] for line in read_lines(study)] == list(range(26))


@pytest.mark.parametrize(
    "response",
    [{}, {"choice": "5"}, {"choice": "span"}, {"choice": "span", "span": (3, 2)}, {"choice": "span", "span": (3, 99)}],
)
def test_an_impossible_answer_is_refused(study, response):
    session = Session(study)
    take_study(session, "p", steps=3)
    with pytest.raises(InputError, match="Please"):
        session.submit("p", 3, Response(seconds=1, **response))
    assert len(read_lines(study)) == 3


def test_a_full_study_takes_no_one_new_and_lets_the_others_finish(study, edit_settings):
    edit_settings(
        "", 'max_participants = 1\ncompletion.url = "https://app.prolific.com/submissions/complete?cc=C0DE"\n'
    )
    session = Session(study)
    take_study(session, "first", steps=1)
    assert session.get_screen("second")["kind"] == "full" and not session.submit("second", 0, Response(seconds=1))
    assert take_study(session, "first")[-1]["code"] == "C0DE"


def test_answers_of_another_format_version_are_refused(study):
    take_study(Session(study), "p", steps=1)
    [path] = study.glob("answers/*")
    path.write_text(path.read_text().replace('"format":1', '"format":2'))
    with pytest.raises(DataError, match="another format version"):
        Session(study)
