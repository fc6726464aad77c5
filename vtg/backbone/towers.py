"""The image towers: any model's own, from transformers, and an int8 version of SigLIP's for x86 processors."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from vtg.backbone.regions import REGION_COUNT, Tokens, VisionOutput, pool_tokens
from vtg.backbone.siglip import PoolingHead, Weights

# The fraction of the tokens that a merging tower keeps in each twelfth of its depth. Merging earlier costs accuracy.
TOKENS_KEPT = (1, 1, 1, 1, 1 / 2, 1 / 2, 1 / 3, 1 / 3, 1 / 6, 1 / 6, 1 / 6, 1 / 6)
TESTED_TYPES = ("siglip", "clip", "xclip")  # any other architecture is verified on one image when it is loaded


class StockTower(torch.nn.Module):
    """The image tower of a transformers `model`."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.vision = model.vision_model
        self.projection = getattr(model, "visual_projection", torch.nn.Identity())
        if model.config.model_type not in TESTED_TYPES:
            self._verify_output(model)

    def forward(self, images: Tensor) -> VisionOutput:
        output = self.vision(pixel_values=images)
        if hasattr(head := getattr(self.vision, "head", None), "probe"):
            return pool_tokens(head, Tokens.from_patches(output.last_hidden_state))
        return VisionOutput(self.projection(output.pooler_output))

    @torch.inference_mode()
    def _verify_output(self, model: Any) -> None:
        side = model.config.vision_config.image_size
        image = torch.linspace(-1, 1, 3 * side * side).view(1, 3, side, side)
        expected = model.get_image_features(pixel_values=image).pooler_output
        if not torch.allclose(self(image).features, expected, atol=1e-4):
            raise ValueError("its image features are not the projection of the image tower's output")


class Int8Tower:
    """SigLIP's image tower with int8 linear layers."""

    def __init__(self, weights: Weights) -> None:
        self.layers = weights.load_int8_layers()
        self.kernels, self.bias = (weights[f"embeddings.patch_embedding.{name}"] for name in ("weight", "bias"))
        self.positions = weights["embeddings.position_embedding.weight"]
        self.norm, self.head = weights.load_norm("post_layernorm"), PoolingHead(weights.with_prefix("head"))

    def __call__(self, images: Tensor, *, merge: bool = False) -> VisionOutput:
        """Encode normalized square `images` of up to the native size. `merge` merges tokens between layers."""
        patches = F.conv2d(images, self.kernels, self.bias, stride=self.kernels.shape[-1])
        positions = self._select_positions(patches.shape[-1])
        tokens = Tokens.from_patches((patches.flatten(2).mT + positions).contiguous())
        for depth, layer in enumerate(self.layers):
            fraction = TOKENS_KEPT[depth * len(TOKENS_KEPT) // len(self.layers)] if merge else 1
            count = max(round(len(positions) * fraction), REGION_COUNT)
            queries, keys, values = layer.project(tokens.states)
            bias = tokens.sizes.log()[:, None, None]
            if count < tokens.states.shape[1]:
                attention = (queries @ keys.mT * keys.shape[-1] ** -0.5 + bias).softmax(-1)
                tokens = tokens._replace(states=layer.add_attended(tokens.states, attention @ values))
                importance = (attention.mean(1) * tokens.sizes[..., None]).sum(1)
                tokens = tokens.merge_similar(values.transpose(1, 2).flatten(2), importance, count)
            else:
                attended = F.scaled_dot_product_attention(queries, keys, values, bias if merge else None)
                tokens = tokens._replace(states=layer.add_attended(tokens.states, attended))
            tokens = tokens._replace(states=layer.feed_forward(tokens.states))
        return pool_tokens(self.head, tokens._replace(states=self.norm(tokens.states)))

    def _select_positions(self, side: int) -> Tensor:
        """Return the position embeddings `(side * side, D)` for a grid that may be smaller than the native one.

        The middle rows and columns are dropped, which changes the features less than interpolation does.
        """
        native_side = math.isqrt(len(self.positions))
        kept = torch.arange(side)
        kept[side // 2 :] += native_side - side
        return self.positions[(kept[:, None] * native_side + kept).flatten()]
