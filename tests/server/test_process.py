"""`gradio app.py` as a process: it reloads, and when it is ended it leaves nothing behind."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest
from gradio_client import Client, handle_file

from tests.server.helpers import LION, TIMEOUT_SECONDS, TOWER, wait_until
from vtg.video.example import example_video

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it has no such signals")

ROOT = Path(__file__).parents[2]
WRITE_CLIP_SCRIPT = """
import sys
from vtg import cli, video
with cli.handle_exits():
    video.write_clip(sys.argv[1], 0, 28, sys.argv[2])
"""


def test_gradio_reloads_the_app_and_sigterm_deletes_the_visitors_files(tmp_path, process_cache, slides):
    def has_reloaded():
        # Gradio may not be watching yet, or may have failed on a thread's import. A second reload would lose files.
        if (output := log.read_text()).count("Changes detected") == output.count("Reloading app failed"):
            return app.touch()
        return httpx.get(f"{url}/config", timeout=TIMEOUT_SECONDS).json()["title"] == "Reloaded"

    cache, log, app = process_cache, tmp_path / "log", Path(shutil.copy(ROOT / "app.py", tmp_path))
    variables = os.environ | {"VTG_CACHE": str(cache), "PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": "1"}
    command = [shutil.which("gradio", path=Path(sys.executable).parent), "app.py"]
    with log.open("w") as out, psutil.Popen(command, cwd=tmp_path, env=variables, stdout=out) as gradio:
        try:
            url = wait_until(lambda: re.search(r"URL:\s+(\S+)\n", log.read_text()), 2 * TIMEOUT_SECONDS)[1]
            app.write_text(app.read_text().replace("load_app()", "load_app()\n    demo.title = 'Reloaded'"))
            wait_until(has_reloaded)
            client = Client(url, verbose=False, analytics_enabled=False)
            assert client.predict(handle_file(slides((LION, 2), (TOWER, 2))), LION.query, api_name="/ground")["found"]
            client.close()
            assert list(cache.glob("uploads/**/*.mp4")) and list(cache.glob("uploads/**/*.npz"))
        finally:
            gradio.children()[0].terminate()
    assert list(cache.glob("uploads/*")) == []


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_a_command_that_is_terminated_leaves_no_temporary_file(tmp_path, signal_number):
    command = [sys.executable, "-c", WRITE_CLIP_SCRIPT, example_video(), tmp_path / "clip.mp4"]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: any(tmp_path.iterdir()))
        process.send_signal(signal_number)
    assert [path.name for path in tmp_path.iterdir()] in ([], ["clip.mp4"])
