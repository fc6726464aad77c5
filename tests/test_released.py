"""Small files that version 0.1.0 stored. They must open, whole, in every later version."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch

import vtg
from vtg.index import Index
from vtg.index.spans import Spans
from vtg.models import checkpoint

DIRECTORY = Path(__file__).parent / "released"


@pytest.fixture(scope="module")
def pickled():
    return pickle.loads((DIRECTORY / "index.pickle").read_bytes())


def test_a_pickled_index_and_a_feature_file_still_answer(grounder, pickled):
    saved = Index.load(DIRECTORY / "features.npz")
    assert len(pickled.thumbnails) == len(pickled.times) and np.array_equal(saved.features, pickled.features)
    for index in (pickled, saved):
        result = grounder.ground(index, "a lion")
        assert result.found and (result.segments[0].start, result.segments[0].end) == (14, 22)
        assert result.warnings == ["A warning."]
        with pytest.raises(vtg.InputError, match="no regions"):
            grounder.where(index, "a lion", 16)


@pytest.mark.parametrize("name", ["game", "cca"])
@torch.no_grad()
def test_a_checkpoint_gives_the_same_output(grounder, pickled, name):
    model, features = checkpoint.load(DIRECTORY / name).model, torch.from_numpy(pickled.features)
    video = model.prepare_video(features, Spans.from_features(pickled.features, pickled.edges))
    output, expected = (
        model.score_query(video, features[4], features[[0, 4]]),
        json.loads((DIRECTORY / "evidence.json").read_text())[name],
    )
    assert output.curve.tolist() == pytest.approx(expected["curve"], abs=1e-3)
    if name == "cca":
        assert output.span_logits.tolist() == pytest.approx(expected["span_logits"], abs=0.02)
    assert grounder.with_model(DIRECTORY / name).ground(pickled, "a lion").found
