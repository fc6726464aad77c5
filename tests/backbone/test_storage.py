"""A first download that fails, and a cache that is damaged or cannot be written."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from unittest.mock import Mock

import httpx2
import huggingface_hub
import numpy as np
import pytest
from huggingface_hub import constants
from huggingface_hub.utils._http import default_client_factory

import vtg
from tests.backbone.tiny import save_backbone
from vtg.backbone import Source
from vtg.backbone.weight_cache import BACKBONES_KEPT, load_or_compute
from vtg.video.example import example_video

COMMIT = "c0ffee00" * 5
NUMBERS = np.arange(40)


class InterruptedStream(httpx2.SyncByteStream):
    def __iter__(self):
        raise httpx2.RemoteProtocolError("peer closed connection without sending complete message body")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A mock Hub with one small model, behind the real client. Its `fault` selects a failure."""
    save_backbone(tmp_path / "model")
    files = {path.name: path.read_bytes() for path in (tmp_path / "model").iterdir()}
    state = Mock(fault=None)

    def respond(request):
        name = request.url.path.rpartition("/")[2]
        if state.fault == "proxy":
            raise httpx2.ProxyError("407 Proxy Authentication Required")
        if "/tree/" in request.url.path:
            tree = [
                {"type": "file", "path": n, "size": len(data), "oid": n.encode().hex()} for n, data in files.items()
            ]
            return httpx2.Response(200, json=tree)
        if name not in files:
            return httpx2.Response(200, json={"id": "some/model", "sha": COMMIT})
        headers = {"x-repo-commit": COMMIT, "etag": name.encode().hex(), "content-length": str(len(files[name]))}
        if state.fault == "broken" and name == "model.safetensors" and request.method == "GET":
            return httpx2.Response(200, headers=headers, stream=InterruptedStream())
        return httpx2.Response(200, headers=headers, content=files[name] if request.method == "GET" else b"")

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(time, "sleep", lambda _: None)  # between the client's retries
    huggingface_hub.set_client_factory(lambda: httpx2.Client(transport=httpx2.MockTransport(respond)))
    yield state
    huggingface_hub.set_client_factory(default_client_factory)


@pytest.mark.parametrize(("fault", "cause"), [("proxy", "407 Proxy"), ("broken", "peer closed")])
def test_a_failed_download_names_its_cause_and_the_next_start_resumes(hub, fault, cause):
    hub.fault = fault
    with pytest.raises(vtg.InputError, match=f"could not be downloaded .*{cause}.*hf download some/model"):
        Source.find("some/model")
    hub.fault = None
    assert Source.find("some/model").revision == COMMIT
    hub.fault = "proxy"
    assert Source.find("some/model") == Source.find("some/model", COMMIT)


def test_with_no_network_the_message_says_what_to_download(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(vtg.InputError, match="hf download google/siglip2-base-patch16-224 --revision"):
        vtg.load()


@pytest.fixture
def compute(tmp_path, monkeypatch):
    monkeypatch.setenv("VTG_CACHE", str(tmp_path / "cache"))
    return Mock(return_value={"numbers": NUMBERS, "more": NUMBERS[:3]})


def test_arrays_are_computed_once_for_each_input(compute):
    for inputs in ("a", "a", "b", "a"):
        assert np.array_equal(load_or_compute("test", inputs, compute)["numbers"], NUMBERS)
    assert compute.call_count == 2


def test_only_the_latest_backbones_are_kept(compute, tmp_path):
    for inputs in range(BACKBONES_KEPT + 2):
        load_or_compute("test", inputs, compute)
    assert len(list(tmp_path.glob("cache/backbones/*"))) == BACKBONES_KEPT


def test_a_corrupt_cache_file_never_changes_the_result(compute, tmp_path):
    load_or_compute("test", "a", compute)
    [path] = tmp_path.glob("cache/backbones/*")
    data = path.read_bytes()
    for offset in range(0, len(data), 5):
        for damaged in (data[:offset], data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1 :]):
            path.write_bytes(damaged)
            assert {name: list(values) for name, values in load_or_compute("test", "a", compute).items()} == {
                "numbers": list(NUMBERS),
                "more": [0, 1, 2],
            }


def test_concurrent_starts_leave_one_complete_file(compute, tmp_path):
    barrier = Barrier(4)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: load_or_compute("test", "a", lambda: (barrier.wait(), compute())[1]), range(4)))
    assert np.array_equal(load_or_compute("test", "a", compute)["numbers"], NUMBERS) and compute.call_count == 4
    assert len(list(tmp_path.glob("cache/backbones/*"))) == 1


def test_a_cache_that_cannot_be_written_is_skipped_or_reported(compute, tmp_path):
    (tmp_path / "cache").write_text("a file where the directory should be")
    assert np.array_equal(load_or_compute("test", "a", compute)["numbers"], NUMBERS)
    with pytest.raises(vtg.InputError, match=r"^The cache could not be written: .* set VTG_CACHE"):
        example_video()
