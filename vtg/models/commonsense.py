"""CCA's concepts, and the two attentions that bring them to proposals and to sentences."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vtg.models.layers import HEADS, build_mlp, zero_initialize

ATTENTION_SHARPNESS = 10
BLOCK_PROPOSALS = 64  # neighbours in time that attend to each other
BLOCKS_PER_BATCH = 64


class ConceptGraph(nn.Module):
    """A two-layer GCN over the concepts' word vectors."""

    word_vectors: Tensor  # (M, D), unit length
    relations: Tensor  # (M, M), normalised

    def __init__(self, count: int, dimension: int, width: int) -> None:
        super().__init__()
        self.register_buffer("word_vectors", torch.zeros(count, dimension))
        self.register_buffer("relations", torch.eye(count))
        self.first, self.second = nn.Linear(dimension, width, bias=False), nn.Linear(width, width, bias=False)

    def forward(self) -> Tensor:
        hidden = F.leaky_relu(self.relations @ self.first(self.word_vectors), 0.2)
        return F.normalize(self.relations @ self.second(hidden), dim=-1)


class VisualCommonsense(nn.Module):
    """Attention over one video's proposals stacked with the concepts, of which only the proposals' rows are needed."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.qkv, self.out = nn.Linear(width, 3 * width), zero_initialize(nn.Linear(width, width))
        self.feed_forward = nn.Sequential(nn.LayerNorm(width), build_mlp(width, width, width, dropout))

    def forward(self, proposals: Tensor, concepts: Tensor) -> Tensor:
        concept_rows = self._split_heads(concepts * concepts.shape[-1] ** 0.5)[1:, None]
        parts = proposals.split(BLOCK_PROPOSALS * BLOCKS_PER_BATCH)
        proposals = proposals + self.out(torch.cat([self._attend_blocks(part, concept_rows) for part in parts]))
        return proposals + self.feed_forward(proposals)

    def _attend_blocks(self, proposals: Tensor, concept_rows: Tensor) -> Tensor:
        count = len(proposals)
        blocks = F.pad(proposals, (0, 0, 0, -count % BLOCK_PROPOSALS)).unflatten(0, (-1, BLOCK_PROPOSALS))
        rows = self._split_heads(blocks)
        keys, values = torch.cat([rows[1:], concept_rows.expand(-1, len(blocks), -1, -1, -1)], -2)
        mask = torch.arange(blocks.shape[:2].numel(), device=blocks.device).view(len(blocks), 1, 1, -1) < count
        attention_mask = F.pad(mask, (0, concept_rows.shape[-2]), value=True)
        return (
            F.scaled_dot_product_attention(rows[0], keys, values, attention_mask)
            .transpose(1, 2)
            .flatten(2)
            .flatten(0, 1)[:count]
        )

    def _split_heads(self, x: Tensor) -> Tensor:
        """Return queries, keys and values: `(3, ..., heads, L, width / heads)`."""
        return self.qkv(x).unflatten(-1, (3, HEADS, -1)).movedim(-3, 0).transpose(-2, -3)


class TextCommonsense(nn.Module):
    def __init__(self, dimension: int, width: int) -> None:
        super().__init__()
        self.query, self.key = zero_initialize(nn.Linear(dimension, width)), nn.Linear(width, width, bias=False)
        self.value = zero_initialize(nn.Linear(width, dimension, bias=False))

    def forward(self, sentences: Tensor, concepts: Tensor, word_vectors: Tensor) -> tuple[Tensor, Tensor]:
        """Return the guided sentences and their attention, which starts from the backbone's similarities."""
        similarities = sentences @ word_vectors.T + self.query(sentences) @ self.key(concepts).T
        attention = (ATTENTION_SHARPNESS * similarities).softmax(-1)
        return F.normalize(sentences + self.value(attention @ concepts), dim=-1), attention
