"""Builds the visual index of a file, in a coarse and a dense pass, or of frames that the caller decodes."""

import math
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from vtg import limits, video
from vtg.errors import InputError, VideoError
from vtg.index.cache import CacheEntry, IndexCache
from vtg.index.index import Index
from vtg.index.indexer import EncoderConfig, Indexer
from vtg.index.merging import merge_samples

INDEXING_VERSION = 4  # increment it when the same video would get a different index, to invalidate caches
COARSE_INTERVAL_SECONDS = 2.0
DENSE_INTERVAL_SECONDS = 0.5
MIN_INTERVAL_SECONDS = 0.01
MAX_SAMPLE_COUNT = 100_000  # 3 GB of features
MAX_DENSE_SECONDS = 91  # the longest video that a CPU indexes densely: 90 s, with a margin for padded audio
COARSE_PROGRESS = 0.1  # the coarse pass's share of the work when a dense pass follows
MAX_BATCH_BYTES = 1 << 27  # a caller's frames have their full size, and a GPU batch of 4K frames is 3 GB
STEP_SAMPLES = (8, 32)  # bounds on the samples between partial indexes
STEP_GROWTH = 0.1  # between those bounds, a step is this fraction of the samples so far


class _Pass(NamedTuple):
    """The settings of one pass over a video."""

    config: EncoderConfig
    interval: float
    is_coarse: bool
    is_adaptive: bool = False  # whether samples follow key frames and shots instead of being evenly spaced

    def open_entry(self, cache: IndexCache | None, path: Path) -> CacheEntry:
        settings = INDEXING_VERSION, self.config.revision, self.config.recipe, self.config.skip_still, *self[1:]
        return CacheEntry(cache, path, repr(settings))


def index_file(
    path: Path,
    encoder_config: EncoderConfig,
    cache: IndexCache | None,
    *,
    provisional: bool = True,
    interval: float | None = None,
    refine: bool = True,
    placeholder: Index | None = None,
) -> Generator[Index, None, None]:
    """Yield partial indexes of `path`; only the last is `complete`. Closing the generator cancels the work.

    Args:
        provisional: If false, yield only the complete index, and skip a coarse pass that a dense one would replace.
        interval: The seconds between samples. It selects a single pass of evenly spaced samples.
        refine: If false, use the coarse pass alone.
        placeholder: An index of the same video that supplies the samples of the partial indexes until they are
            replaced. With it, the encoder is called only with full batches, and once at the end.
    """
    if cached := load_cached_index(path, encoder_config, cache, interval=interval, refine=refine):
        yield cached
        return
    duration = video.probe(path).duration
    *previews, final = _plan_passes(encoder_config, duration, interval=interval, refine=refine)
    if provisional and previews:
        with closing(_run_pass(path, previews[0], cache)) as steps:
            for index in steps:
                yield (placeholder := replace(index, progress=COARSE_PROGRESS * index.progress))
    yield from _run_pass(path, final, cache, provisional=provisional, placeholder=placeholder)


def load_cached_index(
    path: Path,
    encoder_config: EncoderConfig,
    cache: IndexCache | None,
    *,
    interval: float | None = None,
    refine: bool = True,
    thumbnails: bool = True,
) -> Index | None:
    """Return the complete index that `index_file` would yield if it is cached, without starting a decoder."""

    def get_final_pass(duration: float) -> _Pass:
        return _plan_passes(encoder_config, duration, interval=interval, refine=refine)[-1]

    # The final pass depends on the duration, which only the entry knows: try a short video's, then a long one's.
    for candidate in (get_final_pass(0), *([get_final_pass(MAX_DENSE_SECONDS + 1)] if interval is None else [])):
        if arrays := candidate.open_entry(cache, path).load(exclude=() if thumbnails else ["thumbnails"]):
            index = Index.from_arrays(arrays)
            if index.duration <= limits.MAX_DURATION_SECONDS + 1 and get_final_pass(index.duration) == candidate:
                return index
    return None


def add_samples(
    index: Index, path: Path, times: ArrayLike, encoder_config: EncoderConfig, cache: IndexCache | None
) -> Index:
    """Return `index` with full-quality samples at `times`, which replace the coarse samples within 0.25 s.

    `times` are in seconds, and are snapped to the grid 0.25, 0.75, 1.25... The samples are cached for each video.
    Each is encoded on its own, so the result does not depend on which of them were cached.
    """
    if index.coarse is None:
        return index
    last_cell = max(math.ceil(index.duration / DENSE_INTERVAL_SECONDS - 0.5) - 1, 0)
    cells = np.clip(np.floor(np.divide(times, DENSE_INTERVAL_SECONDS)), 0, last_cell)
    requested = np.setdiff1d((cells + 0.5) * DENSE_INTERVAL_SECONDS, index.times[~index.coarse])
    requested = requested[requested < index.duration]
    if not len(requested):
        return index

    config = replace(encoder_config, skip_still=False)
    entry = CacheEntry(cache, path, repr((INDEXING_VERSION, config.revision, config.recipe, "added samples")))
    known = Index.from_arrays(arrays) if (arrays := entry.load()) else None
    if len(missing := np.setdiff1d(requested, known.times if known else [])):
        indexer = Indexer(config)
        with closing(video.stream_frames_at(path, missing, config.side)) as frames:
            for frame in frames:
                indexer.add_frame(frame)
        indexer.flush()
        if indexer.samples:  # damaged frames are not decoded
            added = indexer.build_index(index.duration)
            known = merge_samples(known, added) if known else added
            entry.save(known.to_arrays())
    return merge_samples(index, known, np.flatnonzero(np.isin(known.times, requested))) if known else index


