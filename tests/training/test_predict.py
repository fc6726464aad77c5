"""`vtg predict`: whole results, resuming, and the output check."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import vtg
from tests.training.planted import write_lines, write_planted_data
from tests.videos import encode
from vtg.cli import app
from vtg.grounder import Grounder


@pytest.fixture(scope="module")
def planted_directory(tmp_path_factory, grounder):
    """Three videos with three labels each."""
    directory = tmp_path_factory.mktemp("planted")
    write_lines(directory / "labels.jsonl", write_planted_data(directory, grounder, videos=3))
    return directory


@pytest.fixture(autouse=True, name="queries")
def record_queries(planted_directory, tmp_path, grounder, monkeypatch):
    """Run in a copy of the data. Return the queries that reach the model; Ctrl-C follows `queries.limit` of them."""

    class QueryLog(list):
        limit = None

    def ground(self, index, query, *more, **options):
        if len(queries) == queries.limit:
            raise KeyboardInterrupt
        queries.append(query)
        return original_ground(self, index, query, *more, **options)

    queries, original_ground = QueryLog(), Grounder.ground
    shutil.copytree(planted_directory, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(vtg, "load", lambda *_: grounder)
    monkeypatch.setattr(Grounder, "ground", ground)
    return queries


def run_predict(*options, out="out.jsonl"):
    arguments = ["predict", "labels.jsonl", "--features", "features", "--out", out, *options]
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines() if line]


def test_whole_results_can_be_read_back_and_agree_with_the_brief_lines(tmp_path):
    run_predict(out="brief.jsonl")
    run_predict("--whole")
    for brief, whole in zip(read_lines(tmp_path / "brief.jsonl"), read_lines(tmp_path / "out.jsonl"), strict=True):
        assert {"found", "confidence", "verdict", "missing"} < brief.keys() and brief.items() < whole.items()
        assert vtg.Result.from_dict(whole).words


def test_an_interrupted_run_resumes_to_the_same_output(tmp_path, queries):
    queries.limit = 4
    assert run_predict().exit_code and not (tmp_path / "out.jsonl").exists()
    with (tmp_path / "out.jsonl.partial").open("a") as partial:
        partial.write('[1]\n{"made_from": []}\n{"qid": 4, "vid": "v')
    queries.limit = None
    assert "4 of 9 are answered" in run_predict().stderr and len(queries) == 9
    run_predict(out="unbroken.jsonl")
    assert (tmp_path / "out.jsonl").read_text() == (tmp_path / "unbroken.jsonl").read_text()
    assert not list(tmp_path.glob("*.partial"))


def test_answers_under_other_settings_or_to_a_changed_file_are_not_kept(tmp_path, queries):
    queries.limit = 6
    run_predict()
    queries.limit = 7
    assert "Resuming" not in run_predict("--rule", "nms").stderr
    queries.limit = None
    os.utime(tmp_path / "features/v0.npy", (0, 0))
    assert "3 of 9 are answered" in run_predict().stderr


def test_a_bad_file_stops_no_other_and_spoils_no_earlier_predictions(tmp_path):
    (tmp_path / "features/v0.npy").write_text("no array")
    (tmp_path / "out.jsonl").write_text("earlier")
    with pytest.raises(vtg.InputError, match=r"v0\.npy is damaged.* so far are in out\.jsonl\.partial"):
        run_predict("--overwrite")
    assert [line["qid"] for line in read_lines(tmp_path / "out.jsonl.partial")] == [3, 4, 5, 6, 7, 8]
    assert (tmp_path / "out.jsonl").read_text() == "earlier"


@pytest.mark.parametrize("name", ["labels.jsonl", "features/v1.npy"])
@pytest.mark.parametrize("output", ["out.jsonl", "out.jsonl.partial"])
def test_an_input_is_never_written(tmp_path, name, output):
    (tmp_path / output).hardlink_to(tmp_path / name)
    with pytest.raises(vtg.InputError, match="would overwrite the input"):
        run_predict("--overwrite")


@pytest.mark.parametrize("output", ["out.jsonl", "out.jsonl.partial"])
def test_another_file_is_replaced_only_with_overwrite(tmp_path, output):
    (tmp_path / "notes").write_text("[1]")
    (tmp_path / output).symlink_to("notes")
    with pytest.raises(vtg.InputError, match="--overwrite"):
        run_predict()
    assert run_predict("--overwrite").exit_code == run_predict("--strictness=1").exit_code == 0
    assert (tmp_path / "notes").read_text() == "[1]"
    assert [line["found"] for line in read_lines(tmp_path / "out.jsonl")] == [False] * 9


def test_a_video_query_gets_the_result_of_find_moments_whatever_the_other_queries(tmp_path, grounder):
    video = encode(tmp_path / "a.mp4", numbers=[0, 1], rate=1)
    texts = ["a man is talking about cars", 'he says "hello"']
    write_lines(tmp_path / "labels.jsonl", [{"vid": "a", "query": text} for text in reversed(texts)])
    arguments = ["predict", "labels.jsonl", "--videos=.", "--out=out.jsonl", "--whole", "--no-refine", "--interval=1"]
    CliRunner().invoke(app, arguments, catch_exceptions=False)
    expected = grounder.find_moments(video, texts[0], top_k=10, refine=False, interval=1).to_dict()
    assert read_lines(tmp_path / "out.jsonl")[1].items() >= expected.items()


def test_threads_sleep_while_they_wait_unless_the_user_says_otherwise():
    code = "import os, vtg; print(os.environ['OMP_WAIT_POLICY'], end='')"
    for given, policy in (({}, "PASSIVE"), ({"OMP_WAIT_POLICY": "ACTIVE"}, "ACTIVE")):
        others = {name: value for name, value in os.environ.items() if name != "OMP_WAIT_POLICY"}
        assert subprocess.check_output([sys.executable, "-c", code], env=others | given, text=True) == policy
