"""`vtg predict`: a prediction for every query of a label file."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from vtg.common.files import write_atomically
from vtg.common.outputs import check_outputs
from vtg.common.tables import parse_each, raise_validation_errors, wrap_file_errors
from vtg.errors import InputError, QueryError, StorageError
from vtg.grounder import Grounder
from vtg.index import Index
from vtg.labels.reading import Label
from vtg.result import Result

BRIEF_KEYS = ("duration", "found", "confidence", "verdict", "missing")

Groups = Mapping[Path, Sequence[Label]]
Search = Callable[[str], Result]  # answers one query about one video
Line = dict[str, Any]


def predict_labels(
    grounder: Grounder, groups: Groups, open_file: Callable[[Path], Search]
) -> Iterator[tuple[Label, Result]]:
    """Yield each label with its result, opening one file at a time. One `DataError` at the end lists every failure."""
    queries = [(label.location, label.query) for labels in groups.values() for label in labels]
    parse_each(queries, lambda _, query: grounder.check_query(query))
    errors = []
    for path, labels in groups.items():
        label = labels[0]
        warnings: dict[str, None] = {}
        try:
            with wrap_file_errors(path):
                search = open_file(path)
                for label in labels:
                    result = search(label.query)
                    warnings |= dict.fromkeys(result.warnings)
                    yield label, result
        except InputError as error:
            errors.append(f"{label.location}: {error}")
        for warning in warnings:
            logging.warning("%s: %s", path.name, warning)
    raise_validation_errors(errors)


def search_features(grounder: Grounder, index: Index, query: str, *, strictness: float = 0.5, **options: Any) -> Result:
    """Return `grounder.ground(index, query, **options)`. Features hold only frames, so a speech query is literal."""
    ground = partial(grounder.ground, index, query, **options)
    try:
        return ground().at_strictness(strictness)
    except QueryError:
        return ground(literal=True).at_strictness(strictness)


class PredictionFile:
    """Appends each prediction to OUT.partial, from which the next run resumes, and writes OUT when all are there."""

    def __init__(self, path: Path, groups: Groups, *, whole: bool, settings: object) -> None:
        """`whole` writes whole results. `settings` is everything else that the predictions depend on."""
        self.path, self.partial_path, self.whole = path, path.with_name(f"{path.name}.partial"), whole
        self.keys = {
            label: _hash_request(file, label, whole, settings) for file, labels in groups.items() for label in labels
        }
        self.lines: dict[str, Line] = {}

    def resume(self, inputs: Sequence[Path], *, overwrite: bool) -> None:
        """Load OUT.partial. A killed run leaves no receipt, so the file is recognised by its lines."""
        if self.partial_path.is_file():
            with suppress(OSError), self.partial_path.open(encoding="utf-8", errors="replace") as file:
                for text in file:
                    with suppress(ValueError, RecursionError):  # the line that was being written when the run stopped
                        match json.loads(text):
                            case {"made_from": str(key), "pred_relevant_windows": list()} as line:
                                self.lines[key] = {name: line[name] for name in line if name != "made_from"}
        check_outputs([self.partial_path], inputs, command="predict", overwrite=overwrite or bool(self.lines))
        if self.lines:
            self._append_text("\n")
        else:
            self.partial_path.unlink(missing_ok=True)  # appending would write through a link

    def is_missing(self, label: Label) -> bool:
        return self.keys[label] not in self.lines

    def add_result(self, label: Label, result: Result) -> None:
        fields = result.to_dict()
        windows = [[segment.start, segment.end, segment.score] for segment in result.segments]
        line = {"pred_relevant_windows": windows} | (fields if self.whole else {key: fields[key] for key in BRIEF_KEYS})
        self.lines[self.keys[label]] = line
        self._append_text(json.dumps(self._build_line(label) | {"made_from": self.keys[label]}) + "\n")

    def write_output(self, labels: Sequence[Label]) -> None:
        """Write OUT in the order of `labels`, and delete OUT.partial."""
        with write_atomically(self.path) as temporary_path, temporary_path.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(self._build_line(label)) + "\n" for label in labels)
        self.partial_path.unlink(missing_ok=True)

    def _build_line(self, label: Label) -> Line:
        names = {"qid": label.qid, "vid": label.vid, "query": label.query}
        return names | self.lines[self.keys[label]] | names  # these keys come first, with the label's current values

    def _append_text(self, text: str) -> None:
        try:
            self.partial_path.parent.mkdir(parents=True, exist_ok=True)
            with self.partial_path.open("a", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise StorageError(
                f"{self.partial_path} cannot be written: {error.strerror}. Choose another --out."
            ) from None


def _hash_request(path: Path, label: Label, *settings: object) -> str:
    """Return a key that is equal only for the same query, file and settings, whatever the qid."""
    status = path.stat()
    request = (str(path.resolve()), status.st_size, status.st_mtime_ns, label.query, label.duration, settings)
    return hashlib.sha256(repr(request).encode(errors="replace")).hexdigest()[:20]
