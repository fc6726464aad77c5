"""Cut detection from the frames that are decoded for sampling, and from the packet sizes of those that are not."""

from itertools import pairwise

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from vtg.video.decode import NumberedFrames
from vtg.video.timeline import Timeline

MIN_CUT_STRENGTH = 0.15  # a weaker change is motion, and its time is not informative
MIN_SHOT_SECONDS = 0.3  # anything shorter between two cuts is a flash or a transition
SAMPLED_SIDE = 48  # pixels that are read along each side of a frame
SIGNATURE_SIDE = 12  # cells that they are averaged into
FULL_CHANGE_LEVELS = 64  # of 255: the mean difference between the signatures of two unrelated frames
SIZE_JUMP = 3  # a packet this many times as large as the preceding ones suggests a cut
PACKETS_COMPARED = 8
EARLY_KEY_FRACTION = 0.9  # of the longest key frame interval


class CutDetector:
    """Accumulates the changes between decoded frames. Threads may observe disjoint groups of pictures at once."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.is_decoded = np.zeros(len(timeline.times), bool)
        self.changes = np.full(len(timeline.times), np.nan)  # from the previous decoded frame of the same group
        self.signatures: dict[int, np.ndarray] = {}  # of the first and last decoded frame of each group

    def observe_frames(self, frames: NumberedFrames) -> NumberedFrames:
        """Yield `frames` unchanged, recording how each differs from the previous one."""
        scaler, key_of = VideoReformatter(), self.timeline.key_of
        previous: list[tuple[int, np.ndarray]] = []
        for number, frame in frames:
            signature = _compute_signature(scaler, frame)
            if previous and previous[0][0] < number and key_of[previous[0][0]] == key_of[number]:
                self.changes[number] = _compute_change(previous[0][1], signature)
            else:
                self.signatures.update([*previous, (number, signature)])
            self.is_decoded[number], previous = True, [(number, signature)]
            yield number, frame
        self.signatures.update(previous)

    def compute_strengths(self) -> np.ndarray:
        """Return `(F,)` in [0, 1]: the strength of a cut at each frame, with the expected motion subtracted."""
        decoded = np.flatnonzero(self.is_decoded)
        befores, afters = decoded[:-1], decoded[1:]  # a step goes from one decoded frame to the next
        changes = self.changes[afters]
        for step in np.flatnonzero(np.isnan(changes)):
            before, after = self.signatures.get(befores[step]), self.signatures.get(afters[step])
            changes[step] = 0 if before is None or after is None else _compute_change(before, after)
        novelty = _compute_novelty(self.timeline)
        hint_counts = np.diff(np.cumsum(novelty >= 1)[decoded])
        changes -= _estimate_motion(changes, afters - befores, hint_counts > 0)
        strengths = np.zeros(len(novelty))
        for step in np.flatnonzero(changes > 0):
            # The change is shared among the step's hinted frames, or else assigned to its most novel frame.
            step_novelty = novelty[befores[step] + 1 : afters[step] + 1]
            offsets = np.flatnonzero(step_novelty >= 1) if hint_counts[step] else np.array([step_novelty.argmax()])
            strengths[befores[step] + 1 + offsets] = changes[step] / len(offsets) / FULL_CHANGE_LEVELS
        return strengths.clip(max=1)


def select_cuts(timeline: Timeline, strengths: np.ndarray, sample_times: np.ndarray) -> np.ndarray:
    """Return `(N, 2)` time and strength of the strongest change in each gap between ascending `sample_times`."""
    gaps = pairwise(timeline.find_frames_at(sample_times) + 1)
    frames = np.array([start + strengths[start:end].argmax() for start, end in gaps if strengths[start:end].any()], int)
    return np.stack([timeline.times[frames], strengths[frames]], 1)


def find_unsampled_shots(timeline: Timeline, strengths: np.ndarray, sample_times: np.ndarray) -> np.ndarray:
    """Return the midpoints, in seconds, of the shots that contain none of the ascending `sample_times`."""
    bounds = np.concatenate([timeline.times[:1], timeline.times[strengths >= MIN_CUT_STRENGTH], [timeline.duration]])
    is_unsampled = np.diff(np.searchsorted(sample_times, bounds)) == 0
    return np.round((bounds[:-1] + bounds[1:]) / 2, 6)[is_unsampled & (np.diff(bounds) >= MIN_SHOT_SECONDS)]


def _compute_signature(scaler: VideoReformatter, frame: av.VideoFrame) -> np.ndarray:
    pixels = scaler.reformat(frame, SAMPLED_SIDE, SAMPLED_SIDE, "rgb24", interpolation="POINT", threads=1).to_ndarray()
    cell_side = SAMPLED_SIDE // SIGNATURE_SIDE
    rows = pixels.reshape(SIGNATURE_SIDE, cell_side, -1).sum(1, np.int16)
    return rows.reshape(SIGNATURE_SIDE, SIGNATURE_SIDE, cell_side, 3).sum(2, np.int16) // cell_side**2


def _compute_change(before: np.ndarray, after: np.ndarray) -> float:
    return float(np.abs(after - before).sum() / after.size)


def _estimate_motion(changes: np.ndarray, lengths: np.ndarray, has_hint: np.ndarray) -> np.ndarray:
    """Return the part of each step's change that is motion, from the neighbouring steps. `lengths` are in frames."""
    changes, padded_lengths = np.pad(changes, 1), np.pad(lengths, 1, constant_values=1)
    neighbours = np.stack([changes[:-2], changes[2:]])
    scales = np.maximum(lengths / np.stack([padded_lengths[:-2], padded_lengths[2:]]), 1)
    return np.where(lengths == 1, neighbours.mean(0), np.where(has_hint, neighbours, neighbours * scales).min(0))


def _compute_novelty(timeline: Timeline) -> np.ndarray:
    """Return `(F,)`: how strongly each frame's packet suggests a cut. A value of at least 1 is called a hint."""
    sizes = timeline.sizes[timeline.packet_of].astype(float)
    keys = np.flatnonzero(timeline.key_of == np.arange(len(sizes)))
    key_sizes, sizes[keys] = sizes[keys], 0
    recent_max = np.zeros(len(sizes))
    for lag in range(1, PACKETS_COMPARED + 1):
        recent_max[lag:] = np.maximum(recent_max[lag:], sizes[:-lag])
    novelty = np.divide(sizes, SIZE_JUMP * recent_max, out=np.zeros(len(sizes)), where=recent_max > 0)
    if len(keys) > 1:
        # Encoders insert a key frame early at a scene change. A scheduled key frame can also hide a cut.
        is_early = np.diff(keys) < EARLY_KEY_FRACTION * np.diff(keys).max()
        size_change = np.abs(np.diff(key_sizes)) / np.maximum(key_sizes[1:], key_sizes[:-1])
        novelty[keys[1:]] = np.where(is_early, 2 + size_change, 0.9 + size_change / 10)
    return novelty
