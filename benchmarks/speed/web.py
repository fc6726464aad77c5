"""Runs the app in a subprocess and drives it like the page does."""

import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from vtg.common.files import get_cache_directory

POLL_SECONDS = 0.1


class App:
    """`start_seconds` are from the command to the page, and to the model. `peak_bytes` covers the decoders too."""

    def __init__(self, process: subprocess.Popen, url: str, model: str) -> None:
        started_at = time.perf_counter()
        self.process, self.model, self.peak_bytes = psutil.Process(process.pid), model, 0
        threading.Thread(target=self._watch_memory, daemon=True).start()
        self.http = httpx.Client(base_url=url, timeout=600)
        while not self._is_serving():
            if process.poll() is not None:
                raise RuntimeError("The app ended before it served its page.")
            time.sleep(POLL_SECONDS)
        served = time.perf_counter() - started_at
        self.client = Client(url, verbose=False, analytics_enabled=False)
        with suppress(AppError):  # an empty query is refused by the model, as soon as there is one
            self.call_api(Path(__file__), "")
        self.start_seconds = served, time.perf_counter() - started_at
        events = self.http.get("/config").json()["dependencies"]
        self.events = {name: event["id"] for event in events if event["backend_fn"] for _, name in event["targets"]}
        [[self.bar, _]] = events[self.events["input"]]["targets"]

    def clear_indexes(self) -> None:
        for directory in get_cache_directory().glob("uploads/**/indexes"):
            shutil.rmtree(directory)

    def call_api(self, path: Path, query: str) -> None:
        self.client.predict(handle_file(path), query, api_name="/ground")

    @contextmanager
    def upload_video(self, path: Path) -> Iterator[str]:
        """Upload a video and start its indexing with the calls that the page makes. Yields the video's id."""
        with path.open("rb") as file:
            [video] = self.http.post("/gradio_api/upload", files={"files": file}).raise_for_status().json()
        self._post_event(
            "queue/join", "upload", session_hash=video, event_data={"upload": video, "tab": "0", "call": 0}
        )
        yield video
        self._post_event("run/predict", "delete", event_data={"video": video, "tab": None})

    def poll_answers(self, video: str, query: str) -> Iterator[None]:
        """Ask again for as long as the video is being read, as the page does. Yields at each answer."""
        status: dict = {"drawn": ""}
        while status.get("phase") != "done":
            if "stage" in status:
                call = {"component_id": self.bar, "fn_name": "wait", "data": [video, status["stage"]]}
                self.http.post("/gradio_api/component_server", json=call | {"session_hash": "speed"}).raise_for_status()
            status, answered = self.send_query(video, query, status["drawn"])
            if answered:
                yield

    def send_query(self, video: str, query: str, drawn: str = "") -> tuple[dict, bool]:
        """Return the video's status, and whether there is a new answer."""
        visit = {"video": video, "tab": "0", "searches": [{"query": query}], "serial": 0, "drawn": drawn}
        bar, player = self._post_event("run/predict", "input", data=[visit, 0, 50, self.model, ""])["data"]
        status = bar["props"]["status"]
        if status["error"] or status["refused"]:
            raise RuntimeError(f"The app did not answer: {status}")
        return status, '"evidence"' in player.get("scene", "")

    def _post_event(self, route: str, event: str, **message: object) -> dict:
        body = {"data": [], "fn_index": self.events[event], "session_hash": "speed"} | message
        return self.http.post(f"/gradio_api/{route}", json=body).raise_for_status().json()

    def _is_serving(self) -> bool:
        with suppress(httpx.TransportError):
            return self.http.get("/").is_success
        return False

    def _watch_memory(self) -> None:
        while self.process.is_running():
            with suppress(psutil.Error):
                processes = [self.process, *self.process.children()]
                self.peak_bytes = max(self.peak_bytes, sum(process.memory_info().rss for process in processes))
            time.sleep(POLL_SECONDS)


@contextmanager
def start_app(model: str, device: str) -> Iterator[App]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    environment = os.environ | {"GRADIO_SERVER_NAME": "127.0.0.1", "GRADIO_SERVER_PORT": str(port)}
    command = [sys.executable, "-m", "vtg", "app", "--model", model, "--device", device]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        try:
            yield App(process, f"http://127.0.0.1:{port}", Path(model).name)
        finally:
            process.terminate()
