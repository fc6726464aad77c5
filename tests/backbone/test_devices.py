"""Simulations of the devices that a test machine may lack."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from unittest.mock import Mock

import numpy as np
import pytest
import torch

import vtg
from tests.backbone.tiny import save_backbone
from vtg.backbone import Backbone, FrameEncoder, Source, choose_device, devices
from vtg.common import cores

BUILT_FOR = ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_100", "sm_120", "compute_120"]
PASCAL, VOLTA, ADA, FUTURE = (6, 1), (7, 0), (8, 9), (13, 0)


@pytest.fixture
def simulate_devices(monkeypatch):
    def simulate(gpus, mps=False):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(gpus))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(gpus))
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: BUILT_FOR)
        monkeypatch.setattr(torch.cuda, "get_device_capability", gpus.__getitem__)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)

    return simulate


@pytest.mark.parametrize(
    ("gpus", "mps", "chosen"),
    [([ADA], True, "cuda"), ([FUTURE], False, "cuda"), ([], True, "mps"), ([], False, "cpu")],
)
def test_the_fastest_device_is_chosen(simulate_devices, gpus, mps, chosen):
    simulate_devices(gpus, mps)
    assert choose_device().type == chosen
    assert devices.get_dtype(choose_device()) == (torch.float16 if gpus else torch.float32)
    with pytest.raises(vtg.InputError, match=f"no device 'cuda:7' here. Choose from: {chosen}"):
        choose_device("cuda:7")


@pytest.mark.parametrize(("gpus", "chosen"), [([PASCAL], "cpu"), ([VOLTA], "cpu"), ([PASCAL, ADA], "cuda:1")])
def test_an_unsupported_gpu_is_skipped_with_the_reason(simulate_devices, caplog, gpus, chosen):
    simulate_devices(gpus)
    assert str(choose_device()) == chosen and "no code for the GPU cuda:0" in caplog.text
    with pytest.raises(vtg.InputError, match=rf"compute capability {gpus[0][0]}\..* Choose from: {chosen}"):
        choose_device("cuda")


def test_the_towers_never_run_concurrently_on_a_single_thread_device(tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "SINGLE_THREAD_DEVICES", ("cpu",))
    save_backbone(tmp_path)
    backbone, active, concurrency = Backbone.load(Source.find(str(tmp_path)), torch.device("cpu")), [], []

    def record_concurrency(*_):
        active.append(1)
        time.sleep(0.02)
        concurrency.append(len(active))
        active.pop()

    for tower in (backbone.frames.tower, backbone.text.model.text_model):
        tower.register_forward_hook(record_concurrency)
    jobs = [lambda: backbone.frames(np.zeros((1, 8, 8, 3), np.uint8)), lambda: backbone.text(["a lion"])] * 4
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda job: job(), jobs))
    assert concurrency == [1] * 8


def test_full_size_frames_are_converted_to_floats_one_at_a_time(tmp_path):
    save_backbone(tmp_path)
    encoder = FrameEncoder(Source.find(str(tmp_path)), torch.device("cpu"))
    encoder._resize_frames = resize_frames = Mock(wraps=encoder._resize_frames)
    encoder._encode_batch(np.zeros((2, 2160, 3840, 3), np.uint8))
    assert [len(call.args[0]) for call in resize_frames.call_args_list] == [1, 1]


@pytest.mark.parametrize(("capacity", "batch_sizes"), [(3, [8, 4, 2, 2, 2, 2]), (0, [8, 4, 2, 1])])
def test_a_batch_is_halved_while_memory_runs_out(tmp_path, capacity, batch_sizes):
    save_backbone(tmp_path)
    encoder, attempts = FrameEncoder(Source.find(str(tmp_path)), torch.device("cpu")), []

    def allocate(_, inputs):
        attempts.append(len(inputs[0]))
        if attempts[-1] > capacity:
            raise torch.OutOfMemoryError

    encoder.tower.register_forward_pre_hook(allocate)
    encoder.batch_size = 8
    with nullcontext() if capacity else pytest.raises(vtg.InputError, match="out of memory"):
        encoder._encode_within_memory(np.zeros((8, 8, 8, 3), np.uint8))
    assert attempts == batch_sizes


def test_the_stock_model_is_loaded_once_for_both_towers(tmp_path, monkeypatch):
    save_backbone(tmp_path)
    source = Source.find(str(tmp_path))
    monkeypatch.setattr(Source, "load_model", load_model := Mock(wraps=source.load_model))
    Backbone.load(source, torch.device("cpu"))
    load_model.assert_called_once()


@pytest.mark.parametrize(
    ("contents", "expected"),
    [(["150000 100000"], 2), (["max 100000"], 8), (["300000", "100000"], 3), (["-1", "100000"], 8), (["99 1"], 8)],
)
def test_the_core_count_follows_the_cpu_quota(tmp_path, monkeypatch, contents, expected):
    paths = [tmp_path / str(number) for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_text(f"{content}\n")
    monkeypatch.setattr(cores, "QUOTA_FILES", [[tmp_path / "missing"], paths])
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    assert cores.count_cores() == expected
