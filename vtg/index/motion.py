"""Where and how much a video changes, measured on miniatures of its samples."""

import numpy as np
from PIL import Image

MINIATURE_SIDE = 28
MOTION_SIDE = 14


def make_miniature(image: Image.Image) -> np.ndarray:
    """Return `image` averaged down to `(MINIATURE_SIDE, MINIATURE_SIDE, 3)` uint8."""
    return np.asarray(image.resize((MINIATURE_SIDE, MINIATURE_SIDE), Image.Resampling.BOX))


def compute_difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the absolute difference of two uint8 arrays, without overflow."""
    return np.maximum(first, second) - np.minimum(first, second)


def compute_motion(miniatures: np.ndarray) -> np.ndarray:
    """Return `(T - 1, MOTION_SIDE, MOTION_SIDE)` uint8: each cell's largest change between consecutive samples."""
    cell_side = MINIATURE_SIDE // MOTION_SIDE
    differences = compute_difference(miniatures[1:], miniatures[:-1])
    return differences.reshape(-1, MOTION_SIDE, cell_side, MOTION_SIDE, cell_side * 3).max(2).max(-1)
