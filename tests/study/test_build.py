import json
import re
import shutil

import pytest

from tests.study.scripted import TRUTH, run_command, take_study
from tests.videos import encode
from vtg.common.intervals import compute_iou
from vtg.errors import DataError, StorageError
from vtg.study.build import _store_video, build_study
from vtg.study.design import load_design
from vtg.study.session import Session
from vtg.study.settings import read_settings
from vtg.video.example import MOMENTS, example_video


def test_the_starter_works_as_it_is(tmp_path, grounder, monkeypatch):
    monkeypatch.setattr("vtg.load", {grounder.name: grounder}.get)
    run_command("init", tmp_path)
    assert grounder.version in run_command("build", tmp_path)
    lion = next(item for item in load_design(tmp_path).items if item.query == MOMENTS[2].query)
    assert compute_iou(lion.shown["model"].span, MOMENTS[2][1:]) > 0.5
    for name in ("model", "control"):
        plain, overlaid = lion.shown[name], lion.shown[f"{name} with overlay"]
        assert plain.span == overlaid.span and plain.evidence is None
        assert "lion" in [word["text"] for word in overlaid.evidence["words"]]
    assert not re.search(r"\bmodel\b|game|control", json.dumps(take_study(Session(tmp_path), "scripted-0")))
    assert "index.html" in run_command("report", tmp_path)
    assert "no right answer" not in (tmp_path / "report" / "index.html").read_text()
    with pytest.raises(DataError, match=r"already has study\.toml"):
        run_command("init", tmp_path)


@pytest.mark.parametrize("name", ["videos/example.mp4", "items.csv"])
def test_init_replaces_an_existing_file_only_with_overwrite(tmp_path, name):
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    path.write_bytes(b"the researcher's own")
    with pytest.raises(StorageError, match=rf"{path.name} exists .* --overwrite"):
        run_command("init", tmp_path)
    assert path.read_bytes() == b"the researcher's own" and len(list(tmp_path.rglob("*.*"))) == 1
    run_command("init", tmp_path, "--overwrite")
    assert (tmp_path / "videos" / "example.mp4").read_bytes() == example_video().read_bytes()


def test_participants_get_no_metadata_with_a_video(tmp_path):
    files = _store_video(encode(tmp_path / "a.mp4", numbers=range(25), title="at home"), 1, tmp_path / "build")
    assert b"at home" in (tmp_path / "a.mp4").read_bytes()
    assert b"at home" not in (tmp_path / "build" / files.file).read_bytes()


def test_init_lists_a_folder_of_videos_and_build_asks_for_their_queries(built_study, tmp_path):
    with pytest.raises(DataError, match="there is no video in"):
        run_command("init", tmp_path, "--videos", tmp_path)
    videos = shutil.copytree(built_study / "videos", tmp_path / "films")
    (videos / "paper.pdf").write_text("%PDF-1.7")
    shutil.copyfile(videos / "my film.mp4", videos / "no extension")
    run_command("init", tmp_path, "--videos", videos)
    lines = (tmp_path / "items.csv").read_text("utf-8-sig").splitlines()
    assert lines == ["video,query,start,end", "my film.mp4,,,", "no extension,,,"]
    with pytest.raises(DataError, match=r"items.csv line 2: the query is empty"):
        build_study(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("title", "titel", "title is missing .* titel is not a known setting"),
        ('"rate"', '"rank"', "tasks 2: 'rank' should be 'mark', 'rate' or 'compare'"),
        ('"Watch, then answer."', "“Watch”", r"line 5, column \d+\); .* straight quotes"),
        ('control = "random"', 'control = "random"\nmodel = "cca"', "conditions 2: .* exactly one of"),
        ('"chance-system"', '"oracle-system"', "two conditions are named 'oracle-system'"),
        ("", 'pairs = [["oracle-system", "other"]]', "must name two of the conditions"),
        ("", 'completion = {code = "A", url = "https://example.org/?cc=B"}', "the code is A but the url has cc=B"),
        ("", 'completion.url = "javascript:alert(1)"', "must begin with https"),
        ("", 'videos = "films"', "'films' is not a directory"),
        ("oracle-file.csv", "none.jsonl", "condition 'oracle-system': none.jsonl cannot be read"),
        ('control = "random"', 'control = "random"\ntitle = "T"', "title is set twice"),
        ('control = "random"', 'control = "random"\nmaps = true', "give 'chance-system' overlay = true as well"),
        ("format = 1", "format = 2", "format: 2 should be 1"),
    ],
)
def test_each_mistake_in_the_settings_is_named(study, edit_settings, old, new, message):
    edit_settings(old, new)
    with pytest.raises(DataError, match=message):
        build_study(study)


def test_a_word_in_capitals_and_a_setting_at_the_end_are_understood(study, edit_settings):
    edit_settings('control = "random"', 'control = "START"\nmax_participants = 5\n[exclude]\nseed = 7')
    edit_settings('"rate"', '"Rate"')
    settings = read_settings(study)
    assert (settings.conditions[1].control, settings.max_participants, settings.seed) == ("start", 5, 7)
    assert "rate" in settings.tasks


def test_every_bad_item_is_named_at_once(study):
    (study / "videos" / "notes.mp4").write_text("not a video")
    (study / "items.csv").write_text("Video;Query;Start;End\nMY FILM;ok\ngone.mp4;a\nnotes.mp4;b\nmy film;c;1:00;1:10")
    with pytest.raises(
        DataError, match=r"^items.csv line 3: gone.mp4 is not in .* line 4: .*notes.mp4.* line 5: the start is past"
    ):
        build_study(study)


