// Builds the timeline's rows. One of `evidence.rows` is { kind, name, group, series, segments, folded, minor, color, note, search }.
// `series` is [{ scores }], with a second item for a compared model, which has its own `times` and `edges` if they differ.
// A `folded` row is shown on request. A click on the name of a row that has a `search` runs that search.

import { createCurvePainter, createFilmstripPainter, createHeatPainter } from "./paint.js";
import { findPeakTime } from "./samples.js";

/** Return the rows that every tab starts with: the filmstrip, the segments and the user's own spans. */
export function buildCommonRows({ scene, frames, corrections, timeline }) {
  const painter = frames.times.length > 0 && createFilmstripPainter(frames, () => timeline.requestDraw());
  const { isEditing, spans } = corrections;
  return [
    scene.frames && { kind: "film", name: "Frames", painter },
    scene.segments && { kind: "segments", name: scene.evidence?.models?.[0] ?? "Segments", segments: scene.segments },
    scene.marking && { kind: "marking", name: "Your span" },
    isEditing && { kind: "marking", name: "Yours", note: spans?.length === 0 && "not in the video" },
    !isEditing && spans && { kind: "corrected", name: "Yours", segments: spans, note: !spans.length && "not in the video" },
  ].filter(Boolean);
}

/** Return the rows of `scene.evidence`, with a heading before each group. */
export function buildEvidenceRows(player, { isExpanded, toggleExpanded }) {
  const { times, edges, models, rows: allRows = [] } = player.scene.evidence ?? {};
  const visibleRows = allRows.filter(({ folded }) => isExpanded || !folded);

  function buildHeading({ group, kind }) {
    const members = allRows.filter((row) => row.group === group);
    const hasFoldedPhrases = kind === "word" && allRows.some((row) => row.kind === "phrase" && row.folded);
    const expandText = members.some(({ folded }) => folded) ? `Show all ${members.length} ${group.toLowerCase()}` : hasFoldedPhrases && "Show phrases";
    const toggle = expandText && group !== "Phrases" && { text: isExpanded ? "Show fewer" : expandText, run: toggleExpanded };
    return { heading: group, toggle, note: kind === "word" && models && `upper: ${models[0]}, lower: ${models[1]}` };
  }

  function buildRow(row) {
    const { kind, name, search } = row;
    if (!row.series?.length) {
      return { ...row, series: undefined, action: search && { hint: `Go back to “${name}”`, run: () => player.emitEvent("search", search) } };
    }
    const series = row.series.map((item) => ({ times, edges, ...item }));
    if (kind === "sentence") return { ...row, series, painter: createCurvePainter(series) };
    const run = () => player.playback.seekTo(findPeakTime(series[0].times, series[0].scores));
    return { ...row, series, painter: createHeatPainter(series), action: { hint: `Go to where “${name}” is strongest`, run } };
  }

  return visibleRows.flatMap((row, i) => (row.group && row.group !== visibleRows[i - 1]?.group ? [buildHeading(row), buildRow(row)] : [buildRow(row)]));
}
