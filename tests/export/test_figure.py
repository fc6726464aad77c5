import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.font_manager import fontManager
from PIL import Image

import vtg
from tests.export.results import (
    LONG_QUERY,
    find_extent,
    make_interactions,
    make_result,
    make_thumbnails,
    make_word_map,
    mask_color,
)
from vtg import export
from vtg.export import canvas, fonts, interaction_figure
from vtg.export.theme import LIGHT
from vtg.index import Index, compute_edges
from vtg.result import Lane, Quote, Result, Segment, Word
from vtg.video import Frame, write_video


@pytest.fixture
def draw_png(tmp_path, monkeypatch):
    monkeypatch.setattr(canvas, "FIGURE_DOTS_PER_INCH", 150)  # a quarter of the pixels

    def draw(result, frames=None, write=export.write_figure, **options):
        write(result, frames, tmp_path / "figure.png", **options)
        return np.asarray(Image.open(tmp_path / "figure.png"))

    return draw


@pytest.fixture
def draw_svg(tmp_path):
    def draw(subject, frames=None, write=export.write_figure, **options):
        write(subject, frames, tmp_path / "figure.svg", **options)
        return [element.text for element in ElementTree.parse(tmp_path / "figure.svg").findall(".//{*}text")]

    return draw


def get_moment_color(time):
    return "red" if 10 <= time < 20 else "green"


def measure_span(mask, pixels, duration, thickness):
    """Return the seconds of the time axis that `mask` covers."""
    left, right = find_extent(mask_color(pixels, LIGHT.well, 1), 50)
    return (find_extent(mask, thickness) - left) / (right - left) * duration


def test_the_segment_the_words_and_the_frame_are_drawn_at_the_moment(draw_png):
    result = make_result(moment=(10, 20))
    pixels = draw_png(result, make_thumbnails(get_moment_color))
    assert measure_span(mask_color(pixels, LIGHT.accent), pixels, 40, 18) == pytest.approx([10, 20], abs=0.2)
    assert measure_span(mask_color(pixels, LIGHT.heat[-1]), pixels, 40, 30) == pytest.approx([10, 20], abs=0.2)
    start, end = measure_span(mask_color(pixels, "red"), pixels, 40, 30)
    assert (start, end) == pytest.approx((10, 20), abs=3.5)  # to half a tile


