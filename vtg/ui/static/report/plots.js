import { el } from "../player/dom.js";
import { createCard, getColorStyle, createModelName } from "./parts.js";

const [WIDTH, HEIGHT] = [560, 270];
const MARGIN = { left: 54, right: 18, top: 10, bottom: 42 };
const TICKS = [0, 0.25, 0.5, 0.75, 1];

const scaleX = (fraction) => MARGIN.left + fraction * (WIDTH - MARGIN.left - MARGIN.right);
const scaleY = (fraction) => HEIGHT - MARGIN.bottom - fraction * (HEIGHT - MARGIN.top - MARGIN.bottom);
const formatFraction = (fraction) => `${Math.round(fraction * 100)}%`;

function createSvg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const createLine = (points, attributes) => createSvg("polyline", { points: points.map(([a, b]) => `${scaleX(a)},${scaleY(b)}`).join(" "), ...attributes });

/** `curves` has a list of [x, y] fractions for each model. With `describePoint`, each point is a dot with a tooltip. */
function createPlot(models, curves, { xLabel, yLabel, formatTick, describePoint }) {
  const grid = TICKS.flatMap((tick) => [
    createLine([[0, tick], [1, tick]], { class: "rule" }),
    createSvg("text", { x: scaleX(0) - 8, y: scaleY(tick) + 4, "text-anchor": "end" }, formatFraction(tick)),
    createSvg("text", { x: scaleX(tick), y: scaleY(0) + 17, "text-anchor": "middle" }, formatTick(tick)),
  ]);
  const titles = [
    createSvg("text", { x: scaleX(0.5), y: HEIGHT - 5, "text-anchor": "middle" }, xLabel),
    createSvg("text", { transform: `translate(11 ${scaleY(0.5)}) rotate(-90)`, "text-anchor": "middle" }, yLabel),
  ];
  const drawn = curves.map((points, i) => {
    const createDot = (point) => createSvg("circle", { cx: scaleX(point[0]), cy: scaleY(point[1]), r: 4 }, createSvg("title", {}, `${models[i]}: ${describePoint(...point)}`));
    const curve = createLine(points, { class: i === models.length - 1 ? "curve blind" : "curve" });
    return createSvg("g", { style: getColorStyle(models, i) }, curve, ...(describePoint ? points.map(createDot) : []));
  });
  const diagonal = describePoint ? [createLine([[0, 0], [1, 1]], { class: "rule diagonal" })] : [];
  return [
    createSvg("svg", { class: "plot", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${yLabel} against ${xLabel}` }, ...grid, ...titles, ...diagonal, ...drawn),
    el(".keys", {}, curves.map((points, i) => points.length > 0 && createModelName(models, i))),
  ];
}

export function createPlots({ models, recall, reliability }) {
  const hasPoints = (curves) => curves.some((points) => points.length);
  const recallAxes = { xLabel: "IoU of the first window", yLabel: "Queries that reach it", formatTick: String };
  const describePoint = (confidence, right, count) => `${formatFraction(right)} right of ${count} answers with about ${formatFraction(confidence)} confidence`;
  const reliabilityAxes = { xLabel: "Confidence", yLabel: "Right answers", formatTick: formatFraction, describePoint };
  const hint = "Answers in groups by confidence. Right means an IoU of 0.5 or more. Under the diagonal, a model is overconfident.";
  return [
    hasPoints(recall) && createCard("IoU", "The time that a window shares with the true one, over the time that either covers.", createPlot(models, recall, recallAxes)),
    createCard("Confidence against accuracy", hasPoints(reliability) ? hint : "These predictions have no scores.", hasPoints(reliability) && createPlot(models, reliability, reliabilityAxes)),
  ];
}
