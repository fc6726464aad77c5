"""Fakes of the online services that a study uses: Prolific and a Storage Bucket."""

import shutil
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from types import SimpleNamespace
from unittest.mock import create_autospec

from huggingface_hub import BucketFile, HfApi


@contextmanager
def serve_http(respond):
    """A local web server. `respond(request)` returns the status, the headers and the body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = respond(self)
            self.send_response(status)
            for name, value in (headers | {"content-length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Prolific:
    """Redirects to the study's link with the participant's id filled in, and records completion codes."""

    link = None

    def __init__(self):
        self.submissions = []

    def __call__(self, request):
        if request.path.startswith("/submissions/complete?cc="):
            self.submissions.append(request.path.partition("=")[2])
            return 200, {"content-type": "text/html"}, b"<h1>Submitted</h1>"
        link = self.link.replace("{{%PROLIFIC_PID%}}", request.path.strip("/"))
        return 302, {"location": f"{link}&STUDY_ID=66aa&SESSION_ID=0bc1"}, b""


def make_fake_hub(mount):
    """Return an autospecced Hub client with one bucket, stored in the directory `mount`."""
    api = create_autospec(HfApi, instance=True)

    def list_files(*_, **__):
        paths = [path for path in mount.rglob("*") if path.is_file()]
        return [
            BucketFile(type="file", path=path.relative_to(mount).as_posix(), size=path.stat().st_size, xetHash="")
            for path in paths
        ]

    def apply_batch(_, add=(), delete=()):
        for source, name in add:
            (mount / name).parent.mkdir(parents=True, exist_ok=True)
            (mount / name).write_bytes(source if isinstance(source, bytes) else Path(source).read_bytes())
        for name in delete:
            (mount / name).unlink()

    api.create_bucket.side_effect = lambda *_, **__: mount.mkdir(exist_ok=True)
    api.bucket_info.return_value = SimpleNamespace(private=True)
    api.list_bucket_tree.side_effect = list_files
    api.batch_bucket_files.side_effect = apply_batch
    api.download_bucket_files.side_effect = lambda _, pairs: [shutil.copy(mount / f.path, to) for f, to in pairs]
    return api
