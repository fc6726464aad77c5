"""Writes clips, reels, playback copies and videos made from frames, all as H.264 MP4."""

import logging
import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from vtg.common.files import write_atomically
from vtg.common.intervals import format_time
from vtg.errors import VideoError
from vtg.video import worker_process
from vtg.video.browsers import PIXEL_FORMATS
from vtg.video.conversion import FrameConverter, pad_to_size
from vtg.video.decode import decode_frames
from vtg.video.encoding import SAMPLE_RATE, AudioEncoder, Quality, VideoEncoder, convert_gamut, open_mp4
from vtg.video.frame import Frame
from vtg.video.reader import probe
from vtg.video.sampling import find_first_frame_size, scan_video
from vtg.video.sound import mix_tracks, select_tracks
from vtg.video.source import Source
from vtg.video.timeline import USUAL_FRAME_SECONDS, Timeline

Draw = Callable[[Frame], np.ndarray]
Size = tuple[int, int]  # width and height

CLIP_QUALITY = Quality(short_side=math.inf, preset="superfast")
COPY_QUALITY = Quality(short_side=720, preset="superfast")
SHORT_SIDE_BY_MIN_BIT_RATE = {1_500_000: 720, 500_000: 480, 250_000: 360, 50_000: 240}  # of a small copy
SMALL_COPY_AUDIO_BIT_RATES = (32_000, 96_000)  # the audio gets an eighth of the total, within this range
MAX_SMALL_COPY_BIT_RATE = 3_000_000
PAYLOAD_FRACTION = 0.88  # of a file; the rest is its index and the encoder's overshoot
REDRAW_SECONDS = 1 / 15  # `draw` is called at least this often, even while the source's frame stays the same
EPSILON_SECONDS = 1e-3

logger = logging.getLogger(__name__)


class Span(NamedTuple):
    path: Path
    start: float
    end: float


def write_video(frames: Iterable[Frame], out: str | PathLike[str]) -> Path:
    """Write `frames`, whose times ascend, to `out`. They are fitted into the size of the first."""
    frames = iter(frames)
    if not (first := next(frames, None)):
        raise VideoError(f"There are no frames for {Path(out).name}. Give at least one.")
    size, previous_time, time = (first.pixels.shape[1], first.pixels.shape[0]), 0.0, 0.0
    with write_atomically(Path(out)) as temporary_path, open_mp4(temporary_path) as output:
        encoder = VideoEncoder(output, size, CLIP_QUALITY)
        for frame in chain([first], frames):
            encoder.write_frame(frame.time, pad_to_size(frame.pixels, size))
            previous_time, time = time, frame.time
        encoder.flush(time + (time - previous_time or USUAL_FRAME_SECONDS))
    return Path(out)


def write_clip(
    path: str | PathLike[str],
    start: float,
    end: float,
    out: str | PathLike[str],
    draw: Draw | None = None,
    short_side: float = math.inf,
    cancel: threading.Event | None = None,
    *,
    size: Size | None = None,
) -> Path:
    """Write the seconds from `start` to `end` of `path` to `out`, exact to the frame and with their sound.

    Args:
        draw: Maps each frame, timed on the source's clock, to the pixels to write: of any size, but always the same.
            It runs in the decoding process, so it must be picklable.
        short_side: The maximum, in pixels. By default the clip has the source's resolution.
        cancel: Setting it stops the work.
        size: The width and height into which each frame is fitted before `draw`, in place of `short_side`.
    """
    spans, quality = [Span(Path(path).absolute(), start, end)], replace(CLIP_QUALITY, short_side=short_side)
    return _run_writer(_write_spans, [Path(path)], Path(out), spans, quality, draw, size, cancel=cancel)


def write_spans(spans: Sequence[Span], out: str | PathLike[str], *, cancel: threading.Event | None = None) -> Path:
    """Write `spans` one after another. They are fitted into the size of the largest, and keep their frame rates."""
    spans = [span._replace(path=span.path.absolute()) for span in spans]
    return _run_writer(_write_spans, [span.path for span in spans], Path(out), spans, CLIP_QUALITY, cancel=cancel)


def write_playable_copy(
    path: str | PathLike[str], out: str | PathLike[str], cancel_event: threading.Event | None = None
) -> Path:
    """Return a file that browsers play on vtg's clock: `path` itself if possible, else a copy written to `out`."""
    if not probe(path).needs_copy:
        return Path(path)
    return _run_writer(_write_playable_copy, [Path(path)], Path(out), cancel=cancel_event, background=True)


def write_stripped_copy(path: str | PathLike[str], out: str | PathLike[str]) -> Path:
    """Write a copy to share: it plays in browsers, and has no metadata such as the GPS location."""
    return _run_writer(_write_stripped_copy, [Path(path)], Path(out), math.inf, COPY_QUALITY)


