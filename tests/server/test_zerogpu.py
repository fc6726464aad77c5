"""app.py as ZeroGPU runs it: the real `spaces` package forks and pickles, and a fake scheduler allocates the GPU."""

import base64
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlparse

import numpy as np
import psutil
import pytest
from gradio_client import Client, handle_file
from playwright.sync_api import expect

from tests.server.helpers import EARTH, LION, TOWER, wait_until
from tests.ui.visitor import Visitor

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="`spaces` reads /proc")

TOKEN = f"head.{base64.urlsafe_b64encode(b'{}').decode()}.signature"  # says whose quota a call spends


class FakeScheduler(BaseHTTPRequestHandler):
    def do_POST(self):
        url = urlparse(self.path)
        self.server.calls.append((url.path, dict(parse_qsl(url.query))))
        self.server.unblocked.wait()
        refused = url.path == "/schedule" and not self.server.has_quota
        allocation = {"idle": True, "nvidiaIndex": 0, "nvidiaUUID": "0", "allowToken": "0"}
        self.send_response(429 if refused else 200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"left": 0, "wait": 3600} if refused else allocation).encode())

    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def space_process(tmp_path_factory, process_cache):
    scratch = tmp_path_factory.mktemp("space")
    (scratch / "cgroup").write_text("0::/")
    with ThreadingHTTPServer(("127.0.0.1", 0), FakeScheduler) as scheduler:
        scheduler.calls, scheduler.cache = [], process_cache
        scheduler.unblocked = threading.Event()
        scheduler.unblocked.set()
        threading.Thread(target=scheduler.serve_forever, daemon=True).start()
        variables = {
            "VTG_CACHE": str(scheduler.cache),
            "SPACES_ZERO_GPU": "true",
            "SPACES_ZERO_DEVICE_API_URL": f"http://127.0.0.1:{scheduler.server_port}",
            "ZEROGPU_PROC_SELF_CGROUP_PATH": str(scratch / "cgroup"),
            "ZEROGPU_OFFLOAD_DIR": str(scratch / "tensors"),
            "ZEROGPU_MMAP_AUTOPRUNE_PATTERN": str(scratch / "nothing"),  # or `spaces` may delete cached models
        }
        server = psutil.Popen(
            [sys.executable, "-u", "-m", "tests.server.fake_gpu"],
            cwd=Path(__file__).parents[2],
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            text=True,
        )
        try:
            scheduler.pid = server.pid
            urls = (found[1] for line in server.stdout if (found := re.search(r"URL:\s+(\S+)", line)))
            scheduler.url = next(urls, None)
            assert scheduler.url, "app.py did not start"
            assert [path for path, _ in scheduler.calls] == ["/startup-report"]
            yield scheduler
        finally:
            for process in [*server.children(), server]:
                process.kill()
            server.communicate()
            scheduler.shutdown()


@pytest.fixture
def space(space_process):
    """The running Space, with no calls recorded, no indexes cached and a full quota."""
    space_process.calls.clear()
    space_process.has_quota = True
    space_process.unblocked.set()
    for path in space_process.cache.glob("uploads/**/*.npz"):
        path.unlink()
    return space_process


def list_cached_recipes(space):
    recipes = set()
    for path in space.cache.glob("uploads/**/*.npz"):
        with np.load(path) as archive:
            recipes |= {str(archive["recipe"])} if "features" in archive else set()
    return recipes


def ground(space, path, query):
    client = Client(space.url, verbose=False, analytics_enabled=False)
    try:
        return client.predict(handle_file(path), query, api_name="/ground")
    finally:
        client.close()


def test_a_short_video_is_answered_by_the_cpu_and_then_indexed_in_one_call_of_its_visitor(space, visit, slides):
    space.unblocked.clear()
    visitor = Visitor(visit(space.url, extra_http_headers={"X-IP-Token": TOKEN}))
    visitor.upload(slides((EARTH, 6), (LION, 4), (TOWER, 6)))
    visitor.submit_query(TOWER.query)
    expect(visitor.verdict).to_contain_text("Provisional")  # while the scheduler keeps the call waiting
    space.unblocked.set()
    visitor.wait_for_answer(TOWER.query)
    visitor.search_for("a lion")
    expect(visitor.matches.first).to_contain_text(re.compile(r"0:06(\.0)? – 0:10"))
    expect(visitor.find(".map .tag")).to_have_text(["lion"])  # from a server function

    [scheduled] = [details for path, details in space.calls if path == "/schedule"]
    assert scheduled["token"] == TOKEN and int(scheduled["durationSeconds"]) <= 15
    assert [int(details["pid"]) != space.pid for path, details in space.calls if path == "/allow"] == [True]
    assert [details["fail"] for path, details in space.calls if path == "/release"] == ["false"]
    assert "torch.float16" in list_cached_recipes(space)
    visitor.click("Delete")
    wait_until(lambda: not any(space.cache.glob("uploads/**/*.npz")))


def test_a_long_video_is_indexed_densely_in_one_call(space, slides):
    video = slides((EARTH, 160), (LION, 40), (TOWER, 120), size=(192, 108), frame_seconds=4)
    result = ground(space, video, LION.query)
    assert (result["segments"][0]["start"], result["segments"][0]["end"]) == pytest.approx((160, 200), abs=0.5)
    assert len(result["times"]) == pytest.approx(640, abs=2)
    assert [path for path, _ in space.calls].count("/schedule") == 1


def test_a_visitor_without_quota_gets_the_result_of_the_cpu(space, slides, grounder):
    space.has_quota = False
    video = slides((EARTH, 4), (LION, 4))
    assert ground(space, video, LION.query) == grounder.find_moments(video, LION.query).to_dict()
    assert [path for path, _ in space.calls] == ["/schedule"]
    assert "torch.float16" not in list_cached_recipes(space)
