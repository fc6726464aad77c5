"""`vtg eval` and `vtg figure`."""

import json
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from vtg.cli.options import Json, Overwrite
from vtg.common.outputs import check_outputs
from vtg.errors import DataError, InputError

Labels = Annotated[Path, typer.Argument(help="A label file with windows, in any format of docs/labels.md.")]
Predictions = Annotated[list[Path], typer.Argument(help="A prediction file for each model: see docs/your-model.md.")]
Videos = Annotated[Path | None, typer.Option(metavar="DIR", help="The directory of the labels' videos.")]


def evaluate(
    labels: Labels,
    predictions: Predictions,
    by: Annotated[
        list[str] | None, typer.Option(metavar="FIELD", help="Also split by this field of the labels. May be repeated.")
    ] = None,
    as_json: Json = False,
    details: Annotated[
        bool, typer.Option("--details", help="Print JSON with the intervals, differences and splits too.")
    ] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write DIR/index.html, to browse every query.")
    ] = None,
    videos: Videos = None,
    overwrite: Overwrite = False,
) -> None:
    """Score one or more models against labels: recall, mean IoU, mAP and absent queries, in percent."""
    from vtg.cli.tables import print_tables
    from vtg.cli.terminal import print_note
    from vtg.labels.comparison import Comparison
    from vtg.labels.reading import read_labels
    from vtg.labels.splits import split_labels

    if videos and not report:
        raise InputError("--videos gives a report its videos. Add --report DIR, or omit --videos.")
    comparison = Comparison.read(read_labels(labels), predictions)
    splits = split_labels(comparison.labels, by or [])
    compute_details = cache(lambda: comparison.compute_details(splits))
    if report:
        from vtg.cli.progress import track_progress
        from vtg.ui.report import write_report
        from vtg.ui.report_directory import ReportDirectory

        directory = ReportDirectory(report.expanduser())
        with check_outputs([directory.page_path], [labels, *predictions], command="eval", overwrite=overwrite):
            command = ["vtg", "figure", *map(_shorten_path, [labels, *predictions])]
            if videos:
                vids = list(dict.fromkeys(label.vid for label in comparison.labels))
                directory.add_videos(track_progress(vids, "Preparing videos", len(vids)), videos)
                command += ["--videos", _shorten_path(videos)]
            write_report(comparison, splits, compute_details(), directory, title=labels.name, figure_command=command)
        print_note(f"Wrote {directory.page_path}")
    if details or (as_json and by):
        print(json.dumps(compute_details()))
    elif as_json:
        averages = comparison.compute_averages()
        print(json.dumps(averages if len(averages) > 1 else next(iter(averages.values()))))
    else:
        print_tables(compute_details())


def _shorten_path(path: Path) -> str:
    """Return `path` relative to the working directory, or else its name alone: a report reveals no absolute path."""
    if path.is_absolute():
        return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else path.name
    return str(path)


def figure(
    labels: Labels,
    predictions: Predictions,
    qid: Annotated[
        list[str], typer.Option(help="The query to draw. May be repeated. Labels without a qid are numbered from 0.")
    ],
    out: Annotated[Path, typer.Option(help="The .pdf, .svg or .png to write. Several queries get NAME-QID.pdf each.")],
    videos: Videos = None,
    overwrite: Overwrite = False,
) -> None:
    """Draw a query for a paper: the filmstrip, the ground truth, each model's prediction and word rows."""
    from vtg import export
    from vtg.cli.terminal import print_note
    from vtg.labels import metrics
    from vtg.labels.comparison import Comparison, read_models, warn_of_invalid_windows
    from vtg.labels.reading import make_file_finder, read_labels
    from vtg.video import probe

    export.check_suffix(out := out.expanduser(), export.FIGURE_SUFFIXES, "--out")
    labels_by_qid = {str(label.qid): label for label in read_labels(labels)}
    qids = list(dict.fromkeys(map(str.strip, qid)))
    if unknown := [name for name in qids if name not in labels_by_qid]:
        raise DataError(f"{labels.name} has no qid {', '.join(unknown)}. Its first is {next(iter(labels_by_qid))}.")
    selected = [labels_by_qid[name] for name in qids]
    models = read_models(predictions, list(labels_by_qid.values()))
    for name, model_predictions in models.items():
        metrics.check_predictions_exist(selected, model_predictions, name)
        warn_of_invalid_windows(selected, model_predictions, name)
    find_video = make_file_finder(videos) if videos else None
    video_paths = {label.vid: find_video(label.vid) for label in selected} if find_video else {}
    outputs = [out] if len(qids) == 1 else [out.with_stem(f"{out.stem}-{export.file_stem(name)}") for name in qids]
    with check_outputs(outputs, [labels, *predictions, *video_paths.values()], command="figure", overwrite=overwrite):
        durations = {vid: probe(path).duration for vid, path in video_paths.items()}
        comparison = Comparison(selected, models).with_durations(durations)
        for label, output in zip(comparison.labels, outputs, strict=True):
            first, *others = comparison.list_results(label)
            spans = ((max(start, 0), min(end, first.duration)) for start, end in label.windows)
            windows = [(start, end) for start, end in spans if start < end]
            truth = windows if windows or label.absent else None
            export.write_figure(first, video_paths.get(label.vid), output, truth=truth, others=others)
            print_note(f"Wrote {output}")
