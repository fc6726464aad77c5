"""A result as a figure for a paper: the query, the verdict and the timeline, with a ground truth and other models."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from os import PathLike

from vtg.export import wording
from vtg.export.canvas import MARGIN, Canvas, open_figure
from vtg.export.filmstrip import Filmstrip, FrameSource
from vtg.export.maps import Where
from vtg.export.plot import SMALL_TEXT_SIZE, TimePlot, compute_track_left, draw_headline
from vtg.export.scene import Scene, View, build_scenes
from vtg.export.theme import LIGHT
from vtg.result import Lane, Result, Segment

TITLE_SIZE = 11
MAX_TALL_ROWS = 12  # more rows are drawn lower


def write_figure(
    result: Result,
    frames: FrameSource,
    out: str | PathLike[str],
    *,
    segment: Segment | None = None,
    listed: Collection[Segment] | None = None,
    others: Sequence[Result] = (),
    truth: Sequence[Sequence[float]] | None = None,
    where: Where | None = None,
    strictness: float | None = None,
    frame_times: Sequence[float] | None = None,
) -> None:
    """Write `result` as a figure.

    Args:
        result: The answer to draw.
        frames: The source of the filmstrip: an index, a video's path or `(seconds, JPEG)` pairs. None omits it.
        out: A .png, .svg or .pdf file.
        segment: The segment to headline, of `result` or of one of `others`. The default is the best of `result`.
        listed: Exactly the segments to draw, of all the results. The default is those that the player lists.
        others: Other models' answers to the same query.
        truth: The ground truth as (start, end) windows. It is empty for a moment that is not in the video.
        where: Returns the word maps at a time, which are outlined on the frames.
        strictness: The minimum score of a match, in place of the results' own.
        frame_times: The seconds of the frames to show. The default spans the view and includes the peak of `segment`.
    """
    segment = segment or next(iter(result.segments), None)
    scenes = build_scenes([result, *others], chosen=segment, listed=listed, strictness=strictness)
    scene = scenes[0] = add_truth_row(scenes[0], truth)
    rows = scene.score_rows
    is_marked = segment is not None and (scene.result.found or [segment] != scene.result.segments[:1])
    view = choose_figure_view(scenes, segment if is_marked else None, frame_times)
    with open_figure(out, " ".join(each.collect_text() for each in scenes)) as canvas:
        settings = [f"model: {scene.result.model}"] if scene.result.model else []
        settings.append(f"strictness: {wording.format_percent(scene.result.strictness)}")
        top = draw_title(canvas, result.query, " · ".join(settings))
        top = draw_headline(canvas, LIGHT, scene, segment, top + 7)
        plot = TimePlot(canvas, LIGHT, scenes, view, compute_track_left(canvas, scenes, rows), top)
        if view != scene.full_view:
            _draw_overview(plot)
        if filmstrip := Filmstrip(frames, result.duration):
            plot.draw_frames(filmstrip, segment, times=frame_times, where=where)
        plot.draw_axis()
        boundary_top = plot.bottom + 8
        plot.draw_answers(curve_height=32)
        plot.bottom += 3
        for row in rows:
            plot.draw_scores(row, height=9 if len(rows) > MAX_TALL_ROWS else 11)
        if segment and is_marked:
            plot.draw_boundaries(segment, boundary_top)
        if rows:
            plot.draw_legend(plot.add_track(8, gap=4).center_y)
        for warning in scene.result.warnings:
            plot.bottom = canvas.draw_paragraph(warning, plot.bottom + 5, SMALL_TEXT_SIZE, LIGHT.warning)
        canvas.set_height(plot.bottom + MARGIN)


def add_truth_row(scene: Scene, truth: Sequence[Sequence[float]] | None) -> Scene:
    if truth is None:
        return scene
    windows = Result.from_dict({"query": "", "duration": scene.result.duration, "segments": truth}).segments
    lanes = [Lane("truth", "Ground truth", segments=windows), *scene.result.lanes]
    return replace(scene, result=replace(scene.result, lanes=lanes))


def choose_figure_view(scenes: Sequence[Scene], segment: Segment | None, frame_times: Sequence[float] | None) -> View:
    """Return a view that holds `segment`, each other model's best match, the ground truth and `frame_times`."""
    scene, *compared = scenes
    if segment is None:
        return scene.full_view
    best_matches = [match for other in compared for match in other.result.matches[:1]]
    windows = [window for row in scene.segment_rows for window in row.segments]
    return scene.choose_view(segment, *best_matches, *windows, *(Segment(time, time) for time in frame_times or ()))


def draw_title(canvas: Canvas, query: str, settings: str) -> float:
    """Draw `query`, and `settings` at the right of the line below it. Return the bottom of `query`."""
    bottom = canvas.draw_paragraph(f"“{query}”", MARGIN - 2, TITLE_SIZE, LIGHT.ink, bold=True)
    settings = canvas.truncate_text(settings, 0.4 * canvas.width, SMALL_TEXT_SIZE)
    canvas.draw_text(canvas.width - MARGIN, bottom + 7, settings, SMALL_TEXT_SIZE, LIGHT.muted, align="right")
    return bottom


def _draw_overview(close_up: TimePlot) -> None:
    """Draw the whole video, and a trapezoid that joins it to `close_up`, which moves down."""
    overview = replace(close_up, view=close_up.scene.full_view)
    overview.draw_axis()
    overview.draw_answers(curve_height=24)
    top, bottom = overview.bottom, overview.bottom + 16
    xs = [*map(overview.to_x, close_up.view), close_up.right, close_up.left]
    close_up.canvas.axes.fill(xs, [top, top, bottom, bottom], color=LIGHT.accent, alpha=0.12, linewidth=0)
    close_up.bottom = bottom - 2
