import numpy as np
import pytest
from scipy import stats

from vtg.study.statistics import (
    Observation,
    compute_alpha,
    compute_ordinal_alpha,
    estimate_contrast,
    estimate_mean,
)

# Four observers and twelve units, from Krippendorff, "Computing Krippendorff's Alpha-Reliability" (2011).
OBSERVERS = ["123321412   ", "1233224125 3", " 3332342251 ", "12332441251 "]


def compute_nominal_alpha(*groups):
    return compute_alpha(groups, np.not_equal)


def to_observations(table):
    return [Observation(f"p{participant}", item, value) for (participant, item), value in np.ndenumerate(table)]


def test_alpha_gives_the_published_values():
    answers = [(unit, int(value)) for row in OBSERVERS for unit, value in enumerate(row) if value != " "]
    assert compute_nominal_alpha(answers) == pytest.approx(0.743, abs=5e-4)
    assert compute_ordinal_alpha(answers) == pytest.approx(0.815, abs=5e-4)
    assert compute_alpha([answers], lambda a, b: (a - b) ** 2) == pytest.approx(0.849, abs=5e-4)


def test_agreement_within_groups_owes_nothing_to_the_difference_between_them():
    mostly_a = [(item, "a" if n else "b") for item in range(6) for n in range(10)]
    mostly_b = [(item, "b" if value == "a" else "a") for item, value in mostly_a]
    assert (
        compute_nominal_alpha(mostly_a, mostly_b) == compute_nominal_alpha(mostly_a) == pytest.approx(-0.093, abs=1e-3)
    )


def test_alpha_is_undefined_without_pairs_or_variation():
    assert compute_nominal_alpha([(0, "a"), (1, "b")]) is None
    assert compute_ordinal_alpha([(0, 3), (0, 3), (1, 3), (1, 3)]) is None
    assert compute_ordinal_alpha([]) is None


@pytest.mark.parametrize("transposed", [False, True])
def test_repeating_an_answer_adds_no_certainty(transposed):
    opinions = np.random.default_rng(0).normal(size=20)
    table = np.tile(opinions, (50, 1))
    estimate = estimate_contrast([to_observations(table.T if transposed else table)], minus=[])
    assert (estimate.low, estimate.high) == pytest.approx(stats.ttest_1samp(opinions, 0).confidence_interval())


@pytest.mark.parametrize("chosen", [0, 30, 200])
def test_independent_answers_give_wilsons_interval(chosen):
    answers = [Observation(f"p{n}", n, 1 + 4 * (n < chosen)) for n in range(200)]
    estimate = estimate_mean(answers, scale=(1, 5))
    wilson = stats.binomtest(chosen, 200).proportion_ci(method="wilson")
    assert (estimate.low, estimate.high) == pytest.approx(1 + 4 * np.array(wilson), abs=0.004)


def simulate_choices(random, participants, items, spread, bias):
    """Each participant and each item has a random effect."""
    effects = spread * (random.normal(size=(participants, 1)) + random.normal(size=items))
    return to_observations(1.0 * (bias + effects + random.normal(size=effects.shape) > 0))


@pytest.mark.parametrize(("participants", "items", "bias"), [(30, 6, 0), (30, 6, 1.5), (8, 20, 0), (8, 20, 1.5)])
def test_intervals_cover_the_truth_when_people_and_items_differ(participants, items, bias):
    random, truth = np.random.default_rng(1), stats.norm.cdf(bias / np.sqrt(3))
    estimates = [estimate_mean(simulate_choices(random, participants, items, 1, bias)) for _ in range(200)]
    assert np.mean([estimate.compare_to(truth) == 0 for estimate in estimates]) >= 0.92


def test_thirty_participants_on_six_items_mostly_show_a_preference_of_two_to_one():
    random, bias = np.random.default_rng(1), stats.norm.ppf(2 / 3)
    assert np.mean([estimate_mean(simulate_choices(random, 30, 6, 0, bias)).compare_to(0.5) for _ in range(200)]) >= 0.8


def test_a_difference_within_participants_cancels_their_leniency():
    leniency = np.random.default_rng(0).normal(scale=5, size=(10, 1)) + np.zeros(8)
    change = estimate_contrast([to_observations(leniency + 1)], minus=[to_observations(leniency)])
    assert change.value == pytest.approx(1) and 0.85 < change.low < change.high < 1.15


@pytest.mark.parametrize("moved", [0.02, 0.1, 0.95])
def test_a_change_that_nearly_everyone_agrees_on_has_an_interval_that_covers_it(moved):
    random, without = np.random.default_rng(0), to_observations(np.full((6, 4), 3.0))
    changes = [
        estimate_contrast([to_observations(3.0 + (random.random((6, 4)) < moved))], [without]) for _ in range(100)
    ]
    assert all(change.low < change.high for change in changes)
    assert np.mean([change.compare_to(moved) == 0 for change in changes]) >= 0.95


def test_two_participants_give_a_mean_and_no_interval():
    estimate = estimate_mean(to_observations(np.ones((2, 30))))
    assert (estimate.value, estimate.low, estimate.compare_to(0)) == (1, None, 0)
