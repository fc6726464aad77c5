"""Which frames of a coarsely indexed video to encode at full quality for one description."""

from itertools import islice

from vtg.answer.preparation import PreparedVideo
from vtg.answer.segments import find_intervals
from vtg.answer.similarity import Similarities

PEAK_OFFSETS_SECONDS = ((-0.5, 0, 0.5), (-0.5, 0.5), (-0.5, 0.5), (0,), (0,))  # for each of the best peaks
EDGE_OFFSETS_SECONDS = (-0.5, 0.5)


def select_peak_times(similarities: Similarities, video: PreparedVideo) -> list[float]:
    """Return the times around the best peaks, which decide between them."""
    intervals = find_intervals(similarities, video)
    return [
        video.times[interval.peak] + offset
        for offsets, interval in zip(PEAK_OFFSETS_SECONDS, intervals, strict=False)
        for offset in offsets
    ]


def select_edge_times(similarities: Similarities, video: PreparedVideo) -> list[float]:
    """Return the times on both sides of the best interval's edges."""
    [best] = islice(find_intervals(similarities, video), 1)
    return [video.spans.edges[edge] + offset for edge in (best.start, best.end) for offset in EDGE_OFFSETS_SECONDS]
