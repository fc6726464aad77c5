"""Any value in any position of a label or prediction file is read as finite numbers, or refused by name."""

import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.labels.test_labels import FORMATS
from vtg.errors import DataError
from vtg.labels.comparison import Comparison
from vtg.labels.reading import Label, read_labels
from vtg.labels.splits import split_labels

LABELS = [Label(0, "a", "a dog runs", ((1.5, 4),))]
LABEL_FILES = [json.loads(text) for text in FORMATS.values() if text[0] in "[{" and "}\n{" not in text]
PREDICTION_FILES = [
    {"qid": 0, "vid": "a", "duration": 9, "found": True, "confidence": 0.5, "pred_relevant_windows": [[1, 2, 0.5]]},
    {"qid": 0, "duration": 9, "segments": [{"start": 1, "end": 2, "peak": 1}], "times": [1], "edges": [0, 9]},
    {"0": {"timestamp": [[1, 2]], "query": "a dog runs", "vid": "a"}},
    {"a>>>a dog runs>>>[1, 2]": "1 to 2"},
]
EXTREMES = [1e-320, 1e308, -1e308, 10**400, "9" * 5000, "9" * 5000 + " to 1:" + "9" * 5000, "\ud800", "\0", "/", ""]
values = st.sampled_from(EXTREMES) | st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda children: st.lists(children, max_size=3) | st.dictionaries(st.text(max_size=2), children, max_size=2),
    max_leaves=4,
)


@st.composite
def mutate_value(draw, value):
    """Return `value` with one of its nested values replaced."""
    if not (isinstance(value, dict | list) and value) or draw(st.integers(0, 9)) == 9:
        return draw(values)
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    mutated = value.copy()
    mutated[key] = draw(mutate_value(value[key]))
    return mutated


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "file.json"


@settings(max_examples=300)
@given(st.sampled_from(LABEL_FILES).flatmap(mutate_value))
def test_labels(path, content):
    path.write_text(json.dumps(content))
    try:
        labels = read_labels(path)
    except DataError as error:
        assert str(error).startswith("file.json")
    else:
        split_labels(labels)
        assert all(math.isfinite(sum(window) / (label.duration or 1)) for label in labels for window in label.windows)


@settings(max_examples=200)
@given(st.sampled_from(PREDICTION_FILES).flatmap(mutate_value))
def test_predictions(path, content):
    path.write_text(json.dumps(content))
    try:
        comparison = Comparison.read(LABELS, [path])
    except DataError as error:
        assert str(error).startswith("file")
    else:
        json.dumps(comparison.list_results(comparison.labels[0])[0].to_dict(), allow_nan=False)
        assert all(0 <= value <= 100 for value in comparison.compute_averages()["file"].values())
