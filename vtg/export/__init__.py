"""Results as files: data, figures, overlay videos, reels and timelines for editing programs."""

from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from vtg.errors import InputError

DATA_SUFFIXES = (".json", ".csv")
FIGURE_SUFFIXES = (".png", ".svg", ".pdf")
TIMELINE_SUFFIXES = (".edl", ".xml")
_MODULE_BY_NAME = {
    "Clip": "reel",
    "file_stem": "text",
    "write_csv": "data",
    "write_figure": "figure",
    "write_interaction_figure": "interaction_figure",
    "write_interactions": "data",
    "write_json": "data",
    "write_overlay": "overlay",
    "write_reel": "reel",
    "write_timeline": "timeline",
}


def check_suffix(path: str | PathLike[str], suffixes: tuple[str, ...], subject: str) -> str:
    """Return the lower-case suffix of `path`. Raise `InputError`, naming `subject`, if it is not in `suffixes`."""
    suffix = Path(path).suffix.lower()
    if suffix not in suffixes:
        raise InputError(f"{subject} needs a file name that ends in {' or '.join(suffixes)}, not {Path(path).name!r}.")
    return suffix


if TYPE_CHECKING:
    from vtg.export.data import write_csv, write_interactions, write_json  # noqa: F401
    from vtg.export.figure import write_figure  # noqa: F401
    from vtg.export.interaction_figure import write_interaction_figure  # noqa: F401
    from vtg.export.overlay import write_overlay  # noqa: F401
    from vtg.export.reel import Clip, write_reel  # noqa: F401
    from vtg.export.text import file_stem  # noqa: F401
    from vtg.export.timeline import write_timeline  # noqa: F401
else:

    def __getattr__(name: str) -> object:
        """Import a writer on first use, since Matplotlib and PyAV are slow to import."""
        if name not in _MODULE_BY_NAME:
            raise AttributeError(name)
        return getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)
