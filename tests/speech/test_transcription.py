import pickle
import re

import numpy as np
import pytest
import torch
import transformers

import vtg
from tests.speech.fixtures import MUSIC, SCRIPT, VOICE, make_silence, write_video
from vtg.speech import pretrained, transcription, voice_activity, whisper
from vtg.speech.alignment import STEP_SECONDS, align_tokens
from vtg.speech.transcript import Transcript
from vtg.speech.transcription import probe_voice, transcribe_audio
from vtg.speech.voice_activity import FRAME_SAMPLES, FRAME_SECONDS, SAMPLE_RATE, SileroDetector, detect_voice
from vtg.video.subtitles import Cue


def list_words(text):
    return re.findall(r"\w+", text.lower())


@pytest.mark.slow
def test_speech_is_transcribed_at_its_time_and_survives_storage(talk):
    thread_count = torch.get_num_threads()
    *_, transcript = transcribe_audio(talk, 32)
    assert (transcript.origin, list_words(transcript.text()), transcript.notes) == ("sound", list_words(SCRIPT), ())
    assert transcript.spans[transcript.sentence_starts, 0] == pytest.approx([20, 22.9, 26], abs=0.6)
    assert torch.get_num_threads() == thread_count
    arrays = {name: np.asarray(value) for name, value in transcript.to_arrays().items()}
    for copy in (Transcript.from_arrays(arrays), pickle.loads(pickle.dumps(transcript))):
        assert (copy.words, copy.origin, copy.complete) == (transcript.words, "sound", True)
        assert (copy.spans == transcript.spans).all()


@pytest.mark.slow
def test_a_long_recording_is_yielded_in_steps_with_its_embeddings(tmp_path, monkeypatch):
    monkeypatch.setattr(voice_activity, "MIN_WINDOW_FRAMES", int(4 / FRAME_SECONDS))
    monkeypatch.setattr(voice_activity, "WINDOW_FRAMES", int(7 / FRAME_SECONDS))
    monkeypatch.setattr(transcription, "MIN_PRECOMPUTED_SECONDS", 5)
    first = next(transcribe_audio(write_video(tmp_path / "a.mp4", VOICE), 9))
    assert 0 < first.progress < 1 and list_words(first.text())[:12] == list_words(SCRIPT)[:12]
    assert len(first.vectors) == len(first.sentences)


def test_music_noise_and_silence_give_no_words_and_load_no_model(tmp_path, talk, monkeypatch):
    monkeypatch.setattr(transcription, "load_whisper", lambda _: pytest.fail("Whisper was loaded"))
    noise = np.random.default_rng(0).normal(0, 0.1, 5 * SAMPLE_RATE)
    path = write_video(tmp_path / "a.mp4", MUSIC, make_silence(5), noise)
    *_, transcript = transcribe_audio(path, 29)
    assert (transcript.origin, transcript.words, transcript.complete) == ("sound", (), True)
    assert (probe_voice(path, 29), probe_voice(talk, 32)) == (False, True)


def test_the_detector_keeps_its_state_between_blocks():
    frames = VOICE[: 200 * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES)
    detector = SileroDetector()
    in_parts = np.concatenate([detector.classify_frames(part) for part in np.split(frames, [37])])
    assert in_parts == pytest.approx(SileroDetector().classify_frames(frames), abs=1e-4)
    assert in_parts.mean() > 0.7


def test_windows_contain_every_voiced_frame_once_and_little_else():
    audio = np.concatenate([VOICE, make_silence(12)] * 4).astype(np.float32)
    steps = list(voice_activity.collect_windows(np.array_split(audio, 150)))
    windows, progress = [window for batch, _ in steps for window in batch], [seconds for _, seconds in steps]
    times = np.concatenate([window.times for window in windows])
    assert max(map(len, windows)) <= voice_activity.WINDOW_FRAMES
    assert len(windows) == 2 and (np.diff(times) > 0).all() and progress == sorted(progress)
    kept = np.concatenate([window.samples.ravel() for window in windows])
    assert np.square(kept).sum() > 0.999 * np.square(audio).sum() and len(kept) < 4 * (len(VOICE) + SAMPLE_RATE)


class ScriptedWhisper(whisper.Whisper):
    """Returns a token for each half second of a window, in the interval that `select_interval(start, end)` gives."""

    def __init__(self, select_interval):
        self.select_interval = select_interval

    def _transcribe_batch(self, windows):
        intervals = [self.select_interval(*window.times[[0, -1]]) for window in windows]
        return [[Cue(time, time + 0.5, " word") for time in np.arange(*interval, 0.5)] for interval in intervals]


@pytest.mark.parametrize(
    "select_interval",
    [
        lambda start, end: (start, min(start + 4, end)),
        lambda start, end: (5.7 if start < 1 and end > 7 else start, end),
        lambda start, end: (start, end if end - start < 7.5 else start),
    ],
    ids=["stops early", "skips the first language", "fails on the whole window"],
)
def test_speech_that_got_no_words_is_transcribed_again(select_interval):
    [window] = detect_voice([VOICE])
    starts = [cue.start for cue in ScriptedWhisper(select_interval).transcribe([window])]
    assert starts == sorted(starts) and np.diff([0, *starts, window.times[-1]]).max() < whisper.MIN_RETRY_SECONDS


def test_unintelligible_speech_gets_a_note(talk, monkeypatch):
    model = ScriptedWhisper(lambda start, end: (start, start))
    monkeypatch.setattr(transcription, "load_whisper", lambda _: model)
    *_, transcript = transcribe_audio(talk, 32)
    assert not transcript.words
    assert re.fullmatch(r"Some speech could not be understood.*: 0:(19|20).* to 0:2[89]\.\d\.", transcript.notes[0])


def test_the_cached_decoder_agrees_with_transformers():
    torch.manual_seed(0)
    config = transformers.WhisperConfig(d_model=48, encoder_layers=1, decoder_layers=2, init_std=0.3)
    decoder, tokens = transformers.WhisperModel(config).eval().decoder, torch.tensor([[5, 6, 7, 8], [5, 9, 7, 3]])
    with torch.inference_mode():
        states = torch.randn(2, 50, 48)
        cached = whisper._CachedDecoder(decoder, states)
        actual = torch.stack([cached.decode_step(column) for column in tokens.T], 1)
        torch.testing.assert_close(actual, decoder(tokens, encoder_hidden_states=states)[0], atol=1e-3, rtol=1e-3)


def test_a_repetition_loop_is_cut_after_one_period():
    hypothesis = whisper._Hypothesis(max_tokens=400)
    for token in [1, 2, 3, *[7, 8, 9] * 50]:
        if not hypothesis.done:
            hypothesis.append_token(token, 0.0)
    assert hypothesis.tokens == [1, 2, 3, 7, 8, 9]


def test_tokens_start_where_attention_was_planted():
    starts = [0, 20, 35, 80]
    planted = np.searchsorted(starts, np.arange(100), "right") - 1 == np.arange(4)[:, None]
    attention = planted + np.random.default_rng(0).random((3, 4, 100)) / 2
    assert align_tokens(attention) / STEP_SECONDS == pytest.approx(starts, abs=1.01)


def test_a_model_that_cannot_be_downloaded_gives_the_command(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(vtg.InputError, match=r"`hf download openai/whisper-base config.json .* --revision e379\w+`"):
        pretrained.WHISPER.load_model("cpu")
