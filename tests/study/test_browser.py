import re
import time
from contextlib import contextmanager
from math import radians, tan
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.browser import PHONE, dispatch_touch
from tests.study.scripted import answer_randomly, take_study
from tests.study.stand_ins import Prolific, serve_http
from tests.ui.proxy import TcpProxy
from vtg.common.intervals import compute_iou
from vtg.study import server
from vtg.study.build import build_study
from vtg.study.session import Session
from vtg.study.store import read_answers


@pytest.fixture
def session(study, edit_settings):
    edit_settings("", 'completion.url = "https://app.prolific.com/submissions/complete?cc=C0DE"')
    return Session(study)


@contextmanager
def serve_session(session):
    page, url = server.start_server(session)
    try:
        yield url
    finally:
        page.close()


@pytest.fixture
def url(session):
    with serve_session(session) as url:
        yield url


def wait_for_step(page, position):
    expect(page.locator(".vtg-study")).to_have_attribute("data-position", str(position))
    return page.locator(".vtg-study").get_attribute("data-kind")


def drag_mark(page, first, last):
    page.locator(".stage.playable").wait_for()  # which gives the picture its shape
    page.locator(".row.marking").scroll_into_view_if_needed()
    box = page.locator(".row.marking .track").bounding_box()
    page.mouse.move(box["x"] + first * box["width"], box["y"] + 5)
    page.mouse.down()
    page.mouse.move(box["x"] + last * box["width"], box["y"] + 5, steps=3)
    page.mouse.up()


def read_only_participant(study):
    [answers] = read_answers(study).by_participant.values()
    return answers


def test_a_whole_study_with_a_reload_in_the_middle(study, url, visit):
    page = visit(f"{url}?PROLIFIC_PID=scripted-5f3a")
    expect(page.locator(".statement")).to_have_text("Do you agree? <img src=x onerror=alert(1)>")
    page.get_by_role("button", name="I agree").dblclick()
    assert wait_for_step(page, 1) == "instructions"
    page.get_by_role("button", name="Start").click()

    for position in range(2, 25):
        kind, query = wait_for_step(page, position), page.locator(".prompt h2").inner_text()
        assert not re.search("oracle|chance", page.content())
        expect(page.locator(".primary")).to_be_disabled()
        if position == 12:
            page.reload()
            assert (wait_for_step(page, position), page.locator(".prompt h2").inner_text()) == (kind, query)
        if position == 17:
            page.get_by_role("button", name="Play", exact=True).first.click()
            page.wait_for_function(
                "v => !v.paused && v.played.length && v.played.end(0) > v.played.start(0) + 0.5",
                arg=page.locator("video").first.element_handle(),
            )
        if asked := re.search("choose “(.+)”", query):
            page.get_by_role("radio", name=asked[1]).check()
        elif kind == "mark":
            drag_mark(page, 0.25, 0.5)
        else:
            page.get_by_role("radio", name="Good" if kind == "rate" else "B is better").check()
        page.locator(".primary").click()

    page.get_by_role("textbox").fill("Fine, thanks")
    page.get_by_role("button", name="Finish").click()
    expect(page.locator(".code")).to_have_text("C0DE")
    expect(page.get_by_role("link", name="Submit the code")).to_have_attribute("href", re.compile("cc=C0DE"))
    answers = read_only_participant(study)
    assert [answer.position for answer in answers] == list(range(26))
    assert answers[3].response.span == pytest.approx((7, 14), abs=0.2)
    assert answers[17].response.playback[0].played_seconds > 0.3 and answers[17].response.seconds > 0.3
    assert [answer.response.choice == answer.step.expected for answer in answers if answer.step.expected] == [
        True,
        True,
    ]
    assert answers[-1].response.text == "Fine, thanks"


def test_on_a_phone_with_no_id_a_failed_write_and_a_second_tab_lose_and_repeat_nothing(study, url, visit):
    page = visit(f"{url}?PROLIFIC_PID={{{{%25PROLIFIC_PID%25}}}}", viewport=PHONE)
    (study / "answers").rmdir()
    (study / "answers").write_text("a file where the directory should be")
    page.get_by_role("button", name="I agree").click()
    expect(page.get_by_role("alert")).to_contain_text("could not be saved")
    assert "507" in page.problems.pop()
    (study / "answers").unlink()
    page.get_by_role("button", name="I agree").click()
    page.get_by_role("button", name="Start").click()
    wait_for_step(page, 2)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]

    tab = page.context.new_page()
    tab.goto(url)
    tab.get_by_role("radio", name="Not in the video").check()
    tab.locator(".primary").click()
    wait_for_step(tab, 3)
    drag_mark(page, 0.1, 0.4)
    page.locator(".primary").click()
    expect(page.get_by_role("alert")).to_contain_text("saved already")
    wait_for_step(page, 3)
    assert [answer.response.choice for answer in read_only_participant(study)] == [None, None, "absent"]


