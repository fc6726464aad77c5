import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image

import vtg
from tests.export.results import make_result
from tests.videos import encode
from vtg.backbone import choose_device
from vtg.backbone.int8 import supports_int8
from vtg.cli import main
from vtg.common.intervals import compute_iou
from vtg.result import Quote, Segment
from vtg.video import probe
from vtg.video.example import MOMENTS, example_video

LION, ABSENT = MOMENTS[2], "a chef slices onions in a kitchen"


class StubGrounder:
    """Answers without a model: "eight" has eight matches, "silence" no segment, ABSENT a guess, all else one match."""

    def check_query(self, query):
        pass

    def open_video(self, path, **options):
        return path

    def find_moment_steps(self, path, query, *, top_k, strictness, **options):
        result = make_result(query, 4, (1, 1.5), 0.1 if query == ABSENT else 0.9, step=0.5)
        if query in ("eight", "silence"):
            starts = [n / 2 for n in range(8)] if query == "eight" else []
            segments = [Segment(start, start + 0.2, 0.9, quote=Quote("", "8", "!"), source="ocr") for start in starts]
            result = make_result(query, 4, segments=segments)
        result = result.at_strictness(strictness).truncate_segments(top_k)
        yield SimpleNamespace(final=True, result=result, index=SimpleNamespace(regions=None))


@pytest.fixture
def run_command(monkeypatch, capsys, tmp_path):
    """Return a function that runs `vtg ground` in `tmp_path`, and returns the exit status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["vtg", "ground", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def run_stub(run_command, monkeypatch, tmp_path):
    """`run_command` on a 4 s in.mp4, with StubGrounder."""
    encode(tmp_path / "in.mp4", rate=10, numbers=range(40))
    monkeypatch.setattr(vtg, "load", lambda *_: StubGrounder())
    return lambda *arguments: run_command("in.mp4", *arguments)


@pytest.fixture
def run_model(run_command, grounder, monkeypatch):
    """`run_command` on the example video, with the session's backbone."""
    monkeypatch.setattr(vtg, "load", lambda model, *_: grounder if model == "game" else grounder.with_model(model))
    return lambda *arguments: run_command(example_video(), *arguments)


def read_csv(path):
    with Path(path).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_json_is_one_line_for_each_query_as_python_gives_it(run_model, grounder):
    status, out, err = run_model(LION.query, ABSENT, "--json")
    lion, absent = map(json.loads, out.splitlines())
    assert (status, err, lion["video"]) == (0, "", example_video().name)
    assert lion == grounder.find_moments(example_video(), LION.query).to_dict()
    assert compute_iou([lion["segments"][0]["start"], lion["segments"][0]["end"]], [LION.start, LION.end]) > 0.7
    assert (lion["found"], absent["found"]) == (True, False)


def test_the_options_reach_the_model(run_model, grounder):
    options = {"top_k": 2, "rule": "growth", "strictness": 0.8, "interval": 7}
    arguments = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    _, out, _ = run_model(LION.query, "--json", "--model", "game-shapley", "--no-refine", *arguments)
    expected = grounder.with_model("game-shapley").find_moments(example_video(), LION.query, refine=False, **options)
    assert json.loads(out) == expected.to_dict()


def test_a_query_about_speech_quotes_the_subtitles(run_model):
    Path("in.srt").write_text("1\n00:00:15,000 --> 00:00:18,000\nBack in Kenya it is noon.\n")
    status, out, _ = run_model("he mentions Kenya", "--subtitles", "in.srt", "--figure", "a.svg")
    assert status == 0 and re.search(r"speech +Back in \[Kenya\] it is noon\.", out)
    assert "Said: Back in [Kenya]" in Path("a.svg").read_text(encoding="utf-8")


def test_the_models_outlines_and_interactions_reach_the_files(run_model):
    files = ["--html", "a.html", "--interactions", "a.json", "--interactions", "a.svg", "--frames", "1,15.5"]
    assert run_model(LION.query, *files)[0] == 0
    assert '"lion":{"width":' in Path("a.html").read_text(encoding="utf-8")
    assert all(text in Path("a.svg").read_text(encoding="utf-8") for text in ("Banzhaf interaction", "0:15.5"))
    interactions = json.loads(Path("a.json").read_bytes())
    assert LION.start <= interactions["peak"] <= LION.end and interactions["video"] == example_video().name


