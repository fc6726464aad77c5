"""Sanitizing user-supplied text for display."""

import regex

# Control characters would break an SVG or drive a terminal; bidirectional overrides would reorder adjacent text.
_UNPRINTABLE = regex.compile(r"[\s\p{Cc}\p{Cs}\p{Bidi_Control}\p{Noncharacter_Code_Point}]+")


def sanitize_text(text: str) -> str:
    """Return `text` as one line with no control characters."""
    return _UNPRINTABLE.sub(" ", text).strip()
