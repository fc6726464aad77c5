"""These tests need a CUDA GPU and download nothing: the backbone has the real architecture and random weights."""

import pytest
import torch

import vtg
from benchmarks.speed.random_model import write_random_model
from benchmarks.speed.synthetic import write_synthetic_video


@pytest.fixture(scope="session", autouse=True)
def cuda():
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    return torch.device("cuda")


@pytest.fixture(scope="session")
def random_model(cuda, tmp_path_factory):
    return write_random_model(tmp_path_factory.mktemp("model"), cuda, vocabulary_size=4000)


@pytest.fixture(scope="session")
def gpu_grounder(random_model):
    return vtg.load(random_model, device="cuda")


@pytest.fixture(scope="session")
def synthetic_video(cuda, tmp_path_factory):
    """Four shots of 7 s."""
    return write_synthetic_video(tmp_path_factory.mktemp("video") / "shots.mp4", 28)
