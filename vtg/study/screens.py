"""Builds the JSON screens that a browser receives. None contains a condition's name, a file name or a later step."""

from collections.abc import Sequence
from typing import Any

from markdown_it import MarkdownIt

from vtg.study.design import ConditionOutput, Design, Item
from vtg.study.schedule import CHOICES, Step
from vtg.study.settings import Completion
from vtg.study.store import MAX_COMMENT_LENGTH
from vtg.ui.scene import build_evidence

MEDIA_PATH = "vtg/study/media"

Screen = dict[str, Any]

_markdown = MarkdownIt("gfm-like", {"html": False})  # with tables, and bare URLs as links


def build_step_screen(design: Design, steps: Sequence[Step], position: int) -> Screen:
    protocol, step = design.protocol, steps[position]
    screen = {
        "kind": step.task,
        "title": protocol.title,
        "design": design.id,
        "position": position,
        "answered": sum(other.is_question for other in steps[:position]),
        "parts": {task: sum(other.is_question and other.task == task for other in steps) for task in protocol.tasks},
    }
    if step.task == "comment":
        return screen | {"max_length": MAX_COMMENT_LENGTH}
    if step.role == "page":
        return screen | {"html": _markdown.render(getattr(protocol, step.task))}
    item = design.get_item(step.item)
    outputs = [item.shown[name] for name in step.conditions]
    if step.expected:  # the overlay's words would contradict an attention check's prompt
        outputs = [ConditionOutput(span=output.span) for output in outputs]
    return screen | {
        "practice": step.role == "practice",
        "aids": [aid for aid in ("overlay", "maps") if any(getattr(each, aid) for each in protocol.conditions)],
        "query": get_prompt(design, step),
        "choices": list(CHOICES[step.task].items()),
        "filmstrip": f"{MEDIA_PATH}/{item.video.filmstrip}",
        "scenes": [_build_scene(item, output) for output in outputs] or [_build_scene(item, None)],
    }


def build_final_screen(design: Design, pseudonym: str, completion: Completion | None) -> Screen:
    """A preview passes no `completion`, since its code would let anyone claim to have taken part."""
    screen = {"kind": "done", "title": design.protocol.title, "participant": pseudonym}
    return screen | {"code": completion.code or pseudonym, "url": completion.url} if completion else screen


def get_prompt(design: Design, step: Step) -> str:
    if step.expected:
        return f"This is an attention check. Whatever you see, choose “{CHOICES[step.task][step.expected]}”."
    return design.get_item(step.item).query


def _build_scene(item: Item, output: ConditionOutput | None) -> dict[str, Any]:
    """Return the player's value. Without `output`, the participant marks a span."""
    scene = {"url": f"{MEDIA_PATH}/{item.video.file}", "duration": item.video.duration}
    if not output:
        return scene | {"marking": True}
    segments = [{"start": output.span[0], "end": output.span[1]}] if output.span else []
    result = output.parse_evidence(item.video.duration)
    return scene | {"segments": segments, "evidence": result and build_evidence(result), "maps": output.maps}
