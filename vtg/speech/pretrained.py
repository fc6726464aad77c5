"""The Whisper and sentence embedding checkpoints, which are downloaded and loaded on first use."""

import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download

from vtg.common.hub import HUB_ERRORS
from vtg.errors import ModelError

LOAD_LOCK = threading.Lock()  # concurrent queries must not load a model twice


@dataclass(frozen=True)
class PretrainedModel:
    name: str
    revision: str
    megabytes: int
    files: tuple[str, ...]

    def download_files(self) -> Path:
        """Return the directory of `files`. As `revision` is a commit, cached files need no network request."""
        try:
            paths = [hf_hub_download(self.name, file, revision=self.revision) for file in self.files]
        except HUB_ERRORS as error:
            command = f"hf download {self.name} {' '.join(self.files)} --revision {self.revision}"
            raise ModelError(
                f"Searching speech needs the model {self.name} ({self.megabytes} MB), which is not cached and could "
                f"not be downloaded. Check the network, or run `{command}` where there is one. "
                "The frames can still be searched."
            ) from error
        return Path(paths[0]).parent

    def load_model(self, device: str) -> Any:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        model = transformers.AutoModel.from_pretrained(self.download_files(), dtype=torch.float32)
        return model.to(device).eval().requires_grad_(False)


_FILES = ("config.json", "tokenizer.json", "model.safetensors")
WHISPER = PretrainedModel(
    "openai/whisper-base",
    "e37978b90ca9030d5170a5c07aadb050351a65bb",
    290,
    (*_FILES, "generation_config.json", "preprocessor_config.json"),
)
SENTENCE_ENCODER = PretrainedModel(
    "sentence-transformers/paraphrase-multilingual-mpnet-base-v2",
    "4328cf26390c98c5e3c738b4460a05b95f4911f5",
    1120,
    _FILES,
)
