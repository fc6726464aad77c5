"""The answer to one query: the same object in Python, on the command line and over the web.

This module alone decides what counts as a match, the verdict, and which rows are worth showing.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Literal

MATCH_THRESHOLD = 0.5
LIKELY = 0.7
VERY_LIKELY = 0.9
THROUGHOUT_FRACTION = 0.9  # of the duration
MINOR_WEIGHT = 0.25  # relative to a uniform weight over the query's words
GROWTH_RATIO = 0.8  # for the rule "growth", from the game paper

Rule = Literal["posterior", "growth", "nms"]  # how a score curve becomes segments
Verdict = Literal["found", "partial", "absent"]
SourceName = Literal["visual", "ocr", "speech", "user"]  # "user": a segment that a visitor corrected


@dataclass(frozen=True)
class Quote:
    """Spoken or written text in three parts that concatenate without separators. `match` matched the query."""

    before: str
    match: str
    after: str


@dataclass(frozen=True)
class Segment:
    """An interval in seconds on the player's clock, with a score in [0, 1]."""

    start: float
    end: float
    score: float = 1.0
    seen: list[str] = field(default_factory=list)  # the query's terms that are visible at `peak`
    missing: list[str] = field(default_factory=list)  # the terms that are required and not visible there
    quote: Quote | None = None  # if `source` is "ocr" or "speech"
    peak: float | None = None  # the second to jump to; None in another model's result that gives none
    source: SourceName = "visual"
    boxes: list[list[float]] = field(default_factory=list)  # of OCR text at `peak`: left, top, right, bottom in [0, 1]

    @property
    def preview_time(self) -> float:
        """The time of the frame that represents this segment: `peak`, or the midpoint if there is none."""
        return (self.start + self.end) / 2 if self.peak is None else self.peak


@dataclass(frozen=True)
class Word:
    """A word's or compound's score at each of `Result.times`. The weights of a query's words sum to 1."""

    text: str
    weight: float
    scores: list[float]


@dataclass(frozen=True)
class Phrase:
    text: str
    scores: list[float]


@dataclass(frozen=True)
class Concept:
    """A concept that CCA's query attended to."""

    text: str
    weight: float


@dataclass(frozen=True)
class Lane:
    """One named row on the time axis: a score at each of `Result.times`, or segments, or both."""

    kind: str  # "sentence", "word", "phrase", "speech", "ocr", or any other, such as "truth"
    name: str
    scores: list[float] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    minor: bool = False  # shown only on request, like the row of "the"


