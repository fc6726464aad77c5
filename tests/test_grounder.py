"""The Python API, on the real backbone and the shipped weights. The example film has four known moments."""

import json
from dataclasses import replace

import numpy as np
import pytest

import vtg
from vtg.common.intervals import compute_iou
from vtg.index import Index
from vtg.models import MODEL_NAMES
from vtg.video import Frame, open_video, write_video
from vtg.video.example import MOMENTS, example_video

CHEETAH, EARTH, LION, TOWER = MOMENTS


@pytest.fixture(scope="module", params=MODEL_NAMES)
def each_model(request, grounder):
    return grounder.with_model(request.param)


@pytest.fixture(scope="module")
def stills():
    """A frame from the middle of each moment."""
    frames = sorted(open_video(example_video()), key=lambda frame: frame.time)
    return {moment: next(f.pixels for f in frames if f.time > moment.start + 2) for moment in MOMENTS}


def compute_overlap(segment, start, end):
    return compute_iou([segment.start, segment.end], [start, end])


def splice_moments(film, *moments):
    rows = np.concatenate([np.flatnonzero((film.times > m.start) & (film.times < m.end)) for m in moments])
    edges = np.cumsum([0, *np.diff(film.edges)[rows]])
    return Index(
        (edges[:-1] + edges[1:]) / 2, edges, film.features[rows], film.backbone, regions=film.regions.take(rows)
    )


def select_scores(moment, result, scores):
    return [score for time, score in zip(result.times, scores, strict=True) if moment.start < time < moment.end]


@pytest.mark.parametrize("moment", MOMENTS, ids=lambda moment: moment.query)
def test_each_moment_is_found(each_model, film, moment):
    result = each_model.ground(film, moment.query)
    assert result.found and compute_overlap(result.segments[0], moment.start, moment.end) > 0.7
    assert result.segments[1].score < 0.5


def test_what_is_not_there_is_not_found(each_model, film):
    result = each_model.ground(film, "a chef slices an onion")
    assert not result.found and result.segments
    assert max(max(word.scores) for word in result.words) < 0.5


def test_separate_occurrences_come_back_separately(each_model, film):
    result = each_model.ground(splice_moments(film, LION, EARTH, TOWER, LION, EARTH), LION.query)
    first, second = sorted(result.segments[:2], key=lambda segment: segment.start)
    assert compute_overlap(first, 0, 8) > 0.7 and compute_overlap(second, 22, 30) > 0.7
    assert min(first.score, second.score) > 0.5 > result.segments[2].score


@pytest.mark.parametrize("repeats", [1, 4, 30])
def test_a_clip_that_shows_the_event_throughout_comes_back_whole(each_model, film, repeats):
    index = splice_moments(film, *[EARTH] * repeats)
    assert compute_overlap(each_model.ground(index, EARTH.query).segments[0], 0, index.duration) > 0.9


def test_a_two_second_event_between_key_frames_is_found(grounder, stills, tmp_path):
    frames = (Frame(n / 5, stills[LION if 65 <= n < 75 else TOWER]) for n in range(200))
    write_video(frames, tmp_path / "still.mp4")
    result = grounder.ground(grounder.index(tmp_path / "still.mp4"), "a lion")
    assert result.found and compute_overlap(result.segments[0], 13, 15) > 0.5


def test_each_word_lights_up_where_it_is_seen(each_model, film):
    result = each_model.ground(film, "a lion, the tower and a guitar")
    words = {word.text: word for word in result.words}
    assert (
        min(select_scores(LION, result, words["lion"].scores))
        > 0.5
        > max(select_scores(TOWER, result, words["lion"].scores))
    )
    assert (
        min(select_scores(TOWER, result, words["tower"].scores))
        > 0.5
        > max(select_scores(LION, result, words["tower"].scores))
    )
    assert max(words["guitar"].scores) < 0.5
    assert words["the"].weight == 0 and sum(word.weight for word in result.words) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    "query", ["un león descansa sobre una roca", "Ein Löwe liegt auf einem Felsen.", "一只狮子趴在岩石上"]
)
def test_other_languages(each_model, film, query):
    result = each_model.ground(film, query)
    assert result.found and compute_overlap(result.segments[0], LION.start, LION.end) > 0.7
    assert len(result.words) > 2


@pytest.mark.parametrize(
    "typed", ["A LION Resting On A Rock!", "a lion  resting on\u00a0a rock.\r\n", "\ufeffａ lion resting on a rock"]
)
def test_case_spacing_and_punctuation_change_nothing(grounder, film, typed):
    result, clean = grounder.ground(film, typed), grounder.ground(film, LION.query)
    assert (result.query, result.segments, result.scores) == (typed, clean.segments, clean.scores)


