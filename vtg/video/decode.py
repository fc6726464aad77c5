"""Decodes selected frames and only the packets that they depend on, in parallel where there are enough cores.

It never seeks, because seeking is unreliable in many containers and demuxing past a packet is cheap.
"""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import compress, islice

import av
import numpy as np

from vtg.common.cores import count_cores
from vtg.video.source import Source
from vtg.video.timeline import Timeline

SKIPPING_CODECS = ("h264", "hevc")  # their decoders can drop non-reference frames, packet by packet
MIN_PARALLEL_DECODERS = 3  # with fewer, FFmpeg's own frame threads do as well
MAX_PARALLEL_PIXELS = 64_000_000  # summed over the decoders, each of which holds its reference frames
MAX_BUFFERED_BYTES = 1 << 29  # of the packets and outputs of the chunks in progress
CHUNK_PACKETS = 16  # short groups of pictures are combined up to about this size

NumberedFrames = Iterator[tuple[int, av.VideoFrame]]


class PacketSelection:
    """The packets that are needed to decode `frames`, from their key frames or from the packets `starts`."""

    def __init__(self, source: Source, timeline: Timeline, frames: np.ndarray, starts: np.ndarray | None = None):
        self.timeline, self.needed = timeline, timeline.select_packets(frames, starts)
        self.can_skip = source.codec in SKIPPING_CODECS and source.stores_times and not source.later_recordings
        # In HEVC a frame may refer to a "non-reference" frame of a lower layer, so its whole mini-GOP is required.
        groups = np.maximum.accumulate(timeline.frame_of) if source.codec == "hevc" else np.arange(len(self.needed))
        self.required = np.isin(groups, groups[timeline.packet_of[frames]])

    def read_packets(self, source: Source) -> Iterator[tuple[int, av.Packet]]:
        """Yield each needed packet with its number."""
        return compress(enumerate(source.read_packets(source.video)), np.trim_zeros(self.needed, "b").tolist())

    def split_chunks(self) -> list[np.ndarray]:
        """Return the numbers of the needed packets, in chunks that can be decoded independently."""
        timeline, numbers = self.timeline, np.flatnonzero(self.needed)
        # A packet cannot start a chunk if a frame at or after it depends on a packet before it.
        earliest_start = np.full(len(self.needed), len(self.needed))
        earliest_start[timeline.packet_of] = timeline.start_of
        earliest_start = np.minimum.accumulate(earliest_start[::-1])[::-1]
        starts = np.flatnonzero((earliest_start[numbers] >= numbers) | (np.diff(numbers, prepend=-2) > 1))
        return np.split(numbers, starts[np.unique(starts // CHUNK_PACKETS, return_index=True)[1]][1:])

    def decode_packets(self, source: Source, packets: Iterable[tuple[int, av.Packet]]) -> NumberedFrames:
        """Yield the frames of numbered `packets` in presentation order, using the decoder of `source`."""
        first_frame, previous = 0, None
        pending: deque[int] = deque()  # without timestamps: the numbers of the frames that the decoder still holds

        def decode_packet(packet: av.Packet | None) -> NumberedFrames:
            for frame in source.decode_packet(packet):
                number = frame.pts
                if not source.stores_times and number is not None and number >= 0:
                    # Frames arrive in presentation order, so each takes the next number. A key frame resets any drift.
                    while frame.key_frame and pending and pending[0] < number:
                        pending.popleft()
                    number = pending.popleft() if pending else number
                if number is not None and first_frame <= number < len(self.timeline.times):
                    yield number, frame

        for packet_number, packet in packets:
            frame_number = int(self.timeline.frame_of[packet_number])
            if previous is None:
                first_frame = max(frame_number, 0)
                pending.clear()
            if self.can_skip:
                source.decoder.skip_frame = "DEFAULT" if self.required[packet_number] else "NONREF"
            if frame_number >= 0 and not source.stores_times:
                pending.append(frame_number)
            packet.pts, packet.dts = frame_number, None  # the decoder copies it to the frame
            yield from decode_packet(packet)
            previous = packet_number
            if packet_number + 1 == len(self.needed) or not self.needed[packet_number + 1]:
                yield from decode_packet(None)
                previous = None
        if previous is not None:
            yield from decode_packet(None)


def decode_frames(source: Source, timeline: Timeline, frames: np.ndarray) -> NumberedFrames:
    """Yield `frames` and the frames that they depend on, with their numbers. Damaged frames may be missing."""
    selection = PacketSelection(source, timeline, frames)
    return selection.decode_packets(source, selection.read_packets(source))


def map_chunks[Output](
    source: Source,
    selection: PacketSelection,
    process: Callable[[Source, NumberedFrames, range], Iterable[Output]],
    output_bytes: np.ndarray,
) -> Iterator[Output]:
    """Decode `selection`, in parallel chunks if that is faster, and yield the outputs of `process` in order.

    Args:
        process: A thread-safe function of a chunk's decoding source, its frames and its range of packet numbers.
        output_bytes: `(P,)` the size of the outputs that each packet produces, to bound the memory in use.
    """
    chunks, packets = selection.split_chunks(), selection.read_packets(source)
    chunk_bytes = max((selection.timeline.sizes[chunk] + output_bytes[chunk]).sum() for chunk in chunks)
    max_pending = int(MAX_BUFFERED_BYTES // max(chunk_bytes, 1))
    max_decoders = MAX_PARALLEL_PIXELS // max(source.decoder.width * source.decoder.height, 1)
    decoder_count = min(count_cores(), len(chunks), max_pending, max_decoders)
    if decoder_count < MIN_PARALLEL_DECODERS or not selection.timeline.stamped:
        yield from process(source, selection.decode_packets(source, packets), range(len(selection.needed)))
        return

    local = threading.local()

    def process_chunk(chunk: np.ndarray, chunk_packets: list[tuple[int, av.Packet]]) -> list[Output]:
        if not hasattr(local, "source"):
            local.source = open_sources.enter_context(Source(source.path))
            local.source.decoder.thread_count = math.ceil(count_cores() / decoder_count)
        frames = selection.decode_packets(local.source, chunk_packets)
        outputs = list(process(local.source, frames, range(chunk[0], chunk[-1] + 1)))
        if local.source.damaged:
            source.damaged = True
        return outputs

    with ExitStack() as open_sources, ThreadPoolExecutor(decoder_count) as executor:
        pending: deque[Future[list[Output]]] = deque()
        for chunk in chunks:
            pending.append(executor.submit(process_chunk, chunk, list(islice(packets, len(chunk)))))
            while pending and (pending[0].done() or len(pending) >= min(max_pending, 2 * decoder_count)):
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
