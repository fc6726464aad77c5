"""Composes the frames of an overlay video. It runs in the decoding process, so it must not import Matplotlib."""

from dataclasses import dataclass, field

import numpy as np
from PIL import Image, ImageColor, ImageDraw

from vtg.export.maps import OutlinePainter, Sprite
from vtg.export.scene import Scene, View
from vtg.export.theme import DARK
from vtg.result import MATCH_THRESHOLD, Lane
from vtg.video import Frame

# A word's RGBA background at scores of 0 and just below a match; then at a match and at 1.
DIM_BACKGROUNDS = np.array([(11, 13, 22, 208), (145, 71, 15, 236)])
LIT_BACKGROUNDS = np.array([(245, 166, 35, 255), (255, 212, 94, 255)])
DIM_TEXT_COLOR, LIT_TEXT_COLOR = "#e6e8ef", "#1a1200"
SHADE_ALPHA = 140  # of 255, behind the words
FADE_HEIGHT = 1.6  # of the shade's gradient above the words, relative to the text size
OVERSAMPLING = 3  # Pillow does not antialias shapes


@dataclass(frozen=True)
class Caption:
    """The query's words at the bottom of the frame. The glyphs are rendered once, since only colours change."""

    boxes: list[tuple[Lane, tuple[int, int, int, int]]]  # each word's left, top, right and bottom
    glyphs: Image.Image  # the alpha mask of all the text
    text_size: float  # pixels

    def render_sample(self, sample: int) -> np.ndarray:
        """Return the caption with each word coloured by its score at `sample`, as (H, W, 4) uint8 RGBA."""
        fade = np.minimum(np.arange(self.glyphs.height) / (FADE_HEIGHT * self.text_size), 1)
        shade = (SHADE_ALPHA * np.sin(fade * np.pi / 2) ** 2).astype(np.uint8)
        layer = _colorize_mask(Image.fromarray(shade[:, None].repeat(self.glyphs.width, axis=1)), "black")
        for word, box in self.boxes:
            score, glyphs = 0 if word.minor else word.scores[sample], self.glyphs.crop(box)
            if not word.minor:
                *color, alpha = _interpolate_background(score)
                shape = Image.new("L", (glyphs.width * OVERSAMPLING, glyphs.height * OVERSAMPLING))
                radius = 0.36 * self.text_size * OVERSAMPLING
                ImageDraw.Draw(shape).rounded_rectangle((0, 0, *shape.size), radius, fill=alpha)
                layer.alpha_composite(_colorize_mask(shape.reduce(OVERSAMPLING), tuple(color)), box[:2])
            text_color = LIT_TEXT_COLOR if score >= MATCH_THRESHOLD else DIM_TEXT_COLOR
            layer.alpha_composite(_colorize_mask(glyphs, text_color), box[:2])
        return np.asarray(layer)


@dataclass(frozen=True)
class Panel:
    """The rendered headline and timeline below the frame. Lengths are in pixels."""

    pixels: np.ndarray  # (H, W, 3) uint8 RGB
    view: View
    track: tuple[int, int, int, int]  # left, top, right and bottom of the area that the playhead crosses
    playhead_width: int


@dataclass
class FramePainter:
    """The `draw` callback of `write_clip`."""

    scene: Scene
    outlines: OutlinePainter
    caption: Caption
    panel: Panel
    _caption_sprites: dict[int, Sprite] = field(default_factory=dict)  # of the latest sample only

    def __call__(self, frame: Frame) -> np.ndarray:
        (height, width, _), (panel_height, output_width, _) = frame.pixels.shape, self.panel.pixels.shape
        output = np.empty((height + panel_height, output_width, 3), np.uint8)
        if width < output_width:
            output[:height] = ImageColor.getrgb(DARK.panel)
        left = (output_width - width) // 2
        image = output[:height, left : left + width]
        image[:], output[height:] = frame.pixels, self.panel.pixels
        self.outlines.paint_frame(image, frame.time)
        sample = int(self.scene.find_samples(frame.time))
        if sample not in self._caption_sprites:
            rgba = self.caption.render_sample(sample)[-height:]
            self._caption_sprites = {sample: Sprite((slice(height - len(rgba), height), slice(None)), rgba)}
        self._caption_sprites[sample].blend_onto(output)
        self._draw_playhead(output[height:], frame.time)
        return output

    def _draw_playhead(self, pixels: np.ndarray, time: float) -> None:
        (left, top, right, bottom), width = self.panel.track, self.panel.playhead_width
        x = round(np.interp(time, self.panel.view, (left, right)) - width / 2)
        pixels[top:bottom, x : x + width] = ImageColor.getrgb(DARK.ink)
        pixels[top : top + 3 * width, x - width : x + 2 * width] = ImageColor.getrgb(DARK.ink)


def _interpolate_background(score: float) -> list[int]:
    if score >= MATCH_THRESHOLD:
        return [round(np.interp(score, (MATCH_THRESHOLD, 1), channel)) for channel in LIT_BACKGROUNDS.T]
    return [round(np.interp(score, (0, MATCH_THRESHOLD), channel)) for channel in DIM_BACKGROUNDS.T]


def _colorize_mask(mask: Image.Image, color: str | tuple[int, ...]) -> Image.Image:
    image = Image.new("RGBA", mask.size, color)
    image.putalpha(mask)
    return image