def index_frames(frames: Iterable[Any], encoder_config: EncoderConfig, *, refine: bool = True) -> Index:
    """Return an index of `(seconds, image)` pairs or of a `decord.VideoReader`. `refine=False` encodes coarsely."""
    if hasattr(frames, "get_frame_timestamp"):  # a decord.VideoReader, whose frames have no timestamps
        frames = video.decord_frames(frames)
    if not isinstance(frames, Iterable) or isinstance(frames, bytes):
        raise VideoError(f"A {type(frames).__name__} cannot be indexed. Give a path, or (seconds, image) pairs.")
    indexer = Indexer(encoder_config if refine else encoder_config.coarse or encoder_config, coarse=not refine)
    for frame in frames:
        indexer.add_frame(_convert_to_frame(frame))
        if sum(pixels.nbytes for pixels in indexer.batch) > MAX_BATCH_BYTES:
            indexer.flush()
    if not indexer.samples:
        raise VideoError("There are no frames to index. Give at least one.")
    indexer.flush()
    last_times = sorted(indexer.samples)[-2:]
    return indexer.build_index(last_times[-1] + ((last_times[-1] - last_times[0]) / 2 or 1))


def _plan_passes(config: EncoderConfig, duration: float, *, interval: float | None, refine: bool) -> list[_Pass]:
    """Return the passes over a video of `duration` seconds. The last one gives the complete index."""
    coarse_config = config.coarse or config
    if interval is not None:
        minimum = max(MIN_INTERVAL_SECONDS, duration / MAX_SAMPLE_COUNT)
        if not minimum <= interval < math.inf:
            raise InputError(f"interval is {interval}. Give the seconds between samples: at least {minimum:.2g}.")
        return [_Pass(config if refine else coarse_config, float(interval), is_coarse=not refine)]
    coarse = _Pass(coarse_config, COARSE_INTERVAL_SECONDS, is_coarse=True, is_adaptive=True)
    dense = _Pass(config, DENSE_INTERVAL_SECONDS, is_coarse=False)
    if refine and config.device != "cpu":
        return [dense]
    return [coarse, dense] if refine and duration <= MAX_DENSE_SECONDS else [coarse]


def _run_pass(
    path: Path, settings: _Pass, cache: IndexCache | None, *, provisional: bool = True, placeholder: Index | None = None
) -> Generator[Index, None, None]:
    """Yield the partial indexes of one pass, merged into `placeholder` if there is one, and then its complete index."""
    entry = settings.open_entry(cache, path)
    if arrays := entry.load():
        yield Index.from_arrays(arrays)
        return
    indexer = Indexer(settings.config, coarse=settings.is_coarse)
    partial, partial_count, next_step = placeholder, 0, STEP_SAMPLES[0]
    progress = initial_progress = placeholder.progress if placeholder and not placeholder.complete else 0
    with video.open_video(path, settings.config.side, settings.interval, adaptive=settings.is_adaptive) as reader:
        for count, frame in enumerate(reader, 1):
            indexer.add_frame(frame)
            if not provisional or not next_step <= count < reader.sample_count:
                continue
            next_step = count + int(np.clip(STEP_GROWTH * count, *STEP_SAMPLES))
            if not partial:
                indexer.flush()
            if indexer.encoded_count > (1 + STEP_GROWTH) * partial_count:  # keeps the total cost of rebuilding linear
                partial, partial_count = indexer.build_index(reader.duration), indexer.encoded_count
                partial = merge_samples(placeholder, partial) if placeholder else partial
            assert partial
            # The sample count grows when the reader finds unsampled shots.
            progress = max(progress, initial_progress + (1 - initial_progress) * count / reader.sample_count)
            yield replace(partial, progress=progress)
    indexer.flush()
    index = indexer.build_index(reader.duration, cuts=reader.cuts, warnings=reader.warnings)
    entry.save(index.to_arrays())
    yield index


def _convert_to_frame(item: Any) -> video.Frame:
    match item:
        case video.Frame():
            return item
        case (seconds, image) if isinstance(seconds, SupportsFloat) and np.ndim(seconds) == 0:  # type: ignore[arg-type]
            pixels = np.asarray(image.convert("RGB") if isinstance(image, Image.Image) else image)
            return video.Frame(float(seconds), pixels)
    raise VideoError("A frame has no time. Give pairs of (seconds, image), such as (n / rate, image).")
