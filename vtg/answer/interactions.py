"""The signed values of the papers' models for one query on one video."""

import time
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from vtg.answer.preparation import PreparedVideo
from vtg.answer.results import name_phrases
from vtg.answer.segments import compute_baseline, compute_threshold
from vtg.answer.similarity import Similarities
from vtg.models.base import Model
from vtg.result import Concept

MAX_PROPOSALS = 5000


@dataclass(frozen=True, eq=False)
class Interactions:
    """The values of the cooperative games, over M words, P phrases and T frames. For `cca` they are cosines."""

    query: str
    model: str
    game_index: str | None  # "banzhaf" or "shapley"; None for `cca`
    exact: bool  # computed from coalitions, not predicted by the headers
    words: list[str]
    phrases: list[str]
    times: np.ndarray  # (T,) seconds
    edges: np.ndarray  # (T + 1,) seconds
    word_matrix: np.ndarray  # (M, T), Eq. 6
    phrase_matrix: np.ndarray  # (P, T)
    sentence_row: np.ndarray  # (T,)
    matching_row: np.ndarray = field(default_factory=lambda: np.empty(0), kw_only=True)  # (T,) Eq. 8 alone
    frame_values: np.ndarray  # (T,) self-modal values, Eq. 1; zeros for `cca`
    word_values: np.ndarray  # (M,) self-modal values, Eq. 4; zeros for `cca`
    curve: np.ndarray  # (T,) what localizes: Eq. 8 plus the backbone's similarities, smoothed
    peak: float  # the time of the maximum of `curve`
    growth_threshold: float  # the best segment grows from `peak` while `curve` is above this value
    elapsed_seconds: float  # of the model's computation, without the backbone
    concepts: list[Concept] = field(default_factory=list)  # `cca` only
    proposals: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))  # `cca` only: start, end, probability

    def to_dict(self) -> dict[str, object]:
        """Return the fields as JSON-compatible values."""
        arrays = {name: value.tolist() for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return vars(self) | arrays | {"concepts": [vars(concept) for concept in self.concepts]}


@torch.inference_mode()
def compute_interactions(
    similarities: Similarities, video: PreparedVideo, model: Model, texts: Tensor, *, query: str, model_name: str
) -> Interactions:
    """Run `model` again, without its cached video side, to time it. `texts` are the sentence's and terms' vectors."""
    features, sentence, words = torch.from_numpy(video.spans.features), texts[0], texts[1:]
    start_time = time.perf_counter()
    output = model.score_query(model.prepare_video(features, video.spans, video.exact), sentence, words, video.exact)
    elapsed_seconds = time.perf_counter() - start_time
    frame_values, word_values = model.compute_self_values(features, sentence, words, exact=video.exact)

    terms, curve, proposals = [term.text for term in similarities.terms], similarities.curve, np.empty((0, 3))
    if output.span_logits is not None:
        probabilities = output.span_logits.softmax(0).numpy()
        proposals = np.column_stack([video.spans.seconds, probabilities])[np.argsort(-probabilities)[:MAX_PROPOSALS]]
    return Interactions(
        query=query,
        model=model_name,
        game_index=model.config.index if model.config.kind == "game" else None,
        exact=video.exact,
        words=terms,
        phrases=[text for text, _ in name_phrases(terms, output.phrase_words.numpy())],
        times=video.times,
        edges=video.spans.edges,
        word_matrix=output.words.numpy(),
        phrase_matrix=output.phrases.numpy(),
        sentence_row=output.sentence.numpy(),
        matching_row=output.curve.numpy(),
        frame_values=frame_values.numpy(),
        word_values=word_values.numpy(),
        curve=curve,
        peak=float(video.times[curve.argmax()]),
        growth_threshold=compute_threshold(curve.max(), compute_baseline(curve), video),
        elapsed_seconds=elapsed_seconds,
        concepts=[Concept(text, weight) for text, weight in output.concepts.items()],
        proposals=proposals,
    )
