"""Token merging, and SigLIP's pooling head applied to a frame and to each of its regions."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

REGION_COUNT = 33


class Tokens(NamedTuple):
    """K tokens that represent the P patches of each of B frames. Similar patches share a token."""

    states: Tensor  # (B, K, D)
    sizes: Tensor  # (B, K) the number of patches in each token
    owners: Tensor  # (B, P) the token of each patch

    @classmethod
    def from_patches(cls, states: Tensor) -> "Tokens":
        owners = torch.arange(states.shape[1], device=states.device).expand(states.shape[:2])
        return cls(states, states.new_ones(states.shape[:2]), owners)

    def merge_similar(self, content: Tensor, importance: Tensor, count: int) -> "Tokens":
        """Keep `count` tokens and average each other token into the kept one that it is most similar to.

        A token is kept if its `importance` `(B, K)` is high and its `content` `(B, K, C)` differs from that of every
        more important token.
        """
        content = F.normalize(content - content.mean(1, keepdim=True), dim=-1)
        similarity = content @ content.mT
        novelty = 1 - similarity.masked_fill(importance[:, None] <= importance[..., None], -1).amax(-1)
        kept = (novelty * importance).topk(count).indices
        targets = similarity.take_along_dim(kept[:, None], 2).argmax(-1)
        # Each kept token is its own target, even if another kept token is identical.
        targets.scatter_(1, kept, torch.arange(count, device=kept.device).expand_as(kept))
        weights = F.one_hot(targets, count).mT * self.sizes[:, None]
        sizes = weights.sum(-1)
        return Tokens(weights @ self.states / sizes[..., None], sizes, targets.gather(1, self.owners))


class VisionOutput(NamedTuple):
    """An image tower's output for B frames. A tower without attention pooling has no regions."""

    features: Tensor  # (B, D)
    regions: Tokens | None = None  # in the text embedding space
    attention: Tensor | None = None  # (B, K) each region's pooling weight


def pool_tokens(head: Any, tokens: Tokens) -> VisionOutput:
    """Apply the pooling `head` to a tower's final `tokens`, and to at most `REGION_COUNT` regions merged from them."""
    features, attention = _apply_head(head, tokens)
    if tokens.states.shape[1] > REGION_COUNT:
        tokens = tokens.merge_similar(tokens.states, attention.sqrt(), REGION_COUNT)
        attention = _apply_head(head, tokens)[1]
    # Pooling a single token skips the attention weights, and maps the token to the text embedding space.
    layer, width = head.attention, tokens.states.shape[-1]
    values = F.linear(tokens.states, layer.in_proj_weight[2 * width :], layer.in_proj_bias[2 * width :])
    return VisionOutput(features, tokens._replace(states=_apply_mlp(head, layer.out_proj(values))), attention)


def _apply_head(head: Any, tokens: Tokens) -> tuple[Tensor, Tensor]:
    """Return the pooled vectors `(B, D)` and the attention weights `(B, K)`."""
    probes, states = head.probe.expand(len(tokens.states), -1, -1), tokens.states
    pooled, attention = head.attention(probes, states, states, key_padding_mask=tokens.sizes.log())
    return _apply_mlp(head, pooled)[:, 0], attention[:, 0]


def _apply_mlp(head: Any, pooled: Tensor) -> Tensor:
    return pooled + head.mlp(head.layernorm(pooled))
