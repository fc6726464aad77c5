"""Draws word maps on frames as the player does: an outline around each word's region, with the word as its tag."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any

import numpy as np
from PIL import Image, ImageColor

from vtg.errors import InputError
from vtg.export.scene import Scene
from vtg.export.theme import OUTLINE_COLORS
from vtg.result import MATCH_THRESHOLD

OUTLINE_LEVEL = 0.5  # relative to a map's maximum
MIN_MAP_MAXIMUM = 0.25
SMOOTHING_SIGMA_CELLS = 0.57
FIELD_SIDE = 96  # the resolution at which a map is smoothed
FADE_SECONDS = 0.5
MAX_AGE_SECONDS = 2.5

Where = Callable[[float], Mapping[str, np.ndarray]]  # seconds -> for each word, a 2-D array that spans the frame
WordMaps = dict[int, dict[str, np.ndarray]]  # by sample index, then by word


class Sprite:
    """RGBA pixels to blend onto `frame[index]`. `index` is a pair of slices, or of row and column arrays."""

    def __init__(self, index: tuple[Any, Any], rgba: np.ndarray) -> None:
        self.index = index
        self.color = rgba[..., :3].astype(np.uint16)
        self.alpha = rgba[..., 3:].repeat(3, axis=-1).astype(np.uint16)  # broadcasting over 3 channels is slow

    def blend_onto(self, frame: np.ndarray, opacity: float = 1) -> None:
        alpha = self.alpha if opacity == 1 else self.alpha * round(256 * opacity) >> 8
        frame[self.index] = (frame[self.index] * (255 - alpha) + self.color * alpha) // 255


def collect_maps(where: Where, scene: Scene, samples: Iterable[int]) -> WordMaps:
    """Return the maps of the words that are visible at `samples`. Indices outside the result are ignored."""
    maps: WordMaps = {}
    for sample in sorted(set(samples) & set(range(len(scene.result.times)))):
        grids = {word: np.asarray(grid, np.float32) for word, grid in where(scene.result.times[sample]).items()}
        for word, grid in grids.items():
            if grid.ndim != 2 or not grid.size or not np.isfinite(grid).all():
                raise InputError(f"The map of “{word}” has shape {grid.shape}. Give a 2-D array of numbers in [0, 1].")
        unlit = {row.name for row in scene.word_rows if row.scores[sample] < MATCH_THRESHOLD}
        maps[sample] = {
            word: grid for word, grid in grids.items() if word not in unlit and grid.max() >= MIN_MAP_MAXIMUM
        }
    return maps


def assign_colors(scene: Scene, maps: WordMaps) -> dict[str, str]:
    """Return the colour of each word in `maps`, assigned in the query's order."""
    mapped_words = [word for grids in maps.values() for word in grids]
    words = dict.fromkeys([*(row.name for row in scene.word_rows if not row.minor), *mapped_words])
    return {word: color for word, color in zip(words, cycle(OUTLINE_COLORS)) if word in mapped_words}


