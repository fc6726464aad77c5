"""SRT, WebVTT and ASS text, read and written with pysubs2."""

import io
import re
import warnings
from collections.abc import Iterable, Sequence

import chardet
import pysubs2
from pysubs2.formats.subrip import SubripFormat

from vtg.video.subtitles import Cue, parse_timestamp, remove_ass_tags

_TIME = r"(?:\d{1,4}:){1,2}\d{1,2}(?:[.,:]\d{1,9})?"
# What pysubs2 would append to the preceding cue: WebVTT's comments and styles, the next cue's identifier,
# and a truncated line of times.
_METADATA = re.compile(
    r"(?<=\n\n)(?:NOTE|STYLE|REGION)(?: .*)?\n(?:(?!.*-->).+\n)*+"
    rf"|(?:(?<=\n\n)(?!.*-->).+\n|^\d+\n|(?<=\n\n)\d+\n++)(?={_TIME} ?-{{1,3}}>)"
    rf"|^{_TIME} ?-{{1,3}}>(?! ?{_TIME}).*\n",
    re.MULTILINE,
)
_ASS_EVENT = re.compile(r"^Dialogue: ?[\w=]+,", re.MULTILINE)
_ASS_DRAWING = re.compile(r"\\p[1-9]")


class _LenientFormat(SubripFormat):
    """SRT and WebVTT alike, with optional hours and any number of decimals. Only times beside an arrow count."""

    TIMESTAMP = re.compile(rf"^{_TIME}(?= ?-{{1,3}}>)|(?<=->) ?{_TIME}")

    @staticmethod
    def timestamp_to_ms(groups: Sequence[str]) -> int:
        return round(1000 * parse_timestamp(str(groups)))


def parse_subtitles(data: bytes) -> list[Cue]:
    """Return the cues in the contents of a subtitle file, with any HTML markup. Raises `ValueError` for invalid ASS."""
    encoding = chardet.detect(data, max_bytes=len(data) + 1, prefer_superset=True)["encoding"]
    text = re.sub("[\0\ufeff]", "", data.decode(encoding or "utf-8", "replace"))
    text = "".join(f"{' '.join(line.split())}\n" for line in text.splitlines())
    with warnings.catch_warnings(action="ignore"):  # about malformed styles and lines
        if _ASS_EVENT.search(text):
            events = pysubs2.SSAFile.from_string(text, "ass")
        else:
            events = pysubs2.SSAFile()
            _LenientFormat.from_file(events, io.StringIO(_METADATA.sub("", text)), "srt", keep_html_tags=True)
    return [
        Cue(event.start / 1000, event.end / 1000, remove_ass_tags(event.text))
        for event in events
        if not event.is_comment and not _ASS_DRAWING.search(event.text)
    ]


def format_srt(cues: Iterable[Cue]) -> str:
    """Return the contents of an SRT file with `cues`."""
    events = pysubs2.SSAFile()
    events.extend(pysubs2.SSAEvent(round(1000 * start), round(1000 * end), text) for start, end, text in cues)
    return events.to_string("srt", keep_ssa_tags=True)
