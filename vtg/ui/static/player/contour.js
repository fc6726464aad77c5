// Geometry of one word's map: { word, width, height, values, peak }, with values in [0, 1], row by row.

import { clamp } from "./samples.js";

export const GRID_STEPS = 96; // per side of the smoothed grid on which a contour is traced
const CONTOUR_LEVEL = 0.5; // as a fraction of the map's maximum

/** Decode an entry of `pack_maps` in vtg/ui/scene.py. */
export function unpackMap([word, { width, cells }]) {
  const values = Array.from(atob(cells), (character) => character.charCodeAt(0) / 255);
  return { word, width, height: values.length / width, values, peak: Math.max(...values) };
}

/** Return the weighted intersection over union of two maps, or 0 if `other` is missing. */
export function computeOverlap(map, other) {
  if (map.values.length !== other?.values.length) return 0;
  const sumCells = (combine) => map.values.reduce((sum, value, i) => sum + combine(value, other.values[i]), 0);
  return sumCells(Math.min) / sumCells(Math.max);
}

/** Return the Gaussian-weighted mean of the cells around `x`, `y`, which are in [0, 1]. */
export function interpolateMap({ values, width, height }, x, y) {
  const [column, row] = [x * width - 0.5, y * height - 0.5];
  let [sum, totalWeight] = [0, 0];
  for (let j = Math.floor(row) - 1; j < row + 2; j++) {
    for (let i = Math.floor(column) - 1; i < column + 2; i++) {
      const weight = Math.exp(-1.6 * ((i - column) ** 2 + (j - row) ** 2));
      sum += weight * values[clamp(j, 0, height - 1) * width + clamp(i, 0, width - 1)];
      totalWeight += weight;
    }
  }
  return sum / totalWeight;
}

/**
 * Trace the contour by marching squares. A border of zeros closes it along the frame's sides.
 * Returns its `points`, each pair of which is one line, and the map's `maximum`, all as [x, y] in [0, 1].
 */
export function traceContour(map) {
  const side = GRID_STEPS + 2;
  const toFraction = (step) => (step - 0.5) / GRID_STEPS;
  const isInside = (step) => step > 0 && step < side - 1;
  const grid = Array.from({ length: side }, (_, y) =>
    Array.from({ length: side }, (_, x) => (isInside(x) && isInside(y) ? interpolateMap(map, toFraction(x), toFraction(y)) : 0)),
  );
  const maxValue = Math.max(...grid.map((row) => Math.max(...row)));
  const level = CONTOUR_LEVEL * maxValue;
  const points = [];
  for (let y = 0; y < side - 1; y++) {
    for (let x = 0; x < side - 1; x++) {
      const corners = [[x, y], [x + 1, y], [x + 1, y + 1], [x, y + 1]];
      corners.forEach(([ax, ay], i) => {
        const [bx, by] = corners[(i + 1) % 4];
        if (grid[ay][ax] < level === grid[by][bx] < level) return;
        const fraction = (level - grid[ay][ax]) / (grid[by][bx] - grid[ay][ax]);
        points.push([ax + fraction * (bx - ax), ay + fraction * (by - ay)].map(toFraction));
      });
    }
  }
  const row = grid.findIndex((values) => values.includes(maxValue));
  return { points, maximum: [grid[row].indexOf(maxValue), row].map(toFraction) };
}
