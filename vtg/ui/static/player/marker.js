import { el } from "./dom.js";
import { formatSpan, formatTime } from "./format.js";
import { clamp, isOverlapping, isSameSpan } from "./samples.js";

const MIN_LENGTH_SECONDS = 0.1;
const NEW_SPAN_SECONDS = 3;
const KEY_STEP_SECONDS = 0.1; // ten times as much with Shift
const KEY_DIRECTIONS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };

const createSpan = (...times) => ({ start: Math.min(...times), end: Math.max(...times) });

/**
 * The spans that the user marks on the timeline: one in a study, or any number while correcting an answer.
 * `onchange(span)` is called after each completed edit, with the edited span.
 */
export class Marker {
  constructor(player, onchange) {
    Object.assign(this, { player, onchange, spans: [] });
    const createButton = (text, key, onclick) => el("button.plain", { onclick, "aria-keyshortcuts": key }, text);
    this.marks = el(".marks");
    this.output = el("output.marked");
    this.playButton = createButton("Play span", undefined, () => player.playback.playSpan(this.selected));
    const edgeButtons = [createButton("Set start", "I", () => this.setEdge("start")), createButton("Set end", "O", () => this.setEdge("end"))];
    this.element = el(".marker", {}, edgeButtons, this.playButton, this.output);
  }

  get isSingle() {
    return Boolean(this.player.scene.marking);
  }

  get isActive() {
    return this.isSingle || this.player.corrections.isEditing;
  }

  /** The span that the buttons act on. */
  get selected() {
    return this.isSingle ? this.spans[0] : (this.drag?.span ?? this.spans.find((span) => isSameSpan(span, this.player.chosen)));
  }

  setSpans(spans) {
    this.spans = spans;
    this.updateMarks();
  }

  updateMarks() {
    const { marks, selected, player } = this;
    const spans = this.isActive ? this.spans : [];
    this.element.hidden = !this.isActive;
    this.playButton.disabled = !selected;
    this.output.value = selected ? formatSpan(selected) : this.isSingle ? "Drag along the timeline to mark it" : "Drag along “Yours” to add a segment";
    // The elements are reused, so that a handle keeps the keyboard focus.
    while (marks.children.length > spans.length) marks.lastChild.remove();
    while (marks.children.length < spans.length) marks.append(this.#createMark(marks.children.length));
    spans.forEach((span, i) => {
      player.timeline.positionElement(marks.children[i], span);
      marks.children[i].classList.toggle("selected", span === selected);
      for (const handle of marks.children[i].children) {
        const time = span[handle.dataset.edge];
        Object.assign(handle, { ariaValueNow: time, ariaValueMax: player.playback.duration, ariaValueText: formatTime(time, true) });
      }
    });
  }

  #createMark(index) {
    const createHandle = (edge) => {
      const onkeydown = (event) => {
        if (!KEY_DIRECTIONS[event.key]) return;
        event.preventDefault();
        this.#moveEdge(this.spans[index], edge, KEY_DIRECTIONS[event.key] * KEY_STEP_SECONDS * (event.shiftKey ? 10 : 1));
      };
      const label = `${edge === "start" ? "Start" : "End"} of segment ${index + 1}`;
      return el(".handle", { role: "slider", tabindex: 0, "aria-label": label, "aria-valuemin": 0, "data-edge": edge, onkeydown });
    };
    return el(".mark", {}, createHandle("start"), createHandle("end"));
  }

  #moveEdge(span, edge, seconds) {
    const { playback } = this.player;
    const limits = edge === "start" ? [0, span.end - MIN_LENGTH_SECONDS] : [span.start + MIN_LENGTH_SECONDS, playback.duration];
    const time = clamp(span[edge] + seconds, ...limits);
    playback.setTime(time);
    this.commitSpan(span, { ...span, [edge]: time });
  }

  /** Put `edge` at the playhead. If that would invert the span, a single span extends to that end of the video, and otherwise one is added. */
  setEdge(edge) {
    const { time, duration } = this.player.playback;
    const edited = this.selected && { ...this.selected, [edge]: time };
    if (edited?.start < edited?.end) return this.commitSpan(this.selected, edited);
    const length = (this.isSingle ? duration : NEW_SPAN_SECONDS) * (edge === "start" ? 1 : -1);
    this.commitSpan(undefined, createSpan(time, clamp(time + length, 0, duration)));
  }

  /** Add a span that starts at the playhead, or that ends with the video if the playhead is near the end. */
  addSpan() {
    const { time, duration } = this.player.playback;
    const end = Math.min(time + NEW_SPAN_SECONDS, duration);
    this.commitSpan(undefined, createSpan(Math.max(end - NEW_SPAN_SECONDS, 0), end));
  }

  /** Replace `oldSpan` by `newSpan`, either of which may be undefined. Spans that `newSpan` overlaps are merged into it. */
  commitSpan(oldSpan, newSpan) {
    const others = this.isSingle ? [] : this.spans.filter((span) => !isSameSpan(span, oldSpan));
    const merged = newSpan?.end > newSpan?.start ? [newSpan, ...others.filter((span) => isOverlapping(span, newSpan))] : [];
    const span = merged.length ? createSpan(...merged.flatMap(({ start, end }) => [start, end])) : undefined;
    this.setSpans([...others.filter((other) => !merged.includes(other)), span].filter(Boolean).sort((a, b) => a.start - b.start));
    this.onchange(span);
  }

  /**
   * Start a drag at `time`. Within `tolerance` seconds of an edge it moves the nearest edge. Elsewhere it marks a new
   * span if `canCreate`, and otherwise does nothing.
   */
  startDrag(time, tolerance, canCreate) {
    const edges = this.spans.flatMap((span) => [[span.start, span.end, span], [span.end, span.start, span]]);
    const getDistance = ([edge, , span]) => Math.abs(edge - time) + (time < span.start || time > span.end ? 1e-6 : 0); // of touching spans, the one under the pointer
    const [nearest] = edges.filter((edge) => getDistance(edge) < tolerance).sort((a, b) => getDistance(a) - getDistance(b));
    if (nearest || canCreate) this.drag = { anchor: nearest?.[1] ?? time, original: nearest?.[2], spansBefore: this.spans };
  }

  moveDrag(time) {
    const { anchor, original, spansBefore } = this.drag;
    this.drag.span = createSpan(anchor, time);
    this.setSpans([...(this.isSingle ? [] : spansBefore.filter((span) => span !== original)), this.drag.span]);
  }

  endDrag(shouldCommit) {
    const { original, span, spansBefore } = this.drag;
    this.drag = undefined;
    this.setSpans(spansBefore);
    if (shouldCommit) this.commitSpan(original, span);
  }
}
