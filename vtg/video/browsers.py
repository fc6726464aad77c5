"""The containers and codecs that every current browser plays."""

from vtg.video.source import Source

PIXEL_FORMATS = ("yuv420p", "yuvj420p")
MP4_AUDIO_CODECS = ("aac", "mp3")
WEBM_VIDEO_CODECS = ("vp8", "vp9")
WEBM_AUDIO_CODECS = ("opus", "vorbis")
CLOCK_ERROR_SECONDS = 0.05


def is_browser_playable(source: Source) -> bool:
    audio_codec = source.audio and source.audio.codec_context.codec.canonical_name
    if abs(source.origin) > CLOCK_ERROR_SECONDS or source.decoder.pix_fmt not in PIXEL_FORMATS:
        return False
    if source.format == "mov":
        return source.codec == "h264" and audio_codec in (None, *MP4_AUDIO_CODECS)
    return b"webm" in source.head and source.codec in WEBM_VIDEO_CODECS and audio_codec in (None, *WEBM_AUDIO_CODECS)
