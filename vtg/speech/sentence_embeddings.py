"""Multilingual sentence embeddings, whose cosine measures similarity of meaning."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer

from vtg.backbone.devices import lock_device
from vtg.speech.pretrained import LOAD_LOCK, SENTENCE_ENCODER

BATCH_SIZE = 16
MAX_TOKENS = 128


@torch.inference_mode()
def embed_sentences(texts: Sequence[str], device: str = "cpu") -> np.ndarray:
    """Return the `(N, D)` float32 embeddings of `texts`, of unit length."""
    with lock_device(torch.device(device)):
        with LOAD_LOCK:
            tokenizer, model = _load_encoder(device)
        embeddings = np.empty((len(texts), model.config.hidden_size), np.float32)
        order = np.argsort([len(text) for text in texts])  # sorted by length, a batch has little padding
        for start in range(0, len(texts), BATCH_SIZE):
            batch = order[start : start + BATCH_SIZE]
            encodings = tokenizer.encode_batch([texts[index] for index in batch])
            mask = torch.tensor([encoding.attention_mask for encoding in encodings], device=device)
            states = model(torch.tensor([encoding.ids for encoding in encodings], device=device), mask)
            embeddings[batch] = torch.nn.functional.normalize((states[0] * mask[..., None]).sum(1)).cpu()
    return embeddings


@cache
def _load_encoder(device: str) -> tuple[Tokenizer, Any]:
    tokenizer = Tokenizer.from_file(str(SENTENCE_ENCODER.download_files() / "tokenizer.json"))
    tokenizer.enable_truncation(MAX_TOKENS)
    tokenizer.enable_padding(pad_id=tokenizer.token_to_id("<pad>"))
    return tokenizer, SENTENCE_ENCODER.load_model(device)
