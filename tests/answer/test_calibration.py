"""Fitting a calibrator to planted examples."""

import numpy as np

from tests.answer.test_segments import build_case
from vtg.answer.segments import find_intervals
from vtg.answer.visual import score_description
from vtg.models import checkpoint
from vtg.training.calibration import Observation, fit_calibrator


def plant_observation(height, *, is_present, seed):
    """A rise of `height` from 4 to 6 s, in noise."""
    curve = np.random.default_rng(seed).normal(0, 0.1, 24)
    curve[8:12] += height
    case = build_case(curve)
    windows = np.array([[4.0, 6.0]] if is_present else []).reshape(-1, 2)
    return Observation(*case, list(find_intervals(*case))[:3], windows)


def is_found(observation, calibrator):
    stages = calibrator.without_regions
    return bool(score_description(observation.similarities, observation.video, observation.intervals, stages).matches)


def test_a_fit_separates_present_from_absent_on_new_examples():
    observations = [plant_observation(2 + 4 * (n % 2), is_present=bool(n % 2), seed=n) for n in range(40)]
    calibrator = fit_calibrator(observations)
    assert is_found(plant_observation(6, is_present=True, seed=99), calibrator)
    assert not is_found(plant_observation(2, is_present=False, seed=99), calibrator)


def test_examples_of_one_class_leave_presence_and_the_other_stages_unchanged():
    start = checkpoint.load_default_calibrator()
    adapted = fit_calibrator([plant_observation(1, is_present=True, seed=n) for n in range(10)], start=start)
    assert adapted.without_regions.presence == start.without_regions.presence
    assert adapted.without_regions.correctness != start.without_regions.correctness
    assert adapted.with_regions == start.with_regions