def write_small_copy(path: str | PathLike[str], out: str | PathLike[str], max_bytes: int) -> Path | None:
    """Write a stripped copy of at most `max_bytes`. Return None, and leave no file, if the video cannot fit."""
    info = probe(path)
    bit_rate = min(int(PAYLOAD_FRACTION * 8 * max_bytes / info.duration), MAX_SMALL_COPY_BIT_RATE)
    audio_bit_rate = int(np.clip(bit_rate / 8, *SMALL_COPY_AUDIO_BIT_RATES)) if info.has_audio else 0
    video_bit_rate = bit_rate - audio_bit_rate
    short_sides = [side for min_bit_rate, side in SHORT_SIDE_BY_MIN_BIT_RATE.items() if video_bit_rate >= min_bit_rate]
    if not short_sides:
        return None
    quality = Quality(max(short_sides), "veryfast", video_bit_rate, audio_bit_rate)
    if _run_writer(_write_stripped_copy, [Path(path)], Path(out), max_bytes, quality).stat().st_size <= max_bytes:
        return Path(out)
    Path(out).unlink()
    return None


def measure_clip(path: str | PathLike[str], start: float, end: float, *, short_side: float) -> Size:
    """Return the size of the frames that `write_clip` writes with the same arguments."""
    [size] = worker_process.run_job(_measure_clip, Path(path), start, end, short_side)
    return size


def check_span(span: Span, duration: float) -> Span:
    """Return `span` clipped to a video of `duration` seconds. Raise `VideoError` if nothing remains."""
    if not max(span.start, 0) < min(span.end, duration):
        raise VideoError(
            f"There is nothing from {span.start:g} s to {span.end:g} s in {span.path.name}, which ends at "
            f"{format_time(duration)}. Choose a span inside it."
        )
    return Span(span.path, max(span.start, 0), min(span.end, duration))


def _run_writer(job: worker_process.Job, inputs: Sequence[Path], out: Path, *args: Any, **options: Any) -> Path:
    """Run `job(inputs[0], temporary_path, *args)` in a worker process, and log each warning that it returns."""
    if out.resolve() in {path.resolve() for path in inputs}:
        raise VideoError(f"The new file would replace {out.resolve().name} itself. Give it another name.")
    with write_atomically(out) as temporary_path:
        for warning in list(worker_process.run_job(job, inputs[0], temporary_path.absolute(), *args, **options)):
            logger.warning("%s", warning)
    return out


# The functions below run in the worker process.


def _measure_clip(path: Path, start: float, end: float, short_side: float) -> Iterator[Size]:
    """Yield the size at the clip's midpoint: if the size changes within the clip, that one likely lasts longest."""
    info, timeline = scan_video(path)
    key_frames = timeline.key_of[timeline.find_frames_at(np.array([(max(start, 0) + min(end, info.duration)) / 2]))]
    size = find_first_frame_size(path, timeline, key_frames, short_side, 2)
    yield size or find_first_frame_size(path, timeline, np.unique(timeline.key_of), short_side, 2) or (2, 2)


def _write_playable_copy(path: Path, out: Path) -> list[str]:
    _, timeline = scan_video(path)
    if not _try_remux(path, timeline, out):
        _write_spans(path, out, [Span(path, 0, timeline.duration)], COPY_QUALITY)
    return []


def _write_stripped_copy(path: Path, out: Path, max_bytes: float, quality: Quality) -> list[str]:
    _, timeline = scan_video(path)
    has_hidden_frames = (timeline.frame_of < 0).any()  # a phone keeps trimmed frames, which a remux would leak
    is_remuxed = not has_hidden_frames and timeline.sizes.sum() <= max_bytes and _try_remux(path, timeline, out)
    if not is_remuxed or out.stat().st_size > max_bytes:
        _write_spans(path, out, [Span(path, 0, timeline.duration)], quality)
    return []


def _try_remux(path: Path, timeline: Timeline, out: Path) -> bool:
    """Copy the video stream without encoding it, if browsers can play it. Return whether that succeeded."""
    with Source(path) as source, suppress(av.FFmpegError):  # MP4 refuses some timestamps that other formats allow
        # A remux would lose a ratio that the container holds. An unset ratio is 0.
        has_square_pixels = source.video.sample_aspect_ratio in (0, 1)
        is_playable = source.codec == "h264" and source.decoder.pix_fmt in PIXEL_FORMATS
        if is_playable and timeline.stamped and has_square_pixels:
            _remux(source, timeline.duration, out)
            return True
    return False


