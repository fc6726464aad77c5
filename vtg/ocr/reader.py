"""OCR of a video. Only the changed part of a frame is searched for text, and only new lines are recognized."""

import math
from collections import deque
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from vtg.ocr.engine import MODEL_FILES, OcrEngine
from vtg.ocr.screen_text import ScreenText
from vtg.video import stream_frames_at

RECIPE = f"1 {' '.join(MODEL_FILES.values())}"  # increment the number when the same video would give other lines
INTERVAL_SECONDS = 1.0
FRAME_SHORT_SIDE_PIXELS = 1080
DETECTION_LONG_SIDE_PIXELS = 960
CHANGE_THRESHOLD = 32  # of 255, in the mean of a 3 x 3 neighborhood; above compression noise, below a changed digit
REGION_MARGIN_PIXELS = 24
MAX_JITTER_PIXELS = 5  # between two detections of the same line
RECENT_LINE_COUNT = 400
SNAPSHOT_GROWTH = 1.02  # in progress between partial results, so that copying them takes linear time in all
PROBE_FRAME_COUNT, PROBE_LINE_COUNT, PROBE_LONG_SIDE_PIXELS, MIN_PROBE_CHARACTERS = 12, 3, 640, 4


@dataclass(eq=False)
class _Line:
    text: str  # empty if illegible
    box: np.ndarray  # (4,) left, top, right, bottom in pixels
    patch: np.ndarray  # the grayscale pixels within `box`, when the line was recognized


class LineTracker:
    """Reads the frames of one video in order, and reuses what earlier frames showed."""

    def __init__(self) -> None:
        self.engine = OcrEngine()
        self.reference: np.ndarray = np.empty((0, 0), np.uint8)  # each pixel's gray value when it was last searched
        self.visible_lines: list[_Line] = []
        self.recent_lines: deque[_Line] = deque(maxlen=RECENT_LINE_COUNT)

    def read_frame(self, pixels: np.ndarray) -> list[_Line]:
        """Return the legible lines in `pixels` `(H, W, 3)`. An unchanged line is the same object as before."""
        gray = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        if gray.shape != self.reference.shape:
            self.reference, self.visible_lines, changed = gray, [], np.ones_like(gray)
        else:
            changed = _find_changes(gray, self.reference)
        if changed.any():
            self._update_region(pixels, gray, self._get_search_region(changed))
        return [line for line in self.visible_lines if line.text]

    def _get_search_region(self, changed: np.ndarray) -> np.ndarray:
        """Return the box around the nonzero pixels of `changed`, extended over each line that it intersects."""
        left, top, width, height = cv2.boundingRect(changed)
        region = _pad_box(np.array([left, top, left + width, top + height]), REGION_MARGIN_PIXELS)
        boxes = np.array([region, *(line.box for line in self.visible_lines if _intersects(line.box, region))])
        return np.concatenate([boxes[:, :2].min(0), boxes[:, 2:].max(0)])

    def _update_region(self, pixels: np.ndarray, gray: np.ndarray, region: np.ndarray) -> None:
        """Detect the lines in `region` again. Those that are unchanged, or that only moved, keep their text."""
        kept = [line for line in self.visible_lines if not _find_changes(_crop(gray, line.box), line.patch).any()]
        scale = DETECTION_LONG_SIDE_PIXELS / max(*gray.shape, DETECTION_LONG_SIDE_PIXELS)
        new_lines = []
        for corners in self.engine.detect_lines(_crop(pixels, region), scale) + np.tile(region[:2], (4, 1)):
            box = np.concatenate([corners.min(0), corners.max(0)]).round().astype(int)
            jitter = MAX_JITTER_PIXELS + (box[3] - box[1]) // 4
            if any(_contains(_pad_box(line.box, jitter), box) for line in kept):
                continue
            kept = [line for line in kept if not _contains(_pad_box(box, jitter), line.box)]  # it was extended
            if not (line := self._find_moved_line(gray, box)):
                line = _Line(self.engine.recognize_line(pixels, corners), box, _crop(gray, box).copy())
                self.recent_lines.appendleft(line)
            new_lines.append(line)
        self.visible_lines = kept + new_lines
        _crop(self.reference, region)[:] = _crop(gray, region)

    def _find_moved_line(self, gray: np.ndarray, box: np.ndarray) -> _Line | None:
        """Return a copy, at its new position, of a recent line whose pixels are now in `box`, as after scrolling."""
        search_box = _pad_box(box, MAX_JITTER_PIXELS)
        area = _crop(gray, search_box)
        for line in self.recent_lines:
            height, width = line.patch.shape
            if 0 <= area.shape[0] - height <= 3 * MAX_JITTER_PIXELS >= area.shape[1] - width >= 0:
                _, _, (left, top), _ = cv2.minMaxLoc(cv2.matchTemplate(area, line.patch, cv2.TM_SQDIFF))
                moved_box = np.tile(search_box[:2], 2) + np.array([left, top, left + width, top + height])
                if not _find_changes(_crop(gray, moved_box), line.patch).any():
                    return replace(line, box=moved_box)
        return None


