"""Helpers that read a test video and check its frames."""

from tests.videos import identify_second
from vtg.video import Frame, open_video, sampling

CLOCK_ERROR_SECONDS = 0.05  # where sound starts before the picture, the picture is this much later at most


def read(path, **settings):
    """Return the exhausted reader, and its frames in time order."""
    with open_video(path, **settings) as video:
        return video, sorted(video, key=lambda frame: frame.time)


def read_in_process(path, max_gap_seconds):
    """Run the sampling job here, where patches apply. Return its frames and the reader's final attributes."""
    frames, attributes = [], {}
    for message in sampling.read_samples(path, 224, max_gap_seconds, True):
        if isinstance(message, Frame):
            frames.append(message)
        else:
            attributes |= message
    return frames, attributes


def find_wrong_frames(frames, offset=0, error=CLOCK_ERROR_SECONDS):
    """Return the times at which a frame is not the test picture of `offset` seconds later."""
    return [
        frame.time
        for frame in frames
        if identify_second(frame.pixels) not in {int(frame.time + offset + shift) for shift in (-error, 0, error)}
    ]
