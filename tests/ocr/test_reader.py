import pickle
import sys
from collections import Counter

import pytest

from tests.ocr.conftest import LINES
from tests.videos import encode
from vtg.ocr.engine import OcrEngine
from vtg.ocr.reader import probe_text, read_screen_text
from vtg.ocr.screen_text import ScreenText


@pytest.fixture(scope="module")
def reading(screen_recording):
    """The steps of reading the screen recording, and the number of calls to each of the engine's methods."""
    call_counts = Counter()

    def count_calls(method):
        return lambda *arguments: call_counts.update([method.__name__]) or method(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        for method in (OcrEngine.detect_lines, OcrEngine.recognize_line):
            patch.setattr(OcrEngine, method.__name__, count_calls(method))
        return list(read_screen_text(screen_recording, 8)), call_counts


def test_each_line_is_read_with_its_interval_and_box(reading):
    (*partial, screen_text), _ = reading
    order = screen_text.boxes[:, 1].round(1) + screen_text.spans[:, 0] / 1000
    rows = [
        (screen_text.lines[index], *screen_text.spans[index], screen_text.boxes[index]) for index in order.argsort()
    ]
    for (*actual, box), (*expected, top) in zip(rows, sorted(LINES, key=lambda line: line[3]), strict=True):
        assert actual == expected
        assert box[:2] * (480, 272) == pytest.approx((40, top), abs=10)
    assert [step.progress for step in partial] == sorted({step.progress for step in partial})
    assert screen_text.complete and not partial[-1].complete
    assert (screen_text.count_characters(2), screen_text.count_characters(7)) == (42, 16)


def test_an_unchanged_frame_is_skipped_and_a_moved_line_is_not_recognized_again(reading):
    assert reading[1] == {"detect_lines": 5, "recognize_line": 4}


def test_openvino_is_loaded_without_its_telemetry(reading):
    assert "openvino" in sys.modules
    assert not [name for name, module in sys.modules.items() if name.startswith("openvino_telemetry") and module]


def test_screen_text_survives_storage(reading):
    screen_text = reading[0][-1]
    for copy in (ScreenText.from_arrays(screen_text.to_arrays()), pickle.loads(pickle.dumps(screen_text))):
        assert copy.lines == screen_text.lines and (copy.boxes == screen_text.boxes).all() and copy.complete


def test_the_probe_tells_text_from_none(screen_recording, tmp_path, monkeypatch):
    monkeypatch.setattr("vtg.ocr.reader.PROBE_FRAME_COUNT", 3)
    assert probe_text(screen_recording, 8)
    assert not probe_text(encode(tmp_path / "a.mp4"), 12)
