"""Bundles the scripts and style sheets in static/ into text that a page holds inline, so that it needs no route."""

import json
import re
from dataclasses import asdict
from functools import cache
from pathlib import Path

from vtg.export.theme import DARK, LIGHT, Theme

STATIC = Path(__file__).parent / "static"
JS_IMPORT = re.compile(r'^import (?:\* as (\w+)|(\{[^}]*\})) from "(.+)";$', re.MULTILINE)
JS_EXPORT = re.compile(r"^export (?=(?:async )?(?:const|class|function) (\w+))", re.MULTILINE)
CSS_IMPORT = re.compile(r'^@import "(.+)";$', re.MULTILINE)


@cache  # Gradio constructs a new component for each update, even an empty one
def build_bundle(name: str) -> str:
    """Return a JavaScript expression that adds static/`name`.css to the page, once, and evaluates to the exports of
    static/`name`.js."""
    modules: dict[Path, str] = {}
    entry = _add_module(STATIC / f"{name}.js", modules)
    colors = f".vtg {{ {_format_css_variables(LIGHT)} }} .dark .vtg {{ {_format_css_variables(DARK)} }}"
    style = json.dumps(colors + _read_style_sheet(STATIC / f"{name}.css"))
    return f"""(() => {{
        const id = "vtg-style-{name}", modules = {{}};
        const style = Object.assign(document.createElement("style"), {{ id, textContent: {style} }});
        if (!document.getElementById(id)) document.head.append(style);
        {"".join(modules.values())}
        return {entry};
    }})()"""


def build_mount_script(name: str) -> str:
    """Return a `js_on_load` for `gr.HTML` that passes Gradio's objects to `mount` in static/`name`.js."""
    return f"{build_bundle(name)}.mount({{ element, props, watch, trigger, server }});"


def _add_module(path: Path, modules: dict[Path, str]) -> str:
    """Add the code of `path` to `modules`, after that of its imports. Return the expression for its exports."""

    def replace_import(line: re.Match[str]) -> str:
        return f"const {line[1] or line[2].replace(' as ', ': ')} = {_add_module(path.parent / line[3], modules)};"

    path = path.resolve()
    exports = f'modules["{path.parent.name}/{path.name}"]'
    if path not in modules:
        code = JS_IMPORT.sub(replace_import, path.read_text(encoding="utf-8"))
        names = ", ".join(JS_EXPORT.findall(code))
        modules[path] = (
            f'{exports} = (() => {{ "use strict";\n{JS_EXPORT.sub("", code)}\nreturn {{ {names} }}; }})();\n'
        )
    return exports


def _read_style_sheet(path: Path) -> str:
    return CSS_IMPORT.sub(lambda line: _read_style_sheet(path.parent / line[1]), path.read_text(encoding="utf-8"))


def _format_css_variables(theme: Theme) -> str:
    """Return a CSS custom property for each field of `theme`, so that the page and the exports share their colours."""
    values = {name: value if isinstance(value, str) else ", ".join(value) for name, value in asdict(theme).items()}
    return " ".join(f"--{name.replace('_', '-')}: {value};" for name, value in values.items())
