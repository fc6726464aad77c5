"""`vtg app DIRECTORY`: searches local videos with no upload. The page is in static/directory/.

The page polls a job for each search, opened video, playback copy and download. A job expires when the page stops
polling it, and the only files served are the outputs of jobs.
"""

import os
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, update_wrapper
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import gradio as gr
from pydantic import BaseModel, ConfigDict, NonNegativeFloat
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse
from starlette.routing import Route

from vtg import export
from vtg.errors import InputError
from vtg.grounder import Grounder, SearchStep
from vtg.result import Segment
from vtg.search import DEFAULT_TOP_K, VideoCollection, search_steps
from vtg.server import launch
from vtg.server.jobs import LEASE_SECONDS, Job
from vtg.ui import panels, scene
from vtg.ui.assets import STATIC, build_mount_script
from vtg.video import write_clip, write_playable_copy

MAX_JOBS = 24  # the least recently used job is deleted with its output
POLL_SECONDS = 0.25
PUBLISH_INTERVAL_SECONDS = 2  # between the provisional answers of an opened video
MAX_FILMSTRIP_FRAMES = 400
FILE_PATH = "vtg/directory/files"
PUBLIC_HOSTING_VARIABLES = ("GRADIO_SERVER_NAME", "GRADIO_ROOT_PATH", "GRADIO_SHARE")
CLIP_DOWNLOAD = {"kind": "clip", "text": "Clip", "hint": "The chosen segment as an MP4, with its sound"}


class JobRequest(BaseModel):
    """Names a job, and describes it in full so that it can be started again. Videos are named by relative path."""

    model_config = ConfigDict(allow_inf_nan=False)

    id: str
    kind: Literal["search", "open", "playback", "clip", "reel", "edl", "xml"]
    version: int = 0  # of the last value that the page received
    query: str = ""
    video: str = ""
    clips: list[tuple[str, NonNegativeFloat, NonNegativeFloat]] = []  # video, start, end


@dataclass(frozen=True)
class JobValue:
    data: dict[str, Any]  # all that the page receives
    step: SearchStep | None = None
    path: Path | None = None  # the file that `data["url"]` serves
    directory: TemporaryDirectory | None = None  # of `path`; deleted when this value is garbage-collected


class DirectoryCollection(VideoCollection):
    """The videos under `root`, without the symbolic links that lead out of it."""

    def __init__(self, grounder: Grounder, root: Path) -> None:
        self.root = root.expanduser().resolve()
        self.external_paths: list[Path] = []
        super().__init__(grounder, self.root)

    def list_paths(self) -> list[Path]:
        paths = super().list_paths()
        self.external_paths = [path for path in paths if not path.resolve().is_relative_to(self.root)]
        return [path for path in paths if path not in self.external_paths]

    def get_name(self, path: Path) -> str:
        return os.fsencode(path.relative_to(self.root).as_posix()).decode(errors="replace")

    def find_video(self, name: str) -> Path:
        """Return the video called `name`. A name is never joined to a path, so it cannot select any other file."""
        if not (path := next((path for path in self.list_paths() if self.get_name(path) == name), None)):
            raise InputError(f"{name} is not a video in {self.root.name}. Search again.")
        return path


