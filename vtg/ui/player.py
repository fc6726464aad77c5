"""The player as a Gradio component."""

import hashlib
import json
import secrets
from collections import OrderedDict
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.data_classes import GradioModel
from starlette.requests import Request

from vtg.errors import InputError
from vtg.result import Result
from vtg.ui import assets
from vtg.ui.scene import Scene, build_scene, pack_maps, read_filmstrip
from vtg.video import probe, write_playable_copy

MAX_CALLBACKS = 2000

_callbacks: OrderedDict[str, Callable[[Any], Any]] = OrderedDict()  # least recently used first
_KEY_SALT = secrets.token_hex(16)  # a video's key names its directory in Gradio's cache, so it must not be guessable

# Gradio passes Starlette's request to server functions, where `spaces` 0.52 expects a `gr.Request` that wraps one.
Request.request = property(lambda request: request)  # type: ignore[attr-defined]


class PlayerData(GradioModel):
    scene: str  # JSON text, because Gradio would traverse every score of an object several times
    video: gr.FileData | None = None
    result: dict[str, Any] | None = None


_SCHEMA = PlayerData.model_json_schema()  # slow to build, and Gradio requests it six times per update


class GroundingPlayer(gr.HTML):
    """Plays a video with a result's verdict, segments and word rows. It loads no model.

    The value is `(video path, result)`, where the result is a `vtg.Result` or a dict that `Result.from_dict` accepts.
    An optional third item locates the words: a function from seconds to `{word: 2-D array in [0, 1]}`.

    The `select` event gives the rank of a clicked segment as `index`, and its times and score as `value`.
    The `edit` event gives the user's correction as `label`, a record of a label file.
    """

    data_model = PlayerData

    def __init__(self, value: Any = None, **options: Any) -> None:
        fixed_options: dict[str, Any] = {
            "html_template": "<div></div>",  # constant, because Gradio stops the video when it patches a template
            "js_on_load": assets.build_mount_script("player/component"),
            "apply_default_css": False,
            "server_functions": [run_callback],
        }
        super().__init__(value, **options | fixed_options)

    def postprocess(self, value: tuple | Scene | None) -> PlayerData | None:  # type: ignore[override]
        if value is None:
            return None
        if isinstance(value, dict):
            return PlayerData(scene=json.dumps(value))
        video, result, *optional = value
        get_maps = optional[0] if optional else None
        try:
            result = Result.from_dict(result) if isinstance(result, Mapping) else result
            path = Path(video).absolute()
            video_fields = _read_video_fields(path, path.stat().st_mtime_ns if path.exists() else 0)
            copy_path = Path(self.GRADIO_CACHE) / video_fields["key"] / "playable.mp4"
            playable_path = copy_path if copy_path.exists() else write_playable_copy(path, copy_path)
        except InputError as error:
            raise gr.Error(str(error), print_exception=False) from None
        scene = (build_scene(result) | {"editable": True} if result else {}) | video_fields
        if get_maps:
            scene["maps"] = register_callback(lambda seconds: pack_maps(get_maps(float(seconds))))
        file = gr.FileData(path=str(playable_path))
        return PlayerData(scene=json.dumps(scene), video=file, result=result.to_dict() if result else None)

    def preprocess(self, payload: PlayerData | None) -> tuple[str, Result | None] | None:  # type: ignore[override]
        if not (payload and payload.video):
            return None
        return payload.video.path, Result.from_dict(payload.result) if payload.result else None

    def api_info(self) -> dict[str, Any]:
        return deepcopy(_SCHEMA)


# Gradio writes a stub beside each subclass of a component, which type checkers would read instead of this file.
with suppress(OSError):
    Path(__file__).with_suffix(".pyi").unlink()


def register_callback(function: Callable[[Any], Any], key: str | None = None) -> str:
    """Let a player call `function`, for data that is too large or too slow to send with every scene.

    Args:
        function: Takes one JSON value from the browser, and returns a JSON value.
        key: An unguessable key; by default a random one. The player caches the replies by this key.

    Returns:
        The key, to put in the scene. Only the `MAX_CALLBACKS` most recently used keys stay valid.
    """
    key = key or secrets.token_hex(16)
    _callbacks.pop(key, None)
    _callbacks[key] = function
    while len(_callbacks) > MAX_CALLBACKS:
        _callbacks.popitem(last=False)
    return key


def run_callback(request: list) -> Any:
    """Call a registered function. `request` is `[key, argument]`. Return None if the key or its video has expired."""
    key, argument = request
    with suppress(KeyError, InputError):
        _callbacks.move_to_end(key)
        return _callbacks[key](argument)


@lru_cache(16)
def _read_video_fields(path: Path, modified_ns: int) -> Scene:
    """Return the fields of a scene that depend on the video alone."""
    duration = probe(path).duration
    key = hashlib.sha256(repr((_KEY_SALT, path, modified_ns)).encode()).hexdigest()
    return {"key": key, "name": path.name, "duration": duration, "frames": read_filmstrip(path, duration)}
