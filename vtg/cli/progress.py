"""Progress bars on stderr. They leave no trace in a terminal."""

import time
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

LOG_INTERVAL_SECONDS = 10


def show_progress(description: str) -> Progress:
    """Return a context manager that shows a bar with one task. It writes nothing to a pipe or a log."""
    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_interactive, refresh_per_second=4)
    bar.add_task(description, total=None)
    return bar


def track_progress[Item](items: Iterable[Item], description: str, total: int, done: int = 0) -> Iterator[Item]:
    """Yield `items`, counting from `done` to `total`. A log gets a line every LOG_INTERVAL_SECONDS instead of a bar."""
    console, last_log_time = Console(stderr=True), time.monotonic()
    columns = (description, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_interactive) as bar:
        task = bar.add_task(description, total=total, completed=done)
        for count, item in enumerate(items, done + 1):
            yield item
            bar.advance(task)
            if not console.is_interactive and time.monotonic() - last_log_time > LOG_INTERVAL_SECONDS:
                console.print(f"{description}: {count:,} of {total:,}", highlight=False)
                last_log_time = time.monotonic()
