"""Changes to a study's directory while its server runs."""

import shutil

import pytest

from tests.study.scripted import read_all_text, run_command, take_study
from vtg.errors import DataError, StorageError
from vtg.study.report import write_report
from vtg.study.session import Session
from vtg.study.store import Response, read_answers

CONSENT = Response(seconds=1)


def test_a_typo_is_fixed_after_a_pilot(study, edit_settings, caplog):
    session = Session(study)
    take_study(session, "pilot", steps=5)
    stale = session.get_screen("reader")
    edit_settings("agree", "consent")
    with pytest.raises(DataError, match=r"consent cannot change.* rename answers/"):
        run_command("build", study)
    assert session.get_screen("pilot")["position"] == 5 and caplog.text.count("Not applied") == 1

    (study / "answers").rename(study / "pilot")
    assert session.get_screen("early")["kind"] == "paused" and not session.submit("early", 0, CONSENT)
    assert "paused: consent changed since the build; run `vtg study build`" in caplog.text
    run_command("build", study)
    assert not session.submit("reader", 0, CONSENT, stale["design"]) and not session.submit("pilot", 5, CONSENT)
    assert not (study / "answers").exists()
    assert "<strong>consent" in take_study(session, "pilot", steps=1)[0]["html"]
    assert "<strong>consent" in Session(study).get_screen("next")["html"]


def test_a_new_limit_and_a_new_code_apply_at_once(study, edit_settings):
    edit_settings("", 'max_participants = 1\ncompletion.code = "OLD"\n')
    session = Session(study)
    assert take_study(session, "first")[-1]["code"] == "OLD" and session.get_screen("second")["kind"] == "full"
    edit_settings('1\ncompletion.code = "OLD"', '2\ncompletion.code = "NEW"')
    assert take_study(session, "second")[-1]["code"] == "NEW"


def test_a_file_that_is_half_edited_stops_no_participant(study, edit_settings):
    session = Session(study)
    take_study(session, "p", steps=3)
    edit_settings("", "max_participants = \n")
    assert take_study(session, "p")[-1]["kind"] == "done"


def test_a_preview_follows_each_build_keeps_nothing_and_gives_no_code(study, edit_settings):
    edit_settings("", 'completion.url = "https://app.prolific.com/submissions/complete?cc=C0DE"\n')
    preview = Session(study, preview=True)
    assert "C0DE" not in str(take_study(preview, "p")) and not (study / "answers").exists()
    edit_settings("agree", "consent")
    run_command("build", study)
    assert "<strong>consent" in preview.get_screen("p")["html"]


def test_a_withdrawal_leaves_nothing_of_the_person(study, edit_settings):
    edit_settings("", 'completion.code = "C0DE"\n')
    session = Session(study)
    name = take_study(session, "random-id-of-a-browser", text="my secret")[-1]["participant"]
    linked = take_study(session, "5F3A", steps=5)[-1]["participant"]
    take_study(session, "stays", text="my opinion")
    shutil.copytree(study / "answers", study / "pilot")
    write_report(study)
    with pytest.raises(DataError, match="no answers are stored for 'typo', so nothing was deleted"):
        run_command("withdraw", study, name, "typo")
    assert "my secret" in read_all_text(study / "report")

    run_command("withdraw", study, name.lower(), "5f3a")
    assert not session.submit("5F3A", 5, Response(seconds=1, choice="absent"))
    assert [text for text in (name, linked, "my secret") if text in read_all_text(study)] == []
    assert "my opinion" in (study / "report" / "index.html").read_text()
    run_command("withdraw", study, "stays")
    assert not list(study.glob("report/*"))


@pytest.mark.parametrize("first_steps", [9, 26])
def test_a_second_go_on_another_server_replaces_no_answer(study, tmp_path, first_steps):
    other_study = shutil.copytree(study, tmp_path / "elsewhere")
    take_study(Session(study), "p", steps=first_steps, seconds=1)
    take_study(Session(other_study), "p", seconds=2)
    shutil.copytree(other_study / "answers", study / "answers", dirs_exist_ok=True)
    [answers] = read_answers(study).by_participant.values()
    assert [answer.response.seconds for answer in answers] == [1] * first_steps
    assert "26 from every figure</td><td>Because their participant took the study a" in write_report(study).read_text()


def test_withdrawal_with_an_invalid_items_file_deletes_nothing(study):
    session = Session(study)
    for identity in ("leaves", "stays"):
        take_study(session, identity, steps=4)
    write_report(study)
    (study / "items.csv").write_text("video,query,start,end\nmy film.mp4,a lion,1:00,1:10\n")
    before = read_all_text(study)
    with pytest.raises(DataError, match=r"nothing was deleted.* items.csv line 2: the start is past the end"):
        run_command("withdraw", study, "leaves")
    assert read_all_text(study) == before


def test_files_that_the_study_did_not_write_survive_report_and_withdrawal(study):
    session = Session(study)
    for identity in ("leaves", "stays"):
        take_study(session, identity, steps=1)
    (page := study / "report" / "index.html").parent.mkdir()
    page.write_text("another page")
    with pytest.raises(StorageError, match="--overwrite"):
        run_command("report", study)
    run_command("withdraw", study, "leaves")
    assert page.read_text() == "another page" and len(read_answers(study).by_participant) == 1
    run_command("report", study, "--overwrite")
    assert "User study" in page.read_text()
