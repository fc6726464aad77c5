"""`vtg train`: from labels and features to a checkpoint directory."""

import copy
import hashlib
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn.functional import normalize

import vtg
from vtg.backbone import Source, TextEncoder
from vtg.common.outputs import check_outputs
from vtg.common.tables import join_truncated
from vtg.errors import DataError, ModelError
from vtg.labels.reading import Label
from vtg.models import checkpoint
from vtg.models.background import set_background
from vtg.models.base import Model
from vtg.models.cca import CcaModel
from vtg.models.config import Config
from vtg.models.game import GameModel
from vtg.training import concepts, projection
from vtg.training.cca_losses import CcaObjective
from vtg.training.corpus import Corpus, Example, build_corpus, read_examples, split_examples
from vtg.training.features import FEATURE_SUFFIXES, group_by_file
from vtg.training.fine_tuning import FineTuning
from vtg.training.game_losses import GameObjective
from vtg.training.loop import STATE_FILE, Loop, load_state
from vtg.training.settings import Settings
from vtg.training.vectors import load_text_embeddings
from vtg.training.workers import join_process_group

SPREAD_VIDEO_COUNT = 60  # on which `Model.spread` is measured


def train_model(
    labels: Sequence[Label],
    feature_directory: Path,
    output_directory: Path,
    config: Config,
    settings: Settings,
    *,
    start: str | None = None,
    inputs: Sequence[Path] = (),
    backbone: str | None = None,
    device: str | None = None,
    step_seconds: float | None = None,
    overwrite: bool = False,
) -> None:
    """Train a model and save it as a checkpoint, resuming an unfinished run in `output_directory`.

    Args:
        config: The architecture of a new model.
        start: A checkpoint's name or directory, to fine-tune in place of a new model.
        inputs: Files, beside the features, that must not be overwritten.
        step_seconds: The spacing of feature rows that have no times.
        overwrite: Whether to replace another run, or other files, in `output_directory`.
    """
    groups = group_by_file(
        _select_labels(labels, config, settings, fine_tune=bool(start)), feature_directory, FEATURE_SUFFIXES
    )
    outputs = [output_directory / name for name in (checkpoint.CONFIG_FILE, checkpoint.WEIGHTS_FILE, STATE_FILE)]
    check_outputs(outputs, [*inputs, *groups], command="train", overwrite=True)  # `_is_finished` protects other files
    accelerator, selected_device = join_process_group(device)
    tuning = FineTuning(vtg.load(start, backbone, str(selected_device)), groups, step_seconds) if start else None
    examples, labels, feature_backbone = read_examples(
        tuning.select_descriptions() if tuning else groups, settings, step_seconds
    )
    if tuning:
        source, encoder = tuning.grounder.backbone.source, tuning.grounder.backbone.text
    elif len({example.sources[0] for example in examples}) < 2:
        raise DataError("Training needs at least two different videos. Add more to the label file.")
    else:
        source = Source.find(backbone or feature_backbone)
        encoder = TextEncoder(source, selected_device)
    with accelerator.local_main_process_first():  # the others then find its text embeddings in the cache
        corpus = build_corpus(examples, labels, feature_backbone, encoder)
    origin = tuning.grounder.checkpoint.version if tuning else repr(config)
    run = hashlib.sha256(f"{corpus.compute_hash()} {origin} {settings!r} {encoder.recipe}".encode()).hexdigest()[:16]
    if not overwrite and _is_finished(output_directory, run):
        print(f"{output_directory} already holds this model.", file=sys.stderr)
        return
    accelerator.wait_for_everyone()

    training, held_out = split_examples(examples, settings.held_out, round_up=bool(tuning))
    torch.manual_seed(settings.seed)
    if tuning:
        model = copy.deepcopy(tuning.grounder.checkpoint.model)
    else:
        model = _initialize_model(config, settings, corpus, training, encoder, source.name)
    loop = Loop(
        build_objective(model, corpus, settings).to(selected_device), corpus, settings, accelerator, selected_device
    )
    record = loop.train_epochs(training, held_out, output_directory / STATE_FILE, run)
    if accelerator.is_main_process:
        record |= {"run": run, "videos": len(examples), "sentences": len(labels), "settings": settings.model_dump()}
        if tuning:
            name, best = tuning.select_checkpoint(model, {example.sources[0] for example in held_out})
            record |= {"from": origin, "saved": name}
            manifest, model = best.manifest.model_copy(update={"training": record}), best.model
        else:
            name, model = f"the weights of epoch {record['best_epoch']}", model.cpu()
            frames = torch.from_numpy(np.concatenate([example.features for example in training[:SPREAD_VIDEO_COUNT]]))
            config = model.config.model_copy(
                update={"spread": round(model.compute_spread(model.project(frames).detach()), 4)}
            )
            manifest = checkpoint.Manifest(
                backbone=source.name, revision=source.revision, model=config, training=record
            )
        checkpoint.save(output_directory, manifest, model)
        (output_directory / STATE_FILE).unlink()
        print(f"Saved {name} in {output_directory}.", file=sys.stderr)
    accelerator.wait_for_everyone()


