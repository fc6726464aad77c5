import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vtg.errors import DataError
from vtg.labels.reading import make_file_finder, read_labels

DOG_AND_CAT = [(0, "a", "a dog runs", ((1.5, 4.0),)), (1, "a", "a cat, asleep", ((60.0, 65.5),))]
SENTENCES = ["a dog runs", " a cat, asleep"]
QVHIGHLIGHTS = [{"qid": n, "vid": v, "query": q, "relevant_windows": w} for n, v, q, w in DOG_AND_CAT]
FLAT = [(n, v, q, *window) for n, v, q, [window] in DOG_AND_CAT]
EGO4D = [{"query": q, "clip_start_sec": s, "clip_end_sec": e, "video_start_sec": 100} for *_, q, s, e in FLAT] + [{}]
FORMATS = {
    "charades": "a 1.5 4.0##a dog runs\n\na 60 65.5##a cat, asleep\n",
    "activitynet": json.dumps({"a": {"duration": 70, "timestamps": [[1.5, 4], [60, 65.5]], "sentences": SENTENCES}}),
    "tacos": json.dumps(
        {"a": {"fps": 10, "num_frames": 700, "timestamps": [[15, 40], [600, 655]], "sentences": SENTENCES}}, indent=1
    ),
    "qvhighlights": "\n".join(map(json.dumps, QVHIGHLIGHTS)),
    "json list": json.dumps(QVHIGHLIGHTS, indent=2),
    "plain keys": json.dumps([{"Video": v, "sentence": q, "start": s, "End (s)": e} for _, v, q, s, e in FLAT]),
    "typed times": json.dumps(
        [{"file": v, "text": q, "from": f"{s // 60:.0f}:{s % 60}", "to": e} for _, v, q, s, e in FLAT]
    ),
    "cpl": json.dumps([[v, 70, [s, e], q] for _, v, q, s, e in FLAT]),
    "tvr": "\n".join(json.dumps({"vid_name": v, "desc": q, "ts": [s, e], "desc_id": n}) for n, v, q, s, e in FLAT),
    "timechat": json.dumps(
        {"annotations": [{"image_id": v, "caption": q, "timestamp": [s, e], "id": n} for n, v, q, s, e in FLAT]}
    ),
    "lists by video": json.dumps({"a": [{"sentence": q, "segment": [s, e]} for _, _, q, s, e in FLAT]}),
    "keyed by query": json.dumps({n: {"video": v, "query": q, "window": [s, e]} for n, v, q, s, e in FLAT}),
    "charades-cd": json.dumps(
        {"a": {"video_duration": 70, "fps": 24, "timestamps": [[1.5, 4], [60, 65.5]], "sentences": SENTENCES}}
    ),
    "youcook2": json.dumps(
        {
            "database": {
                "a": {
                    "duration": 70,
                    "annotations": [{"id": 0, "segment": [s, e], "sentence": q} for *_, q, s, e in FLAT],
                }
            }
        }
    ),
    "ego4d": json.dumps({"videos": [{"clips": [{"clip_uid": "a", "annotations": [{"language_queries": EGO4D}]}]}]}),
    "csv": 'video,sentence,start,end\na,a dog runs,1.5,4\na,"a cat, asleep",60,65.5\n',
    "spreadsheet": "\ufeffLabels;;;\r\n;;;\r\nStart (s);END;Video;Query\r\n1,5;4;a;a dog runs\r\n;;;\r\n"
    "1:00;1:05,5; a ;a cat, asleep\r\n",
}


@pytest.fixture(scope="module")
def save_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("labels") / "labels"

    def write_text(text):
        path.write_bytes(text.encode())
        return path

    return write_text


def summarize_labels(labels):
    return [(label.qid, label.vid, label.query, label.windows) for label in labels]


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_labels(save_file, name):
    assert summarize_labels(read_labels(save_file(FORMATS[name]))) == DOG_AND_CAT


@pytest.mark.parametrize("name", ["tacos", "cpl", "charades-cd", "youcook2"])
def test_the_duration_is_read_under_each_of_its_names(save_file, name):
    assert read_labels(save_file(FORMATS[name]))[0].duration == 70


def test_a_duration_that_is_the_moments_own_is_not_the_videos(save_file):
    table = "video,query,start,end,duration\na,b,5,10,5\na,b,5,10,30\na,b,5,10,short"
    assert [label.duration for label in read_labels(save_file(table))] == [None, 30, None]
    assert (
        read_labels(save_file('{"vid": "a", "query": "b", "start": 5, "end": 10, "duration": 5}'))[0].duration is None
    )


