"""Time expressions, such as "after 2:30", "in the last minute" and "at the end"."""

from collections.abc import Callable
from dataclasses import replace

import regex

from vtg.query.english import NUMBERS
from vtg.query.tree import TimeWindow

POINT_RADIUS_SECONDS = 5  # on each side of "at 2:30"
END_FRACTION = 0.25  # of the duration, for "at the start" and "at the end"

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600}
_AMOUNTS = NUMBERS | {"a": 1, "an": 1, "few": 5, "couple": 2, "couple of": 2, "half a": 0.5, "half an": 0.5}
_AMOUNT = rf"(?:\d{{1,6}}(?:\.\d+)?|{'|'.join(sorted(_AMOUNTS, key=len, reverse=True))})"
_UNIT = r"(?:seconds?|secs?|minutes?|mins?|hours?|hrs?|(?<=\d ?)[smh])(?![a-z])"
DURATION = rf"(?!(?<=the )\d+s\b)(?:{_AMOUNT}[ -]?{_UNIT}(?: ?(?:and )?(?=\d{{1,2}} ?[sm]))?)+"
CLOCK = r"\d{1,3}(?::[0-5]\d){1,2}(?:\.\d+)?(?! ?[ap]\.?m\b)"
_TIME = rf"(?:the (?=\S+(?: \w+)? mark))?(?:{CLOCK}|(?:minute|second) \d{{1,4}}|{DURATION})(?: mark| in$)?"
_OF_VIDEO = r" (?:of|into|through) (?:the|this|my) (?:video|clip|film|movie|recording|footage)"
_NO_COMPLEMENT = rf"(?={_OF_VIDEO}|,|$| (?:and|or|but|in|at|after|before|when|where|with|without|please|only)\b)"
_IN = r"(?:(?:with)?in |during |for |from )?(?:the )?"
_AT = r"(?:(?:right )?(?:at|in|near|towards?|around|close to) |^)the (?:very )?"
_PARTS = {"half": 2, "third": 3, "quarter": 4}


def _parse_seconds(text: str) -> float:
    if clock := regex.search(r"\d+(?::[\d.]+)+", text):
        return sum(float(part) * 60**power for power, part in enumerate(reversed(clock[0].split(":"))))
    text = regex.sub(r"^(minute|second) (\d+)$", r"\2 \1", text)
    lengths = regex.findall(rf"(?:(?<![\d.])({_AMOUNT})[ -]?|\b)({_UNIT})", text)
    return sum((_AMOUNTS.get(amount) or float(amount or 1)) * _UNIT_SECONDS[unit[0]] for amount, unit in lengths)


def _parse_range(start: str, end: str) -> TimeWindow:
    if regex.fullmatch(_AMOUNT, start):  # "between 10 and 20 seconds"
        start += " " + next(iter(regex.findall(_UNIT, end)), "seconds")
    first, last = sorted([_parse_seconds(start), _parse_seconds(end)])
    return TimeWindow(None, first, last)


def _parse_point(time: str) -> TimeWindow:
    seconds = _parse_seconds(time)
    return TimeWindow(None, max(seconds - POINT_RADIUS_SECONDS, 0), seconds + POINT_RADIUS_SECONDS)


def _parse_part(ordinal: str, part: str) -> TimeWindow:
    count = _PARTS[part]
    number = {"first": 1, "1st": 1, "second": 2, "2nd": 2}.get(ordinal, count)
    return _make_fraction((number - 1) / count, number / count)


def _make_fraction(start: float, end: float) -> TimeWindow:
    return TimeWindow(None, start, end, "fraction")


_RULES: list[tuple[str, Callable[..., TimeWindow]]] = [
    (rf"(?:between|from) ({_TIME}|{_AMOUNT}) ?(?:and|to|until|till|through|-|–) ?({_TIME})", _parse_range),
    (rf"({CLOCK}|{DURATION}|\d+) ?(?:to|-|–) ?({CLOCK}|{DURATION})", _parse_range),
    (
        rf"{_IN}(?:first|opening) ({DURATION}|(?:minute|hour|second){_NO_COMPLEMENT}|(?<=in the \w+ )minute)",
        lambda length: TimeWindow(None, 0, _parse_seconds(length)),
    ),
    (
        rf"{_IN}(?:last|final|closing) ({DURATION}|(?:minute|hour|second){_NO_COMPLEMENT}|(?<=in the \w+ )minute)",
        lambda length: TimeWindow(None, -_parse_seconds(length)),
    ),
    (
        rf"(?:after|since|past|later than|from|starting (?:at|from)) ({_TIME})(?: onwards?| on$)?",
        lambda time: TimeWindow(None, _parse_seconds(time)),
    ),
    (
        rf"(?:before|until|till|up (?:to|until)|earlier than|prior to|within|by) ({_TIME})",
        lambda time: TimeWindow(None, 0, _parse_seconds(time)),
    ),
    (rf"(?:(?:at|around|about|near|roughly|approximately) )+({_TIME})", _parse_point),
    (rf"(?:(?:about|around) )?(^{CLOCK}$|{DURATION}(?= in{_NO_COMPLEMENT}|{_OF_VIDEO}))(?: in\b)?", _parse_point),
    (rf"{_IN}(first|1st|second|2nd|last|latter|final) (half|third|quarter)(?! of (?!the|this))", _parse_part),
    (r"before (?:the )?half-?way(?: point| mark)?", lambda: _make_fraction(0, 0.5)),
    (r"(?:after|past) (?:the )?half-?way(?: point| mark)?", lambda: _make_fraction(0.5, 1)),
    (
        rf"(?:{_AT}(?:start|beginning)|early(?: on|(?= in the (?:video|clip)))){_NO_COMPLEMENT}",
        lambda: _make_fraction(0, END_FRACTION),
    ),
    (
        rf"(?:{_AT}end(?:ing)?|(?:just |right )?before the end|late(?= in the (?:video|clip))){_NO_COMPLEMENT}",
        lambda: _make_fraction(1 - END_FRACTION, 1),
    ),
    (
        rf"(?:in|around) the middle(?={_OF_VIDEO})|(?:about )?(?:half-?|mid)way(?:(?={_OF_VIDEO})| through$)",
        lambda: _make_fraction(END_FRACTION, 1 - END_FRACTION),
    ),
]
_NEGATION = (
    r"(?:not|never|except(?: for)?|excluding|outside(?: of)?|other than|ignor(?:e|ing)|skip(?:ping)?|apart from"
    r"|(?<=(?:thing|where|time) )but|after(?= the (?:first|opening))|before(?= the (?:last|final))) "
)
_PATTERNS = [
    (regex.compile(rf"({_NEGATION})?(?:{pattern})(?:{_OF_VIDEO})?(?![\w:])"), build) for pattern, build in _RULES
]


def match_window(text: str, position: int) -> tuple[TimeWindow, int] | None:
    """Return the window that the lower-case `text` names at `position`, with no operand, and its end position."""
    for pattern, build in _PATTERNS:
        if match := pattern.match(text, position):
            negation, *groups = match.groups()
            return replace(build(*groups), inverted=bool(negation)), match.end()
    return None
