"""Data for the player's Method and Transcript panels, which it fetches only when they are opened."""

from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np

from vtg.ui.scene import Scene

if TYPE_CHECKING:
    from vtg.answer.interactions import Interactions
    from vtg.speech.transcript import Transcript

SIGNIFICANT_DIGITS = 4  # of the largest value in an array


def build_method(compute_interactions: Callable[..., "Interactions"], with_exact: bool = False) -> Scene:
    """Return the data of the Method panel.

    Args:
        compute_interactions: `grounder.compute_interactions`, with every argument bound except `exact`.
        with_exact: Also compute the exact game, if the model predicts it with headers.

    Returns:
        The model's values as `primary`. With the exact game, also its values as `exact`, and Pearson's `correlation`
        of the two word matrices, which is None if either is constant.
    """
    primary = compute_interactions(exact=False)
    method = {"primary": _serialize_interactions(primary), "hasHeaders": bool(primary.game_index) and not primary.exact}
    if not (with_exact and method["hasHeaders"]):
        return method
    exact = compute_interactions(exact=True)
    values = np.stack([primary.word_matrix.ravel(), exact.word_matrix.ravel()])
    correlation = float(np.corrcoef(values)[0, 1]) if values.size and np.ptp(values, axis=1).all() else None
    return method | {"exact": _serialize_interactions(exact), "correlation": correlation}


def build_transcript(transcript: "Transcript") -> Scene:
    """Return the data of the Transcript panel: one of `lines` per sentence, and the same text as `srt`."""
    lines = [{"start": cue.start, "end": cue.end, "text": cue.text} for cue in transcript.to_cues()]
    return {"lines": lines, "srt": transcript.to_srt()}


def _serialize_interactions(interactions: "Interactions") -> Scene:
    return {
        "model": interactions.model,
        "gameIndex": interactions.game_index,
        "isExact": interactions.exact,
        "words": interactions.words,
        "phrases": interactions.phrases,
        "times": interactions.times.tolist(),
        "edges": interactions.edges.tolist(),
        "wordMatrix": _round_values(interactions.word_matrix),
        "phraseMatrix": _round_values(interactions.phrase_matrix),
        "sentenceRow": _round_values(interactions.sentence_row),
        "matchingRow": _round_values(interactions.matching_row),
        "frameValues": _round_values(interactions.frame_values),
        "wordValues": _round_values(interactions.word_values),
        "curve": _round_values(interactions.curve),
        "peak": float(interactions.peak),
        "growthThreshold": float(interactions.growth_threshold),
        "elapsedSeconds": interactions.elapsed_seconds,
        "concepts": [asdict(concept) for concept in interactions.concepts],
        "proposals": interactions.proposals.tolist(),
    }


def _round_values(values: np.ndarray) -> list:
    """Round to `SIGNIFICANT_DIGITS`, which makes the JSON a third of the size."""
    magnitude = np.abs(values).max(initial=0) or 1
    return values.astype(float).round(SIGNIFICANT_DIGITS - int(np.ceil(np.log10(magnitude)))).tolist()