def test_a_reload_keeps_an_unsent_mark_and_comment(study, session, url, visit):
    take_study(session, "p", steps=3)
    page = visit(f"{url}?participant=p")
    drag_mark(page, 0.25, 0.5)
    page.reload()
    page.get_by_role("button", name="Next").click()
    wait_for_step(page, 4)
    expect(page.locator(".primary")).to_be_disabled()
    assert read_only_participant(study)[3].response.span == pytest.approx((7, 14), abs=0.2)
    assert read_only_participant(study)[3].response.playback[0].seeks == 1

    take_study(session, "p", steps=21)
    page.reload()
    page.get_by_role("textbox").fill("Half a <thought>")
    page.reload()
    expect(page.get_by_role("textbox")).to_have_value("Half a <thought>")


def test_a_question_whose_video_did_not_load_cannot_be_answered(session, url, visit):
    take_study(session, "p", steps=11)
    page = visit(f"{url}?participant=p")
    wait_for_step(page, 11)
    for is_decode_error in (True, False):
        page.route(
            "**/*.mp4", lambda route, fulfill=is_decode_error: route.fulfill(body="text") if fulfill else route.abort()
        )
        page.reload()
        expect(page.get_by_role("alert")).to_contain_text("did not load")
        expect(page.locator(".choices :enabled, .primary:enabled")).to_have_count(0)
        if not is_decode_error:
            expect(page.locator(".vtg-study")).not_to_contain_text("cannot play", timeout=1000)
        page.unroute("**/*.mp4")
    page.problems[:] = [problem for problem in page.problems if "ERR_FAILED" not in problem]
    page.reload()
    expect(page.locator(".choices :enabled")).to_have_count(5)


def test_second_half_of_a_double_click_does_not_reach_the_next_screen(study, session, url, visit):
    take_study(session, "p", steps=2)
    page = visit(f"{url}?participant=p")
    page.get_by_role("radio", name="Not in the video").check()
    box = page.locator(".primary").bounding_box()
    devtools = page.context.new_cdp_session(page)

    def click(count, timestamp):
        """An explicit timestamp keeps the two clicks 0.2 s apart on a busy machine."""
        fields = {"x": box["x"] + 9, "y": box["y"] + 9, "button": "left", "clickCount": count, "timestamp": timestamp}
        for kind in ("mousePressed", "mouseReleased"):
            devtools.send("Input.dispatchMouseEvent", fields | {"type": kind})

    click(1, start := time.time())
    wait_for_step(page, 3)
    page.locator(".stage.playable").wait_for()
    # Whether the timeline appears under the button depends on the viewport, so move it there.
    style = f"position: fixed; z-index: 99; left: 0; top: {box['y']}px; width: 100vw; height: 40px"
    page.locator(".row.marking .track").evaluate("(track, style) => track.style.cssText = style", style)
    click(2, start + 0.2)
    assert page.locator("video").first.evaluate("video => video.currentTime") == 0
    click(1, start + 2)
    page.wait_for_function("document.querySelector('video').currentTime > 0")
    assert len(read_only_participant(study)) == 3


def test_conditions_with_and_without_overlay_show_the_same_misspelt_word(
    study, edit_settings, grounder, visit, monkeypatch
):
    monkeypatch.setattr("vtg.load", lambda _: grounder)
    edit_settings('["compare", "rate", "mark"]', '["compare"]\nattention_checks = 0')
    edit_settings('predictions = "oracle-file.csv"', 'model = "game"\noverlay = true\nmaps = true')
    (study / "items.csv").write_text("video,query\nmy film.mp4,a lion in the savannna\n")
    output = build_study(study).items[0].shown["oracle-system"]
    assert compute_iou(output.span, (14, 22)) > 0.5
    assert "savannna" in str(output.evidence) and not re.search(r"savannah?\b", output.model_dump_json())
    take_study(session := Session(study), "p", steps=3)
    with serve_session(session) as url:
        page = visit(f"{url}?participant=p")
        expect(page.locator(".prompt h2")).to_have_text("a lion in the savannna")
        expect(page.locator(".vtg-overlay .word").last).to_have_text("savannna")


