"""The similarities of one description and of each of its terms with every sample, before calibration."""

from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from vtg.answer.preparation import PreparedVideo
from vtg.backbone import TextEncoder
from vtg.index import Index
from vtg.models.base import Model, ModelOutput
from vtg.query.sentence import EmbeddingCache, Text
from vtg.query.spelling import is_unknown
from vtg.query.terms import Term, split_terms

REGION_WEIGHT = 0.5  # in the curve, where the model and the backbone each have weight 1
NONSENSE_LETTERS_PER_TOKEN = 2.2  # a rare word such as "kitesurfer" still has longer, meaningful tokens
RECENT_DESCRIPTIONS = 8  # kept for each video, since a player asks for a result and then for its maps


@dataclass(frozen=True)
class Similarities:
    """Smoothed rows over T samples, for a description with M terms, in multiples of `PreparedVideo.unit`.

    In `frame_rows`, `region_rows`, `vectors` and `lengths`, row 0 is the whole sentence and the others are the terms.
    """

    terms: list[Term]
    curve: np.ndarray  # (T,) localizes the description; only its shape counts
    frame_rows: np.ndarray  # (1 + M, T) with the whole frame
    region_rows: np.ndarray | None  # (1 + M, T) with the frame's best region
    vectors: np.ndarray  # (1 + M, D) centred, unit length
    lengths: np.ndarray  # (1 + M,) of the centred vectors, relative to an ordinary sentence's
    output: ModelOutput
    nonsense_terms: tuple[int, ...] = ()  # the positions of terms such as "xqzvk", whose vectors mean nothing


def list_texts(description: str) -> list[Text]:
    """Return what the text tower must encode for `description`: the sentence, then each term."""
    return [Text(description, False), *(Text(term.text) for term in split_terms(description))]


def get_similarities(
    description: str, index: Index, video: PreparedVideo, model: Model, embeddings: EmbeddingCache
) -> Similarities:
    """Return the similarities of `description` with `index`, computing them unless `video` has them cached."""
    recent = video.recent_similarities
    if not (similarities := recent.get(description)):
        texts = embeddings.get_embeddings(list_texts(description))
        terms = split_terms(description)
        nonsense_terms = tuple(n for n, term in enumerate(terms) if _is_nonsense(term.text, embeddings.encoder))
        similarities = replace(_compute_similarities(terms, texts, index, video, model), nonsense_terms=nonsense_terms)
        recent[description] = similarities
        for stale in list(recent)[:-RECENT_DESCRIPTIONS]:
            recent.pop(stale, None)
    return similarities


@torch.inference_mode()
def _compute_similarities(
    terms: list[Term], texts: Tensor, index: Index, video: PreparedVideo, model: Model
) -> Similarities:
    sentence, words = texts[0], texts[1:]
    output = model.score_query(video.model_state, sentence, words, video.exact)
    centred = torch.cat([model.centre_sentences(sentence)[None], model.centre_words(words)])
    vectors = F.normalize(centred).numpy()
    lengths = (centred.norm(dim=1) / model.centre_sentences(model.background).norm(dim=1).mean()).numpy()

    model_row = output.curve.numpy()
    if output.span_logits is not None:  # CCA: the probability of all proposals that contain each sample
        model_row = video.spans.compute_coverage(output.span_logits.softmax(0).numpy())
    backbone_row = video.frames @ sentence.numpy()
    curve, region_rows = _standardize_row(model_row) + _standardize_row(backbone_row), None
    if video.has_regions and index.regions:
        region_rows = index.regions.compute_cosines(vectors).max(1)[index.regions.picture_of].T
        region_rows = region_rows + np.outer(vectors @ video.coarse_offset, video.is_coarse)
        curve = (curve + REGION_WEIGHT * _standardize_row(region_rows[0])) * 2 / (2 + REGION_WEIGHT)
        region_rows = video.smooth_rows(region_rows) / video.unit
    curve = video.smooth_rows(curve / 2) * backbone_row.std() / video.unit
    frame_rows = video.smooth_rows(vectors @ video.frames.T) / video.unit
    return Similarities(terms, curve, frame_rows, region_rows, vectors, lengths, output)


def _is_nonsense(word: str, encoder: TextEncoder) -> bool:
    return len(word) <= NONSENSE_LETTERS_PER_TOKEN * len(encoder.get_token_ids(f" {word}")) and is_unknown(
        word, encoder
    )


def _standardize_row(row: np.ndarray) -> np.ndarray:
    return (row - row.mean()) / max(row.std(), 1e-9)
