"""The videos that a visitor can try with one click."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from vtg.common.tables import read_text
from vtg.errors import DataError
from vtg.labels.reading import list_videos
from vtg.ui.scene import to_jpeg, to_jpeg_url
from vtg.video import open_video, probe
from vtg.video.example import MOMENTS, example_video

POSTER_SHORT_SIDE_PIXELS = 432
QUESTION_QUERY = "when does the Eiffel Tower appear?"
NEGATION_QUERY = "no animals"
ORDINAL_QUERY = "the second big cat"
ABSENT_QUERY = "a dog on a skateboard"
SUGGESTED_QUERIES = QUESTION_QUERY, NEGATION_QUERY, ORDINAL_QUERY, ABSENT_QUERY


@dataclass
class Example:
    """The first of `queries` is searched at once, and the rest are offered."""

    title: str
    path: Path
    queries: list[str]

    def render_poster(self) -> str:
        """Return the first frame as a data URL."""
        with open_video(self.path, short_side=POSTER_SHORT_SIDE_PIXELS) as video:
            return to_jpeg_url(to_jpeg(next(iter(video)).pixels))


def find_examples(directory: Path | None) -> list[Example]:
    """Return the built-in film, or the videos in `directory`. `clip.txt` lists the queries for `clip.mp4`."""
    if directory is None:
        # In a short-lived thread: PyAV leaves a scaler with each thread, on which ZeroGPU's fork would hang.
        with ThreadPoolExecutor(1) as thread:
            film = thread.submit(example_video).result()
        return [Example("Example film", film, [MOMENTS[0].query, *SUGGESTED_QUERIES])]
    paths = list_videos(directory) if directory.is_dir() else []
    if not paths:
        raise DataError(f"{directory} is not a directory with videos in it. Give one, or leave out --examples.")
    for path in paths:
        probe(path)  # so that a bad file fails at startup
    return [Example(path.stem, path.resolve(), _read_queries(path.with_suffix(".txt"))) for path in paths]


def _read_queries(path: Path) -> list[str]:
    lines = read_text(path).splitlines() if path.exists() else []
    return [line.strip() for line in lines if line.strip()]
