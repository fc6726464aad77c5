"""The spoken words in subtitles, without markup, speaker labels, sound descriptions and repeated lines."""

import html
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import regex

from vtg.common.intervals import format_time
from vtg.common.text import sanitize_text
from vtg.errors import DataError
from vtg.speech.transcript import PAUSE_SECONDS, Transcript, is_sentence_end
from vtg.video.subtitles import Cue, parse_timestamp, read_subtitle_file, read_subtitle_track

MAX_REPEAT_GAP_SECONDS = 0.1
MAX_REPEATED_LINES = 4
MAX_TIMED_WORD_SECONDS = 1  # a caption stays on screen during the pause after its last word
MAX_BILINGUAL_GROUP_CUES = 6

# Each repetition is bounded, so that cleaning takes linear time on any text.
_MARKUP = regex.compile(r"</?[a-zA-Z][^<>]{0,200}>|&#[xX]?[0-9a-fA-F]{9}[0-9a-fA-F]*+;?")
_HIGHLIGHT_END = regex.compile(r"</(?:u|b|font|c)>", regex.IGNORECASE)
_WORD_TIME = regex.compile(r"<((?:\d{1,3}:)?\d\d:\d\d\.\d{3})>")
_SOUND = regex.compile(
    r"(?<=\p{L}\s)\(\p{Lu}{2,10}\)(*SKIP)(*FAIL)|\(\p{Lu}{2,10}\)(?=,| \p{Ll})(*SKIP)(*FAIL)"  # "agency (NASA) said"
    r"|\[[^\[\]]{0,200}\]|(?<=^[-\s]{0,4})\([^()]{0,200}\)|\((?=\p{Lu})[^()\p{Ll}]{1,200}\)|[♪♫]",
    regex.MULTILINE,
)
_DASH = regex.compile(r"^[-–—>]{1,3} ?")
_LABEL = regex.compile(r"(\p{L}[^\s:：,!?]{0,30}(?: [^\s:：,!?]{1,30}){0,3})(?:: |：|:$)")
_NON_LATIN = regex.compile(r"[\p{L}--\p{Latin}]", regex.V1)


def read_subtitles(path: Path, duration: float, subtitles: Path | None = None) -> Transcript | None:
    """Return the transcript in the file `subtitles`, else in the video's own subtitle track, else None."""
    cues = extract_speech(read_subtitle_file(subtitles) if subtitles else read_subtitle_track(path), duration)
    if subtitles and not cues:
        raise DataError(
            f"{subtitles.name} has no spoken words before the video's end at {format_time(duration)}. "
            "Check that it belongs to this video, and that its times count from the video's start."
        )
    return Transcript.from_cues("subtitle file" if subtitles else "subtitle track", cues) if cues else None


def extract_speech(cues: Iterable[Cue], duration: float) -> list[Cue]:
    """Return the words of `cues` once each, in order and within `duration`. Each text starts with a space."""
    cues = list(_split_highlights(sorted(cues, key=lambda cue: cue.start)))
    cue_lines = [_clean_lines(cue.text) for cue in cues]
    speakers = _find_speakers(cue_lines)
    speech: list[Cue] = []
    previous_lines: list[str] = []
    previous_end = 0.0
    for (start, end, _), lines in zip(cues, cue_lines, strict=True):
        lines = [line for raw in lines if regex.search(r"\w", line := _remove_speaker(raw, speakers))]
        new_lines = _remove_repeats(lines, previous_lines) if start - previous_end <= MAX_REPEAT_GAP_SECONDS else lines
        previous_lines, previous_end = [_WORD_TIME.sub("", line) for line in lines[-MAX_REPEATED_LINES:]], end
        if end >= 0 and start < duration:
            speech += [Cue(max(start, 0), max(end, start), f" {line}") for line in new_lines]
    return [piece for cue in _join_lines(speech) for piece in _split_timed_words(cue)]


