"""The Method and Transcript tabs."""

from functools import partial

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.player.samples import TRANSCRIPT, make_interactions
from vtg.result import Concept
from vtg.ui.panels import build_method, build_transcript

READ_PIXEL = """(canvas, [x, y]) =>
    [...canvas.getContext("2d").getImageData(x * canvas.width, y * canvas.height, 1, 1).data]"""


def test_the_method_tab_is_fetched_on_opening_and_draws_signed_values(player):
    replies = {"false": build_method(make_interactions), "true": build_method(make_interactions, with_exact=True)}
    player.show_result(method=replies)
    assert player.get_events("method") == []
    player.click_button("Method")
    expect(player.find(".summary")).to_contain_text(
        "the headers, 2.0 ms. Lower stripes: the exact game, 40 ms. Correlation of their word matrices: 0.99"
    )
    expect(player.find(".rows")).to_contain_text("peak at 0:02.0 (dot), growth threshold +0.66")
    expect(player.find(".interaction .name")).to_have_text(
        ["Eq. 8 alone", "red+0.50", "green−0.25", "1. red green", "Whole sentence", "Self-modal value"]
    )
    canvas = player.page.get_by_label("red over time")
    positive, zero, negative = (canvas.evaluate(READ_PIXEL, [x, 0.25]) for x in (0.1, 0.5, 0.9))
    assert positive[0] - positive[2] > 100 and negative[2] - negative[0] > 100 and min(zero) > 230
    player.move_pointer(10, ".interaction:has-text('green')")
    expect(player.find(".tip b")).to_have_text("−0.000012 / −0.000025")
    player.click_button("Words")
    player.click_button("Method")
    assert player.get_events("method") == [False, True]


def test_the_method_tab_shows_the_concepts_and_proposals_of_cca(player):
    proposals = np.array([[0, 4, 0.01], [4, 8, 0], [8, 12, 0], [0, 12, 0]])
    fields = {"model": "cca", "game_index": None, "concepts": [Concept("colour", 0.4)], "proposals": proposals}
    player.show_result(method={"false": build_method(partial(make_interactions, **fields))})
    player.click_button("Method")
    expect(player.find(".concept")).to_have_text("colour 40%")
    expect(player.find(".rows")).not_to_contain_text("Eq.")
    likely, unlikely = (player.find(".proposals canvas").evaluate(READ_PIXEL, [x, 0.98]) for x in (0.1, 0.9))
    assert likely[2] < 50 and unlikely[2] > 200


def test_a_failed_request_is_reported(player):
    player.show_result(method={})
    player.click_button("Method")
    expect(player.find(".summary")).to_contain_text("not available")


def test_the_transcript_seeks_on_a_click_and_downloads_as_srt(player):
    data = build_transcript(TRANSCRIPT)
    player.show_result(transcript={"false": data})
    player.click_button("Transcript")
    expect(player.find(".line[aria-current]")).to_contain_text("Red first.")
    player.page.get_by_text("Then blue.").click()
    expect(player.find(".line[aria-current]")).to_contain_text("Then blue.")
    assert player.get_time() == pytest.approx(8.5)
    with player.page.expect_download() as download:
        player.click_button("Download SRT")
    assert (download.value.suggested_filename, download.value.path().read_text()) == ("a.srt", data["srt"])
