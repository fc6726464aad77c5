import pytest

from tests.browser import chromium, visit  # noqa: F401
from tests.server.conftest import (  # noqa: F401
    all_sources,
    app,
    blocking_indexer,
    client,
    grounder,
    http,
    isolate_jobs,
    long_video,
    slides,
)
from tests.ui.visitor import Visitor


@pytest.fixture
def open_session(app, visit):  # noqa: F811
    """`open_session(**context_options)` returns a new `Visitor` on the empty page."""
    return lambda **options: Visitor(visit(app.url, **options))


@pytest.fixture
def visitor(open_session):
    return open_session()
