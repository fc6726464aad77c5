import { el, setChildren } from "../player/dom.js";
import { createCard, createMenu, createModelName } from "./parts.js";

const METRIC_DESCRIPTIONS = {
  mIoU: "Mean IoU of the first window",
  mAP: "Mean average precision over the IoUs 0.5 to 0.95",
  kept: "Queries that are in the video and were said to be",
  refused: "Queries that are not in the video and were said not to be",
};

function createTable(corner, headings, rows) {
  const head = el("tr", {}, el("th", {}, corner), headings.map((each) => el("th", { scope: "col" }, each)));
  const body = rows.map(([name, ...cells]) => el("tr", {}, el("th", { scope: "row" }, name), cells.map((cell) => el("td", {}, cell))));
  return el(".scroller", {}, el("table", {}, el("thead", {}, head), el("tbody", {}, body)));
}

function createEstimate({ value, low, high }, signed = false) {
  const formatNumber = (number, digits) => `${number < 0 ? "−" : signed && number > 0 ? "+" : ""}${Math.abs(number).toFixed(digits)}`;
  const significant = signed && low !== null && (low > 0 || high < 0);
  return [el(significant ? "b" : "span", {}, formatNumber(value, 2)), el("small", {}, low === null ? "" : `${formatNumber(low, 1)} to ${formatNumber(high, 1)}`)];
}

const listMetrics = (data) => Object.keys(data.figures[data.models[0]]);
const createMetricName = (metric) => el("span", { title: METRIC_DESCRIPTIONS[metric] }, metric);
const createModelNames = ({ models }) => models.map((_, i) => createModelName(models, i));

export function createMetricsCard(data) {
  const rows = listMetrics(data).map((metric) => [createMetricName(metric), ...data.models.map((model) => createEstimate(data.figures[model][metric]))]);
  const hint =
    "Percentages, with 95% intervals from resampling the videos. R1@0.5 counts first windows with an IoU of 0.5 or more. " +
    "The blind guess answers where other videos' moments usually are.";
  return createCard("Figures", hint, createTable("", createModelNames(data), rows));
}

export function createDifferencesCard(data) {
  const [first, ...others] = data.models;
  const rows = listMetrics(data).map((metric) => [createMetricName(metric), ...others.map((model) => createEstimate(data.differences[model][metric], true))]);
  const hint = ["Each minus ", el("bdi", {}, first), ", on the same videos. A bold difference has an interval that excludes 0."];
  return createCard("Differences", hint, createTable("", createModelNames(data).slice(1), rows));
}

export function createOutcomesCard(data, showFiltered) {
  const rows = Object.entries(data.outcomes).flatMap(([outcome, description]) => {
    const counts = data.models.slice(0, -1).map((_, model) => data.rows.filter(({ predictions }) => predictions[model].outcomes.includes(outcome)).length);
    const createLink = (count, model) => {
      const label = `List the ${count} “${outcome}” of ${data.models[model]}`;
      return count ? el("button.link", { onclick: () => showFiltered({ model, outcome }), "aria-label": label }, count.toLocaleString("en")) : "0";
    };
    return counts.some(Boolean) ? [[[outcome, el("small", {}, description)], ...counts.map(createLink)]] : [];
  });
  const element = createCard("What goes wrong", "Numbers of queries. A click lists them.", createTable("", createModelNames(data).slice(0, -1), rows));
  element.classList.add("outcomes");
  return element;
}

export function createSplitsCard(data, showFiltered) {
  const metrics = listMetrics(data);
  const tables = el("div");
  const choice = createMenu("Metric", metrics.map((metric) => [metric, metric]), drawTables);
  choice.value = metrics.includes("R1@0.5") ? "R1@0.5" : metrics[0];

  function drawTables() {
    const makeRowBuilder = (field) => ({ group, queries, figures }, groupIndex) => {
      const name = el("button.link", { onclick: () => showFiltered({ field, groupIndex }) }, el("bdi", {}, group));
      const cells = data.models.map((model) => figures[model][choice.value]).map((each) => (each ? createEstimate(each) : "–"));
      return [name, queries.toLocaleString("en"), ...cells];
    };
    setChildren(tables, Object.entries(data.splits).map(([field, groups]) => createTable(field, ["queries", ...createModelNames(data)], groups.map(makeRowBuilder(field)))));
  }

  drawTables();
  return Object.keys(data.splits).length > 0 && createCard("Splits", [choice, " in each group. A click lists a group's queries."], tables);
}
