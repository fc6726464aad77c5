"""The browser's frame, the playhead and the overlay agree with the decoder's times, whatever a file's timestamps."""

import io
from base64 import b64encode

import numpy as np
import pytest
from PIL import Image

from tests.player.driver import make_result
from tests.videos import SECONDS, identify_second, make_video
from vtg.video import open_video, write_playable_copy

MARGIN_SECONDS = 0.2
CAPTURE_FRAME = """video => {
    const canvas = document.createElement("canvas");
    [canvas.width, canvas.height] = [video.videoWidth, video.videoHeight];
    canvas.getContext("2d").drawImage(video, 0, 0);
    return [...Uint8Array.from(atob(canvas.toDataURL().split(",")[1]), (character) => character.charCodeAt(0))];
}"""
CREATE_BLOB_URL = "base64 => URL.createObjectURL(new Blob([Uint8Array.from(atob(base64), (c) => c.charCodeAt(0))]))"
NAMES = ["vfr.mp4", "editlist.mp4", "mpegts.ts", "recorder.webm", "start5.mp4", "hevc10_hlg_rot.mov", "mpeg4.avi"]


@pytest.mark.parametrize("name", NAMES)
def test_frame_playhead_and_overlay_agree(player, tmp_path, name):
    path = make_video(f"ok_{name}", tmp_path)
    with open_video(path, 32, MARGIN_SECONDS) as video:
        frames = sorted(video, key=lambda frame: frame.time)
    scores = np.array([frame.pixels.mean((0, 1)) / 255 for frame in frames]).T.tolist()
    words = dict(zip(["red", "green", "blue"], scores, strict=True))
    playable_bytes = write_playable_copy(path, tmp_path / "copy.mp4").read_bytes()
    url = player.page.evaluate(CREATE_BLOB_URL, b64encode(playable_bytes).decode())  # a file would taint the canvas
    player.show_result(make_result(words=words, times=[frame.time for frame in frames]), url=url)
    for time in [cut + offset for cut in (4, 8) for offset in (-MARGIN_SECONDS, MARGIN_SECONDS)]:
        player.seek_to(time)
        image = Image.open(io.BytesIO(bytes(player.find("video").evaluate(CAPTURE_FRAME)))).convert("RGB")
        assert identify_second(np.asarray(image)) == int(time)
        line, track = player.find(".playhead").bounding_box(), player.playhead.bounding_box()
        assert (line["x"] - track["x"]) / track["width"] * SECONDS == pytest.approx(time, abs=0.05)
        shown_scores = player.find(".vtg-overlay .word").evaluate_all(
            "all => all.map(e => +e.style.getPropertyValue('--score'))"
        )
        assert np.argmax(shown_scores) == time // 4
