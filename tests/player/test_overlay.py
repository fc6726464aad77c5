"""What the player draws over the video, and on the cards."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.player.driver import make_result
from tests.player.samples import get_corner_maps
from vtg.common.intervals import format_time
from vtg.export.wording import format_percent
from vtg.ui import assets
from vtg.ui.scene import pack_maps

WORDS = {"red": [1, 1, 0], "blue": [1, 0, 0]}
MAPS = [pack_maps(get_corner_maps(time)) for time in (2, 6, 10)]


def show_corners(player, **fields):
    player.show_result(make_result([(0, 4, 0.9)], WORDS, **fields), maps=MAPS)
    return [player.find(f".map:has-text('{word}') svg") for word in WORDS]


def test_an_outline_fades_away_from_its_sample_unless_the_next_sample_has_it_too(player):
    red, blue = show_corners(player)
    expect(player.find(".vtg-overlay .lit")).to_have_text(["red", "blue"])
    expect(blue).to_have_css("opacity", "1")
    player.seek_to(2.5)
    expect(blue).to_have_css("opacity", "0")
    expect(red).to_have_css("opacity", "1")
    player.seek_to(7)
    expect(red).to_have_css("opacity", "0")
    player.seek_to(11)
    expect(player.find(".map")).to_have_count(0)


def test_a_word_that_is_not_highlighted_has_no_outline(player):
    player.show_result(make_result([(0, 4, 0.9)], WORDS | {"blue": [0.4, 0, 0]}), maps=MAPS)
    expect(player.find(".tag")).to_have_text(["red"])


def test_a_static_outline_stays_until_a_cut(player):
    red, _ = show_corners(player, edges=[0, 4, 7.5, 12])
    player.seek_to(7)
    expect(red).to_have_css("opacity", "1")


def test_a_focused_word_isolates_its_outline_until_the_next_query(player):
    red, blue = show_corners(player)
    player.page.get_by_label("Go to where “blue” is strongest").focus()
    expect(red).to_have_css("opacity", "0")
    expect(blue).to_have_css("opacity", "1")
    player.page.evaluate("document.activeElement.blur()")
    show_corners(player, query="another")
    expect(red).to_have_css("opacity", "1")
    player.find(".vtg-overlay .word", has_text="blue").hover()
    expect(red).to_have_css("opacity", "0")


def test_outlines_stay_off_after_a_reload(player):
    show_corners(player)
    player.click_button("Outline where words are seen")
    expect(player.find(".maps")).to_be_hidden()
    player.page.reload()
    show_corners(player)
    expect(player.find(".maps")).to_be_hidden()
    player.click_button("Outline where words are seen")
    expect(player.find(".map .tag")).to_have_text(["red", "blue"])


def test_tags_avoid_each_other_and_other_objects_and_lie_above_the_outlines(player):
    animal, ground = np.zeros((2, 14, 14))
    animal[3:8, 5:9], ground[6:11, 1:13] = 1, 1
    maps = pack_maps({"animal": animal, "running": animal, "ground": ground})
    player.show_result(make_result(words={word: [1, 1, 1] for word in maps}), maps=[maps] * 3)
    expect(player.find(".tag")).to_have_count(3)
    boxes = player.find(".tag, .map:first-child path").evaluate_all("all => all.map(e => e.getBoundingClientRect())")
    animal_outline, *tags = boxes

    def is_overlapping(a, b):
        return all(a[near] < b[far] and b[near] < a[far] for near, far in (("left", "right"), ("top", "bottom")))

    assert not any(is_overlapping(tags[index], tags[index - 1]) for index in range(3))
    assert not is_overlapping(tags[2], animal_outline)
    expect(player.find(".map").first).to_have_css("display", "contents")
    expect(player.find(".tag").first).to_have_css("z-index", "1")


def test_on_screen_text_is_quoted_and_boxed_within_its_segment(player):
    quote = {"before": "Error: ", "match": "disk full", "after": "."}
    segment = {"start": 4, "end": 8, "peak": 5, "source": "ocr", "quote": quote, "boxes": [[0.1, 0.2, 0.6, 0.3]]}
    player.show_result(make_result([segment], {}, query="disk full"))
    expect(player.find(".card")).to_contain_text("On screen")
    expect(player.find(".card mark")).to_have_text("disk full")
    box, picture = player.find(".box").bounding_box(), player.find(".maps-picture").bounding_box()
    assert (box["x"] - picture["x"]) / picture["width"] == pytest.approx(0.1, abs=0.01)
    assert box["height"] / picture["height"] == pytest.approx(0.1, abs=0.01)
    for peak, time, expected_count in (5, 7, 0), (6, 7, 1), (6, 9, 0):  # a peak at the midpoint marks static text
        player.show_result(make_result([segment | {"peak": peak}], {}, query="disk full"))
        player.seek_to(time)
        expect(player.find(".box")).to_have_count(expected_count)


def test_a_matched_subtitle_is_not_covered_by_words_or_outlines(player):
    quote = {"before": "", "match": "red", "after": ""}
    segment = {"start": 0, "end": 4, "source": "ocr", "quote": quote, "boxes": [[0.2, 0.85, 0.8, 0.95]]}
    player.show_result(make_result([segment], WORDS), maps=MAPS)
    words = player.find(".vtg-overlay").bounding_box()
    assert words["y"] + words["height"] < player.find(".box").bounding_box()["y"]
    expect(player.find(".contours")).to_have_attribute("hidden", "")


def test_a_card_shows_the_peak_frame_from_within_its_segment(player):
    frames = [{"time": time, "url": f"data:,{time}"} for time in (3.9, 5, 7)]
    player.show_result(make_result([{"start": 4, "end": 8, "peak": 4.1}]), frames=frames)
    expect(player.find(".card img")).to_have_attribute("src", "data:,5")
    assert player.get_time() == pytest.approx(4.1)


def test_latin_words_in_an_arabic_query_keep_their_order(player):
    player.show_result(make_result(words={word: [0, 1, 0] for word in ("شعار", "New", "York", "هنا")}))
    lefts = player.find(".vtg-overlay .word").evaluate_all("all => all.map(e => e.getBoundingClientRect().left)")
    assert np.argsort(lefts).tolist() == [3, 1, 2, 0]


def test_phrase_rows_are_shown_on_request(player):
    player.show_result(make_result(words=WORDS, phrases=[{"text": "red blue", "scores": [1, 0, 0]}]))
    expect(player.find(".row.phrase")).to_have_count(0)
    player.click_button("Show phrases")
    expect(player.find(".row.phrase")).to_have_count(1)


def test_a_missing_video_leaves_still_frames(player):
    player.page.evaluate("showScene", {"url": "missing.mp4", "duration": 12})
    expect(player.find(".notice")).to_contain_text("could not be loaded")
    expect(player.find(".still")).to_be_visible()
    player.page.problems[:] = [problem for problem in player.page.problems if "missing.mp4" not in problem]


def test_javascript_formats_agree_with_python(player):
    values = [0, 0.29, 0.0059996, 0.359999, 1, *np.random.default_rng(0).uniform(0, 1, 200).tolist()]
    source = (assets.STATIC / "player/format.js").read_text(encoding="utf-8")
    script = """async ([source, values]) => {
        const { formatPercent, formatTime } = await import(`data:text/javascript,${encodeURIComponent(source)}`);
        return values.map((value) => [formatPercent(value), formatTime(value * 10000, true)]);
    }"""
    expected = [[format_percent(value), format_time(value * 10000)] for value in values]
    assert player.page.evaluate(script, [source, values]) == expected
