"""The accuracy and speed of a search over many videos.

python -m benchmarks.search accuracy LABELS VIDEOS
python -m benchmarks.search speed --video-count 1000
"""

import resource
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import typer

import vtg
from vtg.index import Index, compute_edges
from vtg.labels.reading import read_labels
from vtg.search import SearchResult, VideoCollection, list_videos, search_steps

RANKED_KINDS = ("thing", "scene", "state")
SYNTHETIC_SECONDS = 360
SYNTHETIC_INTERVAL_SECONDS = 2

app = typer.Typer(add_completion=False)


class SavedIndexes(VideoCollection):
    """A collection of the files that `Index.save` writes, instead of videos."""

    def load_index(self, path: Path, cancelled: object = None) -> Index:
        return Index.load(path)


def rank_videos(collection: VideoCollection, query: str) -> SearchResult:
    """Return the result that precedes refinement."""
    steps = search_steps(collection.grounder, collection, query)
    return next(step for step in steps if step.completed_count == step.video_count)


@app.command("accuracy")
def measure_accuracy(labels_path: Path, directory: Path, refine: bool = True) -> None:
    """Count the queries whose own video comes first, and the absent queries that match in any video."""
    grounder, labels = vtg.load(), read_labels(labels_path)
    paths = [path for path in list_videos(directory) if path.stem in {label.vid for label in labels}]
    collection, counts = VideoCollection(grounder, paths), Counter[str]()
    features = {path.stem: entry.features.float().numpy() for path, entry in collection.read_entries(paths)}
    for label in labels:
        kind = label.fields.get("kind")
        if kind not in (*RANKED_KINDS, "absent"):
            continue
        result = grounder.search_videos(collection, label.query) if refine else rank_videos(collection, label.query)
        if kind == "absent":
            counts.update({"absent queries": 1, "absent, matched in any video": result.found})
            continue
        vector = grounder.encode_query(label.query)
        cosine_best = max(features, key=lambda name: (features[name] @ vector).max())
        is_first = bool(result.moments) and result.moments[0].video.stem == label.vid
        counts.update({"present queries": 1, "own video first, plain cosine": cosine_best == label.vid})
        counts.update({"own video first, vtg": is_first, "own video first and matched": is_first and result.found})
    for name, count in counts.items():
        print(f"{name}: {int(count)}")


@app.command("speed")
def measure_speed(video_count: int = 1000) -> None:
    """Time new queries on synthetic indexes of six minutes each."""
    grounder, generator = vtg.load(), np.random.default_rng(0)
    times = np.arange(SYNTHETIC_INTERVAL_SECONDS / 2, SYNTHETIC_SECONDS, SYNTHETIC_INTERVAL_SECONDS)
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, f"{number}.npz") for number in range(video_count)]
        for path in paths:
            features = generator.standard_normal((len(times), grounder.backbone.text.dimension), np.float32)
            features /= np.linalg.norm(features, axis=1, keepdims=True)
            Index(times, compute_edges(times, SYNTHETIC_SECONDS), features).save(path)
        collection = SavedIndexes(grounder, paths)
        for query in ("a first query loads the features", "a dog catches a frisbee", "a red car on a bridge"):
            started_at, cpu_started_at = time.perf_counter(), time.process_time()
            rank_videos(collection, query)
            print(
                f"{query}: {time.perf_counter() - started_at:.2f} s, {time.process_time() - cpu_started_at:.2f} s CPU"
            )
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")


if __name__ == "__main__":
    app()
