"""`/ground` and `/ground_steps`, through gradio_client, plain HTTP and MCP."""

import asyncio
import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

from tests.server.conftest import ENCODED_BATCHES
from tests.server.helpers import CHEETAH, EARTH, LION, TIMEOUT_SECONDS, TOWER, call_ground, upload_file, wait_until
from tests.server.test_jobs import enqueue_job
from vtg import limits
from vtg.index import builder
from vtg.ui import build_app
from vtg.ui.examples import NEGATION_QUERY
from vtg.video.example import MOMENTS, example_video


def ground(client, path, query, **options):
    return client.predict(handle_file(path), query, api_name="/ground", **options)


def test_the_api_gives_the_python_result(client, grounder, all_sources):
    result = ground(client, example_video(), LION.query)
    assert result == grounder.find_moments(example_video(), LION.query).to_dict()
    assert result["found"]
    assert (result["segments"][0]["start"], result["segments"][0]["end"]) == pytest.approx(LION[1:], abs=0.5)
    assert list(client.view_api(return_format="dict")["named_endpoints"]) == ["/ground", "/ground_steps"]


def test_options_are_taken_by_name_or_position_and_one_upload_serves_many_queries(client, http):
    result = ground(client, example_video(), LION.query, model="cca", top_k=1)
    assert (result["model"], len(result["segments"])) == ("cca", 1)
    assert ground(client, example_video(), NEGATION_QUERY)["understood"]
    assert not ground(client, example_video(), NEGATION_QUERY, literal=True)["understood"]

    video = {"path": upload_file(http, example_video()).json()[0]}
    assert f'"query": "{TOWER.query}"' in call_ground(http, video, TOWER.query)
    assert '"model": "zero-shot"' in call_ground(http, video, LION.query, "zero-shot")
    assert "Choose from: game" in call_ground(http, video, LION.query, "weights/game")
    assert "top_k is 0" in call_ground(http, video, LION.query, "game", 0)

    [returned] = http.get("gradio_api/info").json()["named_endpoints"]["/ground"]["returns"]
    assert set(returned["type"]["properties"]) == set(result)
    assert "start" in returned["type"]["properties"]["segments"]["items"]["properties"]


def test_provisional_results_precede_the_final_one(client, blocking_indexer, long_video):
    job = client.submit(handle_file(long_video), LION.query, api_name="/ground_steps")
    assert 0 < next(iter(job))["progress"] < 1
    blocking_indexer.release()
    assert job.result(TIMEOUT_SECONDS) == ground(client, long_video, LION.query) | {"progress": 1}


def test_each_call_searches_its_own_subtitles(http, slides, tmp_path):
    video = {"path": upload_file(http, slides((LION, 4))).json()[0]}
    for word, is_found in [("budget", True), ("weather", False)]:
        (path := tmp_path / "zoo.srt").write_text(f"1\n00:00:01,000 --> 00:00:03,000\nWe discuss the {word} today.\n")
        subtitles = {"path": upload_file(http, path).json()[0]}
        response = call_ground(http, video, 'he says "budget"', "game", 5, False, subtitles)
        assert f'"found": {str(is_found).lower()}' in response


def test_errors_name_the_cause_and_no_server_path(app, client, slides, tmp_path, monkeypatch):
    (notes := tmp_path / "notes.mp4").write_text("This is not a video.")
    monkeypatch.setattr(limits, "MAX_DURATION_SECONDS", 5)
    for path, query, cause in [
        (notes, "a lion", "notes.mp4"),
        (example_video(), " ", "no words"),
        (example_video(), "lion " * 100, "Shorten it"),
        (slides((LION, 10)), "a lion", "VTG_MAX_DURATION"),
    ]:
        with pytest.raises(AppError, match=cause) as error:
            ground(client, path, query)
        assert str(app.service.store.root) not in str(error.value)

    monkeypatch.setattr(builder, "index_file", lambda *_, **__: (tmp_path / "missing").read_text())
    with pytest.raises(AppError, match=r"^Something went wrong on the server\. Try again, or with another video\.$"):
        ground(client, slides((LION, 2)), "a lion")


