"""The frame encoder: preprocessing, batching and device transfers around an image tower."""

import copy
import math
from collections.abc import Callable
from functools import cache, partial
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from PIL.Image import Resampling
from torch import Tensor

from vtg.backbone.devices import DeviceMemoryError, get_dtype, lock_device
from vtg.backbone.parallel import map_parallel
from vtg.backbone.regions import REGION_COUNT, VisionOutput
from vtg.backbone.siglip import Weights, has_fast_path
from vtg.backbone.source import Source
from vtg.backbone.towers import Int8Tower, StockTower

FRAMES_PER_CORE = 2
GPU_BATCH_FRAMES = 128
MAX_RESIZE_BYTES = 1 << 25  # of uint8 frames that are resized together; as float32 they take four times as much
COARSE_SCALE = 176 / 224  # of the coarse encoder's input; any smaller, it misses the right moment more often


class Encoded(NamedTuple):
    features: np.ndarray  # (B, D) float32, unit length
    regions: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray] | None  # the first four fields of `Regions`
    recipe: str


class FrameEncoder:
    """A stateless, thread-safe function from uint8 RGB frames `(B, H, W, 3)` to `Encoded`.

    `fast` selects the int8 tower where the backbone and the device support it. `model` is the transformers model of
    `source`, if the caller has loaded it already.
    """

    def __init__(self, source: Source, device: torch.device, fast: bool = True, *, model: Any = None) -> None:
        self.source, self.device, self.dtype = source, device, get_dtype(device)
        self.batch_size = FRAMES_PER_CORE * torch.get_num_threads() if device.type == "cpu" else GPU_BATCH_FRAMES
        self.frames_per_task = 1  # on a CPU; with one frame, the features cannot depend on the batch
        self.coarse: FrameEncoder | None = None  # the same tower, with smaller frames and token merging
        self.tower: Callable[..., VisionOutput]
        with source.wrap_errors(), lock_device(device):
            settings = source.read_preprocessing()
            self.center_crop = bool(settings.get("do_center_crop"))
            self.resize_mode = "bicubic" if settings.get("resample") == Resampling.BICUBIC else "bilinear"
            self.mean = 255 * torch.tensor(settings["image_mean"]).view(3, 1, 1)
            self.std = 255 * torch.tensor(settings["image_std"]).view(3, 1, 1)
            if is_int8 := fast and has_fast_path(source, device):
                self.tower, config = _LazyTower(source), Weights(source, "vision").config
            else:
                model = model or source.load_model()
                self.tower, config = StockTower(model).to(device, self.dtype), vars(model.config.vision_config)
            self.side: int = config["image_size"]
            self.grid_side: int = self.side // config["patch_size"]
        self.recipe = "int8" if is_int8 else str(self.dtype)
        if self.resize_mode == "bicubic":
            self.recipe += " bicubic"
        if is_int8 and (coarse_grid_side := round(self.grid_side * COARSE_SCALE)) ** 2 >= REGION_COUNT:
            coarse = copy.copy(self)
            coarse.tower, coarse.frames_per_task = partial(self.tower, merge=True), FRAMES_PER_CORE
            coarse.side = coarse_grid_side * config["patch_size"]
            coarse.recipe = f"{self.recipe} merged {coarse.side}"
            self.coarse = coarse

    def __call__(self, pixels: np.ndarray) -> Encoded:
        if self.device.type == "cpu":
            frames_per_task = min(self.frames_per_task, math.ceil(len(pixels) / torch.get_num_threads()))
            outputs = map_parallel(self._encode_batch, _split_batch(pixels, frames_per_task))
        else:
            outputs = self._encode_within_memory(pixels)
        features, *regions = map(np.concatenate, zip(*outputs, strict=True))
        return Encoded(features, tuple(regions) or None, self.recipe)  # type: ignore[arg-type]

    def _encode_within_memory(self, pixels: np.ndarray) -> list[list[np.ndarray]]:
        """Encode `pixels` in batches, halving the batch size for as long as the device runs out of memory."""
        batch_size = min(self.batch_size, len(pixels))
        while True:
            try:
                return [self._encode_batch(batch) for batch in _split_batch(pixels, batch_size)]
            except DeviceMemoryError:
                if not (batch_size := batch_size // 2):
                    raise

    @torch.inference_mode()
    def _encode_batch(self, pixels: np.ndarray) -> list[np.ndarray]:
        """Return the features, followed by the arrays of `Encoded.regions` if the tower has regions."""
        with lock_device(self.device):
            parts = _split_batch(pixels, max(MAX_RESIZE_BYTES // pixels[0].nbytes, 1))
            images = torch.cat([self._resize_frames(part) for part in parts])
            images = (images - self.mean.to(self.device)) / self.std.to(self.device)
            features, regions, attention = self.tower(images.to(self.dtype))
            tensors = [F.normalize(features.float())]
            if regions and attention is not None and not self.center_crop:
                vectors = (127 * F.normalize(regions.states.float(), torch.inf, -1)).round()
                owners = regions.owners.unflatten(1, (1, math.isqrt(regions.owners.shape[1]), -1)).float()
                owners = F.interpolate(owners, self.grid_side, mode="nearest-exact")[:, 0]  # the coarse grid is smaller
                tensors += [vectors.to(torch.int8), vectors.norm(dim=-1), attention.float(), owners.to(torch.uint8)]
            return [tensor.cpu().numpy() for tensor in tensors]

    def _resize_frames(self, pixels: np.ndarray) -> Tensor:
        """Return `pixels` on the device, as float32 `(B, 3, side, side)` in [0, 255]."""
        images = torch.tensor(pixels, device=self.device).permute(0, 3, 1, 2).float()
        if self.center_crop:
            side = min(images.shape[2:])
            top, left = ((length - side) // 2 for length in images.shape[2:])
            images = images[..., top : top + side, left : left + side]
        images = F.interpolate(images, (self.side, self.side), mode=self.resize_mode, antialias=True)
        return images.clamp_(0, 255) if self.resize_mode == "bicubic" else images  # bicubic overshoots at edges


class _LazyTower:
    """An `Int8Tower` that is built on its first call, because a query on a cached index does not need it."""

    def __init__(self, source: Source) -> None:
        self.source, self.lock = source, Lock()
        self.get_tower = cache(lambda: Int8Tower(Weights(source, "vision")))

    def __call__(self, images: Tensor, *, merge: bool = False) -> VisionOutput:
        with self.lock, self.source.wrap_errors():
            tower = self.get_tower()
        return tower(images, merge=merge)


def _split_batch(pixels: np.ndarray, max_size: int) -> list[np.ndarray]:
    return np.array_split(pixels, math.ceil(len(pixels) / max_size))
