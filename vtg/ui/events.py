"""The page's event handlers. Each tab keeps its own session (static/page/page.js) and sends it with each event."""

import asyncio
import hashlib
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any

import gradio as gr

from vtg.common.intervals import format_time
from vtg.errors import InputError
from vtg.export.wording import format_percent
from vtg.server.downloads import write_download
from vtg.server.hosting import get_client_address
from vtg.server.jobs import POLL_SECONDS, Job, sanitize_error
from vtg.server.service import VideoService
from vtg.server.store import GoneError, Store, StoredVideo
from vtg.speech.subtitle_text import read_subtitles
from vtg.ui.answers import Question, Search, build_earlier_row, build_page_scene, restore_shown_answer
from vtg.ui.examples import Example
from vtg.video import probe

MAX_EARLIER_QUERIES = 5
STRICTNESS_PERCENT_RANGE = 5, 95
PROGRESS_INTERVAL_SECONDS = 1  # any other change is reported at once
IDLE_POLL_SECONDS = 60
LONG_POLL_SECONDS = 3  # a proxy would cut off a longer call
INDEXING_LEASE_SECONDS = 90  # a hidden tab still calls every minute
SEARCH_LEASE_SECONDS = 20
SOURCE_ACTIVITIES = {"visual": "Reading", "ocr": "Reading the text", "speech": "Listening"}
UNKNOWN_MODEL_MESSAGE = "This server does not offer the chosen model. Choose another under Settings."
GONE_MESSAGE = "The server no longer has this video. Your searches are kept: add the video again."


def send_reply(handler: Callable[..., dict[str, Any]]) -> Callable[..., dict]:
    """Send a handler's return value, or its error, to the `reply` property of the video bar."""

    @wraps(handler)
    def handle_event(self: "PageEvents", event: gr.EventData, request: gr.Request) -> dict:
        try:
            reply = handler(self, event, request)
        except Exception as error:
            reply = {"error": str(sanitize_error(error))}
        return gr.update(reply=reply | {"call": event.call})

    return handle_event


