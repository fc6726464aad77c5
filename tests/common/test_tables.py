import csv

import pytest

from vtg.common.tables import read_rows, read_text, write_csv
from vtg.errors import DataError, StorageError


def parse_start(table):
    return read_rows(table, "t.csv")[0][1].parse_seconds("start")


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [("65", 65), ("65.3", 65.3), ("65,3", 65.3), ("1:05.3", 65.3), ("1:01:05", 3665), ("65 s", 65), (",5", 0.5)],
)
def test_times_are_read_as_people_write_them(cell, seconds):
    assert parse_start(f"video;query;start\na;b;{cell}") == pytest.approx(seconds)


@pytest.mark.parametrize("cell", ["1,200.5", "1.200,5", "1\xa0200,5", "１２００．５"])
def test_unambiguous_thousands_separators_are_dropped(cell):
    assert parse_start(f"video;query;start\na;b;{cell}") == 1200.5


@pytest.mark.parametrize("title", ["Start (s)", "start_sec", "Start time [mm:ss]", "Start in seconds"])
def test_a_title_may_name_its_unit_and_a_time_may_have_an_exponent(title):
    assert parse_start(f"video,query,{title}\na,b,1.2E+01") == 12


def test_three_decimals_follow_the_rest_of_the_file():
    assert parse_start("video,query,start\na,b,12.667") == 12.667
    assert parse_start("video;query;start\na;b;12,667") == 12.667
    assert parse_start("video;query;start;end\na;b;12.667;20.5") == 12.667


@pytest.mark.parametrize("table", ['video,query,start\na,b,"1,234"', "video;query;start;end\na;b;1.234;1300,5"])
def test_a_mark_that_may_be_thousands_is_not_guessed(table):
    with pytest.raises(DataError, match="decimal or thousands"):
        parse_start(table)


def test_rows_keep_their_line_numbers_past_titles_gaps_and_line_breaks():
    rows = read_rows('My videos\n\nVideo,Sentence\na,"two\nlines"\n,\nb,c\n', "t.csv")
    assert [(location, row.get_text("query")) for location, row in rows] == [
        ("t.csv line 4", "two\nlines"),
        ("t.csv line 7", "c"),
    ]


def test_the_earlier_alias_wins_among_two_titles():
    [(_, row)] = read_rows("description,file,video,query\n1,2,3,4", "t.csv")
    assert (row.get_text("video"), row.get_text("query")) == ("3", "4")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("video,query,start,end\na,b,00:05:00,01:10:00\na,c,01:10:00,02:00:00", "takes m:ss for h:mm"),
        ("a.mp4,a dog runs", "no header row"),
        ("video,query,Query\na,b,c", "line 1: there are two query columns"),
        ('video,query\na,"a dog\nb,a cat', "line 2: a quote is not closed"),
    ],
)
def test_a_table_that_cannot_be_split_names_the_cause(table, message):
    with pytest.raises(DataError, match=message):
        read_rows(table, "t.csv")


def test_other_encodings_and_missing_files_are_refused_by_name(tmp_path):
    (tmp_path / "old.csv").write_text("video,query\na,café", encoding="cp1252")
    with pytest.raises(DataError, match=r"^old.csv is not UTF-8.*CSV UTF-8"):
        read_text(tmp_path / "old.csv")
    with pytest.raises(DataError, match=r"^none.csv cannot be read"):
        read_text(tmp_path / "none.csv")


def test_written_text_is_never_a_formula(tmp_path):
    write_csv(tmp_path / "out.csv", ["=a", "b"], [["=1+1", -1.5], [" @x", 'é, "so"\nthen']])
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [["'=a", "b"], ["'=1+1", "-1.5"], ["' @x", 'é, "so"\nthen']]
    with pytest.raises(StorageError, match="could not be written"):
        write_csv(tmp_path / "out.csv" / "out.csv", ["a"], [])


def test_what_was_written_is_read_back_without_its_apostrophe(tmp_path):
    write_csv(tmp_path / "out.csv", ["video", "query"], [["-x7Yz.mp4", "'tis a dog"]])
    [(_, row)] = read_rows(read_text(tmp_path / "out.csv"), "out.csv")
    assert (row.get_text("video"), row.get_text("query")) == ("-x7Yz.mp4", "'tis a dog")
