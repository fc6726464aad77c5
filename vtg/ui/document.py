"""Builds a self-contained HTML document from one module of static/ and its data."""

import html
import json
from typing import Any

from vtg.common.text import sanitize_text
from vtg.ui import assets

MARK = '<meta name="generator" content="vtg">'


def build_document(title: str, module: str, data: Any) -> str:
    """Return an HTML document that calls `start(element, data)` in static/`module`.js."""
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
{MARK}
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{html.escape(sanitize_text(title))}</title>
<link rel="icon" href="data:,">
<body>
<main class="vtg"><noscript>This page needs JavaScript.</noscript></main>
<script type="application/json" id="data">{to_script_json(data)}</script>
<script>
const data = JSON.parse(document.getElementById("data").textContent);
{assets.build_bundle(module)}.start(document.querySelector("main"), data);
</script>
</html>
"""


def to_script_json(data: Any) -> str:
    """Serialize `data` as JSON with `<` escaped, so that no string can close the enclosing script element."""
    return json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
