"""`vtg study`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from vtg.cli.options import Overwrite

app = typer.Typer(help="Build, serve and report a user study.", no_args_is_help=True)

Directory = Annotated[Path, typer.Argument(help="The study's directory.")]
Videos = Annotated[Path | None, typer.Option(help="List this directory's videos as items, not the example.")]
Preview = Annotated[bool, typer.Option("--preview", help="Store no answers: for trying the study.")]
Ids = Annotated[list[str], typer.Argument(help="The id in each participant's link, such as their Prolific id.")]


@app.command("init")
def run_init(directory: Directory, videos: Videos = None, overwrite: Overwrite = False) -> None:
    """Create a small study that works without any edit."""
    from vtg.study.scaffold import create_study

    create_study(directory, videos, overwrite=overwrite)
    next_step = "Add a query to each row of items.csv" if videos else "Edit study.toml and items.csv, or keep them"
    print(f"Wrote {directory}. {next_step}, then run: vtg study build {directory}")


@app.command("build")
def run_build(directory: Directory) -> None:
    """Validate the study, then compute every prediction and playback copy."""
    from rich.progress import track

    from vtg.study.build import build_study
    from vtg.study.schedule import build_schedule

    design = build_study(directory, partial(track, description="Videos", transient=True))
    question_count = sum(step.is_question for step in build_schedule(design, 0))
    print(f"Design {design.id}: {len(design.items)} items, {question_count} questions a participant.")
    for name, version in design.versions.items():
        print(f"  {name}: {version}")
    print(f"Try it with: vtg study serve {directory} --preview")


@app.command("serve")
def run_serve(directory: Directory, preview: Preview = False) -> None:
    """Serve the study to participants. It needs no model."""
    from vtg.study.server import serve_study

    serve_study(directory, preview=preview)


@app.command("report")
def run_report(directory: Directory, overwrite: Overwrite = False) -> None:
    """Write a page with plots, tidy CSV files, and the marked moments as labels."""
    from vtg.study.report import write_report

    print(f"Wrote {write_report(directory, overwrite=overwrite)}, with its tables beside it.")


@app.command("withdraw")
def run_withdraw(directory: Directory, ids: Ids) -> None:
    """Delete participants from the answers, the report and the bucket. A pseudonym works as an id too."""
    from vtg.study.settings import read_settings
    from vtg.study.withdrawal import withdraw_participants

    pseudonyms, bucket = ", ".join(withdraw_participants(directory, ids)), read_settings(directory).bucket
    print(f"Deleted all of {pseudonyms} from {directory}" + (f" and from the bucket {bucket}." if bucket else "."))


@app.command("push")
def run_push(directory: Directory) -> None:
    """Upload the study to its private Storage Bucket, for a Space to serve. No answer is ever uploaded."""
    from vtg.study.bucket import push_study

    print(f"Uploaded the study to hf://buckets/{push_study(directory)}.")


@app.command("pull")
def run_pull(directory: Directory) -> None:
    """Download the new answers from the study's Storage Bucket."""
    from vtg.study.bucket import pull_answers

    print(f"Files with new answers: {pull_answers(directory)}. Next: vtg study report {directory}")


@app.command("pseudonym")
def print_pseudonyms(directory: Directory, ids: Ids) -> None:
    """Print the pseudonym of each id, to find that participant's answers."""
    from vtg.study.store import compute_pseudonym, read_key

    key = read_key(directory)
    for identity in ids:
        print(identity, compute_pseudonym(key, identity))
