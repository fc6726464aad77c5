"""Computes each condition's output: from a model, a prediction file, or a control that ignores the video."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import lru_cache, partial
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING

import vtg
from vtg.common.tables import parse_each, read_text
from vtg.errors import DataError
from vtg.labels.reading import Label, Qid
from vtg.result import Result
from vtg.study.design import ConditionOutput, Span, extract_evidence, hash_text
from vtg.study.predictions import read_outputs
from vtg.study.settings import SETTINGS_FILE, Condition, Settings
from vtg.ui.scene import get_visible_maps

if TYPE_CHECKING:
    from vtg.grounder import Grounder

RANDOM_CONTROL_LENGTHS = (0.1, 0.4)  # fractions of the duration
FIXED_CONTROL_SPANS = {"start": (0.0, 0.3), "middle": (0.35, 0.65)}
WORD_PATTERN = re.compile(r"\w+")


class ConditionRunner:
    """Takes labels whose `source` is their video's path. It loads a model only if a condition needs one."""

    def __init__(self, directory: Path, settings: Settings, labels: Sequence[Label]) -> None:
        self.directory, self.settings = directory, settings
        self._grounders: dict[str, Grounder] = {}  # all share one backbone, and so each video's indexes
        self._open_video = lru_cache(1)(lambda path: self._get_any_grounder().open_video(path, provisional=False))
        self._get_model_output = lru_cache(len(settings.conditions) + 1)(self._run_model)
        located = [(f"{SETTINGS_FILE} condition {condition.name!r}", condition) for condition in settings.conditions]
        files = {each.predictions: (location, each.predictions) for location, each in located if each.predictions}
        outputs = parse_each(files.values(), lambda _, name: read_outputs(directory / name, labels))
        self._file_outputs: dict[str, dict[Qid, ConditionOutput]] = dict(zip(files, outputs, strict=True))
        self.versions = dict(parse_each(located, lambda _, each: (each.name, self._load_condition(each))))

    def check_queries(self, labels: Sequence[Label]) -> None:
        if self._grounders:
            check_query = self._get_any_grounder().check_query
            parse_each(((label.location, label.query) for label in labels), lambda _, query: check_query(query))

    def compute_outputs(self, label: Label) -> dict[str, ConditionOutput]:
        """Return each condition's output for one item, by the condition's name."""
        conditions = self.settings.conditions
        return {each.name: self._add_overlay(self._predict_span(each, label), each, label) for each in conditions}

    def compute_practice(self, label: Label) -> dict[str, ConditionOutput]:
        """Return two outputs that belong to no condition. "a" has the fullest overlay that any model draws."""
        span = label.windows[0] if label.windows else self._compute_control("start", label)
        condition = max(filter(self._get_overlay_model, self.settings.conditions), key=lambda c: c.maps, default=None)
        first = self._add_overlay(span, condition, label) if condition else ConditionOutput(span=span)
        return {"a": first, "b": ConditionOutput(span=self._compute_control("middle", label))}

    def _predict_span(self, condition: Condition, label: Label) -> Span | None:
        if condition.predictions:
            return self._file_outputs[condition.predictions][label.qid].span
        if condition.model:
            return self._get_model_output(condition.model, label).span
        return self._compute_control(str(condition.control), label)

    def _compute_control(self, kind: str, label: Label) -> Span:
        random = Random(f"{self.settings.seed} control {label.vid} {label.query}")
        length = random.uniform(*RANDOM_CONTROL_LENGTHS)
        random_start = random.uniform(0, 1 - length)
        start, end = FIXED_CONTROL_SPANS.get(kind, (random_start, random_start + length))
        return round(start * (label.duration or 0), 2), round(end * (label.duration or 0), 2)

    def _add_overlay(self, span: Span | None, condition: Condition, label: Label) -> ConditionOutput:
        if model := self._get_overlay_model(condition):
            output = self._get_model_output(model, label)
            return ConditionOutput(span=span, evidence=output.evidence, maps=output.maps if condition.maps else None)
        if condition.overlay:
            return self._file_outputs[str(condition.predictions)][label.qid]
        return ConditionOutput(span=span)

    def _get_overlay_model(self, condition: Condition) -> str | None:
        """Return None if `condition` has no overlay, or if its prediction file has rows of its own."""
        outputs = self._file_outputs[condition.predictions].values() if condition.predictions else ()
        if not condition.overlay or any(output.evidence for output in outputs):
            return None
        return condition.model or self.settings.overlay_model

    def _run_model(self, model: str, label: Label) -> ConditionOutput:
        grounder = self._grounders[model]
        steps = grounder.find_moment_steps(self._open_video(label.source), label.query, top_k=1)
        step = next(step for step in steps if step.final)
        result, maps = step.result, None
        respell = partial(_replace_words, _find_corrected_words(label, result))
        if any(each.maps and self._get_overlay_model(each) == model for each in self.settings.conditions):
            samples = get_visible_maps(result, partial(grounder.where, step.index))
            maps = [{respell(word): grid for word, grid in sample.items()} for sample in samples]
        words = [replace(word, text=respell(word.text)) for word in result.words]
        phrases = [replace(phrase, text=respell(phrase.text)) for phrase in result.phrases]
        evidence = extract_evidence(replace(result, words=words, phrases=phrases))
        span = (result.segments[0].start, result.segments[0].end) if result.found else None
        return ConditionOutput(span=span, evidence=evidence, maps=maps)

    def _load_condition(self, condition: Condition) -> str:
        """Load the model that `condition` needs, if any, and describe the exact version of its source."""
        if condition.model:
            return self._load_model(condition.model)
        version = condition.source
        if condition.predictions:
            version += f" ({hash_text(read_text(self.directory / condition.predictions))})"
        if model := self._get_overlay_model(condition):
            return f"{version}, overlay of {self._load_model(model)}"
        if condition.maps:
            raise DataError(f"{condition.predictions} has its own word rows, which have no maps; remove maps")
        return f"{version}, with its own overlay" if condition.overlay else version

    def _get_any_grounder(self) -> "Grounder":
        return next(iter(self._grounders.values()))

    def _load_model(self, model: str) -> str:
        if model not in self._grounders:
            name = self.directory / model if (self.directory / model).is_dir() else model
            self._grounders[model] = self._get_any_grounder().with_model(name) if self._grounders else vtg.load(name)
        return f"model {model} ({self._grounders[model].version})"


def _find_corrected_words(label: Label, result: Result) -> dict[str, str]:
    """Map each word that spelling correction put in `result`, in lower case, to the word of the query it replaced.

    The overlay must show the query's own spelling, or conditions with and without it would display different words.
    """
    typed = {word.lower(): word for word in WORD_PATTERN.findall(label.query)}
    searched = {word.lower() for row in result.words for word in WORD_PATTERN.findall(row.text)}
    spellings = {}
    for word in sorted(searched - typed.keys()):
        for original in get_close_matches(word, typed.keys() - searched, n=1):
            logging.warning(
                "%s: the model reads %r as %r. Participants see the former.", label.location, original, word
            )
            spellings[word] = typed[original]
    return spellings


def _replace_words(spellings: dict[str, str], text: str) -> str:
    return WORD_PATTERN.sub(lambda match: spellings.get(match[0].lower(), match[0]), text)
