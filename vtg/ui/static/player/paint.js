// A painter draws one row of the timeline on a canvas. Colours come from the style sheet, so they follow the theme.

import { formatTime } from "./format.js";
import { findSample } from "./samples.js";

const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200];
const MIN_TICK_GAP_PIXELS = 68;
const PALETTE_SIZE = 65; // odd, so that a diverging palette has a colour for zero
const PROPOSAL_LENGTH_BINS = 16;
const PROPOSAL_DECADES = 6; // of probability below the best proposal's, which the palette spans

/** Return the theme's colours at `element`. `heat` and `diverging` are palettes sampled from the legend's gradients. */
export function readColors(element) {
  const style = getComputedStyle(element);
  const readVariable = (name) => style.getPropertyValue(`--${name}`).trim();
  const [accent, other, muted, ink] = ["accent", "other", "muted", "ink"].map(readVariable);
  const [heat, diverging] = ["heat", "diverging"].map((name) => sampleGradient(readVariable(name).split(",")));
  return { accent, other, muted, ink, heat, diverging, font: style.fontFamily };
}

function sampleGradient(stops) {
  const context = new OffscreenCanvas(PALETTE_SIZE, 1).getContext("2d");
  const gradient = context.createLinearGradient(0, 0, PALETTE_SIZE, 0);
  stops.forEach((color, i) => gradient.addColorStop(i / (stops.length - 1), color.trim()));
  context.fillStyle = gradient;
  context.fillRect(0, 0, PALETTE_SIZE, 1);
  const { data } = context.getImageData(0, 0, PALETTE_SIZE, 1);
  return Array.from({ length: PALETTE_SIZE }, (_, i) => `rgb(${data.slice(4 * i, 4 * i + 3)})`);
}

const pickColor = (palette, fraction) => palette[Math.round(fraction * (PALETTE_SIZE - 1))];

/** Clear `canvas`, match it to the device's pixels, and call `painter`, which draws in CSS pixels. */
export function paintCanvas(canvas, painter, viewport, colors) {
  const { clientWidth: width, clientHeight: height } = canvas;
  if (!width) return;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(canvas.width / width, canvas.height / height);
  painter({ context, width, height, viewport, colors, toX: (time) => viewport.toFraction(time) * width });
}

export function paintAxis({ context, width, height, viewport, colors, toX }) {
  const step = TICK_SECONDS.find((step) => (step / viewport.length) * width >= MIN_TICK_GAP_PIXELS) ?? viewport.length;
  context.font = `11px ${colors.font}`;
  context.fillStyle = colors.muted;
  for (let time = Math.ceil(viewport.start / step) * step; toX(time) < width; time += step) {
    context.fillRect(Math.round(toX(time)), height - 12, 1, 10);
    const text = formatTime(time);
    if (toX(time) + 5 + context.measureText(text).width < width) context.fillText(text, toX(time) + 5, height - 5);
  }
}

const images = new WeakMap();

/** Tiles are aligned to the video's time, so they move with a pan. `redraw` is called when an image has been decoded. */
export const createFilmstripPainter = (frames, redraw) => ({ context, width, height, viewport, toX }) => {
  const getImage = (time) => {
    const frame = frames.getFrame(time);
    if (!images.has(frame)) images.set(frame, Object.assign(new Image(), { onload: redraw, src: frame.url }));
    return images.get(frame);
  };
  const { naturalWidth, naturalHeight } = getImage(0);
  if (!naturalWidth) return;
  const tileCount = Math.max(1, Math.round(width / ((height * naturalWidth) / naturalHeight)));
  const [step, tileWidth] = [viewport.length / tileCount, width / tileCount];
  const scale = Math.min(naturalWidth / tileWidth, naturalHeight / height);
  const crop = [(naturalWidth - tileWidth * scale) / 2, (naturalHeight - height * scale) / 2, tileWidth * scale, height * scale];
  for (let time = Math.floor(viewport.start / step) * step; toX(time) < width; time += step) {
    context.drawImage(getImage(time + step / 2), ...crop, toX(time), 0, tileWidth - 1, height);
  }
};

