import { el, saveText, storage } from "./dom.js";
import { isOverlapping } from "./samples.js";

const STORAGE_PREFIX = "vtg corrections ";

const roundToMilliseconds = (seconds) => Math.round(seconds * 1000) / 1000;

/**
 * The user's correction of the current answer. `spans` is undefined without a correction, and empty for "not in the
 * video". Each correction is stored for the tab as a record of a label file, under the scene's key and the query.
 */
export class Corrections {
  /** `onedit(label)` is called after each change. The label has no `relevant_windows` if the correction was removed. */
  constructor(player, onedit) {
    Object.assign(this, { player, onedit, isEditing: false, history: [] });
    const createButton = (text, title, onclick) => el("button.plain", { onclick, title }, text);
    this.addButton = createButton("Add", "Add a segment at the playhead", () => player.marker.addSpan());
    this.absentButton = createButton("Not in the video", "Reject every segment", () => this.setSpans([]));
    this.undoButton = createButton("Undo", "Undo the last change (Ctrl+Z)", () => this.undoChange());
    this.resetButton = createButton("Reset", "Go back to the model's answer", () => this.setSpans(undefined));
    this.element = el(".corrections", {}, this.addButton, this.absentButton, this.undoButton, this.resetButton);
  }

  /** Read the stored correction of the player's scene. */
  loadSpans() {
    const { editable, key, answer } = this.player.scene;
    const storageKey = editable ? `${STORAGE_PREFIX}${key} ${answer.query}` : undefined;
    if (storageKey !== this.storageKey) Object.assign(this, { storageKey, isEditing: false, history: [] });
    const label = storageKey && JSON.parse(storage[storageKey] ?? "{}").label;
    this.spans = label?.relevant_windows.map(([start, end]) => this.#describeSpan({ start, end }));
  }

  /** The spans that an edit starts from: the user's, or else the model's matches. */
  get editedSpans() {
    return this.spans ?? this.player.scene.segments.filter(({ weak }) => !weak);
  }

  /** The model's segments that none of the user's spans overlaps. */
  get rejectedSegments() {
    return this.player.scene.segments.filter((segment) => !this.spans.some((span) => isOverlapping(span, segment)));
  }

  render() {
    this.element.hidden = !this.isEditing;
    this.undoButton.ariaDisabled = !this.history.length;
    this.resetButton.ariaDisabled = !this.spans;
    this.absentButton.ariaPressed = this.spans?.length === 0;
    if (this.isEditing && !this.player.marker.drag) this.player.marker.setSpans(this.editedSpans);
  }

  toggleEditing() {
    this.isEditing = !this.isEditing;
    this.player.render();
  }

  /** Make `spans` the correction, and `chosen` the player's chosen segment. */
  setSpans(spans, chosen) {
    if (!spans && !this.spans) return;
    this.history.push(this.spans);
    this.#saveSpans(spans, chosen);
  }

  undoChange() {
    if (this.history.length) this.#saveSpans(this.history.pop());
  }

  #saveSpans(spans, chosen = this.player.chosen) {
    const { name, duration, answer } = this.player.scene;
    const toWindow = ({ start, end }) => [start, end].map((time) => Math.min(roundToMilliseconds(time), duration));
    const label = { video: name ?? "video", query: answer.query, duration, relevant_windows: spans?.map(toWindow).filter(([start, end]) => start < end) };
    if (spans) storage[this.storageKey] = JSON.stringify({ label, savedAt: Date.now() });
    else delete storage[this.storageKey];
    this.loadSpans();
    const { segments } = this.player;
    this.player.chosen = (chosen && segments.find((segment) => isOverlapping(segment, chosen))) || segments[0];
    this.player.render();
    this.onedit(label);
  }

  #describeSpan(span) {
    const modelPeak = this.player.scene.segments.find(({ peak }) => peak !== null && peak >= span.start && peak < span.end)?.peak;
    return { ...span, peak: this.player.getPeakTime({ ...span, peak: modelPeak }), source: "user" };
  }
}

/** Return the labels of all corrections in this tab, oldest first. Of two with one file name and query, the later counts. */
export function listLabels() {
  const entries = Object.keys(storage).filter((key) => key.startsWith(STORAGE_PREFIX)).map((key) => JSON.parse(storage[key]));
  const labels = entries.sort((a, b) => a.savedAt - b.savedAt).map(({ label }) => label);
  return [...new Map(labels.map((label) => [JSON.stringify([label.video, label.query]), label])).values()];
}

export function saveLabels() {
  saveText("labels.jsonl", listLabels().map((label) => `${JSON.stringify(label)}\n`).join(""));
}