def test_didemo_gives_the_parts_that_most_people_chose(save_file):
    record = {"video": "a.mp4", "description": "b", "times": [[1, 2], [0, 0], [1, 2], [1, 1]], "annotation_id": 7}
    assert summarize_labels(read_labels(save_file(json.dumps([record])))) == [(7, "a.mp4", "b", ((5, 15),))]


def test_vid_names_the_video_whatever_else_a_record_has(save_file):
    assert read_labels(save_file('{"video": "/data/clips/a.mp4", "vid": "a", "query": "b"}'))[0].vid == "a"


def test_other_columns_are_kept_as_text(save_file):
    assert read_labels(save_file("video,query,Kind\na,b,action"))[0].fields == {"kind": "action"}
    assert read_labels(save_file('{"vid": "a", "query": "b", "Level": 2, "tags": []}'))[0].fields == {"level": "2"}


def test_a_caption_list_gives_a_trimmed_label_per_caption(save_file):
    labels = read_labels(save_file('{"vid": "c", "duration": 9, "source": "film", "captions": ["one", "two"]}'))
    assert summarize_labels(labels) == [(0, "c", "one", ()), (1, "c", "two", ())]
    assert {(label.source, label.trimmed, label.duration) for label in labels} == {("film", True, 9)}


@pytest.mark.parametrize(
    "text",
    [
        '{"vid": "a", "query": "b"}',
        '{"vid": "a", "query": "b", "relevant_windows": []}',
        "video,query,start,end\na,b,,",
    ],
)
def test_windows_are_optional(save_file, text):
    [label] = read_labels(save_file(text))
    assert (label.windows, label.source, label.trimmed) == ((), "a", False)


def test_invalid_published_windows_are_kept_with_a_warning(save_file, caplog):
    text = '{"a": {"duration": 5, "timestamps": [[-0.01, 5.2], [4, 3]], "sentences": ["x", "y"]}}'
    assert [label.windows for label in read_labels(save_file(text))] == [((-0.01, 5.2),), ((4, 3),)]
    assert "labels video a sentence 2" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "video,query,start,end\na,b,5,2\na,,1,2\na,b,soon,2",
            "line 2: the end 2 .* line 3: the query .* line 4: .*soon",
        ),
        ("video,query,start,end\na,b,5,", "line 2: the end is empty"),
        ("video,query\na,a cat, asleep", "line 2: there are more cells than columns"),
        ("a 1 2##x\na 1##y", "line 2: this is not a Charades-STA line"),
        ('{"vid": "a", "query": "b"}\n\n{"vid": "a"}', "line 3: query is missing"),
        ('{"movie": "a", "query": "b"}', "video is missing; give it under one of the keys video, vid, video_id"),
        ('[{"vid": "a", "query": "b", "start": 5}]', "entry 1: the end is empty"),
        ('[["a", [5, 10], "b"]]', r"write \[video, duration, \[start, end\], sentence\]"),
        ('{"vid": "a", "query": "b"}\n{"vid": "a", "qu', "line 2: this is not JSON"),
        ('{"vid": "a", "query": "b", "relevant_windows": [[1, NaN]]}', "relevant_windows 1 2: nan should be a finite"),
        ('{"a": {"timestamps": [[1, 2]], "sentences": ["x", "y"]}}', "video a: 2 sentences have 1 timestamps"),
        ('# mine\n{"vid": "a", "query": "b"}', "line 1: this is not JSON"),
        ("qid,video,query\n7,a,b\n7,a,c", "line 3: qid 7 is used more than once"),
        ("video,query\n", "holds no labels"),
        ("", "holds no labels"),
        pytest.param("[" * 10**6, "nested too deeply", id="deep"),
        pytest.param('{"qid": ' + "1" * 5000 + "}", "too many digits", id="long qid"),
        pytest.param("video,query,start,end\na,b,1," + "9" * 5000 + ":00", "is too large", id="long time"),
        ('{"vid": "a", "query": "b", "duration": 1e-320}', "duration: .* greater than"),
        ('{"a": {"fps": 1e-320, "timestamps": [[1, 2]], "sentences": ["x"]}}', "fps: .* greater than"),
        ('{"videos": [{"clips": [{"clip_uid": "a"}]}]}', "resembles Ego4D's labels"),
    ],
)
def test_each_bad_row_is_named(save_file, text, message):
    with pytest.raises(DataError, match=message):
        read_labels(save_file(text))


