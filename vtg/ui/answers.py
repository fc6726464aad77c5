"""Turns the searches of a stored video into the player's scene, and a download request back into what it showed."""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from vtg.errors import InputError
from vtg.result import Result
from vtg.server.downloads import DOWNLOAD_KINDS, ShownAnswer
from vtg.server.jobs import Job
from vtg.server.service import SearchRequest, VideoService
from vtg.server.store import StoredVideo
from vtg.ui import panels
from vtg.ui.player import register_callback
from vtg.ui.scene import Scene, build_filmstrip, build_scene, list_segments, pack_maps
from vtg.ui.selection import find_chosen_segment, select_shown_result

if TYPE_CHECKING:
    from vtg.grounder import SearchStep

MAX_LISTED_MATCHES = 50
FRAMES_PER_RESPONSE = 300
CONVERTING_NOTICE = "Converting the video for your browser. Still frames stand in until then."
STOPPED_WARNING = "The search stopped early, so this answer may be incomplete."


@dataclass(frozen=True)
class Question:
    """A query with the page's settings."""

    query: str
    literal: bool
    count: int  # of segments to list, or 0 for every match
    strictness: float
    model: str
    compared_model: str  # or ""

    def swap_models(self) -> "Question | None":
        """Return the same question to the compared model, or None if there is no other model."""
        if self.compared_model in ("", self.model):
            return None
        return replace(self, model=self.compared_model, compared_model=self.model)


@dataclass(frozen=True)
class Search:
    """A question with the job that answers it."""

    question: Question
    video_name: str
    request: SearchRequest
    job: "Job[SearchStep]"

    @classmethod
    def start(cls, service: VideoService, video: StoredVideo, question: Question) -> "Search":
        """Start the search, unless it exists already: `count` and `strictness` only change how it is shown."""
        request = SearchRequest(question.query, question.model, question.literal, MAX_LISTED_MATCHES, video.subtitles)
        return cls(question, video.name, request, service.start_search(video, request))

    def get_result(self, step: "SearchStep") -> Result:
        result = replace(step.result, video=self.video_name).at_strictness(self.question.strictness)
        is_stopped = not (step.final or self.job.is_running)
        return replace(result, warnings=[*result.warnings, STOPPED_WARNING]) if is_stopped else result


def build_page_scene(
    service: VideoService, video: StoredVideo, search: Search | None, compared: Search | None, earlier: list[Scene]
) -> Scene:
    """Return the player's scene for `video`, with the latest step of `search` and the rows of `earlier` queries."""
    indexing, playback = video.jobs.get(("visual", None)), video.jobs.get(("playback",))
    step = search.job.value if search else None
    if index := step.index if step else indexing and indexing.value:
        video.thumbnails = video.thumbnails | dict(zip(index.times.tolist(), index.thumbnails, strict=True))
    scene: Scene = {
        "key": video.id,
        "name": video.name,
        "url": playback and playback.value,
        "duration": index.duration if index else 0,
        "more": {"key": _register(service, video, _get_thumbnails), "count": len(video.thumbnails)},
    }
    if playback and not playback.value and video.info and video.info.needs_copy:
        scene["notice"] = f"It cannot be played here. {playback.error}" if playback.error else CONVERTING_NOTICE
    if (speech := video.jobs.get(("speech", video.subtitles))) and speech.value and speech.value.words:
        scene["transcript"] = _register(service, video, _get_transcript, version=(id(speech), speech.version))
    if not (search and step):
        return scene | {"answer": _build_placeholder(service, search, indexing)}
    answered = _build_answer_scene(service, video, search, step, compared)
    answered["evidence"]["rows"] += earlier
    return answered | scene


def build_earlier_row(question: Question, search: Search | None) -> Scene:
    """Return the timeline row of an earlier query. It has segments once its search has stopped."""
    result = search.get_result(search.job.value) if search and search.job.value and not search.job.is_running else None
    matches = [segment for segment in list_segments(result) if not segment["weak"]] if result else []
    return {
        "kind": "earlier",
        "group": "Earlier",
        "name": question.query,
        "segments": _tag_segments(matches, replace(question, count=0, compared_model="")),
        "note": "" if matches else "not found" if result else "not searched yet",
        "search": {"query": question.query, "literal": question.literal},
    }


def restore_shown_answer(service: VideoService, video: StoredVideo, request: Mapping[str, Any]) -> ShownAnswer:
    """Return what the page showed when it sent the download `request`. Call it from a job, since it may block."""
    asked, chosen = Question(**request["asked"]), request.get("segment")
    question = Question(**chosen["asked"]) if chosen and chosen.get("asked") else asked
    if question.query != asked.query and DOWNLOAD_KINDS[request["kind"]].requires != "segment":
        question, chosen = asked, None  # only a clip follows a segment of an earlier query

    def restore_result(question: Question) -> "tuple[SearchStep, Result]":
        search = Search.start(service, video, question)
        with suppress(InputError):  # the page shows the last step of a search that has stopped
            list(search.job.follow_values())
        step = search.job.value or search.job.get_result()
        corrections = request.get("corrections") if question == asked else None
        return step, select_shown_result(search.get_result(step), count=question.count, corrections=corrections)

    step, result = restore_result(question)
    others = [restore_result(other)[1]] if (other := question.swap_models()) else []
    grounder = service.models.get_grounder(question.model)
    has_outlines = request.get("outlined") and result.words and step.index.regions
    where = partial(grounder.where, step.index, question.query, literal=question.literal) if has_outlines else None
    compute_interactions = partial(grounder.compute_interactions, step.index, question.query, literal=question.literal)
    return ShownAnswer(result, others, find_chosen_segment(result, chosen), step.index, where, compute_interactions)


