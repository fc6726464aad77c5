"""The paper's cooperative games, computed from coalitions. docs/method.md has the derivation.

Players are `(..., N, D)`. A row of zeros is a null player, which changes nothing: that is how batches are padded.
"""

from functools import cache, reduce

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from vtg.models.config import GameIndex

MAX_ENUMERATED_PLAYERS = 9
SAMPLED_COALITIONS = 2**MAX_ENUMERATED_PLAYERS
SHAPLEY_NODES = 6  # exact up to 13 players; beyond that it is a close quadrature
WINDOW_RADIUS = 2  # a self-modal game is played with this many neighbours on each side
WINDOW = 2 * WINDOW_RADIUS + 1
EMPTY = 1e-3  # a coalition whose squared sum is below this is empty


@cache
def get_join_probabilities(index: GameIndex) -> tuple[tuple[float, float], ...]:
    """Return the probabilities `p` with which players join a coalition, and the weight of each in the index."""
    if index == "banzhaf":
        return ((0.5, 1.0),)
    nodes, weights = np.polynomial.legendre.leggauss(SHAPLEY_NODES)
    return tuple(zip(((nodes + 1) / 2).tolist(), (weights / 2).tolist(), strict=True))


def list_coalitions(count: int, probability: float, like: Tensor) -> tuple[Tensor, Tensor]:
    """Return membership masks `(C, count)` and their probabilities `(C,)`: all, or a fixed antithetic sample."""
    if count <= MAX_ENUMERATED_PLAYERS:
        masks = (torch.arange(2**count)[:, None] >> torch.arange(count) & 1).to(like)
        return masks, (masks * probability + (1 - masks) * (1 - probability)).prod(1)
    draws = torch.rand(SAMPLED_COALITIONS // 2, count, generator=torch.Generator().manual_seed(0))
    masks = (torch.cat([draws, 1 - draws]) < probability).to(like)
    return masks, like.new_full((SAMPLED_COALITIONS,), 1 / SAMPLED_COALITIONS)


def compute_inverse_length(squared: Tensor) -> Tensor:
    return squared.clamp_min(EMPTY).rsqrt() * (squared > EMPTY)


def compute_marginals(players: Tensor, index: GameIndex) -> Tensor:
    """Return `b_i(p) = E[u(S + i) - u(S)]` for each of the index's K probabilities: `(..., N, K, D)`."""
    own = players.square().sum(-1)[..., None, :]
    results = []
    for probability, _ in get_join_probabilities(index):
        masks, probabilities = list_coalitions(players.shape[-2], probability, players)
        sums = masks @ players
        whole, dots = sums.square().sum(-1, keepdim=True), sums @ players.mT
        joined = compute_inverse_length(whole + (1 - masks) * (2 * dots + own)) * probabilities[:, None]
        left = compute_inverse_length(whole - masks * (2 * dots - own)) * probabilities[:, None]
        own_weight = ((1 - masks) * joined + masks * left).sum(-2)
        results.append((joined - left).mT @ sums + own_weight[..., None] * players)
    return torch.stack(results, -2)


def compute_interactions(frames: Tensor, texts: Tensor, index: GameIndex) -> Tensor:
    """Return Eq. 6 from the marginals of frames `(..., T, K, D)` and texts `(..., M, K, D)`: `(..., M, T)`."""
    weights = texts.new_tensor([weight for _, weight in get_join_probabilities(index)])
    return (texts * weights[:, None]).flatten(-2) @ frames.flatten(-2).mT


def compute_window_grams(players: Tensor) -> Tensor:
    """Return the Gram matrix of each player with its neighbours: `(..., N, WINDOW, WINDOW)`."""
    count = players.shape[-2]
    padded = F.pad(players, (0, 0, WINDOW_RADIUS, WINDOW_RADIUS + WINDOW - 1))
    span = count + WINDOW - 1
    bands = torch.stack(
        [(padded[..., :span, :] * padded[..., lag : lag + span, :]).sum(-1) for lag in range(WINDOW)], -1
    )
    steps = torch.arange(WINDOW, device=players.device)
    earlier = torch.arange(count, device=players.device)[:, None, None] + torch.minimum(steps[:, None], steps)
    return bands[..., earlier, (steps[:, None] - steps).abs()]


def mix_neighbours(players: Tensor, weights: Tensor) -> Tensor:
    """Return the sum of each player's window, weighted by `weights` `(..., N, WINDOW)`."""
    count, padded = players.shape[-2], F.pad(players, (0, 0, WINDOW_RADIUS, WINDOW_RADIUS))
    return reduce(torch.add, (weights[..., k, None] * padded[..., k : k + count, :] for k in range(WINDOW)))


def play_self_game(gram: Tensor, index: GameIndex) -> tuple[Tensor, Tensor]:
    """Play the self-modal game of each window's middle player, from the window's Gram matrix `(..., WINDOW, WINDOW)`.

    Returns its value `(...)`, Eq. 1 and 4, and the weight `(..., WINDOW)` of each neighbour in its enhancement,
    Eq. 3 and 5.
    """
    join_probabilities = get_join_probabilities(index)
    others, _ = list_coalitions(WINDOW - 1, 0.5, gram)
    probabilities = sum(
        weight * list_coalitions(WINDOW - 1, probability, gram)[1] for probability, weight in join_probabilities
    )
    without = torch.cat([others[:, :WINDOW_RADIUS], torch.zeros_like(others[:, :1]), others[:, WINDOW_RADIUS:]], 1)
    joined = without.index_fill(1, torch.tensor(WINDOW_RADIUS, device=gram.device), 1)
    towards_all = gram.sum(-1) * compute_inverse_length(gram.sum((-1, -2)))[..., None]

    def compute_payoff(masks: Tensor) -> Tensor:
        return towards_all @ masks.T * compute_inverse_length((masks @ gram * masks).sum(-1))

    gains = compute_payoff(joined) - compute_payoff(without)
    members = joined * (gram.diagonal(dim1=-1, dim2=-2) > EMPTY)[..., None, :]
    means = members / members.sum(-1, keepdim=True).clamp_min(1)
    return (gains * probabilities).sum(-1), (gains.softmax(-1)[..., None] * means).sum(-2)