class DirectoryApp:
    def __init__(self, grounder: Grounder, directory: Path) -> None:
        self.grounder, self.collection = grounder, DirectoryCollection(grounder, directory)
        self._jobs: dict[str, Job[JobValue]] = {}  # least recently used first
        self._lock = threading.Lock()
        name = self.collection.root.name
        value = {"name": name, "count": len(self.collection.list_paths()), "icon": (STATIC / "icon.svg").read_text()}
        with launch.create_blocks(f"{name} · vtg") as self.page:
            gr.HTML(
                value,
                html_template="<div></div>",
                js_on_load=build_mount_script("directory/directory"),
                apply_default_css=False,
                # Gradio sets an attribute on each function, which a bound method does not allow.
                server_functions=[update_wrapper(partial(f), f) for f in (self.poll_job, self.compute_panel)],
            )

    def launch(self, *, block: bool = True) -> str:
        """Serve on loopback, unless Gradio's variables say otherwise. Return the URL."""
        routes = [Route(f"/{FILE_PATH}/{{id}}", self._get_file)]
        options = launch.build_safe_options(routes)
        if not any(map(os.environ.get, PUBLIC_HOSTING_VARIABLES)):  # a web page could rebind its name to loopback
            middleware = Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
            options["app_kwargs"]["middleware"].append(middleware)
        return launch.launch(self.page, routes, block, **options)

    def poll_job(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Start the job that `fields` describes unless it exists. Return its state, and its value if that is new."""
        request = JobRequest.model_validate(fields)
        with self._lock:
            job = self._jobs.pop(request.id, None)
            if not job or job.state == "expired":
                runners = {"search": self._search, "open": self._open_video}
                job = Job(partial(runners.get(request.kind, self._write_file), request), client=None)
                request.version = 0
            self._jobs[request.id] = job
            if len(self._jobs) > MAX_JOBS:
                self._jobs.pop(next(iter(self._jobs))).stop("expired")
        job.renew_lease(LEASE_SECONDS)
        job.wait(POLL_SECONDS)
        state, version, value = job.state, job.version, job.value
        data = value.data if value and version != request.version else None
        return {"state": state, "version": version, "data": data, "error": job.error and str(job.error)}

    def compute_panel(self, arguments: list) -> Any:
        """Return data that the player requests lazily. `arguments` is [an "open" job's id, scene field, argument]."""
        job_id, field, argument = arguments
        if not ((job := self._jobs.get(job_id)) and job.value and (step := job.value.step)):
            return None
        if field == "maps":
            return scene.pack_maps(self.grounder.where(step.index, step.result.query, float(argument)))
        return panels.build_method(partial(self.grounder.compute_interactions, step.index, step.result.query), argument)

    def _get_file(self, request: Request) -> FileResponse:
        job = self._jobs.get(request.path_params["id"])
        # `path` was resolved when it was published, so a difference means that it has since become a link.
        if not (job and job.value and (path := job.value.path) and path.is_file() and path.resolve() == path):
            raise HTTPException(404)
        return FileResponse(path, headers={"X-Content-Type-Options": "nosniff"})

    def _search(self, request: JobRequest, job: Job) -> Iterator[JobValue]:
        collection = self.collection
        for step in search_steps(self.grounder, collection, request.query):
            failures = step.failures | dict.fromkeys(collection.external_paths, "It links to outside the directory.")
            moments = [
                {"video": collection.get_name(each.video), "start": each.start, "end": each.end}
                | {"thumbnail": scene.to_jpeg_url(each.thumbnail)}
                for each in step.moments + step.omitted
            ]
            fields = ("stage", "completed_count", "video_count", "found", "understood")
            notes = [note.replace("Raise top_k", "Run vtg search with a higher --top-k") for note in step.notes]
            data = {name: getattr(step, name) for name in fields} | {"moments": moments, "notes": notes}
            yield JobValue(data | {"failures": {collection.get_name(path): text for path, text in failures.items()}})

    def _open_video(self, request: JobRequest, job: Job) -> Iterator[JobValue]:
        sources = self.collection.open_video(self.collection.find_video(request.video), refine=True)
        next_time = 0.0
        for step in self.grounder.find_moment_steps(sources, request.query, top_k=DEFAULT_TOP_K):
            job.raise_if_stopped()
            if step.final or time.monotonic() > next_time:
                index, data = step.index, scene.build_scene(step.result)
                samples = {*range(0, len(index.times), len(index.times) // MAX_FILMSTRIP_FRAMES + 1)}
                samples |= {index.sample_at(segment.preview_time) for segment in step.result.segments}
                order = sorted(samples)
                data["frames"] = scene.build_filmstrip(index.times[order], [index.thumbnails[n] for n in order])
                data["answer"] |= {"downloads": [CLIP_DOWNLOAD]} if step.final else {"badge": "Refining"}
                is_visual = bool(step.result.words)
                panel_names = {"maps": is_visual and bool(index.regions), "method": is_visual and step.final}
                yield JobValue(data | {"editable": step.final} | panel_names, step=step)
                next_time = time.monotonic() + PUBLISH_INTERVAL_SECONDS

    def _write_file(self, request: JobRequest, job: Job) -> Iterator[JobValue]:
        directory = TemporaryDirectory(prefix="vtg-")
        suffix = f".{request.kind}" if request.kind in ("edl", "xml") else ".mp4"
        find_video = self.collection.find_video
        clips = [export.Clip(find_video(name), start, end, request.query) for name, start, end in request.clips]
        segment = Segment(clips[0].start, clips[0].end) if clips and request.kind == "clip" else None
        path = Path(directory.name, export.file_stem(request.query, segment) + suffix)
        if request.kind == "playback":
            path = write_playable_copy(find_video(request.video), path, job)
        elif not clips:
            raise InputError("There is no segment to save.")
        elif request.kind == "clip":
            write_clip(clips[0].video, clips[0].start, clips[0].end, path, cancel=job)
        elif request.kind == "reel":
            export.write_reel(clips, path, cancel=job)
        else:
            export.write_timeline(clips, path, title=request.query)
        data = {"url": f"{FILE_PATH}/{request.id}", "name": path.name}
        yield JobValue(data, path=path.resolve(), directory=directory)
