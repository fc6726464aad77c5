// Elements and formatters that the report's modules share.

import { el } from "../player/dom.js";

export const COLOR_COUNT = 6; // as many as report.css has

export const formatCount = (count, singular, plural) => `${count.toLocaleString("en")} ${count === 1 ? singular : plural}`;

/** Return a style that sets `--model` to the colour of `models[i]`. The last model is the blind guess. */
export const getColorStyle = (models, i) => `--model: var(${i === models.length - 1 ? "--muted" : `--model-${i % COLOR_COUNT}`})`;

export const createModelName = (models, i) => el("span.model", { style: getColorStyle(models, i), title: models[i] }, el("bdi", {}, models[i]));

export const createCard = (title, hint, ...children) => el("section.card", {}, el("h2", {}, title), el("p.hint", {}, hint), children);

/** `options` are [value, text] pairs. */
export function createMenu(label, options, onchange) {
  return el("select", { "aria-label": label, onchange }, options.map(([value, text]) => el("option", { value }, text)));
}

/** Round down, so that 0.499 does not read as the 0.5 that counts as right. */
export const formatIou = (value) => (Math.floor(value * 100 + 1e-6) / 100).toFixed(2);
