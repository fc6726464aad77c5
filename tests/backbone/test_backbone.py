"""Each fast path against the stock float32 towers."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from vtg.backbone import Backbone, FrameEncoder, Source, TextEncoder, frames
from vtg.backbone.int8 import supports_int8
from vtg.backbone.regions import REGION_COUNT
from vtg.video import read_frames_at
from vtg.video.example import example_video

pytestmark = pytest.mark.slow
needs_int8 = pytest.mark.skipif(not supports_int8(), reason="this processor uses the stock towers")

CPU = torch.device("cpu")
SENTENCES = ["a lion resting on a rock", "zwei Kinder spielen im Schnee"]
WORDS = ["lion", "running", "red", "狮子"]


@pytest.fixture(scope="module")
def pixels():
    """One frame of each shot of the example."""
    return np.stack([frame.pixels for frame in read_frames_at(example_video(), [3, 11, 19, 27], 224)])


@pytest.fixture(scope="module")
def reference(pixels):
    backbone = Backbone.load(Source.find(), CPU, fast=False)
    return backbone.frames(pixels).features, backbone.text(SENTENCES).numpy(), backbone.text(WORDS).numpy()


def compute_min_cosine(a, b):
    return (np.asarray(a) * np.asarray(b)).sum(1).min()


def test_the_fast_towers_agree_with_the_stock_ones(grounder, pixels, reference):
    assert compute_min_cosine(grounder.backbone.frames(pixels).features, reference[0]) > 0.98
    assert compute_min_cosine(grounder.backbone.text(SENTENCES), reference[1]) > 0.99
    assert compute_min_cosine(grounder.backbone.text(WORDS, words=True), reference[2]) > 0.92


def test_a_phrase_of_any_length_stays_distinct_when_approximated(grounder):
    encoder = grounder.backbone.text
    sentences = [
        "wet dog shaking its fur",
        "old man opening a gate",
        "two boats under the bridge",
        "hot soup in a bowl",
    ]
    for count in range(1, 6):
        phrases = [" ".join(sentence.split()[:count]) for sentence in sentences]
        short, full = encoder(phrases, words=True), encoder(phrases)
        assert torch.cosine_similarity(short - full.mean(0), full - full.mean(0)).mean() > 0.85, phrases


def test_a_text_does_not_depend_on_its_batch(grounder):
    together = grounder.backbone.text(SENTENCES + WORDS, [False] * len(SENTENCES) + [True] * len(WORDS))
    separate = [grounder.backbone.text([each], each in WORDS) for each in SENTENCES + WORDS]
    assert torch.allclose(together, torch.cat(separate), atol=1e-5)


def test_a_frame_does_not_depend_on_its_batch(grounder, pixels):
    together, alone = grounder.backbone.frames(pixels[:3]), grounder.backbone.frames(pixels[1:2])
    assert np.allclose(together.features[1], alone.features[0], atol=1e-5)
    assert np.abs(together.regions[0][1].astype(int) - alone.regions[0][0]).max() <= 1


@needs_int8
def test_the_coarse_encoder_identifies_each_frame_and_has_regions_of_the_same_shape(grounder, pixels, reference):
    coarse, full = grounder.backbone.frames.coarse(pixels), grounder.backbone.frames(pixels[:1])
    assert compute_min_cosine(coarse.features, reference[0]) > 0.8
    assert (coarse.features @ reference[0].T).argmax(1).tolist() == list(range(len(pixels)))
    assert [array.shape[1:] for array in coarse.regions] == [array.shape[1:] for array in full.regions]
    assert all(len(np.unique(owners)) == REGION_COUNT for owners in coarse.regions[3])


def test_a_processor_without_avx2_gets_the_stock_tower(pixels, reference, monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "DEFAULT")
    assert compute_min_cosine(FrameEncoder(Source.find(), CPU)(pixels[:1]).features, reference[0][:1]) > 0.9999


@needs_int8
def test_the_fast_towers_need_no_transformers():
    code = """
import sys; sys.modules["transformers"] = None
import numpy, torch; from vtg.backbone import Backbone, Source
backbone = Backbone.load(Source.find(), torch.device("cpu"))
backbone.text(["a lion"]), backbone.frames(numpy.zeros((1, 8, 8, 3), "uint8"))
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@needs_int8
def test_the_image_tower_is_built_once_when_it_is_first_needed(pixels, monkeypatch):
    monkeypatch.setattr(frames, "Int8Tower", Mock(wraps=frames.Int8Tower))
    encoder = FrameEncoder(Source.find(), CPU)
    frames.Int8Tower.assert_not_called()
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(encoder, [pixels[:1]] * 2)
    frames.Int8Tower.assert_called_once()
    assert np.array_equal(first.features, second.features)


def test_a_start_from_the_cache_gives_bit_identical_vectors(grounder):
    again = TextEncoder(grounder.backbone.source, grounder.backbone.text.device)
    assert torch.equal(again(WORDS, words=True), grounder.backbone.text(WORDS, words=True))
