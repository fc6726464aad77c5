"""Synthetic 720p videos, for a machine that has neither footage nor ffmpeg."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

WIDTH, HEIGHT, FRAME_RATE = 1280, 720, 30
SHOT_SECONDS = 7
PAN_PIXELS = 3  # per frame
ENCODING = {"preset": "veryfast", "b": "2500k", "g": "150", "sc_threshold": "0"}  # as in the web file of `files.py`


def write_synthetic_video(path: Path, seconds: int) -> Path:
    """Write shots of a camera that pans over random textures, so that no two samples are duplicates."""
    random, shot_frames = np.random.default_rng(0), SHOT_SECONDS * FRAME_RATE
    size = WIDTH + PAN_PIXELS * shot_frames, HEIGHT
    with av.open(path, "w") as output:
        stream = output.add_stream("libx264", FRAME_RATE, ENCODING, width=WIDTH, height=HEIGHT, pix_fmt="yuv420p")
        for number in range(seconds * FRAME_RATE):
            if not (offset := PAN_PIXELS * (number % shot_frames)):
                layers = (random.integers(0, 100, (rows, 2 * rows, 3), np.uint8) for rows in (6, 90))
                texture = sum(np.asarray(Image.fromarray(layer).resize(size)) for layer in layers)
                texture += random.integers(0, 56, 3, np.uint8)
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(texture[:, offset : offset + WIDTH]))
            frame.pts, frame.time_base = number, Fraction(1, FRAME_RATE)
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return path


def write_repeated_video(source: Path, path: Path, count: int) -> Path:
    """Write the video packets of `source` `count` times in a row."""
    with av.open(source) as template, av.open(path, "w") as output:
        stream = output.add_stream_from_template(template.streams.video[0])
        for repeat in range(count):
            with av.open(source) as container:
                offset = repeat * container.streams.video[0].duration
                for packet in container.demux(video=0):
                    if packet.size:
                        packet.pts, packet.dts, packet.stream = packet.pts + offset, packet.dts + offset, stream
                        output.mux(packet)
    return path
