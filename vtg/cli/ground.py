"""`vtg ground`."""

import atexit
import gc
import json
import os.path
import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from vtg.cli import options
from vtg.cli.options import declare_output
from vtg.errors import InputError, QueryError
from vtg.export.wording import format_omitted_matches, format_span
from vtg.query.english import FUNCTION_WORDS
from vtg.query.words import strip_query
from vtg.result import GROWTH_RATIO, MATCH_THRESHOLD

if TYPE_CHECKING:
    from vtg.grounder import SearchStep

STAGE_DESCRIPTIONS = {
    "visual": "Indexing the frames",
    "refinement": "Refining the best segments",
    "ocr": "Reading the text on screen",
    "speech": "Transcribing the speech",
}


def ground(
    video: Annotated[Path, typer.Argument(help="A video file.", readable=False)],
    queries: Annotated[list[str], typer.Argument(help="What to look for: one or more sentences, each in quotes.")],
    as_json: options.Json = False,
    subtitles: Annotated[Path | None, typer.Option(help="A subtitle file for the video.", readable=False)] = None,
    top_k: Annotated[int, typer.Option(help="The maximum number of segments to list for a query.")] = 5,
    strictness: options.Strictness = MATCH_THRESHOLD,
    literal: options.LiteralSearch = False,
    interval: options.Interval = None,
    refine: options.Refine = True,
    rule: options.Rule = "posterior",
    growth_ratio: options.GrowthRatio = GROWTH_RATIO,
    exact: Annotated[bool, typer.Option("--exact", help="Compute the games that the headers approximate.")] = False,
    cache: Annotated[bool, typer.Option(help="Store the video's index, so that the next run is quick.")] = True,
    model: options.Model = "game",
    backbone: options.Backbone = None,
    device: options.Device = None,
    clip: Annotated[Path | None, declare_output("OUT.mp4", "The best segment, with its sound.")] = None,
    overlay: Annotated[Path | None, declare_output("OUT.mp4", "That segment with its words and the timeline.")] = None,
    reel: options.Reel = None,
    timeline: options.Timeline = None,
    handles: options.Handles = 0,
    figure: Annotated[
        Path | None, declare_output("OUT.png", "Frames, curve and word rows: .png, .svg or .pdf.")
    ] = None,
    interactions: Annotated[
        list[Path] | None,
        declare_output("OUT.pdf", "Word-frame game values: a figure (.png, .svg, .pdf) or data (.json, .csv)."),
    ] = None,
    frames: Annotated[
        str | None, typer.Option(metavar="SECONDS,...", help="The frames that figures show.", rich_help_panel="Files")
    ] = None,
    csv: Annotated[Path | None, declare_output("OUT.csv", "Every query's segments and scores, in one table.")] = None,
    html: Annotated[Path | None, declare_output("OUT.html", "One page with the video, which plays offline.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Find when each sentence happens in a video."""
    import vtg
    from vtg.cli.outputs import Answer, OutputWriter, plan_outputs
    from vtg.cli.progress import show_progress
    from vtg.cli.terminal import print_note, print_result
    from vtg.common.outputs import check_outputs
    from vtg.video import probe
    from vtg.video.subtitles import read_subtitle_file

    if top_k < 1:
        raise InputError(f"--top-k is {top_k}. Ask for 1 segment or more.")
    if handles and not (reel or timeline):
        raise InputError("--handles applies to --reel and --timeline. Give one of them.")
    _check_queries(queries, _check_query_text)
    subtitles = subtitles.expanduser() if subtitles else None
    paths = {"clip": clip, "overlay": overlay, "reel": reel, "timeline": timeline, "figure": figure, "csv": csv}
    paths_by_option = {option: [path] for option, path in (paths | {"html": html}).items()}
    outputs = plan_outputs({**paths_by_option, "interactions": interactions or []}, queries)
    with check_outputs([each.path for each in outputs], [video, subtitles], command="ground", overwrite=overwrite):
        duration = probe(video).duration
        frame_times = None if frames is None else _parse_frame_times(frames, duration)
        if subtitles:
            read_subtitle_file(subtitles)
        atexit.register(gc.freeze)  # otherwise the exit spends most of a second collecting torch's objects
        with show_progress("Loading the model"):
            grounder = vtg.load(model, backbone, device)
        _check_queries(queries, grounder.check_query)
        is_watched = sys.stderr.isatty()  # the provisional steps serve only the progress bar
        sources = grounder.open_video(
            video, cache=cache, subtitles=subtitles, interval=interval, refine=refine, provisional=is_watched
        )
        settings: dict[str, Any] = {
            "strictness": strictness,
            "rule": rule,
            "growth_ratio": growth_ratio,
            "exact": exact,
        }
        search = partial(grounder.find_moment_steps, sources, literal=literal, **settings)
        answers = {}
        for query in queries:
            step = _run_search(search(query=query, top_k=top_k))
            result = complete_result = step.result
            if as_json:
                print(json.dumps(result.to_dict()), flush=True)
            else:
                print_result(result)
            if omission := format_omitted_matches(result):
                print_note(f"“{query}”: {omission} Pass --top-k {result.match_count} to list them all.")
                if reel or timeline:
                    complete_result = _run_search(search(query=query, top_k=result.match_count)).result
            answers[query] = Answer(result, complete_result, step.index)
        for warning in dict.fromkeys(warning for answer in answers.values() for warning in answer.result.warnings):
            print_note(warning)
        if len(queries) > 1 and not any(" " in query for query in queries) and FUNCTION_WORDS.intersection(queries):
            print_note("Each word was taken as a query of its own. Put quotes around a sentence.")
        writer = OutputWriter(grounder, video, answers, literal, exact, handles, frame_times)
        for output in outputs:
            writer.write_output(output)


def _check_queries(queries: Sequence[str], check: Callable[[str], object]) -> None:
    for number, query in enumerate(queries, start=1):
        try:
            check(query)
        except QueryError as error:
            raise QueryError(f"Query {number}: {error}" if len(queries) > 1 else str(error)) from None


def _check_query_text(query: str) -> None:
    """Check what needs no model. A file among the queries comes from `*.mp4`, or from swapped arguments."""
    strip_query(query)
    if Path(query).suffix and os.path.isfile(query):  # noqa: PTH113, since Path.is_file raises on a long sentence
        raise QueryError(f"{query} is a file, not a sentence. Give one video, and after it the queries.")


def _parse_frame_times(text: str, duration: float) -> list[float]:
    from vtg.export.filmstrip import check_frame_times

    try:
        times = sorted(map(float, text.split(",")))
    except ValueError:
        raise InputError(f"--frames is {text!r}. Give seconds separated by commas, such as 1.5,4,12.") from None
    check_frame_times(times, duration)
    return times


def _run_search(steps: Generator["SearchStep", None, None]) -> "SearchStep":
    """Return the final step, and show each stage's progress until then."""
    from vtg.cli.progress import show_progress

    with closing(steps), show_progress(STAGE_DESCRIPTIONS["visual"]) as progress:
        for step in steps:
            if not (step.final or progress.disable):
                description = STAGE_DESCRIPTIONS.get(step.stage, "Searching")
                if step.stage == "speech" and step.result.found:  # the slowest stage, so show what it has found
                    description += f", so far {format_span(step.result.segments[0])}"
                progress.update(progress.task_ids[0], description=description, total=1, completed=step.progress)
    return step
