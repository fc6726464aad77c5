"""Labelled queries with their indexes, for fitting and for measuring accuracy."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from vtg.answer.similarity import list_texts
from vtg.grounder import Grounder
from vtg.index import Index
from vtg.index.regions import Regions
from vtg.labels.reading import Label, read_labels
from vtg.query.parser import parse_query
from vtg.query.sentence import EmbeddingCache, Text
from vtg.training.features import FEATURE_SUFFIXES, group_by_file, read_features
from vtg.training.vectors import load_text_embeddings

type Example = tuple[Index, Label]

MONTAGE_ROUNDS = (slice(11, 12), slice(14, 15), slice(17, 18))  # of a clip's captions; the models train on the first 10


def read_json_lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def load_examples(labels: Path, features: Path) -> list[Example]:
    """Return the labels that have a feature file in `features`, each with its index."""
    available = [label for label in read_labels(labels) if any(features.glob(f"{label.vid}.np[yz]"))]
    groups = group_by_file(available, features, FEATURE_SUFFIXES)
    indexes = {path: read_features(path, own) for path, own in groups.items()}
    return [(indexes[path], label) for path, own in groups.items() for label in own]


def join_indexes(indexes: Sequence[Index]) -> tuple[Index, np.ndarray]:
    """Return `indexes` end to end, and the times at which each begins and the last ends."""
    starts = np.cumsum([0, *(index.duration for index in indexes)])
    cut = np.full_like(indexes[0].motion[:1], 255)
    joined = Index(
        times=np.concatenate([index.times + start for index, start in zip(indexes, starts, strict=False)]),
        edges=np.concatenate([[0], *(index.edges[1:] + start for index, start in zip(indexes, starts, strict=False))]),
        features=np.concatenate([index.features for index in indexes]),
        backbone=indexes[0].backbone,
        regions=Regions.join([index.regions for index in indexes]),
        motion=np.concatenate([part for index in indexes for part in (index.motion, cut)][:-1]),
    )
    return joined, starts


def build_montage_examples(clip_labels: Path, features: Path) -> Iterator[Example]:
    """Yield each clip's captions, and as many absent ones, on montages: of 2 to 8 clips, of one, and of all."""
    random = np.random.default_rng(0)
    clips = [clip for clip in read_json_lines(clip_labels) if (features / f"{clip['vid']}.npz").exists()]
    indexes = {clip["vid"]: Index.load(features / f"{clip['vid']}.npz", thumbnails=False) for clip in clips}
    for captions, (least, most) in zip(MONTAGE_ROUNDS, [(2, 8), (1, 1), (len(clips) // 2,) * 2], strict=True):
        remaining = list(random.permutation(clips))
        while remaining:
            count = random.integers(least, most + 1)
            shown, remaining = remaining[:count], remaining[count:]
            index, starts = join_indexes([indexes[clip["vid"]] for clip in shown])
            others = [clip for clip in clips if all(clip["source"] != each["source"] for each in shown)]
            for number, clip in enumerate(shown):
                label = Label(0, shown[0]["vid"], clip["captions"][captions][0], fields={"kind": "caption"})
                yield index, replace(label, windows=(tuple(starts[number : number + 2]),))
                if number % 2 == 0:
                    query = random.choice(others)["captions"][captions][0]
                    yield index, replace(label, query=query, absent=True, fields={"kind": "absent"})


class _PreloadedEmbeddings(EmbeddingCache):
    """The vectors of known texts, from the cache on disk that training uses."""

    def __init__(self, grounder: Grounder, texts: set[Text]) -> None:
        super().__init__(grounder.backbone.text)
        self.preloaded = {}
        for is_term in (False, True):
            if own := sorted(text for text in texts if text[1] == is_term):
                vectors = load_text_embeddings(grounder.backbone.text, [each.text for each in own], is_term)
                self.preloaded |= zip(own, vectors, strict=True)

    def get_embeddings(self, texts: Sequence[Text]) -> torch.Tensor:
        if all(text in self.preloaded for text in texts):
            return torch.stack([self.preloaded[text] for text in texts])
        return super().get_embeddings(texts)


def preload_embeddings(grounder: Grounder, examples: Sequence[Example]) -> Grounder:
    """Return a grounder that encodes no text of `examples` twice, in this run or a later one."""
    queries = {label.query for _, label in examples}
    leaves = [leaf for query in queries for leaf in parse_query(query, grounder.backbone.text).leaves]
    texts = {text for leaf in leaves for text in list_texts(leaf.text)}
    return replace(grounder, texts=_PreloadedEmbeddings(grounder, texts))
