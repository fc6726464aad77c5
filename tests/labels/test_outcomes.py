import pytest

from vtg.labels.outcomes import classify_prediction, compute_disagreement, compute_reliability
from vtg.labels.predictions import Prediction
from vtg.labels.reading import Label

PRESENT, ABSENT = Label(0, "v", "q", ((10, 20), (70, 80))), Label(1, "v", "q", absent=True)


def make_prediction(start, end, found=True, confidence=None):
    return Prediction([(start, end, 1)], found, confidence)


@pytest.mark.parametrize(
    ("label", "prediction", "quality", "names"),
    [
        (PRESENT, make_prediction(70, 75), 0.5, ("right",)),
        (PRESENT, make_prediction(0, 40), 0.25, ("too long",)),
        (PRESENT, make_prediction(12, 14), 0.2, ("too short",)),
        (PRESENT, make_prediction(15, 30), 0.25, ("shifted",)),
        (PRESENT, make_prediction(20, 30), 0, ("elsewhere",)),
        (PRESENT, make_prediction(10, 20, found=False), 1, ("right", "wrongly refused")),
        (PRESENT, Prediction([], False), 0, ("no window", "wrongly refused")),
        (ABSENT, make_prediction(0, 5), 0, ("false alarm",)),
        (ABSENT, make_prediction(0, 5, found=False), 1, ("rightly refused",)),
    ],
)
def test_each_kind_of_outcome(label, prediction, quality, names):
    outcome = classify_prediction(label, prediction)
    assert (outcome.quality, outcome.names) == (pytest.approx(quality), names)


def test_models_disagree_most_where_one_is_right_and_another_elsewhere():
    def measure_disagreement(*predictions):
        return compute_disagreement(predictions, [classify_prediction(PRESENT, each) for each in predictions])

    right, wrong, other_wrong = make_prediction(10, 20), make_prediction(30, 40), make_prediction(50, 60)
    assert [
        measure_disagreement(right),
        measure_disagreement(wrong, wrong),
        measure_disagreement(wrong, other_wrong),
        measure_disagreement(right, wrong),
    ] == [0, 0, 0.5, 1]


def test_reliability_groups_answers_by_confidence():
    predictions = [make_prediction(10, 20, confidence=0.9)] * 30 + [
        make_prediction(10, 20, confidence=0.25),
        make_prediction(0, 1, confidence=0.25),
    ] * 5
    groups = compute_reliability(predictions, [classify_prediction(PRESENT, each) for each in predictions])
    assert groups == [(0.25, 0.5, 10), (pytest.approx(0.9), 1, 30)]