def _remux(source: Source, duration: float, out: Path) -> None:
    """Copy the H.264 packets, and those of a sole AAC track, into an MP4 whose clock starts at 0."""
    tracks, audio = select_tracks(source), None
    streams: list[av.stream.Stream] = [source.video]
    if source.audio and len(tracks) == 1 and source.audio.name == "aac":
        streams.append(source.audio)
    with open_mp4(out) as output:
        copies = {stream.index: output.add_stream_from_template(stream) for stream in streams}
        if tracks and len(streams) == 1:
            audio = AudioEncoder(output, mix_tracks(source.path, 0, duration, SAMPLE_RATE))
        has_key_frame = False
        for packet in source.read_packets(*streams):
            if packet.stream_index == source.video.index and not (has_key_frame := has_key_frame or packet.is_keyframe):
                continue
            shift = round(source.origin / packet.time_base)
            packet.pts, packet.dts = (None if stamp is None else stamp - shift for stamp in (packet.pts, packet.dts))
            if audio:
                audio.write_until(float((packet.pts or 0) * packet.time_base))
            packet.stream = copies[packet.stream_index]
            output.mux(packet)
        if audio:
            audio.flush()


def _write_spans(
    _: Path, out: Path, spans: Sequence[Span], quality: Quality, draw: Draw | None = None, size: Size | None = None
) -> list[str]:
    """Transcode `spans` into one file, and return a warning for each video that loses an audio track."""
    first_spans = {span.path: span for span in reversed(spans)}
    size = size or max((next(_measure_clip(*span, quality.short_side)) for span in first_spans.values()), key=math.prod)
    infos = {path: scan_video(path)[0] for path in first_spans}
    spans = [check_span(span, infos[span.path].duration) for span in spans]
    with open_mp4(out) as output:
        video, audio, offset = None, None, 0.0
        for span in spans:
            for time, image in _read_images(span, size, draw):
                if not video:  # `draw` decides the size, and the video must be the first stream
                    video = VideoEncoder(output, image.shape[1::-1] if isinstance(image, np.ndarray) else size, quality)
                    if any(info.has_audio for info in infos.values()):
                        audio = AudioEncoder(output, _read_audio(spans), bit_rate=quality.audio_bit_rate)
                video.write_frame(offset + time - span.start, image)
                if audio:
                    audio.write_until(offset + time - span.start)
                worker_process.send_heartbeat()
            offset += span.end - span.start
        assert video
        video.flush(offset)
        if audio:
            audio.flush()
    return [warning for path in infos for warning in _describe_omitted_tracks(path)]


def _read_audio(spans: Sequence[Span]) -> Iterator[np.ndarray]:
    """Yield the audio of each span, padded with silence to the span's length."""
    for path, start, end in spans:
        missing_count = round((end - start) * SAMPLE_RATE)
        for block in mix_tracks(path, start, end, SAMPLE_RATE):
            missing_count -= block.shape[1]
            yield block
        for count in range(missing_count, 0, -SAMPLE_RATE):
            yield np.zeros((2, min(count, SAMPLE_RATE)), np.float32)


def _describe_omitted_tracks(path: Path) -> Iterator[str]:
    with Source(path) as source:
        if count := len(source.container.streams.audio) - len(select_tracks(source)):
            yield f"Left out {count} of the audio tracks of {path.name}: another language or codec, or a commentary."


def _read_images(span: Span, size: Size, draw: Draw | None) -> Iterator[tuple[float, np.ndarray | av.VideoFrame]]:
    """Yield the images to encode for `span`, with their times. A frame that needs only scaling stays in YUV."""
    _, timeline = scan_video(span.path)
    first, last = timeline.find_frames_at(np.array([span.start, span.end - EPSILON_SECONDS]))
    with Source(span.path) as source:
        frames = decode_frames(source, timeline, np.arange(first, max(first, last) + 1))
        timed_frames = ((float(timeline.times[index]), frame) for index, frame in frames)
        converter = None
        for time, frame in _fill_span(timed_frames, span, max_seconds=REDRAW_SECONDS if draw else math.inf):
            converter = converter or FrameConverter(source, frame, max(size))
            frame = convert_gamut(frame)
            if draw:
                yield time, draw(Frame(time, converter.to_pixels(frame, size)))
            else:
                yield time, frame if converter.is_plain(frame, size) else converter.to_pixels(frame, size)
    if not converter:
        start, end = format_time(span.start), format_time(span.end)
        raise VideoError(f"{span.path.name} is damaged from {start} to {end}. Choose another part.")


def _fill_span(
    frames: Iterator[tuple[float, av.VideoFrame]], span: Span, *, max_seconds: float
) -> Iterator[tuple[float, av.VideoFrame]]:
    """Yield the timed `frames` that are on screen during `span`. One that lasts over `max_seconds` is repeated."""
    start, current = span.start, None
    for next_time, next_frame in chain(frames, [(span.end, None)]):
        if current and start + EPSILON_SECONDS < (end := min(next_time, span.end)):
            repeat_count = max(math.ceil((end - start) / max_seconds - EPSILON_SECONDS), 1)
            yield from ((time, current) for time in np.linspace(start, end, repeat_count, endpoint=False).tolist())
            start = end
        current = next_frame
