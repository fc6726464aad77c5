"""Search over many videos: rank all of them by similarity, then ground and refine only the best candidates."""

import heapq
import math
import os
import threading
import time
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import torch
from scipy.special import expit, logit

from vtg.errors import InputError, VideoError
from vtg.grounder import Grounder
from vtg.index import Index
from vtg.index.cache import CLOCK_TOLERANCE_SECONDS, IndexCache
from vtg.index.sources import VideoSources
from vtg.query.parser import parse_query
from vtg.query.tree import Or, list_leaves
from vtg.result import MATCH_THRESHOLD, Quote, Result, SourceName

VIDEO_SUFFIXES = frozenset(
    ".3gp .asf .avi .dv .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .vob .webm .wmv".split()  # noqa: SIM905
)
DEFAULT_TOP_K = 20
REFINED_VIDEO_COUNT = 3
INDEXING_THREAD_COUNT = 2  # one file is decoded while another is encoded
STEP_INTERVAL_SECONDS = 1.0  # between provisional results
MAX_VIDEO_SEGMENTS = 1000
GUESS_COUNT = 5  # listed when nothing matches
# The weights of two terms that are added to a moment's logit. `python -m benchmarks.search` measures their effect.
LOG_VIDEO_COUNT_WEIGHT = -0.3
SIMILARITY_MARGIN_WEIGHT = 10.0

type Videos = str | PathLike[str] | Iterable[str | PathLike[str]]


@dataclass(frozen=True)
class Moment:
    """A segment of one video, with a score that is comparable across the collection."""

    video: Path
    start: float
    end: float
    peak: float
    score: float
    source: SourceName = "visual"
    quote: Quote | None = None
    thumbnail: bytes = field(default=b"", repr=False, compare=False)  # a JPEG of the sample at `peak`

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(self) | {"video": str(self.video)}
        del fields["thumbnail"]
        return fields


@dataclass(frozen=True)
class SearchResult:
    """One state of a search. `moments` holds the matches, best first, or a few guesses if there is no match."""

    query: str
    moments: list[Moment]
    strictness: float = MATCH_THRESHOLD
    understood: str = ""
    notes: list[str] = field(default_factory=list)
    failures: dict[Path, str] = field(default_factory=dict)  # the error message for each unreadable file
    stage: str = "done"  # "indexing", "refinement" or "done"
    completed_count: int = 0  # of `video_count`
    video_count: int = 0  # the videos in this stage
    omitted: list[Moment] = field(default_factory=list)  # the matches that `top_k` left out

    @property
    def final(self) -> bool:
        return self.stage == "done"

    @property
    def matches(self) -> list[Moment]:
        return [moment for moment in self.moments if moment.score >= self.strictness]

    @property
    def match_count(self) -> int:
        return len(self.matches) + len(self.omitted)

    @property
    def found(self) -> bool:
        return bool(self.matches)

    def to_dict(self) -> dict[str, Any]:
        return {
            "query": self.query,
            "found": self.found,
            "match_count": self.match_count,
            "moments": [moment.to_dict() for moment in self.moments],
            "understood": self.understood,
            "notes": self.notes,
            "failures": {str(path): message for path, message in self.failures.items()},
        }


class _Entry(NamedTuple):
    version: tuple[int, ...]  # of the file when it was read
    features: torch.Tensor | None = None  # (T, D) float16; None for an unreadable file
    uncached_index: Index | None = None  # kept only if there is no cache to load it from
    error: str = ""


