// Outlines over the video: a tagged contour where each word is seen, and a box around matched on-screen text.

import { computeOverlap, GRID_STEPS, interpolateMap, traceContour, unpackMap } from "./contour.js";
import { el, setChildren, storage } from "./dom.js";
import { clamp, containsTime, findSample } from "./samples.js";

const STORAGE_KEY = "vtg outlines";
const MIN_MAP_PEAK = 0.25;
const FADE_SECONDS = [0.2, 0.45]; // from its sample: the interval in which the outline of a moving object fades out
const STATIC_OVERLAP = [0.45, 0.7]; // with the adjacent sample's map: from moving to static
const MIDPOINT_TOLERANCE_SECONDS = 0.01;
const MAX_CACHED_SAMPLES = 200;
const CAPTION_TOP = 0.8; // as a fraction of the frame's height; the query's words cover what lies below
// The weights of a tag's cost. Distances are in fractions of the frame, and another word's map is in [0, 1].
const TAG_COSTS = { collision: 10, otherMap: 2, covered: 2, movement: 1.5, distance: 1, height: 0.6 };

const normalize = (value, [low, high]) => clamp((value - low) / (high - low), 0, 1);
const findWordRow = ({ rows }, word) => rows.find(({ kind, name }) => kind === "word" && name === word);

export class Maps {
  constructor(player) {
    Object.assign(this, { player, isEnabled: storage[STORAGE_KEY] !== "false", samples: new Map() });
    this.contours = el(".contours");
    this.boxes = el(".boxes");
    this.picture = el(".maps-picture", {}, this.contours, this.boxes);
    this.element = el(".maps", { "aria-hidden": true }, this.picture);
    new ResizeObserver(() => {
      this.shownMaps = undefined; // the tags must be placed again
      this.updateOutlines();
    }).observe(this.picture);
  }

  render(isNewQuery) {
    const { maps, segments = [], evidence } = this.player.scene;
    const laneSegments = evidence?.rows.filter(({ kind }) => kind === "ocr").flatMap((row) => row.segments) ?? [];
    this.textSegments = [...segments, ...laneSegments].filter(({ boxes }) => boxes?.length);
    this.hasMaps = Boolean(maps && evidence?.times.length);
    if (isNewQuery) Object.assign(this, { isolatedWord: undefined, tagPositions: new Map() });
    if ((maps?.key ?? maps) !== this.source) this.samples = new Map();
    this.source = maps?.key ?? maps;
  }

  get isAvailable() {
    return this.hasMaps || this.textSegments.length > 0;
  }

  setEnabled(isEnabled) {
    storage[STORAGE_KEY] = String((this.isEnabled = isEnabled));
    this.updateOutlines();
  }

  /** Show only the outline of `word`, or all outlines if it is undefined. */
  isolateWord(word) {
    this.isolatedWord = word;
    this.updateOutlines();
  }

  updateOutlines() {
    this.element.hidden = !(this.player.scene && this.isEnabled && this.isAvailable);
    if (this.element.hidden) return;
    this.#updateBoxes();
    // A match in the speech or the on-screen text is not about the objects in the frame.
    const { chosen, playback } = this.player;
    this.contours.hidden = !this.hasMaps || Boolean(chosen?.quote && !chosen.seen?.length && containsTime(chosen, playback.time));
    if (!this.contours.hidden) this.#updateContours();
  }

