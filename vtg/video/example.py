"""The built-in example: a short video made from the photographs and footage that Gradio ships."""

from collections.abc import Iterator
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from vtg.common.files import get_cache_directory, write_atomically
from vtg.video import Frame, write_video

FILE_NAME = "example-1.mp4"  # increment the number when the content changes, to invalidate caches
SIZE_PIXELS = (768, 432)
FRAMES_PER_SECOND = 15
ZOOM = 0.1  # the fraction of a photograph that its zoom crops


class Moment(NamedTuple):
    query: str
    start: float
    end: float


MOMENTS = (
    Moment("a cheetah running across the savanna", 0, 6),
    Moment("the Earth seen from space at night", 6, 14),
    Moment("a lion resting on a rock", 14, 22),
    Moment("the Eiffel Tower lit up at dusk", 22, 28),
)


def example_video() -> Path:
    """Return the path of the example video, which is rendered on the first call and cached."""
    path = get_cache_directory() / FILE_NAME
    if not path.exists():
        with write_atomically(path) as temporary_path:
            write_video(
                (Frame(n / FRAMES_PER_SECOND, np.asarray(image)) for n, image in enumerate(_render_frames())),
                temporary_path,
            )
    return path


def _render_frames() -> Iterator[Image.Image]:
    gradio = find_spec("gradio")  # found, not imported: that takes seconds
    assert gradio and gradio.origin
    media = Path(gradio.origin).parent / "media_assets"
    cheetah, earth, lion, tower = (round((moment.end - moment.start) * FRAMES_PER_SECOND) for moment in MOMENTS)
    return chain(
        _render_photograph(media / "images/cheetah.jpg", cheetah, fill=True),
        _read_footage(media / "videos/world.mp4", earth),
        _render_photograph(media / "images/lion.jpg", lion),
        _render_photograph(media / "images/tower.jpg", tower),
    )


def _render_photograph(path: Path, count: int, fill: bool = False) -> Iterator[Image.Image]:
    """Yield `count` frames that zoom into a photograph: cropped if `fill`, else over a blurred copy of itself."""
    width, height = SIZE_PIXELS
    with Image.open(path) as photograph:
        still = ImageOps.fit(photograph, SIZE_PIXELS, Image.Resampling.LANCZOS)
        if not fill:
            still = ImageEnhance.Brightness(still.filter(ImageFilter.GaussianBlur(height / 3))).enhance(0.55)
            whole = ImageOps.contain(photograph, SIZE_PIXELS, Image.Resampling.LANCZOS)
            still.paste(whole, ((width - whole.width) // 2, 0))
    for cropped in np.linspace(0, ZOOM, count):
        box = (width * cropped / 2, height * cropped / 4, width * (1 - cropped / 2), height * (1 - cropped * 3 / 4))
        yield still.resize(SIZE_PIXELS, Image.Resampling.BILINEAR, box)


def _read_footage(path: Path, count: int) -> Iterator[Image.Image]:
    with av.open(path) as container:
        frames = container.decode(video=0)
        for n in range(count):
            frame = next(frame for frame in frames if (frame.time or 0) >= n / FRAMES_PER_SECOND)
            yield frame.to_image(width=SIZE_PIXELS[0], height=SIZE_PIXELS[1], interpolation="BICUBIC")