@pytest.mark.parametrize("name", ["figure", "figure.jpg"])
def test_another_suffix_is_refused_and_leaves_no_file(tmp_path, name):
    with pytest.raises(vtg.InputError, match=r"ends in \.png or"):
        export.write_figure(make_result(), None, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_cells_change_at_the_edges_of_the_result(draw_png):
    edges = np.arange(0.0, 41, 2)
    edges[5] = 9.2
    pixels = draw_png(make_result(edges=edges.tolist()))
    assert measure_span(mask_color(pixels, LIGHT.heat[-1]), pixels, 40, 30) == pytest.approx([9.2, 20], abs=0.2)


def test_the_truth_and_other_models_share_the_time_axis(draw_png, draw_svg):
    others = [Result.from_dict({"query": "", "duration": 40, "segments": [[15, 32]], "model": "moment-detr"})]
    pixels = draw_png(make_result(), truth=[(4, 16)], others=others)
    black = mask_color(pixels, LIGHT.ink, 0)
    assert measure_span(black[black.sum(1) > 240], pixels, 40, 3) == pytest.approx([4, 16], abs=0.2)
    assert measure_span(mask_color(pixels, LIGHT.accent), pixels, 40, 18) == pytest.approx([10, 32], abs=0.2)
    texts = set(draw_svg(make_result(), truth=[(4, 16)], others=others))
    assert {"Ground truth", "0:04.0 – 0:16.0", "game", "moment-detr", "0:15.0 – 0:32.0 · 100%"} <= texts
    assert {"Ground truth", "none"} <= set(draw_svg(make_result(), truth=[]))


def test_a_close_up_never_hides_the_truth(draw_svg):
    result = make_result(duration=3600, moment=(2412, 2426))
    assert "40:20" in draw_svg(result, truth=[(2410, 2420)])
    assert "40:20" not in draw_svg(result, truth=[(100, 110)])


def test_any_lane_and_all_that_qualifies_the_answer_is_drawn(draw_svg):
    segment = Segment(10, 20, 0.3, ["bird"], ["red"], Quote("a ", "red bird", " sings"))
    lanes = [Lane("sound", "Birdsong", make_result().scores, [segment]), Lane("chapter", "Part 2", segments=[segment])]
    texts = draw_svg(
        make_result(score=0.3, segments=[segment], lanes=lanes, understood="red + bird", notes=["No names."])
    )
    assert {"Only partly found", "the words are said, bird seen, red not seen", "Said: a [red bird] sings"} <= set(
        texts
    )
    assert {"Birdsong", "Part 2", "Read as: red + bird", "No names."} <= set(texts)


@pytest.mark.parametrize(("segments", "headline"), [([], "Not in this video"), ([[3, 3]], "Found it")])
def test_the_least_result_is_drawn(draw_svg, segments, headline):
    assert headline in draw_svg(Result.from_dict({"query": "a dog", "duration": 9, "segments": segments}))


def test_a_long_arabic_name_keeps_its_beginning_and_runs_right_to_left(draw_svg):
    name = "كلب يركض في الحديقة الكبيرة مع صاحبه كل صباح قبل شروق الشمس"
    result = replace(make_result(), words=[Word(name, 1, make_result().scores)])
    [drawn] = [text for text in draw_svg(result) if "كلب" in text]
    assert drawn.startswith("\u202bكلب يركض") and drawn.endswith("…\u202c")


def test_a_weak_result_is_not_stretched_to_look_strong(draw_png):
    result = make_result(score=0.25)
    pixels = draw_png(result, make_thumbnails(lambda _: "green", size=(90, 160)))
    assert measure_span(mask_color(pixels, LIGHT.heat[1], 3), pixels, 40, 30) == pytest.approx([10, 20], abs=0.2)
    assert mask_color(pixels, LIGHT.heat[-1]).sum(0).max() < 15  # the legend alone


def test_one_sample_in_three_hours_stays_visible(draw_png):
    pixels = draw_png(make_result(duration=10_800, moment=(7000, 7002)), strictness=1.1)
    assert measure_span(mask_color(pixels, LIGHT.heat[-1]), pixels, 10_800, 30) == pytest.approx([7000, 7002], abs=30)


def test_the_verdict_follows_the_score_and_the_strictness(draw_svg):
    assert {"Found it", "0:10.0 – 0:20.0 · 60%", "dog"} <= set(draw_svg(make_result(score=0.6)))
    strict = draw_svg(make_result(score=0.6), strictness=0.8)
    assert {"Below your strictness", "model: game · strictness: 80%"} <= set(strict)
    assert strict == draw_svg(make_result(score=0.6).at_strictness(0.8))
    absent = draw_svg(make_result(score=0.2, warnings=["The file ends early."]))
    assert {"Not in this video", "nearest guess 0:10.0 – 0:20.0 · 20%", "The file ends early."} <= set(absent)


def test_a_long_query_in_a_long_video_gets_every_word_and_a_close_up(draw_svg):
    texts = draw_svg(make_result(LONG_QUERY, duration=3600, moment=(2412, 2426)))
    assert f"“{LONG_QUERY}”" in " ".join(texts)
    assert {"big", "yawns", "slowly", "10:00", "50:00", "40:10", "40:20"} <= set(texts)
    assert "the" not in texts


@pytest.mark.parametrize("query", ["dog " * 45, "W" * 150], ids=["many words", "one word"])
def test_no_text_leaves_the_page(draw_png, query):
    white = mask_color(draw_png(make_result(query, words=make_result(query).words[:2])), "white", 0)
    assert white[:, :10].all() and white[:, -10:].all() and white[:5].all() and white[-5:].all()


def test_a_query_stays_text(draw_svg):
    query = r"$\frac$ 5 & <b>größer</b> ]]> niño 一只狗"
    assert f"“{query}”" in draw_svg(make_result(query))
    assert "“a dog b”" in draw_svg(make_result("a\x00\x1b dog\n\u202e\ud800b"))


def test_another_font_draws_what_the_first_lacks(draw_png, caplog, recwarn):
    if not any("CJK" in font.name for font in fontManager.ttflist):
        pytest.skip("no Chinese font is installed")
    assert (draw_png(make_result("el niño größer 狗")) != draw_png(make_result("el niño größer 猫"))).any()
    assert not caplog.records and not recwarn


@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_letter_that_no_font_has_is_named(draw_png, caplog):
    draw_png(make_result("a dog \U0003fffd"))
    assert [record.getMessage()[:24] for record in caplog.records] == ["No installed font has \U0003fffd,"]


def test_a_font_installed_after_matplotlib_listed_them_is_found(monkeypatch):
    if not any("CJK" in font.name for font in fontManager.ttflist):
        pytest.skip("no Chinese font is installed")
    shipped = [font for font in fontManager.ttflist if font.fname.startswith(matplotlib.get_data_path())]
    monkeypatch.setattr(fontManager, "ttflist", shipped)
    fonts._register_new_fonts.cache_clear()
    assert len(fonts.select_families("鹿")[0]) == 2


@pytest.mark.parametrize("suffix", [".svg", ".PDF"])
def test_the_same_result_gives_the_same_file_in_any_thread_and_style(tmp_path, suffix):
    paths = [tmp_path / f"{n}{suffix}" for n in range(3)]
    export.write_figure(make_result(), (), paths[0])
    with matplotlib.rc_context({"text.usetex": True, "savefig.bbox": "tight"}), ThreadPoolExecutor() as pool:
        list(pool.map(lambda path: export.write_figure(make_result(), (), path), paths[1:]))
    assert paths[0].read_bytes().startswith((b"<?xml", b"%PDF"))
    assert paths[0].read_bytes() == paths[1].read_bytes() == paths[2].read_bytes()


@pytest.mark.parametrize("source", ["index", "pairs", "video"])
def test_frames_of_another_sampling_are_drawn_at_their_own_times(draw_png, tmp_path, source):
    times = np.arange(0.5, 40, 1)
    frames = make_thumbnails(get_moment_color, times)[::-1]
    if source == "video":
        images = (np.asarray(Image.new("RGB", (160, 90), get_moment_color(time))) for time in range(40))
        frames = write_video(itertools.starmap(Frame, enumerate(images)), tmp_path / "video.mp4")
    elif source == "index":
        thumbnails = tuple(jpeg for _, jpeg in reversed(frames))
        frames = Index(times, compute_edges(times, 40), np.ones((len(times), 1), np.float32), thumbnails=thumbnails)
    pixels = draw_png(make_result(), frames)
    assert measure_span(mask_color(pixels, "red"), pixels, 40, 30) == pytest.approx((10, 20), abs=3.5)


def test_the_frames_outline_a_word_only_while_it_is_seen(draw_png):
    frames = make_thumbnails(lambda _: "green")
    options = {"frame_times": [5, 15, 25, 35], "where": lambda _: {"dog": make_word_map()}}
    pixels = draw_png(make_result(), frames, **options)
    filmstrip = pixels[mask_color(pixels, "green").sum(1) > 500]
    outline = measure_span(mask_color(filmstrip, "#ffd45e", 60), pixels, 40, 3)
    assert outline == pytest.approx([16, 19], abs=0.5)  # in the tile from 10 s to 20 s
    quoted = make_result(segments=[Segment(10, 20, quote=Quote("", "dog", ""), source="ocr")])
    pixels = draw_png(quoted, frames, **options)
    assert not mask_color(pixels[mask_color(pixels, "green").sum(1) > 500], "#ffd45e", 20).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": lambda _: {"dog": [0.5]}}, "2-D array"),
        ({"frames": [b"jpeg"] * 20}, "no times. Give the index"),
        ({"frame_times": [41]}, "no frame at 41 s"),
        ({"frame_times": []}, "1 to 16 frames"),
    ],
)
def test_invalid_frames_or_maps_are_refused(draw_png, options, message):
    with pytest.raises(vtg.InputError, match=message):
        draw_png(make_result(), **{"frames": make_thumbnails(lambda _: "red")} | options)