  /** `boxes` hold at `peak`, which is a segment's midpoint if its text never moves. Otherwise they are shown only near it. */
  #updateBoxes() {
    const { time } = this.player.playback;
    const isStatic = ({ start, end, peak }) => peak === null || Math.abs((start + end) / 2 - peak) < MIDPOINT_TOLERANCE_SECONDS;
    const segment = this.textSegments.find((item) => containsTime(item, time) && (isStatic(item) || Math.abs(time - item.peak) < FADE_SECONDS[1]));
    if (segment === this.textSegment) return;
    this.textSegment = segment;
    const createBox = ([left, top, right, bottom]) => el(bottom > CAPTION_TOP ? ".box.low" : ".box", { style: `inset: ${[top, 1 - right, 1 - bottom, left].map((side) => `${side * 100}%`).join(" ")}` });
    setChildren(this.boxes, segment?.boxes.map(createBox));
  }

  /** A map is true of one frame. Away from it, its outline stays only if the adjacent sample has the word in the same place. */
  #updateContours() {
    const { scene, playback } = this.player;
    const { times, edges } = scene.evidence;
    const sample = findSample(scene.evidence, playback.time);
    const offset = playback.time - times[sample];
    const maps = this.#getMaps(sample);
    if (maps !== this.shownMaps) this.#drawContours([...maps.values()]);
    this.shownMaps = maps;

    const step = offset >= 0 ? 1 : -1;
    // The edge between two samples is their midpoint, unless it is a cut.
    const isShotEnd = !(Math.abs(edges[sample + (step > 0)] - (times[sample] + times[sample + step]) / 2) < MIDPOINT_TOLERANCE_SECONDS);
    const adjacentMaps = this.#getMaps(isShotEnd ? sample - step : sample + step);
    for (const [word, map] of maps) {
      const motion = 1 - normalize(computeOverlap(map, adjacentMaps.get(word)), STATIC_OVERLAP);
      const isShown = word === (this.isolatedWord ?? word);
      map.element.style.opacity = isShown ? 1 - motion * normalize(Math.abs(offset), FADE_SECONDS) : 0;
    }
    this.#getMaps(sample + 1); // a prefetch, so that playback does not flicker
  }

  /** Return a sample's maps by word. They are empty until they have been fetched. */
  #getMaps(sample) {
    const { samples } = this;
    const { maps, evidence } = this.player.scene;
    if (!samples.has(sample) && !this.isFetching && sample in evidence.times) {
      this.isFetching = true; // one request at a time, so that a drag along a long video makes few
      Promise.resolve(Array.isArray(maps) ? maps[sample] : maps(evidence.times[sample])).catch(() => {}).then((grids) => {
        if (samples.size > MAX_CACHED_SAMPLES) samples.clear();
        const isUnlit = (word) => findWordRow(evidence, word)?.series[0]?.scores[sample] < evidence.lit;
        const visibleMaps = Object.entries(grids ?? {}).map(unpackMap).filter(({ word, peak }) => peak >= MIN_MAP_PEAK && !isUnlit(word));
        samples.set(sample, new Map(visibleMaps.map((map) => [map.word, map])));
        this.isFetching = false;
        this.updateOutlines();
      });
    }
    return samples.get(sample) ?? new Map();
  }

  #drawContours(maps) {
    for (const map of maps.filter(({ element }) => !element)) {
      Object.assign(map, traceContour(map), { tag: el("span.tag", { dir: "auto" }, map.word) });
      const d = map.points.map((point, i) => `${i % 2 ? "L" : "M"}${point.map((value) => (value * GRID_STEPS).toFixed(2))}`).join("");
      const outline = el("svg", { viewBox: `0 0 ${GRID_STEPS} ${GRID_STEPS}`, preserveAspectRatio: "none" }, el("path", { d }));
      const color = findWordRow(this.player.scene.evidence, map.word)?.color;
      map.element = el(".map", { style: color ? `color: ${color}` : undefined }, outline, map.tag);
    }
    setChildren(this.contours, maps.map(({ element }) => element));
    const placedTags = [];
    for (const map of maps) placedTags.push(this.#placeTag(map, maps, placedTags));
  }

  /** Put the tag of `map` at the point of its contour that has the lowest cost. Return its centre and half size. */
  #placeTag(map, maps, placedTags) {
    const halfWidth = map.tag.offsetWidth / this.picture.offsetWidth / 2 || 0;
    const halfHeight = map.tag.offsetHeight / this.picture.offsetHeight / 2 || 0;
    const previous = this.tagPositions.get(map.word);
    const candidates = map.points.filter((_, i) => i % 4 === 0).map((point) => {
      const [x, y] = [clamp(point[0], halfWidth, 1 - halfWidth), clamp(point[1], halfHeight, 1 - halfHeight)];
      const terms = {
        collision: placedTags.some((tag) => Math.abs(tag.x - x) < tag.halfWidth + halfWidth && Math.abs(tag.y - y) < tag.halfHeight + halfHeight),
        otherMap: Math.max(0, ...maps.filter((other) => other !== map).map((other) => interpolateMap(other, x, y) / other.peak)),
        covered: y > CAPTION_TOP || (x < 0.2 && y < 0.25), // by the query's words or the play icon
        movement: previous ? Math.hypot(x - previous.x, y - previous.y) : 0,
        distance: Math.hypot(x - map.maximum[0], y - map.maximum[1]),
        height: y,
      };
      return { x, y, halfWidth, halfHeight, cost: Object.entries(terms).reduce((sum, [name, value]) => sum + TAG_COSTS[name] * value, 0) };
    });
    const position = candidates.reduce((best, candidate) => (candidate.cost < best.cost ? candidate : best));
    Object.assign(map.tag.style, { left: `${position.x * 100}%`, top: `${position.y * 100}%` });
    this.tagPositions.set(map.word, position);
    return position;
  }
}
