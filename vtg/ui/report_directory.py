"""The files beside a report's index.html: the data that a click on a query loads, and the videos to play."""

import hashlib
import logging
import re
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import Any

from vtg.common.files import write_atomically
from vtg.common.tables import join_truncated, wrap_file_errors
from vtg.errors import InputError
from vtg.labels.reading import make_file_finder
from vtg.ui.document import to_script_json
from vtg.ui.scene import Scene, read_filmstrip
from vtg.video import probe, write_stripped_copy

FILES_DIRECTORY = "index_files"
FILMSTRIP_FRAME_COUNT = 24
_GENERATED_FILE = re.compile(r"[0-9a-f]{20}\.(js|mp4|webm)")


class ReportDirectory:
    """Files are named by a hash of their source, so a second run reuses them and no page mixes two runs."""

    def __init__(self, path: Path) -> None:
        self.page_path, self.files_path = path / "index.html", path / FILES_DIRECTORY
        self.media: dict[str, Scene] = {}  # by vid: `duration`, `url` and `frames`, or else a `notice`
        self._used_paths: set[Path] = set()

    def add_data(self, data: Any) -> str:
        """Write `data` as a script, and return the name under which the page can load it."""
        text = to_script_json(data)
        self._write_script(name := _hash_text(text), text)
        return name

    def add_videos(self, vids: Iterable[str], video_directory: Path) -> None:
        """Copy each video and add it to `media`. A video that cannot be read gets a notice and a warning."""
        find_video, errors = make_file_finder(video_directory), []
        for vid in vids:
            try:
                with wrap_file_errors(Path(vid)):
                    self.media[vid] = self._copy_video(find_video(vid))
            except InputError as error:
                self.media[vid] = {"notice": str(error).replace(vid, hide_absolute_path(vid))}
                errors.append(str(error))
        if errors:
            logging.warning(
                "%d of %d videos will not play: %s", len(errors), len(self.media), join_truncated(errors, " | ")
            )

    def write_page(self, html: str) -> None:
        """Write index.html, and delete the files of earlier runs that it does not use."""
        with write_atomically(self.page_path) as temporary_path:
            temporary_path.write_text(html, encoding="utf-8")
        for path in self.files_path.resolve().iterdir():
            if _GENERATED_FILE.fullmatch(path.name) and path not in self._used_paths:
                path.unlink(missing_ok=True)

    def _copy_video(self, video: Path) -> Scene:
        """Write a copy with no metadata, since reports are shared, and a filmstrip."""
        self._used_paths.add(video.resolve())  # an input is never deleted, even if an earlier report holds it
        duration, status = probe(video).duration, video.stat()
        name = _hash_text(repr(("stripped", video.resolve(), status.st_size, status.st_mtime_ns)))
        if not self._reserve_path(f"{name}.js").exists():
            self._write_script(name, to_script_json(read_filmstrip(video, duration, FILMSTRIP_FRAME_COUNT)))
        if not (copy := self._reserve_path(f"{name}.mp4")).exists():
            write_stripped_copy(video, copy)
        return {"duration": duration, "url": f"{FILES_DIRECTORY}/{copy.name}", "frames": name}

    def _reserve_path(self, name: str) -> Path:
        self._used_paths.add(path := self.files_path.resolve() / name)
        return path

    def _write_script(self, name: str, text: str) -> None:
        """A page that is opened from disk can load a script, but cannot fetch JSON."""
        with write_atomically(self._reserve_path(f"{name}.js")) as temporary_path:
            temporary_path.write_text(f"document.currentScript.deliver({text});\n", encoding="utf-8")


def hide_absolute_path(vid: str) -> str:
    """Return `vid`, or its file name alone if it is an absolute path on any system."""
    path = PureWindowsPath(vid)
    return path.name if path.root else vid


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]
