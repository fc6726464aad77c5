"""Text embeddings for training, cached on disk: encoding a label file takes longer than training on it."""

import hashlib
import uuid
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from vtg.backbone import TextEncoder
from vtg.common.files import get_cache_directory, write_atomically
from vtg.training.workers import track_progress

TEXTS_PER_FILE = 256


def load_text_embeddings(encoder: TextEncoder, texts: Sequence[str], words: bool = False) -> Tensor:
    """Return `encoder(texts, words)`, computing only the embeddings that are not in the cache."""
    directory = get_cache_directory() / "texts" / hashlib.sha256(f"{encoder.recipe} {words}".encode()).hexdigest()[:16]
    embeddings: dict[str, np.ndarray] = {}
    for path in sorted(directory.glob("[!.]*.npz")):
        with np.load(path) as file:
            embeddings |= zip(file["texts"].tolist(), file["vectors"], strict=True)
    if missing := [text for text in dict.fromkeys(texts) if text not in embeddings]:
        description = f"Encoding {len(missing):,} {'words' if words else 'sentences'}"
        for first in track_progress(range(0, len(missing), TEXTS_PER_FILE), description):
            batch = missing[first : first + TEXTS_PER_FILE]
            vectors = encoder(batch, words).numpy()
            embeddings |= zip(batch, vectors, strict=True)
            with write_atomically(directory / f"{uuid.uuid4().hex}.npz") as temporary_path:
                np.savez(temporary_path, texts=batch, vectors=vectors)
    return torch.from_numpy(np.stack([embeddings[text] for text in texts]))
