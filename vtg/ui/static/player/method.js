// The rows of the Method tab: the signed values of the papers' models. `build_method` in vtg/ui/panels.py makes the data.

import { el } from "./dom.js";
import { formatPercent, formatSigned, formatTime } from "./format.js";
import { createCurvePainter, createHeatPainter, createProposalPainter } from "./paint.js";

const GAME_NAMES = { banzhaf: "Banzhaf", shapley: "Shapley" };

export function buildMethodRows(method) {
  const { primary, exact } = method;
  const { gameIndex, words, phrases, wordValues, concepts, proposals, peak, growthThreshold } = primary;
  const sources = exact ? [primary, exact] : [primary];

  /** Return a row for each of `names`. `getMatrix(source)` has one colour scale per source, set by its largest magnitude. */
  function buildMatrixRows(names, getMatrix, values = []) {
    const limits = sources.map((source) => getMaxMagnitude(getMatrix(source)) || 1);
    return names.map((name, row) => {
      const series = sources.map((source, i) => ({ times: source.times, edges: source.edges, scores: getMatrix(source)[row], limit: limits[i] }));
      const value = values[row] !== undefined && formatSigned(values[row]);
      return { kind: "interaction", name, value, series, painter: createHeatPainter(series), formatValue: formatSigned };
    });
  }

  const curves = sources.map(({ times, edges, curve, growthThreshold: threshold, peak }) => {
    return { times, edges, scores: curve, threshold, peak, range: [Math.min(...curve, threshold), Math.max(...curve)] };
  });
  const wordNote = `${gameIndex ? `${GAME_NAMES[gameIndex]} interaction with each frame (Eq. 6)` : "cosine with each frame"}, up to ±${getMaxMagnitude(primary.wordMatrix).toPrecision(2)}`;
  return [
    { content: el("p.summary", {}, describeMethod(method)) },
    concepts.length > 0 && { content: createConceptList(concepts) },
    { heading: "Curve", note: `what localizes: peak at ${formatTime(peak, true)} (dot), growth threshold ${formatSigned(growthThreshold)} (dotted line)` },
    { kind: "curve", name: gameIndex ? "Eq. 8 + backbone" : "Model + backbone", series: curves, painter: createCurvePainter(curves), formatValue: formatSigned },
    gameIndex && buildMatrixRows(["Eq. 8 alone"], (source) => [source.matchingRow]),
    proposals.length > 0 && [
      { heading: "Proposals", note: "each span at its midpoint, longer ones higher, coloured by its log-probability" },
      { kind: "proposals", name: `${proposals.length} spans`, painter: createProposalPainter(proposals) },
    ],
    { heading: "Words", note: gameIndex ? `${wordNote}; beside each word, its self-modal value (Eq. 4)` : wordNote },
    buildMatrixRows(words, (source) => source.wordMatrix, gameIndex ? wordValues : []),
    // The phrases are numbered, because two learned groups can have the same words.
    { heading: phrases.length ? "Phrases" : "Sentence" },
    buildMatrixRows(phrases.map((text, i) => `${i + 1}. ${text}`), (source) => source.phraseMatrix),
    buildMatrixRows(["Whole sentence"], (source) => [source.sentenceRow]),
    gameIndex && [
      { heading: "Frames", note: "each frame's contribution to the video (Eq. 1)" },
      buildMatrixRows(["Self-modal value"], (source) => [source.frameValues]),
    ],
  ].flat(2).filter(Boolean);
}

const getMaxMagnitude = (matrix) => matrix.flat().reduce((maximum, value) => Math.max(maximum, Math.abs(value)), 0);

function describeMethod({ primary, exact, hasHeaders, correlation }) {
  const formatElapsed = ({ elapsedSeconds }) => el("b", {}, `${(elapsedSeconds * 1000).toFixed(elapsedSeconds < 0.01 ? 1 : 0)} ms`);
  const size = `${primary.words.length} ${primary.words.length === 1 ? "word" : "words"} × ${primary.times.length} frames`;
  const model = ["Model ", el("b", {}, primary.model), `, ${size}. `];
  if (!hasHeaders) return [model, primary.gameIndex ? "The exact game took " : "It took ", formatElapsed(primary), "."];
  if (!exact) return [model, "The headers took ", formatElapsed(primary), "."];
  return [
    [model, "Upper stripes: the headers, ", formatElapsed(primary), ". Lower stripes: the exact game, ", formatElapsed(exact), ". "],
    correlation !== null && ["Correlation of their word matrices: ", el("b", {}, correlation.toFixed(2)), "."],
  ];
}

function createConceptList(concepts) {
  const maxWeight = Math.max(...concepts.map(({ weight }) => weight));
  const createChip = ({ text, weight }) => el("span.concept", { style: `--fraction: ${weight / maxWeight}` }, text, " ", el("small", {}, formatPercent(weight)));
  return el(".concepts", {}, "Concepts that the query attended to:", concepts.map(createChip));
}
