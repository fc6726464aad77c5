"""`vtg extract`: one feature file for each video in a directory."""

import logging
import threading
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from accelerate.utils import gather_object

import vtg
from vtg.common.files import hash_file, write_atomically
from vtg.common.outputs import check_outputs
from vtg.common.tables import raise_validation_errors, wrap_file_errors
from vtg.errors import DataError, InputError
from vtg.index import Index
from vtg.index.builder import MAX_DENSE_SECONDS
from vtg.labels.reading import list_videos
from vtg.models import ZERO_SHOT
from vtg.training.workers import join_process_group, track_progress
from vtg.video import probe

CONCURRENT_VIDEOS = 2  # one is opened, hashed and decoded while the other is encoded
DURATION_TOLERANCE_SECONDS = 0.1


def extract_features(
    videos: Path,
    output_directory: Path,
    *,
    backbone: str | None = None,
    device: str | None = None,
    interval: float | None = None,
    refine: bool = True,
    overwrite: bool = False,
) -> int:
    """Write the feature files that `output_directory` lacks, and return the number of videos.

    `videos` is a directory or one file. `interval` and `refine` are as for `Grounder.index`. An existing file from
    another video or other settings is replaced only with `overwrite`. One `DataError` at the end lists every failure.
    """
    outputs = _plan_outputs(videos, output_directory)
    check_outputs(outputs.values(), outputs, command="extract", overwrite=True)  # `_is_current` protects other files
    accelerator, selected_device = join_process_group(device)
    grounder = vtg.load(ZERO_SHOT, backbone, str(selected_device))
    source, cancelled = grounder.backbone.source, threading.Event()

    def extract_video(video: Path) -> None:
        output, source_hash = outputs[video], hash_file(video, f"{source.revision} {interval} {refine}")
        if output.exists() and _is_current(output, video, source_hash, backbone=source.name, overwrite=overwrite):
            return
        # Partial indexes allow cancelling a long video. On a short one they would cost an extra, coarse pass.
        is_long = probe(video).duration > MAX_DENSE_SECONDS
        sources = grounder.open_video(video, cache=False, interval=interval, refine=refine, provisional=is_long)
        with closing(sources.read("visual")) as steps:
            for index in steps:
                if cancelled.is_set():
                    return
                if index.complete:
                    _save_features(index, output, source_hash)
                    for warning in index.warnings:
                        logging.warning("%s: %s", video.name, warning)

    own_videos = list(outputs)[accelerator.process_index :: accelerator.num_processes]
    executor, errors = ThreadPoolExecutor(CONCURRENT_VIDEOS), []
    try:
        for video, future in track_progress(
            [(path, executor.submit(extract_video, path)) for path in own_videos], "Extracting"
        ):
            try:
                with wrap_file_errors(video):
                    future.result()
            except InputError as error:
                errors.append(str(error))
    finally:
        cancelled.set()
        executor.shutdown(cancel_futures=True)
    raise_validation_errors(gather_object(errors))
    return len(outputs)


def _plan_outputs(videos: Path, output_directory: Path) -> dict[Path, Path]:
    """Map each video to its feature file: STEM.npz, or NAME.npz if two videos share a stem."""
    paths = [videos] if videos.is_file() else list_videos(videos) if videos.is_dir() else []
    if not paths:
        raise DataError(f"There is no video at {videos}. Name a video, or the directory that holds them.")
    counts = Counter(path.stem.casefold() for path in paths)
    return {
        path: output_directory / f"{path.stem if counts[path.stem.casefold()] == 1 else path.name}.npz"
        for path in paths
    }


def _save_features(index: Index, output: Path, source_hash: str) -> None:
    with write_atomically(output) as temporary_path:
        replace(index, thumbnails=()).save(temporary_path)
        with zipfile.ZipFile(temporary_path, "a") as archive, archive.open("source_hash.npy", "w") as entry:
            np.save(entry, source_hash)


def _is_current(output: Path, video: Path, source_hash: str, *, backbone: str, overwrite: bool) -> bool:
    """Whether `output` holds the features that `source_hash` identifies. If not, raise unless `overwrite` is set."""
    saved: dict[str, str] = {}
    duration = np.inf
    with suppress(Exception), np.load(output) as archive:  # any unreadable file is another program's
        saved = {key: str(archive[key]) for key in ("source_hash", "backbone") if key in archive}
        duration = archive["edges"][-1]
    if (is_current := saved.get("source_hash") == source_hash) or overwrite:
        return is_current
    if saved == {"backbone": backbone} and abs(duration - probe(video).duration) <= DURATION_TOLERANCE_SECONDS:
        logging.warning("Kept %s, which does not record its video. Pass --overwrite to extract it again.", output.name)
        return True
    raise DataError(
        f"{output.name} exists, and was not extracted from this {video.name} with this backbone and these settings. "
        "Choose another directory for --out, or pass --overwrite."
    )
