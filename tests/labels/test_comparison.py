"""`vtg eval`: several models, absent queries, intervals, splits and the blind guess."""

import json
import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from tests.training.planted import write_lines
from vtg.cli import app
from vtg.errors import DataError
from vtg.labels.blind import predict_blind
from vtg.labels.reading import Label
from vtg.labels.resampling import Estimate, estimate_means

VIDEO_COUNT = 40


@pytest.fixture(autouse=True)
def write_files(tmp_path, monkeypatch):
    """`good` finds the short moment of three videos in four, `weak` of two; only `good` ever says "not here"."""
    monkeypatch.chdir(tmp_path)
    labels, good, weak = [], [], []
    for n in range(VIDEO_COUNT):
        for kind, windows in (("short", [[0, 4]]), ("long", [[20, 60]]), ("[b]absent", [])):
            qid, miss = len(labels), [[10, 12, 0.6]]
            hit = [[*window, 0.9] for window in windows] or miss
            fields = {"qid": qid, "vid": f"v{n}", "query": kind}
            labels.append(fields | {"duration": 60, "kind": kind, "half": n % 2, "relevant_windows": windows})
            right = kind != "short" or n % 4 < 3
            good.append(fields | {"pred_relevant_windows": hit if right else miss, "found": bool(windows) and n > 3})
            weak.append(fields | {"pred_relevant_windows": hit if kind != "short" or n % 4 < 2 else miss})
    for name, lines in {"labels": labels, "good": good, "weak": weak}.items():
        write_lines(tmp_path / f"{name}.jsonl", lines)


def run_eval(*arguments):
    return CliRunner().invoke(app, ["eval", *arguments], catch_exceptions=False).stdout


def test_absent_queries_are_scored_and_found_changes_no_other_figure():
    both = json.loads(run_eval("labels.jsonl", "good.jsonl", "weak.jsonl", "--json"))
    assert both["good"].items() >= {"R1@0.5": 87.5, "kept": 90, "refused": 100}.items()
    assert both["weak"].items() >= {"R1@0.5": 75, "kept": 100, "refused": 0}.items()
    assert json.loads(run_eval("labels.jsonl", "weak.jsonl", "--json")) == both["weak"]


def test_a_paired_difference_is_significant_although_the_intervals_overlap():
    details = json.loads(run_eval("labels.jsonl", "weak.jsonl", "good.jsonl", "--details"))
    weak, good = (details["figures"][name]["R1@0.5"] for name in ("weak", "good"))
    difference = details["differences"]["good"]["R1@0.5"]
    assert good["low"] <= weak["high"] and 0 < difference["low"] < difference["value"] == 12.5 < difference["high"]


def test_splits_by_kind_field_length_and_position():
    splits = json.loads(run_eval("labels.jsonl", "good.jsonl", "--details", "--by", "Half"))["splits"]
    recall = {
        field: {each["group"]: each["figures"]["good"].get("R1@0.5", {}).get("value") for each in groups}
        for field, groups in splits.items()
    }
    assert recall == {
        "kind": {"short": 75, "long": 100, "[b]absent": None},
        "half": {"0": 100, "1": 75},
        "length of the moment": {"up to 5 s": 75, "over 30 s": 100},
        "place of the moment": {"first third": 75, "last third": 100},
    }
    with pytest.raises(DataError, match=r"no field 'colour' to split by\. Choose from: half, kind, video"):
        run_eval("labels.jsonl", "good.jsonl", "--by", "colour")


def test_the_tables_for_people_keep_names_as_text():
    text = run_eval("labels.jsonl", "weak.jsonl", "good.jsonl")
    assert all(part in text for part in ("blind guess", "Minus weak", "+12.50 [+", "refused by kind", "[b]absent (40)"))


def test_files_with_one_name_are_distinguished_by_their_directories(tmp_path):
    (tmp_path / "later").mkdir()
    (tmp_path / "later/good.jsonl").write_text((tmp_path / "weak.jsonl").read_text())
    names = json.loads(run_eval("labels.jsonl", "good.jsonl", "later/good.jsonl", "--json"))
    assert list(names) == [f"{tmp_path.name}/good", "later/good"]
    with pytest.raises(DataError, match="given twice"):
        run_eval("labels.jsonl", "good.jsonl", "good.jsonl")


def test_labels_that_are_all_absent_give_refused_alone(tmp_path):
    (tmp_path / "absent.csv").write_text("qid,video,query,start,end\n2,v0,[b]absent,absent,")
    assert json.loads(run_eval("absent.csv", "good.jsonl", "--json")) == {"refused": 100}


def test_an_interval_follows_the_number_of_videos_and_not_of_queries():
    hits, videos = np.arange(400) % 2, list(map(str, range(400)))
    [once], [repeated] = estimate_means(hits, videos), estimate_means(hits.repeat(9), np.repeat(videos, 9))
    assert once == repeated
    assert (once.low, once.high) == pytest.approx((50 - 1.96 * 2.5, 50 + 1.96 * 2.5), abs=0.5)
    assert estimate_means([[1, np.nan], [0, np.nan]], ["a", "a"]) == [Estimate(50), None]


def test_the_blind_guess_learns_from_other_videos_alone():
    labels = [Label(n, f"v{n}", "q", ((0, 3 * (n + 1)),), duration=10 * (n + 1)) for n in range(9)]
    guesses = predict_blind([*labels, Label(9, "odd", "q", ((80, 90),) * 99, duration=100)])
    assert guesses[1].windows[0][:2] == pytest.approx((0, 6)) and guesses[9].windows[0][:2] == pytest.approx((0, 30))


def test_the_command_prints_percentages_names_what_it_left_out_and_needs_no_torch(tmp_path):
    (tmp_path / "l.csv").write_text("video,sentence,start,end\na,one,0,10\na,two,0,10\na,three,,\na,four,absent,")
    lines = [{"qid": qid, "pred_relevant_windows": [[0, end, 1]]} for qid, end in enumerate([10, 4, 1])]
    write_lines(tmp_path / "p.jsonl", lines)
    command = [sys.executable, "-X", "importtime", "-m", "vtg", "eval", "l.csv", "p.jsonl", "--json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    metrics = json.loads(done.stdout)
    assert metrics.items() >= {"R1@0.3": 100, "R1@0.5": 50, "mIoU": 70}.items() and len(metrics) == 10
    assert "is no window: l.csv line 4" in done.stderr and "is no prediction: l.csv line 5" in done.stderr
    assert " torch\n" not in done.stderr


@pytest.mark.parametrize(
    ("window", "duration", "warning"),
    [
        ([100, 200], "12", "not frames or milliseconds: qid 0"),
        ([4000, 8000], "", "not frames or milliseconds: qid 0"),
        ([0.333, 0.667], "12", "not fractions of the video"),
        ([0.333, 0.667], "", "not fractions of the video"),
        ([8, 4], "12", "end before they start"),
        ([10, 13], "12", ""),
        ([20, 30], "", ""),
    ],
)
def test_windows_in_another_unit_or_reversed_give_a_warning(tmp_path, caplog, window, duration, warning):
    (tmp_path / "l.csv").write_text(f"video,sentence,start,end,duration\na,a lion,4,8,{duration}")
    write_lines(tmp_path / "p.jsonl", [{"qid": 0, "pred_relevant_windows": [window]}])
    assert json.loads(run_eval("l.csv", "p.jsonl", "--json"))["mIoU"] == 0
    assert warning in caplog.text and bool(caplog.text) == bool(warning)
