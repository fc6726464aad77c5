"""Scripted participants, who see only what a browser is sent, and the researcher's commands."""

from random import Random

from typer.testing import CliRunner

from vtg.cli import app
from vtg.common.intervals import compute_iou
from vtg.study.store import Response

TRUTH = {
    "the Earth at night": (6, 14),
    "a lion": (14, 22),
    "a tower": (22, 28),
    "a planet & its <i>lights</i>": (6, 14),
    "a big cat with a mane": (14, 22),
    "a bicycle": None,
}


def answer_randomly(screen, random):
    choice, _ = random.choice(screen["choices"])
    start = random.uniform(0, 20)
    return {"choice": choice, "span": (start, start + random.uniform(1, 8)) if choice == "span" else None}


def answer_by_truth(screen, random):
    """Answer correctly with probability 0.75, and otherwise at random."""
    if screen["query"] not in TRUTH or random.random() < 0.25:
        return answer_randomly(screen, random)
    truth = TRUTH[screen["query"]]
    if screen["kind"] == "mark":
        span = truth and (truth[0] + random.random(), truth[1] - random.random())
        return {"choice": "span" if span else "absent", "span": span}
    scores = [score_scene(scene, truth) for scene in screen["scenes"]]
    if screen["kind"] == "rate":
        return {"choice": str(round(1 + 4 * scores[0]))}
    return {"choice": "a" if scores[0] > scores[1] else "b"}


def score_scene(scene, truth):
    spans = [(segment["start"], segment["end"]) for segment in scene["segments"]]
    return float(compute_iou(spans[0], truth)) if spans and truth else float(not spans and not truth)


def build_response(screen, random, policy=answer_by_truth, attentive=True, seconds=5, text=""):
    if "choices" not in screen:
        return {"seconds": seconds, "text": text if screen["kind"] == "comment" else ""}
    if "attention check" in screen["query"]:
        candidates = [value for value, label in screen["choices"] if (f"“{label}”" in screen["query"]) == attentive]
        return {"seconds": seconds, "choice": candidates[0], "span": (1, 2) if candidates[0] == "span" else None}
    return {"seconds": seconds, **policy(screen, random)}


def take_study(session, identity, steps=1000, **options):
    """Answer the whole study, or its first `steps`, and return the screens seen."""
    random, screens = Random(identity), [session.get_screen(identity)]
    while "position" in screens[-1] and len(screens) <= steps:
        assert session.submit(
            identity, screens[-1]["position"], Response(**build_response(screens[-1], random, **options))
        )
        screens.append(session.get_screen(identity))
    return screens


def run_command(*arguments):
    return CliRunner().invoke(app, ["study", *map(str, arguments)], catch_exceptions=False).output


def read_all_text(directory):
    """Return the names and contents of all files under `directory`."""
    return "".join(f"{path.name} {path.read_text('latin-1')}" for path in directory.rglob("*") if path.is_file())
