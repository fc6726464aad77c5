import csv
import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.export.results import make_interactions, make_result
from vtg import InputError, Result, export
from vtg.result import Lane, Quote, Segment


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_json_is_the_result(tmp_path):
    result = make_result("un niño 在跑")
    export.write_json(result, tmp_path / "result.json")
    assert json.loads((tmp_path / "result.json").read_bytes()) == result.to_dict()


def test_csv_holds_every_number(tmp_path):
    result = make_result('ein "großer" Hund, 在跑', warnings=["The file ends early."])
    export.write_csv(result, tmp_path / "result.csv")
    rows = read_rows(tmp_path / "result.csv")

    def get_numbers(column, kind, text=""):
        return [float(row[column]) for row in rows if (row["kind"], row["text"]) == (kind, text)]

    assert {(row["query"], row["model"], row["found"]) for row in rows} == {(result.query, "game", "True")}
    assert [get_numbers(column, "segment") for column in ("rank", "start", "end")] == [[1, 2], [10, 0], [20, 4]]
    assert (get_numbers("time", "sentence"), get_numbers("score", "sentence")) == (result.times, result.scores)
    for word in result.words:
        assert get_numbers("score", "word", word.text) == word.scores
        assert set(get_numbers("weight", "word", word.text)) == {word.weight}
    assert get_numbers("score", "phrase", result.phrases[0].text) == result.phrases[0].scores
    assert get_numbers("weight", "concept", "animal") == [0.7]
    assert [row["text"] for row in rows if row["kind"] == "warning"] == result.warnings


def test_files_record_the_strictness_and_a_compared_model(tmp_path):
    strict = make_result(score=0.8).at_strictness(0.85)
    other = Result.from_dict({"query": strict.query, "model": "other", "duration": 40, "segments": []})
    export.write_json(strict, tmp_path / "result.json", [other])
    saved = json.loads((tmp_path / "result.json").read_bytes())
    assert (saved["found"], saved["strictness"]) == (False, 0.85)
    assert [Result.from_dict(each) for each in (saved, *saved["compared"])] == [strict, other]
    export.write_csv([strict, other], tmp_path / "result.csv")
    rows = {(row["model"], row["found"], row["strictness"]) for row in read_rows(tmp_path / "result.csv")}
    assert rows == {("game", "False", "0.85"), ("other", "False", "0.5")}


def test_csv_holds_any_lane_and_what_qualifies_a_segment(tmp_path):
    segment = Segment(1, 2, 0.3, ["bird"], ["red"], Quote("=a ", "bird", "."))
    lanes = [Lane("truth", "Truth", segments=[Segment(3, 4)])]
    export.write_csv(make_result(score=0.3, segments=[segment], lanes=lanes, notes=["No names."]), tmp_path / "a.csv")
    rows = {row["kind"]: row for row in read_rows(tmp_path / "a.csv")}
    cells = [rows["segment"][column] for column in ("verdict", "seen", "missing", "text")]
    assert cells == ["partial", "bird", "red", "'=a [bird]."]
    assert (rows["truth"]["start"], rows["truth"]["end"], rows["note"]["text"]) == ("3", "4", "No names.")


def test_clips_of_different_segments_get_different_names():
    names = [export.file_stem("A dog", segment) for segment in (Segment(10, 20), Segment(10.5, 20))]
    assert names == ["a-dog-10s-20s", "a-dog-10_5s-20s"]


def test_csv_of_several_queries_opens_on_their_segments(tmp_path):
    export.write_csv([make_result("a dog"), make_result("a cat", score=0.2)], tmp_path / "all.csv")
    opening = [(row["kind"], row["query"], row["found"]) for row in read_rows(tmp_path / "all.csv")[:4]]
    assert opening == 2 * [("segment", "a dog", "True")] + 2 * [("segment", "a cat", "False")]


@pytest.mark.parametrize("query", ["=SUM(A1:A9)", "+1 dog", "-dog", "@dog"])
def test_a_query_is_no_formula(tmp_path, query):
    export.write_csv(make_result(query), tmp_path / "result.csv")
    assert {row["query"] for row in read_rows(tmp_path / "result.csv")} == {f"'{query}"}


def test_a_query_of_stray_bytes_gives_one_clean_cell(tmp_path):
    export.write_csv(make_result("a\0dog\r\nruns\udcf1"), tmp_path / "result.csv")
    assert {row["query"] for row in read_rows(tmp_path / "result.csv")} == {"a dog runs"}


@pytest.mark.parametrize("write", [export.write_json, export.write_csv])
def test_an_unwritable_path_is_refused(tmp_path, write):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"result\.txt .* written"):
        write(make_result(), tmp_path / "file" / "result.txt")


@pytest.mark.parametrize(
    ("query", "stem"),
    [
        ("A dog catches a frisbee.", "a-dog-catches-a-frisbee"),
        ("¿Dónde está el nin\u0303o?", "dónde-está-el-niño"),
        ("一只狗在跑", "一只狗在跑"),
        ("../up/and: out", "up-and-out"),
        ("🐕", "query"),
        ("NUL", "nul-query"),
    ],
)
def test_file_stem(query, stem):
    assert export.file_stem(query) == stem


@given(st.text(st.characters(), max_size=300))
def test_any_query_gives_a_plain_short_name(query):
    stem = export.file_stem(query)
    assert 0 < len(stem.encode()) <= 60
    assert stem[0] != "-" and not re.search(r'[\0-\x20./\\:*?"<>|]', stem)


def test_csv_names_the_video_the_source_and_the_omitted_matches(tmp_path):
    segments = [Segment(n, n + 1, 0.9, quote=Quote("", "Exit", " 4"), peak=n + 0.25, source="ocr") for n in range(8)]
    export.write_csv(make_result(segments=segments, video="=a.mp4").truncate_segments(5), tmp_path / "a.csv")
    rows = read_rows(tmp_path / "a.csv")
    assert {(row["video"], row["match_count"]) for row in rows} == {("'=a.mp4", "8")}
    assert [rows[1][column] for column in ("source", "peak", "text")] == ["ocr", "1.25", "[Exit] 4"]
    assert (rows[5]["kind"], rows[5]["text"]) == ("omitted", "3 of the 8 matches are not listed.")


def test_interactions_keep_their_signs_in_json_and_csv(tmp_path):
    interactions = make_interactions(proposals=np.array([[2, 6, 0.5]]))
    for name in ("a.json", "a.csv"):
        export.write_interactions(interactions, tmp_path / name, video="a.mp4")
    assert json.loads((tmp_path / "a.json").read_bytes()) == interactions.to_dict() | {"video": "a.mp4"}
    rows = read_rows(tmp_path / "a.csv")

    def get_values(kind):
        return [float(row["value"]) for row in rows if row["kind"] == kind]

    assert get_values("word") == interactions.word_matrix.ravel().tolist()
    assert (get_values("curve"), get_values("word_value")) == (interactions.curve.tolist(), [0.25, 0.75])
    assert (get_values("proposal"), get_values("growth_threshold")) == ([0.5], [-5])
    with pytest.raises(InputError, match=r"\.json or \.csv"):
        export.write_interactions(interactions, tmp_path / "a.txt")
