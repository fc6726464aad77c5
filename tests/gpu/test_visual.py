import json
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

import vtg
from vtg.backbone import Backbone
from vtg.cli import app
from vtg.models import checkpoint
from vtg.video import read_frames_at

QUERIES = ["a dog", "a man rides a horse", "a woman opens the door", "children in the water"]


@pytest.fixture(scope="module")
def pixels(synthetic_video):
    return np.stack([frame.pixels for frame in read_frames_at(synthetic_video, [3, 10, 17, 24], 224)])


def compute_centred_cosines(actual, expected):
    """Subtract the mean first, because a random backbone's vectors are all similar."""
    actual, expected = torch.as_tensor(actual), torch.as_tensor(expected)
    return torch.cosine_similarity(actual - expected.mean(0), expected - expected.mean(0))


@contextmanager
def limit_gpu_memory(spare_bytes):
    torch.cuda.empty_cache()
    total_bytes = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + spare_bytes) / total_bytes)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def test_half_precision_agrees_with_float32(gpu_grounder, pixels):
    half = gpu_grounder.backbone
    single = Backbone.load(half.source, torch.device("cpu"), fast=False)
    assert compute_centred_cosines(half.frames(pixels).features, single.frames(pixels).features).min() > 0.999
    assert compute_centred_cosines(half.text(QUERIES), single.text(QUERIES)).min() > 0.999


def test_the_gpu_gives_the_segments_of_the_dense_cpu_index(gpu_grounder, random_model, synthetic_video):
    cpu_grounder = vtg.load(random_model, device="cpu")
    *partial_indexes, index = gpu_grounder.index_steps(synthetic_video, cache=False)
    expected = cpu_grounder.index(synthetic_video, cache=False)
    assert partial_indexes and all(each.coarse is None for each in [*partial_indexes, index])
    assert np.array_equal(index.times, expected.times) and np.array_equal(index.edges, expected.edges)
    assert compute_centred_cosines(index.features, expected.features).min() > 0.97
    for query in QUERIES:
        best, expected_best = (gpu_grounder.ground(each, query).segments[0] for each in (index, expected))
        assert (best.start, best.end) == pytest.approx((expected_best.start, expected_best.end), abs=1.01), query


def test_a_batch_that_does_not_fit_in_memory_is_split(gpu_grounder, pixels):
    batch, encoder = np.tile(pixels, (32, 1, 1, 1)), gpu_grounder.backbone.frames
    expected = encoder(batch).features
    failure_count = torch.cuda.memory_stats()["num_ooms"]
    with limit_gpu_memory(100_000_000):
        assert compute_centred_cosines(encoder(batch).features, expected).min() > 0.999
    assert torch.cuda.memory_stats()["num_ooms"] > failure_count


def test_a_model_that_does_not_fit_in_memory_is_refused_with_a_remedy(random_model):
    with limit_gpu_memory(1_000_000), pytest.raises(vtg.InputError, match=r"out of memory.*--device cpu"):
        vtg.load(random_model, device="cuda")


@pytest.mark.parametrize("model", checkpoint.SHIPPED_NAMES)
def test_a_model_trained_on_the_gpu_answers_on_the_cpu(gpu_grounder, synthetic_video, tmp_path, model):
    index, labels = gpu_grounder.index(synthetic_video), []
    for number in range(8):
        index.save(tmp_path / "features" / f"{number}.npz")
        for shot, query in enumerate(QUERIES):
            window = [7 * shot, 7 * shot + 7]
            labels.append({"qid": len(labels), "vid": str(number), "query": query, "relevant_windows": [window]})
    (tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, labels)))
    arguments = ["train", tmp_path / "labels.jsonl", "--features", tmp_path / "features", "--out", tmp_path / "trained"]
    arguments += ["--model", model, "--backbone", gpu_grounder.backbone.source.name, "--device", "cuda", "--epochs", 2]
    allocation_count = torch.cuda.memory_stats()["allocation.all.allocated"]
    completed = CliRunner().invoke(app, [*map(str, arguments), "--set", "batch_size=4"], catch_exceptions=False)
    assert completed.exit_code == 0, completed.output
    assert torch.cuda.memory_stats()["allocation.all.allocated"] > allocation_count
    result = vtg.load(tmp_path / "trained", device="cpu").ground(index, QUERIES[0])
    assert result.segments and np.isfinite(result.scores).all()
