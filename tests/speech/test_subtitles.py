import av
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.speech.fixtures import add_subtitle_tracks, make_transcript, write_srt
from vtg import InputError
from vtg.speech.matching import find_spoken
from vtg.speech.subtitle_text import extract_speech, read_subtitles
from vtg.speech.transcript import Transcript
from vtg.video.subtitle_formats import format_srt, parse_subtitles
from vtg.video.subtitles import Cue, read_subtitle_track

SRT = "1\n00:00:01,000 --> 00:00:03,500\nTom & Zoë\nare here.\n\n2\n00:01:04,000 --> 00:01:06,000\n42\n"
VTT = """WEBVTT - a title
Kind: captions

STYLE
::cue { color: red }

NOTE nobody says this

intro
00:01.000 --> 00:03.500 align:start position:0%
<v Anna>Tom &amp; <c>Zoë</c>
are&nbsp;here.

NOTE or this,
on two lines

second-cue
00:01:04.000 --> 00:01:06.000
42
"""
ASS = """[Script Info]
ScriptType: v4.00+

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:00:01.00,0:00:03.50,Default,,0,0,0,,{\\i1}Tom & Zoë{\\i0}\\Nare\\hhere.
Comment: 0,0:00:05.00,0:00:06.00,Default,,0,0,0,,check this
Dialogue: 0,0:00:05.00,0:00:06.00,Default,,0,0,0,,{\\p1}m 0 0 l 9 9
Dialogue: 0,0:01:04.00,0:01:06.00,Default,,0,0,0,,42
"""
FILES = {
    "plain": SRT.encode(),
    "windows": SRT.replace("\n", "\r\n").encode("utf-8-sig"),
    "doubled carriage returns": SRT.replace("\n", "\r\r\n").encode(),
    "windows-1252": SRT.encode("cp1252"),
    "utf-16": SRT.encode("utf-16"),
    "points and spaces": ("\n\n" + SRT.replace(",", ".").replace("\n", " \n")).encode(),
    "no blank lines": SRT.replace("\n\n", "\n").strip().encode(),
    "out of order": "\n\n".join(reversed(SRT.split("\n\n"))).encode(),
    "whole seconds": SRT.replace(",000", "").encode(),
    "microseconds": SRT.replace(",500", ",500000").encode(),
    "truncated": (SRT + "\n3\n00:01:07,000 --> 00:").encode(),
    "tags": SRT.replace("Tom", '{\\an8}<font color="red"><i>Tom</i></font>').encode(),
    "for the deaf": SRT.replace("Tom", "- ANNA: [door slams] ♪ Tom").replace("are", "(laughing) are").encode(),
    "webvtt": VTT.encode(),
    "old mac": VTT.replace("\n", "\r").encode(),
    "webvtt with commas": VTT.replace(".000", ",000").encode(),
    "blank lines in a cue": VTT.replace("<v", "\n<v").replace("are&", "\nare&").encode(),
    "padded": VTT.replace("\n\n", "\n\n    \n\n  \n").encode(),
    "ass": ASS.encode(),
    "ass events only": ASS[ASS.index("[Events]") :].encode(),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_file_as_people_save_it_gives_the_spoken_words(kind):
    assert extract_speech(parse_subtitles(FILES[kind]), 70) == [(1, 3.5, " Tom & Zoë are here."), (64, 66, " 42")]


@pytest.mark.parametrize(
    ("text", "encoding"), [("Порт откроется в пятницу.", "cp1251"), ("港口将在星期五开放，请带上外套。", "gbk")]
)
def test_legacy_encodings_are_decoded(text, encoding):
    assert parse_subtitles(f"1\n00:00:01,000 --> 00:00:02,000\n{text}\n".encode(encoding)) == [(1, 2, text)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "does not exist"),
        (b"", "no subtitles with times"),
        (b"Tom and Zoe are here.", "no subtitles with times"),
        (ASS.replace("0:00:01.00", "soon").encode(), "not valid ASS"),
        (SRT.replace("00:0", "10:0").encode(), "no spoken words before the video's end at 1:10.0"),
        (b"x" * 10_000_001, "too large"),
    ],
    ids=["missing", "empty", "prose", "bad time", "another clock", "huge"],
)
def test_an_unusable_file_is_refused_with_its_cause(tmp_path, talk, content, cause):
    if content is not None:
        (tmp_path / "a.srt").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_subtitles(talk, 70, tmp_path / "a.srt")


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        (["the agency (NASA) said"], "the agency (NASA) said"),
        (["the agency\n(NASA)."], "the agency (NASA)."),
        (["That is funny. (LAUGHS)", "(DOOR SLAMS) Hello"], "That is funny. Hello"),
        (["Ann Roe: This is the new", "bo: harbour wall."], "This is the new harbour wall."),
        (["Remember this: be there"], "Remember this: be there"),
        (["THE TRAIN LEAVES AT 10: BE THERE"], "THE TRAIN LEAVES AT 10: BE THERE"),
        (["open from 10:30 to 11:00"], "open from 10:30 to 11:00"),
        (["这是新的\nThis is the new", "围墙\nwall."], "这是新的 围墙 This is the new wall."),
        (["so today", "so today", "so today\nwe bake"], "so today we bake"),
        (["see", "see you", "see you soon"], "see you soon"),
        (["&#" + "9" * 5000 + "; fine"], "fine"),
    ],
)
def test_only_spoken_words_remain(cues, expected):
    assert make_transcript(*cues).text() == expected


