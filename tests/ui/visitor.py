"""The page object of the browser tests."""

import re
from contextlib import contextmanager
from math import inf

from playwright.sync_api import expect

from vtg.video.example import MOMENTS

CHEETAH, EARTH, LION, TOWER = MOMENTS
WAIT_FOR_LAYOUT_JS = "async () => { for (const _ of [1, 2]) await new Promise(requestAnimationFrame); }"
SETTLED_PLAYER = (
    ".vtg-page[data-phase=done]:not([data-busy]) .vtg-player:not([data-loading]):has(.playable):has(.downloads button)"
)


def match_span(start, end):
    """Return a pattern for a card's times from `start` to `end`, such as "0:06", with any tenths."""
    return re.compile(rf"{start}(\.\d)? – {end}")


class Visitor:
    def __init__(self, page):
        self.page = page
        self.find = page.locator
        self.query_input = page.get_by_label("What to find in the video")
        self.verdict = page.locator(".verdict")
        self.problem = page.locator(".problem")
        self.matches = page.locator(".card:not(.weak)")
        self.lit_words = page.locator(".vtg-overlay .lit")
        self.playhead = page.get_by_role("slider", name="Playhead")
        self.hint = page.locator(".bar .hint")
        self.phase = page.locator(".status .phase")
        self.earlier = page.locator(".row.earlier .name")
        self.wait_until("document.querySelector('.vtg-page[data-phase]')")

    def wait_until(self, condition, argument=None):
        """Faster than `expect`, which polls only once a second."""
        self.page.wait_for_function(condition, arg=argument, polling=30)

    def click(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def upload(self, path):
        self.page.get_by_label("Video file").set_input_files(path)

    def open_example(self):
        self.find(".example").first.click()
        self.wait_for_answer(CHEETAH.query)

    def submit_query(self, query):
        self.query_input.fill(query)
        self.page.keyboard.press("Enter")

    def search_for(self, query):
        self.submit_query(query)
        self.wait_for_answer(query)

    def wait_for_answer(self, query):
        """Wait for the final answer, its frames and a playable video, with no request in flight."""
        condition = f"text => document.querySelector('{SETTLED_PLAYER} .query')?.textContent === text"
        self.wait_until(condition, f"“{query}”")
        expect(self.find(".downloads")).to_be_visible()

    def change_setting(self, label, value):
        self.page.get_by_role("button", name="Settings").click()
        if label == "Strictness":
            (number := self.page.get_by_label("number input for Strictness")).clear()
            number.press_sequentially(str(value))
            expect(self.page.get_by_label("range slider for Strictness")).to_have_value(str(value))
        else:
            self.page.get_by_label(label, exact=True).click()
            self.page.get_by_role("option", name=str(value), exact=True).click()
        self.page.keyboard.press("Escape")

    def download(self, button, directory):
        if not self.page.get_by_role("button", name=button, exact=True).is_visible():
            self.find(".downloads").get_by_text("More").click()
        with self.page.expect_download() as started:
            self.click(button)
        started.value.save_as(path := directory / started.value.suggested_filename)
        return path

    def drop(self, *paths):
        """Drop files or directories."""
        session = self.page.context.new_cdp_session(self.page)
        data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
        for kind in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": kind, "x": 200, "y": 300, "data": data})

    @contextmanager
    def hold_requests(self, pattern, count=inf):
        """Delay the first `count` requests that match `pattern` until the block ends."""
        routes = []
        self.page.route(pattern, lambda route: routes.append(route) if len(routes) < count else route.continue_())
        yield
        count = 0
        for route in routes:
            route.continue_()

    def ignore_problems(self, *parts):
        """Remove from `page.problems` those that contain any of `parts`."""
        self.page.problems[:] = [text for text in self.page.problems if not any(part in text for part in parts)]

    def get_video_property(self, attribute):
        return self.find(".stage video").evaluate(f"video => video.{attribute}")

    def wait_for_video(self, condition):
        self.page.wait_for_function(f"video => {condition}", arg=self.find(".stage video").element_handle())

    def point_at(self, fraction, row=".row.axis"):
        """Move the mouse to a fraction of a row's width."""
        self.page.evaluate(WAIT_FOR_LAYOUT_JS)
        box = self.find(f"{row} .track").first.evaluate(
            "track => (track.scrollIntoViewIfNeeded(), track.getBoundingClientRect().toJSON())"
        )
        self.page.mouse.move(box["x"] + fraction * box["width"], box["y"] + box["height"] / 2)

    def seek(self, fraction):
        self.point_at(fraction)
        self.page.mouse.down()
        self.page.mouse.up()
        self.wait_for_video("!video.seeking && video.readyState > 1")

    def get_playhead_fraction(self):
        """Where the playhead is drawn, as a fraction of the timeline's width."""
        line, track = self.find(".playhead").bounding_box(), self.playhead.bounding_box()
        return (line["x"] - track["x"]) / track["width"]

    def record_requests(self):
        """Return a list that collects the URLs that the page requests from now on."""
        urls = []
        self.page.on("request", lambda request: request.url.startswith("http") and urls.append(request.url))
        return urls
