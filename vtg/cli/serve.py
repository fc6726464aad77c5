"""`vtg app`."""

from pathlib import Path
from typing import Annotated

import typer

import vtg
from vtg import ui
from vtg.cli.options import Backbone, Device, Model

Directory = Annotated[Path | None, typer.Argument(help="Search the videos under this directory, with no upload.")]
Examples = Annotated[
    Path | None, typer.Option(help="Offer this directory's videos as examples, with their queries in NAME.txt.")
]


def serve_app(
    directory: Directory = None,
    examples: Examples = None,
    model: Model = "game",
    backbone: Backbone = None,
    device: Device = None,
) -> None:
    """Serve the web app, at http://127.0.0.1:7860 unless GRADIO_SERVER_NAME or GRADIO_SERVER_PORT say otherwise."""
    if directory and examples:
        raise vtg.InputError("--examples is for the app that takes uploads. Give either it or DIRECTORY.")
    if directory and not directory.expanduser().is_dir():
        raise vtg.InputError(f"{directory} is not a directory. Give a directory of videos, or none for uploads.")
    ui.import_gradio()
    if directory:
        from vtg.ui.directory import DirectoryApp

        DirectoryApp(vtg.load(model, backbone, device), directory).launch()
    else:
        from vtg.ui.app import load_app

        load_app(model, backbone, device, examples).launch()
