"""Selection of the device that runs the towers, and of its precision."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from threading import Lock

import torch

from vtg.errors import ModelError

SINGLE_THREAD_DEVICES = ("mps",)  # concurrent use crashes the process, without an exception

_device_lock = Lock()


class DeviceMemoryError(ModelError):
    """A GPU has too little free memory."""


def choose_device(name: str | None = None) -> torch.device:
    """Return the device `name`, or the fastest usable one if `name` is None. Raises `ModelError`."""
    fallbacks = ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    if name in fallbacks:
        return torch.device(name)
    gpu_count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    errors = {f"cuda:{index}": _find_incompatibility(index) for index in range(gpu_count)}
    errors = {"cuda": errors["cuda:0"], **errors} if gpu_count else {}
    usable = [gpu for gpu, error in errors.items() if not error] + fallbacks
    if name is None:
        if error := errors.get("cuda"):
            logging.warning("Running on %s. %s", usable[0], error)
        return torch.device(usable[0])
    if name not in usable:
        cause = errors.get(name) or f"There is no device {name!r} here."
        raise ModelError(f"{cause} Choose from: {', '.join(usable)}.")
    return torch.device(name)


def _find_incompatibility(index: int) -> str | None:
    """Return a message if torch has no kernels for GPU `index`. `torch.cuda.is_available` does not check that."""
    targets = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    if not targets:  # a ROCm build
        return None
    capability = torch.cuda.get_device_capability(index)
    for kind, major, minor in targets:
        # Machine code (sm) runs within its major version; PTX (compute) also runs on all later ones.
        if (int(major), int(minor)) <= capability and (kind == "compute" or int(major) == capability[0]):
            return None
    return (
        f"This build of torch has no code for the GPU cuda:{index}, of compute capability "
        f"{capability[0]}.{capability[1]}. To use that GPU, install a build that has, from pytorch.org."
    )


def get_dtype(device: torch.device) -> torch.dtype:
    return torch.float16 if device.type == "cuda" else torch.float32


@contextmanager
def lock_device(device: torch.device) -> Iterator[None]:
    """Enclose any work on `device`, until its results are on the CPU. Raises `DeviceMemoryError`."""
    try:
        with _device_lock if device.type in SINGLE_THREAD_DEVICES else nullcontext():
            yield
    except torch.OutOfMemoryError as error:
        raise DeviceMemoryError(
            f"The device {device} is out of memory. Close other programs that use it, or use --device cpu."
        ) from error
