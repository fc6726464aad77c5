import { el, setChildren } from "../player/dom.js";
import { getColorStyle, formatCount, formatIou, createMenu } from "./parts.js";

const ROWS_PER_PAGE = 60; // more are created as the list is scrolled

const computeMean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const getMeanQuality = (predictions) => computeMean(predictions.map((prediction) => prediction.quality));
const getMeanConfidence = (predictions) => computeMean(predictions.map((prediction) => prediction.confidence ?? 0));
const normalizeText = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

// Each returns a row's sort keys from the selected models' predictions. Of equal failures, the most confident is worst.
const ORDERS = {
  "Worst first": (row, predictions) => [getMeanQuality(predictions), -getMeanConfidence(predictions)],
  "Best first": (row, predictions) => [-getMeanQuality(predictions), -getMeanConfidence(predictions)],
  "Models disagree most": (row) => [-row.disagreement, 0],
  "Most confident first": (row, predictions) => [-getMeanConfidence(predictions), getMeanQuality(predictions)],
  "As in the labels": () => [0, 0],
};

/** The list of queries, with search, filters and sorting. Selecting one calls `onopen(index, play, model)`. */
export class List {
  constructor(data, onopen) {
    Object.assign(this, { data, onopen });
    const models = data.models.slice(0, -1);
    const update = () => this.#applyFilters();
    this.texts = data.rows.map(({ query, vid, qid }) => normalizeText(`${query} ${vid} #${qid}#`));
    this.search = el("input", { type: "search", placeholder: "Sentence, video or #qid", "aria-label": "Search", oninput: update });
    const orders = Object.keys(ORDERS).filter((name) => models.length > 1 || !name.includes("disagree"));
    this.order = createMenu("Order", orders.map((name) => [name, name]), update);
    this.model = createMenu("Model", [["", "All models"], ...models.entries()], update);
    this.model.hidden = models.length < 2;
    const occurring = new Set(data.rows.flatMap(({ predictions }) => predictions.flatMap(({ outcomes }) => outcomes)));
    const outcomes = Object.keys(data.outcomes).filter((name) => occurring.has(name));
    this.outcome = createMenu("Outcome", [["", "Any outcome"], ...outcomes.map((name) => [name, name])], update);
    const createGroupMenu = (field, groups) => createMenu(field, [["", `Any ${field}`], ...groups.map(({ group }, i) => [i, group])], update);
    this.groups = new Map(Object.entries(data.splits).map(([field, groups]) => [field, createGroupMenu(field, groups)]));
    this.count = el("span.hint", { role: "status" });
    this.controls = el(".controls", {}, this.search, this.order, this.model, this.outcome, [...this.groups.values()], this.count);
    this.rows = el("div");
    this.more = el("button.link.more", { onclick: () => this.#appendRows() }, "Show more");
    this.element = el(".queries", { onkeydown: (event) => this.#moveSelection(event) }, this.rows, this.more);
    new IntersectionObserver((seen) => seen.at(-1).isIntersecting && this.#appendRows(), { root: this.element }).observe(this.more);
  }

  /** List only the queries for which `model` has `outcome`, or only group `groupIndex` of the split `field`. */
  setFilter({ model = "", outcome = "", field, groupIndex }) {
    [this.search.value, this.model.value, this.outcome.value] = ["", model, outcome];
    for (const [name, choice] of this.groups) choice.value = name === field ? groupIndex : "";
    this.#applyFilters();
  }

  #applyFilters() {
    const { rows, members } = this.data;
    const words = normalizeText(this.search.value).split(/\s+/).map((word) => (/^#./.test(word) ? `${word}#` : word));
    const groups = [...this.groups].filter(([, { value }]) => value).map(([field, { value }]) => new Set(members[field][value]));
    const [model, outcome, order] = [this.model.value, this.outcome.value, ORDERS[this.order.value]];
    const kept = rows.flatMap((row, index) => {
      const predictions = model ? [row.predictions[model]] : row.predictions;
      const matches =
        words.every((word) => this.texts[index].includes(word)) &&
        groups.every((group) => group.has(index)) &&
        (!outcome || predictions.some(({ outcomes }) => outcomes.includes(outcome)));
      return matches ? [{ index, keys: order(row, predictions) }] : [];
    });
    this.listed = kept.sort((a, b) => a.keys[0] - b.keys[0] || a.keys[1] - b.keys[1]).map(({ index }) => index);
    setChildren(this.count, `${this.listed.length.toLocaleString("en")} of ${formatCount(rows.length, "query", "queries")}`);
    setChildren(this.rows, !this.listed.length && el("p.hint.more", {}, "No query matches."));
    this.element.scrollTop = 0;
    this.#appendRows();
    if (this.listed.length) this.#selectRow(this.rows.firstChild, this.listed[0], false);
  }

  #appendRows() {
    const rowCount = this.rows.childElementCount;
    this.rows.append(...this.listed.slice(rowCount, rowCount + ROWS_PER_PAGE).map((index) => this.#createRow(index)));
    this.more.hidden = this.rows.childElementCount >= this.listed.length;
  }

  #createRow(index) {
    const { models, rows } = this.data;
    const { query, vid, duration, truth, predictions } = rows[index];
    const toPercent = (time) => Math.min(Math.max(time / duration, 0), 1) * 100;
    const createBar = ([start, end], weak) => el(weak ? "i.weak" : "i", { style: `left: ${toPercent(start)}%; width: ${Math.max(toPercent(end) - toPercent(start), 0)}%` });
    const createLane = (style, title, bars, text) => [el("span.lane", { style, title }, bars), el("span.quality", { style, title }, text)];
    const createPredictionLane = ({ window, found, quality, outcomes }, i) => {
      const text = truth.length ? formatIou(quality) : found ? "found" : "refused";
      return createLane(getColorStyle(models, i), `${models[i]}: ${outcomes.join(", ")}`, window && createBar(window, !found), text);
    };
    const lanes = [createLane("--model: var(--other)", "Ground truth", truth.map((window) => createBar(window)), truth.length ? "truth" : "absent"), predictions.map(createPredictionLane)];
    const text = el("span.about", {}, el("span.sentence", { dir: "auto" }, query), el("bdi.hint", {}, vid));
    const button = el("button.query", { onclick: () => this.#selectRow(button, index, true) }, text, el("span.lanes", {}, lanes));
    return button;
  }

  #selectRow(button, index, play) {
    this.selected?.removeAttribute("aria-current");
    (this.selected = button).setAttribute("aria-current", true);
    this.onopen(index, play, this.model.value);
  }

  #moveSelection(event) {
    const side = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
    const next = side && event.target.closest(".query")?.[side];
    if (!next) return;
    event.preventDefault();
    next.focus();
    next.click();
  }
}
