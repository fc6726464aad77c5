"""Training data: labels and features as examples, with the embeddings of their sentences and words."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from vtg.backbone import TextEncoder
from vtg.common.tables import parse_each
from vtg.errors import DataError
from vtg.labels.reading import Label, Window
from vtg.query.sentence import Sentence, Texts, parse
from vtg.query.terms import split_terms
from vtg.training.features import read_features
from vtg.training.settings import Settings
from vtg.training.vectors import load_text_embeddings
from vtg.training.workers import track_progress


@dataclass(frozen=True)
class Example:
    """One video and its sentences."""

    features: np.ndarray  # (T, D)
    edges: np.ndarray  # (T + 1,) seconds
    sentences: tuple[int, ...]  # indices into the corpus
    windows: tuple[tuple[Window, ...], ...]  # for each sentence; empty if they are unknown or it is absent
    sources: tuple[str, ...]  # for each sentence, the video that its footage was cut from
    trimmed: bool = False  # a short clip, which each sentence describes as a whole


@dataclass(frozen=True)
class Corpus:
    examples: list[Example]
    sentences: list[Sentence]
    sentence_vectors: Tensor  # (sentences, D)
    vocabulary: list[str]
    word_vectors: Tensor  # (1 + vocabulary, D); row 0 is padding
    word_ids: list[Tensor]  # each sentence's rows in word_vectors
    backbone: str | None  # that extracted the features, if they record it
    absent: frozenset[int] = frozenset()  # the indices of the sentences that are not in their video

    def get_texts(self, indices: Sequence[int]) -> tuple[Texts, Tensor]:
        """Return the embeddings of the sentences at `indices`, and their padded word ids `(B, M)`."""
        word_ids = pad_sequence([self.word_ids[index] for index in indices], batch_first=True)
        return Texts(self.sentence_vectors[list(indices)], self.word_vectors[word_ids]), word_ids

    def compute_hash(self) -> str:
        digest = hashlib.sha256(repr([*(sentence.text for sentence in self.sentences), *sorted(self.absent)]).encode())
        for example in self.examples:
            digest.update(example.features.tobytes() + repr((example.sentences, example.windows)).encode())
        return digest.hexdigest()


def read_examples(
    groups: Mapping[Path, Sequence[Label]], settings: Settings, step_seconds: float | None
) -> tuple[list[Example], list[Label], str | None]:
    """Return an example for each feature file, the labels in the order that they index, and the features' backbone."""
    ordered_labels: list[Label] = []
    feature_types: dict[tuple[int, str | None], Path] = {}

    def read_example(_: str, path: Path) -> Example:
        labels, index = groups[path], read_features(path, groups[path], step_seconds)
        feature_types.setdefault((index.features.shape[1], index.backbone), path)
        trimmed = all(label.trimmed for label in labels)
        labels = labels[: settings.max_captions] if trimmed else labels
        windows = tuple(((0.0, index.duration),) if label.trimmed else label.windows for label in labels)
        sentences = tuple(range(len(ordered_labels), len(ordered_labels) + len(labels)))
        ordered_labels.extend(labels)
        example = Example(
            index.features, index.edges, sentences, windows, tuple(label.source for label in labels), trimmed
        )
        return _downsample_example(example, settings.max_frames)

    paths = track_progress(list(groups), "Reading features")
    examples = parse_each(((groups[path][0].location, path) for path in paths), read_example)
    if len(feature_types) > 1:
        types = (f"{path.name} ({size} from {name or 'another tool'})" for (size, name), path in feature_types.items())
        raise DataError(
            f"The features differ in dimensions or backbone: {' and '.join(types)}. Extract them all the same way."
        )
    return examples, ordered_labels, next(iter(feature_types))[1]


def build_corpus(
    examples: list[Example], labels: Sequence[Label], backbone: str | None, encoder: TextEncoder
) -> Corpus:
    """Embed the output of `read_examples`. A sentence that is too long for the text tower is truncated."""
    queries = ((label.location, label.query) for label in labels)
    sentences = parse_each(queries, lambda _, query: parse(query, encoder, truncate=True))
    terms = [[term.text for term in split_terms(sentence.text)] for sentence in sentences]
    vocabulary = sorted({word for words in terms for word in words})
    rows = {word: row for row, word in enumerate(vocabulary, 1)}
    return Corpus(
        examples,
        sentences,
        load_text_embeddings(encoder, [sentence.text for sentence in sentences]),
        vocabulary,
        F.pad(load_text_embeddings(encoder, vocabulary, words=True), (0, 0, 1, 0)),
        [torch.tensor([rows[word] for word in words]) for words in terms],
        backbone,
        frozenset(index for index, label in enumerate(labels) if label.absent),
    )


def split_examples(
    examples: Sequence[Example], fraction: float, *, round_up: bool
) -> tuple[list[Example], list[Example]]:
    """Return the training and the held-out examples. No source video is in both, and the seed has no effect.

    `fraction` of the source videos are held out. The contrastive loss needs two, so a single one is held out only with
    `round_up`, which also holds out one of as few as two.
    """
    sources = sorted(
        {example.sources[0] for example in examples}, key=lambda name: hashlib.sha256(name.encode()).digest()
    )
    count = min(math.ceil(len(sources) * fraction), len(sources) - 1) if round_up else int(len(sources) * fraction)
    held_out = set(sources[:count] if round_up or count > 1 else [])
    training = [example for example in examples if example.sources[0] not in held_out]
    return training, [example for example in examples if example.sources[0] in held_out]


def _downsample_example(example: Example, max_frames: int) -> Example:
    if len(example.features) <= max_frames:
        return example
    boundaries = np.linspace(0, len(example.features), max_frames + 1).round().astype(int)
    sums = np.add.reduceat(example.features, boundaries[:-1])
    return replace(
        example, features=sums / np.linalg.norm(sums, axis=1, keepdims=True), edges=example.edges[boundaries]
    )
