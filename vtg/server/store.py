"""Uploaded videos: each in its own directory under a secret id, within limits of age, count and disk space."""

import atexit
import logging
import math
import secrets
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from vtg import limits
from vtg.errors import InputError, StorageError, VideoError
from vtg.index.cache import IndexCache
from vtg.server.jobs import Job
from vtg.video import VideoInfo

if TYPE_CHECKING:
    from vtg.index.sources import VideoSources

MAX_VIDEOS = 64
IN_USE_SECONDS = 300  # a video used this recently is evicted only if its owner holds more than others
CLOSED_TAB_SECONDS = 15 * 60  # an open tab calls every minute
DOWNLOAD_SECONDS = 120
EXPIRY_INTERVAL_SECONDS = 30
SHUTDOWN_TIMEOUT_SECONDS = 5

log = logging.getLogger(__name__)


class GoneError(InputError):
    """A video has expired, or was never uploaded."""


@dataclass(eq=False)
class StoredVideo:
    """One upload or example. Its `id` is the only credential needed to use it."""

    id: str
    directory: Path
    path: Path
    owner: str | None  # the uploader's address; None for an example, which all visitors share
    name: str = ""  # of the file on the visitor's device
    size: int = 0  # bytes in `directory`, plus those reserved
    hold_count: int = 0
    used_at: float = field(default_factory=time.monotonic)
    is_answered: bool = False  # by the API, so that no client is known to need it
    tabs: dict[str, float] = field(default_factory=dict)  # when each tab that shows it last called
    served_files: dict[str, Path] = field(default_factory=dict)  # by the secret name in their URL

    jobs: dict[tuple, Job] = field(default_factory=dict)  # least recently used first
    sources: "VideoSources | None" = None
    subtitles: Path | None = None  # added on the page
    info: VideoInfo | None = None
    duration: float = math.inf  # until it is known
    thumbnails: dict[float, bytes] = field(default_factory=dict)  # by time, in the order in which they were shown

    @property
    def is_idle(self) -> bool:
        return not self.hold_count and (self.is_answered or time.monotonic() - self.used_at > IN_USE_SECONDS)

    def register_tab(self, tab: object) -> None:
        """Record a call from `tab`. An example's tabs share one entry, or their ids would accumulate."""
        self.tabs[str(tab) if self.owner is not None else ""] = time.monotonic()

    def publish_file(self, path: Path) -> str:
        """Return the URL, relative to the app, from which a browser can fetch `path`."""
        self.served_files[name := secrets.token_hex(16)] = path
        return f"gradio_api/file={self.id}/{name}"


