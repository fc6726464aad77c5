"""What the models cost after the text pass, and what a training step costs: `python -m benchmarks.models`.

Features are random, which times the same as real ones.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import cycle
from statistics import median

import numpy as np
import torch
from torch.nn.functional import normalize

import vtg
from vtg.backbone.regions import REGION_COUNT
from vtg.grounder import Grounder
from vtg.index import Index
from vtg.index.regions import Regions
from vtg.index.spans import Spans
from vtg.models import checkpoint
from vtg.query.sentence import Sentence, Texts
from vtg.training.corpus import Corpus, Example
from vtg.training.loop import Loop
from vtg.training.settings import choose_settings
from vtg.training.train import build_objective
from vtg.training.workers import join_process_group

DIMENSION = 768
WORDS = 8
QUERY = "a small dog catches a frisbee in the park and brings it to a woman"
PROPOSALS = 1100


def measure_milliseconds(job: Callable[[], object], repeats: int = 50) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return 1000 * median(times)


def make_unit_vectors(*shape: int) -> torch.Tensor:
    return normalize(torch.randn(*shape, DIMENSION) + 1, dim=-1)


def make_random_index(count: int) -> Index:
    vectors, ones = (
        (500 * make_unit_vectors(count, REGION_COUNT)).to(torch.int8).numpy(),
        np.ones((count, REGION_COUNT), np.float32),
    )
    regions = Regions(vectors, 500 * ones, ones / REGION_COUNT, np.zeros((count, 14, 14), np.uint8), np.arange(count))
    return Index(
        2.0 * np.arange(count) + 1, 2.0 * np.arange(count + 1), make_unit_vectors(count).numpy(), regions=regions
    )


@torch.inference_mode()
def time_answers() -> None:
    queries = cycle(f"{QUERY}{' a' * n}" for n in range(10))  # more than the similarities that an index caches
    first_model, texts = vtg.load(), Texts(make_unit_vectors(1), make_unit_vectors(1, WORDS))
    for name in checkpoint.SHIPPED_NAMES:
        grounder = first_model.with_model(name)
        grounder.ground(make_random_index(2), QUERY)  # so that its text vectors are remembered

        def run_query(index: Index, grounder: Grounder = grounder, uncached: bool = False) -> None:
            grounder.ground(replace(index) if uncached else index, next(queries))

        for index in (make_random_index(200), make_random_index(1800)):
            first, later = (
                measure_milliseconds(partial(run_query, index, uncached=True), 5),
                measure_milliseconds(partial(run_query, index)),
            )
            print(f"{name}, {len(index.times)} frames: first query {first:.1f} ms, each later one {later:.1f} ms")

    cca = checkpoint.load("cca").model
    for index in map(make_random_index, range(40, 100)):
        if len((spans := Spans.from_features(index.features, index.edges)).starts) >= PROPOSALS:
            break
    gallery, concepts = cca.prepare_video(torch.from_numpy(index.features), spans)
    text, plain = cca.encode_text(texts.sentences, texts.words), cca.compute_plain_query(texts.sentences, texts.words)
    scoring = measure_milliseconds(
        lambda: cca.score_proposals(gallery, cca.encode_queries(text, concepts)[0], plain), 500
    )
    encoding = measure_milliseconds(lambda: cca.encode_text(texts.sentences, texts.words), 500)
    print(f"cca, {len(spans.starts)} proposals: scoring {scoring:.2f} ms, after {encoding:.2f} ms in the word encoder")


def time_training(samples: int = 64) -> None:
    """The paper's sample: 64 frames and one sentence of 20 words."""
    examples = [
        Example(index.features, index.edges, (n,), (((10.0, 30.0),),), (str(n),))
        for n, index in enumerate(make_random_index(64) for _ in range(samples))
    ]
    sentences, words = [Sentence(str(n), [], []) for n in range(samples)], list(torch.randint(1, 2000, (samples, 20)))
    corpus = Corpus(examples, sentences, make_unit_vectors(samples), [], make_unit_vectors(2000), words, None)
    for name, preset in [("game", "default"), ("game-shapley", "default"), ("game", "paper"), ("cca", "default")]:
        config, settings = choose_settings(name, preset, [], [])
        model = checkpoint.build(checkpoint.load(name).manifest.model.model_copy(update={"width": config.width}))
        model.background = make_unit_vectors(len(model.background))
        loop = Loop(build_objective(model, corpus, settings), corpus, settings, *join_process_group("cpu"))
        epoch = measure_milliseconds(partial(loop.train_epoch, examples, 0), 3)
        print(f"training {name}, preset {preset}: {epoch / samples:.1f} ms a sample")


if __name__ == "__main__":
    torch.manual_seed(0)
    time_answers()
    time_training()
