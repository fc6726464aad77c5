"""A trained model on disk: a directory with `config.json` and `model.safetensors`."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import safetensors.torch
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError

from vtg.common.files import write_atomically
from vtg.errors import ModelError
from vtg.models import MODEL_NAMES, SHIPPED_NAMES
from vtg.models.base import Model
from vtg.models.calibrator import Calibrator
from vtg.models.cca import CcaModel
from vtg.models.config import Config
from vtg.models.game import GameModel

FORMAT_VERSION = 1
CONFIG_FILE, WEIGHTS_FILE = "config.json", "model.safetensors"

_PACKAGE = Path(__file__).parents[1]
SHIPPED_DIRECTORY = _PACKAGE / "weights" if (_PACKAGE / "weights").is_dir() else _PACKAGE.parent / "weights"


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    backbone: str
    revision: str
    model: Config
    calibrator: Calibrator | None = None  # None selects that of the default model
    training: dict[str, Any] = {}  # a record of the run, by which `vtg train` recognizes its own output


@dataclass(frozen=True)
class Checkpoint:
    name: str
    version: str  # changes whenever the weights or the calibrator do
    manifest: Manifest
    model: Model

    @property
    def calibrator(self) -> Calibrator:
        return self.manifest.calibrator or load_default_calibrator()


@cache
def load_default_calibrator() -> Calibrator:
    return Calibrator.model_validate(json.loads((SHIPPED_DIRECTORY / "game" / CONFIG_FILE).read_bytes())["calibrator"])


def build(config: Config) -> Model:
    return GameModel(config) if config.kind == "game" else CcaModel(config)


def save(directory: Path, manifest: Manifest, model: Model) -> None:
    with write_atomically(directory / WEIGHTS_FILE) as draft:
        draft.write_bytes(safetensors.torch.save({name: value.cpu() for name, value in model.state_dict().items()}))
    with write_atomically(directory / CONFIG_FILE) as draft:
        draft.write_text(manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")


def load(name: str | PathLike[str]) -> Checkpoint:
    """Load the shipped model `name`, or else the directory `name`. Raises `ModelError`."""
    directory = SHIPPED_DIRECTORY / name if name in SHIPPED_NAMES else Path(name).expanduser()
    if not (directory / CONFIG_FILE).is_file():
        raise ModelError(
            f"There is no model {str(name)!r}. Use {', '.join(MODEL_NAMES)} or a directory from `vtg train`."
        )
    try:
        fields = json.loads((directory / CONFIG_FILE).read_bytes())
        if (version := fields["format_version"]) == FORMAT_VERSION:
            manifest, weights = Manifest.model_validate(fields), (directory / WEIGHTS_FILE).read_bytes()
            model = build(manifest.model)
            model.load_state_dict(safetensors.torch.load(weights))
    except (OSError, ValueError, LookupError, TypeError, RuntimeError, ValidationError, SafetensorError) as error:
        raise ModelError(
            f"{name} is damaged, or is not a directory from `vtg train`. Copy or train it again."
        ) from error
    if version != FORMAT_VERSION:
        raise ModelError(f"{name} has format version {version}; this vtg reads {FORMAT_VERSION}. Upgrade vtg.")
    if not all(value.isfinite().all() for value in model.state_dict().values()):
        raise ModelError(f"{name} has weights that are not numbers. Train it again, with a lower learning_rate.")
    # A directory that is named "game" must not be mistaken for the shipped model.
    label = directory.resolve().name
    label = f"{label} (trained)" if name not in SHIPPED_NAMES and label in MODEL_NAMES else label
    calibrator = (manifest.calibrator or load_default_calibrator()).model_dump_json().encode()
    return Checkpoint(label, hashlib.sha256(weights + calibrator).hexdigest()[:12], manifest, model.eval())
