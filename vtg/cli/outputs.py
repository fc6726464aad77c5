"""The files that `vtg ground` writes: their names, which are settled before any slow work, and their contents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import vtg
from vtg import export
from vtg.cli.progress import show_progress
from vtg.cli.terminal import print_note
from vtg.result import Result

if TYPE_CHECKING:
    import numpy as np

    from vtg.grounder import Grounder
    from vtg.index import Index

SUFFIXES_BY_OPTION = {
    "clip": (".mp4",),
    "overlay": (".mp4",),
    "figure": export.FIGURE_SUFFIXES,
    "interactions": export.FIGURE_SUFFIXES + export.DATA_SUFFIXES,
    "reel": (".mp4",),
    "timeline": export.TIMELINE_SUFFIXES,
    "csv": (".csv",),
    "html": (".html", ".htm"),
}
PER_QUERY_OPTIONS = ("clip", "overlay", "figure", "interactions")


class Output(NamedTuple):
    option: str
    path: Path
    query: str | None = None  # None if the file holds every query


class Answer(NamedTuple):
    result: Result  # with at most --top-k segments
    complete_result: Result  # with every match, if a reel or a timeline needs them
    video_index: "Index"


def plan_outputs(paths_by_option: Mapping[str, Sequence[Path | None]], queries: Sequence[str]) -> list[Output]:
    """Return the files to write. With several queries, a per-query file's name gets its query's number and words."""
    outputs = []
    for option, paths in paths_by_option.items():
        for path in filter(None, paths):
            export.check_suffix(path, SUFFIXES_BY_OPTION[option], f"--{option}")
            if option not in PER_QUERY_OPTIONS:
                outputs.append(Output(option, path))
                continue
            for number, query in enumerate(queries, start=1):
                stem = f"{path.stem}-{number:0{len(str(len(queries)))}}-{export.file_stem(query)}"
                outputs.append(Output(option, path.with_stem(stem) if len(queries) > 1 else path, query))
    return outputs


@dataclass(frozen=True)
class OutputWriter:
    grounder: "Grounder"
    video: Path
    answers: Mapping[str, Answer]  # by query
    literal: bool
    exact: bool
    handles: float
    frame_times: Sequence[float] | None

    def write_output(self, output: Output) -> None:
        """Write one file, and report on stderr what was written or why it was not."""
        option, path, query = output
        results = [answer.result for each, answer in self.answers.items() if query in (each, None)]
        is_found, is_excerpt = any(result.found for result in results), option in ("clip", "overlay")
        if option in ("reel", "timeline") and not is_found:
            print_note(f"Did not write {path}, since nothing matched")
        elif is_excerpt and not results[0].segments:
            print_note(f"Did not write {path}, since nothing matched and there is no nearest guess")
        else:
            with show_progress(f"Writing the {option}"):
                if query is None:
                    self._write_combined_file(option, path, results)
                else:
                    self._write_query_file(option, path, query)
            suffix = " from the nearest guess, since nothing matched" if is_excerpt and not is_found else ""
            print_note(f"Wrote {path}{suffix}")

    def _write_query_file(self, option: str, path: Path, query: str) -> None:
        from vtg.video import write_clip

        result, _, index = self.answers[query]
        where = partial(self._compute_word_maps, query)
        if option == "clip":
            write_clip(self.video, result.segments[0].start, result.segments[0].end, path)
        elif option == "overlay":
            export.write_overlay(self.video, result, result.segments[0], path, where=where)
        elif option == "figure":
            export.write_figure(result, self.video, path, where=where, frame_times=self.frame_times)
        else:
            values = self.grounder.compute_interactions(index, query, self.exact, literal=self.literal)
            if path.suffix.lower() in export.DATA_SUFFIXES:
                export.write_interactions(values, path, video=self.video.name)
            else:
                export.write_interaction_figure(values, self.video, path, result=result, frame_times=self.frame_times)

    def _write_combined_file(self, option: str, path: Path, results: list[Result]) -> None:
        if option == "csv":
            export.write_csv(results, path)
        elif option == "html":
            page = vtg.show(self.video, results, self._compute_word_maps)
            page.save(path)
            if not page.has_video:
                print_note("The video is too large to fit in a page that can be mailed, so it shows still frames.")
        else:
            clips = [
                export.Clip(self.video, match.start, match.end, label=query)
                for query, answer in self.answers.items()
                for match in sorted(answer.complete_result.matches, key=lambda match: match.start)
            ]
            if option == "reel":
                export.write_reel(clips, path, handles=self.handles)
            else:
                export.write_timeline(clips, path, handles=self.handles, title=path.stem)

    def _compute_word_maps(self, query: str, seconds: float) -> Mapping[str, "np.ndarray"]:
        index = self.answers[query].video_index
        return self.grounder.where(index, query, seconds, literal=self.literal) if index.regions else {}
