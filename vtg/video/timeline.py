"""Each frame's presentation time and dependencies, from one pass over the packets. Headers are not trusted."""

from array import array
from dataclasses import dataclass

import av
import numpy as np

from vtg import limits
from vtg.common.intervals import format_time
from vtg.errors import VideoError
from vtg.video.source import BARE_STREAMS, IMAGE_SIGNATURES, STILL_IMAGE_MESSAGE, Source

SPLICED_FORMATS = ("mpegts", "mpeg")  # their timestamps restart wherever two recordings were joined
SPLICE_SECONDS = 10
FORMATS_WITH_LENGTH = ("mov", "matroska", "avi", "flv", "asf", "mxf")
DURATION_TOLERANCE_SECONDS = 0.5  # the error that an intact file's header may have
MAX_AUDIO_PADDING_SECONDS = 0.1  # an encoder fills the last packet, and players trim it
USUAL_FRAME_SECONDS = 1 / 25
EARLY_END_FRACTION = 0.75  # of a file's bytes
PACKETS_PER_FRAME = 10  # of all streams together, at the frame limit


@dataclass(frozen=True)
class Timeline:
    """F frames, numbered in presentation order, and P video packets, numbered in storage order."""

    times: np.ndarray  # (F,) seconds, ascending
    packet_of: np.ndarray  # (F,)
    key_of: np.ndarray  # (F,) the key frame at or before each frame
    frame_of: np.ndarray  # (P,) -1 for a packet that is never shown
    start_of: np.ndarray  # (F,) the packet at which decoding must begin to reach each frame
    sizes: np.ndarray  # (P,) bytes
    duration: float
    stamped: bool  # whether the packets' timestamps equal `times` up to a constant offset
    warnings: tuple[str, ...]

    def find_frames_at(self, times: np.ndarray | float) -> np.ndarray:
        """Return the number of the frame on screen at each of `times`."""
        return np.maximum(np.searchsorted(self.times, np.add(times, 1e-6), "right") - 1, 0)

    def select_packets(self, frames: np.ndarray, starts: np.ndarray | None = None) -> np.ndarray:
        """Return `(P,)` bool: the packets to decode to reach `frames`, from their key frames, or from `starts`."""
        starts, ends = self.start_of[frames] if starts is None else starts, self.packet_of[frames] + 1
        bin_count = len(self.sizes) + 1
        return np.cumsum(np.bincount(starts, minlength=bin_count) - np.bincount(ends, minlength=bin_count))[:-1] > 0


class Clock:
    """Converts the timestamps of one stream's packets, given in order, to seconds on a player's clock."""

    def __init__(self, source: Source, stream: av.stream.Stream) -> None:
        self.unit = float(stream.time_base or 0)
        self.offset = -source.origin
        self.spliced = source.format in SPLICED_FORMATS
        self.bare = source.format in BARE_STREAMS
        self.end: float | None = None  # of the last packet
        self.stamped = source.stores_times and not source.later_recordings

    def get_span(self, packet: av.Packet) -> tuple[float, float]:
        """Return the start and end of `packet`, in seconds."""
        timestamp = packet.dts if packet.pts is None else packet.pts
        self.stamped &= packet.pts is not None
        if self.bare:  # FFmpeg's generated timestamps are no better than counting frames
            timestamp = None
        start = (self.end or 0) if timestamp is None else timestamp * self.unit + self.offset
        if self.spliced and self.end is not None and not -1 < start - self.end < SPLICE_SECONDS:
            self.offset += self.end - start
            start, self.stamped = self.end, False
        self.end = start + max(packet.duration or 0, 0) * self.unit
        return start, self.end