@pytest.mark.parametrize(
    ("query", "reason"),
    [("", "no words"), (" ?! ", "no words"), ("lion " * 70, "71 tokens"), ("x" * 9000, "9,000 char")],
)
def test_a_query_is_refused_with_the_reason(grounder, film, query, reason):
    with pytest.raises(vtg.InputError, match=reason):
        grounder.ground(film, query)


def test_the_result_is_plain_ordered_and_repeatable(each_model, film):
    result = json.loads(json.dumps(each_model.ground(film, LION.query, top_k=4).to_dict(), allow_nan=False))
    rows = [result["scores"], *(row["scores"] for row in result["words"] + result["phrases"])]
    assert all(len(row) == len(result["times"]) and 0 <= min(row) <= max(row) <= 1 for row in rows)
    scores = [segment["score"] for segment in result["segments"]]
    assert scores == sorted(scores, reverse=True) and scores[0] == result["confidence"]
    fresh = replace(film)
    assert (
        each_model.ground(fresh, LION.query, top_k=2).to_dict()
        == each_model.ground(film, LION.query, 4).truncate_segments(2).to_dict()
    )


def test_the_papers_growth_rule_is_selectable(grounder, film):
    assert compute_overlap(grounder.ground(film, EARTH.query, rule="growth").segments[0], EARTH.start, EARTH.end) > 0.4


def test_frames_can_come_from_anywhere(grounder, stills):
    index = grounder.index((time, stills[TOWER if time < 6 else LION]) for time in range(1, 12, 2))
    assert index.duration == 12 and compute_overlap(grounder.ground(index, "a lion").segments[0], 6, 12) == 1
    with pytest.raises(vtg.InputError, match="no frames"):
        grounder.index([])


def test_a_decord_reader_can_be_indexed(grounder):
    reader = pytest.importorskip("decord").VideoReader(str(example_video()))
    assert compute_overlap(grounder.ground(grounder.index(reader), LION.query).segments[0], LION.start, LION.end) > 0.7


def test_the_match_count_includes_what_top_k_leaves_out(grounder, film):
    result = grounder.ground(splice_moments(film, *[LION, TOWER] * 8), "a lion", top_k=5)
    assert (len(result.segments), result.match_count) == (5, 8)


@pytest.fixture(scope="module")
def long_video(stills, tmp_path_factory):
    """Two minutes, too long for a dense index, with a lion from 61 to 64 s."""
    path = tmp_path_factory.mktemp("long") / "long.mp4"
    write_video((Frame(n / 2, stills[LION if 122 <= n < 128 else TOWER]) for n in range(240)), path)
    return path


def test_a_long_video_is_refined_around_its_peak(grounder, long_video):
    steps = list(grounder.find_moment_steps(grounder.open_video(long_video), "a lion"))
    assert "refinement" in [step.stage for step in steps] and [step.final for step in steps[-2:]] == [False, True]
    index, result = steps[-1].index, steps[-1].result
    assert result.video == "long.mp4" and result.found and compute_overlap(result.segments[0], 61, 64) > 0.8
    assert not index.coarse[index.sample_at(result.segments[0].peak)] and 5 < (~index.coarse).sum() <= 13


def test_a_final_result_does_not_depend_on_earlier_queries(grounder, long_video):
    expected = grounder.find_moments(long_video, "a lion", cache=False)
    sources = grounder.open_video(long_video)
    grounder.find_moments(sources, "a rock")
    assert grounder.find_moments(sources, "a lion") == expected


def test_without_refinement_only_the_coarse_pass_runs(grounder, long_video):
    *_, step = grounder.find_moment_steps(grounder.open_video(long_video, refine=False), "a guitar")
    assert step.index.coarse.all() and step.index.ocr is None
    assert step.result.notes == ["The on-screen text and the speech were not searched."]


def test_interactions_are_signed_and_peak_on_their_word(each_model, film):
    values = each_model.compute_interactions(film, "a lion near a tower")
    assert values.words == ["lion", "tower"] and values.word_matrix.shape == (2, len(values.times))
    for row, moment in zip(values.word_matrix, (LION, TOWER), strict=True):
        assert moment.start < values.times[row.argmax()] < moment.end
    assert values.growth_threshold < values.curve.max() and json.dumps(values.to_dict(), allow_nan=False)
    if each_model.name == "cca":
        assert len(values.proposals) and values.concepts
    else:
        exact = each_model.compute_interactions(film, "a lion near a tower", exact=True)
        assert values.word_matrix.min() < 0 and exact.exact and exact.frame_values.std() > 0
        assert np.corrcoef(values.word_matrix.ravel(), exact.word_matrix.ravel())[0, 1] > 0.9
