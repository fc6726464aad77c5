"""Middleware that closes the unsafe parts of Gradio, which has no options for that."""

import json
import re
from collections.abc import Sequence
from typing import Any

from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.routing import Match, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_MESSAGE_BYTES = 2**20

# Left out: Gradio's routes that take uploads, serve any cached file, relay a URL, run ffmpeg or show others' runs.
OPEN_PATHS = re.compile(
    r"/(|config/?|theme\.css|favicon\.ico|robots\.txt|(assets|static|svelte)/.+|gradio_api/("
    r"(info|app_id|reset|component_server)/?|openapi\.json|startup-events|cancel|dev/reload|mcp(/.*)?"
    r"|(queue|call|run|heartbeat)/.+))",
    re.DOTALL,
)


class Guard:
    """Allows only `routes` and `OPEN_PATHS`, limits the size of messages, and strips their file references."""

    def __init__(self, app: ASGIApp, routes: Sequence[Route]) -> None:
        self.app, self.routes = app, routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        path = scope["path"].removeprefix(scope.get("root_path", "")) or "/"
        if not OPEN_PATHS.fullmatch(path) and all(route.matches(scope)[0] != Match.FULL for route in self.routes):
            return await PlainTextResponse("This route is closed.", 403)(scope, receive, send)
        if scope["method"] != "POST" or path == "/gradio_api/upload":
            return await self.app(scope, receive, send)

        body = b""
        async for chunk in Request(scope, receive).stream():
            body += chunk
            if len(body) > MAX_MESSAGE_BYTES:
                message = f"The message is larger than {MAX_MESSAGE_BYTES} bytes. Send a video as an upload."
                return await PlainTextResponse(message, 413)(scope, receive, send)
        try:
            body = json.dumps(json.loads(body or b"{}", object_hook=_strip_file_reference)).encode()
        except (ValueError, RecursionError):
            return await PlainTextResponse("The message is not JSON.", 400)(scope, receive, send)
        pending: list[Message] = [{"type": "http.request", "body": body}]

        async def replay_body() -> Message:
            return pending.pop() if pending else await receive()

        await self.app(scope, replay_body, send)


def _strip_file_reference(item: dict[str, Any]) -> dict[str, Any]:
    """Gradio downloads or copies the `path` of any object with a `meta`. Without one, `path` is plain text."""
    if str(item.get("video")).startswith("data:"):  # which Gradio's MCP server would save to its cache permanently
        item["video"] = "refused"
    return {key: value for key, value in item.items() if key != "meta"}
