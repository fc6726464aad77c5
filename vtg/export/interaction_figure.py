"""Figure 3 of the game paper: lines from words to frames, above the signed interactions and the localization curve."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np

from vtg.export.canvas import MARGIN, Box, open_figure
from vtg.export.figure import add_truth_row, choose_figure_view, draw_title
from vtg.export.filmstrip import Filmstrip, FrameSource
from vtg.export.plot import SMALL_TEXT_SIZE, TEXT_SIZE, TimePlot, compute_track_left, draw_headline
from vtg.export.scene import build_scenes
from vtg.export.text import compute_visual_order, is_right_to_left
from vtg.export.theme import LIGHT
from vtg.result import Lane, Result, Segment

if TYPE_CHECKING:
    from vtg.answer.interactions import Interactions

LINE_COLOR = "#15803d"  # green, as in the paper
LINE_AREA_HEIGHT = 46
MAX_LINE_WIDTH = 2.6
MAX_LINKED_WORDS = 12


def write_interaction_figure(
    interactions: "Interactions",
    frames: FrameSource,
    out: str | PathLike[str],
    *,
    result: Result | None = None,
    segment: Segment | None = None,
    truth: Sequence[Sequence[float]] | None = None,
    frame_times: Sequence[float] | None = None,
) -> None:
    """Write `interactions` as a figure. `result` adds its verdict and segments; the rest is as in `write_figure`."""
    samples = {"times": interactions.times.tolist(), "edges": interactions.edges.tolist()}
    base = result or Result.from_dict({"query": interactions.query, "duration": samples["edges"][-1], "segments": []})
    segment = segment or next(iter(base.segments), None)
    [scene] = build_scenes([replace(base, **samples, lanes=[])], chosen=segment, listed=None, strictness=None)
    scene = add_truth_row(scene, truth)
    focus = segment or Segment(interactions.peak, interactions.peak)
    view = choose_figure_view([scene], focus, frame_times)
    rows, max_magnitude = _build_rows(interactions)
    quantity = f"{interactions.game_index.title()} interaction" if interactions.game_index else "cosine"
    method = "exact" if interactions.exact else "headers"
    settings = f"model: {interactions.model}" + (f" · {method}" if interactions.game_index else "")
    with open_figure(out, " ".join([scene.collect_text(), settings, *(row.name for row in rows)])) as canvas:
        top = draw_title(canvas, interactions.query, settings)
        top = draw_headline(canvas, LIGHT, scene, segment, top + 7) if result else top + 12
        plot = TimePlot(canvas, LIGHT, [scene], view, compute_track_left(canvas, [scene], rows), top)
        if filmstrip := Filmstrip(frames, base.duration):
            word_track = plot.add_track(13, "Words", gap=5)
            plot.bottom += LINE_AREA_HEIGHT
            tiles = plot.draw_frames(filmstrip, focus, times=frame_times, where=None)
            _draw_links(plot, interactions, word_track, tiles)
        plot.draw_axis()
        boundary_top = plot.bottom + 2.5
        if result or truth is not None:
            plot.draw_segments()
        _draw_score_curve(plot, interactions)
        for previous, row in zip([None, *rows], rows, strict=False):
            if previous is None or previous.kind != row.kind:
                plot.bottom += 3
            plot.draw_scores(row, height=9, colors=LIGHT.diverging)
        if segment:
            plot.draw_boundaries(segment, boundary_top)
        legend_y = plot.add_track(8, gap=4).center_y
        labels = f"{quantity}: -{max_magnitude:.2g}", f"+{max_magnitude:.2g}"
        plot.draw_legend(legend_y, labels=labels, colors=LIGHT.diverging)
        if filmstrip:
            note = "Lines: a word's positive values. Curve: the model plus the backbone."
            canvas.draw_text(MARGIN, legend_y, note, SMALL_TEXT_SIZE, LIGHT.muted)
        canvas.set_height(plot.bottom + MARGIN)


def _build_rows(interactions: "Interactions") -> tuple[list[Lane], float]:
    """Return the rows of all three levels with zero mapped to a score of 0.5, and the magnitude mapped to 0 and 1."""
    names = [("word", word) for word in interactions.words]
    for index, phrase in enumerate(interactions.phrases):  # two learned phrases can have the same main words
        number = interactions.phrases[: index + 1].count(phrase)
        names.append(("phrase", f"{phrase} ({number})" if number > 1 else phrase))
    names.append(("sentence", "Sentence"))
    matrix = np.vstack([interactions.word_matrix, interactions.phrase_matrix, interactions.sentence_row])
    if interactions.game_index:
        names.append(("matching", "Eq. 8"))
        matrix = np.vstack([matrix, interactions.matching_row])
    max_magnitude = float(np.abs(matrix).max()) or 1.0
    scores = (0.5 + matrix / (2 * max_magnitude)).tolist()
    return [Lane(kind, name, row) for (kind, name), row in zip(names, scores, strict=True)], max_magnitude


def _draw_links(plot: TimePlot, interactions: "Interactions", track: Box, tiles: list[tuple[float, Box]]) -> None:
    """Draw the words in `track`, a line from each to each frame, and a line from each frame to the time axis."""
    canvas, matrix = plot.canvas, interactions.word_matrix
    strongest = np.sort(np.argsort(-matrix.max(1), kind="stable")[:MAX_LINKED_WORDS])
    words = [interactions.words[index] for index in strongest]
    order = compute_visual_order(words, right_to_left=is_right_to_left(interactions.query))
    weights = matrix[strongest][:, plot.scene.find_samples([time for time, _ in tiles])] / max(matrix.max(), 1e-12)
    widths = np.array([canvas.measure_text(word, TEXT_SIZE, bold=True) + 8 for word in words])
    shrink = min(0.92 * track.width / widths.sum(), 1)
    gap = (track.width - shrink * widths.sum()) / len(words)
    left = track.left + gap / 2
    for index in order:
        box = Box(left, track.top, shrink * widths[index], track.height)
        left = box.right + gap
        for weight, (_, tile) in zip(weights[index], tiles, strict=True):
            if weight > 0:
                xs, ys = [box.center_x, tile.center_x], [box.bottom, tile.top]
                canvas.draw_line(xs, ys, LINE_COLOR, 0.2 + (MAX_LINE_WIDTH - 0.2) * weight, alpha=min(weight, 1))
        canvas.draw_box(box, LIGHT.well, radius=3)
        size = shrink * TEXT_SIZE
        canvas.draw_text(box.center_x, box.center_y, words[index], size, LIGHT.ink, bold=True, align="center")
    leader_track = plot.add_track(9, gap=0.5)
    for time, tile in tiles:
        canvas.draw_line([tile.center_x, plot.to_x(time)], [leader_track.top, leader_track.bottom], LIGHT.muted, 0.4)
    canvas.draw_line([plot.left, plot.right], [leader_track.bottom] * 2, LIGHT.muted, 0.5)
    plot.bottom -= 5.5  # the axis's ticks start at that line


def _draw_score_curve(plot: TimePlot, interactions: "Interactions") -> None:
    """Draw the curve that localizes, with its growth threshold and a marker at its peak."""
    track = plot.add_track(32, "Curve")
    curve, threshold = interactions.curve, interactions.growth_threshold
    limits = min(curve.min(), threshold), max(curve.max(), threshold) + 1e-9
    plot.draw_curve(track, plot.scene, curve, limits=limits, threshold=threshold, label="growth threshold")
    if plot.view[0] <= interactions.peak <= plot.view[1]:
        plot.canvas.draw_line([plot.to_x(interactions.peak)], [track.top + 1.75], LIGHT.accent, 0, marker="o", ms=3)
