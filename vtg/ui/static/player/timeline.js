import { el, setChildren } from "./dom.js";
import { formatPercent, formatSpan, formatTime } from "./format.js";
import { paintAxis, paintCanvas, readColors } from "./paint.js";
import { buildCommonRows } from "./rows.js";
import { clamp, findSample } from "./samples.js";

const DENSE_ROW_COUNT = 13;
const BRIEF_FRACTION = 0.02; // of the timeline; the edge lines would hide a shorter segment

/** Rows on one time axis, with the playhead over them and a tooltip at the pointer. */
export class Timeline {
  constructor(player) {
    this.player = player;
    this.rows = [];
    this.axis = el("canvas");
    this.slider = el(".track", { role: "slider", tabindex: 0, "aria-label": "Playhead", "aria-valuemin": 0 }, this.axis);
    this.list = el(".rows");
    [this.band, this.playhead, this.cursor] = [".band", ".playhead", ".cursor"].map((selector) => el(selector));
    this.tracks = el(".tracks", {}, this.band, player.marker.marks, this.cursor, this.playhead);
    this.tooltip = el(".tip", { hidden: true, "aria-hidden": true });
    const oninput = () => player.viewport.setRange(this.pan.valueAsNumber);
    this.pan = el("input.pan", { type: "range", step: "any", "aria-label": "Pan the timeline", oninput });
    this.element = el(".grid", {}, el(".row.axis", {}, el(".name"), this.slider), this.list, this.tracks, this.tooltip);
    new ResizeObserver(() => this.requestDraw()).observe(this.axis);
    new MutationObserver(() => this.requestDraw()).observe(document.body, { attributeFilter: ["class"] }); // a theme change
  }

  render() {
    const { scene, tabs } = this.player;
    this.rows = [...buildCommonRows(this.player), ...tabs.buildRows()];
    for (const [i, row] of this.rows.entries()) row.element = row.content ?? (row.heading ? createHeading(row) : this.#createRow(row, i));
    setChildren(this.list, this.rows.map((row) => row.element));
    this.element.classList.toggle("dense", this.rows.length > DENSE_ROW_COUNT);
    this.element.dataset.tab = tabs.active;
    this.slider.setAttribute("aria-valuemax", scene.duration);
    this.#drawRows();
  }

  #createRow(row, index) {
    const { kind, name, value, action, note, segments = [] } = row;
    const control = action && { onclick: action.run, "aria-label": action.hint, "data-key": `row${index}`, "data-word": kind === "word" && name };
    // A long name is truncated before its last word, because two names often start alike.
    const parts = name.match(/^(.+)(\s\S{1,12})$/)?.slice(1) ?? [name];
    const text = el("span.parted", { dir: "auto" }, parts.map((part) => el("span", {}, part)), value && el("small", {}, value));
    const label = el(action ? "button.name" : ".name", { title: action?.hint ?? name, ...control }, text);
    row.canvas = row.painter && el("canvas", { role: "img", "aria-label": `${name} over time` });
    row.buttons = segments.map((segment, rank) => {
      const score = (kind !== "truth" && segment.labels?.percent) || "";
      const title = [`Play ${formatSpan(segment)}`, score, segment.weak && "a weak guess"].filter(Boolean).join(", ");
      const onclick = () => this.player.playSegment(segment);
      const number = segments.length > 1 && !segment.weak && String(rank + 1);
      const attributes = { onclick, title, "aria-label": title, "data-key": `row${index}-${rank}`, style: `z-index: ${segments.length - rank}` };
      return el(`button.segment${segment.weak ? ".weak" : ""}`, attributes, el("span", {}, ["segments", "corrected"].includes(kind) ? number : score));
    });
    const element = el(".row", {}, label, el(".track", {}, row.canvas, row.buttons, note && el(".note", {}, note)));
    element.classList.add(kind.replace(/\W/g, "-") || "other");
    return element;
  }

