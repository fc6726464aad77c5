"""SigLIP's transformer layers in 8-bit integers, for x86 processors."""

import copy
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

# Without VNNI, AVX2 sums pairs of products in 16 bits, which 8-bit weights would overflow.
WEIGHT_LEVELS = 63
ACTIVATION_LEVELS = 254
INT8_VERSION = 2  # increment it when a tower's int8 weights or outputs change, to invalidate caches


def supports_int8() -> bool:
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


class Quantized(NamedTuple):
    """A linear layer whose weight is `levels` times the scale of their row."""

    levels: Tensor  # (outputs, inputs) int8
    scales: Tensor
    row_sums: Tensor
    bias: Tensor


def quantize_linear(weight: Tensor, bias: Tensor) -> Quantized:
    scales = weight.abs().amax(1).clamp_min(1e-12) / WEIGHT_LEVELS
    levels = (weight / scales[:, None]).round_()
    return Quantized(levels.to(torch.int8), scales, levels.sum(1) * scales, bias)


class Int8Linear:
    """Concatenated linear layers, with one quantization scale for each output and one for each token.

    A single scale for a whole batch degrades SigLIP severely, and would make one frame's features depend on another's.
    """

    def __init__(self, *layers: torch.nn.Linear | Quantized) -> None:
        parts = [
            layer if isinstance(layer, Quantized) else quantize_linear(layer.weight, layer.bias) for layer in layers
        ]
        levels, self.scales, self.row_sums, self.bias = map(torch.cat, zip(*parts, strict=True))
        self.packed = torch.ops.onednn.qlinear_prepack(levels, None)
        self.zero_points = torch.zeros(len(levels), dtype=torch.long)

    def __call__(self, x: Tensor) -> Tensor:
        """Apply the layers to `x` `(..., inputs)`, which is overwritten."""
        low, high = x.amin(-1, keepdim=True), x.amax(-1, keepdim=True)
        step = ((high - low) / ACTIVATION_LEVELS).clamp_min_(1e-12)
        # Zero must fall on a level: the late layers are nearly all zeros, whose rounding errors would add up.
        lowest_level = (low / step).floor_()
        levels = x.mul_(1 / step).add_(0.5 - lowest_level).to(torch.int16).to(torch.uint8)
        y = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, self.packed, self.scales, self.zero_points, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return y.addcmul_(lowest_level, self.row_sums).mul_(step).add_(self.bias)


class Int8Layer:
    """One encoder layer, split into steps so that a tower can supply its own attention. Tokens are `(B, L, D)`."""

    def __init__(self, layer: Any) -> None:
        attention = layer.self_attn
        self.heads = attention.num_heads
        # Copies, so that nothing keeps the float32 file mapped.
        self.norm1, self.norm2 = copy.deepcopy(layer.layer_norm1), copy.deepcopy(layer.layer_norm2)
        self.qkv = Int8Linear(attention.q_proj, attention.k_proj, attention.v_proj)
        self.out = Int8Linear(attention.out_proj)
        self.fc1, self.fc2 = Int8Linear(layer.mlp.fc1), Int8Linear(layer.mlp.fc2)

    def project(self, tokens: Tensor) -> Tensor:
        """Return the queries, keys and values: `(3, B, heads, L, D / heads)`."""
        return self.qkv(self.norm1(tokens)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)

    def add_attended(self, tokens: Tensor, attended: Tensor) -> Tensor:
        return self.out(attended.transpose(1, 2).flatten(2)).add_(tokens)

    def feed_forward(self, tokens: Tensor) -> Tensor:
        hidden = self.fc1(self.norm2(tokens))
        return self.fc2(F.gelu(hidden)).add_(tokens)  # within 0.001 of SigLIP's tanh form, and faster
