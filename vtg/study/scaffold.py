"""Creates a new study that can be built without any edit."""

import json
import logging
import mimetypes
import shutil
from pathlib import Path
from string import Template

from vtg.common.files import write_atomically
from vtg.common.outputs import check_outputs
from vtg.common.tables import read_text, write_csv
from vtg.errors import DataError, VideoError
from vtg.labels.reading import list_videos
from vtg.study.settings import SETTINGS_FILE
from vtg.video import probe
from vtg.video.example import MOMENTS, example_video

EXAMPLE_NAME = "example.mp4"
# The example's first moment is the practice item.
EXAMPLE_ITEMS = (
    *MOMENTS[1:],
    MOMENTS[2]._replace(query="a big cat with a mane"),
    MOMENTS[3]._replace(query="a tall iron tower"),
    ("a child riding a bicycle", "not in the video", ""),
)


def create_study(directory: Path, video_directory: Path | None = None, *, overwrite: bool = False) -> None:
    """Write study.toml and items.csv, with items for the example video or a blank row per file of `video_directory`."""
    settings_path, items_path = directory / SETTINGS_FILE, directory / "items.csv"
    if settings_path.exists() and not overwrite:
        raise DataError(f"{directory.resolve().name} already has {SETTINGS_FILE}; choose another directory")
    example_path = None if video_directory else directory / "videos" / EXAMPLE_NAME
    videos = list(filter(_is_video, list_videos(video_directory))) if video_directory else []
    if video_directory and not videos:
        raise DataError(f"there is no video in {video_directory.resolve().name}; give --videos another directory")
    rows: list[tuple[str, ...]] = [(path.name, "", "", "") for path in videos]
    rows = rows or [(EXAMPLE_NAME, *item) for item in EXAMPLE_ITEMS]
    videos_setting = video_directory.resolve().as_posix() if video_directory else "videos"
    template = Template(read_text(Path(__file__).parent / "templates" / SETTINGS_FILE))
    with check_outputs([settings_path, items_path, example_path], videos, command="study init", overwrite=overwrite):
        if example_path:
            with write_atomically(example_path) as temporary_path:
                shutil.copyfile(example_video(), temporary_path)
        write_csv(items_path, ("video", "query", "start", "end"), rows)
        with write_atomically(settings_path) as temporary_path:
            text = template.substitute(videos=json.dumps(videos_setting, ensure_ascii=False))
            temporary_path.write_text(text, encoding="utf-8")


def _is_video(path: Path) -> bool:
    """Probing is slow, so a video extension is trusted until the build."""
    if (mimetypes.guess_type(path)[0] or "").startswith("video/"):
        return True
    try:
        probe(path)
    except VideoError:
        logging.warning("Skipped %r, which is not a readable video.", path.name)
        return False
    return True
