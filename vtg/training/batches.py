"""Examples as padded tensors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from vtg.labels.reading import Window
from vtg.training.corpus import Corpus, Example


@dataclass(frozen=True)
class Batch:
    """V videos and their Q sentences, in the videos' order."""

    examples: Sequence[Example]
    features: Tensor  # (V, T, F)
    sentences: Tensor  # (Q, D)
    words: Tensor  # (Q, M, D)
    word_ids: Tensor  # (Q, M)
    video_indices: Tensor  # (Q,) each sentence's video
    related: Tensor  # (Q, V) true where the video shows the sentence's source, or has the same sentence
    absent: Tensor  # (Q,) true where the sentence is not in its video
    coverage: Tensor  # (Q, T) the fraction of each sample of its video that the sentence's windows cover


def collate_examples(examples: Sequence[Example], corpus: Corpus, device: torch.device) -> Batch:
    indices = [index for example in examples for index in example.sentences]
    texts, word_ids = corpus.get_texts(indices)
    sources = [source for example in examples for source in example.sources]
    video_texts = [{corpus.sentences[index].text for index in example.sentences} for example in examples]
    related = [
        [
            source in example.sources or corpus.sentences[index].text in own_texts
            for example, own_texts in zip(examples, video_texts, strict=True)
        ]
        for index, source in zip(indices, sources, strict=True)
    ]
    coverage = [_compute_coverage(example.edges, windows) for example in examples for windows in example.windows]
    tensors = (
        pad_sequence([torch.from_numpy(example.features) for example in examples], batch_first=True),
        texts.sentences,
        texts.words,
        word_ids,
        torch.tensor([video for video, example in enumerate(examples) for _ in example.sentences]),
        torch.tensor(related),
        torch.tensor([index in corpus.absent for index in indices]),
        pad_sequence(coverage, batch_first=True),
    )
    return Batch(examples, *(tensor.to(device) for tensor in tensors))


def _compute_coverage(edges: np.ndarray, windows: Sequence[Window]) -> Tensor:
    seconds = sum(np.diff(edges.clip(start, end)) for start, end in windows)
    return torch.from_numpy(seconds / np.diff(edges).clip(1e-6)).float().clamp(0, 1)
