"""`vtg search`."""

import json
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from vtg.cli import options
from vtg.cli.progress import show_progress
from vtg.common.intervals import format_time
from vtg.common.text import sanitize_text
from vtg.errors import InputError

if TYPE_CHECKING:
    from vtg.search import SearchResult

_STAGE_LABELS = {"indexing": "Indexing", "refinement": "Refining", "done": "Done"}


def search(
    directory: Annotated[Path, typer.Argument(help="A directory of videos, with its subdirectories.", readable=False)],
    queries: Annotated[list[str], typer.Argument(help="What to look for: one or more sentences, each in quotes.")],
    as_json: options.Json = False,
    top_k: Annotated[int, typer.Option(min=1, help="The number of videos to ground, and of moments to list.")] = 20,
    strictness: options.Strictness = 0.5,
    literal: options.LiteralSearch = False,
    interval: options.Interval = None,
    refine: options.Refine = True,
    model: options.Model = "game",
    backbone: options.Backbone = None,
    device: options.Device = None,
    reel: options.Reel = None,
    timeline: options.Timeline = None,
    handles: options.Handles = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Find when each sentence happens in any video under a directory."""
    import vtg
    from vtg import export
    from vtg.cli.terminal import print_note
    from vtg.common.outputs import check_outputs
    from vtg.query.words import strip_query
    from vtg.search import VideoCollection, list_videos, search_steps

    for query in queries:
        strip_query(query)
    if not (directory := directory.expanduser()).is_dir():
        raise InputError(f"{directory} is not a directory. For one video, use `vtg ground`.")
    for path, suffixes in ((reel, (".mp4",)), (timeline, export.TIMELINE_SUFFIXES)):
        if path and path.suffix.lower() not in suffixes:
            raise InputError(f"{path} must end in {' or '.join(suffixes)}.")
    # An earlier run's reel is not searched. With --overwrite it counts as an input, so that no original is replaced.
    videos = [path for path in list_videos(directory) if overwrite or not reel or path.resolve() != reel.resolve()]
    if not videos:
        raise InputError(f"There are no videos in {directory}.")

    with check_outputs([reel, timeline], videos, command="search", overwrite=overwrite):
        with show_progress("Loading the model"):
            grounder = vtg.load(model, backbone, device)
        for query in queries:
            grounder.check_query(query)
        collection = VideoCollection(grounder, videos, interval=interval, refine=refine)
        results = []
        for query in queries:
            steps = search_steps(grounder, collection, query, top_k=top_k, strictness=strictness, literal=literal)
            with closing(steps), show_progress("Indexing") as progress:
                for result in steps:
                    progress.update(
                        progress.task_ids[0],
                        description=_describe_step(result),
                        completed=result.completed_count,
                        total=result.video_count,
                    )
            results.append(result)
            if as_json:
                print(json.dumps(result.to_dict()), flush=True)
            else:
                _print_result(result, directory)
        failures = {path: message for result in results for path, message in result.failures.items()}
        for path, message in failures.items():
            print_note(f"Skipped {path}: {message}")
        if len(failures) == len(videos):
            raise InputError(f"No video in {directory} could be read.")

        clips = [
            export.Clip(each.video, each.start, each.end, result.query)
            for result in results
            for each in result.matches + result.omitted
        ]
        for path, write in ((reel, export.write_reel), (timeline, export.write_timeline)):
            if path and clips:
                with show_progress("Writing"):
                    write(clips, path, handles=handles)
                print_note(f"Wrote {path}")
            elif path:
                print_note(f"Did not write {path}, since nothing matched")


def _describe_step(result: "SearchResult") -> str:
    """Return the stage with the best match so far."""
    description = f"{_STAGE_LABELS[result.stage]} {result.completed_count} of {result.video_count}"
    if result.matches:
        description += f", so far {result.matches[0].video.name} at {format_time(result.matches[0].start)}"
    return sanitize_text(description)


def _print_result(result: "SearchResult", directory: Path) -> None:
    from vtg.export.wording import format_percent

    console, count = Console(), result.match_count
    verdict = (f"Found {count} moment{'s' if count > 1 else ''}", "green") if count else ("Not found", "yellow")
    console.print(Text.assemble((f"“{sanitize_text(result.query)}”", "bold"), "  ", verdict), soft_wrap=True)
    for remark in ([f"Read as: {result.understood}"] if result.understood else []) + result.notes:
        console.print(Text(sanitize_text(remark), "dim"), soft_wrap=True)
    numbers = (Column(name, justify="right", no_wrap=True) for name in ("#", "Start", "End", "Score"))
    table = Table(*numbers, Column("Video", overflow="fold"), box=None, header_style="dim")
    for rank, moment in enumerate(result.moments, 1):
        cells = format_time(moment.start), format_time(moment.end), format_percent(moment.score)
        name = Text(sanitize_text(str(moment.video.relative_to(directory))))
        table.add_row(str(rank) if count else "guess", *cells, name, style=None if count else "dim")
    if result.moments:
        console.print(table)
    console.print()