class PageEvents:
    def __init__(self, service: VideoService, examples: list[Example]) -> None:
        self.service, self.store, self.examples = service, service.store, examples
        self._example_videos: dict[int, StoredVideo] = {}

    @send_reply
    def open_video(self, event: gr.EventData, request: gr.Request) -> dict[str, Any]:
        """Accept or refuse an upload or an example, and start or restart its indexing."""
        video = self.store.get_video(event.upload) if event.upload else self._get_example(event.example)
        video.register_tab(event.tab)
        video.name = video.name or Path(str(getattr(event, "name", video.path))).name[:255]
        try:
            self.service.reset_jobs(video)
            # Before the probe, which would delay the first answer.
            self.service.start_indexing(video, "visual", video.subtitles).renew_lease(INDEXING_LEASE_SECONDS)
            video.info = video.info or probe(video.path)
        except Exception:
            if video.owner is not None:
                self.store.delete_video(video)
            raise
        return {"video": video.id}

    def refresh_page(self, session: dict, count: int, strictness: float, model: str, compared_model: str) -> tuple:
        """Return the video bar's status, and the player's scene unless the tab has it already."""
        status = {"serial": session["serial"], "at": time.time()}  # Gradio passes on only a value that has changed
        if not session["video"]:
            return gr.update(status=status), None
        low, high = STRICTNESS_PERCENT_RANGE
        settings = int(count), min(max(strictness or low, low), high) / 100, model, compared_model
        questions = [
            Question(str(search["query"]), bool(search.get("literal")), *settings)
            for search in session["searches"][: MAX_EARLIER_QUERIES + 2]
        ]
        error = "" if {model, compared_model or model} <= {*self.service.models.names} else UNKNOWN_MODEL_MESSAGE
        refused = {each.query: cause for each in questions if (cause := self._check_query(each.query))}
        questions = [each for each in questions if not (error or each.query in refused)][: MAX_EARLIER_QUERIES + 1]
        try:
            video = self.store.get_video(session["video"], touch=False)
            video.register_tab(session["tab"])
            job_status, scene = self._refresh_video(video, questions, session["drawn"])
        except GoneError:
            return gr.update(status=status | {"phase": "gone", "text": "Not available", "error": GONE_MESSAGE}), None
        return gr.update(
            status=status | job_status | {"refused": refused, "error": error or job_status["error"]}
        ), scene

    @send_reply
    def add_subtitles(self, event: gr.EventData, request: gr.Request) -> dict[str, Any]:
        """Make an uploaded subtitle file replace the video's transcript."""
        upload = self.store.get_video(event.upload)
        try:
            video = self.store.get_video(event.video)
            if video.owner is None:
                raise InputError("An example takes no subtitles. Add a video of your own first.")
            read_subtitles(video.path, (video.info or probe(video.path)).duration, upload.path)  # raises if unfit
            previous = video.jobs.get(("speech", video.subtitles))
            video.subtitles = upload.path.replace(Path(tempfile.mkdtemp(dir=video.directory)) / upload.path.name)
            if previous:
                previous.stop()
        finally:
            self.store.delete_video(upload)
        return {}

    def cancel_jobs(self, event: gr.EventData) -> None:
        """Cancel an upload's indexing and searches. An example's are shared, so no visitor can cancel them."""
        with suppress(GoneError):
            video = self.store.get_video(event.video)
            for (kind, *_), job in video.jobs.items():
                if video.owner is not None and kind in (*SOURCE_ACTIVITIES, "search"):
                    job.stop()

    def delete_video(self, event: gr.EventData) -> None:
        """Delete an upload. If `event.tab` is given, do so only if no other tab shows it."""
        with suppress(GoneError):
            video = self.store.get_video(event.video)
            if event.tab and video.tabs.keys() - {event.tab}:
                video.tabs.pop(event.tab, None)
            elif video.owner is not None:
                self.store.delete_video(video)

    @send_reply
    def download_file(self, event: gr.EventData, request: gr.Request) -> dict[str, Any]:
        """Return a download's `url` and `name`, or `pending`. Its job expires unless the page repeats the call."""
        video, download = self.store.get_video(event.video), event.download

        def write_file(job: Job) -> Iterator[dict[str, Any]]:
            shown = restore_shown_answer(self.service, video, download)
            path = write_download(self.service, video, download["kind"], shown, job)
            yield {"url": video.publish_file(path), "name": path.name}

        key = "download", str(download["id"])
        job = self.service.start_job(video, key, write_file, client=get_client_address(request))
        with job.subscribe():
            job.wait(LONG_POLL_SECONDS)
            job.renew_lease(LONG_POLL_SECONDS)
        return {"pending": True} if job.is_running else job.get_result()

    def _refresh_video(self, video: StoredVideo, questions: list[Question], drawn: str) -> tuple[dict[str, Any], Any]:
        """Start or renew the jobs for `questions`, the current one first. Return their status, and the scene."""
        service = self.service
        indexing = service.start_indexing(video, "visual", video.subtitles)
        if video.info and (indexing.value or not video.info.needs_copy):  # a copy must not delay the first answer
            service.start_playback_copy(video)
        search = Search.start(service, video, questions[0]) if questions else None
        other = questions[0].swap_models() if questions else None
        compared = Search.start(service, video, other) if other else None
        current = [each.job for each in (search, compared) if each]
        _wait_for_searches(video, current)
        is_settled = not any(job.is_running for job in current)
        earlier = {each: Search.start(service, video, each) if is_settled else None for each in questions[1:]}
        searches = [*current, *(each.job for each in earlier.values() if each)]
        shared = [job for (kind, *_), job in video.jobs.items() if kind in (*SOURCE_ACTIVITIES, "playback")]
        for job in searches:
            job.renew_lease(SEARCH_LEASE_SECONDS)
        for job in shared:
            job.renew_lease(INDEXING_LEASE_SECONDS)

        # In this order, so that the page asks again about whatever changes from here on.
        stage = _hash_jobs(*video.jobs.values())
        is_busy = any(job.is_running or job.state == "expired" for job in (*shared, *searches))
        is_busy |= not is_settled or not video.info
        status = _describe_progress(video, indexing, current)
        status |= {"stage": stage} if is_busy else {"poll": IDLE_POLL_SECONDS}
        status["drawn"] = _hash_jobs(*shared, *searches, salt=(video.id, questions, bool(service.models.grounders)))
        if status["drawn"] == drawn:
            return status, gr.skip()
        video.used_at = time.monotonic()
        try:
            rows = [build_earlier_row(question, each) for question, each in earlier.items()]
            return status, build_page_scene(service, video, search, compared, rows)
        except Exception as error:
            answer = {"tone": "waiting", "title": "No answer", "advice": str(sanitize_error(error))}
            return status, build_page_scene(service, video, None, None, []) | {"answer": answer}

    def _check_query(self, query: str) -> str:
        """Return why `query` cannot be searched, or "". Until the model is loaded, every query passes."""
        try:
            if self.service.models.grounders:
                self.service.models.get_grounder().check_query(query)
        except InputError as error:
            return str(error)
        return ""

    def _get_example(self, index: int) -> StoredVideo:
        video = self._example_videos.get(index)
        if not video or video.id not in self.store.videos:
            video = self._example_videos[index] = self.store.add_video(None, example=self.examples[index].path)
            video.name = video.path.name
        return video


