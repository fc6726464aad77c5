"""A SigLIP tower's weights, read directly from safetensors, so that the int8 path avoids importing transformers."""

import copy
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal, Self

import torch
from safetensors import safe_open
from torch import Tensor, nn

from vtg.backbone.int8 import INT8_VERSION, Int8Layer, Quantized, quantize_linear, supports_int8
from vtg.backbone.source import Source
from vtg.backbone.weight_cache import Arrays, load_or_compute

# Defaults for the keys that a config.json may omit.
DEFAULTS: dict[str, Any] = {
    "hidden_act": "gelu_pytorch_tanh",
    "image_size": 224,
    "layer_norm_eps": 1e-6,
    "num_attention_heads": 12,
    "num_hidden_layers": 12,
    "pad_token_id": 1,
    "patch_size": 16,
}
LINEARS = {"self_attn": ("q_proj", "k_proj", "v_proj", "out_proj"), "mlp": ("fc1", "fc2")}


def has_fast_path(source: Source, device: torch.device) -> bool:
    return (
        device.type == "cpu"
        and source.read_config().get("model_type") == "siglip"
        and all(
            _read_tower_config(source, tower)["hidden_act"] == DEFAULTS["hidden_act"] for tower in ("text", "vision")
        )
        and supports_int8()
    )


class Weights:
    """The tensors under one prefix. The file is memory-mapped, and its pages stay resident while this object lives."""

    def __init__(self, source: Source, tower: Literal["text", "vision"]) -> None:
        self.config = _read_tower_config(source, tower)
        self.tower, self.revision, self.prefix = tower, source.revision, f"{tower}_model."
        files = [safe_open(path, "pt") for path in _list_weight_files(source.directory)]
        self.files = {name: file for file in files for name in file.keys()}  # noqa: SIM118, not a dict

    def with_prefix(self, name: str) -> Self:
        part = copy.copy(self)
        part.prefix += f"{name}."
        return part

    def get_mapped(self, name: str) -> Tensor:
        return self.files[self.prefix + name].get_tensor(self.prefix + name)

    def __getitem__(self, name: str) -> Tensor:
        """Return a float32 copy, which does not keep the file mapped."""
        return self.get_mapped(name).to(torch.float32, copy=True)

    def load_int8_layers(self) -> list[Int8Layer]:
        layers = [f"encoder.layers.{depth}" for depth in range(self.config["num_hidden_layers"])]
        linears = [f"{layer}.{group}.{name}" for layer in layers for group in LINEARS for name in LINEARS[group]]
        arrays = load_or_compute(
            self.tower, (INT8_VERSION, self.revision, linears), lambda: self._quantize_linears(linears)
        )

        def pop_linear(linear: str) -> Quantized:
            return Quantized(*(torch.from_numpy(arrays.pop(f"{linear}.{field}")) for field in Quantized._fields))

        def assemble_layer(layer: str) -> SimpleNamespace:
            """Return the weights of `layer` under the attribute names that transformers uses."""
            attention, mlp = (
                {name: pop_linear(f"{layer}.{group}.{name}") for name in LINEARS[group]} for group in LINEARS
            )
            return SimpleNamespace(
                self_attn=SimpleNamespace(num_heads=self.config["num_attention_heads"], **attention),
                mlp=SimpleNamespace(**mlp),
                layer_norm1=self.load_norm(f"{layer}.layer_norm1"),
                layer_norm2=self.load_norm(f"{layer}.layer_norm2"),
            )

        return [Int8Layer(assemble_layer(layer)) for layer in layers]

    def _quantize_linears(self, linears: list[str]) -> Arrays:
        arrays: Arrays = {}
        for name in linears:
            parts = quantize_linear(self.get_mapped(f"{name}.weight").float(), self[f"{name}.bias"])
            arrays |= {f"{name}.{field}": part.numpy() for field, part in parts._asdict().items()}
        return arrays

    def load_module(self, name: str, module: nn.Module) -> nn.Module:
        """Assign the weights under `name` to `module`, which was created on the meta device, and return it."""
        module.load_state_dict({key: self[f"{name}.{key}"] for key in module.state_dict()}, assign=True)
        return module.eval().requires_grad_(False)

    def load_norm(self, name: str) -> nn.Module:
        width = len(self.get_mapped(f"{name}.bias"))
        return self.load_module(name, nn.LayerNorm(width, self.config["layer_norm_eps"], device="meta"))

    def load_linear(self, name: str) -> nn.Module:
        outputs, inputs = self.get_mapped(f"{name}.weight").shape
        return self.load_module(name, nn.Linear(inputs, outputs, device="meta"))


class PoolingHead:
    """The image tower's pooling head, with the attribute names that transformers uses."""

    def __init__(self, head: Weights) -> None:
        self.probe = head["probe"]
        shape = self.probe.shape[-1], head.config["num_attention_heads"]
        self.attention = head.load_module("attention", nn.MultiheadAttention(*shape, batch_first=True, device="meta"))
        self.layernorm = head.load_norm("layernorm")
        self.mlp = nn.Sequential(head.load_linear("mlp.fc1"), nn.GELU("tanh"), head.load_linear("mlp.fc2"))


def _read_tower_config(source: Source, tower: str) -> dict[str, Any]:
    return DEFAULTS | (source.read_config().get(f"{tower}_config") or {})


def _list_weight_files(directory: Path) -> list[Path]:
    return list(directory.glob("model.safetensors")) or list(directory.glob("model-*-of-*.safetensors"))
