import json
import shutil

import pytest

import vtg
from vtg.models import checkpoint


@pytest.fixture
def directory(tmp_path):
    return shutil.copytree(checkpoint.SHIPPED_DIRECTORY / "game", tmp_path / "mine")


def rewrite_config(directory, **changes):
    path = directory / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("name", checkpoint.SHIPPED_NAMES)
def test_shipped_models_are_trained_and_small(name):
    assert checkpoint.load(name).manifest.training["best_epoch"] >= 1
    assert (checkpoint.SHIPPED_DIRECTORY / name / checkpoint.WEIGHTS_FILE).stat().st_size < 10_000_000


def test_a_directory_is_named_after_itself(directory, grounder):
    assert grounder.with_model(directory).name == "mine"
    assert grounder.with_model(directory.rename(directory.with_name("game"))).name == "game (trained)"


def test_another_format_version_is_refused(directory):
    rewrite_config(directory, format_version=2, model="something new")
    with pytest.raises(vtg.InputError, match="format version 2; this vtg reads 1"):
        vtg.load(directory)


def test_another_backbone_is_refused(directory, grounder):
    rewrite_config(directory, backbone="someone/else", revision="0123")
    with pytest.raises(vtg.InputError, match="trained on the backbone someone/else"):
        grounder.with_model(directory)


@pytest.mark.parametrize("name", [checkpoint.CONFIG_FILE, checkpoint.WEIGHTS_FILE])
def test_a_file_cut_short_is_refused(directory, name):
    (directory / name).write_bytes((directory / name).read_bytes()[:100])
    with pytest.raises(vtg.InputError, match="damaged"):
        vtg.load(directory)


def test_weights_that_are_not_numbers_are_refused(directory):
    broken = checkpoint.load(directory)
    broken.model.word_mean[3] = float("nan")
    checkpoint.save(directory, broken.manifest, broken.model)
    with pytest.raises(vtg.InputError, match="not numbers"):
        vtg.load(directory)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(vtg.InputError, match=r"no model 'gam'\. Use game, game-shapley, cca, zero-shot"):
        vtg.load("gam")
