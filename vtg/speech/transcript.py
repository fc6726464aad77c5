"""Words with timestamps, grouped into sentences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import regex

from vtg.video.subtitles import Cue

if TYPE_CHECKING:
    from vtg.speech.matching import TranscriptSearch

PAUSE_SECONDS = 2  # ends a sentence that has no full stop
MIN_SENTENCE_WORDS, MAX_SENTENCE_WORDS = 4, 40
DECIMALS = 2

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# Each repetition is bounded, so that the patterns that are applied to a word take linear time on any text.
_WORD = regex.compile(
    rf" ?(?:[{_UNSPACED}][\p{{M}}\p{{P}}]{{0,64}}"
    rf"|[^ {_UNSPACED}]{{1,64}}?(?:[-/–—]{{1,3}}(?=\p{{L}})|(?=[ {_UNSPACED}]|$))|[^ {_UNSPACED}]{{64}})"
)
_SENTENCE_END = regex.compile(r"(?<!\b(?:Mr|Mrs|Ms|Dr|St))\p{Sentence_Terminal}\p{P}{0,3}$")

Origin = Literal["subtitle file", "subtitle track", "sound", "no sound"]


def tokenize_text(text: str) -> list[str]:
    """Return words that concatenate to `text`, each with its leading space and its punctuation.

    In a script without spaces, each character is a word.
    """
    return _WORD.findall(text)


@lru_cache(1 << 16)
def is_sentence_end(word: str) -> bool:
    return bool(_SENTENCE_END.search(word))


@dataclass(frozen=True, eq=False)
class Transcript:
    """The speech index of a video."""

    origin: Origin
    words: tuple[str, ...]  # as `tokenize_text` returns them
    spans: np.ndarray  # (N, 2) each word's start and end in seconds
    sentence_starts: np.ndarray  # (S,) indices into `words`
    vectors: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # (S, D) embeddings, if precomputed
    recipe: str = ""  # identifies the models and the version that made it
    progress: float = 1.0  # the fraction of the video that it covers
    notes: tuple[str, ...] = ()  # for `Result.notes`: the audio that is missing from it

    @classmethod
    def from_cues(cls, origin: Origin, cues: Sequence[Cue], **other_fields: Any) -> "Transcript":
        """Concatenate the texts of `cues`, and divide each cue's duration evenly among its characters."""
        text = regex.sub(r"\s", " ", "".join(cue.text for cue in cues))
        offsets = np.array([match.span() for match in _WORD.finditer(text)], int).reshape(-1, 2)
        words = tuple(text[start:stop] for start, stop in offsets.tolist())
        starts, ends, lengths = np.array([(cue.start, cue.end, len(cue.text)) for cue in cues]).reshape(-1, 3).T
        stops = lengths.cumsum()
        owners = np.searchsorted(stops, offsets - [0, 1], "right")  # the cues of each word's first and last character
        spans = (ends[owners] - (ends - starts)[owners] * (stops[owners] - offsets) / lengths[owners]).round(DECIMALS)
        return cls(origin, words, spans, _find_sentence_starts(words, spans), **other_fields)

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), tuple(getattr(self, each.name) for each in fields(self))

    @property
    def complete(self) -> bool:
        return self.progress == 1

    @cached_property
    def sentences(self) -> list[range]:
        """Each sentence's indices into `words`."""
        return [range(*bounds) for bounds in pairwise([*self.sentence_starts.tolist(), len(self.words)])]

    @cached_property
    def search(self) -> "TranscriptSearch":
        """The search structure for `words`, built on first use."""
        from vtg.speech.matching import TranscriptSearch  # loading an index does not pay for this import

        return TranscriptSearch(self)

    def get_sentence_index(self, word_index: int) -> int:
        return int(np.searchsorted(self.sentence_starts, word_index, "right")) - 1

    def text(self, words: range | None = None) -> str:
        """Return the text of the given range of word indices, or of the whole transcript."""
        return "".join(self.words if words is None else self.words[words.start : words.stop]).strip()

    def to_cues(self) -> list[Cue]:
        """Return one cue for each sentence."""
        spans = (self.spans[words.start : words.stop] for words in self.sentences)
        texts = map(self.text, self.sentences)
        return [Cue(float(span.min()), float(span.max()), text) for span, text in zip(spans, texts, strict=True)]

    def to_srt(self) -> str:
        """Return the contents of an SRT file with one cue for each sentence."""
        from vtg.video.subtitle_formats import format_srt  # loading an index does not pay for this import

        return format_srt(self.to_cues())

    def to_arrays(self) -> dict[str, Any]:
        """Return arrays for `numpy.savez`, none of which needs pickling."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        encoded_words = np.frombuffer("\n".join(self.words).encode(), np.uint8)
        return values | {"words": encoded_words, "notes": np.array(self.notes, str)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Transcript":
        """Invert `to_arrays`."""
        values: dict[str, Any] = {name: array if array.ndim else array.item() for name, array in arrays.items()}
        values["words"] = tuple(filter(None, arrays["words"].tobytes().decode().split("\n")))
        values["notes"] = tuple(map(str, values.get("notes", ())))
        return cls(**values)


def _find_sentence_starts(words: Sequence[str], spans: np.ndarray) -> np.ndarray:
    starts = [0] if words else []
    gaps = np.abs(spans[1:, 0] - spans[:-1, 1])  # time runs backwards where bilingual subtitles change language
    for index, gap in enumerate(gaps.tolist(), start=1):
        length = index - starts[-1]
        is_terminated = length >= MIN_SENTENCE_WORDS and is_sentence_end(words[index - 1])
        if is_terminated or gap >= PAUSE_SECONDS or length >= MAX_SENTENCE_WORDS:
            starts.append(index)
    return np.array(starts, int)
