"""A tab's session survives reloads and lost connections, and Delete leaves nothing of it."""

from playwright.sync_api import expect

from tests.server.helpers import EARTH, LION, TOWER, find_upload, wait_until
from tests.ui.proxy import TcpProxy
from tests.ui.visitor import Visitor, match_span

READ_STORAGE_JS = "JSON.stringify(sessionStorage)"


def test_a_reload_and_back_keep_the_video_the_searches_and_the_settings(app, visitor, blocking_indexer, long_video):
    visitor.upload(long_video)
    visitor.change_setting("Model", "cca")
    for query in (TOWER.query, LION.query):
        visitor.submit_query(query)
        expect(visitor.verdict.locator(".query")).to_contain_text(query)
    visitor.page.goto("about:blank")
    blocking_indexer.release()
    wait_until(lambda: blocking_indexer.completed_names)
    visitor.page.go_back()
    visitor.wait_for_answer(LION.query)
    expect(visitor.query_input).to_have_value(LION.query)
    expect(visitor.earlier).to_have_text([TOWER.query])
    expect(visitor.page.get_by_label("Model", exact=True)).to_have_value("cca")
    assert visitor.page.url == app.url
    assert blocking_indexer.completed_names == [long_video.name]


def test_a_duplicated_tab_keeps_the_video_that_the_first_replaces(app, visitor, slides):
    visitor.upload(first := slides((LION, 4), (TOWER, 4)))
    visitor.search_for(LION.query)
    (page := visitor.page.context.new_page()).goto(app.url)
    expect(Visitor(page).find(".dropzone")).to_be_visible()
    page.close()

    with visitor.page.expect_popup() as popup:
        visitor.page.evaluate("open(location.href)")  # which copies the tab's storage, as Duplicate does
    (duplicate := Visitor(popup.value)).wait_for_answer(LION.query)
    visitor.upload(slides((EARTH, 4)))
    wait_until(lambda: len(find_upload(app, first).tabs) == 1)
    duplicate.search_for(TOWER.query)
    expect(duplicate.matches.first).to_contain_text(match_span("0:04", "0:08"))


def test_delete_removes_the_files_and_the_queries_while_a_job_is_running(app, visitor, blocking_indexer, long_video):
    expect(visitor.find(".retention")).to_contain_text("15 minutes after you close its last tab")
    visitor.upload(long_video)
    visitor.submit_query("a secret lion")
    expect(visitor.verdict).to_contain_text("Provisional")
    video = find_upload(app, long_video)
    assert "secret" in visitor.page.evaluate(READ_STORAGE_JS)
    visitor.click("Delete")
    expect(visitor.find(".dropzone")).to_be_visible()
    wait_until(lambda: not video.directory.exists())
    assert video.hold_count
    visitor.wait_until(f"!/secret|{video.id}|{long_video.name}/.test({READ_STORAGE_JS})")
    blocking_indexer.release()
    wait_until(lambda: not video.hold_count)
    assert (video.directory.exists(), blocking_indexer.completed_names) == (False, [])
    visitor.ignore_problems("404")


def test_a_reset_connection_loses_nothing(app, visit, blocking_indexer, long_video):
    with TcpProxy(app.server_port) as proxy:
        visitor = Visitor(visit(proxy.url))
        visitor.page.evaluate("window.neverReloaded = true")
        visitor.upload(long_video)
        visitor.submit_query(LION.query)
        expect(visitor.verdict).to_contain_text("Provisional")
        expect(visitor.find(".stage.playable")).to_be_visible()
        requests = visitor.record_requests()
        proxy.disconnect()
        expect(visitor.find(".offline")).to_contain_text("cannot be reached")
        visitor.change_setting("Compare with", "cca")
        blocking_indexer.release()
        proxy.online = True

        visitor.wait_for_answer(LION.query)
        expect(visitor.find(".row.compared .name")).to_have_text("cca")
        expect(visitor.find(".offline")).to_be_hidden()
        assert visitor.page.evaluate("window.neverReloaded")
        assert not any("/upload" in url for url in requests)
        visitor.page.close()
    visitor.ignore_problems("net::ERR_")


def test_a_video_that_the_server_has_lost_is_added_again_also_after_a_reload(app, visitor, slides):
    visitor.upload(path := slides((LION, 4), (TOWER, 4)))
    visitor.search_for(LION.query)
    app.service.store.delete_video(find_upload(app, path))
    visitor.submit_query(TOWER.query)
    expect(visitor.problem).to_contain_text("no longer")
    expect(visitor.find(".card").first).to_be_hidden()
    visitor.click("Start again")
    visitor.wait_for_answer(TOWER.query)
    expect(visitor.problem).to_be_hidden()

    app.service.store.delete_video(find_upload(app, path))  # as a restart of the server does
    visitor.page.reload()
    expect(visitor.problem).to_contain_text("no longer")
    expect(visitor.find(".dropzone")).to_be_visible()
    visitor.upload(path)
    visitor.wait_for_answer(TOWER.query)
    expect(visitor.earlier).to_have_text([LION.query])
    visitor.ignore_problems("404")