def swipe_timeline(page, across, down):
    dispatch_touch(
        page.locator(".row.marking .track"), [[(across * n / 20, down * n / 20)] for n in range(21)], start_fraction=0.3
    )


@pytest.mark.parametrize("size", [(360, 640), (640, 360), (390, 844)])
def test_on_a_small_phone_the_timeline_is_in_sight_and_a_scroll_keeps_the_mark(study, session, url, visit, size):
    take_study(session, "p", steps=2)
    page = visit(f"{url}?participant=p", viewport={"width": size[0], "height": size[1]}, has_touch=True, is_mobile=True)
    page.locator(".stage.playable").wait_for()
    uncovered = """track => {
        const { x, bottom, width } = track.getBoundingClientRect();
        return track.contains(document.elementFromPoint(x + width / 2, bottom - 2));
    }"""
    assert page.locator(".row.marking .track").evaluate(uncovered)
    swipe_timeline(page, 80, 10)
    expect(page.locator(".marked")).to_contain_text("–")
    marked = page.locator(".marked").inner_text()
    for degrees, down in ((20, 60), (40, 60), (-30, -60)):
        swipe_timeline(page, 60 * tan(radians(degrees)), down)
    assert page.locator(".marked").inner_text() == marked
    page.get_by_role("button", name="Begin").click()
    wait_for_step(page, 3)
    assert read_only_participant(study)[2].response.span[0] == pytest.approx(0.3 * 28, abs=0.3)


def test_an_answer_whose_start_was_stored_rounded_opens_on_its_own_shot(released, visit):
    screens = take_study(Session(released, preview=True), "p", policy=answer_randomly)
    [position, *_] = [s["position"] for s in screens if s["kind"] == "compare" and s["query"] == "a blue screen"]
    session = Session(released, preview=True)
    scenes = take_study(session, "p", steps=position, policy=answer_randomly)[-1]["scenes"]
    side = [scene["segments"][0]["start"] for scene in scenes].index(4.333)  # red gives way to green at 4.33333
    with serve_session(session) as url:
        page = visit(f"{url}?participant=p")
        video = page.locator("video").nth(side)
        page.wait_for_function("v => v.currentTime && !v.seeking && v.readyState > 1", arg=video.element_handle())
        red, green, *_ = video.evaluate("""video => {
            const canvas = new OffscreenCanvas(1, 1).getContext("2d");
            canvas.drawImage(video, 0, 0, 1, 1);
            return [...canvas.getImageData(0, 0, 1, 1).data];
        }""")
        assert green > 100 > red

        take_study(session, "p", policy=answer_randomly)
        page.reload()
        expect(page.locator(".sheet")).to_contain_text("Nothing was saved")


def test_from_prolific_through_a_proxy_and_back(study, edit_settings, visit, monkeypatch):
    monkeypatch.setenv("GRADIO_ROOT_PATH", "/lab/study")
    with serve_http(prolific := Prolific()) as prolific_url:
        edit_settings("", f'completion.url = "{prolific_url}/submissions/complete?cc=C0DE"')
        edit_settings("Do you", r"| Pay | Time |\n|-|-|\n| $2 | 9 min |\n\nSee https://example.org/ethics. Do you")
        build_study(study)
        with serve_session(session := Session(study)) as url, TcpProxy(urlsplit(url).port, "/lab/study") as proxy:
            prolific.link = proxy.url + "?PROLIFIC_PID={{%PROLIFIC_PID%}}"
            page = visit(f"{prolific_url}/5f3a")
            expect(page.get_by_role("cell")).to_have_text(["$2", "9 min"])
            expect(page.get_by_role("link", name="https://example.org/ethics")).to_have_attribute("target", "_blank")
            page.get_by_role("button", name="I agree").click()
            page.get_by_role("button", name="Start").click()
            page.get_by_role("radio", name="Not in the video").check()  # so the video came through
            page.get_by_role("button", name="Begin").click()
            wait_for_step(page, 3)
            name = take_study(session, "5f3a")[-1]["participant"]
            page.reload()
            expect(page.locator(".participant")).to_have_text(name)
            with page.expect_popup() as popup:
                page.get_by_role("link", name="Submit the code").click()
            expect(popup.value.get_by_role("heading")).to_have_text("Submitted")
            page.problems[:] = [p for p in page.problems if not p.startswith(f"request to another host: {proxy.url}")]
    assert prolific.submissions == ["C0DE"] and len(read_only_participant(study)) == 26
