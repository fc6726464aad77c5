"""Prints results and notes for a person. Users' text is never parsed as Rich markup."""

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from vtg.common.intervals import format_time
from vtg.common.text import sanitize_text
from vtg.export import wording
from vtg.export.scene import Scene
from vtg.result import Result, Segment

MAX_WORDS_SHOWN = 3
PIPE_WIDTH = 1000  # columns, so that a file or a pipe gets one line for each segment


def print_note(message: str) -> None:
    """Print one line on stderr."""
    Console(stderr=True).print(Text(sanitize_text(message)), soft_wrap=True)


def print_result(result: Result) -> None:
    """Print the query with its headline and remarks, and a table of its segments."""
    console, headline = Console(), wording.build_headline(result)
    if not console.is_terminal:
        console.width = PIPE_WIDTH
    verdict = Text(sanitize_text(": ".join(filter(None, [headline.title, headline.detail]))))
    verdict.stylize("green" if headline.tone == "found" else "yellow")
    console.print(Text.assemble((f"“{sanitize_text(result.query)}”", "bold"), "  ", verdict), soft_wrap=True)
    for remark in wording.list_remarks(result):
        console.print(Text(sanitize_text(remark), "dim"), soft_wrap=True)
    if result.segments:
        console.print(_build_table(Scene(result, wording.list_segments(result, len(result.segments)))))
    console.print()


def _build_table(scene: Scene) -> Table:
    """Return a row for each of `scene.segments`. A column of text that is empty in every row is omitted."""
    texts = [_describe_segment(scene, segment) for segment in scene.segments]
    text_headers = [header for header in texts[0] if any(row[header] for row in texts)]
    number_columns = (
        Column(header, justify="right", no_wrap=True) for header in ("#", "Start", "End", "Score", "Peak")
    )
    table = Table(*number_columns, *text_headers, box=None, header_style="dim")
    for rank, (segment, row) in enumerate(zip(scene.segments, texts, strict=True), start=1):
        verdict = scene.result.get_verdict(segment)
        label = {"found": str(rank), "partial": "partial", "absent": "guess"}[verdict]
        times = format_time(segment.start), format_time(segment.end)
        numbers = label, *times, wording.format_percent(segment.score), format_time(segment.preview_time)
        cells = (Text(sanitize_text(row[header])) for header in text_headers)
        table.add_row(*numbers, *cells, style="dim" if verdict == "absent" else None)
    return table


def _describe_segment(scene: Scene, segment: Segment) -> dict[str, str]:
    words = scene.rank_words(segment)[:MAX_WORDS_SHOWN] if segment.source == "visual" else []
    return {
        "Source": segment.source,
        "Strongest words": ", ".join(f"{word.name} {wording.format_percent(score)}" for word, score in words),
        "Not seen": ", ".join(segment.missing) if wording.format_segment_detail(scene.result, segment) else "",
        "Quote": wording.format_quote(segment),
    }
