"""The app under a path prefix: mounted in another site, and behind a proxy."""

import json
from contextlib import contextmanager

import pytest
from gradio_client import Client, handle_file
from playwright.sync_api import expect

from tests.server.helpers import LION, TOWER
from tests.ui.proxy import TcpProxy
from tests.ui.serving import mount_app
from tests.ui.visitor import Visitor, match_span
from vtg.ui import build_app


def mount_with_hosting(demo):
    return mount_app(demo, "/find", **demo.hosting())


@contextmanager
def launch_behind_stripping_proxy(demo):
    demo.launch(prevent_thread_lock=True, quiet=True, root_path="/find")
    try:
        with TcpProxy(demo.server_port, "/find") as proxy:
            yield proxy.url
    finally:
        demo.close(verbose=False)


@pytest.mark.parametrize("serve_app", [mount_with_hosting, launch_behind_stripping_proxy])
def test_the_page_and_the_api_work_under_a_path(grounder, visit, slides, tmp_path, serve_app):
    demo = build_app(grounder, [])
    with serve_app(demo) as url:
        visitor = Visitor(visit(url))
        visitor.upload(video := slides((TOWER, 4), (LION, 4)))
        visitor.search_for(LION.query)
        expect(visitor.matches.first).to_contain_text(match_span("0:04", "0:08"))
        expect(visitor.find(".card img").first).to_be_visible()
        assert json.loads(visitor.download("JSON", tmp_path).read_text())["found"]
        visitor.page.close()

        client = Client(url, verbose=False, analytics_enabled=False)
        assert client.predict(handle_file(video), TOWER.query, api_name="/ground")["found"]
        client.close()
        directory = demo.service.store.get_directory()
    assert not directory.exists()


def test_the_hubs_header_is_hidden_and_the_api_page_is_linked(visitor):
    visitor.page.evaluate("""document.body.insertAdjacentHTML(
        "beforeend", '<div id="huggingface-space-header" style="display: flex; position: fixed">A Space</div>')""")
    expect(visitor.find("#huggingface-space-header")).to_have_css("display", "none")
    visitor.page.get_by_text("Use via API").click()
    expect(visitor.page.get_by_text("top_k").first).to_be_visible()
    visitor.page.close()
    visitor.ignore_problems("/monitoring/", "/mcp/")  # that page requests both, although they are disabled
