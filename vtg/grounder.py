"""The one path from a video and a query to a result, which every interface uses."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args
from weakref import WeakKeyDictionary

import numpy as np

from vtg import video as video_io
from vtg.answer import interactions, refinement
from vtg.answer.maps import compute_word_maps
from vtg.answer.preparation import PreparedVideo, prepare_video
from vtg.answer.results import build_result
from vtg.answer.segments import find_intervals
from vtg.answer.similarity import Similarities, get_similarities, list_texts
from vtg.answer.visual import VisualEvidence, score_description
from vtg.backbone import Backbone
from vtg.errors import InputError, ModelError, QueryError
from vtg.index import Index
from vtg.index.builder import index_frames
from vtg.index.cache import IndexCache
from vtg.index.indexer import EncoderConfig
from vtg.index.sources import VideoSources
from vtg.models import ZERO_SHOT, loading
from vtg.models.base import Model
from vtg.models.checkpoint import Checkpoint
from vtg.query.parser import ParsedQuery, parse_query
from vtg.query.sentence import EmbeddingCache, Text
from vtg.query.tree import TEXT_SOURCES, Leaf
from vtg.result import GROWTH_RATIO, MATCH_THRESHOLD, VERY_LIKELY, Result, Rule, SourceName

if TYPE_CHECKING:
    from vtg.search import SearchResult

type FilePath = str | PathLike[str]
type CacheOption = IndexCache | bool | None

MAX_REFINED_LEAVES = 2


@dataclass(frozen=True)
class SearchStep:
    """One state of a search. `result` is computed on first access, so a caller pays only for those that it shows."""

    stage: str  # "visual", "refinement", "ocr", "speech" or "done"
    progress: float  # of the stage, in [0, 1]
    index: Index  # all that has been indexed for this query
    final: bool
    compute_result: Callable[[], Result]

    @cached_property
    def result(self) -> Result:
        return self.compute_result()


@dataclass(frozen=True)
class Grounder:
    """A backbone and a model. No result depends on an earlier call, and any number of threads may share it."""

    backbone: Backbone
    checkpoint: Checkpoint
    texts: EmbeddingCache
    encoder_config: EncoderConfig
    prepared_videos: WeakKeyDictionary[Index, WeakKeyDictionary[Model, dict[bool, PreparedVideo]]] = field(
        default_factory=WeakKeyDictionary, repr=False, compare=False
    )

    @classmethod
    def load(
        cls, model: FilePath, backbone: str | None = None, device: str | None = None, fast: bool = True
    ) -> "Grounder":
        """See `vtg.load`. `fast=False` uses the stock towers and encodes every sample, as a reference."""
        video_io.start_idle_worker()
        towers, loaded = loading.load_with_backbone(model, backbone, device, fast=fast)
        return cls(
            towers, loaded, EmbeddingCache(towers.text), EncoderConfig.from_encoder(towers.frames, skip_still=fast)
        )

    @property
    def name(self) -> str:
        return self.checkpoint.name

    @property
    def version(self) -> str:
        return f"{self.checkpoint.version} on {self.backbone.source.name}@{self.backbone.source.revision[:12]}"

    @property
    def has_headers(self) -> bool:
        return self.checkpoint.manifest.model.kind == "game" and self.name != ZERO_SHOT

    def with_model(self, model: FilePath) -> "Grounder":
        """Return a grounder with another model on the same backbone, which reads the same indexes."""
        return replace(self, checkpoint=loading.load_for_backbone(model, self.backbone))

    def open_video(
        self,
        path: FilePath,
        *,
        cache: CacheOption = True,
        subtitles: FilePath | None = None,
        interval: float | None = None,
        refine: bool = True,
        provisional: bool = True,
    ) -> VideoSources:
        """Return a handle that indexes each source of the video at most once, for any number of queries.

        Args:
            cache: Whether to use the default cache on disk, or another cache.
            subtitles: A subtitle file that replaces transcription.
            interval: The seconds between samples, overriding the default.
            refine: If false, use the coarse pass alone.
            provisional: If false, skip the work that serves only provisional results.
        """
        self._check_reads_video()
        return VideoSources(
            Path(path),
            self.encoder_config,
            IndexCache() if cache is True else cache or None,
            subtitles=Path(subtitles) if subtitles else None,
            interval=interval,
            refine=refine,
            provisional=provisional,
            device=str(self.backbone.text.device),
        )

    def index(
        self,
        source: FilePath | Iterable[Any],
        cache: CacheOption = True,
        speech: bool = False,
        subtitles: FilePath | None = None,
        *,
        ocr: bool = False,
        interval: float | None = None,
        refine: bool = True,
    ) -> Index:
        """Return the index of a video file, or of `(seconds, image)` pairs.

        With `speech` or `subtitles` it also holds a transcript, and with `ocr` the text in the frames. See
        `open_video` for the other options.
        """
        if not isinstance(source, str | PathLike):
            if speech or subtitles or ocr:
                raise InputError("Speech and on-screen text are read from a file. Give the video's path, not frames.")
            self._check_reads_video()
            return index_frames(source, self.encoder_config, refine=refine)
        sources = self.open_video(
            source, cache=cache, subtitles=subtitles, interval=interval, refine=refine, provisional=False
        )
        return replace(
            _get_last(sources.read("visual")),
            speech=_get_last(sources.read("speech")) if speech or subtitles else None,
            ocr=_get_last(sources.read("ocr")) if ocr else None,
        )

    def index_steps(self, path: FilePath, cache: CacheOption = True, **options: Any) -> Generator[Index, None, None]:
        """Yield partial indexes of `path`; the last has `complete=True`. Closing the generator cancels decoding."""
        return self.open_video(path, cache=cache, **options).read("visual")

    def speech_steps(
        self, path: FilePath, index: Index, cache: CacheOption = True, subtitles: FilePath | None = None
    ) -> Generator[Index, None, None]:
        """Yield `index` with a growing transcript of `path`. Closing the generator cancels transcription."""
        with closing(self.open_video(path, cache=cache, subtitles=subtitles).read("speech")) as transcripts:
            for transcript in transcripts:
                yield replace(index, speech=transcript)

    def find_moments(self, video: FilePath | VideoSources, query: str, **options: Any) -> Result:
        """Index the sources that `query` needs, through the cache, and return the final result.

        Args:
            video: A path, or a handle from `open_video`.
            options: `strictness`, the options of `ground` and, for a path, those of `open_video`.
        """
        if not isinstance(video, VideoSources):
            names = options.keys() & {"cache", "subtitles", "interval", "refine"}
            video = self.open_video(video, provisional=False, **{name: options.pop(name) for name in names})
        return _get_last(self.find_moment_steps(video, query, **options)).result

    def find_moment_steps(
        self, sources: VideoSources, query: str, *, strictness: float = MATCH_THRESHOLD, **options: Any
    ) -> Generator[SearchStep, None, None]:
        """Yield provisional steps, and last the final one. Closing the generator cancels the work.

        What is indexed depends on the video, the query and the model, never on `strictness`, `top_k` or the cache.
        """
        if not 0 <= strictness <= 1:
            raise InputError(f"strictness is {strictness}. Give a score from 0 to 1, such as 0.5.")
        _check_options(**{name: options[name] for name in options.keys() - {"exact", "literal"}})
        literal = options.get("literal", False)
        leaves = self._parse_query(query, literal=literal).leaves
        visual_leaves = [leaf for leaf in leaves if "visual" in leaf.sources]
        required = {source for leaf in leaves if "visual" not in leaf.sources for source in leaf.sources}
        allowed = (
            {source for leaf in leaves for source in leaf.sources} if sources.refine or sources.subtitles else set()
        )

        def compute_result(index: Index) -> Result:
            result = self._ground_all(index, query, **{name: options[name] for name in options.keys() - {"top_k"}})
            result = replace(result.truncate_segments(options.get("top_k", 5)), video=sources.path.name)
            return result.at_strictness(strictness)

        def make_step(stage: str, progress: float, index: Index) -> SearchStep:
            return SearchStep(stage, progress, index, stage == "done", partial(compute_result, index))

        with closing(sources.read("visual")) as steps:
            for index in steps:
                yield make_step("visual", index.progress, index)
        if sources.refine and index.coarse is not None:
            for number, select_times in enumerate((refinement.select_peak_times, refinement.select_edge_times)):
                yield make_step("refinement", number / 2, index)
                video = self._prepare_video(index)
                rows = [self._get_similarities(leaf, index, video) for leaf in visual_leaves[:MAX_REFINED_LEAVES]]
                index = sources.add_samples(
                    index, np.array([time for row in rows for time in select_times(row, video)])
                )

        for source in TEXT_SOURCES:
            if literal or source not in required | allowed:
                continue
            yield (step := make_step(source, 0, index))
            try:
                if not _should_read(sources, source, step, leaves, is_required=source in required):
                    continue
                with closing(sources.read(source)) as steps:
                    for content in steps:
                        yield (step := make_step(source, content.progress, replace(index, **{source: content})))
                index = step.index
            except InputError:
                if source in required or (source == "speech" and sources.subtitles):
                    raise  # otherwise the result says that the source was not searched
        yield make_step("done", 1, index)

    def search_videos(self, videos: FilePath | Sequence[FilePath], query: str, **options: Any) -> "SearchResult":
        """Return the best moments for `query` in a directory or a list of paths. See `vtg.search.search_videos`."""
        from vtg.search import search_videos

        return search_videos(self, videos, query, **options)

    def check_query(self, query: str) -> None:
        """Raise `QueryError` if `query` is empty or too long."""
        self._parse_query(query, literal=True)

    def needs_speech(self, query: str) -> bool:
        """Whether `query` asks for what is said, so that an index for it should hold the speech."""
        return any(
            "speech" in leaf.sources and "visual" not in leaf.sources for leaf in self._parse_query(query).leaves
        )

    def encode_query(self, text: str) -> np.ndarray:
        """Return the unit vector `(D,)` whose product with a frame's features is its plain similarity to `text`."""
        vector = self.checkpoint.model.centre_sentences(self.texts.get_embeddings([Text(text, False)])[0])
        return (vector / vector.norm()).numpy()

    def ground(
        self,
        index: Index,
        query: str,
        top_k: int = 5,
        rule: Rule = "posterior",
        exact: bool = False,
        literal: bool = False,
        growth_ratio: float = GROWTH_RATIO,
    ) -> Result:
        """Answer `query` from the sources that `index` holds, without reading the video.

        Args:
            top_k: The maximum number of segments.
            rule: How the score curve becomes segments. "growth" and "nms" are the two papers' rules.
            exact: Compute the games that the headers approximate.
            literal: Search the frames for the words as typed, without operators or spelling correction.
            growth_ratio: The threshold of the rule "growth".
        """
        _check_options(top_k=top_k, rule=rule, growth_ratio=growth_ratio)
        loading.check_index(index, self.checkpoint, self.backbone.source)
        leaves = self._parse_query(query, literal=literal).leaves
        if index.speech is None and any(leaf.sources == ("speech",) for leaf in leaves):
            raise QueryError(
                "The query asks what is said, but `index` holds no speech. "
                "Create it with grounder.index(path, speech=True), or call grounder.find_moments(path, query)."
            )
        result = self._ground_all(index, query, rule=rule, exact=exact, literal=literal, growth_ratio=growth_ratio)
        return result.truncate_segments(top_k)

    def where(self, index: Index, query: str, seconds: float, literal: bool = False) -> dict[str, np.ndarray]:
        """Return, for each object that `query` names, a `(14, 14)` map in [0, 1] over the upright frame.

        The maps are those of the sample that covers `seconds`. That of an object not visible there stays near 0.
        """
        if not self._prepare_video(index).has_regions:
            raise InputError(
                "This index has no regions, so it cannot say where a word is. "
                "Index the video file again, with a SigLIP backbone such as the default."
            )
        if not 0 <= seconds <= index.duration + 0.001:
            raise InputError(f"There is no frame at {seconds} s. Give a time from 0 to {index.duration:g}.")
        parsed = self._parse_query(query, literal=literal)
        typed_words = {word.lower(): word for word in reversed(parsed.words)}
        return {
            " ".join(typed_words.get(word, word) for word in term.split()): grid
            for evidence in self._score_leaves(parsed, index).values()
            for term, grid in compute_word_maps(evidence, index, index.sample_at(seconds)).items()
        }

    def compute_interactions(
        self, index: Index, query: str, exact: bool = False, *, literal: bool = False
    ) -> interactions.Interactions:
        """Return the game's signed values for the first visual description in `query`.

        `exact` computes them from coalitions, where the headers would predict them.
        """
        leaves, video = self._parse_query(query, literal=literal).leaves, self._prepare_video(index, exact=exact)
        leaf = next((leaf for leaf in leaves if "visual" in leaf.sources), leaves[0] if leaves else None)
        if leaf is None:
            raise QueryError("The query describes nothing but a time, so it has no interactions. Add a description.")
        return interactions.compute_interactions(
            self._get_similarities(leaf, index, video),
            video,
            self.checkpoint.model,
            self.texts.get_embeddings(list_texts(leaf.text)),
            query=query,
            model_name=self.name,
        )

    def compute_similarities(self, index: Index, description: str) -> tuple[Similarities, PreparedVideo]:
        """Return the calibrator's inputs for one visual `description`."""
        video = self._prepare_video(index)
        return self._get_similarities(Leaf(description), index, video), video

    def _ground_all(
        self, index: Index, query: str, *, exact: bool = False, literal: bool = False, **rule_options: Any
    ) -> Result:
        parsed, video = self._parse_query(query, literal=literal), self._prepare_video(index, exact=exact)
        visual = self._score_leaves(parsed, index, exact=exact, **rule_options)
        searched = replace(index, speech=None, ocr=None) if literal else index
        return build_result(query, parsed, visual, searched, shot_edges=video.shot_edges, model_name=self.name)

    def _score_leaves(
        self, parsed: ParsedQuery, index: Index, *, exact: bool = False, **rule_options: Any
    ) -> dict[Leaf, VisualEvidence]:
        """Score each leaf that allows the visual source, or that asks for on-screen text which `index` lacks."""
        video = self._prepare_video(index, exact=exact)
        stages = self.checkpoint.calibrator.get_stages(has_regions=video.has_regions)
        lacks_text = index.ocr is None and not (index.speech and index.speech.words)
        leaves = [leaf for leaf in parsed.leaves if "visual" in leaf.sources or (lacks_text and "ocr" in leaf.sources)]
        if leaves:
            self.texts.get_embeddings(
                [text for leaf in leaves for text in list_texts(leaf.text)]
            )  # one pass for all of them
        rows = {leaf: self._get_similarities(leaf, index, video) for leaf in leaves}
        return {
            leaf: score_description(
                row, video, find_intervals(row, video, **rule_options), stages, is_operand=leaf != parsed.tree
            )
            for leaf, row in rows.items()
        }

    def _get_similarities(self, leaf: Leaf, index: Index, video: PreparedVideo) -> Similarities:
        return get_similarities(leaf.text, index, video, self.checkpoint.model, self.texts)

    def _prepare_video(self, index: Index, *, exact: bool = False) -> PreparedVideo:
        """Return the model's work on `index`, which is cached for as long as both exist."""
        loading.check_index(index, self.checkpoint, self.backbone.source)
        model, exact = self.checkpoint.model, self.name == ZERO_SHOT or (exact and self.has_headers)
        prepared = self.prepared_videos.setdefault(index, WeakKeyDictionary()).setdefault(model, {})
        if exact not in prepared:
            prepared[exact] = prepare_video(index, model, exact=exact)
        return prepared[exact]

    def _parse_query(self, query: str, *, literal: bool = False) -> ParsedQuery:
        return parse_query(query, self.backbone.text, literal=literal)

    def _check_reads_video(self) -> None:
        if self.checkpoint.manifest.model.foreign_dimension:
            raise ModelError(
                f"{self.name} was trained on features that its backbone did not make, so it cannot read a video. "
                "Use it with `vtg predict --features`."
            )


def _should_read(
    sources: VideoSources, source: SourceName, step: SearchStep, leaves: list[Leaf], *, is_required: bool
) -> bool:
    """Read a text source if a leaf names it alone, if it is cheap, or if a probe finds content that may be needed."""
    if any(leaf.sources == (source,) for leaf in leaves) or sources.is_cheap(source):
        return True
    return (is_required or step.result.confidence < VERY_LIKELY) and sources.probe_content(source)


def _check_options(*, top_k: int = 1, rule: Rule = "posterior", growth_ratio: float = GROWTH_RATIO) -> None:
    if top_k < 1:
        raise InputError(f"top_k is {top_k}; ask for at least 1 segment.")
    if rule not in get_args(Rule):
        raise InputError(f"There is no rule {rule!r}. Choose from: {', '.join(get_args(Rule))}.")
    if not 0 < growth_ratio <= 1:
        raise InputError(f"growth_ratio is {growth_ratio}. Give a ratio above 0 and up to 1, such as 0.9.")


def _get_last[T](steps: Iterable[T]) -> T:
    for step in steps:  # noqa: B007
        pass
    return step
