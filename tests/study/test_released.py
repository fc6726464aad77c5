"""Studies as earlier releases stored them.

released/ is from vtg 0.1.0: two scripted participants finished it, and one stopped half way. released_maps/ has the
fields added since: word maps, edges, absent items, marks and schedule version 2.
"""

import csv
import shutil
from pathlib import Path

from tests.study.scripted import answer_randomly, run_command, take_study
from vtg.study.session import Session
from vtg.study.store import read_answers


def read_rows(study, name):
    with (study / "report" / f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))[1:]


def test_it_reports_the_same_figures(released):
    run_command("build", released)
    run_command("report", released)
    assert [(row[0], row[1], float(row[3])) for row in read_rows(released, "estimates")] == [
        ("preference", "model", 0.375),
        ("side", "A", 0.1667),
        ("rating", "model", 2.6667),
        ("rating", "model with overlay", 4.3333),
        ("rating", "control", 3.5),
        ("overlay effect", "wrong answers", -1.0),
        ("alpha", "compare", -0.05),
    ]
    assert "2 of the 2 counted began under vtg 0.1.0" in (released / "report" / "index.html").read_text()


def test_whoever_is_half_way_gets_the_questions_that_were_planned(released):
    before = {path: path.read_bytes() for path in released.rglob("*") if path.is_file()}
    assert Session(released).get_screen("scripted-finished-0")["kind"] == "done"
    take_study(Session(released), "scripted-half", steps=4, policy=answer_randomly)
    name = take_study(Session(released), "scripted-half", policy=answer_randomly)[-1]["participant"]
    answers = read_answers(released).by_participant[name]
    assert [(answer.step.item, *answer.step.conditions) for answer in answers if answer.step.role == "item"] == [
        *[(2, "control"), (3, "model with overlay"), (1, "control"), (0, "model")],
        *[(1, "model", "control"), (0, "control", "model"), (2, "control", "model"), (3, "model", "control")],
    ]
    assert before == {path: path.read_bytes() for path in before}


def test_its_items_can_still_be_given_their_right_answers(released):
    run_command("report", released)
    assert "no right answer" in str(read_rows(released, "left-out"))
    items = released / "items.csv"
    items.write_text(items.read_text().replace(",,", ",not in the video,"))
    run_command("report", released)
    assert "no right answer" not in str(read_rows(released, "left-out"))
    assert take_study(Session(released), "scripted-new", policy=answer_randomly)[-1]["kind"] == "done"


def test_study_with_word_maps_reports_the_same_estimates_and_serves_its_maps(tmp_path):
    study = shutil.copytree(Path(__file__).parent / "released_maps", tmp_path / "study")
    run_command("report", study)
    assert [float(row[3]) for row in read_rows(study, "estimates")] == [2.5, 4, 1, 2, 1, 0.6458, 0.875, 0.8235]
    assert '"a dog"' in (study / "report" / "absent.jsonl").read_text()

    def choose_last(screen, _):
        return {"choice": screen["choices"][-1][0]}

    screens = take_study(Session(study), "scripted-new", policy=choose_last)
    [green] = [each["scenes"][0] for each in screens if (each["kind"], each.get("query")) == ("rate", "a green screen")]
    [practice] = [each["scenes"][0] for each in screens if each["kind"] == "rate" and each["practice"]]
    assert green["evidence"]["edges"][-1] == 12 and any("screen" in sample for sample in practice["maps"])