def _select_labels(labels: Sequence[Label], config: Config, settings: Settings, *, fine_tune: bool) -> list[Label]:
    """Return `labels` without what this run must not see: a new model skips absent sentences, and a game windows."""
    selected = [label for label in labels if not label.absent or fine_tune]
    if not selected:
        raise DataError(
            "Every sentence is marked as not in its video, so there is nothing to learn. "
            "Where you do not know the times, omit them; an empty list of windows means “not in the video”."
        )
    if absent_count := len(labels) - len(selected):
        print(f"Skipped {absent_count:,} of {len(labels):,} sentences, which are not in their video.", file=sys.stderr)
    if config.kind == "game":
        return selected if settings.window_weight or fine_tune else [replace(label, windows=()) for label in selected]
    if unlabelled := [label.location for label in selected if not (label.windows or label.trimmed or label.absent)]:
        raise DataError(
            f"cca learns from boundaries, and there are none at {join_truncated(unlabelled)}. "
            "Add a start and an end, or train game, which needs none."
        )
    return selected


def _is_finished(directory: Path, run: str) -> bool:
    """Whether `directory` holds the checkpoint of `run`. Raises `DataError` if training would replace other files."""
    remedy = "Choose a new directory, or pass --overwrite."
    if (directory / STATE_FILE).exists() and load_state(directory / STATE_FILE).get("run") != run:
        raise DataError(
            f"{directory / STATE_FILE} is an unfinished run on other data or settings, or another file. {remedy}"
        )
    if not (
        existing := [name for name in (checkpoint.CONFIG_FILE, checkpoint.WEIGHTS_FILE) if (directory / name).exists()]
    ):
        return False
    with suppress(ModelError):
        if checkpoint.load(directory.resolve()).manifest.training.get("run") == run:
            return True
    raise DataError(f"{directory} holds another model's {' and '.join(existing)}. {remedy}")


def _initialize_model(
    config: Config, settings: Settings, corpus: Corpus, training: Sequence[Example], encoder: TextEncoder, backbone: str
) -> Model:
    """Return the zero-shot model, with a projection if the features need one and, for CCA, its concepts."""
    feature_dimension, dimension = training[0].features.shape[1], corpus.sentence_vectors.shape[1]
    if settings.projection == "auto":
        foreign = corpus.backbone != backbone if corpus.backbone else not projection.shares_space(training, corpus)
    else:
        foreign = settings.projection == "yes" or feature_dimension != dimension
    if foreign:
        print(f"These features are not in the space of {backbone}, so a projection is learned.", file=sys.stderr)
    sizes = {"dimension": dimension, "foreign_dimension": feature_dimension if foreign else None}
    if config.kind == "game":
        model: Model = GameModel(config.model_copy(update=sizes))
    else:
        sentences = [corpus.word_ids[index] for example in training for index in example.sentences]
        mined = concepts.mine_concepts(sentences)
        names = tuple(corpus.vocabulary[index - 1] for index in mined)
        positions = config.positions and not any(example.trimmed for example in training)  # montages are shuffled
        model = CcaModel(config.model_copy(update=sizes | {"concepts": names, "positions": positions}))
    set_background(model, partial(load_text_embeddings, encoder))
    if isinstance(model, CcaModel):
        model.graph.word_vectors = normalize(model.centre_words(corpus.word_vectors[mined]))
        model.graph.relations = concepts.build_concept_graph(mined, model.graph.word_vectors, sentences)
    if model.projection:
        projection.initialize_projection(model.projection, training, corpus)
    return model


def build_objective(model: Model, corpus: Corpus, settings: Settings) -> nn.Module:
    if isinstance(model, CcaModel):
        return CcaObjective(model, settings)
    assert isinstance(model, GameModel)
    return GameObjective(model, corpus, settings)
