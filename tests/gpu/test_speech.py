import json

import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models

from vtg.speech import sentence_embeddings, whisper
from vtg.speech.pretrained import PretrainedModel
from vtg.speech.voice_activity import FRAME_SAMPLES, FRAME_SECONDS, AudioFrames

VOCABULARY = {"<pad>": 0} | {f"w{index}": index for index in range(1, 40)}


@pytest.fixture
def model_directory(tmp_path, monkeypatch):
    """Replaces the download of either speech model."""
    torch.manual_seed(0)
    Tokenizer(models.WordLevel(VOCABULARY, "<pad>")).save(str(tmp_path / "tokenizer.json"))
    monkeypatch.setattr(PretrainedModel, "download_files", lambda _: tmp_path)
    return tmp_path


def test_whisper_gives_the_same_tokens_as_on_the_cpu(cuda, model_directory, monkeypatch):
    monkeypatch.setattr(whisper, "supports_int8", lambda: False)
    monkeypatch.setattr(whisper, "MIN_LOG_PROBABILITY", -np.inf)
    config = transformers.WhisperConfig(vocab_size=50, pad_token_id=0, d_model=48, encoder_layers=1, decoder_layers=2)
    transformers.WhisperModel(config).save_pretrained(model_directory)
    transformers.WhisperFeatureExtractor().save_pretrained(model_directory)
    tokens = {"eos_token_id": 40, "decoder_start_token_id": 41, "no_timestamps_token_id": 42, "suppress_tokens": [0]}
    tokens |= {"lang_to_id": {"en": 43}, "task_to_id": {"transcribe": 44}, "alignment_heads": [[1, 0]]}
    (model_directory / "generation_config.json").write_text(json.dumps(tokens))
    samples = np.random.default_rng(0).normal(0, 0.1, (30, FRAME_SAMPLES)).astype(np.float32)
    window = AudioFrames(samples, np.arange(30) * FRAME_SECONDS, np.ones(30))
    actual, expected = (whisper.Whisper(device).transcribe([window] * 2) for device in (str(cuda), "cpu"))
    assert expected and [cue.text for cue in actual] == [cue.text for cue in expected]


def test_sentence_embeddings_agree_with_the_cpu(cuda, model_directory, monkeypatch):
    monkeypatch.setattr(sentence_embeddings, "_load_encoder", sentence_embeddings._load_encoder.__wrapped__)
    config = transformers.XLMRobertaConfig(vocab_size=40, hidden_size=48, num_hidden_layers=1, intermediate_size=48)
    transformers.XLMRobertaModel(config).save_pretrained(model_directory)
    actual, expected = (sentence_embeddings.embed_sentences(["w3", "w4"], device) for device in (str(cuda), "cpu"))
    np.testing.assert_allclose(actual, expected, atol=1e-3)
