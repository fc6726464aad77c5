"""The shipped models on a real film's features."""

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pad_sequence

from vtg.index import Index
from vtg.index.spans import Spans
from vtg.models import MODEL_NAMES, checkpoint, games
from vtg.models.cca import RANKING_SHARPNESS
from vtg.query.sentence import parse

QUERY = "a lion resting on a rock"


def repeat_index(index, count):
    """Return `count` samples that repeat `index`, with noise."""
    features = np.resize(index.features, (count, index.features.shape[1]))
    features = features + np.random.default_rng(0).normal(0, 0.005, features.shape).astype(np.float32)
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    return Index(2.0 * np.arange(count) + 1, 2.0 * np.arange(count + 1), features)


@pytest.mark.parametrize("name", ["game", "game-shapley"])
@pytest.mark.parametrize("count", [30, 300])
@torch.no_grad()
def test_headers_imitate_the_games(grounder, film, name, count):
    model, index = checkpoint.load(name).model, repeat_index(film, count)
    features, spans = torch.from_numpy(index.features), Spans.from_features(index.features, index.edges)
    texts = grounder.texts.embed(parse(QUERY, grounder.backbone.text))
    rows = []
    for exact in (False, True):
        output = model.score_query(
            model.prepare_video(features, spans, exact), texts.sentences[0], texts.words[0], exact
        )
        rows.append(torch.cat([output.curve[None], output.words, output.phrases]))
    assert min(np.corrcoef(*pair)[0, 1] for pair in zip(*rows, strict=True)) > 0.9

    # The rows start out close, from a closed form. The players' own values are all learned.
    gram = games.compute_window_grams(model.encode_frames(features[None])[0])
    played, _ = games.play_self_game(gram, model.config.index)
    untrained = checkpoint.build(model.config).eval()
    agreements = [
        float(torch.cosine_similarity((values - values.mean())[0], (played - played.mean())[0], 0))
        for values, _ in (each.self_headers["frame"](gram) for each in (model, untrained))
    ]
    assert agreements[0] > 0.6 > agreements[1]


def test_game_looks_at_no_coalition_and_zero_shot_does(grounder, film, monkeypatch):
    def raise_error(*_):
        raise AssertionError("a coalition was drawn")

    monkeypatch.setattr(games, "list_coalitions", raise_error)
    assert grounder.ground(repeat_index(film, 30), QUERY).found
    with pytest.raises(AssertionError, match="coalition"):
        grounder.with_model("zero-shot").ground(repeat_index(film, 30), QUERY)


@torch.no_grad()
def test_cca_scores_do_not_depend_on_the_batch(grounder, film):
    model, features = checkpoint.load("cca").model, torch.from_numpy(film.features)
    spans = Spans.from_features(film.features, film.edges)
    texts = [
        grounder.texts.embed(parse(query, grounder.backbone.text))
        for query in (QUERY, "a big old iron tower in a city")
    ]
    alone = model.score_query(
        model.prepare_video(features, spans), texts[0].sentences[0], texts[0].words[0]
    ).span_logits

    frames, states = model.encode_frames(
        pad_sequence([features, torch.from_numpy(repeat_index(film, 40).features)], True)
    )
    text = model.encode_text(torch.cat([t.sentences for t in texts]), pad_sequence([t.words[0] for t in texts], True))
    gallery = model.build_gallery(features, frames[0], states[0], spans, model.graph())
    plain = torch.cat([model.compute_plain_query(t.sentences, t.words) for t in texts])
    together = model.score_proposals(gallery, model.encode_queries(text, model.graph())[0], plain)
    assert torch.allclose(RANKING_SHARPNESS * together[0], alone, atol=1e-3)


def test_cca_names_its_concepts_and_finds_a_word_outside_them(grounder, film):
    cca = grounder.with_model("cca")
    assert "cheetah" not in cca.checkpoint.manifest.model.concepts
    result = cca.ground(film, "a cheetah")
    assert result.found and result.segments[0].end <= 6.5
    weights = [concept.weight for concept in result.concepts]
    assert weights and weights == sorted(weights, reverse=True) and sum(weights) <= 1.01


@pytest.mark.parametrize("name", MODEL_NAMES)
@pytest.mark.parametrize("count", [1, 2, 1800])
def test_one_frame_to_an_hour(grounder, film, name, count):
    index = repeat_index(film, count)
    result = grounder.with_model(name).ground(index, "cheetah")
    assert result.found and len(result.scores) == count
    assert result.segments[0].end - result.segments[0].start <= 26  # the cheetah's 12 samples, 2 s apart