def build_timeline(source: Source) -> Timeline:
    """Demux all of `source`. Raises `VideoError` if it has no frames or exceeds a limit."""
    name, video = source.path.name, source.video.index
    clocks = {stream.index: Clock(source, stream) for stream in source.container.streams}
    ends = dict.fromkeys(clocks, 0.0)
    starts, sizes, keys, hidden = array("d"), array("q"), array("b"), array("b")
    last_position = 0  # of the last video packet, in bytes
    for count, packet in enumerate(source.read_packets()):
        stream = source.get_stream_index(packet)
        if (len(sizes) >= limits.MAX_FRAMES and stream == video) or count > PACKETS_PER_FRAME * limits.MAX_FRAMES:
            raise VideoError(
                f"{name} has more than the limit of {limits.MAX_FRAMES:,} frames. Trim it, or raise VTG_MAX_FRAMES."
            )
        start, end = clocks[stream].get_span(packet)
        if end > ends[stream] and not packet.is_discard:
            ends[stream] = end
        if stream == video:
            _check_duration(source, start)
            starts.append(start)
            last_position = packet.pos or last_position
            sizes.append(packet.size)
            keys.append(packet.is_keyframe)
            hidden.append(packet.is_discard)

    timestamps, is_key = np.round(starts, 6), np.array(keys, bool)
    if len(timestamps) and not is_key.any():
        is_key[0] = True
    key_packets = np.flatnonzero(is_key)
    shown = ~np.array(hidden, bool)
    if len(key_packets):  # what comes before the first key frame cannot be decoded
        shown &= (np.arange(len(shown)) >= key_packets[0]) & (timestamps >= timestamps[key_packets[0]])
    if not shown.any():
        raise VideoError(f"{name} has no frames in it. Copy or export it again.")
    if shown.sum() == 1 and IMAGE_SIGNATURES.match(source.head):
        raise VideoError(f"{name} {STILL_IMAGE_MESSAGE}")
    packet_of = np.flatnonzero(shown)[np.argsort(timestamps[shown], kind="stable")]
    frame_of = np.full(len(shown), -1)
    frame_of[packet_of] = np.arange(len(packet_of))
    # In an open group of pictures, frames stored after a key frame but shown before it need the group before.
    nearest = np.searchsorted(key_packets, packet_of, "right") - 1
    start_of = key_packets[np.maximum(nearest - (timestamps[packet_of] < timestamps[key_packets[nearest]]), 0)]
    times = np.maximum(timestamps[packet_of], 0)

    duration = ends[video]
    if duration <= times[-1] + 1e-6:
        duration = times[-1] + (np.median(np.diff(times, prepend=times[0])) or USUAL_FRAME_SECONDS)
    if times[-1] < (header_duration := _get_header_duration(source)) < duration:
        duration = header_duration  # reordered frames of uneven length have each other's durations
    warnings: tuple[str, ...] = ()
    if header_duration > max(duration, *ends.values()) + DURATION_TOLERANCE_SECONDS:
        readable, total = format_time(duration), format_time(header_duration)
        warnings = (f"The video is cut short: only the first {readable} of {total} could be read.",)
        source.damaged = False  # this warning already covers the truncated last packet
    elif source.audio:  # a player holds the last frame until the audio ends
        audio_end = ends[source.audio.index]
        is_padded = 0 < audio_end - header_duration < MAX_AUDIO_PADDING_SECONDS
        duration = max(duration, header_duration if is_padded else audio_end)
    if source.format in BARE_STREAMS and not source.decoder.framerate:
        warnings += (
            f"The video does not state its frame rate, so its times assume {1 / USUAL_FRAME_SECONDS:.0f} a second.",
        )
    # PyAV hides a stream that appears midway, so an unannounced change of packet id looks like an early end.
    ends_early = not source.later_recordings and last_position < EARLY_END_FRACTION * source.path.stat().st_size
    if source.format in SPLICED_FORMATS and ends_early:
        warnings += (f"The video stream could be read only up to {format_time(times[-1])}, though the file continues.",)
    _check_duration(source, duration)
    key_of = np.maximum(frame_of[start_of], 0)
    return Timeline(
        times,
        packet_of,
        key_of,
        frame_of,
        start_of,
        np.array(sizes),
        round(float(duration), 6),
        clocks[video].stamped,
        warnings,
    )


def _get_header_duration(source: Source) -> float:
    if source.format not in FORMATS_WITH_LENGTH:
        return 0
    if source.format == "avi":  # FFmpeg shortens the duration to fit the file
        return float(source.video.frames * (source.video.time_base or 0))
    return (source.container.duration or 0) / av.time_base - max(source.origin, 0)  # some count from timestamp 0


def _check_duration(source: Source, seconds: float) -> None:
    if seconds > limits.MAX_DURATION_SECONDS + DURATION_TOLERANCE_SECONDS:
        header_duration = _get_header_duration(source)
        length = (
            f"{_format_duration(header_duration)} long"
            if header_duration >= seconds - DURATION_TOLERANCE_SECONDS
            else "too long"
        )
        raise VideoError(
            f"{source.path.name} is {length}; the limit is {_format_duration(limits.MAX_DURATION_SECONDS)}. "
            "Trim it, or raise VTG_MAX_DURATION."
        )


def _format_duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    parts = zip((*divmod(minutes, 60), seconds), ("h", "min", "s"), strict=True)
    return " ".join(f"{count} {unit}" for count, unit in parts if count)
