"""Draws the player's timeline on a canvas: rows on one time axis, each below the previous one. Lengths are points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from numpy.typing import ArrayLike
from PIL import ImageOps

from vtg.common.intervals import format_time
from vtg.export import wording
from vtg.export.canvas import MARGIN, Box, Canvas, render_tag
from vtg.export.filmstrip import MAX_FRAMES, Filmstrip, select_frame_times
from vtg.export.maps import OutlinePainter, Where, assign_colors, collect_maps
from vtg.export.scene import Scene, View
from vtg.export.theme import Theme
from vtg.result import Lane, Segment

TEXT_SIZE = 8
SMALL_TEXT_SIZE = 7
TINY_TEXT_SIZE = 5.5
LABEL_GAP = 6
MIN_LABEL_WIDTH = 42
MAX_LABEL_FRACTION = 0.24  # of the canvas's width
MIN_TICK_GAP = 44
MIN_SEGMENT_WIDTH = 2
MAX_FRAME_HEIGHT = 110
LEGEND_WIDTH = 40
TICK_SECONDS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200)


def compute_track_left(canvas: Canvas, scenes: Sequence[Scene], rows: Sequence[Lane]) -> float:
    """Return the left edge of the tracks, so that the labels of `scenes` and `rows` fit before it."""
    labels = [scene.model_label for scene in scenes] + [row.name for row in [*scenes[0].segment_rows, *rows]]
    label_width = max(MIN_LABEL_WIDTH, *(canvas.measure_text(label, TEXT_SIZE, bold=True) for label in labels))
    return MARGIN + math.ceil(min(label_width, MAX_LABEL_FRACTION * canvas.width)) + LABEL_GAP


def draw_headline(canvas: Canvas, theme: Theme, scene: Scene, segment: Segment | None, center_y: float) -> float:
    """Draw the verdict on `segment` with its times and score, then its quote and any remarks. Return the bottom."""
    result = scene.result
    headline = wording.build_headline(result, segment)
    color = theme.accent if headline.tone == "found" else theme.warning
    canvas.draw_text(MARGIN, center_y, headline.title, TEXT_SIZE, color, bold=True)
    lines = [(headline.detail, color)]
    if segment:
        score = wording.format_score(segment) if segment in result.segments else ""
        summary = " · ".join(filter(None, [wording.format_span(segment), score, scene.model_label]))
        if not result.found and [segment] == result.segments[:1] and headline.tone != "partial":
            summary = f"nearest guess {summary}"
        left = MARGIN + canvas.measure_text(headline.title, TEXT_SIZE, bold=True) + LABEL_GAP
        summary = canvas.truncate_text(summary, canvas.width - MARGIN - left, TEXT_SIZE)
        canvas.draw_text(left, center_y, summary, TEXT_SIZE, theme.ink)
        if segment.quote:
            label = wording.SOURCE_LABELS["ocr" if segment.source == "ocr" else "speech"]
            lines.append((f"{label}: {wording.format_quote(segment)}", theme.ink))
    bottom = center_y + 6
    for text, color in lines + [(remark, theme.muted) for remark in wording.list_remarks(result)]:
        if text:
            bottom = canvas.draw_paragraph(text, bottom, TEXT_SIZE, color)
    return bottom + 1


@dataclass
class TimePlot:
    canvas: Canvas
    theme: Theme
    scenes: Sequence[Scene]  # the headlined result, then those that it is compared with
    view: View
    left: float
    bottom: float  # of what has been drawn so far

    @property
    def scene(self) -> Scene:
        return self.scenes[0]

    @property
    def right(self) -> float:
        return self.canvas.width - MARGIN

    def to_x(self, time: float) -> float:
        return float(np.interp(time, self.view, (self.left, self.right)))

    def add_track(self, height: float, label: str = "", *, gap: float = 2.5, bold: bool = False) -> Box:
        """Reserve the next row, draw its label, and return its area."""
        track = Box(self.left, self.bottom + gap, self.right - self.left, height)
        self.bottom = track.bottom
        if label:
            label = self.canvas.truncate_text(label, self.left - LABEL_GAP - MARGIN, TEXT_SIZE, bold=bold)
            color = self.theme.ink if bold else self.theme.muted
            right = self.left - LABEL_GAP
            self.canvas.draw_text(right, track.center_y, label, TEXT_SIZE, color, bold=bold, align="right")
        return track

    def draw_axis(self) -> None:
        track, (start, end) = self.add_track(11), self.view
        step = next((step for step in TICK_SECONDS if step / (end - start) * track.width >= MIN_TICK_GAP), end)
        for time in np.arange(math.ceil(start / step), end / step) * step:
            x, label = self.to_x(time), format_time(time) if step < 1 else format_time(time).removesuffix(".0")
            self.canvas.draw_line([x, x], [track.top + 3, track.bottom], self.theme.muted, 0.5)
            if x + 3 + self.canvas.measure_text(label, SMALL_TEXT_SIZE) < track.right:
                self.canvas.draw_text(x + 3, track.center_y + 1, label, SMALL_TEXT_SIZE, self.theme.muted)

    def draw_frames(
        self, filmstrip: Filmstrip, chosen: Segment | None, *, times: Sequence[float] | None, where: Where | None
    ) -> list[tuple[float, Box]]:
        """Draw the frames at `times`, or a default selection, each above its time. Return their times and boxes."""
        aspect_ratio, track_width = filmstrip.get_aspect_ratio(), self.right - self.left
        if times is None:
            count = int(np.clip(round(track_width / (44 * aspect_ratio)), 1, MAX_FRAMES))
            times = select_frame_times(self.scene, self.view, count, chosen)
        frames = filmstrip.read_frames(times)
        tile_width = track_width / len(frames)
        track = self.add_track(min((tile_width - 1) / aspect_ratio, MAX_FRAME_HEIGHT), "Frames")
        width, scale = track.height * aspect_ratio, self.canvas.pixels_per_point
        size = max(round(width * scale), 1), max(round(track.height * scale), 1)
        is_text_only = chosen and chosen.quote and not chosen.seen
        outlined_times = [
            time for time, _ in frames if not (chosen and is_text_only and chosen.start <= time <= chosen.end)
        ]
        outlines = self._build_outline_painter(where, outlined_times, max_tag_width=size[0])
        caption_y, tiles = self.add_track(8, gap=1).center_y, []
        for index, (time, image) in enumerate(frames):
            box = Box(track.left + (index + 0.5) * tile_width - width / 2, track.top, width, track.height)
            if image:
                pixels = np.array(ImageOps.fit(image, size))
                outlines.paint_frame(pixels, time)
                self.canvas.draw_image(box, pixels, interpolation="bilinear")
            is_inside = bool(chosen and chosen.start <= time <= chosen.end)
            color = self.theme.accent if is_inside else self.theme.muted
            self.canvas.draw_text(box.center_x, caption_y, format_time(time), 6, color, bold=is_inside, align="center")
            tiles.append((time, box))
        return tiles

    def draw_answers(self, *, curve_height: float) -> None:
        """Draw the rows of segments, and then each model's curve."""
        self.draw_segments()
        for scene in self.scenes:
            if (result := scene.result).scores:
                track = self.add_track(
                    curve_height * (0.65 if scene.model_label else 1), scene.model_label or "Sentence"
                )
                label = wording.format_percent(result.strictness)
                self.draw_curve(track, scene, result.scores, limits=(0, 1), threshold=result.strictness, label=label)

    def draw_segments(self) -> None:
        """Draw any ground truth, and then a row for each model: matches are solid and numbered, guesses dashed."""
        for lane in self.scene.segment_rows:
            track = self._add_segment_track(lane.name, lane.segments)
            for segment in reversed(lane.segments):
                self._draw_bar(track, segment, [wording.format_span(segment)], fill=self.theme.ink)
        for scene in self.scenes:
            result, matches = scene.result, scene.result.matches
            default_label = "Guesses" if scene.segments and not matches else "Segments"
            track = self._add_segment_track(scene.model_label or default_label, scene.segments)
            for segment in reversed(scene.segments):
                rank, score = result.segments.index(segment) + 1, wording.format_score(segment)
                labels = [score]
                if segment in matches and result.match_count > 1:
                    labels = [f"{rank} · {score}", str(rank)]
                if scene.model_label and rank == 1:
                    labels.insert(0, f"{wording.format_span(segment)} · {score}")
                self._draw_bar(track, segment, labels, fill=self.theme.accent if segment in matches else None)

    def draw_curve(
        self, track: Box, scene: Scene, values: ArrayLike, *, limits: tuple[float, float], threshold: float, label: str
    ) -> None:
        """Draw the per-sample `values` between `limits`, with a dotted line at `threshold` that `label` names."""
        canvas, theme, sample_times = self.canvas, self.theme, scene.result.times
        background = canvas.draw_box(track, theme.well)
        first, last = scene.find_samples(self.view)
        times = [self.view[0], *np.clip(sample_times[first : last + 1], *self.view), self.view[1]]
        xs = np.interp(times, self.view, (self.left, self.right))
        levels = [*np.interp(times, sample_times, np.asarray(values)), threshold]
        *ys, threshold_y = np.interp(levels, limits, (track.bottom - 0.75, track.top + 1.75))
        canvas.draw_text(track.left + 2, threshold_y, label, TINY_TEXT_SIZE, theme.muted)
        line_left = track.left + canvas.measure_text(label, TINY_TEXT_SIZE) + 5
        canvas.draw_line([line_left, track.right], [threshold_y] * 2, theme.muted, 0.3, linestyle=(0, (2, 5)))
        area = canvas.axes.fill_between(xs, ys, track.bottom, color=theme.accent, alpha=0.16, linewidth=0)
        area.set_clip_path(background)
        canvas.draw_line(xs, ys, theme.accent, 0.5 if len(xs) > track.width else 1.1).set_clip_path(background)

    def draw_scores(self, row: Lane, *, height: float, colors: Sequence[str] | None = None) -> None:
        """Draw `row.scores` in `colors`, by default the theme's heat map, and outline `row.segments` on them."""
        track = self.add_track(height, row.name, gap=1.25, bold=row.kind == "word")
        self._draw_heat_map(track, self.scene.pool_columns(row.scores, self.view, round(2 * track.width)), colors)
        for segment in row.segments:
            if box := self._get_segment_box(track, segment):
                self.canvas.draw_box(box, "none", edgecolor=self.theme.ink, linewidth=0.6)

    def draw_legend(
        self, center_y: float, *, labels: tuple[str, str] = ("score: 0%", "100%"), colors: Sequence[str] | None = None
    ) -> None:
        """Draw the colour scale between its two `labels`, ending at the right edge."""
        right = self.right - self.canvas.measure_text(labels[1], SMALL_TEXT_SIZE) - 3
        box = Box(right - LEGEND_WIDTH, center_y - 2.5, LEGEND_WIDTH, 5)
        self._draw_heat_map(box, np.linspace(0, 1, 64), colors)
        self.canvas.draw_text(box.left - 3, center_y, labels[0], SMALL_TEXT_SIZE, self.theme.muted, align="right")
        self.canvas.draw_text(box.right + 3, center_y, labels[1], SMALL_TEXT_SIZE, self.theme.muted)

    def draw_boundaries(self, segment: Segment, top: float) -> None:
        """Draw the start and the end of `segment` through the rows below `top`."""
        for time in (segment.start, segment.end):
            self.canvas.draw_line([self.to_x(time)] * 2, [top, self.bottom], self.theme.accent, 0.5, alpha=0.65)

    def _build_outline_painter(self, where: Where | None, times: list[float], *, max_tag_width: int) -> OutlinePainter:
        maps = collect_maps(where, self.scene, self.scene.find_samples(times).tolist()) if where else {}
        size, colors = TINY_TEXT_SIZE * self.canvas.pixels_per_point, assign_colors(self.scene, maps)
        tags = {word: render_tag(word, color, size=size, max_width=max_tag_width) for word, color in colors.items()}
        return OutlinePainter(self.scene, maps, tags)

    def _add_segment_track(self, label: str, segments: Sequence[Segment]) -> Box:
        track = self.add_track(12, label)
        self.canvas.draw_box(track, self.theme.well)
        if not segments:
            self.canvas.draw_text(track.left + 3, track.center_y, "none", SMALL_TEXT_SIZE, self.theme.muted)
        return track

    def _get_segment_box(self, track: Box, segment: Segment) -> Box | None:
        if segment.end < self.view[0] or segment.start > self.view[1]:
            return None
        width = max(self.to_x(segment.end) - self.to_x(segment.start), MIN_SEGMENT_WIDTH)
        return Box(min(self.to_x(segment.start), self.right - width), track.top, width, track.height)

    def _draw_bar(self, track: Box, segment: Segment, labels: list[str], *, fill: str | None) -> None:
        """Draw `segment`, dashed if `fill` is None, with the first of `labels` that fits."""
        canvas, theme = self.canvas, self.theme
        if not (box := self._get_segment_box(track, segment)):
            return
        if fill:
            canvas.draw_box(box, fill, edgecolor=theme.panel, linewidth=0.4)
        else:
            canvas.draw_box(box, "none", edgecolor=theme.muted, linewidth=0.5, linestyle=(0, (4, 3)))
        bold, color = bool(fill), theme.on_accent if fill else theme.muted
        for label in labels:
            if canvas.measure_text(label, SMALL_TEXT_SIZE, bold=bold) + 2 < box.width:
                canvas.draw_text(box.center_x, box.center_y, label, SMALL_TEXT_SIZE, color, bold=bold, align="center")
                return

    def _draw_heat_map(self, box: Box, scores: np.ndarray, colors: Sequence[str] | None) -> None:
        colormap = LinearSegmentedColormap.from_list("scores", colors or self.theme.heat)
        self.canvas.draw_image(box, colormap(scores[None].astype(float), bytes=True), interpolation="nearest")
