"""Real Chromium for the tests. A conftest.py takes the fixtures with `from tests.browser import chromium, visit`."""

import shutil
import time
from contextlib import contextmanager, suppress
from urllib.parse import urlparse

import pytest
from playwright.sync_api import Error, expect, sync_playwright

DESKTOP = {"width": 1440, "height": 900}
PHONE = {"width": 390, "height": 844}
TIMEOUT_SECONDS = 90
TIMEOUT_MILLISECONDS = 1000 * TIMEOUT_SECONDS
FAKE_WEBCAM = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]

expect.set_options(timeout=TIMEOUT_MILLISECONDS)


@contextmanager
def launch_chromium():
    """Launch the Chromium on PATH, or else Playwright's own."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*FAKE_WEBCAM, "--mute-audio", "--disable-gpu"])


def create_context(browser, viewport=DESKTOP, **options):
    return browser.new_context(viewport=viewport, reduced_motion="reduce", **options)


def open_page(window, url):
    """Open `url` in a new tab of `window`. `page.problems` collects console errors and requests to other hosts."""
    page = window.new_page()
    page.set_default_timeout(TIMEOUT_MILLISECONDS)
    page.problems = []

    def record_console_error(message):
        if message.type == "error" and not message.location["url"].endswith("/favicon.ico"):  # the host app serves it
            page.problems.append(f"{message.text} at {message.location['url']}")

    def record_external_request(request):
        if request.url.startswith("http") and urlparse(request.url).netloc != urlparse(url).netloc:
            page.problems.append(f"request to another host: {request.url}")

    page.on("console", record_console_error)
    page.on("request", record_external_request)
    page.on("pageerror", lambda error: page.problems.append(str(error)))
    page.goto(url)
    return page


def dispatch_touch(element, steps, start_fraction=0.5):
    """Dispatch a touch gesture. Each of `steps` lists the touches' (dx, dy) from `start_fraction` of the width."""
    element.scroll_into_view_if_needed()
    box, start_time = element.bounding_box(), time.time()
    x, y = box["x"] + start_fraction * box["width"], box["y"] + box["height"] / 2
    session = element.page.context.new_cdp_session(element.page)
    kinds = ["touchStart", *["touchMove"] * (len(steps) - 1), "touchEnd"]
    for n, (kind, offsets) in enumerate(zip(kinds, [*steps, []], strict=True)):
        points = [{"x": x + dx, "y": y + dy, "id": id} for id, (dx, dy) in enumerate(offsets)]
        # Explicit timestamps keep the gesture fast on a busy machine.
        session.send(
            "Input.dispatchTouchEvent", {"type": kind, "touchPoints": points, "timestamp": start_time + n / 125}
        )


@pytest.fixture(scope="package")
def chromium():
    # Package scope, because Playwright's event loop prevents other tests from starting their own.
    with launch_chromium() as browser:
        browser.window = create_context(browser)  # shared, because a context costs as much as a page load
        browser.empty_tab = browser.window.new_page()
        yield browser


@pytest.fixture
def visit(chromium):
    """`visit(url, viewport=PHONE, color_scheme="dark")` opens a page. The test fails if any page had problems."""
    pages = []

    def visit(url, **options):
        pages.append(open_page(create_context(chromium, **options) if options or pages else chromium.window, url))
        return pages[-1]

    yield visit
    problems = [problem for page in pages for problem in page.problems]
    for page in pages:
        with suppress(Error):  # the test has closed it
            print(page.evaluate("document.body.innerText")[:2000])  # which pytest shows if the test has failed
        if page.context is not chromium.window:
            page.context.close()
    for tab in chromium.window.pages:
        if tab is not chromium.empty_tab:
            tab.close()
    assert problems == [], problems
