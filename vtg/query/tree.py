"""The syntax tree of a query. Nodes are immutable and hashable, and `str(node)` states how the query was parsed."""

import math
from dataclasses import dataclass
from typing import Literal

from vtg.common.intervals import format_time
from vtg.result import SourceName

# How a query asks for words. A "quotation" must match verbatim, and a "statement" may be paraphrased. A "mention" is
# a "topic" that need only be named. A "plain" query has no marker, so it may equally be about the frames.
Manner = Literal["quotation", "statement", "mention", "topic", "plain"]

ALL_SOURCES: tuple[SourceName, ...] = ("visual", "ocr", "speech")
TEXT_SOURCES: tuple[SourceName, ...] = ("ocr", "speech")
ORDINAL_NAMES = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_SPEECH_VERBS = {"quotation": "said word for word", "mention": "mentioned", "topic": "talked about"}


@dataclass(frozen=True)
class Leaf:
    """One description or phrase to search for.

    Attributes:
        text: The description for the visual source: lower case, without wrappers, spelling corrected.
        sources: The sources in which a match counts.
        manner: How closely spoken or written text must match.
        verbatim: The words for the OCR and speech sources, as typed. Defaults to `text`.
    """

    text: str
    sources: tuple[SourceName, ...] = ALL_SOURCES
    manner: Manner = "plain"
    verbatim: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "verbatim", self.verbatim or self.text)

    def __str__(self) -> str:
        if "visual" in self.sources:
            return f"“{self.text}”"
        if self.sources == ("speech",):
            return f"“{self.verbatim}” is {_SPEECH_VERBS.get(self.manner, 'said')}"
        return f"“{self.verbatim}” is {'written or said' if 'speech' in self.sources else 'written'}"


@dataclass(frozen=True)
class And:
    operands: tuple["Node", ...]

    def __str__(self) -> str:
        first, *others = self.operands
        return _format_operand(first) + "".join(
            f" without {_format_operand(other.operand)}" if isinstance(other, Not) else f" and {_format_operand(other)}"
            for other in others
        )


@dataclass(frozen=True)
class Or:
    operands: tuple["Node", ...]

    def __str__(self) -> str:
        return " or ".join(map(_format_operand, self.operands))


@dataclass(frozen=True)
class Not:
    operand: "Node"

    def __str__(self) -> str:
        return f"anything without {_format_operand(self.operand)}"


@dataclass(frozen=True)
class Nth:
    """One appearance of `operand`, or one shot if it is None. `ordinal` is 1 for the first and -1 for the last."""

    operand: "Node | None"
    ordinal: int

    def __str__(self) -> str:
        name = ORDINAL_NAMES[abs(self.ordinal) - 1]
        if self.ordinal < 0:
            name = "last" if self.ordinal == -1 else f"{name} to last"
        return f"{self.operand}, the {name} time" if self.operand else f"the {name} scene"


@dataclass(frozen=True)
class _Order:
    operand: "Node | None"
    anchor: "Node"

    def __str__(self) -> str:
        return f"{self.operand or 'the scene'} {type(self).__name__.lower()} {_format_operand(self.anchor)}"


class Before(_Order):
    """`operand` before an appearance of `anchor`. If `operand` is None, the shot that precedes the anchor."""


class After(_Order):
    """`operand` after an appearance of `anchor`. If `operand` is None, the shot that follows the anchor."""


@dataclass(frozen=True)
class TimeWindow:
    """`operand`, or anything if it is None, from `start` to `end`; with `inverted`, outside that interval.

    A negative time counts back from the end of the video. The unit "fraction" is relative to its duration.
    """

    operand: "Node | None"
    start: float = 0
    end: float = math.inf
    unit: Literal["seconds", "fraction"] = "seconds"
    inverted: bool = False

    def get_bounds(self, duration: float) -> tuple[float, float]:
        """Return `start` and `end` in seconds, clipped to a video of `duration` seconds."""
        scale = duration if self.unit == "fraction" else 1
        times = (time * scale + (duration if time < 0 else 0) for time in (self.start, self.end))
        start, end = (min(max(time, 0), duration) for time in times)
        return start, end

    def __str__(self) -> str:
        if self.unit == "fraction":
            interval = f"from {self.start:.0%} to {self.end:.0%} of the video"
        elif self.start < 0:
            interval = f"in the last {_format_seconds(-self.start)}"
        elif self.end == math.inf:
            interval = f"after {_format_seconds(self.start)}"
        else:
            interval = f"from {_format_seconds(self.start)} to {_format_seconds(self.end)}"
        return f"{self.operand or 'anything'} {'except ' if self.inverted else ''}{interval}"


type Node = Leaf | And | Or | Not | Nth | Before | After | TimeWindow


def list_leaves(node: Node | None, *, skip_negated: bool = False) -> list[Leaf]:
    """Return the distinct leaves under `node` in order; with `skip_negated`, only those that are not under a `Not`."""
    if isinstance(node, Leaf):
        return [node]
    if node is None or (skip_negated and isinstance(node, Not)):
        return []
    children = node.operands if isinstance(node, And | Or) else (node.operand, getattr(node, "anchor", None))
    return list(dict.fromkeys(leaf for child in children for leaf in list_leaves(child, skip_negated=skip_negated)))


def _format_operand(node: Node) -> str:
    return str(node) if isinstance(node, Leaf | Not) else f"({node})"


def _format_seconds(seconds: float) -> str:
    return format_time(seconds).removesuffix(".0")
