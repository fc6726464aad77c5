import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from tests.videos import encode

# Each line's text, its interval in seconds, and the pixel row of its top.
LINES = [
    ("Quarterly report", 0, 8, 20),
    ("Balance: 501", 0, 3, 80),
    ("Balance: 591", 3, 6, 80),
    ("Payment failed", 1, 3, 200),
    ("Payment failed", 3, 5, 140),
]


def draw_screen(time):
    image = Image.new("RGB", (480, 272), "white")
    for text, start, end, top in LINES:
        if start <= time < end:
            ImageDraw.Draw(image).text((40, top), text, "black", ImageFont.load_default(24))
    return np.array(image)


@pytest.fixture(scope="session")
def screen_recording(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("screen") / "screen.mp4", draw=draw_screen, rate=4, numbers=range(32))
