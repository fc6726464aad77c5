"""The tables that `vtg eval` prints."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from vtg.common.text import sanitize_text
from vtg.labels.comparison import BLIND_MODEL, Estimates

SPLIT_METRICS = ("R1@0.5", "refused")
UNWRAPPED_WIDTH = 1000  # for a pipe or a log


def print_tables(details: Mapping[str, Any]) -> None:
    """Print the output of `Comparison.compute_details`."""
    console = Console() if Console().is_terminal else Console(width=UNWRAPPED_WIDTH)
    figures, first = details["figures"], details["models"][0]
    absent = f", {details['absent']:,} of them absent," if details["absent"] else ""
    queries, videos = (
        _format_count(details["queries"], "query", "queries"),
        _format_count(details["videos"], "video", "videos"),
    )
    title = f"{queries}{absent} on {videos}"
    tables = [_build_table(title, list(figures), [(metric, figures, metric) for metric in figures[first]])]
    if differences := {name: values for name, values in details["differences"].items() if name != BLIND_MODEL}:
        rows = [(metric, differences, metric) for metric in figures[first]]
        tables.append(_build_table(f"Minus {first}", list(differences), rows, sign="+"))
    for field, groups in details["splits"].items():
        for metric in SPLIT_METRICS:
            rows = [
                (f"{group['group']} ({group['queries']:,})", group["figures"], metric)
                for group in groups
                if metric in group["figures"][first]
            ]
            if rows:
                tables.append(_build_table(f"{metric} by {field}", list(figures), rows))
    for table in tables:
        console.print(table)
    console.print(
        "Percentages, with 95% intervals from resampling the videos. (n) counts queries.", style="dim", highlight=False
    )
    console.print(f"The {BLIND_MODEL} answers where other videos' moments usually are.", style="dim", highlight=False)


def _build_table(
    title: str, names: Sequence[str], rows: Sequence[tuple[str, Estimates, str]], *, sign: str = ""
) -> Table:
    columns = (Column(Text(sanitize_text(name)), justify="right", overflow="fold") for name in names)
    table = Table(Column(Text(sanitize_text(title)), overflow="fold"), *columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for heading, figures, metric in rows:
        table.add_row(Text(sanitize_text(heading)), *(_format_cell(figures[name][metric], sign) for name in names))
    return table


def _format_cell(estimate: Mapping[str, float | None], sign: str) -> Text:
    interval = "" if estimate["low"] is None else f" [{estimate['low']:{sign}.1f}, {estimate['high']:{sign}.1f}]"
    return Text.assemble(f"{estimate['value']:{sign}.2f}", (interval, "dim"))


def _format_count(count: int, singular: str, plural: str) -> str:
    return f"{count:,} {singular if count == 1 else plural}"
