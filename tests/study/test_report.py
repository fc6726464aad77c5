import csv
import re
from dataclasses import replace
from itertools import product
from random import Random

import numpy as np
import pytest

from tests.study.scripted import TRUTH, answer_by_truth, answer_randomly, score_scene, take_study
from vtg.common.tables import write_csv
from vtg.errors import DataError
from vtg.labels.metrics import score_queries
from vtg.labels.reading import read_labels
from vtg.study.analysis import Analysis
from vtg.study.design import load_design, save_design
from vtg.study.export import list_estimates
from vtg.study.report import write_report
from vtg.study.session import Session
from vtg.study.settings import read_settings
from vtg.study.store import read_answers


def run_and_report(study, policy, participants=30):
    session = Session(study)
    for number in range(participants):
        take_study(session, f"scripted-{number}", policy=policy)
    return write_report(study).read_text()


def read_table(study, name):
    with (study / "report" / f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_estimates(study):
    return {(row["measure"], row["subject"]): float(row["value"]) for row in read_table(study, "estimates")}


def test_a_planted_preference_comes_out(study):
    html = run_and_report(study, answer_by_truth)
    assert "“oracle-system” is preferred to “chance-system”" in html
    assert "All of these answers are scripted" in html and not re.search(r"<(script|link|img)|url\(", html)
    found = read_estimates(study)
    assert found["preference", "oracle-system"] == pytest.approx(0.75 + 0.25 / 2, abs=0.06)
    assert found["rating", "oracle-system"] > 4 > 2.5 > found["rating", "chance-system"]
    assert found["iou", "oracle-system"] > found["iou", "participants"] > found["iou", "chance-system"]
    assert found["alpha", "rate"] > 0.4 and found["alpha", "mark"] > 0.3

    labels = read_labels(study / "report" / "labels.jsonl")
    scores = score_queries(labels, {label.qid: [(*TRUTH[label.query], 1)] for label in labels})
    assert [score["R1@0.7"] for score in scores] == [1] * 5
    assert [label.query for label in read_labels(study / "report" / "absent.jsonl")] == ["a bicycle"]


def test_none_comes_out_of_random_answers(study):
    assert "No clear preference" in run_and_report(study, answer_randomly)
    assert all(abs(read_estimates(study)["alpha", task]) < 0.1 for task in ("mark", "rate", "compare"))


def test_a_habit_of_choosing_side_a_is_no_preference(study):
    def choose_side_a(screen, random):
        return {"choice": "a"} if screen["kind"] == "compare" else answer_randomly(screen, random)

    assert "No clear preference" in run_and_report(study, choose_side_a, participants=6)
    assert (read_estimates(study)["preference", "oracle-system"], read_estimates(study)["side", "A"]) == (0.5, 1)


def test_ious_worked_by_hand(study):
    session = Session(study)
    for name, mark in enumerate(
        [{"choice": "span", "span": (6, 14)}, {"choice": "span", "span": (6, 10)}, {"choice": "absent"}]
    ):
        take_study(
            session,
            f"scripted-{name}",
            policy=lambda s, r, mark=mark: mark if s["kind"] == "mark" else answer_randomly(s, r),
        )
    write_report(study)
    assert read_estimates(study)["iou", "participants"] == pytest.approx((0.5 + 0 + 0) / 3, abs=1e-4)
    # Two of the six items are at (6, 14), and one is absent.
    assert read_estimates(study)["iou", "oracle-system"] == pytest.approx((2 * 1 + 2 * 0.5 + 1) / 18, abs=1e-4)


@pytest.fixture
def add_overlay_conditions(study, edit_settings):
    """Add a condition with a synthetic overlay for each source. Call the result to save the design."""
    sources = {"chance-system": 'control = "random"', "oracle-system": 'predictions = "oracle-file.csv"'}
    for name, source in sources.items():
        edit_settings(
            "[[conditions]]", f'[[conditions]]\nname = "lit {name}"\n{source}\noverlay = true\n[[conditions]]'
        )

    def save_overlays():
        design = load_design(study)
        for item, name in product(design.items, sources):
            item.shown[f"lit {name}"] = item.shown[name].model_copy(update={"evidence": {"words": []}})
            design.versions[f"lit {name}"] = "planted"
        design.protocol = read_settings(study).protocol
        save_design(study, design)

    return save_overlays


def make_biased_policy(on_wrong, on_right):
    def policy(screen, random):
        if screen["kind"] != "rate":
            return answer_by_truth(screen, random)
        [scene] = screen["scenes"]
        usual, shift = (3, on_right) if score_scene(scene, TRUTH.get(screen["query"])) >= 0.5 else (2, on_wrong)
        return {"choice": str(usual + random.randint(0, 1) + shift * bool(scene["evidence"]))}

    return policy


@pytest.mark.parametrize(
    ("on_wrong", "on_right", "verdicts"),
    [(1, 1, ["It persuades"]), (-1, 0, ["It helps"]), (1, 0, ["It persuades", "It hinders"]), (-1, -1, []), (0, 0, [])],
)
def test_a_planted_effect_of_the_overlay_comes_out(
    study, edit_settings, add_overlay_conditions, on_wrong, on_right, verdicts
):
    edit_settings('["compare", "rate", "mark"]', '["rate", "mark"]\nattention_checks = 0')
    add_overlay_conditions()
    assert (
        re.findall(r"It (?:persuades|helps|hinders)", run_and_report(study, make_biased_policy(on_wrong, on_right), 20))
        == verdicts
    )


def test_the_overlay_effect_uses_absent_items_and_counts_what_it_cannot_use(
    study, edit_settings, add_overlay_conditions
):
    edit_settings('["compare", "rate", "mark"]', '["rate"]')
    add_overlay_conditions()
    assert "96 of the 96 ratings are left out here" in run_and_report(study, make_biased_policy(1, 1), participants=16)
    for absent, used in (("", 80), ("not in the video", 96)):
        rows = [("my film.mp4", query, *(span or (absent, ""))) for query, span in TRUTH.items()]
        write_csv(study / "items.csv", ["video", "query", "start", "end"], rows)
        write_report(study)
        [gap] = [row for row in read_table(study, "estimates") if row["subject"].startswith("gap")]
        assert (int(gap["answers"]), sum(int(row["answers"]) for row in read_table(study, "left-out"))) == (
            used,
            96 - used,
        )


def collect_estimates(design, answers, old_names):
    """Every estimate, under the conditions' old names and with each pair the same way round."""
    found = {}
    for measure, subject, against, estimate in list_estimates(Analysis(design, answers)):
        subject, against = (old_names.get(name, name) for name in (subject, against))
        numbers = np.array([estimate.value, estimate.low, estimate.high], float)
        if measure == "preference" and subject > against:
            subject, against, numbers = against, subject, [1 - numbers[0], 1 - numbers[2], 1 - numbers[1]]
        subject = subject.removeprefix("lit ") if measure == "iou" else subject  # both have the same IoU
        found |= {(measure, subject, against, n): number for n, number in enumerate([*numbers, estimate.answer_count])}
    return found


@pytest.mark.parametrize("participants", [2, 12])
def test_no_figure_depends_on_a_name_or_an_order(study, edit_settings, add_overlay_conditions, participants):
    edit_settings("", 'pairs = [["oracle-system", "chance-system"], ["oracle-system", "lit chance-system"]]')
    add_overlay_conditions()
    run_and_report(study, make_biased_policy(1, 0), participants)
    design = load_design(study)
    answers = [answer for answers in read_answers(study).by_participant.values() for answer in answers]
    expected = collect_estimates(design, answers, {})
    for random in map(Random, range(4)):
        names = dict(zip(design.versions, random.sample("abcd", 4), strict=True))
        pseudonyms = {answer.participant: str(random.random()) for answer in answers}
        order = random.sample(range(len(design.items)), len(design.items))
        other = design.model_copy(deep=True)
        other.items = [other.items[number] for number in order]
        for item in other.items:
            item.qid = item.query = str(random.random())
            item.shown = {names[name]: shown for name, shown in item.shown.items()}
        for condition in other.protocol.conditions:
            condition.name = names[condition.name]
        random.shuffle(other.protocol.conditions)
        other.protocol.pairs = [(names[b], names[a]) for a, b in other.protocol.pairs]
        renamed = []
        for answer in random.sample(answers, len(answers)):
            if (step := answer.step).role == "item":
                step = replace(step, item=order.index(step.item), conditions=tuple(map(names.get, step.conditions)))
                renamed.append(answer.model_copy(update={"participant": pseudonyms[answer.participant], "step": step}))
        assert collect_estimates(other, renamed, {new: old for old, new in names.items()}) == pytest.approx(
            expected, nan_ok=True
        )
        agreed = {order[number]: span for number, span in Analysis(other, renamed).consensus.items()}
        assert agreed == Analysis(design, answers).consensus


def test_each_exclusion_has_its_reason_and_text_stays_text(study, edit_settings):
    edit_settings("", "exclude.min_median_seconds = 2")
    session = Session(study)
    take_study(session, "careful", text="=1+1 <script>alert(1)</script>")
    take_study(session, "careless", attentive=False)
    take_study(session, "hasty", seconds=0.5)
    take_study(session, "gone", steps=5)
    take_study(session, "scripted-1")
    html = write_report(study).read_text()
    assert [row["excluded_because"] for row in read_table(study, "participants")] == [
        "",
        "failed 2 of 2 attention checks",
        "took a median of 0.5 s a question, under 2 s",
        "answered 2 of 20 questions",
        "scripted",
    ]
    assert "failed 2 of 2" in html and "Too few answers to compare" in html
    assert "=1+1 &lt;script&gt;" in html and not re.search("<script|<b>test|<i>lights", html)
    answers = read_table(study, "answers")
    assert len(answers) == 4 * 26 + 5
    assert all(("attention check" in row["query"]) == (row["role"] == "check") for row in answers)
    assert (read_table(study, "left-out")[0]["answers"], read_table(study, "left-out")[0]["figure"]) == (
        "56",
        "every figure",
    )
    assert [row["text"] for row in answers if row["text"]] == ["'=1+1 <script>alert(1)</script>"]


def test_a_study_that_has_barely_begun_has_a_report_that_names_a_torn_line(study):
    with pytest.raises(DataError, match="no answers"):
        write_report(study)
    take_study(Session(study), "p", steps=1)
    [path] = study.glob("answers/*")
    path.write_text(path.read_text() + '{"form')
    html = write_report(study).read_text()
    assert "Every participant is excluded" in html and f"{path.name} line 2" in html


def test_ground_truth_follows_its_item_when_rows_are_sorted_or_removed(study, add_overlay_conditions):
    def report_with(rows):
        write_csv(study / "items.csv", ["video", "query", "start", "end"], rows)
        return write_report(study).read_text(), read_estimates(study)

    add_overlay_conditions()
    run_and_report(study, make_biased_policy(1, 0), participants=4)
    by_consensus = read_estimates(study)
    rows = [("my film.mp4", query, *((0, 6) if query == "a lion" else (14, 22))) for query in TRUTH]
    _, corrected = report_with(rows)
    assert corrected != by_consensus
    html, after_sorting = report_with(sorted(rows))
    assert after_sorting == corrected and "no longer lists" not in html
    assert Session(study).get_screen("newcomer")["kind"] == "consent"
    html, _ = report_with(row for row in rows if row[1] != "a tower")
    assert re.search(r"no longer lists 1 of the items.*a tower", html, re.DOTALL)
