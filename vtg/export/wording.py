"""The text that describes a result. The page, the figures, the overlay and the terminal all take it from here."""

import math
from dataclasses import dataclass
from typing import Literal

from vtg.common.intervals import format_time
from vtg.result import LIKELY, MATCH_THRESHOLD, VERY_LIKELY, Result, Segment

DOUBTFUL = 0.25  # a guess below this score is no evidence that the query is in the video
MIN_LISTED_SEGMENTS = 3
LIKELIHOOD_LABELS = (
    (VERY_LIKELY, "Very likely"),
    (LIKELY, "Likely"),
    (MATCH_THRESHOLD, "Possible"),
    (DOUBTFUL, "Doubtful"),
    (0, "Unlikely"),
)
SOURCE_LABELS = {"visual": "Seen", "ocr": "On screen", "speech": "Said", "user": "Corrected"}

Tone = Literal["found", "partial", "doubtful", "absent"]


@dataclass(frozen=True)
class Headline:
    tone: Tone  # selects the colour
    title: str
    detail: str = ""  # a qualifier with no full stop, such as "bird seen, red not seen"


def format_percent(score: float) -> str:
    """Format `score` rounded down, so that a score below a threshold never reads as that threshold."""
    return f"{math.floor(score * 100 + 1e-9)}%"  # 0.29 * 100 is just under 29


def format_score(segment: Segment) -> str:
    """Return the segment's score as a percentage. A user's correction has none."""
    return SOURCE_LABELS["user"] if segment.source == "user" else format_percent(segment.score)


def get_likelihood_label(score: float) -> str:
    return next(label for min_score, label in LIKELIHOOD_LABELS if score >= min_score)


def format_span(segment: Segment) -> str:
    return f"{format_time(segment.start)} – {format_time(segment.end)}"


def format_quote(segment: Segment) -> str:
    """Return the segment's spoken or written text with the matching words in square brackets, or ""."""
    return f"{quote.before}[{quote.match}]{quote.after}" if (quote := segment.quote) else ""


def format_seen_words(segment: Segment) -> str:
    """Return a text such as "bird seen, red not seen", or "" if no word is missing."""
    if not segment.missing:
        return ""
    clauses = []
    if segment.quote:
        clauses.append("the words are on screen" if segment.source == "ocr" else "the words are said")
    if segment.seen:
        clauses.append(f"{_join_words(segment.seen)} seen")
    return ", ".join([*clauses, f"{_join_words(segment.missing)} not seen"])


def format_segment_detail(result: Result, segment: Segment) -> str:
    """Return which words `segment` lacks, or "" if it is a guess that only a low strictness made a match."""
    is_promoted = segment.score < MATCH_THRESHOLD and segment in result.matches
    return "" if is_promoted else format_seen_words(segment)


def format_omitted_matches(result: Result) -> str:
    """Return a sentence about the matches that `top_k` left out of `result.segments`, or "" if there are none."""
    omitted_count = result.match_count - len(result.matches)
    if not omitted_count:
        return ""
    return f"{omitted_count} of the {result.match_count} matches {'is' if omitted_count == 1 else 'are'} not listed."


def list_segments(result: Result, min_count: int = MIN_LISTED_SEGMENTS) -> list[Segment]:
    """Return every match, then guesses up to `min_count` segments. Beside a match, unlikely guesses are omitted."""
    matches = result.matches
    guesses = [each for each in result.segments if each not in matches and (each.score >= DOUBTFUL or not matches)]
    return matches + guesses[: max(min_count - len(matches), 0)]


def list_remarks(result: Result) -> list[str]:
    """Return a line for how the query was parsed, and one for each thing that could not be checked."""
    return ([f"Read as: {result.understood}"] if result.understood else []) + result.notes


def build_headline(result: Result, segment: Segment | None = None, showing: int | None = None) -> Headline:
    """Return the headline of `result`, or of one chosen `segment`.

    `showing` is the number of segments that the caller lists; the default is all of `result.segments`.
    """
    if segment is not None and segment not in result.segments:
        return Headline("doubtful", "A chosen span")
    if not result.segments:
        return Headline("absent", "Not in this video")
    if segment is None and result.match_count > 1:
        shown_count = len(result.matches[:showing])
        suffix = f", showing {shown_count}" if shown_count < result.match_count else ""
        return Headline("found", f"Found {result.match_count} moments{suffix}")
    segment = segment or result.segments[0]
    build = _build_match_headline if segment in result.matches else _build_guess_headline
    return build(result, segment)


def _build_match_headline(result: Result, segment: Segment) -> Headline:
    detail = format_segment_detail(result, segment)
    if result.match_count > 1:
        return Headline("found", f"Moment {result.matches.index(segment) + 1} of {result.match_count}", detail)
    if result.strictness <= result.confidence < MATCH_THRESHOLD:
        return Headline("doubtful", "A weak match", f"the strictness is {format_percent(result.strictness)}")
    return Headline("found", "Found throughout the video" if result.throughout else "Found it", detail)


def _build_guess_headline(result: Result, segment: Segment) -> Headline:
    detail = format_seen_words(segment)
    if result.get_verdict(segment) == "partial":
        return Headline("partial", "Only partly found", detail)
    is_best = segment == result.segments[0]
    probability = result.confidence if is_best else segment.score
    requirement = f"a match needs {format_percent(result.strictness)}" if probability < result.strictness else ""
    if requirement and max(probability, segment.score) >= MATCH_THRESHOLD:
        return Headline("doubtful", "Below your strictness", requirement)
    if not is_best:
        return Headline("doubtful" if probability >= DOUBTFUL else "absent", "A weaker guess", detail)
    if probability < DOUBTFUL:
        return Headline("absent", "Not in this video", detail)
    return Headline("doubtful", "Not sure it is in this video", detail or requirement)


def _join_words(words: list[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last