class Store:
    """The videos of one server process, in a subdirectory of `root`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.max_videos, self.max_bytes = MAX_VIDEOS, limits.MAX_STORE_BYTES
        self.videos: dict[str, StoredVideo] = {}
        self.lock = threading.RLock()
        self._hold_count = 0
        self._directory_lock: FileLock | None = None

    def get_directory(self) -> Path:
        """Return this process's directory. The first call deletes those of killed servers and starts the expiry."""
        with self.lock:
            if not self._directory_lock:
                for other in self.root.glob("*/"):
                    with suppress(OSError):  # a running server holds its lock
                        FileLock(other / "lock", timeout=0).acquire().lock.release()
                        shutil.rmtree(other)
                (directory := self.root / secrets.token_hex(8)).mkdir(mode=0o700, parents=True)
                self._directory_lock = FileLock(directory / "lock", thread_local=False)
                self._directory_lock.acquire()
                atexit.register(self.shut_down)
                threading.Thread(target=self._run_expiry, args=[self._directory_lock], daemon=True).start()
            return Path(self._directory_lock.lock_file).parent

    def get_cache(self, video: StoredVideo | None = None) -> IndexCache:
        """Return the cache for `video`'s indexes.

        An example's outlast the process, and those of a page's upload are deleted with it. API clients upload the
        same file for each query, so they share one cache, which is also the one returned without `video`.
        """
        if video and video.owner is None:
            return IndexCache()
        directory = video.directory if video and video.tabs else self.get_directory()
        return IndexCache(directory / "indexes", max_age_seconds=limits.MAX_KEEP_SECONDS)

    def add_video(self, owner: str | None, *, example: Path | None = None, expected_bytes: int = 0) -> StoredVideo:
        """Create an entry for an upload, if `expected_bytes` would fit, or for an example, which is never deleted."""
        with self.lock:
            video_id = secrets.token_hex(16)
            directory = self.get_directory() / video_id
            video = StoredVideo(video_id, directory, example or directory, owner)
            if not example:
                self._select_evictions(video, expected_bytes)  # raises if full; a declared size evicts nothing
                self.reserve_bytes(video, 0)
            directory.mkdir(mode=0o700, parents=True)
            self.videos[video_id] = video
            return video

    def get_video(self, video_id: str, *, touch: bool = True) -> StoredVideo:
        """Return the video with this id. `touch` postpones its expiry."""
        if not str(video_id).isalnum():
            raise VideoError("Upload the video, as `handle_file` does: this server opens no URL and no path.")
        if not (video := self.videos.get(video_id)):
            raise GoneError("The server does not have this video, or no longer. Upload it again.")
        if touch:
            video.used_at = time.monotonic()
        return video

    def reserve_bytes(self, video: StoredVideo, byte_count: int) -> None:
        """Add `byte_count` to `video.size`, evicting other videos if necessary."""
        with self.lock:
            for other in self._select_evictions(video, byte_count):
                self.delete_video(other)
            video.size += byte_count

    @contextmanager
    def hold_video(self, video: StoredVideo, *, reserved_bytes: int = 0) -> Iterator[None]:
        """Keep `video` from expiring within the block, and reserve space for what the block writes."""
        with self.lock:
            self.get_video(video.id)
            if reserved_bytes:
                self.reserve_bytes(video, reserved_bytes)
            video.hold_count += 1
            self._hold_count += 1
        try:
            yield
        finally:
            with self.lock:
                video.hold_count -= 1
                self._hold_count -= 1
                video.used_at = time.monotonic()
                video.size -= reserved_bytes
                self._measure_size(video)
                if video.id not in self.videos:  # deleted meanwhile, and the block may have written more
                    self.delete_video(video)

    def delete_video(self, video: StoredVideo) -> None:
        """Cancel the video's jobs and delete its files, without waiting for the jobs to exit."""
        with self.lock:
            self.videos.pop(video.id, None)
            for job in video.jobs.values():
                job.stop()
            video.jobs, video.sources = {}, None  # they refer back to the video, which would delay freeing them
            shutil.rmtree(video.directory, ignore_errors=True)

    def delete_expired(self) -> None:
        now = time.monotonic()
        with self.lock:
            for video in list(self.videos.values()):
                for download in video.directory.glob("download-*/"):
                    if not video.hold_count and time.time() - download.stat().st_mtime > DOWNLOAD_SECONDS:
                        shutil.rmtree(download, ignore_errors=True)
                video.served_files = {name: path for name, path in video.served_files.items() if path.exists()}
                self._measure_size(video)
                is_unused = not video.hold_count and now - video.used_at > limits.MAX_KEEP_SECONDS
                is_closed = now - max(video.tabs.values(), default=now) > CLOSED_TAB_SECONDS
                if video.owner is not None and (is_unused or is_closed):
                    self.delete_video(video)
        self.get_cache().prune()

    def shut_down(self) -> None:
        """Cancel all jobs and delete all that this process has stored."""
        for video in list(self.videos.values()):
            self.delete_video(video)
        deadline = time.monotonic() + SHUTDOWN_TIMEOUT_SECONDS
        while self._hold_count and time.monotonic() < deadline:
            time.sleep(0.05)
        directory_lock, self._directory_lock = self._directory_lock, None
        if directory_lock:
            directory_lock.release()
            shutil.rmtree(Path(directory_lock.lock_file).parent, ignore_errors=True)

    def _run_expiry(self, directory_lock: FileLock) -> None:
        time.sleep(EXPIRY_INTERVAL_SECONDS)
        while self._directory_lock is directory_lock:
            try:
                self.delete_expired()
            except Exception:
                log.exception("Some expired files could not be deleted. Retrying soon.")
            time.sleep(EXPIRY_INTERVAL_SECONDS)

    def _measure_size(self, video: StoredVideo) -> None:
        if not video.hold_count:
            with suppress(OSError):
                video.size = sum(path.stat().st_size for path in video.directory.rglob("*") if path.is_file())

    def _select_evictions(self, video: StoredVideo, added_bytes: int) -> list[StoredVideo]:
        """Return the videos to delete so that `video` can grow: idle ones, then those of the largest owner."""
        kept = sorted({*self.videos.values(), video}, key=lambda other: (not other.is_answered, other.used_at))
        quotas: list[tuple[Callable[[StoredVideo], int], int]] = [
            (lambda other: int(other.owner is not None), self.max_videos),
            (lambda other: other.size + (added_bytes if other is video else 0), self.max_bytes),
        ]
        evicted = []
        for get_usage, limit in quotas:
            while sum(map(get_usage, kept)) > limit:
                counts, usage = Counter(other.owner for other in kept), Counter[str | None]()
                for other in kept:
                    usage[other.owner] += get_usage(other)
                others = [other for other in kept if other is not video and other.owner is not None]
                surplus = [other for other in others if counts[other.owner] > 1]
                surplus = [other for other in surplus if usage[other.owner] > usage[video.owner]]
                surplus.sort(key=lambda other: -usage[other.owner])
                if not (candidates := [other for other in others if other.is_idle] or surplus):
                    raise StorageError(
                        f"The server is full: it keeps at most {self.max_videos} videos and "
                        f"{self.max_bytes / 1e9:.3g} GB at a time. Try again in a few minutes."
                    )
                kept.remove(candidates[0])
                evicted.append(candidates[0])
        return evicted
