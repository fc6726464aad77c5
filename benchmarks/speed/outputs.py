"""`python -m benchmarks.speed.outputs SHORT.mp4 LONG.mp4` times exports, reports and study commands."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from typing import Annotated, Any

import numpy as np
import psutil
import typer

import vtg
from vtg import export
from vtg.common.tables import write_csv
from vtg.grounder import Grounder
from vtg.index import Index, compute_edges
from vtg.result import Segment
from vtg.speech.matching import find_spoken
from vtg.speech.subtitle_text import read_subtitles
from vtg.study.design import load_design
from vtg.study.schedule import CHOICES, build_schedule
from vtg.study.store import ANSWERS_DIRECTORY, Answer, Response
from vtg.video import write_clip
from vtg.video.example import example_video

QUERY = "a man and a woman near a tree"
ENCODED_SAMPLES = 16
SAMPLE_SECONDS, CUE_SECONDS, CLIP_SECONDS = 2, 3, 10
SIZES = {  # queries to score; a study's items and participants
    "100 queries; 6 items, 20 participants": (100, 6, 20),
    "10,000 queries; 30 items, 250 participants": (10_000, 30, 250),
}
STUDY = """format = 1
title = "Timing"
consent = "Agreed?"
instructions = "Watch."
tasks = ["mark", "rate", "compare"]
attention_checks = 0
videos = {videos}
conditions = [{{naparent = "start", control = "start"}}, {{naparent = "random", control = "random"}}]
"""

Jobs = dict[str, Callable[[], object]]


def make_upsampled_index(grounder: Grounder, path: Path) -> Index:
    """Return an index of the full size quickly, by repeating each of the first samples up to the next one."""
    with closing(grounder.index_steps(path, cache=False)) as steps:
        partial_index = next(index for index in steps if index.complete or len(index.times) >= ENCODED_SAMPLES)
    assert partial_index.regions and partial_index.motion is not None
    times = np.arange(SAMPLE_SECONDS / 2, partial_index.duration, SAMPLE_SECONDS)
    nearest = np.array([partial_index.sample_at(seconds) for seconds in times])
    return replace(
        partial_index,
        times=times,
        edges=compute_edges(times, partial_index.duration),
        features=partial_index.features[nearest],
        thumbnails=tuple(partial_index.thumbnails[n] for n in nearest),
        regions=partial_index.regions.take(nearest),
        motion=partial_index.motion[np.minimum(nearest[:-1], len(partial_index.motion) - 1)],
        progress=1.0,
        coarse=None,
        miniatures=None,
    )


def make_video_jobs(grounder: Grounder, path: Path, directory: Path) -> Jobs:
    index = make_upsampled_index(grounder, path)
    result, where = grounder.ground(index, QUERY), partial(grounder.where, index)
    start = max(min(result.segments[0].start, index.duration - CLIP_SECONDS), 0)
    span, outlines = Segment(start, start + CLIP_SECONDS), partial(where, QUERY)
    where(QUERY, 0)
    with (directory / "said.vtt").open("w", encoding="utf-8") as file:
        file.write("WEBVTT\n")
        for second in range(0, int(index.duration), CUE_SECONDS):
            stamps = (time.strftime("%H:%M:%S.000", time.gmtime(second + later)) for later in (0, CUE_SECONDS))
            file.write(f"\n{' --> '.join(stamps)}\nAnd so, after {second} seconds, {QUERY}.\n")

    def search_subtitles() -> object:
        transcript = read_subtitles(path, index.duration, directory / "said.vtt")
        return find_spoken(transcript, "after thirty seconds", "quotation")

    return {
        "JSON": partial(export.write_json, result, directory / "a.json"),
        "CSV": partial(export.write_csv, result, directory / "a.csv"),
        "subtitles: read, and find a phrase": search_subtitles,
        "word maps of one frame": partial(outlines, start),
        "figure, PNG": partial(export.write_figure, result, index, directory / "a.png", where=outlines),
        "figure, SVG": partial(export.write_figure, result, index, directory / "a.svg", where=outlines),
        "figure, PNG, from the video with no index": partial(export.write_figure, result, path, directory / "b.png"),
        f"clip of {CLIP_SECONDS} s": partial(write_clip, path, span.start, span.end, directory / "a.mp4"),
        f"overlay of {CLIP_SECONDS} s": partial(
            export.write_overlay, path, result, span, directory / "b.mp4", where=outlines
        ),
        "page (`--html`)": lambda: vtg.show(path, result, where).save(directory / "a.html"),
        "`vtg study build`, with no model": make_command("study", "build", write_study(directory / "study", path, 6)),
    }


def make_table_jobs(queries: int, items: int, participants: int, directory: Path) -> Jobs:
    random = Random(0)

    def make_window() -> list[float]:
        return [start := round(random.uniform(0, 100), 1), round(start + random.uniform(2, 40), 1)]

    labels = [{"qid": n, "vid": f"v{n // 4}", "query": f"{QUERY} {n}", "duration": 150} for n in range(queries)]
    lines: dict[str, Callable[[], Any]] = {
        "relevant_windows": lambda: [make_window()],
        "pred_relevant_windows": lambda: [[*make_window(), random.random()] for _ in range(10)],
    }
    files = [directory / f"{key}.jsonl" for key in lines]
    for path, (key, windows) in zip(files, lines.items(), strict=True):
        path.write_text("".join(f"{json.dumps(label | {key: windows()})}\n" for label in labels))
    make_command("study", "build", study := write_study(directory / "study", example_video(), items))()
    write_answers(study, participants, random)
    return {
        "`vtg eval --json`": make_command("eval", *files, "--json"),
        "`vtg eval`, with intervals": make_command("eval", *files),
        "`vtg eval --report`": make_command("eval", *files, "--report", directory / "report"),
        "`vtg study report`": make_command("study", "report", study),
    }


def write_study(directory: Path, video: Path, items: int) -> Path:
    write_csv(directory / "items.csv", ("video", "query"), [(video.name, f"{QUERY} {n}") for n in range(items)])
    (directory / "study.toml").write_text(
        STUDY.format(videos=json.dumps(str(video.resolve().parent))), encoding="utf-8"
    )
    return directory


def write_answers(study: Path, participants: int, random: Random) -> None:
    design = load_design(study)
    (study / ANSWERS_DIRECTORY).mkdir()
    for number in range(participants):
        identity: dict[str, Any] = {
            "design": design.id,
            "participant": f"{number:012X}",
            "number": number,
            "scripted": True,
        }
        with (study / ANSWERS_DIRECTORY / f"{identity['participant']}-0.jsonl").open("w", encoding="utf-8") as file:
            for position, step in enumerate(build_schedule(design, number)):
                choice = "span" if step.task == "mark" else random.choice([*CHOICES.get(step.task, [None])])
                span = (random.uniform(0, 10), random.uniform(11, 20)) if choice == "span" else None
                response = Response(seconds=5, choice=choice, span=span)
                print(Answer(**identity, position=position, step=step, response=response).model_dump_json(), file=file)


def make_command(*arguments: str | Path) -> Callable[[], object]:
    return partial(subprocess.check_output, [sys.executable, "-m", "vtg", *arguments], stderr=subprocess.STDOUT)


def get_cpu_seconds() -> float:
    """Return the CPU time of this process and its descendants, such as the decoders."""
    parent = psutil.Process()
    return sum(sum(process.cpu_times()[:4]) for process in (parent, *parent.children(recursive=True)))


def time_jobs(jobs: Jobs) -> dict[str, str]:
    cells = {}
    for name, job in jobs.items():
        cpu_seconds, started_at = get_cpu_seconds(), time.perf_counter()
        job()
        cells[name] = f"{time.perf_counter() - started_at:.2f} ({get_cpu_seconds() - cpu_seconds:.2f})"
    return cells


def print_columns(columns: Mapping[str, Mapping[str, str]]) -> None:
    rows = [[name, *(cells[name] for cells in columns.values())] for name in next(iter(columns.values()))]
    table = [["seconds (of processor time)", *columns], ["---"] * (len(columns) + 1), *rows]
    print(*(f"| {' | '.join(row)} |" for row in table), "", sep="\n", flush=True)


def main(videos: Annotated[list[Path], typer.Argument(help="A short video and a long one.", exists=True)]) -> None:
    """Time each export, report and study command once. Commands include Python's start. Needs vtg[dev]."""

    def time_column(make_jobs: Callable[[Path], Jobs]) -> dict[str, str]:
        with tempfile.TemporaryDirectory() as directory:
            return time_jobs(make_jobs(Path(directory)))

    grounder = vtg.load()
    with tempfile.TemporaryDirectory() as directory:  # so that no row pays for imports
        export.write_figure(
            grounder.ground(make_upsampled_index(grounder, example_video()), QUERY), None, f"{directory}/a.png"
        )
    print_columns({path.stem: time_column(partial(make_video_jobs, grounder, path)) for path in videos})
    print_columns({name: time_column(partial(make_table_jobs, *size)) for name, size in SIZES.items()})


if __name__ == "__main__":
    typer.run(main)
