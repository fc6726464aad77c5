"""ZeroGPU lends a GPU to one call at a time, in a forked process. Calls are rationed, and each may have to wait."""

import logging
import math
import os
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

import vtg
from vtg.errors import InputError
from vtg.index import Index, builder
from vtg.index.indexer import EncoderConfig
from vtg.index.sources import VideoSources

if TYPE_CHECKING:
    from vtg.grounder import Grounder

SHORT_VIDEO_SECONDS = 300  # the CPU's coarse pass over this much takes about as long as a call may wait
FRAMES_PER_CALL = 2800
# The index is as dense as one call allows, within this range. Three hours take two calls.
INTERVAL_RANGE_SECONDS = builder.DENSE_INTERVAL_SECONDS, builder.COARSE_INTERVAL_SECONDS
STARTUP_SECONDS = 5  # for the fork and for moving the weights
FRAMES_PER_SECOND = 50  # a lower bound for any of its GPUs

log = logging.getLogger(__name__)


def is_zerogpu() -> bool:
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


def register_noop_function() -> None:
    """ZeroGPU stops a Space that has no GPU function at launch, and a study needs none."""
    import spaces

    spaces.GPU(lambda: None)


def estimate_call_seconds(frames: np.ndarray) -> int:
    """Return the duration to request. A call that requests more than the visitor's remaining quota is refused."""
    return STARTUP_SECONDS + math.ceil(len(frames) / FRAMES_PER_SECOND)


def load_grounder(model: str, backbone: str | None) -> "tuple[Grounder, EncoderConfig]":
    """Return a grounder on the CPU, so that queries use no quota, and a frame encoder that runs on the GPU."""
    import spaces  # it must patch torch before anything asks for CUDA
    import torch

    from vtg.backbone import FrameEncoder

    grounder = vtg.load(model, backbone, "cpu")
    encoder = FrameEncoder(grounder.backbone.source, torch.device("cuda"))

    @spaces.GPU(duration=estimate_call_seconds)
    def encode_on_gpu(frames: np.ndarray) -> Any:
        return encoder(frames)

    return grounder, replace(EncoderConfig.from_encoder(encoder), encode=encode_on_gpu, batch_size=FRAMES_PER_CALL)


def index_frames(sources: VideoSources, gpu_config: EncoderConfig) -> Generator[Index, None, None]:
    """Yield partial indexes from the CPU, then a dense index from the GPU. If that is refused, the CPU finishes."""
    path, cache = sources.path, sources.cache
    with closing(builder.index_file(path, sources.encoder_config, cache, refine=False)) as steps:
        for index in steps:
            yield (preview := replace(index, progress=index.progress * builder.COARSE_PROGRESS))
            if index.duration > SHORT_VIDEO_SECONDS:
                break
    interval = float(np.clip(preview.duration / (FRAMES_PER_CALL - 1), *INTERVAL_RANGE_SECONDS))
    try:
        yield from builder.index_file(path, gpu_config, cache, interval=interval, placeholder=preview)
    except InputError:
        raise
    except Exception as error:  # no quota, no free GPU or a failed worker: `spaces` has no class for each
        log.warning("Indexing on the CPU, because the GPU call failed: %s", error)
        with closing(builder.index_file(path, sources.encoder_config, cache)) as steps:
            yield from (index for index in steps if index.progress > preview.progress)
