"""The page's event handlers, called without a browser."""

import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest

import vtg
from tests.server.helpers import LION, TIMEOUT_SECONDS, TOWER, find_upload, upload_file, wait_until
from tests.videos import make_video
from vtg import export
from vtg.errors import ModelError
from vtg.index import builder
from vtg.server import service
from vtg.server.store import CLOSED_TAB_SECONDS
from vtg.ui import events
from vtg.ui.app import load_app


class Tab:
    """Sends the events that page.js would send for one uploaded video."""

    def __init__(self, app, http, path):
        self.events, self.scene, self.status = events.PageEvents(app.service, []), None, {"drawn": ""}
        [self.video_id] = upload_file(http, path).json()
        self.video = find_upload(app, path)
        self.open_video()

    def send_event(self, handler, **data):
        return handler(SimpleNamespace(call=0, tab="tab", video=self.video_id, **data), None)["reply"]

    def open_video(self):
        assert self.send_event(self.events.open_video, upload=self.video_id)["video"]

    def cancel_jobs(self):
        self.events.cancel_jobs(SimpleNamespace(video=self.video_id))

    def refresh(self, query, strictness=50):
        session = {"video": self.video_id, "tab": "tab", "searches": [{"query": query}], "serial": 0}
        bar, scene = self.events.refresh_page(session | {"drawn": self.status["drawn"]}, 0, strictness, "game", "")
        self.status, self.scene = bar["status"], scene if "answer" in scene else self.scene
        return self.status

    def wait_for_phase(self, query, phase="done"):
        """Return the scene's `answer` once the status has `phase`, and no job is running unless that is "running"."""
        wait_until(lambda: self.refresh(query)["phase"] == phase and (phase == "running" or "poll" in self.status))
        return self.scene["answer"]

    def wait_for_provisional_answer(self, query):
        wait_until(lambda: self.refresh(query) and self.scene["answer"]["tone"] == "provisional")


@pytest.fixture
def open_tab(app, http):
    return lambda path: Tab(app, http, path)


def test_a_shipped_model_loads_later_and_a_mistyped_option_is_refused_at_once(grounder, monkeypatch):
    for options in ({"model": "gaem"}, {"device": "gpu"}):
        with pytest.raises(vtg.InputError, match=str(*options.values())):
            load_app(**options)
    monkeypatch.setattr(vtg, "load", lambda model, *_: grounder.with_model(model))
    models = load_app("cca").service.models
    assert not models.grounders
    assert (models.get_grounder().name, models.names) == ("cca", ["cca", "game", "game-shapley", "zero-shot"])


def test_a_video_and_a_query_wait_for_the_model_and_survive_its_failure(
    app, grounder, open_tab, slides, monkeypatch, caplog
):
    def load_grounder():
        assert unblocked.wait(TIMEOUT_SECONDS)
        if not is_repaired:
            raise ModelError("The backbone at /secret/path is damaged.")
        return grounder

    unblocked, is_repaired = threading.Event(), False
    monkeypatch.setattr(app.service.models, "grounders", {})
    monkeypatch.setattr(app.service.models, "_load", load_grounder)
    tab = open_tab(slides((TOWER, 4), (LION, 4)))
    assert tab.wait_for_phase(LION.query, "running")["title"] == "Loading the model…"
    unblocked.set()
    tab.wait_for_phase(LION.query, "failed")
    assert "could not load its model" in tab.status["error"]
    assert "/secret/path" in caplog.text and "/secret/path" not in str((tab.status, tab.scene))
    is_repaired = True
    tab.open_video()
    assert tab.wait_for_phase(LION.query)["tone"] == "found"


def test_few_partial_indexes_are_published(grounder, open_tab, slides, monkeypatch):
    index = grounder.index(path := slides((LION, 4)))
    steps = [replace(index, progress=count / 64) for count in range(1, 65)]
    monkeypatch.setattr(builder, "index_file", lambda *_, **__: (step for step in steps))
    monkeypatch.setattr(service, "PUBLISH_INTERVAL_SECONDS", 3600)
    (tab := open_tab(path)).wait_for_phase(LION.query)
    assert tab.video.jobs["visual", None].version == len([1, 2, 4, 8, 16, 32, 64])


