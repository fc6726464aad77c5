"""Where in one sampled frame each term is visible."""

import io

import numpy as np
from PIL import Image

from vtg.answer.visual import VisualEvidence
from vtg.index import Index
from vtg.index.regions import Regions
from vtg.models.calibrator import Features, LogisticModel
from vtg.result import MATCH_THRESHOLD

# Fitted to the object boxes of 140 COCO training photographs, to select the best cell.
CELL_MODEL = LogisticModel(
    weights={
        "similarity": 0.85,
        "blurred_similarity": 1.15,
        "near_best_region": 1.17,
        "attention": 0.46,
        "region_size": -1.03,
        "texture": 1.07,
        "eccentricity": -0.67,
    }
)
TEMPERATURE = 2.0  # widens a map from the best cell to the whole object
BLUR_CELLS = 0.8
FINAL_BLUR_CELLS = 0.5
NEAR_BEST_COSINE = 0.04  # a region this far below the best one has a third of its weight
MAX_TEXTURE = 20  # of 255, as the standard deviation of a cell's brightness
TEXTURE_PIXELS = 4  # along each side of a cell
UNSEEN_FACTOR = 0.1  # scales the map of a term that is not visible to far below what is drawn


def compute_word_maps(evidence: VisualEvidence, index: Index, sample: int) -> dict[str, np.ndarray]:
    """Return a `(G, G)` map for each term that names an object. Its maximum is the term's probability, if visible."""
    assert index.regions
    similarities, maps = evidence.similarities, {}
    texture = _compute_texture(index.thumbnails[sample], index.regions.owners.shape[-1]) if index.thumbnails else 0
    probabilities = evidence.term_probabilities[:, sample]
    for term, vector, probability in zip(similarities.terms, similarities.vectors[1:], probabilities, strict=True):
        if term.is_object:
            logits = CELL_MODEL.compute_logits({**_compute_features(index.regions, sample, vector), "texture": texture})
            grid = _blur_grid(np.exp((logits - logits.max()) / TEMPERATURE), FINAL_BLUR_CELLS)
            height = probability * (1 if probability >= MATCH_THRESHOLD else UNSEEN_FACTOR)
            maps[term.text] = (height * grid / grid.max()).astype(np.float32)
    return maps


def _compute_features(regions: Regions, sample: int, vector: np.ndarray) -> Features:
    frame = regions.picture_of[sample]
    owners, cosines = regions.owners[frame], regions.vectors[frame] @ vector / regions.lengths[frame]
    sizes = np.bincount(owners.ravel(), minlength=len(cosines)).clip(1)
    standardized = ((cosines - cosines.mean()) / max(cosines.std(), 1e-6))[owners]
    near_best = _blur_grid(np.exp((cosines - cosines.max()) / NEAR_BEST_COSINE)[owners], BLUR_CELLS)
    squared_offsets = np.linspace(-1, 1, len(owners)) ** 2
    return {
        "similarity": standardized,
        "blurred_similarity": _blur_grid(standardized, BLUR_CELLS),
        "near_best_region": np.log(near_best + 0.02),
        "attention": np.log((regions.attention[frame] * owners.size / sizes).clip(1e-3, 1))[owners],
        "region_size": np.log(sizes)[owners],
        "eccentricity": squared_offsets[:, None] + squared_offsets,
    }


def _compute_texture(jpeg: bytes, cell_count: int) -> np.ndarray:
    """Return each cell's texture. An object's features leak into the plain sky around it, which this discounts."""
    side = cell_count * TEXTURE_PIXELS
    grey = np.asarray(Image.open(io.BytesIO(jpeg)).convert("L").resize((side, side), Image.Resampling.BOX), float)
    texture = np.log1p(grey.reshape(cell_count, TEXTURE_PIXELS, cell_count, -1).std((1, 3)).clip(0, MAX_TEXTURE))
    return (texture + 2 * _blur_grid(texture, BLUR_CELLS)) / 3


def _blur_grid(grid: np.ndarray, sigma_cells: float) -> np.ndarray:
    positions = np.arange(len(grid))
    kernel = np.exp(-(((positions[:, None] - positions) / sigma_cells) ** 2) / 2)
    kernel /= kernel.sum(1, keepdims=True)
    return kernel @ grid @ kernel.T
