"""The schema of a result dictionary from any model. Unknown keys are ignored."""

import reprlib
from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from vtg.common.intervals import MAX_SECONDS, MIN_DURATION_SECONDS
from vtg.errors import DataError

# Models that work in clips, or regress a window, overshoot the video slightly. More means a wrong unit or video.
MAX_OVERSHOOT_SECONDS = 2
MAX_OVERSHOOT_SHARE = 0.1  # of the duration
SCORE_TOLERANCE = 1e-6


def _clamp_score(score: float) -> float:
    if not -SCORE_TOLERANCE <= score <= 1 + SCORE_TOLERANCE:
        raise ValueError(f"{score:g} is not between 0 and 1; scale the scores, with a sigmoid for example")
    return min(max(score, 0.0), 1.0)


def _check_ascending(times: list[float]) -> list[float]:
    for before, after in pairwise(times):
        if after < before:
            raise ValueError(f"{after:g} comes after {before:g}, but these must ascend")
    return times


Score = Annotated[float, AfterValidator(_clamp_score)]
Seconds = Annotated[float, Field(ge=-MAX_SECONDS, le=MAX_SECONDS)]
Duration = Annotated[float, Field(gt=MIN_DURATION_SECONDS, le=MAX_SECONDS)]
Times = Annotated[list[Seconds], AfterValidator(_check_ascending)]


class _Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _normalize_fields(cls, data: Any) -> Any:
        """Convert arrays and tensors to lists, and drop the keys whose value is None."""
        data = cls._name_fields(_array_to_list(data))
        if not isinstance(data, Mapping):
            keys = ", ".join(name for name, field in cls.model_fields.items() if field.is_required())
            raise ValueError(f"{reprlib.repr(data)} is not an object with the keys {keys}")
        return {key: _array_to_list(value) for key, value in data.items() if value is not None}

    @classmethod
    def _name_fields(cls, data: Any) -> Any:
        return data


class _Quote(_Record):
    before: str = ""
    match: str
    after: str = ""


class _Segment(_Record):
    start: float
    end: float
    score: Score = 1.0
    seen: list[str] = []
    missing: list[str] = []
    quote: _Quote | None = None
    peak: Seconds | None = None
    source: Literal["visual", "ocr", "speech", "user"] = "visual"
    boxes: list[Annotated[list[Score], Field(min_length=4, max_length=4)]] = []

    @classmethod
    def _name_fields(cls, data: Any) -> Any:
        if isinstance(data, Mapping):
            return data
        if not isinstance(data, list | tuple) or len(data) not in (2, 3):
            raise ValueError(f"{reprlib.repr(data)} is not a segment, which is [start, end] or [start, end, score]")
        return dict(zip(("start", "end", "score"), data, strict=False))

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.end < self.start:
            raise ValueError(f"its end, {self.end:g}, comes before its start, {self.start:g}")
        return self

    def clip_to_video(self, duration: float, location: str) -> None:
        tolerance = max(MAX_OVERSHOOT_SECONDS, MAX_OVERSHOOT_SHARE * duration)
        if not (-tolerance <= self.start <= duration and 0 <= self.end <= duration + tolerance):
            span = f"{self.start:g} to {self.end:g}"
            raise ValueError(f"{location}, {span}, runs outside the duration of {duration:g}; give both in seconds")
        self.start, self.end = max(self.start, 0.0), min(self.end, duration)


class _Phrase(_Record):
    text: str
    scores: list[Score]


class _Word(_Phrase):
    weight: Score | None = None


class _Concept(_Record):
    text: str
    weight: Score


class _Lane(_Record):
    name: str
    kind: str | None = None
    scores: list[Score] = []
    segments: list[_Segment] = []
    minor: bool = False


class _Result(_Record):
    query: str
    duration: Duration
    segments: list[_Segment]
    model: str | None = None
    found: bool | None = None
    confidence: Score | None = None
    strictness: Score | None = None
    times: Times = []
    edges: Times = []
    scores: list[Score] = []
    words: list[_Word] = []
    phrases: list[_Phrase] = []
    lanes: list[_Lane] = []
    concepts: list[_Concept] = []
    understood: str = ""
    notes: list[str] = []
    warnings: list[str] = []
    omitted_scores: list[Score] = []
    video: str = ""

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        rows = {"scores": self.scores}
        for key in ("words", "phrases", "lanes"):
            rows |= {f"{key}[{position}].scores": row.scores for position, row in enumerate(getattr(self, key))}
        for location, scores in rows.items():
            if scores and len(scores) != len(self.times):
                raise ValueError(f"{location} has {len(scores)} values, but times has {len(self.times)}; give one each")
        if self.edges and len(self.edges) != len(self.times) + 1:
            raise ValueError(f"edges has {len(self.edges)} values, but needs one more than the {len(self.times)} times")
        if self.times and self.times[-1] > (1 + MAX_OVERSHOOT_SHARE) * self.duration + MAX_OVERSHOOT_SECONDS:
            raise ValueError(f"times run to {self.times[-1]:g}, past the duration of {self.duration:g}; give seconds")
        if self.found and not self.segments:
            raise ValueError("found is true, but segments is empty")
        groups = {"": self.segments} | {
            f"lanes[{position}].": lane.segments for position, lane in enumerate(self.lanes)
        }
        for location, segments in groups.items():
            for position, segment in enumerate(segments):
                segment.clip_to_video(self.duration, f"{location}segments[{position}]")
        return self


def validate_result_fields(data: Any) -> dict[str, Any]:
    """Return the result fields in `data` as built-in types, with each segment a dictionary. Raises `DataError`."""
    try:
        return _Result.model_validate(data).model_dump(exclude_none=True)
    except ValidationError as error:
        detail = error.errors()[0]
        location = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in detail["loc"]).lstrip(".")
        if detail["type"] == "missing":
            cause = f"{location} is missing" + (
                "" if "." in location else "; a result needs query, duration and segments"
            )
        elif detail["type"] == "value_error":
            cause = f"{location}: {detail['ctx']['error']}".removeprefix(": ")
        else:
            cause = f"{location} {detail['msg'].removeprefix('Input ')}, not {reprlib.repr(detail['input'])}"
        raise DataError(f"The result cannot be read: {cause}.") from None


def _array_to_list(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value
