"""`vtg extract`, `vtg train` and `vtg predict`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from vtg.cli.options import (
    Backbone,
    Device,
    GrowthRatio,
    Interval,
    LiteralSearch,
    Model,
    Overwrite,
    Refine,
    Rule,
    Strictness,
)
from vtg.common.outputs import check_outputs
from vtg.errors import InputError
from vtg.models import SHIPPED_NAMES, ZERO_SHOT
from vtg.result import GROWTH_RATIO

if TYPE_CHECKING:
    from vtg.training.predict import Search

PREDICTED_WINDOW_COUNT = 10

Labels = Annotated[Path, typer.Argument(help="A label file, in any format of docs/labels.md.")]
Step = Annotated[
    float | None,
    typer.Option(help="Seconds between rows of features that have no times. Default: from each label's duration."),
]


def extract(
    videos: Annotated[Path, typer.Argument(help="A directory of videos, or one video.")],
    out: Annotated[Path, typer.Option(help="The directory for the features.")],
    interval: Interval = None,
    refine: Refine = True,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace features of other videos or settings.")
    ] = False,
    backbone: Backbone = None,
    device: Device = None,
) -> None:
    """Write one feature file for each video. Run it again to resume."""
    from vtg.cli.terminal import print_note
    from vtg.training.extract import extract_features

    count = extract_features(
        videos, out, backbone=backbone, device=device, interval=interval, refine=refine, overwrite=overwrite
    )
    print_note(f"{out} has the features of {count:,} {'video' if count == 1 else 'videos'}.")


def train(
    labels: Labels,
    features: Annotated[Path, typer.Option(help="A directory with a .npz, .npy or .pt file for each video.")],
    out: Annotated[Path, typer.Option(help="The directory for the checkpoint.")],
    model: Annotated[
        Literal["game", "game-shapley", "cca"] | None, typer.Option(help="The new model to train. Default: game.")
    ] = None,
    start: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="MODEL", help="Fine-tune this shipped or trained model on windows and absent labels."
        ),
    ] = None,
    preset: Annotated[Literal["default", "paper"], typer.Option(help="Hyperparameters to start from.")] = "default",
    without: Annotated[
        list[str] | None, typer.Option(metavar="PART", help="A game, loss or module to switch off: docs/training.md.")
    ] = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change a setting: docs/training.md.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="The maximum number of passes over the labels.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same weights.")] = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace another run that is in --out.")] = False,
    step: Step = None,
    backbone: Backbone = None,
    device: Device = None,
) -> None:
    """Train a model on sentences and features, or fine-tune one. Run it again to resume."""
    from vtg.labels.reading import read_labels
    from vtg.training.settings import choose_fine_tuning_settings, choose_settings

    overrides = [f"seed={seed}", *([f"epochs={epochs}"] if epochs else []), *(overrides or [])]
    if start == ZERO_SHOT:
        raise InputError(f"{ZERO_SHOT} has no weights to fine-tune. Omit --from: a new model starts as {ZERO_SHOT}.")
    if start:
        from vtg.models import checkpoint

        config = checkpoint.load(start).manifest.model
        settings = choose_fine_tuning_settings(config, model, preset, without or [], overrides)
    else:
        config, settings = choose_settings(model or "game", preset, without or [], overrides)
    all_labels = read_labels(labels)

    from vtg.training.train import train_model

    train_model(
        all_labels,
        features,
        out,
        config,
        settings,
        start=start,
        inputs=[labels, *_list_model_files(start)],
        backbone=backbone,
        device=device,
        step_seconds=step,
        overwrite=overwrite,
    )


def predict(
    labels: Labels,
    out: Annotated[Path, typer.Option(help="The JSON Lines file to write.")],
    videos: Annotated[Path | None, typer.Option(help="A directory of videos.")] = None,
    features: Annotated[Path | None, typer.Option(help="A directory of features, in place of --videos.")] = None,
    whole: Annotated[bool, typer.Option("--whole", help="Write whole results, with their word rows.")] = False,
    strictness: Strictness = 0.5,
    rule: Rule = "posterior",
    growth_ratio: GrowthRatio = GROWTH_RATIO,
    literal: LiteralSearch = False,
    interval: Interval = None,
    refine: Refine = True,
    step: Step = None,
    overwrite: Overwrite = False,
    model: Model = "game",
    backbone: Backbone = None,
    device: Device = None,
) -> None:
    """Answer every query of a label file. Run it again to resume."""
    import vtg
    from vtg.cli.progress import track_progress
    from vtg.cli.terminal import print_note
    from vtg.labels.reading import read_labels
    from vtg.training.features import FEATURE_SUFFIXES, group_by_file, read_features

    if not (directory := videos or features) or (videos and features):
        raise InputError("Give either --videos or --features.")
    if features and (interval or not refine):
        raise InputError("--interval and --no-refine apply to --videos. For features, give them to `vtg extract`.")
    all_labels = read_labels(labels)
    groups = group_by_file(all_labels, directory, FEATURE_SUFFIXES if features else ())
    inputs = [labels, *groups, *_list_model_files(model)]
    checked_outputs = check_outputs([out], inputs, command="predict", overwrite=overwrite)

    from vtg.training.predict import PredictionFile, predict_labels, search_features

    grounder = vtg.load(model, backbone, device)
    options: dict[str, Any] = {"top_k": PREDICTED_WINDOW_COUNT, "strictness": strictness, "literal": literal}
    options |= {"rule": rule, "growth_ratio": growth_ratio}
    settings = (grounder.version, grounder.encoder_config.recipe, options, step, interval, refine)
    file = PredictionFile(out, groups, whole=whole, settings=settings)
    file.resume(inputs, overwrite=overwrite)
    pending = {path: missing for path, group in groups.items() if (missing := list(filter(file.is_missing, group)))}
    if done_count := len(all_labels) - sum(map(len, pending.values())):
        print_note(f"Resuming: {done_count:,} of {len(all_labels):,} are answered already.")

    def open_file(path: Path) -> "Search":
        if features:
            return partial(search_features, grounder, read_features(path, groups[path], step), **options)
        sources = grounder.open_video(path, interval=interval, refine=refine, provisional=False)
        return partial(grounder.find_moments, sources, **options)

    try:
        for label, result in track_progress(
            predict_labels(grounder, pending, open_file), "Predicting", len(all_labels), done_count
        ):
            file.add_result(label, result)
    except InputError as error:
        if not file.lines:
            raise
        raise type(error)(f"{error} The answers so far are in {file.partial_path}. Run it again to resume.") from None
    with checked_outputs:
        file.write_output(all_labels)
    print_note(f"Wrote {len(all_labels):,} predictions to {out}.")


def _list_model_files(name: str | None) -> list[Path]:
    """Return the files of the checkpoint `name`, which are inputs of a command that loads it."""
    if name is None or name == ZERO_SHOT:
        return []
    from vtg.models import checkpoint

    directory = checkpoint.SHIPPED_DIRECTORY / name if name in SHIPPED_NAMES else Path(name).expanduser()
    return [directory / checkpoint.CONFIG_FILE, directory / checkpoint.WEIGHTS_FILE]