@pytest.mark.parametrize(
    ("cues", "starts"),
    [
        ([(0, 2, "we bake"), (9, 11, "we bake")], [0, 0.75, 9, 9.75]),
        ([(1, 3, "<u>See</u> you"), (3, 4, "See you"), (4, 7, "See <u>you</u>")], [1, 4]),
        ([(4, 18, "on<00:00:04.400><c> a</c><00:05.000><c> Friday</c>"), (18, 19, "on a Friday")], [4, 4.4, 5]),
    ],
    ids=["repeated after a pause", "highlighted words", "inline timestamps"],
)
def test_words_get_their_own_times(cues, starts):
    transcript = Transcript.from_cues("subtitle file", extract_speech([Cue(*cue) for cue in cues], 20))
    assert transcript.spans[:, 0].tolist() == starts and transcript.spans.max() <= 11


@pytest.mark.parametrize("unit", ["(A", "[", "<a", "{\\", "-", ".", "9", "million ", "a:", "-\n", "\n\n1", "狗"])
def test_a_long_repetitive_cue_is_searched_in_linear_time(unit):
    """With quadratic clean-up or matching, each case would take minutes."""
    text = unit * (30_000 // len(unit))
    cues = parse_subtitles(f"1\n00:00:01,000 --> 00:00:02,000\n({text}x\nthe harbour\n".encode())
    transcript = Transcript.from_cues("subtitle file", extract_speech(cues, 9))
    assert find_spoken(transcript, "harbour", "quotation")[0].quote.match == "harbour"


def test_a_given_file_comes_first_and_then_the_track_in_the_spoken_language(tmp_path, talk):
    flags = av.stream.Disposition
    kinds = [("Signs", "eng", flags.forced), ("Hallo", "ger", flags.default), ("Hello", "eng", 0)]
    tracks = [(write_srt(tmp_path / f"{text}.srt", "...", text), *rest) for text, *rest in kinds]
    video = add_subtitle_tracks(talk, tmp_path / "a.mkv", *tracks)
    assert read_subtitle_track(video)[-1] == (pytest.approx(4, abs=0.1), pytest.approx(8, abs=0.1), "Hello")
    embedded, given = read_subtitles(video, 30), read_subtitles(video, 30, write_srt(tmp_path / "b.srt", "Goodbye"))
    assert (embedded.origin, given.origin, given.text()) == ("subtitle track", "subtitle file", "Goodbye")


def test_a_telemetry_track_is_not_speech(tmp_path, talk):
    readings = write_srt(tmp_path / "a.srt", *(f"F/2.8, ISO 100, H {height}.0m" for height in range(4)))
    assert read_subtitles(add_subtitle_tracks(talk, tmp_path / "a.mkv", (readings, "eng", 0)), 30) is None


def test_a_transcript_is_exported_with_a_cue_for_each_sentence():
    transcript = make_transcript("Good evening to you all. Let", "me begin.")
    assert transcript.to_srt() == (
        "1\n00:00:00,000 --> 00:00:03,450\nGood evening to you all.\n\n"
        "2\n00:00:03,450 --> 00:00:08,000\nLet me begin.\n\n"
    )


@given(st.lists(st.tuples(st.integers(0, 10**7), st.sampled_from(["Hello", "42", "NOTE this", "10:30 to 11:00"]))))
def test_written_srt_is_read_back(rows):
    cues = [Cue(start / 1000, (start + 500) / 1000, text) for start, text in rows]
    assert parse_subtitles(format_srt(cues).encode()) == cues


FRAGMENTS = ["00:01.000", "1:02:03,4", " --> ", "\n", "\n\n", "NOTE", "<00:02.000>", "<u>", "</u>", "a", " ", "1", "狗"]


@given(st.binary() | st.lists(st.sampled_from(FRAGMENTS)).map(lambda parts: "".join(parts).encode()))
def test_any_bytes_give_words_with_valid_times(data):
    cues = parse_subtitles(b"00:00.000 --> 00:09.000\n" + data)
    spans = Transcript.from_cues("subtitle file", extract_speech(cues, 5000)).spans
    assert (spans >= 0).all() and (spans < 4000).all()


@given(st.lists(st.tuples(st.floats(-5, 60), st.floats(0, 5), st.text("ab 1.,-/\n[]<>狗の。é")), max_size=5))
def test_any_cues_give_words_that_concatenate_to_their_text(rows):
    cues = extract_speech([Cue(start, start + length, text) for start, length, text in rows], 50)
    transcript = Transcript.from_cues("subtitle file", cues)
    assert transcript.text() == "".join(cue.text for cue in cues).strip()
    assert [word for sentence in transcript.sentences for word in sentence] == list(range(len(transcript.words)))
    assert (transcript.spans[:, 0] <= transcript.spans[:, 1]).all() and (transcript.spans >= 0).all()
