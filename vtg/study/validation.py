"""Compares study.toml and the items file with the built design. Only what participants never see may differ."""

from collections import defaultdict
from pathlib import Path

from vtg.common.intervals import format_time
from vtg.common.tables import parse_each
from vtg.errors import DataError
from vtg.labels.reading import Label, read_labels
from vtg.study.design import Design, Item
from vtg.study.settings import Settings
from vtg.study.store import ANSWERS_DIRECTORY


def check_unchanged(directory: Path, settings: Settings, design: Design, *, has_answers: bool) -> None:
    """Raise `DataError` if the protocol or the items differ from `design`. With answers, row order is ignored."""
    changed = [name for name, value in settings.protocol if value != getattr(design.protocol, name)]
    labels = read_labels(directory / settings.items)
    pairs, unmatched = _match_items(design, labels)
    is_renumbered = any(item.qid != label.qid for item, label in pairs)
    if unmatched or len(pairs) < len(labels) or (is_renumbered and not has_answers):
        changed.append(settings.items)
    if changed and has_answers:
        raise DataError(
            f"the study has answers, so {' and '.join(changed)} cannot change. Undo the change, "
            f"or rename {ANSWERS_DIRECTORY}/ to set those answers aside and run `vtg study build`"
        )
    if changed:
        raise DataError(f"{' and '.join(changed)} changed since the build; run `vtg study build`")


def update_ground_truth(design: Design, items_path: Path) -> list[Item]:
    """Copy the items file's current ground truth into `design`. Return the items that the file no longer lists."""
    pairs, unmatched = _match_items(design, read_labels(items_path) if items_path.exists() else [])

    def update_item(_: str, pair: tuple[Item, Label]) -> None:
        item, label = pair
        check_windows(label, item.video.duration)
        item.windows, item.absent = list(label.windows), label.absent

    parse_each(((label.location, (item, label)) for item, label in pairs), update_item)
    return unmatched


def check_windows(label: Label, duration: float) -> None:
    if any(start >= duration for start, _ in label.windows):
        raise DataError(f"the start is past the end of {label.vid}, at {format_time(duration)}; correct it")


def _match_items(design: Design, labels: list[Label]) -> tuple[list[tuple[Item, Label]], list[Item]]:
    """Pair items with labels by video and query, since a default `qid` is a row number. Return the rest too."""
    candidates = defaultdict(list)
    for label in labels:
        candidates[label.vid, label.query].append(label)
    pairs, unmatched = [], []
    for item in design.items:
        if duplicates := candidates[item.vid, item.query]:
            label = next((each for each in duplicates if each.qid == item.qid), duplicates[0])
            duplicates.remove(label)
            pairs.append((item, label))
        else:
            unmatched.append(item)
    return pairs, unmatched
