import re
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from random import Random
from unittest.mock import Mock

import gradio.http_server
import httpx
import pytest

from tests.study.scripted import build_response
from vtg.errors import StorageError
from vtg.study import server
from vtg.study.build import build_study
from vtg.study.report import write_report
from vtg.study.session import Session
from vtg.study.store import Response, read_answers

PARTICIPANTS = 30
STEPS = 12
TIMEOUT_SECONDS = 120
# Fails on any import of a model or of the training code.
WITHOUT_MODELS = (
    "import sys; sys.modules.update({'torch': None, 'vtg.training': None}); from vtg.cli import main; main()"
)


@pytest.mark.slow
def test_thirty_at_once_lose_and_repeat_nothing_when_the_server_is_killed(
    study, edit_settings, serving_jobs, monkeypatch
):
    edit_settings('["compare", "rate", "mark"]', '["compare"]')
    build_study(study)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    monkeypatch.setenv("GRADIO_SERVER_NAME", "127.0.0.1")
    monkeypatch.setenv("GRADIO_SERVER_PORT", str(port))
    monkeypatch.setattr(gradio.http_server, "INITIAL_PORT_VALUE", port)  # Gradio reads the variable only on import
    was_killed = threading.Event()
    confirmations, deadline = threading.Semaphore(0), time.monotonic() + TIMEOUT_SECONDS

    def post_step(client, **message):
        while time.monotonic() < deadline:
            try:
                return client.post(f"http://127.0.0.1:{port}/vtg/study/step", json=message).raise_for_status().json()
            except httpx.TransportError:
                time.sleep(0.3)
        raise TimeoutError

    def participate(client, identity):
        random, sent, screen = Random(identity), [], post_step(client, identity=identity)
        while screen["kind"] != "done":
            assert screen["position"] == len(sent)
            if len(sent) == STEPS - 1:  # so that no one is done before that, however the threads are run
                assert was_killed.wait(TIMEOUT_SECONDS)
            sent.append(build_response(screen, random))
            screen = post_step(client, identity=identity, position=screen["position"], response=sent[-1])
            confirmations.release()
        return screen["code"], [Response(**response) for response in sent]

    with httpx.Client(trust_env=False) as client, ThreadPoolExecutor(PARTICIPANTS) as pool:
        with subprocess.Popen([sys.executable, "-c", WITHOUT_MODELS, "study", "serve", study]) as first:
            try:
                post_step(client, identity="waits for the server")
                futures = [pool.submit(participate, client, f"scripted-{number}") for number in range(PARTICIPANTS)]
                assert all(confirmations.acquire(timeout=TIMEOUT_SECONDS) for _ in range(PARTICIPANTS * STEPS // 3))
            finally:
                first.kill()
                was_killed.set()
        serving_jobs.append(lambda: wait(futures))
        server.serve_study(study)
        sent = dict(future.result() for future in futures)

    stored = read_answers(study).by_participant
    assert {name: [answer.response for answer in answers] for name, answers in stored.items()} == sent
    assert sorted(answers[0].number for answers in stored.values()) == list(range(PARTICIPANTS))
    assert sum(path.read_text().count("\n") for path in study.glob("answers/*")) == PARTICIPANTS * STEPS
    assert "is preferred" in write_report(study).read_text()


def test_a_visitor_gets_the_videos_and_no_other_file(study):
    session = Session(study)
    session.submit("p", 0, Response(seconds=1))
    page, url = server.start_server(session)
    try:
        with httpx.Client(base_url=url, trust_env=False) as client:
            video = client.get(f"vtg/study/media/{session.design.items[0].video.file}", headers={"Range": "bytes=0-9"})
            assert (video.status_code, len(video.content)) == (206, 10)
            for path in (path for path in study.rglob("*.*") if path.name not in session.media_files):
                for address in (
                    f"vtg/study/media/{path.name}",
                    f"vtg/study/media/..%2F{path.name}",
                    f"gradio_api/file={path}",
                ):
                    assert client.get(address).status_code in (403, 404)
            assert "-system" not in client.get("").text + client.get("config").text
            assert client.post("vtg/study/step", json={"identity": "p" * 999}).status_code == 422
    finally:
        page.close()


@pytest.fixture
def serving_jobs(monkeypatch):
    """A stack of callables. Each server pops and calls one instead of waiting for Ctrl-C."""
    jobs = []

    def run_job(page):
        try:
            jobs.pop()()
        finally:
            page.close()

    monkeypatch.setattr(gradio.Blocks, "block_thread", run_job)
    return jobs


def test_on_a_space_it_starts_only_on_a_volume_of_its_own(study, monkeypatch):
    monkeypatch.setenv("SPACE_ID", "someone/study")
    with pytest.raises(StorageError, match="hf spaces volumes set"):
        server.serve_study(study)
    monkeypatch.setattr(Path, "is_mount", lambda path: path == study.resolve())
    page = Mock()
    monkeypatch.setattr(server, "start_server", lambda _: (page, ""))
    server.serve_study(study)
    page.block_thread.assert_called_once()


def test_a_second_server_is_refused_and_a_preview_is_not(study, serving_jobs, capsys):
    def start_more_servers():
        with pytest.raises(StorageError, match="being served already"):
            server.serve_study(study)
        server.serve_study(study, preview=True)

    serving_jobs += [lambda: None, start_more_servers]
    server.serve_study(study)
    printed = capsys.readouterr().out
    assert re.findall(r"(\w+) the study at http://", printed) == ["Serving", "Previewing"] and "launch" not in printed
