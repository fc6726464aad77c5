"""Blocks that are safe to serve to strangers: guarded routes, private uploads, and cleanup at shutdown."""

import asyncio
import ipaddress
import math
import mimetypes
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

import gradio as gr
from gradio.route_utils import upload_fn
from python_multipart.exceptions import FormParserError
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import Message

from vtg import limits
from vtg.errors import InputError
from vtg.server import launch
from vtg.server.jobs import sanitize_error
from vtg.server.service import VideoService
from vtg.server.store import Store, StoredVideo

FORM_OVERHEAD_BYTES = 4096
PRIVATE_NETWORKS = "127.0.0.0/8,10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,100.64.0.0/10,::1,fc00::/7"
UNGUARDED_MESSAGE = (
    "Without its hosting options the app would fetch any URL and accept uploads of any size. Call demo.launch(), or "
    'mount it with gr.mount_gradio_app(site, demo, "/path", **demo.hosting()).'
)


class App(gr.Blocks):
    """Blocks that refuse to be served without the options of `hosting`, which `launch` adds by itself."""

    def __init__(self, title: str, service: VideoService) -> None:
        self.service, self._is_guarded = service, False
        super().__init__(title=title, analytics_enabled=False, fill_width=True)

    def hosting(self) -> dict[str, Any]:
        """Return the options for `gr.mount_gradio_app`."""
        self._is_guarded = True
        with suppress(OSError):  # the first upload reports the cause
            self.service.store.get_directory()
        # Gradio's own two routes share an upload among all who send the same file, and serve any cached file.
        routes = [
            Route("/gradio_api/upload", _receive_upload, methods=["POST"]),
            Route("/gradio_api/file={video}/{name}", _serve_file),
        ]
        options = launch.build_safe_options(routes, _clean_up_at_shutdown)
        return options | {"footer_links": ["api"], "mcp_server": None, "max_file_size": limits.MAX_UPLOAD_BYTES}

    def launch(self, **options: Any) -> Any:  # type: ignore[override]
        if os.environ.get("SPACE_ID"):  # so that uvicorn takes a visitor's address from the proxy's header
            os.environ.setdefault("FORWARDED_ALLOW_IPS", PRIVATE_NETWORKS)
        return super().launch(**self.hosting() | launch.LAUNCH_OPTIONS | options)

    def validate_queue_settings(self) -> None:
        """Gradio calls this in both `launch` and `mount_gradio_app`, before it creates any route."""
        if not self._is_guarded:
            raise InputError(UNGUARDED_MESSAGE)
        super().validate_queue_settings()

    def render(self) -> NoReturn:
        """Refuse to become part of other Blocks, which would be served without the hosting options."""
        raise InputError(UNGUARDED_MESSAGE)

    def block_thread(self) -> None:
        """Gradio calls this once the server listens, which loading the model first would have delayed."""
        if not self.dev_mode:  # `gradio app.py` cannot reload while another thread imports
            self.service.models.load_in_background()
        super().block_thread()

    async def preprocess_data(self, block_fn: Any, inputs: list, *args: Any, **options: Any) -> Any:  # type: ignore[override]
        """Fill in an endpoint's defaults for plain HTTP callers. Gradio does so only in its own clients."""
        inputs = inputs + [block.value for block in block_fn.inputs[len(inputs) :]]
        return await super().preprocess_data(block_fn, inputs, *args, **options)


def get_client_address(request: Any) -> str:
    """Return the caller's IPv4 address, or its IPv6 /64 network, since one client controls a whole one."""
    host = request.client.host if request and request.client else ""
    if ":" not in host or "." in host:
        return host
    return str(ipaddress.ip_network(f"{host}/64", strict=False))


def format_size_error() -> str:
    return f"The file is larger than the limit of {limits.MAX_UPLOAD_BYTES / 1e9:.3g} GB. Trim or compress it."


async def _receive_upload(request: Request) -> Response:
    """Stream a form's one file to its own directory. Responds `[id]`, where Gradio's clients expect `[path]`."""
    store, video = request.app.get_blocks().service.store, None
    declared_bytes = int(request.headers.get("content-length", 0))
    try:
        if declared_bytes > limits.MAX_UPLOAD_BYTES + FORM_OVERHEAD_BYTES:
            raise OverflowError
        video = store.add_video(get_client_address(request), expected_bytes=declared_bytes)
        with store.hold_video(video):
            # Gradio's parser, unlike Starlette's, writes straight to the given directory.
            [path], *_ = await upload_fn(_meter_request(request, store, video), str(video.directory), math.inf, None)
        video.path = Path(path)
        return JSONResponse([video.id])
    except OverflowError:
        response = PlainTextResponse(format_size_error(), 413)
    except TimeoutError:
        response = PlainTextResponse(f"The upload stalled for {limits.MAX_STALL_SECONDS} s. Send it again.", 408)
    except (InputError, OSError) as error:
        response = PlainTextResponse(str(sanitize_error(error)), 507)
    except (ValueError, TypeError, HTTPException, MultiPartException, FormParserError, ClientDisconnect):
        response = PlainTextResponse("Send one file, as multipart/form-data.", 400)
    if video:
        store.delete_video(video)
    return response


def _meter_request(request: Request, store: Store, video: StoredVideo) -> Request:
    """Return `request` with a body that reserves space in `store` as it arrives."""

    async def receive() -> Message:
        message = await asyncio.wait_for(request.receive(), limits.MAX_STALL_SECONDS)
        store.reserve_bytes(store.get_video(video.id), len(message.get("body", b"")))
        if video.size > limits.MAX_UPLOAD_BYTES + FORM_OVERHEAD_BYTES:
            raise OverflowError
        return message

    return Request(request.scope, receive)


def _serve_file(request: Request) -> Response:
    """Serve a published file, with a media type that a browser never renders as a page."""
    try:
        video = request.app.get_blocks().service.store.get_video(request.path_params["video"])
        path = video.served_files[request.path_params["name"]]
    except (InputError, KeyError):
        return Response(status_code=404)
    media_type = mimetypes.guess_type(path)[0] or ""
    return FileResponse(path, media_type=media_type if media_type.startswith("video/") else "application/octet-stream")


@asynccontextmanager
async def _clean_up_at_shutdown(app: Any) -> AsyncIterator[None]:
    try:
        yield
    finally:
        await asyncio.to_thread(app.get_blocks().service.store.shut_down)
