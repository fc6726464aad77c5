"""The headers: small networks that predict the games' values without enumerating coalitions."""

import torch
from torch import Tensor, nn

from vtg.models.base import mask_padding
from vtg.models.config import GameIndex
from vtg.models.games import EMPTY, WINDOW, WINDOW_RADIUS, compute_inverse_length, get_join_probabilities
from vtg.models.layers import Header

OWN_WEIGHT_LOGIT = 1.1  # a player's usual logit in its own enhancement, relative to each neighbour's


class SelfRelevanceHeader(nn.Module):
    """Approximates `games.play_self_game`."""

    def __init__(self) -> None:
        super().__init__()
        self.header = Header(WINDOW * WINDOW + 2 * WINDOW, 1 + WINDOW)

    def forward(self, gram: Tensor) -> tuple[Tensor, Tensor]:
        squares = gram.diagonal(dim1=-1, dim2=-2)
        members = squares > EMPTY
        towards_all = (
            gram.sum(-1) * compute_inverse_length(gram.sum((-1, -2)))[..., None] * compute_inverse_length(squares)
        )
        relative = gram * compute_inverse_length(squares[..., WINDOW_RADIUS]).square()[..., None, None]
        output = self.header(torch.cat([relative.flatten(-2), towards_all, members], -1), members[..., WINDOW_RADIUS])
        logits = output[..., 1:] + OWN_WEIGHT_LOGIT * (torch.arange(WINDOW, device=gram.device) == WINDOW_RADIUS)
        return output[..., 0], logits.masked_fill(~members, -1e4).softmax(-1)


class AlignmentHeader(nn.Module):
    """Approximates `games.compute_marginals`, by correcting the marginal against the average coalition."""

    def __init__(self, index: GameIndex) -> None:
        super().__init__()
        self.header = Header(4, 2 * len(get_join_probabilities(index)))

    def forward(self, players: Tensor, own: Tensor, others: Tensor) -> Tensor:
        """`own` and `others` are from `estimate_marginals`."""
        mask, rest = mask_padding(players), players.sum(-2, keepdim=True) - players
        count = mask.sum(-1, keepdim=True).expand_as(mask)
        length, rest_length = players.norm(dim=-1), rest.norm(dim=-1)
        agreement = (players * rest).sum(-1) / (length * rest_length).clamp_min(EMPTY)
        description = torch.stack([1 / count, length, rest_length / count, agreement], -1)
        own_gain, others_gain = (1 + self.header(description.detach(), mask)).chunk(2, -1)
        own, others = own * own_gain, others * others_gain
        return own[..., None] * players[..., None, :] + others[..., None] * rest[..., None, :]


def estimate_marginals(players: Tensor, index: GameIndex) -> tuple[Tensor, Tensor]:
    """Return marginals against the mean coalition, as multiples `(..., N, K)` of a player and of the others' sum."""
    join_probabilities = players.new_tensor([probability for probability, _ in get_join_probabilities(index)])
    mask, rest = mask_padding(players)[..., None], players.sum(-2, keepdim=True) - players
    own_square, dot = players.square().sum(-1, keepdim=True), (players * rest).sum(-1, keepdim=True)
    alone = (1 - join_probabilities) ** (mask.sum(-2, keepdim=True) - 1)
    joins = join_probabilities / (1 - alone).clamp_min(1e-6)  # given a nonempty coalition
    others_squares = own_square.sum(-2, keepdim=True) - own_square
    square = joins * (
        join_probabilities * rest.square().sum(-1, keepdim=True) + (1 - join_probabilities) * others_squares
    )
    joined = compute_inverse_length(square + 2 * joins * dot + own_square)
    own = alone * compute_inverse_length(own_square) + (1 - alone) * joined
    return own * mask, (1 - alone) * joins * (joined - compute_inverse_length(square)) * mask
