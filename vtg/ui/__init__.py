"""The player and the web app. Gradio is slow to import, so these two names are imported lazily."""

import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["GroundingPlayer", "build_app"]

if TYPE_CHECKING:
    from vtg.ui.app import build_app
    from vtg.ui.player import GroundingPlayer
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(name)
        return getattr(import_module("vtg.ui.app" if name == "build_app" else "vtg.ui.player"), name)


def import_gradio() -> None:
    """Import Gradio without `mcp` unless its server is enabled: that import adds 50% to the startup time."""
    if "mcp" not in sys.modules and os.environ.get("GRADIO_MCP_SERVER", "").lower() != "true":
        sys.modules["mcp"] = None  # type: ignore[assignment]
        import_module("gradio")
        del sys.modules["mcp"]