  requestDraw() {
    this.frameRequest ||= requestAnimationFrame(() => this.#drawRows());
  }

  #drawRows() {
    cancelAnimationFrame(this.frameRequest);
    this.frameRequest = 0;
    const { viewport, scene } = this.player;
    if (!scene || !this.element.isConnected) return;
    const colors = readColors(this.element);
    paintCanvas(this.axis, paintAxis, viewport, colors);
    for (const row of this.rows) {
      if (row.canvas) paintCanvas(row.canvas, row.painter, viewport, colors);
      row.buttons?.forEach((button, i) => this.positionElement(button, row.segments[i]));
    }
    const markingRow = this.rows.find(({ kind }) => kind === "marking")?.element;
    this.tracks.style.setProperty("--marking-top", `${markingRow?.offsetTop ?? 0}px`);
    this.tracks.style.setProperty("--marking-height", `${markingRow?.offsetHeight ?? 0}px`);
    this.pan.hidden = !viewport.isZoomed;
    this.pan.max = viewport.duration - viewport.length;
    this.pan.value = viewport.start;
    this.pan.style.setProperty("--thumb", formatPercent(viewport.length / viewport.duration));
    this.player.marker.updateMarks();
    this.updatePlayhead();
  }

  /** Position `element` over `span`, or hide it if there is no span or it is outside the viewport. */
  positionElement(element, span) {
    element.hidden = !span;
    if (!span) return;
    const [left, right] = [span.start, span.end].map((time) => this.player.viewport.toFraction(time));
    element.hidden = right < 0 || left > 1;
    element.style.left = `${Math.max(left, 0) * 100}%`;
    element.style.width = `${(Math.min(right, 1) - Math.max(left, 0)) * 100}%`;
  }

  updatePlayhead() {
    const { playback, chosen, viewport, marker } = this.player;
    const time = Math.min(playback.time, playback.duration);
    this.positionElement(this.playhead, { start: time, end: time });
    const isBrief = Boolean(chosen) && (chosen.end - chosen.start) / viewport.length < BRIEF_FRACTION;
    this.positionElement(this.band, chosen?.weak || isBrief || marker.drag ? undefined : chosen);
    this.playhead.classList.toggle("parked", isBrief && !playback.isPlaying && time >= chosen.start && time <= chosen.end);
    this.slider.setAttribute("aria-valuenow", time.toFixed(2));
    this.slider.setAttribute("aria-valuetext", formatTime(time));
  }

  /** Return the time under a pointer event. */
  getTimeAt({ clientX }) {
    const { left, width } = this.tracks.getBoundingClientRect();
    return this.player.viewport.toTime(clamp((clientX - left) / width, 0, 1));
  }

  /** Show the frame and the row's values under a pointer event, or without an event hide them. */
  updateTooltip(event) {
    const { tooltip } = this;
    const time = event && this.getTimeAt(event);
    this.positionElement(this.cursor, event && { start: time, end: time });
    tooltip.hidden = !event;
    if (!event) return;
    const { name, series, formatValue = formatPercent } = this.rows.find(({ element }) => element.contains(event.target)) ?? {};
    const values = series?.map((item) => formatValue(item.scores[findSample(item, time)]));
    const frame = this.player.frames.getFrame(time);
    setChildren(
      tooltip,
      frame && el("img", { src: frame.url, alt: "" }),
      el(".when", {}, formatTime(time, true)),
      values && el(".value", {}, el("span", { dir: "auto" }, name), el("b", {}, values.join(" / "))),
    );
    const box = this.element.getBoundingClientRect();
    const halfWidth = tooltip.offsetWidth / 2;
    tooltip.style.left = `${clamp(event.clientX - box.left, halfWidth, box.width - halfWidth)}px`;
    tooltip.style.top = `${Math.max(-tooltip.offsetHeight - 2, 4 - box.top)}px`; // above the rows, but within the window
  }
}

function createHeading({ heading, note, toggle }) {
  const button = toggle && el("button.link", { onclick: toggle.run, "data-key": "toggle" }, toggle.text);
  return el(".heading", {}, el(".name", {}, heading), el(".note", {}, el("span", {}, note)), button);
}