class VideoCollection:
    """A directory or a list of videos, whose features stay in memory for any number of searches.

    `cache`, `interval` and `refine` are those of `Grounder.find_moments`.
    """

    def __init__(
        self,
        grounder: Grounder,
        videos: Videos,
        *,
        cache: IndexCache | bool | None = True,
        interval: float | None = None,
        refine: bool = True,
    ) -> None:
        self.grounder, self.interval, self.refine = grounder, interval, refine
        self.videos = [videos] if isinstance(videos, str | PathLike) else list(videos)
        self.cache = IndexCache() if cache is True else cache or None
        self.entries: dict[Path, _Entry] = {}
        self.created_at = time.time() - CLOCK_TOLERANCE_SECONDS

    def list_paths(self) -> list[Path]:
        """Return the files of the collection as they are now. Raises `InputError` if there are none."""
        given = [Path(video).expanduser() for video in self.videos]
        paths = [path for each in given for path in (list_videos(each) if each.is_dir() else [each])]
        if len(given) == 1 and not given[0].exists():
            raise InputError(f"{given[0]} does not exist. Give a directory of videos.")
        if not paths:
            raise InputError(f"There are no videos in {', '.join(map(str, given)) or 'the list'}.")
        return list(dict.fromkeys(paths))

    def read_entries(self, paths: list[Path]) -> Generator[tuple[Path, _Entry], None, None]:
        """Yield the entry of each path, indexing the new and changed files. Closing the generator cancels that."""
        cancelled = threading.Event()
        executor = ThreadPoolExecutor(INDEXING_THREAD_COUNT)
        try:
            futures = {}
            for path in paths:
                if (entry := self.entries.get(path)) and entry.version == _get_version(path):
                    yield path, entry
                else:
                    futures[executor.submit(self._read_entry, path, cancelled)] = path
            for future in as_completed(futures):
                self.entries[futures[future]] = entry = future.result()
                yield futures[future], entry
        finally:
            cancelled.set()
            executor.shutdown(cancel_futures=True)

    def load_index(self, path: Path, cancelled: threading.Event | None = None) -> Index:
        """Return the index that ranks `path`. On a CPU it is the coarse one, unless `interval` is set."""
        if (entry := self.entries.get(path)) and entry.uncached_index and entry.version == _get_version(path):
            return entry.uncached_index
        is_dense = self.refine and (self.interval is not None or self.grounder.encoder_config.device != "cpu")
        with closing(self.open_video(path, refine=is_dense).read("visual")) as steps:
            for index in steps:
                if index.complete:
                    return index
                if cancelled and cancelled.is_set():
                    break
        raise VideoError(f"Indexing {path.name} was cancelled.")

    def open_video(self, path: Path, *, refine: bool) -> VideoSources:
        """Return the `VideoSources` of `path`. They evict nothing, since the collection may exceed the cache."""
        cache = replace(self.cache, max_bytes=math.inf) if self.cache else None
        return self.grounder.open_video(path, cache=cache, interval=self.interval, refine=refine)

    def _read_entry(self, path: Path, cancelled: threading.Event) -> _Entry:
        version = _get_version(path)
        try:
            index = self.load_index(path, cancelled)
        except VideoError as error:
            return _Entry(version, error=str(error))
        return _Entry(version, torch.from_numpy(index.features).half(), None if self.cache else index)


def list_videos(directory: Path) -> list[Path]:
    """Return the video files under `directory`, sorted. Hidden entries and links to directories are skipped."""
    paths = []
    for parent, directory_names, file_names in os.walk(directory):
        directory_names[:] = [name for name in directory_names if not name.startswith(".")]
        paths += [Path(parent, name) for name in file_names if not name.startswith(".")]
    return sorted(path for path in paths if path.suffix.lower() in VIDEO_SUFFIXES)


def search_videos(grounder: Grounder, videos: Videos | VideoCollection, query: str, **options: Any) -> SearchResult:
    """Return the final result of `search_steps`, which documents `options`."""
    return next(step for step in search_steps(grounder, videos, query, **options) if step.final)


def search_steps(
    grounder: Grounder,
    videos: Videos | VideoCollection,
    query: str,
    *,
    top_k: int = DEFAULT_TOP_K,
    strictness: float = MATCH_THRESHOLD,
    literal: bool = False,
    **collection_options: Any,
) -> Generator[SearchResult, None, None]:
    """Yield provisional results, and last the final one. Closing the generator cancels the search.

    Args:
        videos: A directory, which is searched recursively, a list of paths, or a `VideoCollection`.
        top_k: The maximum number of moments, and the number of videos that are grounded.
        strictness: The minimum score of a match.
        literal: Whether to search for the words of `query` verbatim, following no operator.
        collection_options: The keyword arguments of `VideoCollection`, unless `videos` is one.
    """
    if top_k < 1:
        raise InputError(f"top_k is {top_k}; ask for at least 1 moment.")
    collection = (
        videos if isinstance(videos, VideoCollection) else VideoCollection(grounder, videos, **collection_options)
    )
    yield from _Search(grounder, collection, query, top_k=top_k, strictness=strictness, literal=literal).run_steps()


def adjust_score(score: float, *, video_count: int, similarity_margin: float) -> float:
    """Return the `score` of a moment in one video as a score in a collection, where a chance match is likelier.

    `similarity_margin` is that video's similarity with the query minus the highest among the other videos.
    """
    shift = LOG_VIDEO_COUNT_WEIGHT * math.log(video_count) + SIMILARITY_MARGIN_WEIGHT * similarity_margin
    return float(expit(logit(score) + shift))


