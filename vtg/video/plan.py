"""Chooses sample times and their order, to minimize the cost of decoding and encoding.

The plan depends only on the packets, never on the machine or its load.
"""

from dataclasses import dataclass

import numpy as np

from vtg.video.timeline import Timeline
from vtg.video.worker_process import send_heartbeat

# Approximate milliseconds on one core. Only their ratios matter.
SAMPLE_COST = 100  # the coarse image encoder
DECODE_COST_PER_PIXEL = 1e-6
DECODE_COST_PER_BYTE = 1e-4
DECODE_COST_PER_FRAME = 0.15
UNEVENNESS_COST = 0.05 * SAMPLE_COST  # only enough to break ties

FULL_DECODE_COST_PER_SAMPLE = 12  # below this, every frame is decoded, which makes every cut exact
STEPS_PER_GAP = 12
GAP_TOLERANCE_SECONDS = 0.01  # 60 frames at 29.97 a second count as two seconds
END_GAPS = 0.6  # the first and the last sample are at most this fraction of a gap from the video's ends
SHORT_CLIP_SAMPLES = 5
PRIORITY_SAMPLES = 8  # yielded first: one from each eighth of the video
OFF_CENTRE_COST = SAMPLE_COST  # of a priority sample at the edge of its eighth
MAX_DELAYED_SAMPLES = 128  # in memory, until a pass reaches its last priority sample
FIRST_PASS_GROUPS = 24  # at least, after the priority samples
PASS_GROWTH = 4  # each pass visits this many times as many groups as all earlier passes


@dataclass(frozen=True)
class Pass:
    """One read through the file."""

    times: np.ndarray  # the samples that it yields
    frames: np.ndarray  # the frames that it must decode: the samples', and any for cut detection
    priority_times: tuple[float, ...] = ()  # those of `times` that are yielded before the others
    cpu_seconds: float = 0  # the estimated cost of decoding


def plan_passes(timeline: Timeline, pixels: int, max_gap_seconds: float, *, adaptive: bool = True) -> list[Pass]:
    """Return passes that sample a video of `pixels` per frame from coarse to fine, evenly unless `adaptive`."""
    costs = DECODE_COST_PER_FRAME + DECODE_COST_PER_PIXEL * pixels + DECODE_COST_PER_BYTE * timeline.sizes
    span = timeline.duration - timeline.times[0]
    gap = min(max_gap_seconds, span / min(SHORT_CLIP_SAMPLES, len(timeline.times)))
    count = max(int(np.ceil(span / gap - 2 * END_GAPS + 1)), 1)
    decode_all = costs.sum() <= FULL_DECODE_COST_PER_SAMPLE * count
    if decode_all or count == 1 or not adaptive:
        times = np.round(
            timeline.times[0] + span / 2 + (np.arange(count) - (count - 1) / 2) * min(span / count, gap), 6
        )
    else:
        times = _find_cheapest_times(timeline, costs, gap)
    frames = timeline.find_frames_at(times)

    def make_pass(samples: np.ndarray, decoded: np.ndarray, priority: tuple[float, ...] = ()) -> Pass:
        return Pass(times[samples], decoded, priority, costs[timeline.select_packets(decoded)].sum() / 1000)

    priority = _choose_priority_samples(timeline, costs, times)
    preview = make_pass(priority, frames[priority])
    single_pass = make_pass(
        np.arange(len(times)), np.arange(len(timeline.times)) if decode_all else frames, tuple(preview.times)
    )
    if len(times) <= MAX_DELAYED_SAMPLES and preview.cpu_seconds > single_pass.cpu_seconds / 2:
        return [single_pass]  # with so few key frames, a separate first pass would decode most of the video twice

    # A group is the samples that share a key frame. One pass decodes it, apart from its priority samples.
    keys, group_of = np.unique(timeline.start_of[frames], return_inverse=True)
    passes, pending = [preview], ~np.isin(np.arange(len(times)), priority)
    stride = 1
    while len(keys) >= stride * PASS_GROWTH * FIRST_PASS_GROUPS:
        stride *= PASS_GROWTH
    is_remaining = np.ones(len(keys), bool)
    frame_groups = np.maximum(np.searchsorted(keys, timeline.start_of, "right") - 1, 0)
    while stride:
        chosen = is_remaining & (np.arange(len(keys)) % stride == stride // 2)
        selected = pending & chosen[group_of]
        passes.append(make_pass(selected, np.flatnonzero(chosen[frame_groups]) if decode_all else frames[selected]))
        is_remaining &= ~chosen
        stride //= PASS_GROWTH
    return passes


def _choose_priority_samples(timeline: Timeline, costs: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return positions in `times`: for each equal part of the video, a sample that is cheap and near its centre."""
    positions = PRIORITY_SAMPLES * (times - timeline.times[0]) / (timeline.duration - timeline.times[0])
    frames, cumulative_costs = timeline.find_frames_at(times), np.concatenate([[0], np.cumsum(costs)])
    sample_costs = cumulative_costs[timeline.packet_of[frames]] - cumulative_costs[timeline.start_of[frames]]
    sample_costs += OFF_CENTRE_COST * (2 * (positions % 1) - 1) ** 2
    parts = [np.flatnonzero(positions.astype(int) == part) for part in range(PRIORITY_SAMPLES)]
    return np.array([part[sample_costs[part].argmin()] for part in parts if len(part)])


def _find_cheapest_times(timeline: Timeline, costs: np.ndarray, gap: float) -> np.ndarray:
    """Return the cheapest sequence of sample times with no step over `gap` seconds, as a shortest path."""
    first, last = timeline.times[0], timeline.duration
    step = gap / STEPS_PER_GAP
    key_times = timeline.times[np.unique(timeline.key_of)]
    key_times = key_times[np.unique(key_times // step, return_index=True)[1]]
    candidates = np.unique(np.round(np.concatenate([np.arange(first, last - step / 2, step), key_times]), 6))
    frames = timeline.find_frames_at(candidates)
    cumulative_costs = np.concatenate([[0], np.cumsum(costs)])
    befores = cumulative_costs[timeline.start_of[frames]].tolist()
    afters = cumulative_costs[np.maximum.accumulate(timeline.packet_of)[frames] + 1].tolist()

    times = [first - (1 - END_GAPS) * gap, *candidates.tolist(), last + (1 - END_GAPS) * gap]  # two sentinels
    befores, afters = [0, *befores, 0], [0, *afters, 0]
    totals, previous = [0.0], [0]
    earliest = 0
    for current in range(1, len(times)):
        while earliest < current - 1 and times[current] - times[earliest] > gap + GAP_TOLERANCE_SECONDS:
            earliest += 1
        total, source = min(
            (
                totals[candidate]
                + max(
                    afters[current] - max(befores[current], afters[candidate]), 0
                )  # continue, or restart at a key frame
                + UNEVENNESS_COST * ((times[current] - times[candidate]) / gap) ** 2,
                candidate,
            )
            for candidate in range(earliest, current)
        )
        totals.append(total + SAMPLE_COST)
        previous.append(source)
        send_heartbeat()
    chain = [len(times) - 1]
    while previous[chain[-1]]:
        chain.append(previous[chain[-1]])
    return np.array(times)[chain[:0:-1]]
