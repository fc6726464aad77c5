"""Reconstructs what the player shows from a download request, so that the file agrees with the page."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from vtg.errors import InputError
from vtg.result import Result, Segment
from vtg.ui.scene import count_listed_segments

CORRECTED_NOTE = "The segments were corrected by the user. The scores over time are the model's."
MAX_CORRECTED_SEGMENTS = 1000


def select_shown_result(
    result: Result, *, count: int | None = None, corrections: Sequence[Mapping[str, float]] | None = None
) -> Result:
    """Return `result` with exactly the segments that the player lists.

    Args:
        result: The result that was given to `build_scene`.
        count: The `count` that was given to `build_scene`.
        corrections: The user's segments, each with `start`, `end` and `peak` in seconds. They replace the model's, with
            the source "user" and a score of 1. An empty list means "not in the video", and None means no correction.

    Raises:
        InputError: `corrections` is malformed or lies outside the video.
    """
    if corrections is None:
        return result.truncate_segments(count_listed_segments(result, count))
    try:
        times = [[float(segment[name]) for name in ("start", "peak", "end")] for segment in corrections]
    except (KeyError, TypeError, ValueError):
        raise InputError("Each of `corrections` must have a numeric `start`, `end` and `peak`.") from None
    if len(times) > MAX_CORRECTED_SEGMENTS:
        raise InputError(f"There are {len(times)} corrected segments; the limit is {MAX_CORRECTED_SEGMENTS}.")
    for start, peak, end in times:
        if not (0 <= start <= peak <= end and start < min(end, result.duration)):
            raise InputError(f"The corrected segment {start} s to {end} s is not within the video.")
    segments = [Segment(start, min(end, result.duration), peak=peak, source="user") for start, peak, end in times]
    return replace(
        result,
        segments=segments,
        found=bool(segments),
        confidence=1.0 if segments else 0.0,
        omitted_scores=[],
        notes=[*result.notes, CORRECTED_NOTE],
    )


def find_chosen_segment(result: Result, chosen: Mapping[str, Any] | None) -> Segment | None:
    """Return the segment of `result` or of its lanes with the `start` and `end` of `chosen`, or None if that is None.

    Raises:
        InputError: There is no such segment, because the result has changed since the page drew it.
    """
    if chosen is None:
        return None
    end = min(chosen["end"], result.duration)  # the video's duration may exceed the result's rounded one
    for segment in [*result.segments, *(segment for lane in result.lanes for segment in lane.segments)]:
        if segment.start == chosen["start"] and min(segment.end, result.duration) == end:
            return segment
    raise InputError("The answer has changed since it was shown. Choose the segment again.")
