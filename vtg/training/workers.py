"""Distributed runs under Accelerate or torchrun, and progress bars."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import progress
from rich.console import Console

if TYPE_CHECKING:
    import torch
    from accelerate import Accelerator


def join_process_group(device: str | None) -> tuple["Accelerator", "torch.device"]:
    """Return the accelerator and this process's device: `device`, or its own GPU in a group of processes."""
    from accelerate import Accelerator, DistributedDataParallelKwargs

    from vtg.backbone import choose_device

    selected = choose_device(device)
    # `--without` leaves parameters unused.
    options = DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)
    accelerator = Accelerator(cpu=selected.type == "cpu", device_placement=False, kwargs_handlers=[options])
    return accelerator, accelerator.device if accelerator.num_processes > 1 and selected.type == "cuda" else selected


def track_progress[Item](items: Sequence[Item], description: str, *, visible: bool = True) -> Iterable[Item]:
    """Iterate over `items` with a progress bar, if stderr is a terminal."""
    console = Console(stderr=True)
    return progress.track(
        items, description, console=console, transient=True, disable=not (visible and console.is_terminal)
    )
