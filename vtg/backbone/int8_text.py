"""SigLIP's text tower in int8, with a cheaper approximation for short texts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from vtg.backbone.int8 import INT8_VERSION
from vtg.backbone.parallel import map_parallel
from vtg.backbone.siglip import Weights
from vtg.backbone.weight_cache import Arrays, load_or_compute

LIVE_POSITIONS = {2: 16, 3: 16, 4: 16, 5: 20, 6: 24}  # by token count, including the end token
PROBES = (
    "house with a red roof",
    "blue paper cup on a tray",
    "jump over the garden wall",
    "música en la calle mayor",
    "people playing cards at night",
    "a child holding an apple",
)


class Padding(NamedTuple):
    """The precomputed activations that approximate the padding of any text of one length."""

    live: Tensor  # the positions that depend most on the text
    memory: Tensor  # (layers, 2, 1, heads, L, D / heads) mean keys and values, used at the other positions


class Int8TextTower:
    """A word fills 2 of 64 positions, and most padding positions have the same activations for any text of its length.

    The approximation computes only the live positions. The others use their mean activations over `PROBES`.
    """

    def __init__(self, text: Weights, vocabulary: Tensor, pad_id: int, probes: list[list[int]]) -> None:
        self.vocabulary, self.pad_id = vocabulary, pad_id
        self.positions, self.layers = text["embeddings.position_embedding.weight"], text.load_int8_layers()
        self.norm, self.head = text.load_norm("final_layer_norm"), text.load_linear("head")
        arithmetic = INT8_VERSION, str(torch.__version__), torch.backends.cpu.get_cpu_capability()
        inputs = text.revision, text.config, probes, LIVE_POSITIONS, arithmetic
        arrays = load_or_compute("padding", inputs, lambda: self._compute_paddings(probes))
        self.paddings = {
            length: Padding(*(torch.from_numpy(arrays[f"{field} {length}"]) for field in Padding._fields))
            for length in LIVE_POSITIONS
        }

    def __call__(self, rows: Sequence[list[int]], approximate: Sequence[bool]) -> Tensor:
        """Return `(N, D)` vectors of the token ids in `rows`. Rows flagged in `approximate` use precomputed padding."""
        paddings = [self.paddings.get(len(row)) if flag else None for row, flag in zip(rows, approximate, strict=True)]
        sizes = [len(padding.live if padding else self.positions) for padding in paddings]
        if torch.get_num_threads() == 1 or len(rows) == 1:
            return self._encode_rows(rows, paddings)
        middle = 1 + int(abs(np.cumsum(sizes)[:-1] - sum(sizes) / 2).argmin())
        halves = slice(middle), slice(middle, None)
        return torch.cat(map_parallel(lambda half: self._encode_rows(rows[half], paddings[half]), halves))

    def _compute_paddings(self, probes: list[list[int]]) -> Arrays:
        arrays: Arrays = {}
        for length, count in LIVE_POSITIONS.items():
            layers: list[Tensor] = []
            self._encode_rows([row[:-1][: length - 1] + row[-1:] for row in probes], [None] * len(probes), layers)
            memory = torch.stack([each[1:, 0].unflatten(2, (len(probes), -1)).transpose(1, 2) for each in layers])
            variances = memory[:, 1].var(1).sum((1, 3))
            sensitivity = (variances / variances.sum(1, keepdim=True)).mean(0)
            sensitivity[:length] = sensitivity[-1] = 2  # the text, and the position that is pooled
            arrays[f"live {length}"] = np.sort(sensitivity.argsort(descending=True)[:count].numpy())
            arrays[f"memory {length}"] = memory.mean(2, keepdim=True).numpy()
        return arrays

    @torch.no_grad()
    def _encode_rows(
        self, rows: Sequence[list[int]], paddings: Sequence[Padding | None], recorded: list[Tensor] | None = None
    ) -> Tensor:
        """Encode `rows` packed into one sequence. Each layer's queries, keys and values are appended to `recorded`."""
        ids = torch.tensor([row + [self.pad_id] * (len(self.positions) - len(row)) for row in rows])
        lives = [padding.live if padding else torch.arange(ids.shape[1]) for padding in paddings]
        live_ids = torch.cat([row[live] for row, live in zip(ids, lives, strict=True)])
        tokens = (self.vocabulary[live_ids].float() + self.positions[torch.cat(lives)])[None]
        lengths = [len(live) for live in lives]
        for depth, layer in enumerate(self.layers):
            is_last, attended = layer is self.layers[-1], []
            projections = layer.project(tokens)
            if recorded is not None:
                recorded.append(projections)
            for projected, padding in zip(projections.split(lengths, 3), paddings, strict=True):
                queries, keys_values = projected[0, :, :, -1:] if is_last else projected[0], projected[1:]
                if padding:
                    keys_values = padding.memory[depth].index_copy(3, padding.live, keys_values)
                attended.append(F.scaled_dot_product_attention(queries, *keys_values))
            if is_last:  # only each text's last position is pooled
                tokens = tokens[:, np.cumsum(lengths) - 1]
            tokens = layer.feed_forward(layer.add_attended(tokens, torch.cat(attended, 2)))
        # Row by row, so that a vector is bit-identical in any batch.
        return torch.stack([self.head(self.norm(token)) for token in tokens[0]])
