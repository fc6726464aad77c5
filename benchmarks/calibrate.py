"""Fit the shipped calibrator, and print its cross-validated accuracy. Give it training splits only.

python -m benchmarks.calibrate FOOTAGE_LABELS SLIDE_LABELS CLIP_LABELS FEATURES
"""

import zlib
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

import vtg
from benchmarks.examples import build_montage_examples, load_examples, preload_embeddings
from benchmarks.footage import TEXT_KINDS
from vtg.answer.visual import score_description
from vtg.common.intervals import compute_iou
from vtg.models import SHIPPED_NAMES, checkpoint
from vtg.result import MATCH_THRESHOLD, VERY_LIKELY
from vtg.training.calibration import MIN_IOU, Observation, collect_observations, fit_calibrator

FOLD_COUNT = 4
SET_WEIGHTS = {"footage": 1, "coarse": 0.5, "slides": 1, "clips": 0.5}
NEAR_MISS_WEIGHT = 2  # a near miss is the wrong answer that users notice

type Row = tuple[Observation, str, int]  # with its kind and its fold


def remove_regions(observation: Observation) -> Observation:
    similarities = replace(observation.similarities, region_rows=None)
    return replace(observation, similarities=similarities, video=replace(observation.video, has_regions=False))


def print_cross_validation(sets: dict[str, list[Row]]) -> None:
    """Print the accuracy on each set, where each video is scored by a calibrator that was fitted without it."""
    outcomes = defaultdict(list)
    for fold in range(FOLD_COUNT):
        calibrator = fit_calibrator([each for rows in sets.values() for each, _, own in rows if own != fold])
        for name, rows in sets.items():
            for each, kind, _ in (row for row in rows if row[2] == fold):
                evidence = score_description(each.similarities, each.video, each.intervals, calibrator.with_regions)
                best = evidence.segments[0]
                overlap = compute_iou([best.start, best.end], each.windows).max(initial=0)
                outcomes[name].append((best.score, overlap, len(each.windows), "near" in kind))
    print("| Set | Queries | Right | R1@0.5 | Present kept | Near misses refused | Sure | Sure and right |")
    for name, rows in outcomes.items():
        scores, overlaps, window_counts, near = np.transpose(rows)
        is_present, is_found, is_sure = window_counts > 0, scores >= MATCH_THRESHOLD, scores >= VERY_LIKELY
        is_right = np.where(is_present, is_found & (overlaps >= MIN_IOU), ~is_found)
        groups = [is_right, overlaps[is_present] >= 0.5, is_found[is_present], ~is_found[near > 0]]
        groups += [is_sure[is_present], is_right[is_sure]]
        print(f"| {name} | {len(rows)} |", *(f"{100 * each.mean():.1f} |" if len(each) else "|" for each in groups))


def main(footage_labels: Path, slide_labels: Path, clip_labels: Path, features: Path) -> None:
    """`features` has the subdirectories footage, coarse, slides and clips, from `vtg extract`."""
    examples = {
        "footage": load_examples(footage_labels, features / "footage"),
        "coarse": load_examples(footage_labels, features / "coarse"),
        "slides": load_examples(slide_labels, features / "slides"),
        "clips": list(build_montage_examples(clip_labels, features / "clips")),
    }
    examples = {
        name: [each for each in own if each[1].fields["kind"] not in TEXT_KINDS] for name, own in examples.items()
    }
    grounder = preload_embeddings(vtg.load(), [example for own in examples.values() for example in own])
    sets: dict[str, list[Row]] = defaultdict(list)
    for name, own in examples.items():
        for (_, label), observation in zip(own, collect_observations(grounder, own), strict=True):
            if observation:
                kind = label.fields["kind"]
                weight = SET_WEIGHTS[name] * (NEAR_MISS_WEIGHT if "near" in kind else 1)
                sets[name].append(
                    (replace(observation, weight=weight), kind, zlib.crc32(label.vid.encode()) % FOLD_COUNT)
                )
    print_cross_validation(sets)

    observations = [observation for rows in sets.values() for observation, _, _ in rows]
    calibrator = fit_calibrator([*observations, *map(remove_regions, observations)])
    for name in SHIPPED_NAMES:
        shipped = checkpoint.load(name)
        manifest = shipped.manifest.model_copy(update={"calibrator": calibrator})
        checkpoint.save(checkpoint.SHIPPED_DIRECTORY / name, manifest, shipped.model)


if __name__ == "__main__":
    typer.run(main)