class _Search:
    """The state of one query's search."""

    def __init__(
        self,
        grounder: Grounder,
        collection: VideoCollection,
        query: str,
        *,
        top_k: int,
        strictness: float,
        literal: bool,
    ) -> None:
        self.grounder, self.collection, self.query = grounder, collection, query
        self.top_k, self.strictness = top_k, strictness
        self.options: dict[str, Any] = {"top_k": MAX_VIDEO_SEGMENTS, "literal": literal}
        self.parsed = parse_query(query, grounder.backbone.text, literal=literal)
        leaves = list_leaves(self.parsed.tree, skip_negated=True)
        self.vectors = [
            torch.as_tensor(grounder.encode_query(leaf.text)) for leaf in leaves if "visual" in leaf.sources
        ]
        self.needs_text = any("visual" not in leaf.sources for leaf in self.parsed.leaves)
        self.similarities: dict[Path, float] = {}
        self.moments: dict[Path, list[Moment]] = {}  # with the scores of a search of that video alone
        self.notes: dict[Path, list[str]] = {}
        self.failures: dict[Path, str] = {}

    def run_steps(self) -> Iterator[SearchResult]:
        paths, last_step_time = self.collection.list_paths(), time.monotonic()
        with closing(self.collection.read_entries(paths)) as entries:
            for count, (path, entry) in enumerate(entries, 1):
                if entry.features is None:
                    self.failures[path] = entry.error
                else:
                    self.similarities[path] = self._compute_similarity(entry.features)
                if count == len(paths) or time.monotonic() - last_step_time > STEP_INTERVAL_SECONDS:
                    self._ground_candidates()
                    yield self._build_result("indexing", count, len(paths))
                    last_step_time = time.monotonic()
        candidates = self._list_candidates()
        self.moments = {path: self.moments[path] for path in candidates if path in self.moments}
        refined = candidates if self.needs_text else self._list_best_videos()
        for count, path in enumerate(refined):
            yield from self._refine_video(path, count, len(refined))
        if self.collection.cache:
            self.collection.cache.prune(keep_since=self.collection.created_at)
        yield self._build_result("done", len(paths), len(paths))

    def _compute_similarity(self, features: torch.Tensor) -> float:
        """Return the best similarity of a video's `(T, D)` features with the query, or 0 if it has no visual leaf."""
        if not self.vectors:
            return 0.0
        peaks = (features.float() @ torch.stack(self.vectors, 1)).amax(0)
        return float(peaks.max() if isinstance(self.parsed.tree, Or) else peaks.mean())

    def _list_candidates(self) -> list[Path]:
        """Return the `top_k` most similar videos, or all if similarity cannot rank them for this query."""
        is_ranked = self.vectors and not (self.needs_text and isinstance(self.parsed.tree, Or))
        count = self.top_k if is_ranked else len(self.similarities)
        return heapq.nsmallest(count, self.similarities, key=lambda path: (-self.similarities[path], path))

    def _list_best_videos(self) -> list[Path]:
        best_videos = dict.fromkeys(moment.video for moment in self._rank_moments())
        return list(best_videos)[:REFINED_VIDEO_COUNT]

    def _ground_candidates(self) -> None:
        for path in [] if self.needs_text else self._list_candidates():
            if path not in self.moments and path not in self.failures:
                try:
                    index = self.collection.load_index(path)
                    result = self.grounder.ground(index, self.query, **self.options)
                    self._store_result(path, result, index)
                except VideoError as error:
                    self.failures[path] = str(error)

    def _refine_video(self, path: Path, count: int, total: int) -> Iterator[SearchResult]:
        """Search every source of `path` as a search of that video alone does."""
        sources = self.collection.open_video(path, refine=self.collection.refine)
        try:
            steps = self.grounder.find_moment_steps(sources, self.query, **self.options)
            with closing(steps):
                for step in steps:
                    if step.final:
                        self._store_result(path, step.result, step.index)
                    yield self._build_result("refinement", count + step.final, total)
        except VideoError as error:
            self.failures[path] = str(error)

    def _store_result(self, path: Path, result: Result, index: Index) -> None:
        self.notes[path], self.moments[path] = result.notes, []
        for segment in result.segments:
            times = segment.start, segment.end, segment.preview_time
            thumbnail = index.thumbnails[index.sample_at(segment.preview_time)] if index.thumbnails else b""
            self.moments[path].append(Moment(path, *times, segment.score, segment.source, segment.quote, thumbnail))

    def _rank_moments(self) -> list[Moment]:
        leaders, moments = heapq.nlargest(2, self.similarities, key=self.similarities.__getitem__), []
        for moment in chain.from_iterable(self.moments.values()):
            if moment.source == "visual" and self.vectors:
                best_other = next((path for path in leaders if path != moment.video), moment.video)
                margin = self.similarities[moment.video] - self.similarities[best_other]
                score = adjust_score(moment.score, video_count=len(self.similarities), similarity_margin=margin)
                moment = replace(moment, score=round(score, 3))
            moments.append(moment)
        return sorted(moments, key=lambda moment: (-moment.score, -self.similarities[moment.video], moment.video))

    def _build_result(self, stage: str, completed_count: int, video_count: int) -> SearchResult:
        moments = self._rank_moments()
        matches = [moment for moment in moments if moment.score >= self.strictness]
        notes = list(self.notes[moments[0].video] if moments else self.parsed.notes)
        candidates = self._list_candidates()
        if len(candidates) < len(self.similarities) and any(match.video == candidates[-1] for match in matches):
            notes.append(f"Only the {len(candidates)} most similar videos were grounded. Raise top_k for more matches.")
        return SearchResult(
            query=self.query,
            moments=(matches or moments[:GUESS_COUNT])[: self.top_k],
            strictness=self.strictness,
            understood=self.parsed.understood,
            notes=notes,
            failures=dict(sorted(self.failures.items())),
            stage=stage,
            completed_count=completed_count,
            video_count=video_count,
            omitted=matches[self.top_k :],
        )


def _get_version(path: Path) -> tuple[int, ...]:
    """Return a value that changes with the file's content or permissions, without opening it."""
    try:
        status = path.stat()
    except OSError:  # reading the file reports the cause
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
