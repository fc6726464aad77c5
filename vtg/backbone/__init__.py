"""The frozen image-text model."""

import os
from dataclasses import dataclass

import torch

from vtg.backbone.devices import choose_device
from vtg.backbone.frames import Encoded, FrameEncoder
from vtg.backbone.siglip import has_fast_path
from vtg.backbone.source import DEFAULT_BACKBONE, Source
from vtg.backbone.text import TextEncoder
from vtg.common.cores import count_cores

__all__ = ["DEFAULT_BACKBONE", "Backbone", "Encoded", "FrameEncoder", "Source", "TextEncoder", "choose_device"]

if torch.get_num_threads() > count_cores():  # torch ignores a container's CPU quota
    torch.set_num_threads(count_cores())
if hasattr(os, "register_at_fork"):  # a forked process has no OpenMP threads, and would deadlock waiting for them
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


@dataclass(frozen=True)
class Backbone:
    source: Source
    frames: FrameEncoder
    text: TextEncoder

    @classmethod
    def load(cls, source: Source, device: torch.device, fast: bool = True) -> "Backbone":
        """Load both towers of `source` onto `device`. `fast` selects int8 towers where they are supported."""
        with source.wrap_errors():
            model = None if fast and has_fast_path(source, device) else source.load_model()
        return cls(
            source, FrameEncoder(source, device, fast, model=model), TextEncoder(source, device, fast, model=model)
        )
