"""Other backbones give their own vectors, or a clear refusal."""

import shutil

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers
from PIL import Image

import vtg
from benchmarks.speed.random_model import write_random_model
from benchmarks.speed.synthetic import write_repeated_video, write_synthetic_video
from tests.backbone.tiny import TOWER, save_backbone
from vtg.backbone import Backbone, Source
from vtg.models import checkpoint

CPU = torch.device("cpu")
IMAGE = np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)


def load_backbone(directory, fast=True):
    return Backbone.load(Source.find(str(directory)), CPU, fast)


@pytest.mark.parametrize(("kind", "resample"), [("clip", 3), ("clip", 2), ("chinese_clip", 3), ("altclip", 3)])
@torch.no_grad()
def test_vectors_are_the_models_own_in_any_batch(tmp_path, kind, resample):
    model = save_backbone(tmp_path, kind, resample=resample)
    backbone = load_backbone(tmp_path)
    alone = model.get_text_features(input_ids=torch.tensor(backbone.text.tokenize(["lion"]))).pooler_output
    assert torch.allclose(backbone.text(["lion", "a lion on a rock " * 5])[0], F.normalize(alone)[0], atol=1e-5)

    def encode_with_model(resample):
        pixels = torch.tensor(np.array(Image.fromarray(IMAGE).resize((64, 64), resample))).permute(2, 0, 1)
        return F.normalize(model.get_image_features(pixel_values=(pixels[None] / 255 - 0.5) / 0.3).pooler_output)

    actual = torch.tensor(backbone.frames(IMAGE[None]).features)
    assert torch.dist(actual, encode_with_model(resample)) < 0.2 * torch.dist(
        encode_with_model(2), encode_with_model(3)
    )


def test_another_siglip_in_shards_and_half_precision_takes_the_fast_path(tmp_path):
    save_backbone(tmp_path, "siglip", dtype=torch.float16, shard="40KB")
    fast, stock = load_backbone(tmp_path), load_backbone(tmp_path, fast=False)
    assert fast.text(["a lion"])[0] @ stock.text(["a lion"])[0] > 0.99
    assert fast.frames(IMAGE[None]).features[0] @ stock.frames(IMAGE[None]).features[0] > 0.9


def test_what_cannot_be_used_is_refused(tmp_path):
    save_backbone(tmp_path, "siglip2")
    with pytest.raises(vtg.InputError, match="is a NaFlex model"):
        load_backbone(tmp_path)
    transformers.ViTModel(transformers.ViTConfig(**TOWER)).save_pretrained(tmp_path)  # it has no text tower
    with pytest.raises(vtg.InputError, match="not a CLIP-like model"):
        load_backbone(tmp_path)


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json", "config.json", "preprocessor_config.json"])
def test_a_file_that_is_truncated_is_refused(tmp_path, name):
    save_backbone(tmp_path, "siglip")
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-20])
    with pytest.raises(vtg.InputError, match="is damaged"):
        load_backbone(tmp_path)


@pytest.mark.slow
def test_the_benchmarks_random_model_answers_on_a_synthetic_video(tmp_path):
    grounder = vtg.load(write_random_model(tmp_path, CPU, layer_count=1, vocabulary_size=500), device="cpu")
    video = write_repeated_video(write_synthetic_video(tmp_path / "a.mp4", 1), tmp_path / "b.mp4", 2)
    result = grounder.find_moments(video, "a dog runs", cache=False)
    assert result.duration == pytest.approx(2) and result.segments


def test_a_checkpoint_recognizes_its_backbone_after_a_move(tmp_path):
    save_backbone(tmp_path / "clip")
    other = vtg.load("zero-shot", str(tmp_path / "clip"))
    index = other.index(enumerate([IMAGE, IMAGE // 2, 255 - IMAGE]))
    assert index.features.shape[1] == 24 and other.ground(index, "a lion").segments
    with pytest.raises(vtg.InputError, match="use the model zero-shot"):
        vtg.load("game", str(tmp_path / "clip"))

    trained, moved = tmp_path / "trained", tmp_path / "moved backbone"
    checkpoint.save(trained, other.checkpoint.manifest, other.checkpoint.model)
    shutil.copytree(tmp_path / "clip", moved, copy_function=shutil.copy)
    assert vtg.load(trained, str(moved)).ground(index, "a lion").segments
    save_backbone(moved, seed=1)
    with pytest.raises(vtg.InputError, match="was trained on the backbone"):
        vtg.load(trained, str(moved))
