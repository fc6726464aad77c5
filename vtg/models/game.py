"""Grounding as a cooperative game. Equation numbers are the paper's; docs/method.md interprets them."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vtg.index.spans import Spans
from vtg.models import games
from vtg.models.base import PHRASE_COUNT, EncodedText, Model, ModelOutput, compute_phrase_prior, mask_padding
from vtg.models.config import GameConfig, Level
from vtg.models.headers import AlignmentHeader, SelfRelevanceHeader, estimate_marginals
from vtg.models.layers import zero_initialize


@dataclass(frozen=True)
class Side:
    """The players of one side of the cross-modal game."""

    players: Tensor  # (B, N, D)
    marginals: Tensor  # (B, N, K, D), scaled so that their products are in cosine units


@dataclass(frozen=True)
class Query:
    sides: dict[Level, Side]
    phrase_words: Tensor  # (B, P, M)


class PhraseAttention(nn.Module):
    """SQAN: each phrase attends to the words, guided by the sentence and by the phrase before it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.guides = nn.ModuleList(nn.Linear(2 * width, width) for _ in range(PHRASE_COUNT))
        self.key, self.score = nn.Linear(width, width), zero_initialize(nn.Linear(width, 1, bias=False))

    def forward(self, states: Tensor, summary: Tensor, mask: Tensor) -> Tensor:
        keys, previous, rows = self.key(states), torch.zeros_like(summary), []
        for guide, prior in zip(self.guides, compute_phrase_prior(mask).unbind(1), strict=True):
            logits = self.score(torch.tanh(keys + guide(torch.cat([summary, previous], -1))[:, None]))[..., 0]
            rows.append((logits + prior).softmax(-1))
            previous = (rows[-1][..., None] * states).sum(1)
        return torch.stack(rows, 1)


class GameModel(Model):
    config: GameConfig

    def __init__(self, config: GameConfig) -> None:
        super().__init__(config)
        self.config = config
        self.phrase_attention = PhraseAttention(config.width)
        self.self_headers = nn.ModuleDict({name: SelfRelevanceHeader() for name in ("frame", "word")})
        self.alignment_headers = nn.ModuleDict(
            {name: AlignmentHeader(config.index) for name in ("frame", "word", "phrase", "sentence")}
        )

    def build_video_side(self, frames: Tensor, exact: bool) -> Side:
        enhanced = self._enhance_players("frame", frames, exact) if self.config.video_game else frames
        return self.build_side("frame", F.normalize(enhanced, dim=-1), exact)

    def build_query_sides(self, text: EncodedText, exact: bool) -> Query:
        mask = mask_padding(text.words)
        words = self._enhance_players("word", text.words, exact) if self.config.query_game else text.words
        words = words / (words.square().sum((1, 2)) / mask.sum(1)).sqrt().clamp_min(1e-6)[:, None, None]
        phrase_words = self.phrase_attention(text.states, text.summary, mask)
        players: dict[Level, Tensor] = {
            "word": words,
            "phrase": F.normalize(phrase_words @ words, dim=-1),
            "sentence": text.sentences[:, None],
        }
        return Query({level: self.build_side(level, players[level], exact) for level in players}, phrase_words)

    def build_side(self, name: str, players: Tensor, exact: bool) -> Side:
        index, header = self.config.index, self.alignment_headers[name]
        own, others = estimate_marginals(players, index)
        marginals = games.compute_marginals(players, index) if exact else header(players, own, others)
        # Marginals shrink as the number of players grows. One factor for each side restores cosine units.
        weights = own.new_tensor([weight for _, weight in games.get_join_probabilities(index)])
        scale = mask_padding(players).sum(1) / (own.detach() @ weights).sum(1).clamp_min(1e-6)
        return Side(players, marginals * scale[:, None, None, None])

    def compute_matching_marginals(self, query: Query) -> Tensor:
        """Return the text's mean marginal `(B, K, D)`. Eq. 8 is linear in the text, so the mean comes first."""
        sides = [query.sides[level] for level in self.config.levels]
        return torch.stack(
            [side.marginals.sum(1) / mask_padding(side.players).sum(1)[:, None, None] for side in sides]
        ).mean(0)

    def compute_mean_player(self, query: Query) -> Tensor:
        """Return the mean of the text's players: `(B, D)`."""
        sides = [query.sides[level].players for level in self.config.levels]
        return torch.stack([side.sum(1) / mask_padding(side).sum(1, keepdim=True) for side in sides]).mean(0)

    def prepare_video(self, features: Tensor, spans: Spans, exact: bool = False) -> Side:
        return self.build_video_side(self.encode_frames(features[None])[0], exact)

    def score_query(self, video: Side, sentence: Tensor, words: Tensor, exact: bool = False) -> ModelOutput:
        query = self.build_query_sides(self.encode_text(sentence[None], words[None]), exact)
        word, phrase = query.sides["word"], query.sides["phrase"]
        sentence_marginals = query.sides["sentence"].marginals[0]
        texts = torch.cat(
            [self.compute_matching_marginals(query), sentence_marginals, word.marginals[0], phrase.marginals[0]]
        )
        rows = games.compute_interactions(video.marginals[0], texts, self.config.index)
        return ModelOutput(rows[0], rows[1], rows[2:-PHRASE_COUNT], rows[-PHRASE_COUNT:], query.phrase_words[0])

    def compute_self_values(
        self, features: Tensor, sentence: Tensor, words: Tensor, *, exact: bool
    ) -> tuple[Tensor, Tensor]:
        frames, text = self.encode_frames(features[None])[0], self.encode_text(sentence[None], words[None])
        frame_values = self._play_self_game("frame", frames, exact)[0][0]
        word_values = self._play_self_game("word", text.words, exact)[0][0]
        if exact:
            return frame_values, word_values
        # A header is trained through a softmax, so it predicts the values only up to a constant.
        return frame_values - frame_values.mean(), word_values - word_values.mean()

    def _play_self_game(self, name: str, players: Tensor, exact: bool) -> tuple[Tensor, Tensor]:
        """Return each player's value (Eq. 1 and 4), and its neighbours' weights in its enhancement."""
        gram = games.compute_window_grams(players.detach())
        return games.play_self_game(gram, self.config.index) if exact else self.self_headers[name](gram)

    def _enhance_players(self, name: str, players: Tensor, exact: bool) -> Tensor:
        """Return each player plus the weighted mean of its coalitions: Eq. 3 and 5."""
        _, weights = self._play_self_game(name, players, exact)
        return (players + games.mix_neighbours(players, weights.detach())) * mask_padding(players)[..., None]