def test_another_systems_json_lines_give_its_best_window_or_its_refusal(study, edit_settings):
    edit_settings("oracle-file.csv", "other.jsonl")
    lines = [{"qid": qid, "pred_relevant_windows": [[1, 2, 0.1], [20, 99, 0.9]], "found": qid > 0} for qid in range(6)]
    (study / "other.jsonl").write_text("\n".join(map(json.dumps, lines)))
    refused, found, *_ = build_study(study).items
    assert (refused.shown["oracle-system"].span, found.shown["oracle-system"].span) == (
        None,
        (20, found.video.duration),
    )
    (study / "other.jsonl").write_text("\n".join(map(json.dumps, lines[1:])))
    with pytest.raises(DataError, match=r"items.csv line 2: other.jsonl has no prediction"):
        build_study(study)


def test_a_system_with_word_rows_shows_its_own_and_needs_no_model(study, edit_settings, monkeypatch):
    monkeypatch.setattr("vtg.load", None)
    edit_settings('"oracle-file.csv"', '"other.jsonl"\noverlay = true')
    rows = {"times": [7, 21], "words": [{"text": "theirs", "scores": [0.9, 0.1]}]}
    lines = [{"qid": qid, "model": "secret", "segments": [[6, 14]]} | (rows if qid else {}) for qid in range(6)]
    (study / "other.jsonl").write_text("\n".join(map(json.dumps, lines)))
    design = build_study(study)
    without, *others = (item.shown["oracle-system"].parse_evidence(28) for item in design.items)
    assert without is None and {(*result.times, *result.words[0].scores) for result in others} == {(7, 21, 0.9, 0.1)}
    assert design.versions["oracle-system"].endswith("with its own overlay")
    screens = json.dumps(take_study(Session(study), "p"))
    assert "theirs" in screens and "secret" not in screens

    lines[1] |= {"duration": 300, "times": [70, 210]}
    (study / "other.jsonl").write_text("\n".join(map(json.dumps, lines)))
    (study / "answers").rename(study / "pilot")
    with pytest.raises(DataError, match=r"items.csv line 3: .* times run to 210"):
        build_study(study)


def test_word_maps_are_a_condition_whose_effect_is_measured_apart_from_the_overlays(
    study, edit_settings, grounder, monkeypatch
):
    monkeypatch.setattr("vtg.load", lambda _: grounder)
    edit_settings('["compare", "rate", "mark"]', '["rate"]')
    for name, aids in (("lit", "overlay = true"), ("outlined", "overlay = true\nmaps = true")):
        edit_settings("[[conditions]]", f'[[conditions]]\nname = "{name}"\ncontrol = "random"\n{aids}\n[[conditions]]')
    (study / "items.csv").write_text((study / "oracle-file.csv").read_text("utf-8-sig").replace(",,", ",absent,"))
    shown = build_study(study).items[1].shown
    assert shown["lit"].maps is None and shown["lit"].evidence == shown["outlined"].evidence
    maps = zip(shown["outlined"].evidence["times"], shown["outlined"].maps, strict=True)
    outlined = [time for time, words in maps if "lion" in words]
    assert any(14 < time < 22 for time in outlined) and not any(6 < time < 14 for time in outlined)  # lion, Earth

    def rate_by_maps(screen, _):
        return {"choice": "4" if screen["scenes"][0]["maps"] else "2"}

    session = Session(study)
    for number in range(4):
        take_study(session, f"scripted-{number}", policy=rate_by_maps)
    run_command("report", study)
    estimates = (study / "report" / "estimates.csv").read_text()
    assert "word maps effect,wrong answers,,2.0," in estimates and "overlay effect,wrong answers,,0.0," in estimates


def test_a_table_with_two_answers_to_one_item_is_refused(study):
    with (study / "oracle-file.csv").open("a") as file:
        file.write("My Film.mp4,A lion,1,2\n")
    with pytest.raises(DataError, match=r"line 8: this is a second answer to oracle-file.csv line 3"):
        build_study(study)


def test_a_build_is_repeatable_and_serving_asks_for_one_after_an_edit(study, edit_settings):
    design = load_design(study)
    assert build_study(study).id == design.id
    assert [item.shown["oracle-system"].span for item in design.items] == list(TRUTH.values())
    edit_settings("Watch", "Look")
    with pytest.raises(DataError, match="changed since the build"):
        Session(study)


def test_a_study_with_answers_keeps_its_design(study, edit_settings):
    session = Session(study)
    take_study(session, "p", steps=4)
    (study / "oracle-file.csv").write_text("video,query")
    assert build_study(study) == session.design
    edit_settings("", "seed = 2")
    for load in (build_study, Session):
        with pytest.raises(DataError, match="has answers, so seed cannot change"):
            load(study)


def test_a_consent_during_a_build_keeps_the_design_that_was_shown(study):
    running, file = Session(study), study / "oracle-file.csv"
    file.write_text(file.read_text().replace("6,14", "7,14"))

    def consent_during_build(videos):
        take_study(running, "p", steps=12)
        return videos

    assert build_study(study, consent_during_build) == running.design == Session(study).design


def test_an_edited_design_is_refused(study):
    [path] = study.glob("build/design-*")
    path.write_text(path.read_text().replace("a lion", "a tiger"))
    with pytest.raises(DataError, match="has been changed"):
        Session(study)
