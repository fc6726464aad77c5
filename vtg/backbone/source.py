"""Locates a backbone's files, in a local directory or on the Hugging Face Hub."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import constants

from vtg.errors import ModelError, summarize_error

DEFAULT_BACKBONE = "google/siglip2-base-patch16-224"
DEFAULT_REVISION = "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
FILE_PATTERNS = ["*.json", "*.safetensors", "*.txt"]
REQUIRED_FILES = ("config.json", "preprocessor_config.json", "tokenizer.json", "*.safetensors")
FINGERPRINT_BYTES = 4096  # of each stride, which is less than one layer's weights
FINGERPRINT_STRIDE_BYTES = 1 << 20


@dataclass(frozen=True)
class Source:
    name: str
    revision: str
    directory: Path

    def __post_init__(self) -> None:
        if missing := _list_missing_files(self.directory):
            raise ModelError(f"The backbone {self.name} has no {' and no '.join(missing)}. Try {DEFAULT_BACKBONE}.")
        with self.wrap_errors():
            is_naflex = self.read_config().get("model_type") == "siglip2"
        if is_naflex:
            raise ModelError(
                f"{self.name} is a NaFlex model, whose input size varies, and vtg cannot use those. "
                f"Choose one with a fixed size, such as {DEFAULT_BACKBONE}."
            )

    @classmethod
    def find(cls, name: str | None = None, revision: str | None = None) -> "Source":
        """Return the backbone `name`: a local directory, or a Hub model, which is downloaded unless it is cached."""
        name = name or DEFAULT_BACKBONE
        if Path(name).is_dir():
            directory = Path(name).resolve()
            return cls(str(directory), _compute_fingerprint(directory), directory)
        revision = revision or (DEFAULT_REVISION if name == DEFAULT_BACKBONE else None)
        directory = _find_snapshot(name, revision)
        return cls(name, directory.name, directory)

    def matches_revision(self, name: str, revision: str | None) -> bool:
        """Return whether a stored `name` and `revision` identify this backbone, even if its directory has moved."""
        if revision is None:
            return name == self.name
        if revision.startswith("local-"):  # released checkpoints may hold a directory's date, which a copy lacks
            return Path(self.name).is_dir()
        return revision == self.revision

    def load_model(self) -> Any:
        """Return the float32 transformers model. Its weights are memory-mapped, so unused ones take no memory."""
        import transformers  # a slow import that the int8 towers do not need

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        model = transformers.AutoModel.from_pretrained(self.directory, dtype=torch.float32)
        if model.config.model_type == "xclip":  # it would attend across each eight frames of a batch
            for layer in model.vision_model.encoder.layers:
                layer.num_frames = 1
        return model.eval().requires_grad_(False)

    def read_config(self) -> dict[str, Any]:
        return json.loads((self.directory / "config.json").read_bytes())

    def read_preprocessing(self) -> dict[str, Any]:
        return json.loads((self.directory / "preprocessor_config.json").read_bytes())

    @contextmanager
    def wrap_errors(self) -> Iterator[None]:
        """Convert any exception from loading a damaged file or an unsupported architecture to `ModelError`."""
        try:
            yield
        except (ModelError, MemoryError):
            raise
        except Exception as error:
            raise ModelError(
                f"The backbone {self.name} is damaged, or is not a CLIP-like model that vtg can use "
                f"({summarize_error(error)}). Download it again, or try {DEFAULT_BACKBONE}."
            ) from error


def _compute_fingerprint(directory: Path) -> str:
    """Return a hash of sampled bytes of the weights, to use as a revision. Hashing all of them would take seconds."""
    digest = hashlib.sha256()
    for path in sorted(directory.glob("*.safetensors")):
        size = path.stat().st_size
        with path.open("rb") as file:
            for offset in range(0, size, FINGERPRINT_STRIDE_BYTES):
                file.seek(offset)
                digest.update(file.read(FINGERPRINT_BYTES))
    return digest.hexdigest()[:40]


def _list_missing_files(directory: Path) -> list[str]:
    return [pattern for pattern in REQUIRED_FILES if not any(directory.glob(pattern))]


def _find_snapshot(name: str, revision: str | None) -> Path:
    """Return the directory of a Hub model. A complete snapshot needs no network, and a partial download resumes."""
    # Importing the Hub's client is slow, and a pinned revision has a known path in its cache.
    pinned = Path(constants.HF_HUB_CACHE, "--".join(["models", *name.split("/")]), "snapshots", str(revision))
    if not _list_missing_files(pinned):
        return pinned

    from huggingface_hub import snapshot_download

    from vtg.common.hub import HUB_ERRORS

    download = partial(snapshot_download, name, revision=revision, allow_patterns=FILE_PATTERNS)
    with suppress(*HUB_ERRORS):
        if not _list_missing_files(cached := Path(download(local_files_only=True))):
            return cached
    try:
        return Path(download())
    except HUB_ERRORS as error:
        command = f"hf download {name}" + (f" --revision {revision}" if revision else "")
        cause = summarize_error(error.__cause__ or error)
        raise ModelError(
            f"The backbone {name} is not cached and could not be downloaded ({cause}). "
            f"Check its name, the network, and that HF_HOME can be written. Then try again, or run `{command}`."
        ) from error
