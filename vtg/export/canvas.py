"""A Matplotlib figure as a drawing surface: coordinates are points from the top left, and the height is set last."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import regex
from matplotlib import rcParams, style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyBboxPatch
from matplotlib.textpath import text_to_path

from vtg.common.files import write_atomically
from vtg.common.text import sanitize_text
from vtg.export import FIGURE_SUFFIXES, check_suffix
from vtg.export.fonts import select_families
from vtg.export.text import is_right_to_left
from vtg.export.theme import LIGHT

POINTS_PER_INCH = 72
FIGURE_WIDTH_INCHES = 7  # both columns of a paper
FIGURE_DOTS_PER_INCH = 300
MARGIN = 8  # points
LINE_SPACING = 1.3
CAPITAL_HEIGHT = 0.7  # relative to the font size
TAG_TEXT_COLOR = "#10122b"
RC_PARAMS = {
    "text.parse_math": False,  # "$5 or $10" is not a formula
    "text.hinting": "no_hinting",  # so that text is as wide as it was measured
    "svg.fonttype": "none",  # text stays searchable and editable
    "svg.hashsalt": "vtg",  # the same result gives the same file
}

logger = logging.getLogger(__name__)
warnings.filterwarnings("ignore", "Glyph .* missing from", module="vtg.export")  # `check_fonts` reports it once
_matplotlib_lock = threading.RLock()  # rcParams are global, and the app draws for several visitors at once


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    @property
    def center_x(self) -> float:
        return self.left + self.width / 2

    @property
    def center_y(self) -> float:
        return self.top + self.height / 2


class Canvas:
    """Later drawing covers earlier drawing. Create one with `open_canvas`."""

    def __init__(self, width: float, pixels_per_point: float, background: str, families: list[str]) -> None:
        self.width, self.pixels_per_point, self.families = width, pixels_per_point, families
        self.figure = Figure(dpi=POINTS_PER_INCH * pixels_per_point, facecolor=background)
        self.axes = self.figure.add_axes((0, 0, 1, 1))
        self.axes.set_axis_off()

    def measure_text(self, text: str, size: float, *, bold: bool = False) -> float:
        """Return the width of `text` in points."""
        font = self._get_font(size, bold=bold)
        return text_to_path.get_text_width_height_descent(sanitize_text(text), font, ismath=False)[0]

    def truncate_text(self, text: str, width: float, size: float, *, bold: bool = False) -> str:
        """Return `text`, cut and ended with an ellipsis if it is wider than `width`."""
        if self.measure_text(text, size, bold=bold) <= width:
            return text
        kept = ""
        for grapheme in regex.findall(r"\X", sanitize_text(text)):
            if kept and self.measure_text(kept + grapheme, size, bold=bold) > width - size:
                break
            kept += grapheme
        return kept.strip() + "…"

    def draw_text(
        self,
        x: float,
        center_y: float,
        text: str,
        size: float,
        color: str,
        *,
        bold: bool = False,
        align: str = "left",
        right_to_left: bool | None = None,
    ) -> None:
        """Draw one line. Its base direction is `right_to_left`, or by default that of its first letter."""
        text = sanitize_text(text)
        if right_to_left or (right_to_left is None and is_right_to_left(text)):  # an SVG's default is left to right
            text = f"\N{RIGHT-TO-LEFT EMBEDDING}{text}\N{POP DIRECTIONAL FORMATTING}"
        baseline = center_y + size * CAPITAL_HEIGHT / 2
        self.axes.text(x, baseline, text, font=self._get_font(size, bold=bold), color=color, ha=align, zorder=1)

    def draw_paragraph(self, text: str, top: float, size: float, color: str, *, bold: bool = False) -> float:
        """Draw `text` wrapped between the margins, and return its bottom."""
        for line in self._wrap_text(text, self.width - 2 * MARGIN, size, bold=bold):
            center_y = top + size * LINE_SPACING / 2
            self.draw_text(MARGIN, center_y, line, size, color, bold=bold, right_to_left=is_right_to_left(text))
            top += size * LINE_SPACING
        return top

    def draw_box(self, box: Box, fill: str, *, radius: float = 2, **outline: Any) -> FancyBboxPatch:
        corners = f"round,pad=0,rounding_size={min(radius, box.width / 2)}"
        patch = FancyBboxPatch(box[:2], *box[2:], boxstyle=corners, facecolor=fill, **{"linewidth": 0} | outline)
        self.axes.add_artist(patch)
        return patch

    def draw_line(self, xs: Any, ys: Any, color: str, width: float, **style: Any) -> Any:
        return self.axes.plot(xs, ys, color=color, linewidth=width, solid_capstyle="butt", zorder=1, **style)[0]

    def draw_image(self, box: Box, pixels: np.ndarray, *, interpolation: str) -> None:
        extent = (box.left, box.right, box.bottom, box.top)
        image = self.axes.imshow(pixels, extent=extent, aspect="auto", interpolation=interpolation, zorder=1)
        image.set_clip_path(self.draw_box(box, "none"))

    def set_height(self, height: float) -> None:
        self.figure.set_size_inches(self.width / POINTS_PER_INCH, height / POINTS_PER_INCH)
        self.axes.set(xlim=(0, self.width), ylim=(height, 0))

    def render_pixels(self, height: float) -> np.ndarray:
        """Return the top `height` points as (H, W, 4) uint8 RGBA."""
        self.set_height(height)
        backend = FigureCanvasAgg(self.figure)
        backend.draw()
        return np.array(backend.buffer_rgba())

    def _get_font(self, size: float, *, bold: bool) -> FontProperties:
        return FontProperties(family=[*self.families, "sans-serif"], size=size, weight="bold" if bold else "normal")

    def _wrap_text(self, text: str, width: float, size: float, *, bold: bool) -> list[str]:
        """Break lines at spaces, and between graphemes in a word that is wider than `width`."""
        lines = [""]
        for word in regex.findall(r" ?[^ ]+", sanitize_text(text)):
            fits = self.measure_text(word, size, bold=bold) <= width
            for part in [word] if fits else regex.findall(r"\X", word):
                if lines[-1] and self.measure_text(lines[-1] + part, size, bold=bold) > width:
                    lines.append("")
                lines[-1] += part
        return [line.strip() for line in lines]


@contextmanager
def open_canvas(width: float, text: str, *, pixels_per_point: float = 1, background: str = "none") -> Iterator[Canvas]:
    """Yield a canvas with fonts for `text`. The user's own Matplotlib settings have no effect on it."""
    with _matplotlib_lock, style.context(["default", RC_PARAMS]):
        families, _ = select_families(sanitize_text(text))
        # Some publishers refuse Type 3 fonts, but Matplotlib's Type 42 loses the glyphs of fonts such as Noto CJK.
        rcParams["pdf.fonttype"] = 42 if len(families) == 1 else 3
        yield Canvas(width, pixels_per_point, background, families)


