import numpy as np
import pytest
from PIL import Image

from tests.videos import SECONDS, encode, picture
from vtg.backbone import Encoded
from vtg.index.cache import IndexCache
from vtg.index.indexer import EncoderConfig


class FakeEncoder:
    """Encodes a frame as its 4 by 4 pixel miniature, with two regions, and records the size of each batch."""

    def __init__(self, recipe):
        self.recipe, self.batch_sizes = recipe, []

    def __call__(self, pixels):
        self.batch_sizes.append(count := len(pixels))
        images = [Image.fromarray(frame).resize((4, 4), Image.Resampling.BOX) for frame in pixels]
        values = np.array(images, np.float32).reshape(count, -1) + len(self.recipe)
        vectors = (values[:, None].repeat(2, 1) / 3).astype(np.int8)
        lengths, owners = np.linalg.norm(vectors, axis=-1), np.zeros((count, 2, 2), np.uint8)
        regions = vectors, lengths, np.full((count, 2), 0.5), owners
        return Encoded(values / np.linalg.norm(values, axis=1, keepdims=True), regions, self.recipe)


def encode_slowed(path, factor):
    return encode(path, draw=lambda time: picture(time / factor), rate=5, numbers=range(5 * SECONDS * factor))


@pytest.fixture
def config():
    coarse = EncoderConfig(FakeEncoder("coarse"), 4, 160, "fake", "1", "coarse")
    return EncoderConfig(FakeEncoder("full"), 4, 224, "fake", "1", "full", coarse=coarse)


@pytest.fixture
def cache(tmp_path):
    return IndexCache(tmp_path / "cache")


@pytest.fixture(scope="session")
def short_video(tmp_path_factory):
    """24 s, with cuts at 8 s and 16 s."""
    return encode_slowed(tmp_path_factory.mktemp("videos") / "short.mp4", 2)


@pytest.fixture(scope="session")
def long_video(tmp_path_factory):
    """120 s, with cuts at 40 s and 80 s."""
    return encode_slowed(tmp_path_factory.mktemp("videos") / "long.mp4", 10)