def _build_answer_scene(
    service: VideoService, video: StoredVideo, search: Search, step: "SearchStep", compared: Search | None
) -> Scene:
    question, result = search.question, search.get_result(step)
    compared_result = compared.get_result(compared.job.value) if compared and compared.job.value else None
    scene = build_scene(result, question.count, compared_result) | {"asked": asdict(question)}
    answer, rows = scene["answer"], scene["evidence"]["rows"]
    if compared and compared_result:
        rows[0]["segments"] = _tag_segments(rows[0]["segments"], compared.question)
    if question.compared_model == question.model:
        answer["remarks"].append(f"Comparing {question.model} with itself would show the same twice.")
    if result.words:
        version = id(search.job), step.stage, len(step.index.times)
        scene["method"] = _register(service, video, _get_method, search.request, version=version)
        if step.index.regions:
            scene["maps"] = _register(service, video, _get_maps, search.request, version=version)

    answer["offers"] = []
    if question.literal or result.understood:
        text = "Read them as a request" if question.literal else "Search the words literally"
        answer["offers"].append({"text": text, "search": {"query": question.query, "literal": not question.literal}})
    if question.literal:
        answer["remarks"].insert(0, "The words were searched as they stand.")
    if step.final and not (result.found or step.index.speech) and video.info and video.info.has_audio:
        answer["offers"].append({"text": "Search the speech", "search": {"query": f"talks about {question.query}"}})

    if not step.final:
        answer |= {"tone": "provisional", "badge": "Provisional"}
        answer |= {} if result.found else {"title": "Nothing so far", "detail": ""}
        answer["advice"] = "It sharpens as the search goes on." if search.job.is_running else "Start again to finish."
    if not any(each.job.is_running for each in (search, compared) if each):
        scene["editable"] = True
        answer["downloads"] = [
            {"kind": name, "text": kind.label, "hint": kind.hint}
            for name, kind in DOWNLOAD_KINDS.items()
            if result.words or kind.requires != "interactions"
        ]
    return scene


def _build_placeholder(service: VideoService, search: Search | None, indexing: Job | None) -> Scene:
    """Return the `answer` of a scene that has no result yet."""
    if not search:
        title = "What are you looking for?" if indexing and indexing.state == "done" else "You can ask already"
        advice = "In the box above, describe what is seen, written on the screen or said."
    elif not search.job.is_running:
        title, advice = "No answer", "Start again to search this video."
    elif not service.models.grounders:
        title, advice = "Loading the model…", "The search follows by itself. A server's first time also downloads it."
    else:
        title, advice = "Searching…", "A first answer comes as soon as part of the video is read."
    return {"tone": "waiting", "title": title, "advice": advice, "query": search.question.query if search else ""}


def _tag_segments(segments: list[Scene], question: Question) -> list[Scene]:
    """Record in each segment which question it answers, for a download of that segment."""
    return [segment | {"asked": asdict(question)} for segment in segments]


def _register(service: VideoService, video: StoredVideo, function: Callable, *bound: Any, version: Any = None) -> str:
    """Let the player call `function(service, video, *bound, argument)`. A new `version` invalidates its cache.

    The callback holds only the video's id, so that nothing of a deleted video stays in memory.
    """
    video_id = video.id
    key = hashlib.sha256(repr((video_id, function.__name__, bound, version)).encode()).hexdigest()
    return register_callback(lambda value: function(service, service.store.get_video(video_id), *bound, value), key)


def _get_thumbnails(_service: VideoService, video: StoredVideo, start: int) -> list[Scene]:
    thumbnails = dict(islice(video.thumbnails.items(), start, start + FRAMES_PER_RESPONSE))
    return build_filmstrip(thumbnails.keys(), thumbnails.values())


def _get_transcript(_service: VideoService, video: StoredVideo, _: None) -> Scene | None:
    transcript = video.jobs["speech", video.subtitles].value
    return panels.build_transcript(transcript) if transcript else None


def _get_maps(service: VideoService, video: StoredVideo, request: SearchRequest, seconds: float) -> Scene | None:
    grounder, step = service.models.get_grounder(request.model), video.jobs["search", request].value
    return step and pack_maps(grounder.where(step.index, request.query, float(seconds), literal=request.literal))


def _get_method(service: VideoService, video: StoredVideo, request: SearchRequest, with_exact: bool) -> Scene | None:
    grounder, step = service.models.get_grounder(request.model), video.jobs["search", request].value
    if not step:
        return None
    compute = partial(grounder.compute_interactions, step.index, request.query, literal=request.literal)
    return panels.build_method(compute, bool(with_exact))
