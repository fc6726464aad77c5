"""Epochs, early stopping and resuming, the same for every model."""

import copy
import math
import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from torch import nn

from vtg.common.files import write_atomically
from vtg.errors import DataError
from vtg.training.batches import collate_examples
from vtg.training.corpus import Corpus, Example
from vtg.training.montages import sample_videos
from vtg.training.settings import Settings
from vtg.training.workers import track_progress

STATE_FILE = "unfinished.pt"
HEADER_RATE_FACTOR = 10  # times the learning rate: headers have exact targets, so they cannot overfit


class Loop:
    """The training loop. Each epoch has its own seed, so a resumed run gives the same weights as an unbroken one."""

    def __init__(
        self, objective: nn.Module, corpus: Corpus, settings: Settings, accelerator: Accelerator, device: torch.device
    ) -> None:
        self.objective, self.corpus, self.settings = objective, corpus, settings
        self.accelerator, self.device = accelerator, device
        headers, matrices, vectors = (list[torch.nn.Parameter]() for _ in range(3))
        for name, parameter in objective.named_parameters():
            (headers if "self_headers" in name else matrices if parameter.ndim > 1 else vectors).append(parameter)
        groups = [
            {"params": headers, "rate_factor": HEADER_RATE_FACTOR, "weight_decay": 0},
            {"params": matrices, "rate_factor": 1},
            {"params": vectors, "rate_factor": 1, "weight_decay": 0},
        ]
        self.optimizer = torch.optim.AdamW(groups, weight_decay=settings.weight_decay, fused=True)
        self.distributed_objective = accelerator.prepare_model(objective)

    def train_epochs(
        self, training: Sequence[Example], held_out: Sequence[Example], state_file: Path, run: str
    ) -> dict[str, Any]:
        """Train, leave the objective at its best epoch on `held_out`, and return a record of the run.

        The state is saved to `state_file` after each epoch, and resumed from there if it has the same `run` hash.
        """
        state: dict[str, Any] = {"run": run, "epoch": 0, "best_epoch": 0, "best_loss": math.inf}
        if (saved := load_state(state_file)).get("run") == run:
            state = saved
            self.objective.load_state_dict(state.pop("last"))
            self.optimizer.load_state_dict(state.pop("optimizer"))
            print(f"Resuming after epoch {state['epoch']}.", file=sys.stderr)
        while state["epoch"] < min(self.settings.epochs, state["best_epoch"] + self.settings.patience):
            losses = self.train_epoch(training, state["epoch"])
            state["epoch"] += 1
            if not math.isfinite(sum(losses.values())):
                raise DataError("Training diverged. Lower learning_rate with --set, and pass --overwrite.")
            if held_out:
                losses["held out"] = self.compute_loss(held_out)
            if not held_out or losses["held out"] < state["best_loss"]:
                weights = copy.deepcopy(self.objective.state_dict())
                state |= {"best_epoch": state["epoch"], "best_loss": losses.get("held out"), "best": weights}
            if self.accelerator.is_main_process:
                current = {"last": self.objective.state_dict(), "optimizer": self.optimizer.state_dict()}
                with write_atomically(state_file) as temporary_path:
                    torch.save(state | current, temporary_path)
                summary = ", ".join(f"{name} {loss:.3f}" for name, loss in losses.items())
                print(f"Epoch {state['epoch']}: {summary}", file=sys.stderr)
        self.objective.load_state_dict(state["best"])
        return {"epochs": state["epoch"], "best_epoch": state["best_epoch"], "held_out_loss": state["best_loss"]}

    def train_epoch(self, examples: Sequence[Example], epoch: int) -> dict[str, float]:
        """Train for one epoch and return each loss's mean."""
        rank, process_count = self.accelerator.process_index, self.accelerator.num_processes
        torch.manual_seed(int(np.random.SeedSequence([self.settings.seed, epoch, rank]).generate_state(1)[0]))
        batches = self._split_batches(sample_videos(examples, np.random.default_rng([self.settings.seed, epoch])))
        steps = math.ceil(len(batches) / process_count)
        self.objective.train()
        totals: dict[str, float] = defaultdict(float)
        for step in track_progress(range(steps), f"Epoch {epoch + 1}", visible=self.accelerator.is_main_process):
            remaining = 1 - (epoch + step / steps) / self.settings.epochs
            for group in self.optimizer.param_groups:
                group["lr"] = self.settings.learning_rate * group["rate_factor"] * remaining
            losses = self.distributed_objective(
                collate_examples(batches[(step * process_count + rank) % len(batches)], self.corpus, self.device)
            )
            self.optimizer.zero_grad()
            self.accelerator.backward(sum(losses.values()))
            nn.utils.clip_grad_norm_(self.objective.parameters(), self.settings.max_gradient_norm)
            self.optimizer.step()
            for name, loss in losses.items():
                totals[name] += loss.item() / steps
        return dict(totals)

    @torch.no_grad()
    def compute_loss(self, examples: Sequence[Example]) -> float:
        """Return the total loss on `examples`, in evaluation mode."""
        self.objective.eval()
        batches = self._split_batches(sample_videos(examples, np.random.default_rng(0)))
        terms = [self.objective(collate_examples(batch, self.corpus, self.device)) for batch in batches]
        losses = [torch.stack(list(named.values())).sum() for named in terms]
        # The mean over processes, so that all of them stop together whatever their rounding.
        return float(self.accelerator.reduce(torch.stack(losses).mean(), "mean"))

    def _split_batches(self, videos: list[Example]) -> list[list[Example]]:
        count = math.ceil(len(videos) / self.settings.batch_size)
        return [videos[first::count] for first in range(count)]


def load_state(path: Path) -> dict[str, Any]:
    """Return the state of the unfinished run in `path`, or an empty dictionary if it holds none."""
    with suppress(Exception):  # a missing file, or another program's
        return dict(torch.load(path, "cpu", weights_only=True))
    return {}
