"""A video and its results as one HTML page that plays offline, in a notebook or from a file."""

import html
import tempfile
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

from vtg.common.files import write_atomically
from vtg.common.intervals import format_time
from vtg.common.result_format import MAX_OVERSHOOT_SECONDS, MAX_OVERSHOOT_SHARE
from vtg.errors import InputError
from vtg.result import Result
from vtg.ui.document import build_document
from vtg.ui.scene import Scene, WordMaps, build_scene, get_visible_maps, read_filmstrip
from vtg.video import probe, write_small_copy

# Base64 adds a third in the page and another third in an email attachment, which leaves the email under 25 MB.
MAX_VIDEO_BYTES = 12_000_000
TOO_LARGE_NOTICE = "The video is too large to fit in this page, so still frames stand in for it."
INITIAL_HEIGHT_PIXELS = 720  # of the iframe, until the page has measured itself

ResultLike = Result | Mapping[str, Any]
Where = Callable[[str, float], WordMaps]  # takes a query and a time in seconds


@dataclass(frozen=True, repr=False)
class Page:
    """An HTML page that a notebook displays. `has_video` is false if it holds only still frames."""

    html: str
    has_video: bool

    def save(self, path: str | PathLike[str]) -> None:
        """Write the page to `path`, replacing any existing file."""
        with write_atomically(Path(path)) as temporary_path:
            temporary_path.write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        """Return the page in an iframe, which isolates its styles and key bindings from the notebook's."""
        style = f"width: 100%; height: {INITIAL_HEIGHT_PIXELS}px; border: 0"
        return (
            f'<iframe title="vtg player" allow="fullscreen" style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'
        )

    def __repr__(self) -> str:
        return "<A vtg page. A notebook plays it; elsewhere, call .save('result.html') and open that file.>"


def show(video: str | PathLike[str], results: ResultLike | Sequence[ResultLike], where: Where | None = None) -> Page:
    """Build the page for `vtg.show`, which documents the parameters."""
    items = results if isinstance(results, Sequence) and not isinstance(results, str) else [results]
    if not items:
        raise InputError("`results` is empty. Pass at least one result.")
    validated_results = [item if isinstance(item, Result) else Result.from_dict(item) for item in items]
    path = Path(video).absolute()
    duration = probe(path).duration
    media = _embed_media(path, duration, path.stat().st_mtime_ns)
    has_video = "video" in media
    scenes = [
        build_scene(_add_duration_warning(result, duration))
        | {"duration": duration, "maps": get_visible_maps(result, where) if where and has_video else None}
        for result in validated_results
    ]
    return Page(build_document(validated_results[0].query, "single/single", media | {"scenes": scenes}), has_video)


def _add_duration_warning(result: Result, duration: float) -> Result:
    """Return `result`, with a warning if its duration differs from the video's `duration`."""
    if abs(result.duration - duration) <= max(MAX_OVERSHOOT_SECONDS, MAX_OVERSHOOT_SHARE * duration):
        return result
    warning = (
        f"This result is for a video of {format_time(result.duration)}, but this video lasts {format_time(duration)}."
    )
    return replace(result, warnings=[*result.warnings, warning])


@lru_cache(2)  # a notebook shows the same video repeatedly
def _embed_media(path: Path, duration: float, _modified_ns: int) -> Scene:
    """Return the `frames` of `path`, and either a small copy in base64 as `video`, or a `notice` if none fits."""
    with tempfile.TemporaryDirectory() as directory:
        copy_path = write_small_copy(path, Path(directory) / "copy.mp4", MAX_VIDEO_BYTES)
        media = {"video": b64encode(copy_path.read_bytes()).decode()} if copy_path else {"notice": TOO_LARGE_NOTICE}
        return media | {"frames": read_filmstrip(copy_path or path, duration)}  # the copy decodes faster
