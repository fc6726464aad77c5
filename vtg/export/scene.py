"""Selects the segments and rows of a result that are drawn, and maps times to its samples."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from vtg.export import wording
from vtg.result import Lane, Result, Segment

MIN_SEGMENT_FRACTION = 1 / 30  # of the duration; a shorter segment gets a close-up
CLOSE_UP_FACTOR = 5  # the length of a close-up, relative to its segment
MIN_CLOSE_UP_SECONDS = 30
ROUNDING_SECONDS = 0.001  # a segment that starts at a cut may be stored this much before it

View = tuple[float, float]  # the seconds at the left and right edges of a time axis


@dataclass(frozen=True)
class Scene:
    result: Result
    segments: Sequence[Segment] = ()  # those of `result` that are drawn
    model_label: str = ""  # names the model if several are compared

    @property
    def full_view(self) -> View:
        return 0, self.result.duration

    @cached_property
    def word_rows(self) -> list[Lane]:
        return [row for row in self.result.rows if row.kind == "word" and row.scores]

    @cached_property
    def segment_rows(self) -> list[Lane]:
        """The rows without scores, such as a ground truth."""
        return [row for row in self.result.lanes if not (row.minor or row.scores)]

    @cached_property
    def score_rows(self) -> list[Lane]:
        """The heat-map rows below the sentence's curve. Phrases are omitted, as in the player."""
        return [row for row in self.word_rows + self.result.lanes if row.scores and not row.minor]

    def collect_text(self) -> str:
        """Return all the result's text that may be drawn, to select fonts by."""
        result = self.result
        segments = [*result.segments, *(segment for lane in result.lanes for segment in lane.segments)]
        texts = [result.query, result.model, *wording.list_remarks(result), *result.warnings]
        texts += [wording.format_seen_words(segment) + wording.format_quote(segment) for segment in segments]
        return " ".join([*texts, *(row.name for row in result.rows)])

    def rank_words(self, segment: Segment) -> list[tuple[Lane, float]]:
        """Return each non-minor word with its highest score within `segment`, best first."""
        first, last = self.find_sample_range(segment)
        maxima = {row.name: (row, max(row.scores[first : last + 1])) for row in self.word_rows if not row.minor}
        return sorted(maxima.values(), key=lambda pair: -pair[1])

    def find_sample_range(self, segment: Segment) -> list[int]:
        """Return the indices of the first and the last sample of `segment`."""
        return self.find_samples([segment.start, max(segment.start, segment.end - 2 * ROUNDING_SECONDS)]).tolist()

    def find_samples(self, times: ArrayLike) -> np.ndarray:
        """Return the index of the sample that covers each of `times`."""
        return np.searchsorted(self._inner_edges, np.add(times, ROUNDING_SECONDS), side="right")

    def pool_columns(self, values: ArrayLike, view: View, column_count: int) -> np.ndarray:
        """Return the maximum of the per-sample `values` in each column, so that a brief event stays visible."""
        bounds, values = self.find_samples(np.linspace(*view, column_count + 1)), np.asarray(values)
        return np.maximum(np.maximum.reduceat(values, bounds)[:-1], values[bounds[1:]])

    def choose_view(self, *segments: Segment) -> View:
        """Return the whole video, or a close-up if `segments` cover too little of it to be seen."""
        first, duration = min(segment.start for segment in segments), self.result.duration
        length = max(segment.end for segment in segments) - first
        span = max(CLOSE_UP_FACTOR * length, MIN_CLOSE_UP_SECONDS)
        if length >= MIN_SEGMENT_FRACTION * duration or span > duration / 2:
            return self.full_view
        start = min(max(first - (span - length) / 2, 0), duration - span)
        return start, start + span

    @cached_property
    def _inner_edges(self) -> np.ndarray:
        return np.asarray(self.result.edges[1:-1])


def build_scenes(
    results: Sequence[Result], *, chosen: Segment | None, listed: Collection[Segment] | None, strictness: float | None
) -> list[Scene]:
    """Return a scene for each of `results`. The first is that of the result to which `chosen` belongs.

    `listed` holds exactly the segments to draw; None selects those that the player lists by default, and `chosen`.
    """
    scenes = []
    for number, result in enumerate(results, start=1):
        if strictness is not None:
            result = result.at_strictness(strictness)
        visible = [*wording.list_segments(result), chosen] if listed is None else listed
        model_label = (result.model or f"Model {number}") if len(results) > 1 else ""
        scenes.append(Scene(result, [segment for segment in result.segments if segment in visible], model_label))
    return sorted(scenes, key=lambda scene: chosen not in scene.result.segments)
