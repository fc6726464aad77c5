"""Accuracy on sets other than real footage, from feature files: `python -m benchmarks.accuracy --help`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

import vtg
from benchmarks.examples import Example, load_examples, preload_embeddings, read_json_lines
from benchmarks.typed.score import build_box_mask, is_right
from vtg.grounder import Grounder
from vtg.index import Index
from vtg.labels.metrics import score_queries
from vtg.labels.reading import Label
from vtg.labels.resampling import estimate_means
from vtg.result import Result

METRICS = ("R1@0.5", "R1@0.7", "mIoU")
BLIND_FRACTION = 0.3

app = typer.Typer(add_completion=False)


def format_estimate(values: Sequence[float], labels: Sequence[Label]) -> str:
    """Return the mean in percent, and half its 95% interval from resampling whole videos."""
    [mean] = estimate_means(values, [label.vid for label in labels])
    return f"{mean.value:.1f} ± {(mean.high - mean.low) / 2:.1f}" if mean.high is not None else f"{mean.value:.1f}"


def load_grounders(models: list[str], examples: Sequence[Example], backbone: str | None = None) -> Iterator[Grounder]:
    return map(preload_embeddings(vtg.load(models[0], backbone), examples).with_model, models)


def answer_examples(grounder: Grounder, examples: Sequence[Example], **options: object) -> list[Result]:
    """Feature files hold no speech, so a query that asks for it is searched literally."""
    return [
        grounder.ground(index, label.query, 1, literal=grounder.needs_speech(label.query), **options)
        for index, label in examples
    ]


def get_best_window(result: Result) -> tuple[float, float]:
    return (result.segments[0].start, result.segments[0].end) if result.segments else (0, 0)


def print_recall(name: str, labels: Sequence[Label], windows: Sequence[tuple[float, float]]) -> None:
    scores = score_queries(labels, {label.qid: [(*window, 1)] for label, window in zip(labels, windows, strict=True)})
    columns = (format_estimate([each[metric] for each in scores], labels) for metric in METRICS)
    print(f"| {name} |", " | ".join(columns), "|", flush=True)


@app.command()
def recall(labels: Path, features: Path, models: list[str], backbone: str | None = None, controls: bool = True) -> None:
    """Print each model's recall. The controls are the papers' rules, shuffled queries, and a blind guess."""
    examples = load_examples(labels, features)
    truth = [label for _, label in examples]
    order = np.random.default_rng(0).permutation(len(truth))
    shuffled = [
        (index, replace(label, query=truth[n].query)) for (index, label), n in zip(examples, order, strict=True)
    ]
    for grounder in load_grounders(models, examples, backbone):
        rule = "nms" if grounder.checkpoint.manifest.model.kind == "cca" else "growth"
        runs = [("", examples, {}), (", random queries", shuffled, {}), (f", rule {rule}", examples, {"rule": rule})]
        for name, asked, options in runs if controls else runs[:1]:
            results = answer_examples(grounder, asked, **options)
            print_recall(grounder.name + name, truth, list(map(get_best_window, results)))
            if not name:
                print(f"| {grounder.name}, found | {format_estimate([each.found for each in results], truth)} |")
    print_recall("blind", truth, [(0, BLIND_FRACTION * index.duration) for index, _ in examples])


@app.command()
def typed(labels: Path, features: Path, models: list[str]) -> None:
    """Print the share of right answers to each kind of query on slide shows."""
    examples = load_examples(labels, features)
    for grounder in load_grounders(models, examples):
        groups: dict[str, list[tuple[bool, Label]]] = defaultdict(list)
        for (_, label), result in zip(examples, answer_examples(grounder, examples), strict=True):
            for group in ("all", label.fields.get("kind", "no kind")):
                groups[group].append((is_right(label.windows, result.found, get_best_window(result)), label))
        for name, group in sorted(groups.items()):
            print(f"| {grounder.name} | {name} | {len(group)} | {format_estimate(*zip(*group, strict=True))} |")


@app.command()
def maps(boxes: Path, features: Path) -> None:
    """Print how often an object is outlined, and how often the peak of its map lies in one of its boxes."""
    grounder, hits, is_drawn = vtg.load(), [], []
    for row in read_json_lines(boxes):
        index = Index.load(features / f"{row['vid']}.npz")
        if grids := list(grounder.where(index, row["word"], row["time"]).values()):
            hits.append(build_box_mask(row["boxes"], len(grids[-1])).flat[grids[-1].argmax()])
            is_drawn.append(grids[-1].max() >= 0.5)
    print(f"{len(hits)} objects, {np.mean(is_drawn):.1%} outlined")
    print(f"peak in a box: {np.mean(hits):.1%} of all, {np.mean(hits, where=is_drawn):.1%} of those outlined")


@app.command()
def headers(labels: Path, features: Path, models: list[str]) -> None:
    """Print the median correlation of the headers' values with the exact games', for the first query of each video."""
    examples = list(dict(reversed(load_examples(labels, features))).items())
    for grounder in load_grounders(models, examples):
        correlations = defaultdict(list)
        for index, label in examples:
            pair = [grounder.compute_interactions(index, label.query, exact) for exact in (False, True)]
            for name in ("matching_row", "word_matrix", "frame_values"):
                correlations[name].append(np.corrcoef([getattr(each, name).ravel() for each in pair])[0, 1])
        print(grounder.name, {name: round(float(np.nanmedian(values)), 2) for name, values in correlations.items()})


if __name__ == "__main__":
    app()
