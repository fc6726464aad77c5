"""Serves the study's page (ui/static/study/) and its two routes, which are stateless so that it survives a restart."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import gradio as gr
from filelock import FileLock, Timeout
from pydantic import BaseModel, Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse
from starlette.routing import Route

from vtg.errors import InputError, StorageError
from vtg.server import launch
from vtg.study.screens import MEDIA_PATH
from vtg.study.session import Session
from vtg.study.store import Response
from vtg.ui.assets import build_mount_script

MAX_IDENTITY_LENGTH = 200
LOCK_FILE = ".serving.lock"


class StepRequest(BaseModel):
    """Without `response`, it only requests the current screen."""

    identity: str = Field(min_length=1, max_length=MAX_IDENTITY_LENGTH)
    design: str | None = None
    position: int = 0
    response: Response | None = None


def serve_study(directory: Path, *, preview: bool = False) -> None:
    """Serve a built study until interrupted. A preview stores no answers."""
    if not preview:
        _check_persistent_storage(directory)
    session = Session(directory, preview=preview)
    with nullcontext() if preview else _lock_directory(directory):
        page, url = start_server(session)
        print(f"{'Previewing' if preview else 'Serving'} the study at {url} until you press Ctrl-C.", flush=True)
        page.block_thread()


def start_server(session: Session) -> tuple[gr.Blocks, str]:
    """Serve in a background thread. Return the page, whose `close` stops the server, and its URL."""

    def process_step(step: StepRequest) -> JSONResponse:
        try:
            recorded = step.response and session.submit(step.identity, step.position, step.response, step.design)
        except StorageError as error:
            logging.error("%s", error)
            return JSONResponse({"error": "Your answer could not be saved. Please try again in a moment."}, 507)
        except InputError as error:
            return JSONResponse({"error": str(error)}, 422)
        return JSONResponse(session.get_screen(step.identity) | {"recorded": recorded, "preview": session.is_preview})

    async def post_step(request: Request) -> JSONResponse:
        try:
            return await run_in_threadpool(process_step, StepRequest.model_validate_json(await request.body()))
        except ValidationError:
            return JSONResponse({"error": "The request is invalid. Check the link, and reload."}, 422)

    def get_media(request: Request) -> FileResponse:
        if not (path := session.media_files.get(request.path_params["name"])):
            raise HTTPException(404)
        return FileResponse(path)

    with launch.create_blocks(session.design.protocol.title) as page:
        gr.HTML(html_template="<div></div>", js_on_load=build_mount_script("study/study"), apply_default_css=False)
    routes = [Route("/vtg/study/step", post_step, methods=["POST"]), Route(f"/{MEDIA_PATH}/{{name}}", get_media)]
    return page, launch.launch(page, routes, block=False, quiet=True)


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Exclude a second server, which would assign the same participant numbers."""
    lock = FileLock(directory / LOCK_FILE, fallback_to_soft=False)  # a soft lock would outlive a crash
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise StorageError(
            "this study is being served already. Use that server, which reloads your edits, or stop it first"
        ) from None
    except OSError as error:
        logging.warning("The study's directory cannot be locked (%s). Run only one server on it.", error.strerror)
    try:
        yield
    finally:
        lock.release()


def _check_persistent_storage(directory: Path) -> None:
    """On a Space, refuse the ephemeral file systems: those of the code, the home directory and temporary files."""
    if not os.environ.get("SPACE_ID"):
        return
    directory = directory.resolve()
    mount = next(parent for parent in (directory, *directory.parents) if parent.is_mount())
    if any(path.is_relative_to(mount) for path in (Path(__file__), Path.home(), Path(tempfile.gettempdir()))):
        raise StorageError(
            "a restart of this Space would delete the study's answers. Put the study in a private Storage Bucket, "
            "mount it with `hf spaces volumes set USER/SPACE -v hf://buckets/USER/BUCKET:/data`, "
            "and set VTG_STUDY to /data"
        )
