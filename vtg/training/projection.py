"""Features outside the text tower's space, such as I3D's: detecting them, and initializing their projection."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vtg.training.corpus import Corpus, Example

MIN_Z_SCORE = 3.0
MIN_AGREEMENT = 0.1  # a mean cosine that suffices alone, when there are too few videos for the z-score
RIDGE = 3.0  # times the features' mean variance


def shares_space(examples: Sequence[Example], corpus: Corpus) -> bool:
    """Whether videos are more similar to their own sentences than under a random permutation of the dimensions."""
    videos, sentences = _compute_mean_pairs(examples, corpus)
    if videos.shape[1] != sentences.shape[1]:
        return False
    videos, sentences = videos - videos.mean(0), sentences - sentences.mean(0)
    agreement = F.cosine_similarity(videos, sentences)
    # Unrelated spaces agree at random far more than their dimension suggests, as both sides vary in few directions.
    permutations = [
        torch.randperm(videos.shape[1], generator=torch.Generator().manual_seed(seed)) for seed in range(30)
    ]
    null_samples = [F.cosine_similarity(videos[:, permutation], sentences).mean() for permutation in permutations]
    return bool(agreement.mean() > min(MIN_Z_SCORE * float(torch.stack(null_samples).std()), MIN_AGREEMENT))


@torch.no_grad()
def initialize_projection(projection: nn.Linear, examples: Sequence[Example], corpus: Corpus) -> None:
    """Fit `projection` by ridge regression from each video's mean feature to its mean sentence. It uses no windows."""
    videos, sentences = (side.double() for side in _compute_mean_pairs(examples, corpus))
    inputs, outputs = videos - videos.mean(0), sentences - sentences.mean(0)
    covariance = inputs.T @ inputs
    ridge = (RIDGE * covariance.diagonal().mean() + 1e-9) * torch.eye(len(covariance))
    weight = torch.linalg.solve(covariance + ridge, inputs.T @ outputs).T
    weight /= (inputs @ weight.T).norm(dim=1).mean().clamp_min(1e-9)
    # All frames get a common component orthogonal to the sentences, as a backbone's have, so cosines keep their scale.
    common = torch.linalg.eigh(outputs.T @ outputs).eigenvectors[:, 0]
    projection.weight.copy_(weight)
    projection.bias.copy_(2 * common - weight @ videos.mean(0))


def _compute_mean_pairs(examples: Sequence[Example], corpus: Corpus) -> tuple[Tensor, Tensor]:
    videos = torch.from_numpy(np.stack([example.features.mean(0) for example in examples]))
    return videos, torch.stack([corpus.sentence_vectors[list(example.sentences)].mean(0) for example in examples])
