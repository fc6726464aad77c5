"""Blocks inside another web app."""

import socket
import threading
from contextlib import contextmanager

import gradio as gr
import uvicorn
from fastapi import FastAPI

from tests.server.helpers import wait_until


@contextmanager
def mount_app(demo, path, **options):
    host = gr.mount_gradio_app(FastAPI(), demo, path, **options)
    server = uvicorn.Server(uvicorn.Config(host, log_level="error", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=server.run, args=[[listener]], daemon=True)).start()
        wait_until(lambda: server.started)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}{path}/"
        finally:
            server.should_exit = True
            thread.join()
