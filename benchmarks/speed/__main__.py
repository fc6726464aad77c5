"""`python -m benchmarks.speed FILES...` times indexing and queries against baselines, and prints Markdown tables."""

import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path
from statistics import geometric_mean, median
from typing import TYPE_CHECKING, Annotated

import numpy as np
import torch
import typer

import vtg
from benchmarks.speed.peers import ClipBaseline, StockBackbone
from benchmarks.speed.random_model import write_random_model
from benchmarks.speed.synthetic import write_repeated_video, write_synthetic_video
from vtg.backbone import choose_device
from vtg.common.cores import count_cores
from vtg.grounder import Grounder
from vtg.index import Index

if TYPE_CHECKING:
    from benchmarks.speed.web import App

# No two share an encoded word, so that the embedding cache answers none of them.
NEW_QUERIES = (
    "a woman pours coffee into a white cup",
    "two children kick a ball across the yard",
    "an old bus stops beside a stone bridge",
    "the chef slices onions on a wooden board",
    "a black horse jumps over a low fence",
    "someone paints a boat near the windy harbour",
    "a pilot checks the engine of a small plane",
    "snow covers the roofs of a quiet mountain village",
    "a singer drops her microphone during the loud concert",
)
BATCH_REPEATS = 4

Recipe = Callable[[Path], object]  # goes from a file to an answer

_queries = (f"a robot attacks in scene {number}" for number in count())


def measure_seconds(function: Callable[[], object]) -> float:
    started_at = time.perf_counter()
    function()
    return time.perf_counter() - started_at


def print_table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    header = list(header)
    print(*(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]), "", sep="\n", flush=True)


def time_encoders(grounder: Grounder, stock: StockBackbone) -> None:
    """Print the throughput of each image tower. Only vtg's includes resizing and regions."""
    config = grounder.encoder_config
    pixels = np.random.default_rng(0).integers(0, 256, (config.batch_size, 224, 398, 3), np.uint8)
    encoders = {"vtg, full quality": partial(config.encode, pixels)}
    if config.coarse:
        encoders["vtg, coarse"] = partial(config.coarse.encode, pixels)
    encoders["transformers, float32"] = partial(stock.encode_frames, len(pixels))
    seconds = [median(measure_seconds(encode) for _ in range(BATCH_REPEATS + 1)) for encode in encoders.values()]
    print_table(["", *encoders], [["Frames per second", *(f"{len(pixels) / each:.1f}" for each in seconds)]])


def time_queries(grounder: Grounder, indexes: dict[str, Index]) -> None:
    """Print the time of a new query on each index, and on a GPU its peak memory, weights included."""
    device, rows = grounder.backbone.text.device, []
    for name, index in indexes.items():
        grounder.ground(index, next(_queries))
        grounder.texts.vectors.clear()
        if device.type == "cuda":
            torch.cuda.reset_peak_memory_stats(device)
        seconds = median(measure_seconds(partial(grounder.ground, index, query)) for query in NEW_QUERIES)
        memory = f"{torch.cuda.max_memory_allocated(device) / 1e6:.0f}" if device.type == "cuda" else ""
        rows.append([name, str(len(index.times)), f"{seconds * 1e3:.0f}", memory])
    print_table(["", "Samples", "A new query, ms", "Peak GPU memory, MB"], rows)


def time_page(app: "App", path: Path) -> dict[str, float]:
    app.clear_indexes()
    started_at = time.perf_counter()
    with app.upload_video(path) as video:
        times = [time.perf_counter() - started_at for _ in app.poll_answers(video, next(_queries))]
    return {"vtg, page: first answer": times[0], "vtg, page: final answer": times[-1]}


def time_files(files: list[Path], recipes: dict[str, Recipe], app: "App | None", repeats: int) -> None:
    """Print the median seconds of each recipe on each file, and its speed-up over the first recipe."""
    runs: defaultdict[str, defaultdict[Path, list[float]]] = defaultdict(lambda: defaultdict(list))
    for path in files * repeats:
        if app:
            app.clear_indexes()
        times = {name: measure_seconds(partial(recipe, path)) for name, recipe in recipes.items()}
        for name, seconds in (times | (time_page(app, path) if app else {})).items():
            runs[name][path].append(seconds)
    medians = {name: np.array([median(by_file[path]) for path in files]) for name, by_file in runs.items()}
    baseline = next(iter(medians.values()))
    rows = [
        [name, *(f"{value:.2f}" for value in values), f"{geometric_mean(baseline / values):.2f}×"]
        for name, values in medians.items()
    ]
    print_table(["Seconds", *(path.stem for path in files), "Speed-up"], rows)


