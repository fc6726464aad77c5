"""Opens a video file with a format allowlist and size limits, and gives access to its packets and decoder."""

import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Self

import av
from av.container import InputContainer
from av.stream import Disposition, Stream

from vtg import limits
from vtg.common.cores import count_cores
from vtg.errors import VideoError
from vtg.video.broadcasts import Recording, find_recordings
from vtg.video.worker_process import send_heartbeat

# Real containers and bare streams only: a playlist renamed to .mp4 would have FFmpeg read other files.
CONTAINERS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,dv,ivf,rm,nut,wtv,dhav,yuv4mpegpipe"
ANIMATIONS = "gif,apng,webp_anim"
BARE_STREAMS = ("h264", "hevc", "vvc", "m4v", "h263", "obu", "av1")
PLAYLIST_SIGNATURES = (b"#EXTM3U", b"ffconcat")
# Formats that hold a still image or, in some cases, an animation: JPEG, PNG, GIF, TIFF, BMP, WebP, AVIF and HEIC.
IMAGE_SIGNATURES = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8|II\*\0|MM\0\*|BM....\0{4}|RIFF....WEBP|....ftyp(avi[fs]|hei[cx]|m[is]f1)", re.DOTALL
)
STILL_IMAGE_MESSAGE = "is a still picture, not a video. Choose a video file."
# The colour matrices that FFmpeg's scaler knows (ITU-T H.273). Any other is, in practice, a wrong tag.
KNOWN_MATRICES = (1, 4, 5, 6, 7, 9)
BT709_MATRIX, UNSPECIFIED_MATRIX = 1, 2
HD_WIDTH, HD_HEIGHT = 1280, 720  # from this size, players assume BT.709 for untagged video
MAX_DECODER_THREADS = 16
PROBE_BYTES = 5_000_000  # FFmpeg's default
MAX_CONSECUTIVE_ERRORS = 100
PADDING = 1.1  # FFmpeg counts a frame's padding against its limit
MAX_LOG_ENTRIES = 100

Log = list[tuple[int, str, str]]  # level, component, text


