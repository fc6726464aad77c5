"""Find when a sentence happens in a video, and which word was seen in which frame."""

import os
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from vtg.errors import InputError
from vtg.result import Result

if TYPE_CHECKING:
    from vtg.grounder import Grounder
    from vtg.ui.single import Page

__all__ = ["InputError", "Result", "load", "show"]

# Read when torch loads. Its threads otherwise busy-wait at each barrier, which on a loaded machine starves the thread
# that they wait for: a query then takes over ten times as long.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def load(model: str | PathLike[str] = "game", backbone: str | None = None, device: str | None = None) -> "Grounder":
    """Return a grounder.

    Args:
        model: `game`, `game-shapley`, `cca`, `zero-shot`, or a directory that `vtg train` wrote.
        backbone: A Hugging Face model's name or directory. Defaults to the one that `model` was trained on.
        device: "cpu", "cuda" or "mps". Defaults to the fastest available.
    """
    from vtg.grounder import Grounder  # imports torch, which `import vtg` must not

    return Grounder.load(model, backbone, device)


def show(
    video: str | PathLike[str],
    result: Result | Mapping[str, Any] | Sequence[Any],
    where: Callable[[str, float], Mapping[str, Any]] | None = None,
) -> "Page":
    """Return a player for any model's results. A notebook shows it, and `.save(path)` writes it as a file.

    `where(query, seconds)` gives, for each word to outline, a 2-D array in [0, 1] that covers the frame.
    """
    from vtg.ui import single

    return single.show(video, result, where)
