"""Eq. 11: if the highlighted frames are the right ones, a masked sentence can be rebuilt from them."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vtg.models.layers import HEADS
from vtg.training.corpus import Corpus

MASKED_FRACTION = 1 / 3
VOCABULARY_SIZE = 2000  # the most frequent
MAX_WORDS = 20
IGNORED_CLASS = -100


class Reconstructor(nn.Module):
    """A transformer that predicts each next word. It is used only in training, and is not saved with the model."""

    classes: Tensor

    def __init__(self, corpus: Corpus, dimension: int, width: int) -> None:
        super().__init__()
        frequent = torch.cat(corpus.word_ids).bincount().argsort(descending=True, stable=True)[:VOCABULARY_SIZE]
        classes = torch.full((len(corpus.word_vectors),), IGNORED_CLASS).index_put(
            [frequent], torch.arange(len(frequent))
        )
        classes[0] = IGNORED_CLASS
        self.register_buffer("classes", classes)
        self.words, self.frames = (nn.Sequential(nn.Linear(dimension, width), nn.LayerNorm(width)) for _ in range(2))
        self.position_embeddings = nn.Parameter(0.1 * torch.randn(MAX_WORDS, width))
        self.decoder = nn.TransformerDecoderLayer(width, HEADS, 2 * width, batch_first=True)
        self.predict = nn.Linear(width, len(frequent))

    def forward(
        self, words: Tensor, word_ids: Tensor, videos: Tensor, video_indices: Tensor, highlights: Tensor
    ) -> Tensor:
        """Return the cross-entropy of each next word.

        words: (Q, M, D); word_ids: (Q, M); videos: (V, T, D); highlights: (Q, T) log-weights on each sentence's video.
        """
        words, targets = words[:, :MAX_WORDS], self.classes[word_ids[:, :MAX_WORDS]]
        count = words.shape[1]
        masked = words * (torch.rand_like(words[..., :1]) > MASKED_FRACTION)
        prefixes = self.words(F.pad(masked, (0, 0, 1, -1))) + self.position_embeddings[:count]
        causal = nn.Transformer.generate_square_subsequent_mask(count, words.device)
        attention_bias = highlights[:, None].expand(-1, count, -1).repeat_interleave(HEADS, 0)
        states = self.decoder(prefixes, self.frames(videos)[video_indices], causal, attention_bias, tgt_is_causal=True)
        known = targets != IGNORED_CLASS
        return F.cross_entropy(self.predict(states[known]), targets[known], reduction="sum") / known.sum().clamp_min(1)
