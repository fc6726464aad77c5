"""Builds a design from study.toml and its items: validation first, then the playback copies and predictions."""

import json
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from vtg.common.files import hash_file, write_atomically
from vtg.common.tables import parse_each
from vtg.labels.reading import Label, make_file_finder, read_labels
from vtg.study.conditions import ConditionRunner
from vtg.study.design import BUILD_DIRECTORY, ID_LENGTH, Design, Item, VideoFiles, load_design, save_design
from vtg.study.settings import SETTINGS_FILE, Settings, read_settings
from vtg.study.store import ANSWERS_DIRECTORY, create_key, read_answers
from vtg.study.validation import check_unchanged, check_windows
from vtg.ui.scene import read_filmstrip
from vtg.video import probe, write_stripped_copy
from vtg.video.example import MOMENTS, example_video


def build_study(directory: Path, track_progress: Callable[[Sequence[Path]], Iterable[Path]] = iter) -> Design:
    """Build, save and return the design, unless answers already fix one. `track_progress` wraps the list of videos."""
    settings = read_settings(directory)
    if design := _load_answered_design(directory, settings):
        return design

    labels = _resolve_labels(directory, settings)
    *item_labels, practice_label = labels
    runner = ConditionRunner(directory, settings, item_labels)
    runner.check_queries(labels)
    items, labels_by_video = {}, defaultdict(list)
    for label in labels:
        labels_by_video[Path(label.source)].append(label)
    for path in track_progress(list(labels_by_video)):
        video = _store_video(path, labels_by_video[path][0].duration or 0, directory / BUILD_DIRECTORY)
        for label in labels_by_video[path]:
            outputs = runner.compute_practice(label) if label is practice_label else runner.compute_outputs(label)
            fields = {name: getattr(label, name) for name in ("qid", "vid", "query", "windows", "absent")}
            items[label] = Item.model_validate(fields | {"video": video, "shown": outputs})
    design = Design(
        protocol=settings.protocol,
        versions=runner.versions,
        items=[items[label] for label in item_labels],
        practice=items[practice_label],
    )
    create_key(directory)
    save_design(directory, design)
    # A running server may have recorded a first consent during the build.
    return _load_answered_design(directory, settings) or load_design(directory)


def _load_answered_design(directory: Path, settings: Settings) -> Design | None:
    if not (design_id := read_answers(directory).design_id):
        return None
    design = load_design(directory, design_id)
    check_unchanged(directory, settings, design, has_answers=True)
    logging.warning(
        "The study has answers, so it keeps its design: new videos, predictions and models are not used. "
        "To use them, rename %s/ and build again.",
        ANSWERS_DIRECTORY,
    )
    return design


def _resolve_labels(directory: Path, settings: Settings) -> list[Label]:
    """Return the items' labels and then the practice label, each with its video's duration and path (`source`)."""
    labels = read_labels(directory / settings.items)
    [find_video] = parse_each(
        [(f"{SETTINGS_FILE} videos", settings.videos)], lambda _, name: make_file_finder(directory / name)
    )
    if settings.practice:
        practice = Label("practice", settings.practice.video, settings.practice.query)
    else:
        query, start, end = MOMENTS[0]
        practice = Label("practice", "example", query, ((start, end),))
    practice = replace(practice, location=f"{SETTINGS_FILE} practice")

    @cache
    def read_duration(path: Path) -> float:
        info = probe(path)
        for warning in info.warnings:
            logging.warning("%s: %s", path.name, warning)
        return info.duration

    def resolve_label(_: str, label: Label) -> Label:
        path = example_video() if label is practice and not settings.practice else find_video(label.vid)
        check_windows(label, read_duration(path))
        return replace(label, source=str(path), duration=read_duration(path))

    return parse_each(((label.location, label) for label in (*labels, practice)), resolve_label)


def _store_video(path: Path, duration: float, build_directory: Path) -> VideoFiles:
    """Write a playback copy and a filmstrip, named by the video's hash so that a later build reuses them."""
    name = hash_file(path, "bare copy")[:ID_LENGTH]
    copy_path, filmstrip_path = build_directory / f"{name}.mp4", build_directory / f"{name}.json"
    if not (copy_path.exists() and filmstrip_path.exists()):
        write_stripped_copy(path, copy_path)
        with write_atomically(filmstrip_path) as temporary_path:
            temporary_path.write_text(json.dumps(read_filmstrip(path, duration)), encoding="utf-8")
    return VideoFiles(file=copy_path.name, filmstrip=filmstrip_path.name, duration=duration)
