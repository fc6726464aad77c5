"""Accuracy on real footage, from the output of `vtg predict`: `python -m benchmarks.footage --help`."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

import vtg
from benchmarks.examples import preload_embeddings, read_json_lines
from vtg.answer.segments import find_intervals
from vtg.answer.similarity import list_texts
from vtg.common.intervals import compute_iou
from vtg.labels.reading import Label, read_labels
from vtg.query.parser import parse_query
from vtg.result import VERY_LIKELY

MIN_IOU = 0.3
CONFIDENCE_BANDS = (0, 0.25, 0.5, 0.7, VERY_LIKELY)
TEXT_KINDS = ("text", "near text")

app = typer.Typer(add_completion=False)


def compute_best_iou(label: Label, window: list[float]) -> float:
    return float(compute_iou(window[:2], np.reshape(label.windows, (-1, 2))).max(initial=0))


def print_row(name: str, *columns: list[bool]) -> None:
    print(f"| {name} |", *(f"{100 * np.mean(each):.1f} ({len(each)}) |" if each else "|" for each in columns))


@app.command()
def score(labels: Path, predictions: Path) -> None:
    """Print accuracy by kind of query and of footage, and the reliability table. Counts are in brackets."""
    by_qid = {line["qid"]: line for line in read_json_lines(predictions)}
    groups: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    bands: dict[float, tuple[list[bool], list[bool]]] = defaultdict(lambda: ([], []))
    for label in read_labels(labels):
        line, kind = by_qid[label.qid], label.fields["kind"]
        overlap = compute_best_iou(label, [*line["pred_relevant_windows"], [0, 0]][0])
        outcome = {"right": line["found"] and overlap >= MIN_IOU if label.windows else not line["found"]}
        if label.windows:
            outcome |= {"R1@0.5": overlap >= 0.5, "kept": line["found"], "sure": line["confidence"] >= VERY_LIKELY}
        if line["confidence"] >= VERY_LIKELY:
            outcome["sure and right"] = outcome["right"]
        for group in ["all", kind, label.fields["footage"], *([] if kind in TEXT_KINDS else ["all but text"])]:
            for name, value in outcome.items():
                groups[group][name].append(value)
        is_present, is_right = bands[max(least for least in CONFIDENCE_BANDS if line["confidence"] >= least)]
        is_present.append(bool(label.windows))
        is_right.append(overlap >= MIN_IOU)

    print("| Group | Right | R1@0.5 | Present kept | Present and sure | Sure and right |")
    for group, columns in sorted(groups.items()):
        print_row(group, *(columns[name] for name in ("right", "R1@0.5", "kept", "sure", "sure and right")))
    print("\n| Confidence from | In the video | Best segment right |")
    for least, columns in sorted(bands.items()):
        print_row(str(least), *columns)


@app.command()
def ablation(labels: Path, videos: Path) -> None:
    """Print what each stage adds, on the queries that are not about text. It indexes `videos` through the cache."""
    grounder, paths = vtg.load(), {path.stem: path for path in videos.iterdir()}
    examples = [(None, label) for label in read_labels(labels) if label.fields["kind"] not in TEXT_KINDS]
    grounder = preload_embeddings(grounder, examples)
    models = {name: grounder.with_model(name) for name in ("zero-shot", "game-shapley", "cca", "game")}
    outcomes, indexes = defaultdict(list), {}
    for _, label in examples:
        if label.vid not in indexes:
            indexes = {label.vid: [grounder.index(paths[label.vid], refine=refine) for refine in (False, True)]}
        leaves = parse_query(label.query, grounder.backbone.text).leaves
        text = leaves[0].text if leaves else label.query
        for sampling, index in zip(("coarse", "default"), indexes[label.vid], strict=True):
            similarities, video = grounder.compute_similarities(index, text)
            backbone_row = video.frames @ grounder.texts.get_embeddings(list_texts(text))[0].numpy()
            header_row = similarities.output.curve.numpy()
            for name, row in (("backbone alone", backbone_row), ("headers alone", header_row)):
                curve = video.smooth_rows(row / row.std() * backbone_row.std() / video.unit)
                start, _, end = next(find_intervals(replace(similarities, curve=curve), video))
                outcomes[f"{name}, {sampling} index"].append((label, True, video.spans.edges[[start, end]]))
            start, _, end = next(find_intervals(similarities, video))
            outcomes[f"whole curve, {sampling} index"].append((label, True, video.spans.edges[[start, end]]))
            for name, model in models.items() if sampling == "default" else [("game", grounder)]:
                result = model.ground(index, label.query, 1, literal=model.needs_speech(label.query))
                window = [result.segments[0].start, result.segments[0].end] if result.segments else [0, 0]
                outcomes[f"{name} with calibrator, {sampling} index"].append((label, result.found, window))

    print("| Pipeline | Right | R1@0.5 |")
    for name, rows in outcomes.items():
        overlaps = [(label, found, compute_best_iou(label, window)) for label, found, window in rows]
        is_right = [found and overlap >= MIN_IOU if label.windows else not found for label, found, overlap in overlaps]
        print_row(name, is_right, [overlap >= 0.5 for label, _, overlap in overlaps if label.windows])


if __name__ == "__main__":
    app()
