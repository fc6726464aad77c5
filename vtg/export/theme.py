"""The colours of the player and of the exports. The page's CSS variables are generated from these fields."""

from dataclasses import dataclass

OUTLINE_COLORS = ("#ffd45e", "#5ee7ff", "#ff9ad5", "#a6f57a")  # by a word's position among the non-minor words


@dataclass(frozen=True)
class Theme:
    ink: str
    muted: str
    panel: str
    well: str  # the background of a track
    accent: str
    on_accent: str
    other: str  # a compared model
    warning: str
    heat: tuple[str, ...]  # from a score of 0 to 1
    diverging: tuple[str, ...]  # from negative through zero to positive


LIGHT = Theme(
    ink="#151a2b",
    muted="#5d667c",
    panel="#fff",
    well="#f1f3f8",
    accent="#4f46e5",
    on_accent="#fff",
    other="#0b8578",
    warning="#8a4b00",
    heat=("#f1f3f8", "#fdeab8", "#fbc654", "#f29215", "#c8500a"),
    diverging=("#2166ac", "#92c5de", "#f1f3f8", "#f4a582", "#b2182b"),
)
DARK = Theme(
    ink="#edf0f7",
    muted="#9ba4ba",
    panel="#131929",
    well="#1c2337",
    accent="#8f8cfb",
    on_accent="#10122b",
    other="#3bd4bf",
    warning="#fcc96b",
    heat=("#1c2337", "#5c3a26", "#b9651a", "#f5a623", "#ffe08a"),
    diverging=("#6cb8ff", "#2b5a8c", "#1c2337", "#96402f", "#ff8f70"),
)