def test_a_query_too_long_for_the_model_is_refused_before_any_answer(run_model):
    status, out, err = run_model("a lion", "a very " * 60 + "long lion")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert "Query 2: " in err and "Shorten it" in err


def test_the_table_gives_the_verdict_and_leaves_a_query_as_text(run_stub):
    status, out, _ = run_stub("a lion", ABSENT, "a [/bold] :smile: \x1b[2J")
    found, absent, markup = (part.splitlines() for part in out.strip().split("\n\n"))
    assert (status, found[0]) == (0, "“a lion”  Found it")
    assert [line.split() for line in found[2:]] == [["1", "0:01.0", "0:01.5", "90%", "0:01.2", "visual", "lion", "90%"]]
    assert absent[0] == f"“{ABSENT}”  Not in this video"
    assert {line.split()[0] for line in absent[2:] if ":" in line} == {"guess"}
    assert markup[0].startswith("“a [/bold] :smile: [2J”  ")


def test_the_table_survives_an_ascii_pipe(run_stub):
    sys.stdout.reconfigure(encoding="ascii")
    status, out, _ = run_stub("lion 狮子")
    assert status == 0 and out.startswith("?lion ???")


def test_a_sentence_without_quotes_gets_a_hint(run_stub):
    assert "Put quotes around a sentence" in run_stub("in", "lion")[2]


def test_the_count_is_true_and_the_reel_and_timeline_hold_every_match(run_stub):
    _, out, err = run_stub("eight", "--csv", "a.csv", "--reel", "a.mp4", "--timeline", "a.edl", "--handles", "0.1")
    assert "Found 8 moments, showing 5" in out and len(re.findall(r"ocr +\[8\]!", out)) == 5
    assert "3 of the 8 matches are not listed. Pass --top-k 8" in err
    assert [(row["kind"], row["match_count"]) for row in read_csv("a.csv")[4:6]] == [("segment", "8"), ("omitted", "8")]
    assert Path("a.edl").read_text().count("* COMMENT: eight") == 8
    assert probe("a.mp4").duration == pytest.approx(8 * 0.4 - 0.1, abs=0.03)


def test_every_kind_of_file_at_once(run_stub):
    files = ["--clip", "new/clip.mp4", "--overlay", "overlay.MP4", "--figure", "figure.png", "--csv", "result.csv"]
    status, _, err = run_stub("a lion", *files)
    assert (status, err.splitlines()) == (0, [f"Wrote {name}" for name in files[1::2]])
    assert [probe(name).duration for name in files[1:4:2]] == pytest.approx([0.5, 0.5], abs=0.03)
    with Image.open("figure.png") as figure:
        assert (figure.format, figure.width) == ("PNG", 7 * 300)


def test_several_queries_get_a_file_each_and_share_the_table(run_stub):
    _, _, err = run_stub("../Un león", ABSENT, "--clip", "out/c.mp4", "--csv", "out/all.csv", "--top-k", "1")
    names = ["all.csv", "c-1-un-león.mp4", "c-2-a-chef-slices-onions-in-a-kitchen.mp4"]
    assert sorted(path.name for path in Path("out").iterdir()) == names
    assert f"{names[2]} from the nearest guess" in err
    assert [row["query"] for row in read_csv("out/all.csv") if row["kind"] == "segment"] == ["../Un león", ABSENT]


def test_no_video_is_written_without_a_segment(run_stub):
    status, _, err = run_stub("silence", "--clip", "a.mp4", "--reel", "b.mp4", "--timeline", "c.xml")
    assert (status, err.count("Did not write"), list(Path().iterdir())) == (0, 3, [Path("in.mp4")])


def test_one_page_holds_every_query_and_says_when_the_video_does_not_fit(run_stub, monkeypatch):
    monkeypatch.setattr("vtg.ui.single.MAX_VIDEO_BYTES", 1000)
    _, _, err = run_stub(LION.query, ABSENT, "--html", "all.html")
    page = Path("all.html").read_text(encoding="utf-8")
    assert LION.query in page and ABSENT in page and "too large to fit" in err


