"""A segment as a video: the query's words and their outlines on the frames, and a timeline below them."""

import math
import threading
from collections.abc import Collection, Sequence
from os import PathLike

import numpy as np
from PIL import Image

from vtg.export.canvas import MARGIN, Box, Canvas, check_fonts, open_canvas, render_tag
from vtg.export.maps import OutlinePainter, Where, assign_colors, collect_maps
from vtg.export.painter import FADE_HEIGHT, Caption, FramePainter, Panel
from vtg.export.plot import TimePlot, compute_track_left, draw_headline
from vtg.export.scene import Scene, build_scenes
from vtg.export.text import compute_visual_order, is_right_to_left
from vtg.export.theme import DARK
from vtg.result import Lane, Result, Segment
from vtg.video.writer import measure_clip, write_clip

MIN_LONG_SIDE_PIXELS = 854  # a smaller frame is enlarged, so that the text is legible
MAX_SHORT_SIDE_PIXELS = 720
MIN_WIDTH_PIXELS = 480
PANEL_WIDTH_POINTS = (420, 600)  # minimum and maximum: the headline must fit, and the text must stay large
MAX_WORD_ROWS = 6
TAG_SIZE_FRACTION = 1 / 40  # of the geometric mean of the frame's sides
LONG_QUERY_WORDS = 12  # a longer query gets a smaller caption
MAX_CAPTION_FRACTION = 0.35  # of the frame's height
MIN_TEXT_PIXELS = 8


def write_overlay(
    path: str | PathLike[str],
    result: Result,
    segment: Segment,
    out: str | PathLike[str],
    *,
    listed: Collection[Segment] | None = None,
    others: Sequence[Result] = (),
    where: Where | None = None,
    strictness: float | None = None,
    cancel: threading.Event | None = None,
) -> None:
    """Write `segment` of the video at `path` to the MP4 file `out`, with its sound.

    `listed`, `others`, `where` and `strictness` are those of `write_figure`. Setting `cancel` stops the work.
    """
    scenes = build_scenes([result, *others], chosen=segment, listed=listed, strictness=strictness)
    width, height = measure_clip(path, segment.start, segment.end, short_side=MAX_SHORT_SIDE_PIXELS)
    zoom = max(MIN_LONG_SIDE_PIXELS / max(width, height), 1)
    size = _round_to_even(width * zoom), _round_to_even(height * zoom)
    painter = build_painter(scenes, segment, size, where=where)
    write_clip(path, segment.start, segment.end, out, painter, cancel=cancel, size=size)


def build_painter(
    scenes: Sequence[Scene], segment: Segment, size: tuple[int, int], *, where: Where | None
) -> FramePainter:
    """Render everything that does not move, for frames whose width and height are `size`."""
    scene, (width, height) = scenes[0], size
    text = " ".join(each.collect_text() for each in scenes)
    check_fonts(text)
    first, last = scene.find_sample_range(segment)
    is_text_only = segment.quote and not segment.seen
    maps = collect_maps(where, scene, range(first - 1, last + 2)) if where and not is_text_only else {}
    tag_size = max(TAG_SIZE_FRACTION * math.sqrt(width * height), MIN_TEXT_PIXELS)
    colors = assign_colors(scene, maps)
    tags = {word: render_tag(word, color, size=tag_size, max_width=width) for word, color in colors.items()}
    output_width = max(width, MIN_WIDTH_PIXELS)
    caption = _render_caption(scene, output_width, height)
    outlines = OutlinePainter(scene, maps, tags, caption.glyphs.height)
    return FramePainter(scene, outlines, caption, _render_panel(scenes, segment, output_width, text))


def _render_panel(scenes: Sequence[Scene], segment: Segment, width: int, text: str) -> Panel:
    scene = scenes[0]
    strongest_words = [row for row, _ in scene.rank_words(segment)[:MAX_WORD_ROWS]]
    rows = [row for row in scene.score_rows if row in strongest_words or row.kind != "word"]
    scale = width / float(np.clip(width / 1.6, *PANEL_WIDTH_POINTS))
    with open_canvas(width / scale, text, pixels_per_point=scale, background=DARK.panel) as canvas:
        top = draw_headline(canvas, DARK, scene, segment, MARGIN + 3)
        plot = TimePlot(canvas, DARK, scenes, scene.choose_view(segment), compute_track_left(canvas, scenes, rows), top)
        if rows and not scene.model_label:  # the model's name needs the space
            plot.draw_legend(MARGIN + 3)
        plot.draw_axis()
        playhead_top = plot.bottom
        plot.draw_answers(curve_height=24)
        for row in rows:
            plot.draw_scores(row, height=9)
        plot.draw_boundaries(segment, playhead_top + 7)
        pixels = canvas.render_pixels(plot.bottom + MARGIN)[..., :3]
    padding = (0, len(pixels) % 2), (0, width - pixels.shape[1]), (0, 0)
    left, top, right, bottom = (round(scale * point) for point in (plot.left, playhead_top, plot.right, plot.bottom))
    return Panel(np.pad(pixels, padding, "edge"), plot.view, (left, top, right, bottom), round(scale))


def _render_caption(scene: Scene, width: int, frame_height: int) -> Caption:
    query = scene.result.query
    words = scene.word_rows or [Lane("word", text, minor=True) for text in query.split()]
    size = math.sqrt(width * frame_height) / (44 if len(words) > LONG_QUERY_WORDS else 30)
    with open_canvas(width, scene.collect_text()) as canvas:
        while True:
            layout, height = _lay_out_words(canvas, words, size, right_to_left=is_right_to_left(query))
            if height <= MAX_CAPTION_FRACTION * frame_height or size <= MIN_TEXT_PIXELS:
                break
            size *= 0.9
        for word, text, box in layout:
            canvas.draw_text(box.center_x, box.center_y, text, size, "white", bold=not word.minor, align="center")
        glyphs = Image.fromarray(canvas.render_pixels(height)[..., 3])
    boxes = [(word, (round(box.left), round(box.top), round(box.right), round(box.bottom))) for word, _, box in layout]
    return Caption(boxes, glyphs.crop((0, 0, width, height)), size)


def _lay_out_words(
    canvas: Canvas, words: Sequence[Lane], size: float, *, right_to_left: bool
) -> tuple[list[tuple[Lane, str, Box]], int]:
    """Return each word with its text and box on centred lines, and the total height with margins."""
    gap, line_height, max_width = 0.25 * size, 1.6 * size, canvas.width - 1.4 * size
    lines: list[list[tuple[Lane, str, float]]] = [[]]
    for word in words:
        text = canvas.truncate_text(word.name, max_width - size, size, bold=not word.minor)
        width = canvas.measure_text(text, size, bold=not word.minor) + size * (0.24 if word.minor else 0.84)
        if lines[-1] and sum(used_width + gap for *_, used_width in lines[-1]) + width > max_width:
            lines.append([])
        lines[-1].append((word, text, width))
    layout, top = [], FADE_HEIGHT * size
    for line in lines:
        left = (canvas.width - sum(width + gap for *_, width in line) + gap) / 2
        for index in compute_visual_order([text for _, text, _ in line], right_to_left=right_to_left):
            word, text, width = line[index]
            layout.append((word, text, Box(left, top, width, line_height)))
            left += width + gap
        top += line_height + gap
    return layout, round(top + 0.5 * size)


def _round_to_even(pixels: float) -> int:
    """H.264's chroma planes have half the frame's width and height."""
    return 2 * math.ceil(round(pixels) / 2)