def _split_highlights(cues: list[Cue]) -> Iterator[Cue]:
    """Where a sentence is repeated with one word after another highlighted, keep only each cue's new words."""
    for text, group in groupby(cues, lambda cue: _MARKUP.sub("", cue.text)):
        repeats = list(group)
        highlighted = [(cue, match.start()) for cue in repeats if (match := _HIGHLIGHT_END.search(cue.text))]
        stops = [len(_MARKUP.sub("", cue.text[:offset])) for cue, offset in highlighted]
        if len(set(stops)) < 2 or stops != sorted(stops):
            yield from repeats
            continue
        for (cue, _), start, stop in zip(highlighted, [0, *stops], [*stops[:-1], len(text)], strict=False):
            yield cue._replace(text=text[start:stop])


def _clean_lines(text: str) -> list[str]:
    text = _SOUND.sub(" ", html.unescape(_MARKUP.sub("", text)))
    return [_DASH.sub("", sanitize_text(line)) for line in text.splitlines()]


def _find_speakers(cue_lines: list[list[str]]) -> set[str]:
    """Return the labels before a colon that name a speaker, as in "ANNA: Hello" or a meeting's "Ann Roe: Hello"."""
    matches = [match for lines in cue_lines for line in lines if (match := _LABEL.match(line))]
    counts = Counter(match[1] for match in matches)
    is_convention = len(matches) >= max(2, len(cue_lines) / 2)
    return {
        match[1]
        for match in matches
        if is_convention
        or (counts[match[1]] > 1 and (match[1].istitle() or match[1].isupper()))
        or (match[1].isupper() and (not match.string.isupper() or " " not in match[1]))
    }


def _remove_speaker(line: str, speakers: set[str]) -> str:
    match = _LABEL.match(line)
    return line[match.end() :].strip() if match and match[1] in speakers else line


def _remove_repeats(lines: list[str], previous_lines: list[str]) -> list[str]:
    """Remove the text at the start of `lines` that ends `previous_lines`, as automatic captions scroll or grow."""
    text = "\n".join(lines)
    for start in range(len(previous_lines)):
        repeated = "\n".join(previous_lines[start:])
        if text.startswith(repeated) and not text[len(repeated) :][:1].strip():
            return text.removeprefix(repeated).strip().splitlines()
    return lines


def _join_lines(lines: list[Cue]) -> Iterator[Cue]:
    """Join the lines of each cue. Bilingual subtitles give each sentence in one script and then in the other."""

    def is_latin(cue: Cue) -> bool:
        return not _NON_LATIN.search(cue.text)

    cues = [list(group) for _, group in groupby(lines, lambda line: line[:2])]
    if sum(len(set(map(is_latin, cue))) == 2 for cue in cues) > len(cues) / 2:
        lines, sentence = [], list[list[Cue]]()
        for cue, following in zip(cues, [*cues[1:], None], strict=True):
            sentence.append(cue)
            is_paused = not following or following[0].start - cue[0].end >= PAUSE_SECONDS
            if (
                is_paused
                or len(sentence) == MAX_BILINGUAL_GROUP_CUES
                or any(is_sentence_end(line.text) for line in cue)
            ):
                lines += sorted((line for each in sentence for line in each), key=is_latin)
                sentence = []
        groups = groupby(lines, lambda line: (line.start, line.end, is_latin(line)))
        cues = [list(group) for _, group in groups]
    return (cue[0]._replace(text="".join(line.text for line in cue)) for cue in cues)


def _split_timed_words(cue: Cue) -> list[Cue]:
    """Split `cue` at WebVTT's inline timestamps, which give the start of the words that follow them."""
    parts = _WORD_TIME.split(cue.text)
    if len(parts) == 1:
        return [cue]
    starts = [cue.start, *(min(max(parse_timestamp(part), cue.start), cue.end) for part in parts[1::2])]
    return [
        Cue(start, max(start, min(end, start + MAX_TIMED_WORD_SECONDS * len(text.split()))), text)
        for start, end, text in zip(starts, [*starts[1:], cue.end], parts[::2], strict=True)
        if text
    ]
