"""The games against their definitions, enumerated."""

from itertools import combinations
from math import factorial

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from vtg.models import games
from vtg.models.headers import AlignmentHeader, estimate_marginals

INDICES = st.sampled_from(["banzhaf", "shapley"])
SEEDS = st.integers(0, 10_000)


def players(count, seed, dimension=6, shared=1.0):
    noise = torch.randn(count, dimension, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)
    return F.normalize(noise + shared)


def subsets(items):
    return [set(chosen) for size in range(len(items) + 1) for chosen in combinations(items, size)]


def weight(index, size, others):
    return 0.5**others if index == "banzhaf" else factorial(size) * factorial(others - size) / factorial(others + 1)


def cosine(left, right):
    return float(F.cosine_similarity(sum(left), sum(right), 0)) if left and right else 0.0


def enumerated_interaction(frames, words, frame, word, index):
    everyone, word = [*frames, *words], len(frames) + word

    def payoff(members):
        return cosine(*([everyone[n] for n in members if (n < len(frames)) == side] for side in (True, False)))

    others = [n for n in range(len(everyone)) if n not in (frame, word)]
    return sum(
        weight(index, len(s), len(others))
        * (payoff(s | {frame, word}) + payoff(s) - payoff(s | {frame}) - payoff(s | {word}))
        for s in subsets(others)
    )


@given(st.integers(1, 4), st.integers(1, 3), INDICES, SEEDS)
def test_factorised_interactions_are_the_enumerated_ones(frame_count, word_count, index, seed):
    frames, words = players(frame_count, seed), players(word_count, seed + 1)
    found = games.compute_interactions(
        games.compute_marginals(frames, index), games.compute_marginals(words, index), index
    )
    for frame, word in [(0, 0), (frame_count - 1, word_count - 1)]:
        assert float(found[word, frame]) == pytest.approx(
            enumerated_interaction(frames, words, frame, word, index), abs=1e-9
        )


@given(st.integers(1, 8), INDICES, SEEDS)
def test_self_modal_values_are_the_enumerated_ones(count, index, seed):
    frames = players(count, seed)
    values, shares = games.play_self_game(games.compute_window_grams(frames), index)
    me = seed % count
    others = [n for n in range(count) if 0 < abs(n - me) <= games.WINDOW_RADIUS]
    window = [frames[n] for n in [me, *others]]
    expected = sum(
        weight(index, len(s), len(others))
        * (cosine([frames[n] for n in s | {me}], window) - cosine([frames[n] for n in s], window))
        for s in subsets(others)
    )
    assert float(values[me]) == pytest.approx(expected, abs=1e-9)
    assert torch.allclose(shares.sum(-1), torch.ones(count, dtype=torch.float64))


@given(st.integers(1, 5), INDICES, SEEDS)
def test_padding_changes_nothing(count, index, seed):
    frames = players(count, seed)
    padded = games.compute_marginals(F.pad(frames, (0, 0, 0, 3)), index)
    assert torch.allclose(padded[:count], games.compute_marginals(frames, index))
    assert padded[count:].abs().max() < 1e-12


def test_a_lone_player_brings_its_unit_vector():
    lone = 3 * players(1, 0)
    assert torch.allclose(games.compute_marginals(lone, "banzhaf")[:, 0], F.normalize(lone))


@pytest.mark.parametrize("index", ["banzhaf", "shapley"])
def test_sampled_games_do_not_depend_on_which_masks_a_player_draws(index):
    frames, words = players(60, 0, 64, 0.8), games.compute_marginals(players(3, 1, 64, 0), index)
    forwards = games.compute_interactions(games.compute_marginals(frames, index), words, index)
    backwards = games.compute_interactions(games.compute_marginals(frames.flip(0), index), words, index).flip(1)
    assert min(torch.corrcoef(torch.stack(pair))[0, 1] for pair in zip(forwards, backwards, strict=True)) > 0.99


@pytest.mark.parametrize("index", ["banzhaf", "shapley"])
@pytest.mark.parametrize("count", [1, 2])
def test_an_untrained_header_is_exact_where_there_is_one_other_player_at_most(index, count):
    frames = players(count, 0).float()[None]
    predicted = AlignmentHeader(index)(frames, *estimate_marginals(frames, index))
    assert torch.allclose(predicted, games.compute_marginals(frames, index), atol=1e-4)
