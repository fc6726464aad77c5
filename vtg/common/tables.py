"""Reading and writing text files and CSV tables, and reporting all the invalid rows of a file at once."""

import csv
import io
import re
import reprlib
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from pathlib import Path

from pydantic import ValidationError

from vtg.common.files import write_atomically
from vtg.common.intervals import MAX_SECONDS
from vtg.errors import DataError, InputError, summarize_error

DELIMITERS = ",;\t|"
MAX_LINES_ABOVE_HEADER = 50
MAX_ITEMS_NAMED = 10
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
COLUMN_NAMES = {
    "qid": ("qid", "id", "query id", "desc id", "annotation id"),
    "video": (
        *("video", "vid", "video id", "video name", "video file", "file", "file name", "clip"),
        *("vid name", "video path", "image id"),
    ),
    "query": ("query", "sentence", "caption", "description", "text", "desc"),
    "start": ("start", "start time", "begin", "from"),
    "end": ("end", "end time", "stop", "to"),
    "duration": ("video duration", "video length", "duration"),
}

_SECONDS_UNIT = r"(?:s|secs?|seconds?)"
_SECONDS = r"(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d\d?)?"
_TIME = re.compile(rf"\+?(?:(?:(\d+):)?(\d+):)?({_SECONDS})\s*{_SECONDS_UNIT}?", re.IGNORECASE)
_TITLE_UNIT = re.compile(rf"[\W_](?:in )?(?:{_SECONDS_UNIT}|(?:h+:)?m+:ss)\W*$")
_THOUSANDS_MARK = re.compile(r"(?<=\d)(?: (?=\d{3}\b)|,(?=\d{3}\.)|\.(?=\d{3},))")  # only the unambiguous cases
_COULD_BE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Row:
    """The trimmed cells of one row, under the keys of `COLUMN_NAMES`; a column that the file lacks is empty."""

    cells: dict[str, str]
    decimal_mark: str
    has_extra_cells: bool = False
    other_cells: dict[str, str] = field(default_factory=dict)  # the cells of all other columns, by their titles

    def get_text(self, column: str) -> str:
        """Return the cell in `column`. Raises `DataError` if it is empty or the row is malformed."""
        if self.has_extra_cells:
            raise DataError("there are more cells than columns; put quotes around a cell that holds the separator")
        if not self.cells[column]:
            raise DataError(f"the {column} is empty; fill it in or delete the row")
        return self.cells[column]

    def parse_seconds(self, column: str) -> float:
        """Return the time in `column`, which is written as 65.3, 65,3, 1:05.3 or 0:01:05."""
        text = self.get_text(column)
        time = _TIME.fullmatch(_THOUSANDS_MARK.sub("", unicodedata.normalize("NFKC", text)))
        if not time:
            raise DataError(f"the {column} {reprlib.repr(text)} is not a time; write seconds (65.3) or m:ss (1:05.3)")
        hours, minutes, seconds = time.groups()
        if not minutes and _COULD_BE_THOUSANDS.fullmatch(seconds) and self.decimal_mark not in seconds:
            raise DataError(f"the {column} {text!r} may be a decimal or thousands; drop the mark, or add a final 0")
        total = 3600 * float(hours or 0) + 60 * float(minutes or 0) + float(seconds.replace(",", "."))
        if total > MAX_SECONDS:
            raise DataError(f"the {column} {reprlib.repr(text)} is too large; write seconds from the video's start")
        return total


