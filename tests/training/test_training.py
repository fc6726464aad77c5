"""`vtg train` and `vtg predict`, with the real text tower."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from scipy.stats import ortho_group
from typer.testing import CliRunner

import vtg
from tests.training.planted import SENTENCES, write_lines, write_planted_data
from vtg.cli import app
from vtg.models import checkpoint
from vtg.training import train as training
from vtg.training.game_losses import compute_contrastive_loss
from vtg.training.loop import Loop
from vtg.training.settings import SWITCHES, choose_settings

QUICK = ["--epochs", "2", "--set", "batch_size=4", "--set", "held_out=0.2", "--set", "width=16"]


@pytest.fixture(scope="module")
def data(tmp_path_factory, grounder):
    directory = tmp_path_factory.mktemp("planted")
    write_lines(directory / "labels.jsonl", write_planted_data(directory, grounder))
    return directory


@pytest.fixture(autouse=True)
def share_backbone(monkeypatch, grounder):
    monkeypatch.setattr(training, "TextEncoder", lambda *_: grounder.backbone.text)
    monkeypatch.setattr(vtg, "load", lambda model, *_: grounder.with_model(model))


def run_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def run_train(data, out, *options, labels=None):
    result = run_command(
        "train", labels or data / "labels.jsonl", "--features", data / "features", "--out", out, *QUICK, *options
    )
    assert result.exit_code == 0, result.output
    return (out / "model.safetensors").read_bytes()


def measure_recall(data, model):
    out = data / "predictions.jsonl"
    run_command("predict", data / "labels.jsonl", "--features", data / "features", "--model", model, "--out", out)
    return json.loads(run_command("eval", data / "labels.jsonl", out, "--json").stdout)["R1@0.5"]


@cache
def measure_untrained_recall(data):
    return measure_recall(data, "zero-shot")


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture(scope="module")
def disguised_data(tmp_path_factory, grounder):
    directory = tmp_path_factory.mktemp("disguised")
    write_lines(directory / "labels.jsonl", write_planted_data(directory, grounder, disguised=True))
    return directory


@pytest.mark.parametrize("model", checkpoint.SHIPPED_NAMES)
def test_a_trained_model_finds_planted_moments_that_the_untrained_one_cannot(disguised_data, tmp_path, model):
    options = ["--epochs=8", "--set=learning_rate=0.01", "--set=projection=no", "--set=held_out=0"]
    run_train(disguised_data, tmp_path, "--model", model, *options)
    untrained_recall = measure_untrained_recall(disguised_data)
    assert untrained_recall < 45 and measure_recall(disguised_data, tmp_path) > untrained_recall + 15


def test_features_in_the_backbones_space_get_no_projection(data, tmp_path):
    run_train(data, tmp_path)
    assert measure_recall(data, tmp_path) > 75 and checkpoint.load(tmp_path).manifest.model.foreign_dimension is None


def test_the_game_never_sees_a_boundary(data, tmp_path):
    labels = read_lines(data / "labels.jsonl")
    scrambled = [
        label | {"relevant_windows": other["relevant_windows"]}
        for label, other in zip(labels, labels[::-1], strict=True)
    ]
    weights = run_train(data, tmp_path / "a")
    assert weights == run_train(data, tmp_path / "b", labels=write_lines(tmp_path / "scrambled.jsonl", scrambled))
    assert weights != run_train(data, tmp_path / "c", "--seed", "1")


def test_a_stopped_run_resumes_to_the_same_weights(data, tmp_path, monkeypatch):
    train_epoch, epochs = Loop.train_epoch, []

    def interrupt_once(self, examples, epoch):
        epochs.append(epoch)
        if epochs == [0, 1]:
            raise SystemError("killed")
        return train_epoch(self, examples, epoch)

    uninterrupted = run_train(data, tmp_path / "uninterrupted")
    monkeypatch.setattr(Loop, "train_epoch", interrupt_once)
    with pytest.raises(SystemError):
        run_train(data, tmp_path / "stopped")
    with pytest.raises(vtg.InputError, match="unfinished run"):
        run_train(data, tmp_path / "stopped", "--seed", "1")
    assert run_train(data, tmp_path / "stopped") == uninterrupted and epochs == [0, 1, 1]
    with pytest.raises(vtg.InputError, match="holds another model"):
        run_train(data, tmp_path / "stopped", "--seed", "1")


@pytest.mark.parametrize("model", list(SWITCHES))
def test_each_part_can_be_switched_off(data, tmp_path, model):
    labels = write_lines(tmp_path / "labels.jsonl", read_lines(data / "labels.jsonl")[:12])
    variants = [[], *(["--without", part] for part in SWITCHES[model])]
    weights = {
        run_train(data, tmp_path / str(index), "--model", model, "--epochs=2", *parts, labels=labels)
        for index, parts in enumerate(variants)
    }
    assert len(weights) == len(variants)


def test_rotated_features_train_through_a_projection(data, tmp_path, grounder):
    (tmp_path / "features").mkdir()
    rotation = ortho_group.rvs(768, random_state=0)
    for path in (data / "features").iterdir():
        np.savez(tmp_path / "features" / path.stem, np.load(path) @ rotation)
    write_lines(tmp_path / "labels.jsonl", read_lines(data / "labels.jsonl"))
    run_train(tmp_path, tmp_path / "model")
    assert measure_recall(tmp_path, tmp_path / "model") > 60
    with pytest.raises(vtg.InputError, match="cannot read a video"):
        grounder.with_model(tmp_path / "model").index("any.mp4")


def test_cca_needs_boundaries_or_trimmed_clips(data, tmp_path):
    unlabelled = [{"vid": label["vid"], "query": label["query"]} for label in read_lines(data / "labels.jsonl")]
    with pytest.raises(vtg.InputError, match=r"cca learns from boundaries.*line 1"):
        run_train(
            data, tmp_path / "model", "--model", "cca", labels=write_lines(tmp_path / "unlabelled.jsonl", unlabelled)
        )
    clips = [{"vid": f"v{index}", "duration": 18, "captions": SENTENCES[index : index + 2]} for index in range(10)]
    run_train(data, tmp_path / "model", "--model", "cca", labels=write_lines(tmp_path / "clips.jsonl", clips))
    assert not checkpoint.load(tmp_path / "model").manifest.model.positions


def test_a_sentence_that_is_not_in_its_video_is_not_learned(data, tmp_path):
    labels = read_lines(data / "labels.jsonl")
    absent = [{"qid": "absent", "vid": labels[0]["vid"], "query": "a whale dives", "relevant_windows": []}]
    run_train(data, tmp_path / "a", "--epochs", "1", labels=write_lines(tmp_path / "mixed.jsonl", labels + absent))
    assert checkpoint.load(tmp_path / "a").manifest.training["sentences"] == len(labels)
    with pytest.raises(vtg.InputError, match="nothing to learn"):
        run_train(data, tmp_path / "b", labels=write_lines(tmp_path / "absent.jsonl", absent))


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "unfinished.pt"])
def test_another_programs_file_is_not_replaced(data, tmp_path, name):
    (tmp_path / name).write_text("the user's file")
    with pytest.raises(vtg.InputError, match=f"{name}.*--overwrite"):
        run_train(data, tmp_path)
    assert (tmp_path / name).read_text() == "the user's file"


def write_corrections(path, labels):
    """Write `labels` as the player's download has them, with an absent query for each video."""
    absent = [label | {"query": "a whale dives", "relevant_windows": []} for label in labels[::3]]
    keys = ("query", "duration", "relevant_windows")
    return write_lines(
        path, [{"video": f"{row['vid']}.mp4"} | {key: row[key] for key in keys} for row in labels + absent]
    )