@dataclass(frozen=True)
class Result:
    """With `found` false, `segments` holds the nearest guesses, if there are any. Every score is in [0, 1]."""

    query: str
    model: str
    duration: float
    found: bool
    confidence: float
    segments: list[Segment]  # best first
    times: list[float]
    scores: list[float]
    words: list[Word]
    phrases: list[Phrase]
    concepts: list[Concept] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # about the video
    edges: list[float] = field(default_factory=list)  # sample i covers edges[i] to edges[i + 1]
    lanes: list[Lane] = field(default_factory=list)  # further rows, below those of the sentence, words and phrases
    understood: str = ""  # how the query was parsed; empty if it was searched verbatim
    notes: list[str] = field(default_factory=list)  # what in the query or the video could not be checked
    strictness: float = MATCH_THRESHOLD  # the minimum score of a match
    omitted_scores: list[float] = field(default_factory=list)  # of the segments that `top_k` left out
    video: str = ""  # the file's name; empty for a result from an index alone

    def __post_init__(self) -> None:
        if self.times and not self.edges:
            midpoints = [(before + after) / 2 for before, after in pairwise(self.times)]
            object.__setattr__(self, "edges", [0.0, *midpoints, max(self.duration, self.times[-1])])

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Result":
        """Invert `to_dict`. Any model's output fits: only `query`, `duration` and `segments` are required."""
        from vtg.common.result_format import validate_result_fields  # pydantic is slow to import

        fields = validate_result_fields(data)
        segments = [_build_segment(**segment) for segment in fields["segments"]]
        if "confidence" not in fields:  # a given confidence belongs to the first segment
            segments.sort(key=lambda segment: -segment.score)
        confidence = fields.get("confidence", segments[0].score if segments else 0.0)
        found = bool(segments) and confidence >= fields.get("strictness", MATCH_THRESHOLD)
        words, lanes = fields.get("words", []), fields.get("lanes", [])
        defaults: dict[str, Any] = {"model": "", "found": found, "confidence": confidence, "times": [], "scores": []}
        nested_fields: dict[str, Any] = {
            "segments": segments,
            "words": [Word(**{"weight": 1 / len(words)} | word) for word in words],
            "phrases": [Phrase(**phrase) for phrase in fields.get("phrases", [])],
            "concepts": [Concept(**concept) for concept in fields.get("concepts", [])],
            "lanes": [_build_lane(**lane) for lane in lanes],
        }
        return cls(**defaults | fields | nested_fields)

    def to_dict(self) -> dict[str, Any]:
        derived_fields = {"verdict": self.verdict, "missing": self.missing, "match_count": self.match_count}
        return _to_builtins(self) | derived_fields

    def at_strictness(self, strictness: float) -> "Result":
        """Return the same result with `strictness` as the minimum score of a match."""
        return replace(self, strictness=strictness, found=bool(self.segments) and self.confidence >= strictness)

    def truncate_segments(self, top_k: int) -> "Result":
        """Return the same result with only the `top_k` best segments. `match_count` is unchanged."""
        omitted_scores = [segment.score for segment in self.segments[top_k:]] + self.omitted_scores
        return replace(self, segments=self.segments[:top_k], omitted_scores=omitted_scores)

    @property
    def matches(self) -> list[Segment]:
        """The segments that count as found. Another model's `found` holds for its best, whatever the score."""
        other_matches = [segment for segment in self.segments[1:] if segment.score >= self.strictness]
        return self.segments[:1] + other_matches if self.found else []

    @property
    def match_count(self) -> int:
        """The number of matches in the video, including those that `top_k` left out."""
        return len(self.matches) + sum(score >= self.strictness for score in self.omitted_scores) if self.found else 0

    @property
    def verdict(self) -> Verdict:
        return self.get_verdict(self.segments[0]) if self.segments else "absent"

    def get_verdict(self, segment: Segment) -> Verdict:
        if segment in self.matches:
            return "found"
        return "partial" if segment.missing and (segment.seen or segment.quote) else "absent"

    @property
    def missing(self) -> list[str]:
        return list(self.segments[0].missing) if self.segments else []

    @property
    def throughout(self) -> bool:
        """Whether one match covers nearly all of the video."""
        return any(match.end - match.start >= THROUGHOUT_FRACTION * self.duration for match in self.matches)

    @property
    def rows(self) -> list[Lane]:
        """Every row of the timeline, in drawing order."""
        sentence = [Lane("sentence", "Sentence", self.scores)] if self.scores else []
        words = [Lane("word", word.text, word.scores, minor=self._is_minor(word)) for word in self.words]
        return sentence + words + [Lane("phrase", phrase.text, phrase.scores) for phrase in self.phrases] + self.lanes

    def _is_minor(self, word: Word) -> bool:
        return word.weight < MINOR_WEIGHT / len(self.words) and max(word.scores, default=0) < MATCH_THRESHOLD


def _build_segment(quote: dict[str, str] | None = None, **fields: Any) -> Segment:
    return Segment(**fields, quote=Quote(**quote) if quote else None)


def _build_lane(kind: str = "other", segments: Iterable[dict[str, Any]] = (), **fields: Any) -> Lane:
    return Lane(kind, segments=[_build_segment(**segment) for segment in segments], **fields)


def _to_builtins(value: Any) -> Any:
    """Convert dataclasses to dictionaries. `dataclasses.asdict` deep-copies each score, which is far slower."""
    if isinstance(value, list):
        return [item if type(item) is float else _to_builtins(item) for item in value]
    if isinstance(value, float | int | str | None):
        return value
    return {name: _to_builtins(item) for name, item in vars(value).items()}
