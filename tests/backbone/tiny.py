"""Small backbones with random weights, saved in the Hub's layout."""

import json

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

TOWER = {"hidden_size": 32, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
TOKENS = ["[PAD]", "[UNK]", "[CLS]", "a", "lion", "on", "rock", "[SEP]"]


def save_backbone(directory, kind="clip", seed=0, dtype=torch.float32, shard="1GB", **preprocessing):
    ids = {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": len(TOKENS) - 1}
    text = TOWER | ids | {"vocab_size": len(TOKENS), "max_position_embeddings": 64, "project_dim": 32}
    vision = TOWER | {"image_size": 64, "patch_size": 8}
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(kind, text_config=text, vision_config=vision, projection_dim=24)
    model = transformers.AutoModel.from_config(config).eval()
    model.to(dtype).save_pretrained(directory, max_shard_size=shard)
    tokenizer = Tokenizer(models.WordLevel({token: n for n, token in enumerate(TOKENS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", len(TOKENS) - 1), ("[CLS]", 2))
    tokenizer.save(str(directory / "tokenizer.json"))
    settings = {"do_center_crop": kind == "clip", "image_mean": [0.5] * 3, "image_std": [0.3] * 3} | preprocessing
    (directory / "preprocessor_config.json").write_text(json.dumps(settings))
    return model
