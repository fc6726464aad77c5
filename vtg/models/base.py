"""What all models share: the encoders into the common space of frames and text, and the type of their output."""

from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vtg.index.spans import Spans
from vtg.models.config import Config
from vtg.models.layers import SequenceEncoder, build_mlp, zero_initialize

BACKGROUND_SENTENCES = 24
WORDS_WEIGHT = 0.2
PHRASE_COUNT = 3
PHRASE_SPREAD = 0.2  # of the sentence's length


@dataclass(frozen=True)
class ModelOutput:
    """A model's rows for one query over T frames. They are relative to the video: they say where, not whether."""

    curve: Tensor  # (T,) Eq. 8
    sentence: Tensor  # (T,)
    words: Tensor  # (M, T)
    phrases: Tensor  # (P, T)
    phrase_words: Tensor  # (P, M), each row sums to 1
    span_logits: Tensor | None = None  # (N,), from a model that scores spans itself
    concepts: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class EncodedText:
    sentences: Tensor  # (B, D), unit length
    words: Tensor  # (B, M, D)
    states: Tensor  # (B, M, width)
    summary: Tensor  # (B, width)


class Model(nn.Module):
    """`prepare_video` does the query-independent work once; `score_query` does the rest. Rows of zeros are padding."""

    config: Config
    background: Tensor  # (BACKGROUND_SENTENCES, D) vectors of ordinary sentences
    word_mean: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.register_buffer("background", torch.zeros(BACKGROUND_SENTENCES, config.dimension))
        self.register_buffer("word_mean", torch.zeros(config.dimension))
        self.projection = nn.Linear(config.foreign_dimension, config.dimension) if config.foreign_dimension else None
        dimension, width = config.dimension, config.width
        self.frame_encoder = SequenceEncoder(dimension, width, config.dropout)
        self.word_encoder = SequenceEncoder(dimension, width, config.dropout)
        self.frame_out, self.word_out, self.sentence_out = (
            zero_initialize(nn.Linear(width, dimension)) for _ in range(3)
        )
        self.sentence_adapter = build_mlp(dimension, width, dimension, config.dropout)
        self.state_scale = dimension**-0.5  # states have unit variance, and the vectors that they add to unit length

    def project(self, features: Tensor) -> Tensor:
        if self.projection is None:
            return features
        return F.normalize(self.projection(features), dim=-1) * mask_padding(features)[..., None]

    def centre_sentences(self, sentences: Tensor) -> Tensor:
        """Subtract the mean sentence vector, which would favour the same frames for any query."""
        return sentences - self.background.mean(0)

    def centre_words(self, words: Tensor) -> Tensor:
        """Subtract the mean word vector, without normalizing: a word far from the mean is more informative."""
        return (words - self.word_mean) * mask_padding(words)[..., None]

    def compute_plain_query(self, sentences: Tensor, words: Tensor) -> Tensor:
        """Return the query's vector `(..., D)` from the backbone alone, without learned layers."""
        return self.centre_sentences(sentences) + WORDS_WEIGHT * F.normalize(self.centre_words(words).sum(-2), dim=-1)

    def compute_spread(self, frames: Tensor) -> float:
        """Return the standard deviation of ordinary sentences' cosines with a frame: the unit of similarities."""
        return float((self.centre_sentences(self.background) @ frames.T).std(0).mean().clamp_min(1e-6))

    def encode_frames(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return contextualized frames `(B, T, D)`, unit length, and the encoder's states `(B, T, width)`."""
        frames, mask = self.project(features), mask_padding(features)
        states, _ = self.frame_encoder(frames, mask)
        return F.normalize(frames + self.frame_out(states) * self.state_scale, dim=-1) * mask[..., None], states

    def encode_text(self, sentences: Tensor, words: Tensor) -> EncodedText:
        sentences = F.normalize(self.centre_sentences(sentences), dim=-1)
        words, mask = self.centre_words(words), mask_padding(words)
        states, summary = self.word_encoder(words, mask)
        sentences = sentences + self.sentence_out(summary) * self.state_scale + self.sentence_adapter(sentences)
        words = (words + self.word_out(states) * self.state_scale) * mask[..., None]
        return EncodedText(F.normalize(sentences, dim=-1), words, states, summary)

    def prepare_video(self, features: Tensor, spans: Spans, exact: bool = False) -> Any:
        """Return the model's state for `features` `(T, D)`. `exact` computes the games instead of the headers."""
        raise NotImplementedError

    def score_query(self, video: Any, sentence: Tensor, words: Tensor, exact: bool = False) -> ModelOutput:
        """Score the text tower's vectors `sentence` `(D,)` and `words` `(M, D)` against a prepared `video`."""
        raise NotImplementedError

    def compute_self_values(
        self, features: Tensor, sentence: Tensor, words: Tensor, *, exact: bool
    ) -> tuple[Tensor, Tensor]:
        """Return the self-modal values of the frames `(T,)` and words `(M,)`; zeros for a model without games."""
        return torch.zeros(len(features)), torch.zeros(len(words))


def mask_padding(players: Tensor) -> Tensor:
    """Return a mask `(..., N)` that is false for padding."""
    return players.detach().abs().amax(-1) > 0


def compute_phrase_prior(mask: Tensor) -> Tensor:
    """Return logits `(..., PHRASE_COUNT, M)` that bias each phrase towards its own part of the sentence."""
    positions = (mask.cumsum(-1) - 0.5) / mask.sum(-1, keepdim=True)
    centres = (torch.arange(PHRASE_COUNT, device=mask.device) + 0.5) / PHRASE_COUNT
    logits = -((positions[..., None, :] - centres[:, None]) / PHRASE_SPREAD).square() / 2
    return logits.masked_fill(~mask[..., None, :], -torch.inf)