@contextmanager
def open_figure(path: str | PathLike[str], text: str) -> Iterator[Canvas]:
    """Yield a canvas for a paper's figure, and then save it as PNG, SVG or PDF. The caller sets its height."""
    suffix = check_suffix(path, FIGURE_SUFFIXES, "A figure")
    if suffix != ".svg":  # an SVG uses its viewer's fonts
        check_fonts(text)
    width, scale = FIGURE_WIDTH_INCHES * POINTS_PER_INCH, FIGURE_DOTS_PER_INCH / POINTS_PER_INCH
    with open_canvas(width, text, pixels_per_point=scale, background=LIGHT.panel) as canvas:
        yield canvas
        with write_atomically(Path(path)) as temporary_path:
            canvas.figure.savefig(temporary_path, metadata={"CreationDate" if suffix == ".pdf" else "Date": None})


def check_fonts(text: str) -> None:
    """Log a warning that names the characters of `text` that no installed font has."""
    with _matplotlib_lock:
        _, missing = select_families(sanitize_text(text))
    if missing:
        logger.warning("No installed font has %s, so boxes are drawn. Install one, such as Noto Sans.", missing)


def render_tag(text: str, color: str, *, size: float, max_width: int) -> np.ndarray:
    """Return `text` on a rounded box of `color`, as (H, W, 4) uint8 RGBA. `size` and `max_width` are in pixels."""
    with open_canvas(max_width, text) as canvas:
        text = canvas.truncate_text(text, max_width - size, size, bold=True)
        width = min(round(canvas.measure_text(text, size, bold=True) + 0.7 * size), max_width)
        box = Box(0, 0, width, round(1.4 * size))
        canvas.draw_box(box, color, radius=0.3 * size)
        canvas.draw_text(box.center_x, box.center_y, text, size, TAG_TEXT_COLOR, bold=True, align="center")
        return canvas.render_pixels(box.height)[:, :width]
