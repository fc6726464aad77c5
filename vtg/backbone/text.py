"""The text encoder, which maps sentences and single words to unit vectors."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from vtg.backbone.devices import get_dtype, lock_device
from vtg.backbone.int8 import INT8_VERSION
from vtg.backbone.int8_text import PROBES, Int8TextTower
from vtg.backbone.siglip import Weights, has_fast_path
from vtg.backbone.source import Source
from vtg.backbone.tokenizer import load_tokenizer

BATCH_TEXTS = 24
TOKENIZER_CACHE_SIZE = 512
MAX_POSITIONS = 512  # RoBERTa's towers have two more, which are reserved


class TextEncoder:
    """The parameters are those of `FrameEncoder`."""

    def __init__(self, source: Source, device: torch.device, fast: bool = True, *, model: Any = None) -> None:
        self.device = device
        self.int8: Int8TextTower | None = None
        with source.wrap_errors():
            encode, pad_id = load_tokenizer(source.directory / "tokenizer.json")
            self._tokenize_text = lru_cache(TOKENIZER_CACHE_SIZE)(encode)
            # SigLIP pools the last position, so it attends to full-length padding. Other models mask the padding.
            self.needs_padding = source.read_config()["model_type"] == "siglip"
            if fast and has_fast_path(source, device):
                self._load_int8(source, pad_id)
            else:
                self._load_stock(model or source.load_model(), pad_id)
        self.recipe = f"{source.name}@{source.revision} {f'int8 {INT8_VERSION}' if self.int8 else get_dtype(device)}"

    def _load_int8(self, source: Source, pad_id: int | None) -> None:
        text = Weights(source, "text")
        self.max_tokens: int = len(text.get_mapped("embeddings.position_embedding.weight"))
        self.dimension: int = len(text.get_mapped("head.bias"))
        self.pad_id: int = text.config["pad_token_id"] if pad_id is None else pad_id
        # The vocabulary comes from a second mapping of the file, of which only the rows in use are ever read.
        vocabulary = Weights(source, "text").get_mapped("embeddings.token_embedding.weight")
        self.int8 = Int8TextTower(text, vocabulary, self.pad_id, self.tokenize(PROBES))

    def _load_stock(self, model: Any, pad_id: int | None) -> None:
        config = model.config.text_config
        self.max_tokens = min(config.max_position_embeddings, MAX_POSITIONS)
        self.pad_id = (config.pad_token_id or 0) if pad_id is None else pad_id
        del model.vision_model
        with lock_device(self.device):
            self.model = model.to(self.device, get_dtype(self.device))
        self.dimension = self(PROBES[:1]).shape[1]  # this also verifies that the tower works

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        return [self._tokenize_text(text.lower()).ids for text in texts]

    def get_token_ids(self, text: str) -> list[int]:
        """Return the token ids of `text`, case-sensitive and without special tokens."""
        encoding = self._tokenize_text(text)
        return [token for token, special in zip(encoding.ids, encoding.special_tokens_mask, strict=True) if not special]

    @torch.no_grad()
    def __call__(self, texts: Sequence[str], words: bool | Sequence[bool] = False) -> Tensor:
        """Return `(N, D)` float32 unit vectors on the CPU. Texts flagged in `words` may be encoded approximately."""
        rows, approximate = self.tokenize(texts), [words] * len(texts) if isinstance(words, bool) else words
        batches = (slice(first, first + BATCH_TEXTS) for first in range(0, len(rows), BATCH_TEXTS))
        vectors = [self.int8(rows[n], approximate[n]) if self.int8 else self._encode_stock(rows[n]) for n in batches]
        return F.normalize(torch.cat(vectors))

    def _encode_stock(self, rows: list[list[int]]) -> Tensor:
        length = self.max_tokens if self.needs_padding else max(map(len, rows))
        inputs = {"input_ids": torch.tensor([row + [self.pad_id] * (length - len(row)) for row in rows])}
        if not self.needs_padding:
            inputs["attention_mask"] = (torch.arange(length) < torch.tensor([[len(row)] for row in rows])).long()
        with lock_device(self.device):
            output = self.model.get_text_features(**{name: value.to(self.device) for name, value in inputs.items()})
            return output.pooler_output.float().cpu()
