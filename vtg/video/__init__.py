"""Read frames by timestamp and write clips. FFmpeg opens files only in a worker process that can be killed."""

from vtg.video.frame import Frame, VideoInfo
from vtg.video.reader import FrameReader, decord_frames, open_video, probe, read_frames_at, stream_frames_at
from vtg.video.worker_process import start_idle_worker
from vtg.video.writer import write_clip, write_playable_copy, write_small_copy, write_stripped_copy, write_video

__all__ = [
    "Frame",
    "FrameReader",
    "VideoInfo",
    "decord_frames",
    "open_video",
    "probe",
    "read_frames_at",
    "start_idle_worker",
    "stream_frames_at",
    "write_clip",
    "write_playable_copy",
    "write_small_copy",
    "write_stripped_copy",
    "write_video",
]
