"""The launch options that the app and the user studies share."""

from collections.abc import Sequence
from typing import Any

import gradio as gr
from starlette.middleware import Middleware
from starlette.routing import Route
from starlette.types import Lifespan

from vtg.server.guard import Guard
from vtg.ui.assets import STATIC

THEME = gr.themes.Base(
    primary_hue="indigo",
    neutral_hue="slate",
    font=[gr.themes.LocalFont("IBM Plex Sans", weights=(400, 700)), "system-ui", "sans-serif"],
    font_mono=["ui-monospace", "monospace"],
)
LAUNCH_OPTIONS: dict[str, Any] = {
    "favicon_path": STATIC / "icon.svg",
    "num_workers": 0,  # they would serve files and take uploads past the guard
    "state_session_capacity": 200,  # Gradio holds the last values of each session, in memory
}


def create_blocks(title: str) -> gr.Blocks:
    return gr.Blocks(title=title, analytics_enabled=False, fill_width=True)


def build_safe_options(routes: Sequence[Route], lifespan: Lifespan | None = None) -> dict[str, Any]:
    """Return options for `launch` and `gr.mount_gradio_app` under which only `routes` receive or serve files."""
    return {
        "app_kwargs": {"routes": list(routes), "middleware": [Middleware(Guard, routes=routes)], "lifespan": lifespan},
        "css": "#huggingface-space-header { display: none !important; }",  # it covers the controls, and names the Space
        "enable_monitoring": False,
        "footer_links": [],
        "mcp_server": False,
        "pwa": False,
        "run_history": False,
        "show_error": False,
        "ssr_mode": False,
        "theme": THEME,
    }


def launch(demo: gr.Blocks, routes: Sequence[Route] = (), block: bool = True, **options: Any) -> str:
    """Serve `demo` on loopback, unless Gradio's variables or `options` say otherwise. Returns its URL."""
    return demo.launch(prevent_thread_lock=not block, **build_safe_options(routes) | LAUNCH_OPTIONS | options)[1]
