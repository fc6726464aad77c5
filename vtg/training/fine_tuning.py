"""What `vtg train --from` adds to training: it adapts the calibrator, and keeps only what helps on held-out videos."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vtg.common.intervals import compute_iou
from vtg.common.tables import parse_each
from vtg.errors import DataError
from vtg.grounder import Grounder
from vtg.index import Index
from vtg.labels.reading import Label
from vtg.models.base import Model
from vtg.models.checkpoint import Checkpoint
from vtg.query.parser import parse_query
from vtg.query.tree import Leaf
from vtg.training.calibration import MIN_IOU, adapt_calibrator
from vtg.training.features import read_features
from vtg.training.predict import Groups, search_features


@dataclass(frozen=True)
class FineTuning:
    """The starting model, and the labels of each feature file."""

    grounder: Grounder
    groups: Groups
    step_seconds: float | None

    def select_descriptions(self) -> dict[Path, list[Label]]:
        """Return the labels that the weights can learn from, with each query as the model receives it in a search.

        A query with an operator, or about speech or on-screen text, is omitted: its windows are not its description's.
        """

        def parse_label(_: str, label: Label) -> Label | None:
            tree = parse_query(label.query, self.grounder.backbone.text).tree
            return replace(label, query=tree.text) if isinstance(tree, Leaf) and "visual" in tree.sources else None

        parsed = {
            path: parse_each(((label.location, label) for label in labels), parse_label)
            for path, labels in self.groups.items()
        }
        groups = {path: list(filter(None, labels)) for path, labels in parsed.items() if any(labels)}
        if not groups:
            raise DataError("No query is a plain description of the frames, so there is nothing to learn. Add some.")
        path, labels = next(iter(groups.items()))  # features from another backbone fail here, and not after training
        self.grounder.ground(read_features(path, labels, self.step_seconds), labels[0].query, literal=True)
        return groups

    def select_checkpoint(self, model: Model, held_out_sources: set[str]) -> tuple[str, Checkpoint]:
        """Print the accuracy before and after fine-tuning to `model`, and return the best checkpoint with its name."""
        annotated = [label for labels in self.groups.values() for label in labels if label.windows or label.absent]
        training = [label for label in annotated if label.source not in held_out_sources]
        held_out = [label for label in annotated if label.source in held_out_sources]
        start = self.grounder.checkpoint
        candidates = {
            "the starting model": start,
            "the starting weights with a new calibrator": self._adapt_calibrator(start, training),
            "the fine-tuned model": self._adapt_calibrator(replace(start, model=model.cpu().eval()), training),
        }
        if not annotated:
            print("No label has a window or is absent, so the accuracy cannot be compared.", file=sys.stderr)
            return candidates.popitem()
        labels, subset = (held_out, "held-out") if held_out else (training, "training")
        print(f"On {len(labels):,} queries of {len({label.source for label in labels}):,} {subset} videos:")
        scores = {name: self._measure_accuracy(candidate, labels) for name, candidate in candidates.items()}
        for name, (accuracy, mean_iou) in scores.items():
            print(f"  accuracy {100 * accuracy:5.1f}%, mIoU {100 * mean_iou:5.1f}% with {name}")
        best = max(reversed(scores), key=scores.__getitem__)  # a tie goes to the candidate that learned more
        return best, candidates[best]

    def _adapt_calibrator(self, checkpoint: Checkpoint, labels: Sequence[Label]) -> Checkpoint:
        grounder = replace(self.grounder, checkpoint=checkpoint)
        calibrator = adapt_calibrator(grounder, self._read_examples(labels), checkpoint.calibrator)
        return replace(checkpoint, manifest=checkpoint.manifest.model_copy(update={"calibrator": calibrator}))

    def _measure_accuracy(self, checkpoint: Checkpoint, labels: Sequence[Label]) -> tuple[float, float]:
        """Return the fraction of right answers, and the mean IoU of the first segment over the present queries."""
        grounder, outcomes, ious = replace(self.grounder, checkpoint=checkpoint), [], []
        for index, label in self._read_examples(labels):
            result = search_features(grounder, index, label.query, top_k=1)
            if label.windows:
                spans = np.reshape([(segment.start, segment.end) for segment in result.segments], (-1, 1, 2))
                ious.append(float(compute_iou(spans, label.windows).max(initial=0)))
            outcomes.append(result.found and ious[-1] >= MIN_IOU if label.windows else not result.found)
        return sum(outcomes) / len(outcomes), sum(ious) / max(len(ious), 1)

    def _read_examples(self, labels: Sequence[Label]) -> Iterator[tuple[Index, Label]]:
        """Yield each of `labels` with its features, reading one file at a time."""
        selected = set(labels)
        for path, group in self.groups.items():
            if own_labels := [label for label in group if label in selected]:
                index = read_features(path, group, self.step_seconds)
                yield from ((index, label) for label in own_labels)
