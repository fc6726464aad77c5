"""The web API, for programs and MCP clients."""

import asyncio
from collections.abc import AsyncIterator, Callable
from functools import wraps
from typing import Any, TypedDict, get_type_hints

import gradio as gr
from gradio.context import LocalContext

from vtg.errors import InputError
from vtg.result import Result, Verdict
from vtg.server.jobs import POLL_SECONDS, sanitize_error
from vtg.server.service import SearchRequest, VideoService
from vtg.server.store import Store, StoredVideo

MAX_TOP_K = 100
MAX_PROVISIONAL_PROGRESS = 0.99  # so that only the final result has 1

_DERIVED_FIELDS = {"verdict": Verdict, "missing": list[str], "match_count": int}
ResultDict = TypedDict("ResultDict", get_type_hints(Result) | _DERIVED_FIELDS)  # type: ignore[misc]


def create_endpoints(service: VideoService) -> tuple[Callable, Callable]:
    """Return the functions behind `/ground` and `/ground_steps`. Gradio publishes their signatures and docstrings."""
    default_model = service.models.names[0]

    async def ground(
        video: gr.FileData,
        query: str,
        model: str = default_model,
        top_k: int = 5,
        literal: bool = False,
        subtitles: gr.FileData | None = None,
    ) -> ResultDict:
        """Find when a sentence happens in a video: ranked segments, and how surely each word is seen at each time.

        Args:
            video: A video that was uploaded to this server.
            query: What to find, such as "a dog catches a frisbee" or "when does she talk about the budget?".
            model: game, game-shapley, cca or zero-shot.
            top_k: How many segments to give, best first.
            literal: Search the words as they stand, without reading "not", "first" or "before" as instructions.
            subtitles: An uploaded SRT or WebVTT file, to search in place of the sound.
        """
        arguments = video, query, model, top_k, literal, subtitles
        [result] = [result async for result in _stream_results(service, *arguments, provisional=False)]
        return result

    @wraps(ground, assigned=["__annotations__"])
    async def ground_steps(*arguments: Any) -> AsyncIterator[dict]:
        """The same as `ground`, but it first gives provisional answers, each with a `progress` from 0 to 1."""
        async for result in _stream_results(service, *arguments, provisional=True):
            yield result

    return ground, ground_steps


async def _stream_results(
    service: VideoService,
    file: Any,
    query: Any,
    model: Any,
    top_k: Any,
    literal: Any,
    subtitle_file: Any,
    *,
    provisional: bool,
) -> AsyncIterator[Any]:
    """Yield the final result as a dictionary. With `provisional`, earlier ones precede it and all have `progress`."""
    uploads: list[StoredVideo] = []
    try:
        if not isinstance(top_k, int) or not 1 <= top_k <= MAX_TOP_K:
            raise InputError(f"top_k is {top_k!r}. Give a whole number from 1 to {MAX_TOP_K}.")
        uploads.append(video := _get_upload(service.store, file))
        if subtitle_file:
            uploads.append(_get_upload(service.store, subtitle_file))
        subtitles = uploads[1].path if subtitle_file else None
        service.reset_jobs(video)
        job = service.start_search(video, SearchRequest(str(query or ""), str(model), bool(literal), top_k, subtitles))
        sent_step = None
        with job.subscribe():
            while job.is_running and _is_caller_connected():
                if provisional and (step := job.value) and step is not sent_step and not step.final:
                    sent_step = step
                    result = await asyncio.to_thread(lambda step: step.result.to_dict(), step)
                    yield result | {"progress": min(step.progress, MAX_PROVISIONAL_PROGRESS)}
                await asyncio.sleep(POLL_SECONDS / 2)
        result = job.get_result().result.to_dict()
    except Exception as error:
        raise gr.Error(str(sanitize_error(error)), print_exception=False) from None
    finally:
        for upload in uploads:
            upload.is_answered = not upload.tabs
    yield result | {"progress": 1.0} if provisional else result


def _get_upload(store: Store, file: Any) -> StoredVideo:
    path = str(file.get("path") if isinstance(file, dict) else file)  # Gradio passes on whatever the client sent
    return store.get_video(path.split("/gradio_api/file=")[-1])  # an MCP client sends a URL that ends in the id


def _is_caller_connected() -> bool:
    """Gradio does not notify a running function of a disconnect, but its queue records it."""
    blocks: Any = LocalContext.blocks.get()
    event = blocks._queue.event_ids_to_events.get(LocalContext.event_id.get())
    return bool(event and event.alive)
