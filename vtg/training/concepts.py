"""CCA's concepts and their relations, mined from the training sentences."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

MIN_OCCURRENCES = 5
MAX_CONCEPTS = 512
MIN_CO_OCCURRENCE = 0.168
MIN_COSINE = 0.6  # of two centred word vectors
NEIGHBOURS_WEIGHT = 0.25


def mine_concepts(sentences: Sequence[Tensor]) -> Tensor:
    """Return the ids of frequent words, most frequent first. A tiny corpus gives its most frequent, however rare."""
    counts = torch.cat([words.unique() for words in sentences]).bincount()
    frequent = counts.argsort(descending=True, stable=True)[:MAX_CONCEPTS]
    return frequent[counts[frequent] >= counts.max().clamp_max(MIN_OCCURRENCES)]


def build_concept_graph(concepts: Tensor, vectors: Tensor, sentences: Sequence[Tensor]) -> Tensor:
    """Return the normalised adjacency `(M, M)`, which links concepts that co-occur or have similar `vectors`."""
    occurrences = torch.stack([torch.isin(concepts, words) for words in sentences]).float()
    co_occurrences, vectors = occurrences.T @ occurrences, normalize(vectors)
    edges = (co_occurrences / co_occurrences.diagonal()[:, None] >= MIN_CO_OCCURRENCE) | (
        vectors @ vectors.T >= MIN_COSINE
    )
    edges = edges.float().fill_diagonal_(0)
    graph = NEIGHBOURS_WEIGHT * edges / edges.sum(1, keepdim=True).clamp_min(1) + torch.eye(len(edges))
    scale = graph.sum(1).rsqrt()
    return scale[:, None] * graph * scale
