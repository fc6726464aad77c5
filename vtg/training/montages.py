"""Concatenating trimmed clips into untrimmed videos, so that each sentence has negative intervals."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vtg.training.corpus import Example

MAX_CLIPS = 8
SENTENCES_PER_CLIP = 5
SIMILAR_FRACTION = 0.5  # of montages, whose clips look alike and so are hard negatives
SIMILAR_POOL_SIZE = 40  # the nearest clips, from which those are drawn
SINGLE_FRACTION = 0.05  # of montages, which are one clip, so that the whole video is a possible answer
CROPPED_FRACTION = 0.2  # of clips; with the next, it keeps a model from learning the data set's clip lengths
SLOWED_FRACTION = 0.05
LOOPED_FRACTION = 0.05  # forwards and backwards, into one long scene
REVERSED_FRACTION = 0.15
BLENDED_FRACTION = 0.35  # of montages, which are made to look uncut, so that a model cannot rely on cuts
BACKGROUND_WEIGHTS = (0.5, 2.0)  # the weight of what all their frames have in common, like the room in a home video
FADE_KERNEL = (0.25, 0.5, 0.25)


def sample_videos(examples: Sequence[Example], random: np.random.Generator) -> list[Example]:
    """Return one epoch's shuffled videos: each untrimmed example, and new montages that use each caption once."""
    videos = [example for example in examples if not example.trimmed]
    clips = [(example, random.permutation(len(example.sentences))) for example in examples if example.trimmed]
    for first in range(0, max((len(order) for _, order in clips), default=0), SENTENCES_PER_CLIP):
        selected = [(clip, order[first : first + SENTENCES_PER_CLIP]) for clip, order in clips if len(order) > first]
        videos += _build_montages([_select_sentences(clip, indices) for clip, indices in selected], random)
    return [videos[index] for index in random.permutation(len(videos))]


def concatenate_clips(clips: Sequence[Example]) -> Example:
    starts = np.cumsum([0, *(clip.edges[-1] for clip in clips)])
    return Example(
        np.concatenate([clip.features for clip in clips]),
        np.concatenate([[0], *(clip.edges[1:] + start for clip, start in zip(clips, starts, strict=False))]),
        tuple(index for clip in clips for index in clip.sentences),
        tuple(((starts[index], starts[index + 1]),) for index, clip in enumerate(clips) for _ in clip.sentences),
        tuple(source for clip in clips for source in clip.sources),
    )


def _build_montages(clips: Sequence[Example], random: np.random.Generator) -> list[Example]:
    mean_features = np.stack([clip.features.mean(0) for clip in clips])
    mean_features -= mean_features.mean(0)
    mean_features /= np.linalg.norm(mean_features, axis=1, keepdims=True).clip(1e-9)
    max_size = int(np.clip(len(clips) // 4, 2, MAX_CLIPS))  # a small data set still needs several montages to contrast
    unused, montages = random.permutation(len(clips)), []
    while len(unused):
        size = 1 if random.random() < SINGLE_FRACTION else random.integers(2, max_size + 1)
        candidates = unused[: SIMILAR_POOL_SIZE * 25]
        if random.random() < SIMILAR_FRACTION:
            candidates = random.permutation(
                candidates[np.argsort(-mean_features[candidates] @ mean_features[unused[0]])[:SIMILAR_POOL_SIZE]]
            )
        selected = list({clips[index].sources[0]: index for index in candidates[:size]}.values())
        montage = concatenate_clips([_augment_clip(clips[index], random) for index in selected])
        montages.append(_blend_cuts(montage, random) if random.random() < BLENDED_FRACTION else montage)
        unused = unused[~np.isin(unused, selected)]
    return montages


def _blend_cuts(montage: Example, random: np.random.Generator) -> Example:
    """Cross-fade the clips and add a common background vector."""
    padded, count = np.pad(montage.features, ((1, 1), (0, 0)), "edge"), len(montage.features)
    features = sum(weight * padded[shift : shift + count] for shift, weight in enumerate(FADE_KERNEL))
    features = features + random.uniform(*BACKGROUND_WEIGHTS) * montage.features.mean(0)
    return replace(montage, features=features / np.linalg.norm(features, axis=1, keepdims=True))


def _select_sentences(clip: Example, indices: np.ndarray) -> Example:
    return replace(
        clip, sentences=tuple(clip.sentences[index] for index in indices), sources=clip.sources[: len(indices)]
    )


def _augment_clip(clip: Example, random: np.random.Generator) -> Example:
    count, draw = len(clip.features), random.random()
    if draw < CROPPED_FRACTION:
        length = random.integers(1, count + 1)
        rows = random.integers(count - length + 1) + np.arange(length)
    elif draw < CROPPED_FRACTION + SLOWED_FRACTION:
        rows = np.arange(count).repeat(random.integers(2, 5))
    elif draw < CROPPED_FRACTION + SLOWED_FRACTION + LOOPED_FRACTION:
        rows = np.concatenate([np.arange(count)[:: (-1) ** turn] for turn in range(random.integers(2, 6))])
    elif draw > 1 - REVERSED_FRACTION:
        rows = np.arange(count)[::-1]
    else:
        return clip
    return replace(clip, features=clip.features[rows], edges=np.cumsum([0, *np.diff(clip.edges)[rows]]))