def test_a_rerun_replaces_its_own_output_and_an_edited_one_needs_overwrite(run_stub):
    assert [run_stub(query, "--csv", "a.csv")[0] for query in ("a lion", "a dog")] == [0, 0]
    Path("a.csv").write_text("my notes")
    status, _, err = run_stub("a lion", "--csv", "a.csv")
    assert (status, Path("a.csv").read_text()) == (2, "my notes") and "--overwrite" in err
    assert run_stub("a lion", "--csv", "a.csv", "--overwrite")[0] == 0 and read_csv("a.csv")[0]["query"] == "a lion"


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["in.mp4", " "], "no words"),
        (["in.mp4", "a lion", "?!"], "Query 2: The query has no words"),
        (["a lion", "in.mp4"], "in.mp4 is a file, not a sentence"),
        (["missing.mp4", "a lion"], "missing.mp4"),
        (["notes.csv", "a lion"], "notes.csv"),
        (["in.mp4", "a lion", "--subtitles", "notes.csv"], "no subtitles"),
        (["in.mp4", "a lion", "--top-k", "0"], "--top-k is 0"),
        (["in.mp4", "a lion", "--strictness", "80"], "--strictness is 80"),
        (["in.mp4", "a lion", "--interval", "0"], "--interval is 0"),
        (["in.mp4", "a lion", "--reel", "a.mp4", "--handles", "nan"], "--handles is nan"),
        (["in.mp4", "a lion", "--handles", "1"], "applies to --reel"),
        (["in.mp4", "a lion", "--figure", "a.png", "--frames", "1;2"], "separated by commas"),
        (["in.mp4", "a lion", "--figure", "a.png", "--frames", "1,99"], "no frame at 99 s"),
        (["in.mp4", "a lion", "--clip", "directory.mp4/../in.mp4"], "overwrite the input"),
        (["in.mp4", "a lion", "--overlay", "link.mp4", "--overwrite"], "overwrite the input"),
        (["in.mp4", "a lion", "--subtitles", "notes.csv", "--csv", "notes.csv"], "overwrite the input"),
        (["in.mp4", "a lion", "--clip", "out.mp4", "--reel", "./OUT.mp4"], "would both"),
        (["in.mp4", "a lion", "--clip", "directory.mp4"], "is a directory"),
        (["in.mp4", "a lion", "--clip", "out.gif"], "ends in .mp4"),
        (["in.mp4", "a lion", "--figure", "two\nlines"], "ends in .png or .svg"),
        (["in.mp4", "a lion", "--csv", "notes.csv/out.csv"], "Not a directory"),
        (["in.mp4", "a lion", "--csv", "x" * 300 + ".csv"], "too long"),
    ],
)
def test_a_refusal_is_one_line_and_comes_before_the_model_loads(run_command, monkeypatch, arguments, reason):
    monkeypatch.setattr(vtg, "load", lambda *_: pytest.fail("the model was loaded"))
    encode("in.mp4", numbers=range(50))
    Path("notes.csv").write_text("not a video")
    Path("directory.mp4").mkdir()
    os.link("in.mp4", "link.mp4")
    paths_before = set(Path().iterdir())
    status, out, err = run_command(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert reason in err
    assert set(Path().iterdir()) == paths_before


@pytest.mark.parametrize(("arguments", "status"), [(["--help"], 0), (["missing.mp4", "a lion"], 2)])
def test_help_and_refusals_import_nothing_heavy(arguments, status):
    command = [sys.executable, "-X", "importtime", "-m", "vtg", "ground", *arguments]
    process = subprocess.run(command, capture_output=True, text=True)
    imported = {line.split("|")[-1].strip() for line in process.stderr.splitlines()}
    assert process.returncode == status
    assert "typer" in imported and not imported & {"torch", "matplotlib", "gradio", "transformers"}


@pytest.mark.skipif(not supports_int8() or choose_device().type != "cpu", reason="the stock towers need transformers")
def test_an_indexed_video_is_answered_without_the_slow_imports_or_the_image_tower(grounder):
    grounder.find_moments(example_video(), LION.query)
    code = """
import sys; sys.modules.update(dict.fromkeys(["gradio", "matplotlib", "scipy", "transformers"]))
import vtg.backbone.frames; vtg.backbone.frames.Int8Tower = None
from vtg.cli import main; main()
"""
    command = [sys.executable, "-c", code, "ground", example_video(), LION.query]
    assert "  Found " in subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
