"""Selects installed fonts that cover a text, whatever its script."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache

import regex
from matplotlib.font_manager import FontEntry, findSystemFonts, fontManager
from matplotlib.ft2font import FT2Font

# The first three share their metrics, so an SVG keeps its layout on another machine. Matplotlib ships DejaVu.
PREFERRED_FAMILIES = ("Arial", "Liberation Sans", "Helvetica", "DejaVu Sans", "Noto Sans CJK SC")
LABEL_CHARACTERS = "Aa0%–…“”·"  # used by vtg's own labels

logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)  # it reports each font that has no bold face


@lru_cache
def select_families(text: str) -> tuple[list[str], str]:
    """Return the font families that cover `text`, in fallback order, and the characters that no font has."""
    missing = set(regex.findall(r"[^\s\p{Default_Ignorable_Code_Point}]", LABEL_CHARACTERS + text))
    families = []
    for entry in _iterate_fonts():
        with suppress(OSError, RuntimeError):  # removed since Matplotlib listed it
            font = FT2Font(entry.fname, face_index=entry.index)
            if covered := {character for character in missing if font.get_char_index(ord(character))}:
                families.append(entry.name)
                missing -= covered
        if not missing:
            break
    return families, "".join(sorted(missing))


def _iterate_fonts() -> Iterator[FontEntry]:
    """Yield the fonts that Matplotlib has cached. Scan the system only if the caller needs more."""
    yield from _list_regular_fonts()
    _register_new_fonts()
    yield from _list_regular_fonts()


def _list_regular_fonts() -> list[FontEntry]:
    """Return one regular face of each family: the preferred families first, then the other sans-serif ones."""
    regular = {font.name: font for font in fontManager.ttflist if (font.style, font.weight) == ("normal", 400)}
    others = [name for name in regular if "LastResort" not in name.replace(" ", "")]  # it has only placeholders
    names = [*PREFERRED_FAMILIES, *sorted(others, key=lambda name: ("Sans" not in name, name))]
    return [regular[name] for name in names if name in regular]


@cache
def _register_new_fonts() -> None:
    """Add the fonts that were installed after Matplotlib built its cache, which it never refreshes."""
    for path in sorted(set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}):
        with suppress(OSError, RuntimeError):  # such as a font of colour bitmaps
            fontManager.addfont(path)