def create_change_waiter(store: Store) -> Callable:
    """Return the page's long poll. It is separate from `refresh_page`, so that a new query does not wait for it."""

    async def wait(request: list) -> None:
        video_id, stage = request
        deadline = time.monotonic() + PROGRESS_INTERVAL_SECONDS
        with suppress(InputError):
            while _hash_jobs(*store.get_video(video_id, touch=False).jobs.values()) == stage:
                if time.monotonic() > deadline:
                    return
                await asyncio.sleep(POLL_SECONDS)

    return wait


def _hash_jobs(*jobs: Job, salt: Any = None) -> str:
    """Return a digest that changes whenever one of `jobs` publishes a value or stops, whatever their order."""
    return hashlib.sha256(repr((sorted((id(job), job.state, job.version) for job in jobs), salt)).encode()).hexdigest()


def _get_active_source(video: StoredVideo) -> tuple[str, Job] | None:
    jobs = ((kind, job) for (kind, *_), job in video.jobs.items() if kind in SOURCE_ACTIVITIES and job.is_running)
    return next(jobs, None)


def _wait_for_searches(video: StoredVideo, jobs: list[Job]) -> None:
    """Wait for searches that need no more indexing, so that their intermediate steps do not flash on the page."""
    deadline = time.monotonic() + LONG_POLL_SECONDS
    for job in jobs:
        with job.subscribe():
            while job.is_running and time.monotonic() < deadline:
                source, step = _get_active_source(video), job.value
                if (source and (step or not source[1].value)) or (step and step.stage == "refinement"):
                    return
                job.wait(POLL_SECONDS)


def _describe_progress(video: StoredVideo, indexing: Job, searches: list[Job]) -> dict[str, Any]:
    """Return the status of the source that is being indexed, else of the first unfinished search."""
    if source := _get_active_source(video):
        activity, job = SOURCE_ACTIVITIES[source[0]], source[1]
    else:
        job = next((job for job in (indexing, *searches) if job.state != "done"), indexing)
        activity = "Refining" if job in searches and job.value and job.value.stage == "refinement" else "Searching"
    phase = "running" if job.state == "expired" else job.state
    progress = job.progress if source or activity == "Refining" else 0
    if phase == "running" and job.queue_position:
        text = f"The server is busy: you are number {job.queue_position} in line"
    elif phase == "running":
        text = f"{activity}, {format_percent(progress)}" if progress else activity
    elif phase == "done":
        text = format_time(round(video.duration)).removesuffix(".0")
    else:
        text = "Stopped" if phase == "cancelled" else "Not available"
    return {"phase": phase, "text": text, "progress": progress, "error": str(job.error or "")}