def fine_tune(data, labels, out, *options):
    """Return the (accuracy, mIoU) that the command prints for each candidate."""
    result = run_command("train", labels, "--features", data / "features", "--out", out, *options)
    assert result.exit_code == 0 and "held-out videos" in result.stdout
    return [tuple(map(float, pair)) for pair in re.findall(r"accuracy +(\S+)%, mIoU +(\S+)%", result.stdout)]


def test_fine_tuning_learns_corrections_that_hold_on_other_videos(disguised_data, tmp_path):
    labels = write_corrections(tmp_path / "labels.jsonl", read_lines(disguised_data / "labels.jsonl"))
    untrained = ["--epochs=1", "--set=learning_rate=1e-9", "--set=projection=no"]
    run_train(disguised_data, tmp_path / "start", *untrained)
    options = ["--from", tmp_path / "start", "--epochs=8", "--set=learning_rate=0.01"]
    before, _, after = fine_tune(disguised_data, labels, tmp_path / "model", *options)
    assert after[1] > before[1] + 15
    assert checkpoint.load(tmp_path / "model").calibrator != checkpoint.load("game").calibrator
    with pytest.raises(vtg.InputError, match="would overwrite the input"):
        fine_tune(disguised_data, labels, tmp_path / "model", "--from", tmp_path / "model", "--overwrite")


