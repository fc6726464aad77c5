"""Loading a checkpoint together with a backbone, and checking that they fit each other and an index."""

from os import PathLike
from pathlib import Path

from vtg.backbone import Backbone, Source, choose_device
from vtg.errors import InputError, ModelError
from vtg.index import Index
from vtg.models import ZERO_SHOT, checkpoint
from vtg.models.background import matches_background, set_background
from vtg.models.checkpoint import Checkpoint, Manifest
from vtg.models.config import GameConfig


def load_with_backbone(
    model: str | PathLike[str], backbone: str | None, device: str | None, *, fast: bool
) -> tuple[Backbone, Checkpoint]:
    """Load `model` and `backbone`, which defaults to the one that the model was trained on."""
    torch_device = choose_device(device)
    if model == ZERO_SHOT:
        towers = Backbone.load(Source.find(backbone), torch_device, fast)
        return towers, _build_zero_shot(towers)
    trained = checkpoint.load(model)
    source = _find_own_backbone(trained) if backbone in (None, trained.manifest.backbone) else Source.find(backbone)
    _check_backbone(trained, source)
    towers = Backbone.load(source, torch_device, fast)
    if Path(source.name).is_dir() and not matches_background(trained.model, towers.text):
        raise ModelError(
            f"{trained.name} was trained on the backbone {trained.manifest.backbone}, and {source.name} reads text "
            "differently. Name a copy of that one."
        )
    return towers, trained


def load_for_backbone(model: str | PathLike[str], backbone: Backbone) -> Checkpoint:
    """Load `model` for a `backbone` that is already in memory."""
    loaded = _build_zero_shot(backbone) if model == ZERO_SHOT else checkpoint.load(model)
    _check_backbone(loaded, backbone.source)
    return loaded


def check_index(index: Index, loaded: Checkpoint, source: Source) -> None:
    """Raise an `InputError` unless `index` has features that the model `loaded` can read."""
    if not isinstance(index, Index):
        raise InputError(
            f"`index` must be a `vtg.index.Index`, got `{type(index).__name__}`. Create it with `grounder.index(path)`."
        )
    config = loaded.manifest.model
    if index.backbone and not config.foreign_dimension and not source.matches_revision(index.backbone, index.revision):
        raise ModelError(
            f"These features are from {_format_backbone(index.backbone, index.revision)}, not "
            f"{_format_backbone(source.name, source.revision)}. Extract them again, or use that backbone."
        )
    if (actual := index.features.shape[1]) != (expected := config.foreign_dimension or config.dimension):
        raise ModelError(
            f"These features have {actual} dimensions and {loaded.name} takes {expected}. "
            "Name the backbone that made them, or train a model on them."
        )


def _build_zero_shot(backbone: Backbone) -> Checkpoint:
    """Every learned layer starts as the identity, so an untrained model's exact games are those of the raw features."""
    shipped, source = checkpoint.load("game"), backbone.source
    is_default = source.matches_revision(shipped.manifest.backbone, shipped.manifest.revision)
    spread = shipped.model.config.spread if is_default else None
    config = GameConfig(dimension=backbone.text.dimension, width=8, spread=spread)
    model = checkpoint.build(config).eval()
    if is_default:  # saves encoding the background texts, which takes seconds
        model.background, model.word_mean = shipped.model.background, shipped.model.word_mean
    else:
        set_background(model, backbone.text)
    manifest = Manifest(backbone=source.name, revision=source.revision, model=config)
    return Checkpoint(ZERO_SHOT, f"untrained {shipped.version}", manifest, model)


def _find_own_backbone(trained: Checkpoint) -> Source:
    name = trained.manifest.backbone
    if Path(name).is_absolute() and not Path(name).is_dir():
        raise ModelError(
            f"The backbone of {trained.name} is no longer at {name}. Name its new directory as the backbone."
        )
    return Source.find(name, trained.manifest.revision)


def _check_backbone(trained: Checkpoint, source: Source) -> None:
    manifest = trained.manifest
    if not source.matches_revision(manifest.backbone, manifest.revision):
        raise ModelError(
            f"{trained.name} was trained on the backbone {_format_backbone(manifest.backbone, manifest.revision)}, not "
            f"on {_format_backbone(source.name, source.revision)}. "
            f"Leave the backbone out, or use the model {ZERO_SHOT}."
        )


def _format_backbone(name: str, revision: str | None) -> str:
    return f"{name} at {revision[:12]}" if revision else name
