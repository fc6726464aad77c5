from fractions import Fraction
from xml.etree import ElementTree

import av
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vtg import InputError, export
from vtg.export.timecode import FrameRate

NTSC = Fraction(30000, 1001)
DROP_FRAME = FrameRate(30, is_ntsc=True, is_drop_frame=True)


def write_source(path, rate, timecode=None, *, has_audio=False):
    """Write 4 s of blank frames."""
    with av.open(path, "w") as output:
        if timecode:
            output.metadata["timecode"] = timecode
        video = output.add_stream("libx264", rate, {"preset": "ultrafast"}, width=32, height=16)
        audio = output.add_stream("aac", 8000, layout="stereo") if has_audio else None
        frame = av.VideoFrame(32, 16, "yuv420p")
        for frame.pts in range(round(4 * rate)):
            output.mux(video.encode(frame))
        output.mux(video.encode(None))
        if audio:
            samples = av.AudioFrame("fltp", "stereo", 1024)
            samples.sample_rate = 8000
            for plane in samples.planes:
                plane.update(bytes(plane.buffer_size))
            output.mux(audio.encode(samples) + audio.encode(None))
    return path


@pytest.mark.parametrize(
    ("rate", "frame_index", "timecode"),
    [
        (FrameRate(25), 90_000, "01:00:00:00"),
        (FrameRate(30, is_ntsc=True), 1800, "00:01:00:00"),
        (DROP_FRAME, 1799, "00:00:59;29"),
        (DROP_FRAME, 1800, "00:01:00;02"),
        (DROP_FRAME, 17_982, "00:10:00;00"),
        (DROP_FRAME, 107_892, "01:00:00;00"),
        (FrameRate(60, is_ntsc=True, is_drop_frame=True), 3600, "00:01:00;04"),
    ],
)
def test_timecodes_follow_smpte(rate, frame_index, timecode):
    assert (rate.format_timecode(frame_index), rate.parse_timecode(timecode)) == (timecode, frame_index)


@given(st.sampled_from([FrameRate(24), DROP_FRAME, FrameRate(120, True, True)]), st.integers(0, 2_000_000))
def test_parsing_inverts_formatting(rate, frame_index):
    assert rate.parse_timecode(rate.format_timecode(frame_index)) == frame_index


@pytest.mark.parametrize(
    ("name", "rate", "timecode", "expected_timecodes"),
    [
        ("a.mov", NTSC, "10:00:58;00", "10:00:58;15 10:01:00;17 01:00:00;00 01:00:02;00"),
        ("a.mp4", NTSC, "10:00:58:00", "10:00:58:15 10:01:00:15 01:00:00:00 01:00:02:00"),
        ("a.mkv", Fraction(24000, 1001), "02:00:00:00", "02:00:00:12 02:00:02:12 01:00:00:00 01:00:02:00"),
        ("a.mp4", 50, None, "00:00:00:25 00:00:02:25 01:00:00:00 01:00:02:00"),
    ],
)
def test_an_edl_uses_the_files_own_rate_and_start_timecode(tmp_path, name, rate, timecode, expected_timecodes):
    source = write_source(tmp_path / name, rate, timecode)
    export.write_timeline([export.Clip(source, 1, 2, "a dog\n002 runs")], tmp_path / "cut.edl", handles=0.5)
    assert (tmp_path / "cut.edl").read_text().splitlines() == [
        "TITLE: vtg",
        "FCM: DROP FRAME" if ";" in expected_timecodes else "FCM: NON-DROP FRAME",
        "",
        f"001  AX       V     C        {expected_timecodes}",
        f"* FROM CLIP NAME: {name}",
        f"* FROM CLIP: {source.resolve()}",
        "* COMMENT: a dog 002 runs",
    ]


def test_xml_conforms_mixed_rates_and_keeps_each_files_own(tmp_path, caplog):
    pal = write_source(tmp_path / "a & b.mov", 25, "01:00:00:00", has_audio=True)
    ntsc = write_source(tmp_path / "c.mov", NTSC, "00:10:00;00")
    clips = [export.Clip(pal, 0.2, 1, "<b>"), export.Clip(ntsc, 3, 9), export.Clip(pal, 2, 3)]
    export.write_timeline(clips, tmp_path / "cut.xml")
    sequence = ElementTree.parse(tmp_path / "cut.xml").find("sequence")
    items = sequence.findall("media/video/track/clipitem")
    assert [[int(item.findtext(tag)) for tag in ("start", "end", "in", "out")] for item in items] == [
        [0, 24, 6, 30],
        [24, 54, 90, 120],
        [54, 84, 60, 90],
    ]
    tags = ("pathurl", "rate/timebase", "rate/ntsc", "timecode/frame", "timecode/displayformat")
    assert [[item.findtext(f"file/{tag}") for tag in tags] for item in items[:2]] == [
        [pal.resolve().as_uri(), "25", "FALSE", "90000", "NDF"],
        [ntsc.resolve().as_uri(), "30", "TRUE", "17982", "DF"],
    ]
    assert items[2].find("file").attrib == items[0].find("file").attrib
    assert items[0].findtext("comments/mastercomment1") == "<b>"
    assert [len(track) for track in sequence.findall("media/audio/track")] == [2, 2] and not caplog.records
    export.write_timeline(clips, tmp_path / "cut.edl")
    assert "different frame rates" in caplog.text


@pytest.mark.parametrize("name", ["cut.edl", "cut.xml"])
def test_the_timeline_of_an_upload_holds_its_name_and_no_path(tmp_path, name):
    source = write_source(tmp_path / "stored.mp4", 5)
    export.write_timeline([export.Clip(source, 1, 2, file_name="my  día\n.mp4")], tmp_path / name)
    text = (tmp_path / name).read_text(encoding="utf-8")
    assert "my  día?.mp4" in text and "stored" not in text and tmp_path.name not in text


@pytest.mark.parametrize(
    ("spans", "name", "message"),
    [
        ([(5, 6)], "a.xml", "nothing from 5 s"),
        ([(0, 1)], "a.otio", r"\.edl or \.xml"),
        ([(0, 1), (2, 3)] * 500, "a.edl", "999"),
    ],
)
def test_an_impossible_timeline_is_refused(tmp_path, spans, name, message):
    source = write_source(tmp_path / "in.mp4", 5)
    with pytest.raises(InputError, match=message):
        export.write_timeline([export.Clip(source, *span) for span in spans], tmp_path / name)
    assert list(tmp_path.iterdir()) == [source]