def test_a_full_queue_refuses_new_videos_and_still_answers_for_cached_ones(app, client, slides, monkeypatch):
    ground(client, example_video(), LION.query)
    monkeypatch.setattr(app.service.indexing_queue, "slot_count", 1)
    monkeypatch.setattr(app.service.indexing_queue, "max_waiting", 0)
    other = enqueue_job(app.service.indexing_queue, "another client")
    try:
        with pytest.raises(AppError, match="queue of 0 is full"):
            ground(client, slides((TOWER, 2)), TOWER.query)
        assert ground(client, example_video(), TOWER.query)["found"]
    finally:
        other.stop()


def test_a_disconnected_caller_releases_its_slot(app, http, blocking_indexer, long_video):
    data = [{"path": upload_file(http, long_video).json()[0]}, LION.query]
    event_id = http.post("gradio_api/call/ground", json={"data": data}).json()["event_id"]
    with http.stream("GET", f"gradio_api/call/ground/{event_id}"):
        assert blocking_indexer.blocked.wait(TIMEOUT_SECONDS)
    [job] = app.service.indexing_queue.running
    wait_until(job.is_set)
    blocking_indexer.release()
    wait_until(lambda: not app.service.indexing_queue.running)
    assert blocking_indexer.completed_names == []


def test_eight_concurrent_callers_get_the_results_that_they_would_get_alone(app, grounder, slides):
    calls = [
        (slides((EARTH, 1 + index), (moment, 2), (CHEETAH, 1)), moment.query)
        for index, moment in enumerate(MOMENTS * 2)
    ]
    barrier = threading.Barrier(len(calls), timeout=TIMEOUT_SECONDS)

    def call_api(path, query):
        client = Client(app.url, verbose=False, analytics_enabled=False)
        barrier.wait()
        try:
            return ground(client, path, query)["segments"]
        finally:
            client.close()

    ENCODED_BATCHES.clear()
    with ThreadPoolExecutor(len(calls)) as pool:
        results = list(pool.map(call_api, *zip(*calls, strict=True)))
    ENCODED_BATCHES.clear()
    assert results == [grounder.ground(grounder.index(path), query).to_dict()["segments"] for path, query in calls]


def test_memory_disk_threads_and_open_files_are_level_after_100_uploads(app, http, slides, monkeypatch):
    store, process = app.service.store, psutil.Process()
    monkeypatch.setattr(store, "max_videos", 8)

    def measure_usage(upload_count):
        for _ in range(upload_count):
            [video_id] = upload_file(http, slides((LION, 1), size=(96, 54))).json()
            assert '"segments"' in call_ground(http, {"path": video_id}, "a lion")
        gc.collect()
        disk_bytes = sum(path.stat().st_size for path in store.get_directory().rglob("*.mp4"))
        return process.memory_info().rss, disk_bytes, process.num_threads(), process.num_fds(), len(process.children())

    before, after = measure_usage(15), measure_usage(85)
    growth = [later - earlier for earlier, later in zip(before, after, strict=True)]
    assert all(each <= limit for each, limit in zip(growth, [25e6, 0, 4, 8, 1], strict=True)), growth


def test_an_mcp_client_grounds_an_upload_and_nothing_else(grounder, slides, monkeypatch):
    async def call_tools(url, videos):
        async with (
            streamable_http_client(f"{url}gradio_api/mcp/") as (read, write, _),
            ClientSession(read, write) as mcp,
        ):
            await mcp.initialize()
            assert [tool.name for tool in (await mcp.list_tools()).tools] == ["ground", "ground_steps"]
            return [await mcp.call_tool("ground", {"video": one, "query": LION.query, "top_k": 1}) for one in videos]

    monkeypatch.setenv("GRADIO_MCP_SERVER", "True")
    demo, path = build_app(grounder, []), slides((TOWER, 4), (LION, 4))
    url = demo.launch(prevent_thread_lock=True, quiet=True)[1]
    try:
        [video_id] = httpx.post(f"{url}gradio_api/upload", files={"files": path.read_bytes()}).json()
        videos = [f"{url}gradio_api/file={video_id}", f"{url}gradio_api/file={path}", "data:video/mp4;base64,AA=="]
        with ThreadPoolExecutor(1) as pool:  # Playwright may be running an event loop in this thread
            found, *refused = pool.submit(asyncio.run, call_tools(url, videos)).result()
    finally:
        demo.close(verbose=False)
    assert not found.isError and "'found': True" in found.content[0].text
    assert [reply.isError for reply in refused] == [True, True]
    assert "opens no URL and no path" in refused[0].content[0].text
