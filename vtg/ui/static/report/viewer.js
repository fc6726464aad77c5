import { el, setChildren } from "../player/dom.js";
import { Player } from "../player/player.js";
import { formatPercent } from "../player/format.js";
import { COLOR_COUNT, getColorStyle, formatIou, createModelName } from "./parts.js";

/** One query in the player, with the ground truth and each model as lanes. */
export class Viewer {
  constructor(data) {
    this.data = data;
    this.model = 0; // the model whose words are drawn over the video
    this.loaded = new Map();
    this.player = new Player();
    this.head = el(".about");
    this.figure = el("details.figure");
    this.element = el(".viewer", {}, this.head, this.player.element);
  }

  /** Load a data file as a script: a page that is opened from disk cannot use fetch. */
  #loadData(name) {
    const load = (deliver, onerror) => {
      const script = el("script", { src: `${this.data.directory}/${name}.js`, onerror, onload: () => script.remove() });
      document.head.append(Object.assign(script, { deliver }));
    };
    if (!this.loaded.has(name)) this.loaded.set(name, new Promise(load));
    return this.loaded.get(name);
  }

  async openQuery(index, play, model) {
    const { chunks, chunkSize, rows, directory } = this.data;
    this.requestedIndex = index;
    if (model) this.model = Number(model);
    let query, frames;
    try {
      query = (await this.#loadData(chunks[Math.floor(index / chunkSize)]))[index % chunkSize];
      frames = query.frames && (await this.#loadData(query.frames));
    } catch {
      this.player.show();
      return setChildren(this.head, el("p", {}, `This query cannot be loaded. Keep the directory ${directory} beside this page.`));
    }
    if (this.requestedIndex !== index) return;
    const row = rows[index];
    const truth = row.truth.map(([start, end]) => ({ start, end })).filter(({ start, end }) => start < end);
    this.shown = { ...query, key: index, frames, row, truth };
    this.#drawQuery();
    const first = truth[0] ?? query.models.flatMap(({ segments }) => segments)[0];
    if (first && play) this.player.playSegment(first);
    else if (first) this.player.playback.setTime(first.start);
  }

  #drawQuery() {
    const { key, url, notice, duration, frames, row, fields, models, command } = this.shown;
    const facts = [`qid ${row.qid}`, row.vid, ...Object.entries(fields).map((pair) => pair.join(": "))];
    const about = el("p.hint", {}, facts.map((fact, i) => [i > 0 && " · ", el("bdi", {}, fact)]));
    setChildren(this.head, el("h3", { dir: "auto" }, row.query), el(".facts", {}, about, this.figure), el(".answers", {}, models.map((_, i) => this.#createPrediction(i))));
    const copy = el("button.plain", { onclick: () => navigator.clipboard.writeText(command).then(() => setChildren(copy, "Copied")) }, "Copy");
    const hint = el("p.hint", {}, "Run this where the report was made; files outside that directory need their paths. The name can end in .pdf, .svg or .png.");
    setChildren(this.figure, el("summary", {}, "Save this query as a figure"), hint, el(".command", {}, el("code", {}, command), navigator.clipboard && copy));
    this.element.classList.toggle("no-video", !url);
    this.player.show({ key, url, notice, duration, frames, evidence: { ...models[this.model].evidence, rows: this.#buildRows() } });
  }

  #createPrediction(i) {
    const { row, models } = this.shown;
    const { quality, confidence, outcomes } = row.predictions[i];
    const numbers = [row.truth.length > 0 && `IoU ${formatIou(quality)}`, confidence !== null && `confidence ${formatPercent(confidence)}`];
    const selectModel = () => {
      this.model = i;
      this.#drawQuery();
    };
    const selectable = models.length > 1 && models[i].evidence.rows.some(({ kind }) => kind === "word");
    const control = selectable && { onclick: selectModel, "aria-pressed": String(i === this.model), title: "Show its words over the picture", "data-key": i };
    return el(
      selectable ? "button.answer" : ".answer",
      { style: getColorStyle(this.data.models, i), ...control },
      createModelName(this.data.models, i),
      el("b", {}, outcomes.join(", ")),
      [numbers.filter(Boolean).join(" · "), ...models[i].remarks].map((text) => el("small", { dir: "auto" }, text)),
    );
  }

  /** Return the timeline's rows: the ground truth, a lane for each model, then each model's rows on its own samples. */
  #buildRows() {
    const { row, truth, models } = this.shown;
    const names = this.data.models;
    const lanes = models.map(({ segments }, i) => ({ kind: `answer-${i % COLOR_COUNT}`, name: names[i], segments, note: !segments.length && "no window" }));
    const own = models.flatMap(({ evidence: { times, edges, rows } }, i) =>
      rows.map((each) => ({
        ...each,
        kind: each.kind === "word" && i !== this.model ? "other-word" : each.kind,
        group: `${names[i]} rows`,
        folded: each.folded || each.kind === "phrase",
        series: each.series.map((series) => ({ times, edges, ...series })),
      })),
    );
    return [{ kind: "truth", name: "Ground truth", segments: truth, note: !row.truth.length && "not in the video" }, ...lanes, ...own];
  }
}
