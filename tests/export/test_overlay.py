import re
from dataclasses import replace

import av
import numpy as np
import pytest

from tests.export.results import LONG_QUERY, find_extent, make_result, make_word_map, mask_color
from vtg import export
from vtg.export.canvas import Canvas
from vtg.export.overlay import build_painter
from vtg.export.scene import Scene
from vtg.export.text import compute_visual_order, is_right_to_left
from vtg.export.theme import DARK
from vtg.result import Result, Segment, Word
from vtg.video import Frame, write_video

GREEN, LIT = "#008000", "#ffd45e"


def make_green_frame(width, height):
    return np.full((height, width, 3), (0, 128, 0), np.uint8)


def paint_frame(result, width, height, time, where=None):
    painter = build_painter([Scene(result, result.segments)], result.segments[0], (width, height), where=where)
    return painter(Frame(time, make_green_frame(width, height)))


def test_the_playhead_moves_and_each_word_lights_in_its_turn(tmp_path):
    write_video((Frame(n / 15, make_green_frame(160, 90)) for n in range(60)), tmp_path / "in.mp4")
    words = [Word("dog", 0.5, [0, 1, 0, 0]), Word("frisbee", 0.5, [0, 0, 1, 0])]
    result = make_result(duration=4, moment=(1, 3), step=1, words=words)
    export.write_overlay(tmp_path / "in.mp4", result, result.segments[0], tmp_path / "out.mp4")

    with av.open(tmp_path / "out.mp4") as container:
        frames = [(frame.time + 1, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        assert container.duration / av.time_base == pytest.approx(2, abs=0.05)
    for time, pixels in frames[1::6]:
        image, panel = pixels[:480], pixels[480:]
        assert mask_color(image[:300], GREEN).all()
        first, last = find_extent(mask_color(image, LIT, 20), 5)
        assert last < 427 if time < 2 else first > 400
        start, end = find_extent(mask_color(panel, DARK.accent, 25), 12)
        playhead = panel.min(-1).sum(0).argmax()
        assert 1 + 2 * (playhead - start) / (end - start) == pytest.approx(time, abs=0.05)


def test_an_overlay_that_opens_on_a_cut_shows_neither_the_last_shot_nor_its_words(tmp_path):
    write_video((Frame(n / 30, make_green_frame(160, 90) * (n >= 10)) for n in range(20)), tmp_path / "in.mp4")
    result = make_result("dog", duration=2 / 3, moment=(0.333, 0.666), step=1 / 3, edges=[0, 1 / 3, 2 / 3])
    export.write_overlay(tmp_path / "in.mp4", result, result.segments[0], tmp_path / "out.mp4")
    with av.open(tmp_path / "out.mp4") as container:
        image = next(container.decode(video=0)).to_ndarray(format="rgb24")[:480]
    assert mask_color(image[:300], GREEN).all() and mask_color(image, LIT, 20).any()


def test_a_result_with_no_scores_shows_its_query_and_segment():
    pixels = paint_frame(Result.from_dict({"query": "a dog", "duration": 9, "segments": [[3, 6]]}), 854, 480, time=4)
    assert mask_color(pixels[:480], "#e6e8ef").any() and mask_color(pixels[480:], DARK.accent).sum(1).max() > 200


def test_a_word_is_outlined_where_it_is_seen_and_not_across_a_cut(tmp_path):
    write_video((Frame(n / 10, make_green_frame(90, 160)) for n in range(20)), tmp_path / "in.mp4")
    result, out = make_result(duration=2, moment=(0, 2), step=1), tmp_path / "out.mp4"
    export.write_overlay(
        tmp_path / "in.mp4",
        result,
        result.segments[0],
        out,
        where=lambda t: {"dog": make_word_map() * (t < 1), "cat": make_word_map() / 9},
    )
    with av.open(out) as container:
        images = {round(frame.time, 2): frame.to_ndarray(format="rgb24")[:600] for frame in container.decode(video=0)}
    drawn = ~mask_color(images[0.5], GREEN, 60)
    assert find_extent(drawn) == pytest.approx([0.6 * 480, 0.9 * 480], abs=12)
    assert find_extent(drawn.T) == pytest.approx([0.2 * 854, 0.5 * 854], abs=20)
    assert drawn[250:350, 330:390].sum() == 0  # the object itself is not covered
    assert mask_color(images[0.9], LIT, 40).sum() == 0 < mask_color(images[0.5], LIT, 40).sum()  # a stale map fades
    assert mask_color(images[1.0], GREEN, 12).all()


def test_a_tag_is_not_hidden_behind_the_words():
    along_the_bottom = np.pad(np.ones((1, 4), np.float32), ((15, 0), (6, 6)))
    pixels = paint_frame(make_result(), 854, 480, time=15, where=lambda _: {"dog": along_the_bottom})
    assert mask_color(pixels[:410], LIT, 0).sum() > 300


@pytest.mark.parametrize("size", [(1280, 720), (480, 854), (4, 854), (1000, 40)])
def test_any_shape_takes_a_long_query(size):
    pixels = paint_frame(make_result(LONG_QUERY), *size, time=15)
    assert pixels.shape[0] % 2 == pixels.shape[1] % 2 == 0
    assert pixels.shape[1] >= 480
    lit, image = mask_color(pixels, LIT, 0), mask_color(pixels, GREEN, 0)
    assert lit.any() and not lit[:, [0, -1]].any()
    if size[1] > 100:
        assert image.any(1).sum() > 0.6 * size[1]


def test_nothing_lights_when_nothing_is_found():
    assert not mask_color(paint_frame(make_result(score=0.2), 854, 480, time=15)[:480], LIT, 60).any()


def test_the_strongest_words_are_those_within_the_segment():
    words = [Word("sky", 0.5, [1, 0.1]), Word("bird", 0.2, [0, 0.8]), Word("tree", 0.3, [0, 0.4])]
    scene = Scene(make_result(duration=4, words=words))
    assert [(row.name, peak) for row, peak in scene.rank_words(Segment(2, 4))[:2]] == [("bird", 0.8), ("tree", 0.4)]


def test_words_of_a_right_to_left_query_run_that_way():
    words = [Word("كلب", 0.5, [1]), Word("يركض", 0.5, [0])]
    pixels = paint_frame(make_result("كلب يركض", duration=2, moment=(0, 2), words=words), 854, 480, time=1)
    assert find_extent(mask_color(pixels[:480], LIT, 0))[0] > pixels.shape[1] / 2


@pytest.mark.parametrize(
    ("duration", "span", "view"),
    [
        (60, (10, 11), (0, 30)),
        (140, (10, 20), (0, 140)),
        (3600, (100, 110), (80, 130)),
        (3600, (3598, 3600), (3570, 3600)),
    ],
)
def test_a_brief_segment_of_a_long_video_is_shown_close_up(duration, span, view):
    assert Scene(make_result(duration=duration)).choose_view(Segment(*span, 1)) == view


@pytest.mark.parametrize(
    ("query", "expected_order"),
    [("كلب مع iPhone Pro 15 هنا", [5, 2, 3, 4, 1, 0]), ("a sign مخرج طوارئ here", [0, 1, 3, 2, 4]), ("3 كلاب", [1, 0])],
)
def test_each_run_of_words_keeps_its_own_direction(query, expected_order):
    assert compute_visual_order(query.split(), right_to_left=is_right_to_left(query)) == expected_order


def test_the_overlay_draws_the_listed_segments_of_the_chosen_model(tmp_path, monkeypatch):
    write_video([Frame(0, make_green_frame(160, 90)), Frame(20, make_green_frame(160, 90))], tmp_path / "in.mp4")
    result = make_result(segments=[Segment(4 * n, 4 * n + 3, 0.9 - n / 100) for n in range(10)])
    other = replace(make_result(segments=[Segment(7, 7.1, 0.8)]), model="cca")
    texts = []
    monkeypatch.setattr(Canvas, "draw_text", lambda _, x, y, text, *args, **options: texts.append(text))
    listed = result.segments[:3] + other.segments
    export.write_overlay(tmp_path / "in.mp4", result, listed[-1], tmp_path / "out.mp4", listed=listed, others=[other])
    assert {"Found it", "0:07.0 – 0:07.1 · 80% · cca"} <= set(texts)
    assert [text for text in texts if re.fullmatch(r"\d+( · \d+%)?", text)] == ["3 · 88%", "2 · 89%", "1 · 90%"]