class Source:
    """An open video. Concatenated recordings read as one: `video` and `audio` are the first recording's streams."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.head = _read_header(path)
        self.damaged = False
        self.log: Log = []
        self.container, self.later_recordings = self._open_container()
        try:
            self.video, self.audio = self._pick_streams(self.container)
        except VideoError:
            self.container.close()
            raise
        self.decoder = self._last_decoder = self.video.codec_context
        ratio = self.video.sample_aspect_ratio  # 0 if unset; it overrides the codec's ratio where they differ
        self.container_pixel_aspect = ratio if ratio and ratio != self.decoder.sample_aspect_ratio else None
        self._first_streams: dict[
            int, Stream
        ] = {}  # by the index of a stream in the later recording that is being read
        self.format = self.container.format.name.split(",")[0]
        self.codec = self.decoder.codec.canonical_name
        self.origin = (self.container.start_time or 0) / av.time_base  # the timestamp at which a player's clock is 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.container.close()

    @property
    def stores_times(self) -> bool:
        """Whether packets have presentation timestamps. Otherwise only their decoding order is known."""
        return self.format not in ("avi", *BARE_STREAMS)

    def read_packets(self, *streams: Stream) -> Iterator[av.Packet]:
        """Yield the packets of `streams`, or of all streams, in file order, skipping damaged ones."""
        yield from self._demux_container(self.container, *streams)
        for recording in self.later_recordings:
            with self._open_recording(recording) as container:
                video, audio = self._pick_streams(container)
                self.decoder = video.codec_context
                self.decoder.thread_count = self._last_decoder.thread_count
                pairs = [(video, self.video), (audio, self.audio)]
                selected = [(own, first) for own, first in pairs if own and first and (first in streams or not streams)]
                self._first_streams = {own.index: first for own, first in selected}
                if selected:
                    yield from self._demux_container(container, *(own for own, _ in selected))

    def get_stream_index(self, packet: av.Packet) -> int:
        """Return the index in `container.streams` of the stream that the latest `packet` belongs to or continues."""
        return self._first_streams[packet.stream_index].index if self._first_streams else packet.stream_index

    def decode_packet(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        """Return the frames that are ready. `None` flushes the decoder, which can then start at any key frame."""
        frames = [] if self._last_decoder is self.decoder else self._run_decoder(self._last_decoder, None)
        self._last_decoder = self.decoder
        return frames + self._run_decoder(self.decoder, packet)

    @contextmanager
    def capture_errors(self) -> Iterator[Log]:
        """Collect the errors that FFmpeg only logs. This disables decoder threads, which can deadlock on logging."""
        self.decoder.thread_count = 1
        av.logging.set_skip_repeated(False)
        av.logging.set_level(av.logging.ERROR)
        try:
            with av.logging.Capture() as self.log:
                yield self.log
        finally:
            av.logging.set_level(None)
        for width, height in re.findall(r"Picture size (\d+)x(\d+) exceeds", "".join(text for *_, text in self.log)):
            _check_size(self.path, int(width), int(height))

    def _open_container(self) -> tuple[InputContainer, list[Recording]]:
        container = self._open_url(f"file:{self.path}")
        if container.format.name != "mpegts":
            return container, []
        first, *later = _find_recordings_cached(self.path, get_file_version(self.path))
        if later or not container.streams.video:
            container.close()
            container = self._open_recording(first)
        return container, later

    def _open_recording(self, recording: Recording) -> InputContainer:
        url = f"subfile,,start,{recording.start},end,{recording.end},,:file:{self.path}"
        search = {"scan_all_pmts": "1", "probesize": str(recording.video_offset + PROBE_BYTES)}
        return self._open_url(url, "mpegts", protocol_whitelist="subfile,file", **search)

    def _open_url(self, url: str, format: str | None = None, **options: str) -> InputContainer:
        options = {
            "format_whitelist": ",".join([CONTAINERS, ANIMATIONS, *BARE_STREAMS]),
            "protocol_whitelist": "file",
        } | options
        try:
            return av.open(url, "r", format, _get_pixel_limit_option(), options)
        except av.FFmpegError:
            raise VideoError(f"{self.path.name} {_explain_unreadable(self.head)}") from None

    def _pick_streams(self, container: InputContainer) -> tuple[av.VideoStream, av.AudioStream | None]:
        stills = Disposition.attached_pic | Disposition.timed_thumbnails
        videos = [stream for stream in container.streams.video if not stream.disposition & stills]
        if not videos:
            holds = "has sound but no video" if container.streams.audio else "has no video in it"
            raise VideoError(f"{self.path.name} {holds}. Choose a video file.")
        if not (videos := [stream for stream in videos if stream.codec_context]):
            raise VideoError(f"{self.path.name} uses a codec that vtg cannot decode. Convert it to H.264 MP4.")
        video = max(videos, key=lambda stream: (stream.frames != 1, _is_default(stream)))  # AVIF has a poster too
        decoder = video.codec_context
        _check_size(self.path, decoder.width, decoder.height)
        if container.format.name == "webp_anim":  # FFmpeg reports an oversized canvas as 0 by 0
            _check_size(self.path, *(int.from_bytes(self.head[start : start + 3], "little") + 1 for start in (24, 27)))
        decoder.options, decoder.thread_type = {**_get_pixel_limit_option()}, "AUTO"
        decoder.thread_count = min(count_cores() + 1, MAX_DECODER_THREADS)  # FFmpeg's default ignores a CPU quota
        audios = [stream for stream in container.streams.audio if stream.codec_context]
        return video, max(audios, key=_is_default, default=None)

    def _demux_container(self, container: InputContainer, *streams: Stream) -> Iterator[av.Packet]:
        errors = 0
        while errors < MAX_CONSECUTIVE_ERRORS:
            try:
                for packet in container.demux(*streams):
                    send_heartbeat()
                    del self.log[MAX_LOG_ENTRIES:]
                    if packet.size:
                        errors = 0
                        yield packet
                return
            except av.FFmpegError:
                self.damaged = True
                errors += 1

    def _run_decoder(self, decoder: av.VideoCodecContext, packet: av.Packet | None) -> list[av.VideoFrame]:
        frames = []
        try:
            frames = decoder.decode(packet)
        except av.FFmpegError:
            self.damaged = True
            _check_size(self.path, decoder.width, decoder.height)
        if packet is None:
            decoder.flush_buffers()
        for frame in frames:
            _check_size(self.path, frame.width, frame.height)
            self.damaged |= frame.is_corrupt
            if frame.colorspace not in KNOWN_MATRICES:
                is_hd = frame.width >= HD_WIDTH or frame.height >= HD_HEIGHT
                frame.colorspace = BT709_MATRIX if is_hd else UNSPECIFIED_MATRIX
        return frames


# A job opens its file several times. This reads all of it, so it is done once for each version of a file.
@lru_cache(1)
def _find_recordings_cached(path: Path, _version: object) -> list[Recording]:
    return find_recordings(path)


def get_file_version(path: Path) -> object:
    """Return a value that changes whenever the file does. Raises `VideoError` if it is unreadable or too large."""
    head, status = _read_header(path), path.stat()
    return head, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _is_default(stream: Stream) -> bool:
    return bool(stream.disposition & Disposition.default)


def _get_pixel_limit_option() -> dict[str, str]:
    return {"max_pixels": str(min(round(limits.MAX_PICTURE_PIXELS * PADDING) + 2**16, 2**31 - 1))}


def _check_size(path: Path, width: int, height: int) -> None:
    if width * height > limits.MAX_PICTURE_PIXELS:
        raise VideoError(
            f"{path.name} has frames of {width} × {height}; the limit is "
            f"{limits.MAX_PICTURE_PIXELS:,} pixels. Scale it down, or raise VTG_MAX_PIXELS."
        )


def _read_header(path: Path) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise VideoError(f"{path.name} is {'a directory' if path.is_dir() else 'not a file'}. Choose a video file.")
        if not status.st_size:
            raise VideoError(f"{path.name} is empty. Copy or download it again.")
        if status.st_size > limits.MAX_UPLOAD_BYTES:
            raise VideoError(
                f"{path.name} is {status.st_size / 1e9:.3g} GB; the limit is {limits.MAX_UPLOAD_BYTES / 1e9:.3g} GB. "
                "Trim or compress it, or raise VTG_MAX_UPLOAD."
            )
        with path.open("rb") as file:
            return file.read(64)
    except FileNotFoundError:
        raise VideoError(f"{path.name} does not exist. Check its name and directory.") from None
    except OSError as error:
        raise VideoError(f"{path.name} cannot be opened: {error.strerror}. Check the file.") from None


def _explain_unreadable(head: bytes) -> str:
    if head.startswith(PLAYLIST_SIGNATURES):
        return "is a playlist, not a video. Choose the video file itself."
    if IMAGE_SIGNATURES.match(head):
        return STILL_IMAGE_MESSAGE
    if head[4:8] == b"ftyp":
        return "is cut short or damaged: its index (the moov atom) cannot be read. Copy or export it again."
    return "is not a video in a format that vtg reads. Choose an MP4, MOV, WebM, MKV or AVI file."
