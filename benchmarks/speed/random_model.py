"""The default model on a backbone with random weights, for a machine that cannot download the real one."""

import re
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from vtg.backbone import Source, TextEncoder
from vtg.models import checkpoint
from vtg.models.background import NOUNS, SENTENCES, set_background


def write_random_model(
    directory: Path, device: torch.device, *, layer_count: int = 12, vocabulary_size: int = 256_000
) -> str:
    """Write a backbone and a checkpoint into `directory`, and return the name to pass to `vtg.load`.

    The default sizes are those of SigLIP 2 base, which otherwise has transformers' defaults for SigLIP.
    """
    backbone_directory, model_directory = directory / "backbone", directory / "random"
    tower = {"num_hidden_layers": layer_count}
    torch.manual_seed(0)
    config = transformers.SiglipConfig(text_config=tower | {"vocab_size": vocabulary_size}, vision_config=tower)
    transformers.SiglipModel(config).save_pretrained(backbone_directory)
    transformers.SiglipImageProcessorPil().save_pretrained(backbone_directory)
    words = sorted(set(re.findall(r"\w+", " ".join([*SENTENCES, *NOUNS]).lower())))
    vocabulary = {token: number for number, token in enumerate(["<unk>", "<pad>", "<eos>", *words][:vocabulary_size])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing("$A <eos>", special_tokens=[("<eos>", 2)])
    tokenizer.save(str(backbone_directory / "tokenizer.json"))

    # A checkpoint holds text embeddings from its backbone, which `vtg.load` verifies.
    source, game = Source.find(str(backbone_directory)), checkpoint.load("game")
    set_background(game.model, TextEncoder(source, device))
    manifest = game.manifest.model_copy(update={"backbone": source.name, "revision": source.revision})
    checkpoint.save(model_directory, manifest, game.model)
    return str(model_directory)