/**
 * Draw a line for each of `series`: the first filled, a second dashed. A series may have a `range` other than [0, 1],
 * a `threshold`, which is drawn as a dotted line, and a `peak` time, which is drawn as a dot.
 */
export const createCurvePainter = (series) => ({ context, width, height, colors, toX }) => {
  series.forEach(({ times, edges, scores, range: [low, high] = [0, 1], threshold, peak }, index) => {
    const toY = (score) => height - 1 - ((score - low) / (high - low || 1)) * (height - 6);
    const line = new Path2D();
    line.moveTo(Math.min(0, toX(times[0])), toY(scores[0]));
    line.lineTo(toX(times[0]), toY(scores[0]));
    for (let i = 1; i < times.length; i++) {
      const edgeX = toX(edges?.[i] ?? (times[i - 1] + times[i]) / 2); // the curve is steepest where the word rows change
      line.bezierCurveTo(edgeX, toY(scores[i - 1]), edgeX, toY(scores[i]), toX(times[i]), toY(scores[i]));
    }
    line.lineTo(Math.max(width, toX(times.at(-1))), toY(scores.at(-1)));
    context.strokeStyle = context.fillStyle = index ? colors.other : colors.accent;
    context.lineWidth = times.length > width / 2 ? 1 : 2;
    context.lineJoin = "round";
    context.setLineDash(index ? [5, 4] : []);
    context.stroke(line);
    if (index) return;
    line.lineTo(width, height);
    line.lineTo(0, height);
    context.globalAlpha = 0.16;
    context.fill(line);
    context.globalAlpha = 1;
    if (peak === undefined) return;
    context.fillStyle = colors.ink;
    for (let x = 0; x < width; x += 4) context.fillRect(x, toY(threshold), 1.5, 1);
    context.beginPath();
    context.arc(toX(peak), toY(scores[findSample({ times, edges }, peak)]), 4, 0, 2 * Math.PI);
    context.fill();
  });
};

/**
 * Draw a stripe for each of `series`. One with a `limit` is signed, and is drawn from -limit to limit on the diverging
 * palette. A pixel shows the sample of the largest magnitude under it, so that a brief event stays visible.
 */
export const createHeatPainter = (series) => ({ context, width, height, viewport, colors }) => {
  const stripeHeight = (height + 1) / series.length;
  series.forEach(({ scores, limit, ...samples }, index) => {
    for (let x = 0; x < width; x++) {
      const [first, last] = [x, x + 1].map((edge) => findSample(samples, viewport.toTime(edge / width)));
      const value = scores.slice(first, last + 1).reduce((a, b) => (Math.abs(b) > Math.abs(a) ? b : a));
      context.fillStyle = limit ? pickColor(colors.diverging, (1 + value / limit) / 2) : pickColor(colors.heat, value);
      context.fillRect(x, index * stripeHeight, 2, stripeHeight - 1);
    }
  });
};

/** Draw each `[start, end, probability]` as a cell at its midpoint, with longer proposals higher. Both scales are logarithmic. */
export const createProposalPainter = (proposals) => ({ context, height, colors, toX }) => {
  const lengths = proposals.map(([start, end]) => end - start).sort((a, b) => a - b);
  const logRange = Math.log(lengths.at(-1) / lengths[0]) || 1;
  const maxProbability = Math.max(...proposals.map((proposal) => proposal[2])) || 1;
  const cellHeight = height / PROPOSAL_LENGTH_BINS;
  for (const [start, end, probability] of proposals.toSorted((a, b) => a[2] - b[2])) {
    const bin = Math.round((Math.log((end - start) / lengths[0]) / logRange) * (PROPOSAL_LENGTH_BINS - 1));
    const halfWidth = Math.max(lengths[0], (end - start) / 8) / 2;
    const [left, right] = [-halfWidth, halfWidth].map((offset) => toX((start + end) / 2 + offset));
    context.fillStyle = pickColor(colors.heat, Math.max(1 + Math.log10(probability / maxProbability) / PROPOSAL_DECADES, 0));
    context.fillRect(left, height - (bin + 1) * cellHeight, right - left + 1, cellHeight + 0.5);
  }
};