def test_the_chosen_segment_is_headlined_and_shows_its_peak(draw_svg):
    result = make_result(segments=[Segment(10, 12, 0.9, peak=11), Segment(12, 14, 0.699, peak=13)])
    frames = make_thumbnails(get_moment_color, size=(320, 90))  # wide tiles, so that one holds both peaks
    assert "0:11.0" in draw_svg(result, frames)
    texts = set(draw_svg(result, frames, segment=result.segments[1]))
    assert {"Moment 2 of 2", "0:12.0 – 0:14.0 · 69%", "0:13.0"} <= texts and "0:11.0" not in texts


def test_exactly_the_listed_segments_are_drawn_and_all_are_counted(draw_svg):
    result = make_result(segments=[Segment(0, 9, 0.9), Segment(10, 19, 0.8), Segment(20, 29, 0.03)])
    assert not {"3%", "catches a frisbee"} & set(draw_svg(result))
    texts = set(draw_svg(result, listed=result.segments[::2]))
    assert {"Moment 1 of 2", "1 · 90%", "3%"} <= texts and "2 · 80%" not in texts


def test_a_compared_models_segment_is_headlined_with_its_name(draw_svg):
    other = replace(
        make_result(segments=[Segment(22, 30, 0.7, quote=Quote("", "Exit", ""), source="ocr")]), model="cca"
    )
    texts = set(draw_svg(make_result(), others=[other], segment=other.segments[0]))
    assert {"0:22.0 – 0:30.0 · 70% · cca", "On screen: [Exit]", "model: cca · strictness: 50%"} <= texts


