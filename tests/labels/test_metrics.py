import pytest
from hypothesis import given
from hypothesis import strategies as st

from vtg.errors import DataError
from vtg.labels.metrics import score_queries
from vtg.labels.reading import Label


def compute_percentages(windows, predicted):
    [fractions] = score_queries([Label(0, "v", "q", tuple(windows))], {0: predicted})
    return {name: 100 * share for name, share in fractions.items()}


def test_metrics_match_a_worked_example():
    # By score: a miss, IoU 1 with the first window, the first window again, IoU 0.6 with the second.
    metrics = compute_percentages([(0, 10), (20, 30)], [(20, 26, 0.1), (50, 60, 0.9), (0, 10, 0.8), (0, 9, 0.7)])
    assert (metrics["R1@0.3"], metrics["R5@0.7"], metrics["mIoU"]) == (0, 100, 0)
    assert metrics["mAP@0.5"] == pytest.approx(100 * (1 / 2 + 2 / 4) / 2)
    assert metrics["mAP@0.75"] == pytest.approx(100 * (1 / 2) / 2)
    assert metrics["mAP"] == pytest.approx((3 * 50 + 7 * 25) / 10)


def test_precision_is_interpolated():
    assert compute_percentages([(0, 1), (2, 3)], [(8, 9, 3), (0, 1, 2), (2, 3, 1)])["mAP"] == pytest.approx(100 * 2 / 3)


def test_exactly_half_passes_a_half():
    assert compute_percentages([(0.1, 0.7)], [(0.4, 0.7, 1)])["R1@0.5"] == 100


def test_no_answer_and_a_backward_window_are_misses():
    assert not any(compute_percentages([(0, 1)], []).values())
    assert not any(compute_percentages([(4, 3)], [(3, 4, 1)]).values())


def test_a_missing_prediction_is_named():
    with pytest.raises(DataError, match=r"no prediction for qid 7 \(l.csv line 9\)"):
        score_queries([Label(7, "v", "q", ((0, 1),), location="l.csv line 9")], {})
    with pytest.raises(DataError, match="nothing can be scored"):
        score_queries([Label(7, "v", "q")], {7: []})


spans = st.tuples(st.integers(0, 30), st.integers(1, 20)).map(lambda span: (span[0], sum(span)))
truths = st.lists(spans, min_size=1, max_size=4)


@given(truths)
def test_the_truth_scores_100(windows):
    assert list(compute_percentages(windows, [(*window, 1) for window in windows]).values()) == pytest.approx(
        [100] * 10
    )


@given(truths, st.lists(spans, max_size=12), st.integers(1, 1000))
def test_metrics_are_monotonic_and_invariant_to_shifts_and_line_order(windows, guesses, shift):
    predicted = [(*span, -rank) for rank, span in enumerate(guesses)]
    metrics = compute_percentages(windows, predicted)
    assert all(0 <= value <= 100 for value in metrics.values())
    assert metrics["R1@0.7"] <= metrics["R1@0.5"] <= metrics["R1@0.3"] <= metrics["R5@0.3"]
    moved = [(start + shift, end + shift, rank) for start, end, rank in reversed(predicted)]
    assert compute_percentages([(start + shift, end + shift) for start, end in windows], moved) == pytest.approx(
        metrics
    )