def test_a_file_is_found_however_its_name_is_typed_but_never_guessed(tmp_path):
    for name in (
        "Cafe\u0301 one.MP4",
        "a.mp4",
        "a.avi",
        "a.npz",
        "cut_60.srt",
        "cut_60.mp4",
        "cut_60.0_90.0.npz",
        "Id.npz",
        "iD.npz",
    ):
        (tmp_path / name).touch()
    video, features = make_file_finder(tmp_path), make_file_finder(tmp_path, [".npz"])
    assert video("café\xa0one") == video("CAFÉ ONE.mp4") == tmp_path / "Cafe\u0301 one.MP4"
    assert [features(vid).name for vid in ("a.mp4", "cut_60.0_90.0", "iD")] == ["a.npz", "cut_60.0_90.0.npz", "iD.npz"]
    assert video("cut_60").name == "cut_60.mp4"
    with pytest.raises(DataError, match=r"a could be a\.avi or a\.mp4"):
        video("a")
    for vid in ("cut_60.25", "x" * 999):
        with pytest.raises(DataError, match="is not in the directory"):
            video(vid)


@pytest.mark.parametrize("vid", ["day1/a.mp4", "day1\\a.mp4", ".\\day1\\A"])
def test_a_file_in_a_subdirectory_is_found_with_either_separator(tmp_path, vid):
    (tmp_path / "day1").mkdir()
    for name in ("a.mp4", "day1/a.mp4", "day1/a.npz"):
        (tmp_path / name).touch()
    assert make_file_finder(tmp_path)(vid) == tmp_path / "day1/a.mp4"
    assert make_file_finder(tmp_path, [".npz"])(vid) == tmp_path / "day1/a.npz"


@pytest.mark.parametrize("names", [["features.hdf5"], ["a.pkl", "b.npz"]])
def test_an_unsupported_feature_file_is_named_with_the_remedy(tmp_path, names):
    for name in names:
        (tmp_path / name).touch()
    with pytest.raises(DataError, match=f"{names[0]} is not a supported feature file.* as .npz"):
        make_file_finder(tmp_path, [".npz"])("a.mp4")


cells = st.text(st.characters(categories=["L", "N", "P", "S"], include_characters=" \n"), min_size=1).map(str.strip)
cells = cells.filter(lambda cell: cell and not cell.startswith("'"))  # which marks a formula as text
rows = st.tuples(cells, cells, st.integers(0, 10**6), st.integers(1, 10**4))


@given(
    st.lists(rows, min_size=1, max_size=5), st.sampled_from([",.", ";,", "\t.", ";."]), st.sampled_from(["\n", "\r\n"])
)
def test_any_table_that_a_spreadsheet_saves_is_read_back(save_file, table, marks, newline):
    text, (delimiter, decimal) = io.StringIO(), marks
    writer = csv.writer(text, delimiter=delimiter, lineterminator=newline)
    writer.writerow(["Video", "Sentence", "Start", "End"])
    expected = []
    for n, (video, query, start, length) in enumerate(table):
        window = (start / 100, (start + length) / 100)
        writer.writerow([video, query, *(str(time).replace(".", decimal) for time in window)])
        expected.append((n, video, query, (window,)))
    assert summarize_labels(read_labels(save_file(text.getvalue()))) == expected


@given(st.sampled_from(sorted(FORMATS.values())), st.integers(0, 200), st.integers(0, 5), st.text(max_size=3))
def test_a_damaged_file_is_read_or_refused_in_one_line(save_file, text, at, cut, junk):
    try:
        labels = read_labels(save_file(text[:at] + junk + text[at + cut :]))
    except DataError as error:
        assert str(error).startswith("labels") and "\n" not in str(error)
    else:
        assert all(label.vid and label.query for label in labels)


def test_an_absent_label_differs_from_one_with_no_times(tmp_path):
    (tmp_path / "table").write_text("video,query,start,end\na,b,Not in the video,\na,c,absent,absent\na,d,,\na,e,1,2")
    assert [label.absent for label in read_labels(tmp_path / "table")] == [True, True, False, False]
    (tmp_path / "lines").write_text('{"vid": "a", "query": "b", "relevant_windows": []}\n{"vid": "a", "query": "c"}')
    assert [label.absent for label in read_labels(tmp_path / "lines")] == [True, False]