def test_a_corrected_segment_has_no_score(draw_svg):
    assert "0:01.0 – 0:09.0 · Corrected" in draw_svg(make_result(segments=[Segment(1, 9, source="user")]))


def test_the_interaction_figure_links_each_word_to_its_positive_frames(draw_png):
    frames, write = make_thumbnails(lambda _: "blue"), export.write_interaction_figure
    pixels = draw_png(make_interactions(), frames, write, frame_times=[5, 15, 25, 35])
    line_mask = mask_color(pixels, interaction_figure.LINE_COLOR, 10)
    frame_top = np.flatnonzero(mask_color(pixels, "blue").any(1))[0]
    left, right = find_extent(mask_color(pixels, "blue"))
    line_ends = (np.flatnonzero(line_mask[frame_top - 3]) - left) / (right - left)
    assert set((4 * line_ends).astype(int)) == {0, 3}
    is_positive = mask_color(pixels, LIGHT.diverging[-1], 2)
    dog_row, *_, frisbee_row = is_positive[is_positive.sum(1) > 100]
    spans = [(find_extent(row[None]) - left) / (right - left) * 40 for row in (dog_row, frisbee_row)]
    assert np.ravel(spans) == pytest.approx([0, 10, 30, 40], abs=0.4)
    assert mask_color(pixels, LIGHT.diverging[1], 3).sum(1).max() > 300  # the negative values


def test_the_interaction_figure_names_its_game_and_shows_the_peak(draw_svg):
    frames, write = make_thumbnails(get_moment_color), export.write_interaction_figure
    texts = set(draw_svg(make_interactions(peak=39.0), frames, write, truth=[(30, 40)]))
    assert {"Banzhaf interaction: -0.02", "model: game · headers", "0:39.0", "Ground truth", "Eq. 8"} <= texts
    texts = set(draw_svg(make_interactions(model="cca", game_index=None), None, write, result=make_result()))
    assert {"cosine: -0.02", "model: cca", "Found it"} <= texts
