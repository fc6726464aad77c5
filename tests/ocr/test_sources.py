import functools

import pytest

from tests.index.conftest import cache, config  # noqa: F401
from tests.speech.conftest import talk  # noqa: F401
from tests.speech.fixtures import write_srt
from tests.speech.test_transcription import ScriptedWhisper
from vtg.index import sources as sources_module
from vtg.index.sources import VideoSources
from vtg.ocr import reader
from vtg.speech import transcription


@pytest.fixture
def open_sources(request):
    encoder_config, index_cache = request.getfixturevalue("config"), request.getfixturevalue("cache")
    return lambda path, **options: VideoSources(path, encoder_config, index_cache, **options)


@pytest.mark.parametrize("source", ["speech", "ocr"])
def test_only_a_complete_source_is_cached_and_the_cache_does_not_change_its_cost(
    source, open_sources, screen_recording, request, monkeypatch
):
    path = request.getfixturevalue("talk") if source == "speech" else screen_recording
    monkeypatch.setattr(transcription, "load_whisper", lambda _: ScriptedWhisper(lambda start, end: (start, end)))
    monkeypatch.setattr(reader, "INTERVAL_SECONDS", 4)
    monkeypatch.setattr(sources_module, "MAX_CHEAP_CPU_SECONDS", 5)
    monkeypatch.setattr(reader, "OcrEngine", functools.cache(reader.OcrEngine))
    steps = open_sources(path).read(source)
    assert not next(steps).complete
    steps.close()
    *partial, complete = open_sources(path).read(source)
    assert partial and len(complete.spans) and open_sources(path).probe_content(source)

    for module, name in ((reader, "OcrEngine"), (transcription, "read_mono_audio")):
        monkeypatch.setattr(module, name, lambda *_: pytest.fail("the video was read again"))
    [cached] = open_sources(path).read(source)
    assert (cached.spans == complete.spans).all() and open_sources(path).probe_content(source)
    assert not open_sources(path).is_cheap(source)


def test_speech_is_cheap_with_subtitles_with_a_gpu_or_without_audio(open_sources, screen_recording, request, tmp_path):
    path = request.getfixturevalue("talk")
    subtitled, silent = (
        open_sources(path, subtitles=write_srt(tmp_path / "a.srt", "Hi")),
        open_sources(screen_recording),
    )
    assert not open_sources(path).is_cheap("speech") and open_sources(path, device="cuda").is_cheap("speech")
    assert not open_sources(path, device="cuda").is_cheap("ocr") and silent.is_cheap("ocr")
    assert subtitled.is_cheap("speech") and subtitled.probe_content("speech")
    assert silent.is_cheap("speech") and not silent.probe_content("speech") and not silent.has_audio
    assert [step.origin for each in (subtitled, silent) for step in each.read("speech")] == [
        "subtitle file",
        "no sound",
    ]
