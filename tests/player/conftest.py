"""Fixtures for the player's script alone, in a page that is opened from disk. They need no server and no model."""

import pytest

from tests.browser import PHONE, chromium, create_context, open_page, visit  # noqa: F401
from tests.player.driver import PlayerDriver, write_player_page


@pytest.fixture(scope="package")
def page_url(tmp_path_factory):
    return write_player_page(tmp_path_factory.mktemp("player")).as_uri()


@pytest.fixture(scope="package")
def desktop_page(chromium, page_url):  # noqa: F811
    return open_page(create_context(chromium), page_url)


@pytest.fixture(scope="package")
def phone_page(chromium, page_url):  # noqa: F811
    return open_page(create_context(chromium, PHONE, has_touch=True, is_mobile=True), page_url)


@pytest.fixture
def player(desktop_page):
    with PlayerDriver(desktop_page) as driver:
        yield driver


@pytest.fixture
def phone(phone_page):
    with PlayerDriver(phone_page) as driver:
        yield driver
