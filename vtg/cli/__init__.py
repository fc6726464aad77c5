"""The `vtg` command. Each command imports its heavy libraries when it runs, so that `--help` is instant."""

import gc
import io
import logging
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from vtg.cli import study
from vtg.cli.evaluate import evaluate, figure
from vtg.cli.ground import ground
from vtg.cli.research import extract, predict, train
from vtg.cli.search import search
from vtg.cli.serve import serve_app
from vtg.common.text import sanitize_text
from vtg.errors import InputError

INPUT_ERROR_EXIT_STATUS = 2
GC_THRESHOLD = 50_000  # with Python's default, the garbage collector runs throughout the import of torch

app = typer.Typer(
    help="Find when a sentence happens in a video.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("app")(serve_app)
app.command("ground")(ground)
app.command("search")(search)
app.command("extract")(extract)
app.command("train")(train)
app.command("predict")(predict)
app.command("eval")(evaluate)
app.command("figure")(figure)
app.add_typer(study.app, name="study")


class _SingleLineFormatter(logging.Formatter):
    """Warnings name users' files, and a name can hold line breaks and a terminal's escape codes."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return f"vtg: {sanitize_text(record.message)}"


def main() -> None:
    with handle_exits():
        app()


@contextmanager
def handle_exits() -> Iterator[None]:
    """Report an `InputError` as one line and exit status 2, and make SIGTERM clean up as Ctrl-C does."""
    gc.set_threshold(GC_THRESHOLD)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a pipe on Windows has a legacy encoding
    handler = logging.StreamHandler()
    handler.setFormatter(_SingleLineFormatter())
    logging.basicConfig(handlers=[handler])
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except InputError as error:
        print(f"vtg: {error}", file=sys.stderr)
        sys.exit(INPUT_ERROR_EXIT_STATUS)