@dataclass
class OutlinePainter:
    """Paints frames of one size."""

    scene: Scene
    maps: WordMaps
    tags: Mapping[str, np.ndarray]  # each word's rendered tag, RGBA
    covered_height: int = 0  # pixels at the bottom of the frame that a caption hides
    _sprites: dict[int, list[tuple[str, Sprite]]] = field(default_factory=dict)  # of the latest sample only

    def paint_frame(self, frame: np.ndarray, time: float) -> None:
        """Draw on `frame`, (H, W, 3) uint8, in place."""
        sample = int(self.scene.find_samples(time))
        if sample not in self._sprites:
            self._sprites = {sample: self._build_sprites(self.maps.get(sample, {}), *frame.shape[:2])}
        for word, sprite in self._sprites[sample]:
            sprite.blend_onto(frame, self._compute_opacity(word, sample, time))

    def _compute_opacity(self, word: str, sample: int, time: float) -> float:
        """Fade an outline away from its sample's time, by as much as the neighbouring sample's map differs."""
        grid, age = self.maps[sample][word], time - self.scene.result.times[sample]
        if abs(age) >= MAX_AGE_SECONDS:
            return 0
        other = self.maps.get(sample + (1 if age > 0 else -1), {}).get(word, np.zeros(0))
        overlap = np.minimum(grid, other).sum() / np.maximum(grid, other).sum() if grid.shape == other.shape else 0
        return float(np.clip(1 - min(abs(age) / FADE_SECONDS, 1) ** 2 * (1 - overlap), 0, 1))

    def _build_sprites(self, grids: Mapping[str, np.ndarray], height: int, width: int) -> list[tuple[str, Sprite]]:
        """Return every outline, then every tag, so that no outline crosses a tag."""
        outlines, tags = [], []
        colors, free_height = assign_colors(self.scene, self.maps), max(height - self.covered_height, 1)
        is_occupied = np.zeros((height, width), bool)
        for word, grid in grids.items():
            levels, tag = _smooth_map(grid), self.tags[word][:height, :width]
            tag_height, tag_width, _ = tag.shape
            outlines.append((word, _build_outline(levels, colors[word], height, width, max(tag_height / 11, 1.5))))
            x, y = _find_tag_anchor(levels, free_height / height)
            left = int(np.clip(x * width - tag_width / 2, 0, width - tag_width))
            top = max(min(round(y * height - tag_height / 2), free_height - tag_height), 0)
            columns = slice(left, left + tag_width)
            while is_occupied[top : top + tag_height, columns].any() and top + 2 * tag_height <= height:
                top += tag_height
            index = slice(top, top + tag_height), columns
            is_occupied[index] = True
            tags.append((word, Sprite(index, tag)))
        return outlines + tags


def _smooth_map(grid: np.ndarray) -> np.ndarray:
    """Return `grid` as a (FIELD_SIDE, FIELD_SIDE) field that is positive inside the outline and negative outside."""
    kernels = []
    for cell_count in grid.shape:
        offsets = (np.arange(FIELD_SIDE)[:, None] + 0.5) * cell_count / FIELD_SIDE - (np.arange(cell_count) + 0.5)
        weights = np.exp(-0.5 * (offsets / max(SMOOTHING_SIGMA_CELLS, cell_count / FIELD_SIDE)) ** 2)
        kernels.append(weights / weights.sum(1, keepdims=True))
    levels = kernels[0] @ grid @ kernels[1].T
    return levels - OUTLINE_LEVEL * levels.max()


def _find_tag_anchor(levels: np.ndarray, free_fraction: float) -> tuple[float, float]:
    """Return the point of the outline straight above the map's maximum, as fractions of the width and the height."""
    visible = levels[: max(round(free_fraction * FIELD_SIDE), 1)]
    row, column = np.unravel_index((visible if visible.max() > 0 else levels).argmax(), levels.shape)
    top_row = max(np.flatnonzero(levels[:row, column] < 0), default=-1) + 1
    return (column + 0.5) / FIELD_SIDE, top_row / FIELD_SIDE


def _build_outline(levels: np.ndarray, color: str, height: int, width: int, line_width: float) -> Sprite:
    """Return a line along the zero of `levels`, closed at the frame's edges, with a dark rim for bright frames."""
    slope = np.hypot(*np.gradient(levels, height / FIELD_SIDE, width / FIELD_SIDE))
    max_distance = 2 * (max(height, width) / FIELD_SIDE + line_width)  # a larger one would distort the interpolation
    coarse_distance = np.clip(levels / np.maximum(slope, 1e-9), -max_distance, max_distance).astype(np.float32)
    distance = np.array(Image.fromarray(coarse_distance).resize((width, height), Image.Resampling.BILINEAR))
    for axis, length in enumerate((height, width)):
        edge_distance = np.minimum(np.arange(length), np.arange(length)[::-1]) - line_width / 2
        np.minimum(distance, np.expand_dims(edge_distance.astype(np.float32), 1 - axis), out=distance)
    index = np.divmod(np.flatnonzero(np.abs(distance, out=distance) < line_width + 0.5), width)
    line, rim = (np.clip(radius + 0.5 - distance[index], 0, 1) for radius in (line_width / 2, line_width))
    return Sprite(index, np.column_stack([np.outer(line, ImageColor.getrgb(color)), 255 * np.maximum(line, rim / 2)]))
