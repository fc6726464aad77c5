"""A video's audio as samples on the player's clock, with every track and channel that may carry its sound."""

import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path

import av
import numpy as np
from av.stream import Disposition

from vtg.video import worker_process
from vtg.video.source import Source
from vtg.video.timeline import Clock

MAX_DRIFT_SECONDS = 0.02  # between the samples and the timestamps; more is corrected with silence or by dropping
PREROLL_SECONDS = 1  # an audio decoder's first output is not valid
ALTERNATE_DISPOSITIONS = Disposition.comment | Disposition.visual_impaired | Disposition.dub | Disposition.descriptions
SURROUND_GAIN = math.sqrt(0.5)
INVERTED_ENERGY_RATIO = 3  # of the channels' difference to their sum, above which one has inverted polarity


def mix_tracks(path: Path, start: float, end: float, sample_rate: int) -> Iterator[np.ndarray]:
    """Yield the audio from `start` to `end` as contiguous `(2, N)` float32 blocks in [-1, 1], each a second long.

    The last block may be shorter, and none is yielded after the audio ends. Call this in the worker process.
    """
    with Source(path) as source:
        track_indices = [track.index for track in select_tracks(source)]
    tracks = [split_blocks(_decode_track(path, index, start, end, sample_rate), sample_rate) for index in track_indices]
    for blocks in zip_longest(*tracks, fillvalue=np.empty((2, 0), np.float32)):
        mix = np.zeros((2, max(block.shape[1] for block in blocks)), np.float32)
        for block in blocks:
            mix[:, : block.shape[1]] += block
        yield mix / max(np.abs(mix).max(), 1)


def read_mono_audio(path: Path, duration: float, sample_rate: int) -> Generator[np.ndarray, None, None]:
    """Yield the first `duration` seconds of audio as `(N,)` float32 blocks. Closing the generator cancels decoding."""
    return worker_process.run_job(_mix_to_mono, path, duration, sample_rate)


def describe_audio(path: Path) -> tuple[bool, list[str]]:
    """Return whether the video has audio, and a note that names the tracks that `mix_tracks` omits, if any."""
    [description] = worker_process.run_job(_describe_tracks, path)
    return description


def select_tracks(source: Source) -> list[av.AudioStream]:
    """Return the default track and those recorded with it, such as a microphone's, but no dub or commentary."""
    if not (default := source.audio):
        return []
    return [
        track
        for track in source.container.streams.audio
        if track.index == default.index
        or (
            track.codec_context
            and track.codec_context.name == default.codec_context.name
            and (track.language or "und") == (default.language or "und")
            and not track.disposition & ALTERNATE_DISPOSITIONS
        )
    ]


def _describe_tracks(path: Path) -> Iterator[tuple[bool, list[str]]]:
    with Source(path) as source:
        selected = {track.index for track in select_tracks(source)}
        tracks = enumerate(source.container.streams.audio, start=1)
        omitted = ", ".join(str(number) for number, track in tracks if track.index not in selected)
    note = f"Audio tracks in another language or format, or with commentary, were not searched (track {omitted})."
    yield bool(selected), [note] if omitted else []


def _mix_to_mono(path: Path, duration: float, sample_rate: int) -> Iterator[np.ndarray]:
    for left, right in mix_tracks(path, 0, duration, sample_rate):
        total, difference = (left + right) / 2, (left - right) / 2
        yield difference if np.square(difference).sum() > INVERTED_ENERGY_RATIO * np.square(total).sum() else total


def _decode_track(path: Path, stream_index: int, start: float, end: float, sample_rate: int) -> Iterator[np.ndarray]:
    """Yield one track from `start` to `end` as contiguous `(2, N)` arrays, with silence where it has gaps."""
    resamplers: dict[int, av.AudioResampler] = {}  # by input rate, which a broadcast may change
    position, stop = 0, round((end - start) * sample_rate)
    with Source(path) as source:
        track = source.container.streams[stream_index]
        clock = Clock(source, track)
        for packet in source.read_packets(track):
            packet_start, packet_end = clock.get_span(packet)
            if packet_start >= end:
                return
            parts = []
            with suppress(av.FFmpegError):  # a damaged packet leaves a gap
                for frame in packet.decode() if packet_end > start - PREROLL_SECONDS else ():
                    assert isinstance(frame, av.AudioFrame)
                    if frame.sample_rate not in resamplers:
                        resamplers = {frame.sample_rate: av.AudioResampler("fltp", "stereo", sample_rate)}
                    parts += resamplers[frame.sample_rate].resample(_downmix_frame(frame))
            if not parts:
                continue
            samples = np.concatenate([part.to_ndarray() for part in parts], axis=1)
            gap = min(round((packet_start - start) * sample_rate), stop) - position
            if abs(gap) > MAX_DRIFT_SECONDS * sample_rate or not position:
                for offset in range(0, gap, sample_rate):
                    yield np.zeros((2, min(gap - offset, sample_rate)), np.float32)
                position, samples = position + max(gap, 0), samples[:, max(-gap, 0) :]
            yield (samples := samples[:, : stop - position])
            position += samples.shape[1]


def _downmix_frame(frame: av.AudioFrame) -> av.AudioFrame:
    """Return `frame` in stereo. FFmpeg's downmix would refuse ambisonic audio, and drop a fourth channel as LFE."""
    names = [channel.name for channel in frame.layout.channels]
    samples: np.ndarray = frame.to_ndarray()
    if samples.dtype.kind in "iu":
        limits = np.iinfo(samples.dtype)
        samples = (samples.astype(np.float32) - limits.min) * (2 / (limits.max - limits.min + 1)) - 1
    channels = np.nan_to_num(
        samples if frame.format.is_planar else samples.reshape(-1, len(names)).T, posinf=1, neginf=-1
    )
    if len(names) == 2:
        matrix = np.eye(2)
    else:
        gains = [SURROUND_GAIN if "FL" in names and name not in ("FL", "FR") else 1 for name in names]
        matrix = np.array([[not name.endswith(other_side) for name in names] for other_side in "RL"]) * gains
    stereo = av.AudioFrame.from_ndarray(np.ascontiguousarray(matrix @ channels, np.float32), "fltp", "stereo")
    stereo.sample_rate = frame.sample_rate
    return stereo


def split_blocks(chunks: Iterable[np.ndarray], block_size: int) -> Iterator[np.ndarray]:
    """Yield `chunks`, arrays with time as their last axis, in blocks of `block_size`. The last may be shorter."""
    pending, count = [], 0
    for chunk in chunks:
        pending.append(chunk)
        count += chunk.shape[-1]
        while count >= block_size:
            block, *pending = np.split(np.concatenate(pending, axis=-1), [block_size], axis=-1)
            count -= block_size
            yield block
    if count:
        yield np.concatenate(pending, axis=-1)
