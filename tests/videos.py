"""Test videos of every ordinary and broken kind, made with PyAV: `make_video("ok_hevc.mp4", tmp_path)`.

In a player they all look the same: 192 x 108 and 12 s; red, then green from 4 s, then blue from 8 s; a white square at
the top left; and a black block on the bottom edge that moves 16 pixels to the right each second.
`ok_` files give exactly that, `odd_` files a part of it, and `bad_` files must be refused.
"""

import io
import math
import os
from fractions import Fraction
from functools import cache, partial

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image

WIDTH, HEIGHT, SECONDS, RATE = 192, 108, 12, 25
EVERY_FRAME = range(SECONDS * RATE)
SPARSE = [n for n in EVERY_FRAME if n % RATE == 0 or n >= 292]
SLOWING = [n for n in EVERY_FRAME if n < 100 or n % 5 == 0 or n == 299]
SAMPLE_RATE = 48000
OPTIONS = {
    "libx264": {"preset": "veryfast", "sc_threshold": "0"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none:pools=1"},
    "libvpx": {"deadline": "realtime", "cpu-used": "8"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8"},
    "libsvtav1": {"preset": "12"},
}
os.environ.setdefault("SVT_LOG", "1")  # that encoder prints a banner otherwise


def picture(time):
    """Return the frame at `time`: the same array throughout each second, so that `encode` converts it once."""
    return _draw_second(math.floor(time))


@cache
def _draw_second(time):
    pixels = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    if time < 0:  # what an edit list hides
        return pixels + np.uint8([255, 255, 0])
    pixels[..., time // 4] = 255
    pixels[:36, :36] = 255
    pixels[92:, 16 * time : 16 * time + 16] = 0
    pixels.flags.writeable = False
    return pixels


def identify_second(pixels):
    """Return which second of the test video `pixels` shows, or None if it is rotated, stretched or discoloured."""
    height, width, _ = pixels.shape
    second = int(pixels[height * 100 // HEIGHT, (np.arange(12) * 16 + 8) * width // WIDTH].sum(1).argmin())
    ys, xs = np.array([18, 18, 60, 60]), np.array([18, 170, 18, 96])
    error = np.abs(pixels[ys * height // HEIGHT, xs * width // WIDTH].astype(int) - picture(second)[ys, xs]).max()
    return second if error < 64 and abs(width / height - WIDTH / HEIGHT) < 0.03 else None


def encode(
    path,
    codec="libx264",
    *,
    draw=picture,
    numbers=EVERY_FRAME,
    rate=RATE,
    offset=0,
    sound=None,
    sound_seconds=SECONDS,
    options=(),
    container=(),
    format=None,
    pix_fmt="yuv420p",
    turn=0,
    mirror=False,
    cover=False,
    title=None,
    **settings,
):
    """Write `draw(n / rate)` for each of `numbers`. `settings` are attributes of the encoder. Returns `path`."""
    with av.open(path, "w", format, container_options=dict(container)) as output:
        if title:
            output.metadata["title"] = title
        if cover:
            still = output.add_stream("mjpeg", width=WIDTH, height=HEIGHT, pix_fmt="yuvj420p")
            still.disposition = av.stream.Disposition.attached_pic
        if numbers:
            video = output.add_stream(codec, rate, {"g": "50", **OPTIONS.get(codec, {}), **dict(options)})
            video.cctx.height, video.cctx.width, _ = np.rot90(draw(0), -turn // 90).shape
            video.cctx.pix_fmt, video.cctx.thread_count = pix_fmt, 1
            for name, value in settings.items():
                setattr(video.cctx, name, value)
            if turn or mirror:
                video.set_display_rotation(turn, hflip=mirror)
        audio = sound and output.add_stream(sound, SAMPLE_RATE, layout="mono", bit_rate=16000)
        colors = {"dst_colorspace": "BT2020", "dst_color_range": "MPEG"} if "colorspace" in settings else {}
        packets, drawn, converter = [], None, VideoReformatter()
        for number in numbers:
            before, drawn = drawn, draw(number / rate)
            if drawn is not before:
                pixels = np.ascontiguousarray(np.rot90(drawn[:, :: -1 if mirror else 1], -turn // 90))
                frame = converter.reformat(av.VideoFrame.from_ndarray(pixels), format=pix_fmt, threads=1, **colors)
            frame.pts, frame.time_base = number + offset * rate, 1 / Fraction(rate)
            packets += video.encode(frame)
        packets += video.encode(None) if numbers else []
        if audio:
            packets += audio.encode(_make_tone(sound_seconds)) + audio.encode(None)
        if cover:
            output.mux(still.encode(av.VideoFrame.from_ndarray(picture(-1), "rgb24")) + still.encode(None))
        output.mux(sorted(packets, key=lambda packet: (packet.dts or 0) * packet.time_base))
    return path


def _make_tone(seconds):
    """220 Hz while the picture is red, 440 Hz while it is green and 660 Hz after that."""
    times = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    wave = 0.3 * np.sin(2 * np.pi * 220 * (np.minimum(times // 4, 2) + 1) * times)
    frame = av.AudioFrame.from_ndarray(wave[None].astype(np.float32), "fltp", "mono")
    frame.sample_rate, frame.pts, frame.time_base = SAMPLE_RATE, 0, Fraction(1, SAMPLE_RATE)
    return frame


BT2020_MATRIX = 9
HDR = {"pix_fmt": "yuv420p10le", "colorspace": BT2020_MATRIX, "color_primaries": 9}
BT709_TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])


def _draw_hdr_frame(curve, time):
    return _draw_hdr_second(curve, int(time))


@cache
def _draw_hdr_second(curve, time):
    """The picture with its white at 203 nits, through BT.2100's encoding curves."""
    pixels = picture(time)
    nits = 203 * np.indices((2, 2, 2)).reshape(3, -1).T @ BT709_TO_BT2020.T  # of its eight possible colours
    if curve == "pq":
        power = (nits / 10000) ** (2610 / 16384)
        signal = ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    else:
        scene = nits / 1000 * np.maximum(nits @ [0.2627, 0.678, 0.0593] / 1000, 1e-9)[:, None] ** (-1 / 6)
        bright = 0.17883277 * np.log(np.maximum(12 * scene, 1) - 0.28466892) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    return np.uint8(255 * signal + 0.5)[(pixels // 255) @ np.uint8([4, 2, 1])]


def draw_doubled_frame(time):
    return picture(time).repeat(2, 0).repeat(2, 1)


def join_streams(path, *parts):
    """One MP4 of raw H.264 parts, each given as the arguments of `encode`. Its header describes the first only."""
    raw = b"".join(encode(io.BytesIO(), format="h264", options={"bf": "0"}, **part).getvalue() for part in parts)
    with av.open(io.BytesIO(raw), format="h264", options={"probesize": "32"}) as source, av.open(path, "w") as output:
        copy = output.add_stream_from_template(source.streams.video[0])
        copy.cctx.height, copy.cctx.width, _ = parts[0].get("draw", picture)(0).shape
        for number, packet in enumerate(packet for packet in source.demux() if packet.size):
            packet.pts = packet.dts = number
            packet.duration, packet.time_base, packet.stream = 1, Fraction(1, RATE), copy
            output.mux(packet)
    return path


def _write_spliced(path):
    """Two recordings joined end to end, each with a clock from 0."""
    halves = (
        encode(io.BytesIO(), format="mpegts", numbers=range(150), draw=draw) for draw in (picture, _draw_second_half)
    )
    path.write_bytes(b"".join(half.getvalue() for half in halves))


def recording(first, last, codec="libx264", **container):
    """Return the bytes of a transport stream of the seconds from `first` to `last`."""
    arguments = {
        "numbers": range((last - first) * RATE),
        "draw": lambda time: picture(time + first),
        "options": {"bf": "0"},
    }
    return encode(io.BytesIO(), codec, format="mpegts", container=container, **arguments).getvalue()


def _write_changing_ids(path):
    """Three recordings joined, under other stream ids, another programme and another codec."""
    moved = recording(4, 8, "mpeg2video", mpegts_start_pid="512", mpegts_service_id="7", mpegts_pmt_start_pid="300")
    path.write_bytes(recording(0, 4) + moved + recording(8, 12))


def _write_animated_webp(path):
    first, *rest = (Image.fromarray(picture(second)) for second in range(SECONDS))
    first.save(path, save_all=True, append_images=rest, duration=1000, lossless=True)


def _write_still_image(path):
    Image.fromarray(picture(0)).save(path)


def _draw_second_half(time):
    return picture(time + 6)


def _make_patching_writer(change, **arguments):
    return lambda path: path.write_bytes(change(encode(path, **arguments).read_bytes()))


def _make_text_writer(text):
    return lambda path: path.write_text(text)


def _make_playlist_writer(text):
    def write_playlist(path):
        make_video("ok_mpegts.ts", path.parent)
        path.write_text(text)

    return write_playlist


FAST_START = {"sound": "aac", "container": {"movflags": "+faststart"}}
HLS = "#EXTM3U\n#EXT-X-TARGETDURATION:12\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:12,\nok_mpegts.ts\n#EXT-X-ENDLIST\n"
RECIPES = {
    "ok_h264.mp4": FAST_START,
    "ok_h264_no_audio.mp4": {},
    "ok_名前 vidéo #1 100%.mp4": {},
    "ok_rot90.mp4": {"turn": 90},
    "ok_rot180.mp4": {"turn": 180},
    "ok_rot270.mp4": {"turn": 270},
    "ok_mirrored.mp4": {"mirror": True},
    "ok_mirrored_rot90.mp4": {"mirror": True, "turn": 90},
    "ok_vfr.mp4": {"numbers": SLOWING},
    "ok_vfr_sparse.mp4": {"numbers": SPARSE, "options": {"bf": "0"}},
    "ok_vfr_sparse_bframes.mp4": {"numbers": SPARSE, "options": {"x264-params": "b-adapt=0"}},
    "ok_editlist.mp4": {"numbers": range(-75, 300), "options": {"g": "250"}},
    "ok_start5.mp4": {"offset": 5},
    "ok_fragmented.mp4": {"sound": "aac", "container": {"movflags": "frag_keyframe+empty_moov+delay_moov"}},
    "ok_open_gop.mp4": {"options": {"x264-params": "open-gop=1:b-adapt=0", "g": "26"}},
    "ok_intra_refresh.mp4": {"options": {"x264-params": "intra-refresh=1"}},
    "ok_one_key_frame.mp4": {"options": {"g": "1000"}},
    "ok_vp8.webm": {"codec": "libvpx"},
    "ok_vp9.webm": {"codec": "libvpx-vp9"},
    "ok_recorder.webm": {"codec": "libvpx", "sound": "libopus", "numbers": SLOWING, "container": {"live": "1"}},
    "ok_hevc.mp4": {"codec": "libx265"},
    "ok_hevc10_hlg_rot.mov": {
        "codec": "libx265",
        "turn": 270,
        "draw": partial(_draw_hdr_frame, "hlg"),
        "color_trc": 18,
        **HDR,
    },
    "ok_h264_10_pq.mkv": {"draw": partial(_draw_hdr_frame, "pq"), "color_trc": 16, **HDR},
    "ok_av1.mp4": {"codec": "libsvtav1"},
    "ok_anamorphic.mp4": {"draw": lambda time: picture(time)[:, ::2], "sample_aspect_ratio": Fraction(2)},
    "ok_mpegts.ts": {"sound": "aac", "container": {"max_delay": "700000"}},  # starts at 1.4 s
    "ok_spliced.ts": _write_spliced,
    "ok_ids_change.ts": _write_changing_ids,
    "ok_bare.h264": {},
    "ok_bare_10_fps.hevc": {"codec": "libx265", "rate": 10, "numbers": range(120)},
    "ok_anim.webp": _write_animated_webp,
    "ok_wrong_matrix.mp4": {"options": {"x264-params": "colormatrix=YCgCo"}},
    "ok_mpeg2.mpg": {"codec": "mpeg2video", "options": {"bf": "2", "g": "12"}},
    "ok_h264.mkv": {"sound": "libopus"},
    "ok_mpeg4.avi": {"codec": "mpeg4"},
    "ok_h264_bframes.avi": {},
    "ok_latin1_tag.avi": _make_patching_writer(
        lambda data: data.replace(b"cafe", b"caf\xe9"), codec="mpeg4", title="cafe"
    ),
    "ok_interlaced.mp4": {"options": {"flags": "+ilme+ildct"}},
    "ok_anim.gif": {"codec": "gif", "pix_fmt": "rgb8", "rate": 10, "numbers": range(120)},
    "ok_cover_art.mp4": {"cover": True, "sound": "aac"},
    "ok_res_change.mp4": lambda path: join_streams(
        path, {"numbers": range(150)}, {"numbers": range(150, 300), "draw": draw_doubled_frame}
    ),
    "odd_video_late.mp4": {"sound": "aac", "numbers": range(50, 300)},  # sound from 0 s, picture from 2 s
    "odd_one_frame.mp4": {"numbers": [0]},
    "odd_truncated_faststart.mp4": _make_patching_writer(lambda data: data[: len(data) * 6 // 10], **FAST_START),
    "bad_empty.mp4": _make_text_writer(""),
    "bad_text.mp4": _make_text_writer("This is not a video.\n"),
    "bad_audio_only.mp4": {"sound": "aac", "numbers": ()},
    "bad_audio_cover.m4a": {"sound": "aac", "numbers": (), "cover": True, "format": "mp4"},
    "bad_truncated_no_moov.mp4": _make_patching_writer(lambda data: data[: len(data) // 3]),
    **{f"bad_still.{extension}": _write_still_image for extension in ("avif", "gif", "jpg", "png", "webp")},
    "bad_hls.m3u8": _make_playlist_writer(HLS),
    "bad_hls.mp4": _make_playlist_writer(HLS),
    "bad_concat.mp4": _make_playlist_writer("ffconcat version 1.0\nfile ok_mpegts.ts\n"),
}
ORDINARY = [name for name in RECIPES if name.startswith("ok_")]


def make_video(name, directory):
    """Return the path of the test video `name` in `directory`, creating it if it does not exist."""
    path, recipe = directory / name, RECIPES[name]
    if not path.exists():
        recipe(path) if callable(recipe) else encode(path, **recipe)
    return path