def test_a_query_does_not_wait_for_others_indexing(app, open_tab, blocking_indexer, long_video, slides, monkeypatch):
    monkeypatch.setattr(app.service.indexing_queue, "slot_count", 1)
    blocking_indexer.release()
    (indexed := open_tab(slides((LION, 4), (TOWER, 4)))).wait_for_phase(LION.query)
    blocking_indexer.released.clear()

    open_tab(long_video).wait_for_provisional_answer(LION.query)
    queued = open_tab(slides((TOWER, 4)))
    wait_until(lambda: "number 1 in line" in queued.refresh(TOWER.query)["text"])
    assert indexed.wait_for_phase(TOWER.query)["tone"] == "found"
    blocking_indexer.release()
    assert queued.wait_for_phase(TOWER.query)["tone"] == "found"


def test_indexing_expires_when_no_tab_calls_and_restarts_when_one_does(
    open_tab, blocking_indexer, long_video, monkeypatch
):
    with monkeypatch.context() as patch:
        for name in ("INDEXING_LEASE_SECONDS", "SEARCH_LEASE_SECONDS"):
            patch.setattr(events, name, 0)
        (tab := open_tab(long_video)).wait_for_provisional_answer(LION.query)
        wait_until(tab.video.jobs["visual", None].is_set)
    blocking_indexer.release()
    assert tab.wait_for_phase(LION.query)["tone"] == "found"
    assert blocking_indexer.completed_names == [long_video.name]


def test_a_long_video_is_refined_in_a_provisional_step_that_can_be_cancelled(open_tab, long_video, monkeypatch):
    unblocked, add_samples = threading.Event(), builder.add_samples
    monkeypatch.setattr(builder, "add_samples", lambda *args: unblocked.wait(TIMEOUT_SECONDS) and add_samples(*args))
    tab = open_tab(long_video)
    wait_until(lambda: tab.refresh(LION.query)["text"].startswith("Refining"))
    coarse_times = tab.scene["evidence"]["times"]
    assert tab.scene["answer"]["badge"] == "Provisional"
    tab.cancel_jobs()
    assert "stopped early" in tab.wait_for_phase(LION.query, "cancelled")["warnings"][-1]
    unblocked.set()
    tab.open_video()
    assert "badge" not in tab.wait_for_phase(LION.query)
    assert len(tab.scene["evidence"]["times"]) > len(coarse_times)

    job_count = len(tab.video.jobs)
    tab.refresh(LION.query, strictness=90)
    assert (len(tab.video.jobs), tab.scene["asked"]["strictness"]) == (job_count, 0.9)


def test_a_truncated_upload_says_how_much_was_read(open_tab, tmp_path):
    tab = open_tab(make_video("odd_truncated_faststart.mp4", tmp_path))
    assert "0:12" in tab.wait_for_phase("red")["warnings"][0]


def test_a_video_is_deleted_with_its_index_some_time_after_its_tab_closes(app, open_tab, slides):
    (tab := open_tab(slides((LION, 4)))).wait_for_phase(LION.query)
    app.service.store.delete_expired()
    assert any(tab.video.directory.rglob("*.npz"))
    tab.video.tabs["tab"] -= CLOSED_TAB_SECONDS
    app.service.store.delete_expired()
    assert not tab.video.directory.exists()


@pytest.mark.parametrize("is_deleted", [True, False])
def test_an_export_stops_when_its_video_is_deleted_or_its_tab_stops_calling(
    app, open_tab, slides, monkeypatch, is_deleted
):
    def write_until_cancelled(*_, cancel, **options):
        wait_until(cancel.is_set)

    (tab := open_tab(slides((LION, 4), (TOWER, 4)))).wait_for_phase(LION.query)
    monkeypatch.setattr(export, "write_overlay", write_until_cancelled, raising=False)
    monkeypatch.setattr(events, "LONG_POLL_SECONDS", 0.1)
    download = {"id": 0, "kind": "overlay", "asked": tab.scene["asked"], "segment": tab.scene["segments"][0]}
    assert tab.send_event(tab.events.download_file, download=download)["pending"]
    wait_until(lambda: app.service.export_queue.running)
    if is_deleted:
        tab.events.delete_video(SimpleNamespace(video=tab.video_id, tab=None))
    assert tab.video.directory.exists() != is_deleted
    wait_until(lambda: not app.service.export_queue.running)
