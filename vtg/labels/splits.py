"""Grouping queries by a column of the label file, or by the length or position of their windows."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

from vtg.common.tables import join_truncated, match_columns
from vtg.errors import DataError
from vtg.labels.reading import Label

Groups = dict[str, list[int]]  # the indices of each group's labels

LENGTH_EDGES_SECONDS = (5, 10, 30)
LENGTHS = ("up to 5 s", "5 to 10 s", "10 to 30 s", "over 30 s")
POSITIONS = ("first third", "middle third", "last third", "several thirds")
NOT_GIVEN = "(not given)"


def split_labels(labels: Sequence[Label], fields: Sequence[str] = ()) -> dict[str, Groups]:
    """Group `labels` by `kind` if they have it, by each of `fields`, and by window length and position."""
    known = sorted({"video", *(field for label in labels for field in label.fields)})
    splits = {}
    for field in [*({"kind"} & set(known)), *(field.strip().lower() for field in fields)]:
        if match_columns([field]) == ["video"] and field not in known:
            field = "video"
        if field not in known:
            raise DataError(f"The labels have no field {field!r} to split by. Choose from: {join_truncated(known)}.")
        values = [label.vid if field == "video" else label.fields.get(field, NOT_GIVEN) for label in labels]
        splits[field] = _group_indices(values, sorted(set(values)))
    classifiers: dict[str, tuple[Callable[[Label], str | None], Sequence[str]]] = {
        "length of the moment": (_classify_length, LENGTHS),
        "place of the moment": (_classify_position, POSITIONS),
    }
    splits |= {
        name: _group_indices(list(map(classify, labels)), order) for name, (classify, order) in classifiers.items()
    }
    return {name: groups for name, groups in splits.items() if groups}


def _group_indices(values: Sequence[str | None], order: Sequence[str]) -> Groups:
    groups: Groups = {name: [] for name in order}
    for index, value in enumerate(values):
        if value is not None:
            groups[value].append(index)
    return {name: members for name, members in groups.items() if members}


def _classify_length(label: Label) -> str | None:
    """Return the bin of the windows' mean length."""
    lengths = [end - start for start, end in label.windows]
    return LENGTHS[bisect_left(LENGTH_EDGES_SECONDS, round(sum(lengths) / len(lengths), 6))] if lengths else None


def _classify_position(label: Label) -> str | None:
    """Return the third of the video that contains the windows' centres."""
    if not label.windows or not label.duration:
        return None
    thirds = {min(max(int(1.5 * (start + end) / label.duration), 0), 2) for start, end in label.windows}
    return POSITIONS[thirds.pop() if len(thirds) == 1 else -1]