def read_text(path: Path) -> str:
    """Return the contents of a UTF-8 file, without a byte-order mark. Raises `DataError`."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise DataError(f'{path.name} is not UTF-8 text; save it as UTF-8 (in a spreadsheet: "CSV UTF-8")') from None
    except OSError as error:
        raise DataError(f"{path.name} cannot be read ({error.strerror}); check its path") from None


def read_rows(text: str, name: str) -> list[tuple[str, Row]]:
    """Return each row with its location ("labels.csv line 7"). The table needs a video and a query column."""
    lines = list(io.StringIO(text))
    header_line, delimiter, titles = _find_header(lines, name)
    header = match_columns(titles)
    reader = csv.reader(lines[header_line:], delimiter=delimiter, skipinitialspace=True, strict=True)
    width = len(header)
    rows, line = [], header_line + 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                texts = list(zip(header, titles, (_unescape_formula(cell.strip()) for cell in cells), strict=False))
                named = dict.fromkeys(COLUMN_NAMES, "") | {column: text for column, _, text in texts if column}
                other_cells = {title: text for column, title, text in texts if not column}
                rows.append((line, named, any(map(str.strip, cells[width:])), other_cells))
            line = header_line + reader.line_num + 1
    except csv.Error:
        raise DataError(f'{name} line {line}: a quote is not closed; inside a quoted cell, write " as ""') from None
    times = [cells[column] for _, cells, *_ in rows for column in ("start", "end") if cells[column]]
    if len(times) > 2 and all(re.fullmatch(r"\d+:\d\d:00", time) for time in times):
        raise DataError(
            f"{name}: every time is like {times[1]}, as when a spreadsheet takes m:ss for h:mm; use seconds"
        )
    mark = _detect_decimal_mark(times, delimiter)
    return [(f"{name} line {line}", Row(cells, mark, extra, others)) for line, cells, extra, others in rows]


def _find_header(lines: Sequence[str], name: str) -> tuple[int, str, list[str]]:
    """Return the line number, delimiter and titles of the first line that has a video and a query column."""
    for number, line in enumerate(lines[:MAX_LINES_ABOVE_HEADER], start=1):
        for delimiter in DELIMITERS:
            titles = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])
            header = match_columns(titles)
            if "video" in header and "query" in header:
                if repeated := [column for column in COLUMN_NAMES if header.count(column) > 1]:
                    raise DataError(f"{name} line {number}: there are two {repeated[0]} columns; rename one")
                return number, delimiter, titles
    raise DataError(
        f"{name} has no header row that names a video and a sentence; "
        "begin it with video,sentence or, if it is JSON, with its first bracket"
    )


def match_columns(titles: Sequence[str]) -> list[str]:
    """Return the key of `COLUMN_NAMES` for each title, or "". If two titles match one key, the earlier alias wins."""
    return list(_match_title_tuple(tuple(titles)))


@lru_cache  # each record of a JSON file repeats its keys
def _match_title_tuple(titles: tuple[str, ...]) -> list[str]:
    normalized = [re.sub(r"[\W_]+", "", _TITLE_UNIT.sub("", title.lower())) for title in titles]
    columns = {}
    for column, names in COLUMN_NAMES.items():
        present = [key for name in names if (key := name.replace(" ", "")) in normalized]
        columns.update(dict.fromkeys(present[:1], column))
    return [columns.get(title, "") for title in normalized]


def _detect_decimal_mark(times: Sequence[str], delimiter: str) -> str:
    """Return the decimal mark of the unambiguous `times`, or else the usual one for `delimiter`."""
    plain = "".join(time for time in times if not _COULD_BE_THOUSANDS.match(time) or re.search(r"[.,]\d{4}", time))
    marks = set(plain) & {".", ","}
    return marks.pop() if len(marks) == 1 else "," if delimiter == ";" else "."


def parse_each[Record, Parsed](
    records: Iterable[tuple[str, Record]], parse: Callable[[str, Record], Parsed]
) -> list[Parsed]:
    """Return `parse(location, record)` for each pair. One `DataError` at the end lists every invalid record."""
    parsed, messages = [], []
    for location, record in records:
        try:
            parsed.append(parse(location, record))
        except ValidationError as error:
            messages += [f"{location}: {message}" for message in format_validation_errors(error)]
        except InputError as error:
            messages.append(f"{location}: {error}")
    raise_validation_errors(messages)
    return parsed


@contextmanager
def wrap_file_errors(path: Path) -> Iterator[None]:
    """Convert any exception to a `DataError` that names `path`, so that a batch can report it and continue."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise DataError(f"{path.name} could not be used ({summarize_error(error)}). Convert or remove it.") from error


def format_validation_errors(error: ValidationError) -> list[str]:
    """Return each of pydantic's errors as a short clause, with list indices counted from 1."""
    clauses = []
    for detail in error.errors():
        location = " ".join(str(part + 1) if isinstance(part, int) else part for part in detail["loc"])
        value = reprlib.repr(detail["input"])
        reason = detail["msg"].removeprefix("Value error, ").replace("Input should", f"{value} should")
        templates = {
            "missing": f"{location} is missing",
            "extra_forbidden": f"{location} is not a known setting; check its spelling",
        }
        clauses.append(templates.get(detail["type"], f"{location}: {reason}" if location else reason))
    return clauses


def raise_validation_errors(messages: Sequence[str]) -> None:
    """Raise one `DataError` that lists `messages`, if there are any."""
    if messages:
        raise DataError(join_truncated(messages, " | "))


def join_truncated(names: Sequence[str], separator: str = ", ") -> str:
    """Join the first `MAX_ITEMS_NAMED` of `names`, followed by the count of the rest."""
    omitted_count = len(names) - MAX_ITEMS_NAMED
    return separator.join([*names[:MAX_ITEMS_NAMED], *([f"and {omitted_count} more"] if omitted_count > 0 else [])])


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV with the byte-order mark that Excel needs. Text that resembles a formula gets an apostrophe."""
    with write_atomically(path) as temporary_path, temporary_path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([_escape_formula(cell) for cell in row] for row in chain([header], rows))


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_PREFIXES) else cell


def _unescape_formula(cell: str) -> str:
    """Invert `_escape_formula`: many YouTube ids begin with a dash."""
    return cell[1:] if cell == _escape_formula(cell[1:]) != cell[1:] else cell
