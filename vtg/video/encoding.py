"""Encoders for an MP4 file that every browser plays: H.264 in BT.709, and stereo AAC."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from pathlib import Path

import av
import av.filter
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from vtg.video.hdr import HDR_CURVES
from vtg.video.worker_process import send_heartbeat

TIME_BASE = Fraction(1, 90000)
BT709_MATRIX = 1  # AVCOL_SPC_BT709
KEY_FRAME_INTERVAL = 60  # frames; short, so that a seek shows its frame at once
SAMPLE_RATE = 48000
WIDE_GAMUTS = (ColorPrimaries.BT2020, ColorPrimaries.SMPTE431, ColorPrimaries.SMPTE432)
TO_BT709_MATRIX = {"dst_colorspace": Colorspace.ITU709, "dst_color_range": ColorRange.MPEG, "threads": 1}


@dataclass(frozen=True)
class Quality:
    short_side: float  # the maximum, in pixels
    preset: str  # x264's
    video_bit_rate: int = 0  # the maximum; 0 for no limit
    audio_bit_rate: int = 0  # 0 for the encoder's default


@contextmanager
def open_mp4(path: Path) -> Iterator[OutputContainer]:
    try:
        with av.open(f"file:{path}", "w", "mp4", container_options={"movflags": "+faststart"}) as output:
            yield output
    except av.FFmpegError as error:
        if isinstance(error, OSError):  # a failed write must not be reported as a damaged video
            raise OSError(error.errno, error.strerror) from None
        raise


class VideoEncoder:
    """Writes frames at their own times, so the frame rate may vary."""

    def __init__(self, output: OutputContainer, size: tuple[int, int], quality: Quality) -> None:
        self.output = output
        options = {"preset": quality.preset, "crf": "23", "g": str(KEY_FRAME_INTERVAL), "bf": "0"}
        if quality.video_bit_rate:
            options |= {"maxrate": str(quality.video_bit_rate), "bufsize": str(2 * quality.video_bit_rate)}
        self.stream = output.add_stream("libx264", options=options)
        self.context = context = self.stream.cctx
        context.width, context.height = (side + side % 2 for side in size)
        context.pix_fmt, context.thread_type = "yuv420p", "AUTO"
        context.time_base = self.stream.time_base = TIME_BASE
        context.colorspace, context.color_range = BT709_MATRIX, ColorRange.MPEG
        context.color_primaries, context.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        self.reformatter = VideoReformatter()
        self.last_pts = -1
        self.pending_packet: av.Packet | None = None  # its duration is known only when the next one arrives

    def write_frame(self, time: float, image: np.ndarray | av.VideoFrame) -> None:
        """Encode `image`, a decoded frame or (H, W, 3) uint8 RGB. It is dropped if `time` has not advanced."""
        if (pts := round(time / TIME_BASE)) <= self.last_pts:
            return
        if isinstance(image, np.ndarray):
            image = av.VideoFrame.from_numpy_buffer(np.require(image, requirements=["C", "W"]), "rgb24")
        frame = self.reformatter.reformat(image, self.context.width, self.context.height, "yuv420p", **TO_BT709_MATRIX)
        frame.pts, frame.time_base, frame.pict_type = pts, TIME_BASE, av.video.frame.PictureType.NONE
        self.last_pts = pts
        self._mux_packets(self.stream.encode(frame))

    def flush(self, end: float) -> None:
        """Finish the stream, with the last frame lasting until `end` seconds."""
        self._mux_packets(self.stream.encode(None))
        self._mux_pending_packet(round(end / TIME_BASE))

    def _mux_packets(self, packets: list[av.Packet]) -> None:
        for packet in packets:
            self._mux_pending_packet(packet.pts or 0)
            self.pending_packet = packet

    def _mux_pending_packet(self, end_pts: int) -> None:
        if self.pending_packet is not None:
            self.pending_packet.duration = max(end_pts - (self.pending_packet.pts or 0), 1)
            self.output.mux(self.pending_packet)


class AudioEncoder:
    """Writes `blocks`, contiguous (2, N) float32 samples at SAMPLE_RATE, as they are needed to interleave."""

    def __init__(self, output: OutputContainer, blocks: Iterator[np.ndarray], *, bit_rate: int = 0) -> None:
        self.output, self.blocks, self.sample_count = output, blocks, 0
        self.stream = output.add_stream("aac", SAMPLE_RATE, layout="stereo")  # the "fast" coder distorts loud tones
        if bit_rate:
            self.stream.cctx.bit_rate = bit_rate

    def write_until(self, time: float) -> None:
        while self.sample_count < time * SAMPLE_RATE and (block := next(self.blocks, None)) is not None:
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(block), "fltp", "stereo")
            frame.sample_rate, frame.time_base, frame.pts = SAMPLE_RATE, Fraction(1, SAMPLE_RATE), self.sample_count
            self.sample_count += frame.samples
            self.output.mux(self.stream.encode(frame))
            send_heartbeat()

    def flush(self) -> None:
        self.write_until(np.inf)
        self.output.mux(self.stream.encode(None))


def convert_gamut(frame: av.VideoFrame) -> av.VideoFrame:
    """Return an SDR frame with BT.2020 or P3 primaries in those of BT.709. Return any other frame unchanged."""
    if frame.color_primaries not in WIDE_GAMUTS or frame.color_trc in HDR_CURVES:
        return frame
    width, height = (side + side % 2 for side in (frame.width, frame.height))  # the filter refuses odd sizes
    reformatter, graph = _build_gamut_converter(width, height, frame.color_primaries)
    graph.vpush(reformatter.reformat(frame, width, height, "yuv420p10le", **TO_BT709_MATRIX))
    return graph.vpull()


@lru_cache(1)
def _build_gamut_converter(width: int, height: int, primaries: int) -> tuple[VideoReformatter, av.filter.Graph]:
    """Use the `colorspace` filter, since the scaler needs seconds to set up the same conversion."""
    graph = av.filter.Graph()
    source = graph.add(
        "buffer", f"video_size={width}x{height}:pix_fmt=yuv420p10le:time_base=1/1:colorspace=bt709:range=tv"
    )
    # Browsers, too, linearize SDR video with the sRGB curve.
    converter = graph.add("colorspace", f"all=bt709:iprimaries={int(primaries)}:itrc=srgb:trc=srgb:format=yuv420p")
    graph.link_nodes(source, converter, graph.add("buffersink")).configure()
    return VideoReformatter(), graph
