"""Options that several commands share."""

import math
from pathlib import Path
from typing import Annotated

import typer

from vtg import result
from vtg.errors import InputError


def declare_output(metavar: str, description: str) -> typer.models.OptionInfo:
    """Return an option for an output file. It expands `~`, which a shell does not do in `--clip=~/a.mp4`."""
    return typer.Option(
        metavar=metavar, help=description, rich_help_panel="Files", parser=lambda text: Path(text).expanduser()
    )


def _check_strictness(strictness: float) -> float:
    if not 0 <= strictness <= 1:
        raise InputError(f"--strictness is {strictness:g}. Give a probability from 0 to 1, such as 0.7.")
    return strictness


def _check_interval(seconds: float | None) -> float | None:
    if seconds is not None and not 0 < seconds < math.inf:
        raise InputError(f"--interval is {seconds:g}. Give a number of seconds above 0, such as 0.5.")
    return seconds


def _check_handles(seconds: float) -> float:
    if not 0 <= seconds < math.inf:
        raise InputError(f"--handles is {seconds:g}. Give a number of seconds from 0 up, such as 1.5.")
    return seconds


Model = Annotated[str, typer.Option(help="game, game-shapley, cca, zero-shot, or a directory that `vtg train` wrote.")]
Backbone = Annotated[str | None, typer.Option(help="A CLIP-like model's Hugging Face name or directory.")]
Device = Annotated[str | None, typer.Option(help="cpu, cuda or mps. Default: the fastest available.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
Rule = Annotated[
    result.Rule, typer.Option(help="How scores become segments. growth and nms are the two papers' rules.")
]
GrowthRatio = Annotated[
    float, typer.Option(help="For the rule growth: the fraction of its neighbour's score that a frame needs.")
]
LiteralSearch = Annotated[
    bool, typer.Option("--literal", help="Search for the words verbatim, with no “not” or “first”.")
]
Strictness = Annotated[float, typer.Option(help="The minimum score of a match, 0 to 1.", callback=_check_strictness)]
Interval = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", help="The time between samples. Default: automatic.", callback=_check_interval),
]
Refine = Annotated[bool, typer.Option(" /--no-refine", help="Stop after the coarse pass.", show_default=False)]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace output files that this command did not write.")]
Reel = Annotated[Path | None, declare_output("OUT.mp4", "Every match, joined into one video.")]
Timeline = Annotated[
    Path | None, declare_output("OUT.edl", "Every match as a cut for an editor: .edl (CMX 3600) or .xml (Final Cut 7).")
]
Handles = Annotated[
    float,
    typer.Option(
        metavar="SECONDS",
        help="Extra time before and after each match in --reel and --timeline.",
        rich_help_panel="Files",
        callback=_check_handles,
    ),
]