def read_screen_text(path: Path, duration: float) -> Generator[ScreenText, None, None]:
    """Yield the text in ever more of the video at `path`; the last value is complete. Closing it cancels the work."""
    edges = np.linspace(0, duration, math.ceil(duration / INTERVAL_SECONDS) + 1)
    tracker = LineTracker()
    texts: list[str] = []
    rows: list[list[float]] = []  # each line's start, end and box
    open_rows: dict[_Line, list[float]] = {}

    def build_screen_text(progress: float) -> ScreenText:
        table = np.array(rows).reshape(-1, 6).round(3)
        return ScreenText(tuple(texts), table[:, :2], table[:, 2:], progress)

    snapshot = build_screen_text(0.0)
    with closing(stream_frames_at(path, (edges[:-1] + edges[1:]) / 2, FRAME_SHORT_SIDE_PIXELS)) as frames:
        for frame in frames:
            start, end = edges[np.searchsorted(edges, frame.time) - 1 :][:2]
            lines = tracker.read_frame(frame.pixels)
            for line in lines:
                if line not in open_rows:
                    open_rows[line] = [start, end, *(line.box / np.tile(frame.pixels.shape[1::-1], 2))]
                    texts.append(line.text)
                    rows.append(open_rows[line])
                open_rows[line][1] = end
            open_rows = {line: open_rows[line] for line in lines}
            if frame.time / duration >= SNAPSHOT_GROWTH * snapshot.progress:
                snapshot = build_screen_text(frame.time / duration)
            yield snapshot
    yield build_screen_text(1.0)


def probe_text(path: Path, duration: float) -> bool:
    """Return whether any of a few evenly spaced frames, at reduced resolution, shows a legible word."""
    engine = OcrEngine()
    times = (np.arange(PROBE_FRAME_COUNT) + 0.5) * duration / PROBE_FRAME_COUNT
    with closing(stream_frames_at(path, times, FRAME_SHORT_SIDE_PIXELS)) as frames:
        for frame in frames:
            lines = engine.detect_lines(frame.pixels, min(PROBE_LONG_SIDE_PIXELS / max(frame.pixels.shape), 1))
            for corners in sorted(lines, key=lambda corners: -np.ptp(corners[:, 0]))[:PROBE_LINE_COUNT]:
                if len(engine.recognize_line(frame.pixels, corners)) >= MIN_PROBE_CHARACTERS:
                    return True
    return False


def _find_changes(gray: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return a uint8 mask of where two grayscale images of one shape differ by more than noise."""
    return (cv2.blur(cv2.absdiff(gray, other), (3, 3)) > CHANGE_THRESHOLD).view(np.uint8)


def _crop(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    return image[box[1] : box[3], box[0] : box[2]]


def _pad_box(box: np.ndarray, margin: int) -> np.ndarray:
    return np.maximum(box + np.array([-margin, -margin, margin, margin]), 0)


def _intersects(box: np.ndarray, other: np.ndarray) -> bool:
    return box[0] < other[2] and other[0] < box[2] and box[1] < other[3] and other[1] < box[3]


def _contains(box: np.ndarray, other: np.ndarray) -> bool:
    return box[0] <= other[0] and box[1] <= other[1] and other[2] <= box[2] and other[3] <= box[3]