def test_cca_is_fine_tuned_on_windows_and_absent_sentences(data, tmp_path):
    labels = write_corrections(tmp_path / "labels.jsonl", read_lines(data / "labels.jsonl")[:12])
    assert len(fine_tune(data, labels, tmp_path, "--from=cca", "--epochs=1")) == 3
    assert checkpoint.load(tmp_path).manifest.training["sentences"] == 16


def test_fine_tuning_keeps_the_starting_weights_if_they_are_better(data, tmp_path, monkeypatch):
    train_epoch = Loop.train_epoch

    def train_and_invert_curve(loop, *arguments):
        score_query = loop.objective.model.score_query
        loop.objective.model.score_query = lambda *inputs: replace(output := score_query(*inputs), curve=-output.curve)
        return train_epoch(loop, *arguments)

    monkeypatch.setattr(Loop, "train_epoch", train_and_invert_curve)
    labels = write_corrections(tmp_path / "labels.jsonl", read_lines(data / "labels.jsonl")[:12])
    before, _, after = fine_tune(data, labels, tmp_path, "--from=game", "--epochs=1")
    saved, shipped = (checkpoint.load(name).model.state_dict() for name in (tmp_path, "game"))
    assert after < before and all(torch.equal(saved[name], shipped[name]) for name in shipped)


@pytest.mark.parametrize("option", ["--model=cca", "--set=width=8", "--without=word-game"])
def test_fine_tuning_cannot_change_the_architecture(data, tmp_path, option):
    with pytest.raises(vtg.InputError, match="keeps its game model's architecture"):
        fine_tune(data, data / "labels.jsonl", tmp_path, "--from=game", option)


def test_a_missing_video_is_named(data, tmp_path):
    labels = write_lines(
        tmp_path / "labels.jsonl", [{"vid": "v0", "query": "a dog"}, {"vid": "lost", "query": "a dog"}]
    )
    with pytest.raises(vtg.InputError, match="line 2: lost is not in the directory"):
        run_train(data, tmp_path / "model", labels=labels)


def test_two_processes_train_one_model(data, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = ["train", data / "labels.jsonl", "--features", data / "features", "--out", tmp_path, "--device=cpu"]
    subprocess.run([*torchrun, "--nproc-per-node=2", "-m", "vtg", *command, *QUICK], check=True, timeout=300)
    assert measure_recall(data, tmp_path) > 75


def test_a_related_pair_is_no_negative():
    video_indices, related = torch.tensor([0, 0, 1]), torch.tensor([[True, True], [True, False], [False, True]])
    logits = torch.tensor([[2.0, 0], [2, 0], [0, 2]])
    assert compute_contrastive_loss(logits, video_indices, related) == compute_contrastive_loss(
        logits + 9 * (related & (logits == 0)), video_indices, related
    )


def test_the_papers_preset_and_wrong_settings():
    config, settings = choose_settings("game", "paper", [], [])
    assert (config.width, settings.learning_rate, settings.reconstruction_weight) == (512, 3e-4, 10)
    for without, changes, reason in [
        (["x"], [], "no part 'x'"),
        ([], ["lr=1"], "no setting 'lr'"),
        ([], ["epochs=0"], "epochs"),
    ]:
        with pytest.raises(vtg.InputError, match=reason):
            choose_settings("game", "default", without, changes)
