"""The jobs of a stored video: one for each source, search, playback copy and download, shared by all who need it."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vtg import limits
from vtg.index import Index, builder
from vtg.index.indexer import EncoderConfig
from vtg.index.sources import VideoSources
from vtg.result import SourceName
from vtg.server import zerogpu
from vtg.server.jobs import LEASE_SECONDS, Job, JobQueue, current_job
from vtg.server.models import ModelRegistry
from vtg.server.store import Store, StoredVideo
from vtg.video import probe, write_playable_copy

if TYPE_CHECKING:
    from vtg.grounder import SearchStep

LONG_VIDEO_SECONDS = 300
MAX_FINISHED_JOBS = 24  # of one upload; they are its cache of answers
MAX_FINISHED_EXAMPLE_JOBS = 128
# Each published partial index costs an answer, which delays the indexing. So the next one must have this many times
# the progress, or come this much later.
PUBLISH_GROWTH = 2
PUBLISH_INTERVAL_SECONDS = 5


@dataclass(frozen=True)
class SearchRequest:
    """All that a search depends on, besides the video."""

    query: str
    model: str
    literal: bool
    top_k: int
    subtitles: Path | None


class VideoService:
    """Starts the jobs of the page and the web API. A request for a job that exists returns that job.

    Args:
        gpu_config: On ZeroGPU, the encoder that runs on the borrowed GPU.
    """

    def __init__(self, models: ModelRegistry, store: Store, gpu_config: EncoderConfig | None = None) -> None:
        self.models, self.store, self.gpu_config = models, store, gpu_config
        self.indexing_queue = JobQueue(slot_count=3, max_waiting=limits.MAX_QUEUE_SIZE)
        # For work of a few seconds, which must not wait behind indexing: refinement, probes and cheap sources.
        self.query_queue = JobQueue(slot_count=3, max_waiting=limits.MAX_QUEUE_SIZE)
        self.playback_queue = JobQueue(slot_count=2, max_waiting=store.max_videos)
        self.export_queue = JobQueue(slot_count=2, max_waiting=8)

    def start_job[T](self, video: StoredVideo, key: tuple, run: Callable[[Job], Iterator[T]], **options: Any) -> Job[T]:
        """Return `video`'s job for `key`, whose first item names its kind. Starts it if it is missing or expired."""

        def run_holding(job: Job) -> Iterator[T]:
            with self.store.hold_video(video):
                yield from run(job)

        defaults: dict[str, Any] = {"client": video.owner, "is_long": lambda: video.duration > LONG_VIDEO_SECONDS}
        max_finished = MAX_FINISHED_EXAMPLE_JOBS if video.owner is None else MAX_FINISHED_JOBS
        with self.store.lock:
            self.store.get_video(video.id, touch=False)
            jobs = dict(video.jobs)  # replaced whole, so that readers need no lock
            job = jobs.pop(key, None)
            if not job or job.state == "expired":
                job = Job(run_holding, **defaults | options)
            job.renew_lease(LEASE_SECONDS)
            for old_key in [old_key for old_key, old in jobs.items() if not old.is_running][:-max_finished]:
                del jobs[old_key]
            video.jobs = jobs | {key: job}
        return job

    def reset_jobs(self, video: StoredVideo) -> None:
        """Forget the cancelled and failed jobs, so that the next request for each starts it again."""
        with self.store.lock:
            video.jobs = {key: job for key, job in video.jobs.items() if job.state in ("running", "done")}

    def start_indexing(self, video: StoredVideo, source: SourceName, subtitles: Path | None) -> Job:
        """Return the job that yields what `VideoSources.read(source)` yields."""

        def index_source(job: Job) -> Iterator[Any]:
            sources = self._open_sources(video, subtitles)
            if source == "visual" and self.indexing_queue.running:  # a cached index and a bad file skip the queue
                if cached := builder.load_cached_index(video.path, sources.encoder_config, sources.cache):
                    video.duration = cached.duration
                    yield cached
                    return
                video.duration = probe(video.path).duration
            published_at, published_progress = time.monotonic(), 0.0
            queue = self.query_queue if source != "visual" and sources.is_cheap(source) else self.indexing_queue
            with queue.acquire_slot(job), closing(sources.read_unshared(source)) as steps:
                for step in steps:
                    job.raise_if_stopped()
                    job.progress = step.progress
                    if source == "visual":
                        video.duration = step.duration
                    is_due = time.monotonic() - published_at > PUBLISH_INTERVAL_SECONDS
                    if step.complete or is_due or step.progress >= PUBLISH_GROWTH * published_progress:
                        published_at, published_progress = time.monotonic(), step.progress
                        yield step

        return self.start_job(video, (source, subtitles if source == "speech" else None), index_source)

    def start_search(self, video: StoredVideo, request: SearchRequest) -> "Job[SearchStep]":
        """Return the job that yields the steps of `Grounder.find_moment_steps`."""

        def search(job: Job) -> "Iterator[SearchStep]":
            grounder, sources = self.models.get_grounder(request.model), self._open_sources(video, request.subtitles)
            steps = grounder.find_moment_steps(sources, request.query, top_k=request.top_k, literal=request.literal)
            with closing(steps):
                for step in steps:
                    job.progress = step.progress
                    if step.final:
                        _ = step.result  # computed here; a provisional result is computed only if it is shown
                    yield step

        return self.start_job(video, ("search", request), search)

    def start_playback_copy(self, video: StoredVideo) -> Job[str]:
        """Return the job that yields the URL of a file that browsers can play: the original, or a converted copy."""

        def publish_playable(job: Job) -> Iterator[str]:
            path = video.path
            if video.info and video.info.needs_copy:
                reservation = self.store.hold_video(video, reserved_bytes=path.stat().st_size)
                with self.playback_queue.acquire_slot(job), reservation:
                    path = write_playable_copy(path, video.directory / f"{video.id}.mp4", job)
            yield video.publish_file(path)

        return self.start_job(video, ("playback",), publish_playable)

    def _open_sources(self, video: StoredVideo, subtitles: Path | None) -> "SharedSources":
        sources = video.sources
        if not isinstance(sources, SharedSources) or sources.subtitles != subtitles:
            cache = self.store.get_cache(video)
            unshared = self.models.get_grounder().open_video(video.path, cache=cache, subtitles=subtitles)
            arguments = {each.name: vars(unshared)[each.name] for each in fields(unshared) if each.init}
            video.sources = sources = SharedSources(**arguments, service=self, video=video)
        return sources


@dataclass(eq=False)
class SharedSources(VideoSources):
    """Sources that are indexed by the service's jobs, so that the indexing is queued and outlives a search."""

    service: VideoService = field(kw_only=True)
    video: StoredVideo = field(kw_only=True)

    def read(self, source: SourceName) -> Generator[Any, None, None]:
        for step in self.service.start_indexing(self.video, source, self.subtitles).follow_values():
            if step.complete:
                self.completed[source] = step
            yield step

    def read_unshared(self, source: SourceName) -> Generator[Any, None, None]:
        """Index `source` in the calling thread."""
        if source == "visual" and self.service.gpu_config and self.video.owner is not None:
            return zerogpu.index_frames(self, self.service.gpu_config)
        return super().read(source)

    def probe_content(self, source: SourceName) -> bool:
        if source in self.probe_results:
            return self.probe_results[source]
        with self.service.query_queue.acquire_slot(current_job.get()):
            return super().probe_content(source)

    def add_samples(self, index: Index, times: np.ndarray) -> Index:
        with self.service.query_queue.acquire_slot(current_job.get()):
            return super().add_samples(index, times)
