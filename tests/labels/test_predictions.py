import json

import pytest

from vtg.errors import DataError
from vtg.labels.comparison import Comparison
from vtg.labels.predictions import read_predictions
from vtg.labels.reading import Label

LABELS = [
    Label(0, "a.mp4", "a dog runs", duration=30),
    Label(1, "b", "a dog runs"),
    Label(2, "b", "a cat", location="L3"),
]


@pytest.fixture
def read_lines(tmp_path):
    def read_lines(*lines):
        (tmp_path / "p.jsonl").write_text("\n".join(map(json.dumps, lines)))
        return read_predictions(tmp_path / "p.jsonl", LABELS)

    return read_lines


def test_a_qid_may_be_text_and_windows_are_ranked_by_score(read_lines):
    predictions = read_lines({"qid": "1", "pred_relevant_windows": [[3, 4, 0.2], [1, 2, 0.4]]})
    assert predictions[1].windows == [(1, 2, 0.4), (3, 4, 0.2)]
    assert (predictions[1].found, predictions[1].confidence) == (True, 0.4)


def test_a_qid_that_a_data_frame_made_a_decimal_is_the_same(read_lines):
    assert list(read_lines({"qid": 2.0, "pred_relevant_windows": []})) == [2]


def test_windows_without_scores_keep_their_order_and_give_no_confidence(read_lines):
    [prediction] = read_lines({"qid": 0, "pred_relevant_windows": [[5, 6], [1, 2]]}).values()
    assert [window[0] for window in prediction.windows] == [5, 1] and prediction.confidence is None


def test_no_windows_or_found_false_is_a_refusal(read_lines):
    predictions = read_lines(
        {"qid": 0, "pred_relevant_windows": []}, {"qid": 1, "found": False, "pred_relevant_windows": [[1, 2]]}
    )
    assert [prediction.found for prediction in predictions.values()] == [False, False]


def test_logits_and_windows_past_the_ends_are_scored_as_given_and_drawn_in_range(read_lines):
    [prediction] = read_lines({"qid": 0, "pred_relevant_windows": [[-1, 35, 0], [40, 50, -900]]}).values()
    assert prediction.windows[0] == (-1, 35, 0)
    result = prediction.to_result("a dog runs", 30, "mine")
    assert [(each.start, each.end, each.score) for each in result.segments] == [(0, 30, 0.5)]
    assert "sigmoid" in result.notes[0]


def test_a_whole_result_keeps_its_rows_and_takes_what_it_lacks_from_its_label(read_lines):
    line = {"qid": 0, "segments": [[1, 2, 0.9]], "times": [1, 2], "words": [{"text": "dog", "scores": [0.8, 0.1]}]}
    prediction = read_lines(line)[0]
    assert prediction.windows == [(1, 2, 0.9)]
    assert (prediction.whole.query, prediction.whole.duration, prediction.whole.words[0].scores) == (
        "a dog runs",
        30,
        [0.8, 0.1],
    )


def test_a_line_without_a_qid_is_matched_by_its_sentence_and_video(read_lines):
    empty = {"pred_relevant_windows": []}
    assert list(read_lines({"query": "A cat."} | empty, {"query": "a dog runs", "vid": "a"} | empty)) == [2, 0]


def test_one_sentence_over_many_videos_is_matched_whatever_their_extensions(tmp_path):
    labels = [Label(n, f"clip_{n // 2}.{n % 2}", "a fight") for n in range(2000)]
    lines = [{"vid": f"{each.vid}.MP4", "query": "a fight", "pred_relevant_windows": []} for each in labels[::-1]]
    (tmp_path / "p.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert list(read_predictions(tmp_path / "p.jsonl", labels)) == list(range(2000))[::-1]


def test_the_segment_that_a_whole_result_puts_first_is_the_one_that_is_scored(read_lines):
    predictions = read_lines({"qid": 0, "confidence": 0.6, "segments": [[1, 2, 0.6], [5, 6, 0.9]]})
    comparison = Comparison([Label(0, "a", "a dog runs", ((1, 2),))], {"mine": predictions})
    assert comparison.compute_averages()["mine"]["R1@0.5"] == 100


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ({"qid": 2, "query": "a dog runs", "pred_relevant_windows": []}, "qid 2 is another sentence in L3"),
        ({"qid": 0, "vid": "b", "pred_relevant_windows": []}, "qid 0 is for the video b, but a.mp4"),
        ({"qid": 0, "video": "a.avi", "segments": []}, "qid 0 is for the video a.avi"),
        ({"qid": 0, "pred_relevant_windows": [[0, 1e308]]}, "too large for a time"),
        ({"qid": 0, "duration": 1e-320, "pred_relevant_windows": []}, "duration: .* greater than"),
        ({"doc_id": 0, "filtered_resps": ["4 to 8"]}, "no windows under the keys .*filtered_resps"),
        ({"query": "a dog runs", "pred_relevant_windows": []}, "qid is missing, and 2 labels have"),
        ({"qid": 0, "answer": [1, 2]}, "give pred_relevant_windows, or a whole result"),
        ({"qid": 0, "segments": [[1, 2, 7]]}, "7 is not between 0 and 1"),
    ],
)
def test_a_line_that_cannot_be_used_is_named(read_lines, line, message):
    with pytest.raises(DataError, match=f"p.jsonl line 1: .*{message}"):
        read_lines(line)


@pytest.mark.parametrize("vid", ["a", "A.MP4", "/data/videos/a.mp4", "videos\\a", "v_a"])
def test_a_video_may_be_named_with_or_without_its_extension_and_directory(read_lines, vid):
    assert list(read_lines({"qid": 0, "vid": vid, "pred_relevant_windows": []})) == [0]


def test_timechat_predictions_are_read(read_lines):
    predictions = read_lines({"0": {"timestamp": [[10.0, 20.0]], "query": "a dog runs", "vid": "a.mp4"}})
    assert predictions[0].windows == [(10, 20, 0)]


@pytest.mark.parametrize(
    ("reply", "windows"),
    [
        ("From 4.0 to 8.5 seconds.", [(4, 8.5, 0)]),
        ("The event 'person 2 runs' happens in the 24.3 - 30.4 seconds", [(24.3, 30.4, 0)]),
        ("It starts at 0:04 and ends at 1:05.5.", [(4, 65.5, 0)]),
        ("[4, 8]", [(4, 8, 0)]),
        ("between 4s and 8s", [(4, 8, 0)]),
        ("I cannot tell.", []),
    ],
)
def test_lmms_eval_replies_are_parsed(read_lines, caplog, reply, windows):
    predictions = read_lines({"a.mp4>>>a dog runs>>>[4.0, 8.0]": reply, "a.mp4>>>a dog runs>>>[9.0, 12.0]": reply})
    assert predictions[0].windows == windows and ("name no window" in caplog.text) == (not windows)
