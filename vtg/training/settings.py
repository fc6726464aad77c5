"""Training's hyperparameters, its presets, and the parts that can be switched off."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt, ValidationError

from vtg.common.tables import format_validation_errors
from vtg.errors import InputError
from vtg.models.config import CcaConfig, Config, GameConfig, Level


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    seed: int = Field(0, ge=0)
    epochs: PositiveInt = 8
    patience: PositiveInt = 3  # epochs without a better held-out loss
    held_out: float = Field(0.1, ge=0, le=0.5)  # the fraction of source videos used for early stopping
    batch_size: int = Field(16, ge=2)  # videos
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 0.05
    max_gradient_norm: PositiveFloat = 1.0
    max_frames: PositiveInt = 200  # longer videos are averaged down to this for training
    max_captions: PositiveInt = 1000  # of each trimmed clip, in the file's order
    projection: Literal["auto", "yes", "no"] = "auto"
    temperature: PositiveFloat = 0.02  # Eq. 10
    shared_weight: NonNegativeFloat = 1.0  # of the whole video's similarity, added to Eq. 9
    self_weight: NonNegativeFloat = 1.0  # the four alphas of Eq. 12
    alignment_weight: NonNegativeFloat = 1.0
    contrastive_weight: NonNegativeFloat = 1.0
    reconstruction_weight: NonNegativeFloat = 0.1
    window_weight: NonNegativeFloat = 0.0  # of the game model's loss on labelled windows
    ranking_weight: NonNegativeFloat = 1.0  # of a softmax over a video's proposals, added to CCA's loss
    min_iou: float = Field(0.5, ge=0, lt=1)  # CCA's targets rise from 0 here
    max_iou: float = Field(1.0, gt=0, le=1)  # to 1 here


PAPER: dict[str, dict[str, Any]] = {
    "game": {
        "width": 512,
        "epochs": 100,
        "patience": 10,
        "learning_rate": 3e-4,
        "weight_decay": 0,
        "max_frames": 64,
        "shared_weight": 0,
        "reconstruction_weight": 10,
    },
    "cca": {"width": 512, "ranking_weight": 0},
}
# The reconstruction decoder is not saved with a model, so it would restart from random weights.
FINE_TUNING: dict[str, Any] = {
    "epochs": 20,
    "patience": 5,
    "held_out": 0.25,
    "batch_size": 4,
    "weight_decay": 0,
    "reconstruction_weight": 0,
    "window_weight": 1,
}
SWITCHES: dict[str, dict[str, dict[str, Any]]] = {
    "game": {
        "video-game": {"video_game": False},
        "query-game": {"query_game": False},
        **{f"{level}-game": {} for level in get_args(Level)},
        **{f"{loss}-loss": {f"{loss}_weight": 0} for loss in ("self", "alignment", "contrastive", "reconstruction")},
    },
    "cca": {
        "visual-commonsense": {"visual_commonsense": False},
        "text-commonsense": {"text_commonsense": False},
        "complementary-space": {"complementary": False},
        "positions": {"positions": False},
    },
}
MODEL_SETTINGS = ("width", "dropout")


def choose_settings(
    model: str, preset: str, without: Sequence[str], overrides: Sequence[str]
) -> tuple[Config, Settings]:
    """Return the model's configuration and the training settings. Raises `InputError` for an invalid one.

    Args:
        model: "game", "game-shapley" or "cca".
        preset: "default" or "paper".
        without: Keys of `SWITCHES` to switch off.
        overrides: NAME=VALUE pairs. The last one for a name applies.
    """
    kind = "cca" if model == "cca" else "game"
    values: dict[str, Any] = dict(PAPER[kind]) if preset == "paper" else {}
    for override in overrides:
        name, _, value = override.partition("=")
        if (name := name.strip().replace("-", "_")) not in (names := (*Settings.model_fields, *MODEL_SETTINGS)):
            raise InputError(f"There is no setting {name!r}. Choose from: {', '.join(names)}.")
        values[name] = value.strip()
    for part in without:
        if part not in SWITCHES[kind]:
            raise InputError(f"{model} has no part {part!r}. Choose from: {', '.join(SWITCHES[kind])}.")
        values |= SWITCHES[kind][part]
    if kind == "game":
        values["index"] = "shapley" if model == "game-shapley" else "banzhaf"
        values["levels"] = [level for level in get_args(Level) if f"{level}-game" not in without]
        if not values["levels"]:
            raise InputError("The word, phrase and sentence games cannot all be off. Keep one.")
    try:
        settings = Settings(**{name: values.pop(name) for name in Settings.model_fields if name in values})
        config = CcaConfig(**values) if kind == "cca" else GameConfig(**values)
    except ValidationError as error:
        raise InputError(f"A setting is invalid: {'; '.join(format_validation_errors(error))}.") from error
    if settings.min_iou >= settings.max_iou:
        raise InputError("min_iou must be below max_iou.")
    return config, settings


def choose_fine_tuning_settings(
    start: Config, model: str | None, preset: str, without: Sequence[str], overrides: Sequence[str]
) -> Settings:
    """Return `choose_settings`' settings for fine-tuning a checkpoint, whose architecture `start` cannot change."""
    name = "cca" if start.kind == "cca" else "game-shapley" if start.index == "shapley" else "game"
    defaults = [f"{key}={value}" for key, value in FINE_TUNING.items()]
    config, settings = choose_settings(model or name, preset, without, [*defaults, *overrides])
    if config != choose_settings(name, "default", [], [])[0]:
        raise InputError(f"--from keeps its {name} model's architecture. Omit the options that would change it.")
    return settings
