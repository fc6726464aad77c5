"""Small layers over padded sequences `(B, N, width)`, whose cost is linear in N."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

HEADS = 2
ATTENTION_RADIUS = 8  # steps on each side


def zero_initialize(layer: nn.Linear) -> nn.Linear:
    """Zero the last layer of a residual branch, so that training starts from the zero-shot solution."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def build_mlp(inputs: int, width: int, outputs: int, dropout: float = 0.0) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, width), nn.GELU(), nn.Dropout(dropout), zero_initialize(nn.Linear(width, outputs))
    )


def unfold_windows(sequence: Tensor, radius: int) -> Tensor:
    """Return each step with its neighbours, zero-padded: `(..., N, D, 2 * radius + 1)`."""
    return F.pad(sequence, (0, 0, radius, radius)).unfold(-2, 2 * radius + 1, 1)


class LocalAttention(nn.Module):
    """Residual self-attention in a sliding window."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        queries, keys, values = self.qkv(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        logits = (queries[..., None] * unfold_windows(keys, ATTENTION_RADIUS)).sum(-2) / queries.shape[-1] ** 0.5
        attention_mask = unfold_windows(mask[:, None, :, None], ATTENTION_RADIUS)[..., 0, :]
        weights = logits.masked_fill(~attention_mask, -1e4).softmax(-1)
        attended = (weights[..., None, :] * unfold_windows(values, ATTENTION_RADIUS)).sum(-1)
        return x + self.out(attended.transpose(1, 2).flatten(2))


class Header(nn.Module):
    """The paper's header: convolution, self-attention, convolution. It starts at zero."""

    def __init__(self, inputs: int, outputs: int, width: int = 32) -> None:
        super().__init__()
        self.encode, self.decode = nn.Linear(3 * inputs, width), zero_initialize(nn.Linear(3 * width, outputs))
        self.attend = LocalAttention(width)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        hidden = self.attend(F.gelu(self._apply_kernel(self.encode, x, mask)), mask)
        return self._apply_kernel(self.decode, hidden, mask)

    @staticmethod
    def _apply_kernel(kernel: nn.Linear, x: Tensor, mask: Tensor) -> Tensor:
        return kernel(unfold_windows(x * mask[..., None], 1).flatten(-2))  # far faster than Conv1d at this size


class SequenceEncoder(nn.Module):
    """Self-attention and a BiLSTM, in a narrow space."""

    def __init__(self, dimension: int, width: int, dropout: float) -> None:
        super().__init__()
        self.down = nn.Sequential(nn.Linear(dimension, width), nn.LayerNorm(width), nn.Dropout(dropout))
        self.attend = LocalAttention(width)
        self.lstm = nn.LSTM(width, width // 2, batch_first=True, bidirectional=True)

    def forward(self, x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return each step's state `(B, N, width)`, and the two directions' last states `(B, width)`."""
        hidden = self.attend(self.down(x), mask)
        states, (last, _) = self.lstm(pack_padded_sequence(hidden, mask.sum(1).cpu(), True, enforce_sorted=False))
        return hidden + pad_packed_sequence(states, True, total_length=x.shape[1])[0], torch.cat(tuple(last), -1)