def time_growth(files: list[Path], model: str, device: str) -> None:
    """Print each file's times and peak memory in a newly started app."""
    from benchmarks.speed.web import start_app

    rows = []
    for path in files:
        with start_app(model, device) as app:
            app.clear_indexes()
            started_at, idle_bytes = time.perf_counter(), app.peak_bytes
            with app.upload_video(path) as video:
                uploaded = time.perf_counter() - started_at
                times = [time.perf_counter() - started_at for _ in app.poll_answers(video, next(_queries))]
                query = median(measure_seconds(partial(app.send_query, video, query)) for query in NEW_QUERIES)
            figures = [f"{value:.1f}" for value in (*app.start_seconds, uploaded, times[0], times[-1])]
            megabytes = [f"{value / 1e6:.0f}" for value in (idle_bytes, app.peak_bytes)]
            rows.append([path.stem, *figures, f"{query * 1e3:.0f}", *megabytes])
    header = ["", "Page served, s", "Model loaded, s", "Uploaded, s", "First answer, s", "Final answer, s"]
    print_table([*header, "A new query, ms", "Peak at start, MB", "Peak, MB"], rows)


def main(
    files: Annotated[
        list[Path] | None, typer.Argument(help="Videos to time. A GPU defaults to synthetic ones.", exists=True)
    ] = None,
    growth: Annotated[
        list[Path] | None, typer.Option(help="A video to time in a new app, with memory. Repeatable.", exists=True)
    ] = None,
    repeats: Annotated[int, typer.Option(help="Report the median of this many runs.", min=1)] = 1,
    interfaces: Annotated[bool, typer.Option("--interfaces", help="Also time the web API, page and command.")] = False,
    device: Annotated[str | None, typer.Option(help="The default is the fastest available.")] = None,
    random_weights: Annotated[bool, typer.Option("--random-weights", help="Download no backbone.")] = False,
) -> None:
    """Time vtg and the baselines, with warm models and no cached index. Timing files on a CPU needs ffmpeg."""
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ["VTG_CACHE"] = str(directory)
        selected = choose_device(device)
        is_cpu, device = selected.type == "cpu", str(selected)
        hardware = torch.cuda.get_device_name(selected) if selected.type == "cuda" else device
        print(f"{hardware}, {count_cores()} cores, torch {torch.__version__}\n")
        model = write_random_model(directory, selected) if random_weights else "game"
        grounder = vtg.load(model, device=device)

        synthetic = [write_synthetic_video(directory / "synthetic-720p.mp4", 3 if is_cpu else 60)]
        if not is_cpu and not files:
            synthetic.append(write_repeated_video(synthetic[0], directory / "synthetic-720p-hour.mp4", 60))
            files = synthetic
        time_queries(grounder, {path.stem: grounder.index(path, cache=False) for path in synthetic})
        stock = StockBackbone(grounder.backbone.source, selected)
        text_seconds = median(measure_seconds(stock.encode_text) for _ in NEW_QUERIES)
        print(f"One float32 pass of the text tower takes {text_seconds * 1e3:.0f} ms.\n")
        time_encoders(grounder, stock)
        del stock

        def find_moments(path: Path, *, refine: bool = True) -> object:
            return grounder.find_moments(path, next(_queries), cache=False, refine=refine)

        if files:
            baseline, app = ClipBaseline(selected), None
            recipes: dict[str, Recipe] = {"One decoding pass and CLIP B/32": baseline.score_with_pyav}
            if is_cpu:
                recipes = {
                    "Lighthouse's recipe": baseline.score_with_ffmpeg,
                    "vtg, coarse answer": partial(find_moments, refine=False),
                }
            recipes["vtg, final answer"] = find_moments
            if interfaces:
                from benchmarks.speed.web import start_app

                app = stack.enter_context(start_app(model, device))
                command = [sys.executable, "-m", "vtg", "ground", "--no-cache", "--model", model, "--device", device]
                recipes["vtg, web API"] = lambda path: app.call_api(path, next(_queries))
                recipes["vtg, command"] = lambda path: subprocess.check_output([*command, path, next(_queries)])
            for recipe in recipes.values():  # warm up
                recipe(synthetic[0])
            time_files(files, recipes, app, repeats)
        if growth:
            time_growth(growth, model, device)


if __name__ == "__main__":
    typer.run(main)
