"""The sources of evidence in one video file, each indexed on demand and at most once.

The OCR and speech modules are imported where they are used, so that a search of the frames does not pay for them.
"""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from vtg import video
from vtg.index import Index, builder
from vtg.index.cache import CacheEntry, IndexCache
from vtg.index.indexer import EncoderConfig
from vtg.ocr.screen_text import ScreenText
from vtg.result import SourceName
from vtg.speech.transcript import Transcript
from vtg.video.sound import describe_audio

# Up to these durations, indexing a source adds a few seconds. OCR always runs on the CPU.
MAX_CHEAP_CPU_SECONDS = 30
MAX_CHEAP_GPU_SECONDS = 300


@dataclass(eq=False)
class VideoSources:
    """A video file with its indexing settings. The web app overrides `read` to share one job among its queries."""

    path: Path
    encoder_config: EncoderConfig
    cache: IndexCache | None
    subtitles: Path | None = None
    interval: float | None = None  # seconds between samples, overriding the default
    refine: bool = True  # false for the coarse pass alone
    completed: dict[SourceName, Any] = field(default_factory=dict)
    provisional: bool = True  # false if nobody uses the partial visual indexes
    device: str = "cpu"  # for the speech models
    probe_results: dict[SourceName, bool] = field(default_factory=dict, init=False)

    def read(self, source: SourceName) -> Generator[Any, None, None]:
        """Yield partial indexes of `source`, each with `progress` and `complete`; the last is complete.

        They are an `Index` for "visual", a `Transcript` for "speech" and a `ScreenText` for "ocr". Closing the
        generator cancels the work. Raises `InputError`, for example if a model cannot be downloaded.
        """
        if source in self.completed:
            yield self.completed[source]
            return
        readers: dict[str, Any] = {
            "visual": self._read_frames,
            "ocr": self._read_screen_text,
            "speech": self._read_speech,
        }
        steps = readers[source]()
        with closing(steps):
            for step in steps:
                if step.complete:
                    self.completed[source] = step
                yield step

    def is_cheap(self, source: SourceName) -> bool:
        """Whether `source` costs so little that every query searches it. The cache's state does not count."""
        if source == "speech" and (self._subtitle_transcript or not self.has_audio):
            return True
        uses_gpu = source == "speech" and self.device != "cpu"
        return self.duration <= (MAX_CHEAP_GPU_SECONDS if uses_gpu else MAX_CHEAP_CPU_SECONDS)

    def probe_content(self, source: SourceName) -> bool:
        """Whether a quick probe finds text in the frames (for "ocr"), or subtitles or a voice (for "speech")."""
        if source == "speech" and (self._subtitle_transcript or not self.has_audio):
            return self._subtitle_transcript is not None
        if source not in self.probe_results:
            if source == "speech":
                from vtg.speech.transcription import RECIPE
                from vtg.speech.transcription import probe_voice as probe
            else:
                from vtg.ocr.reader import RECIPE
                from vtg.ocr.reader import probe_text as probe

            entry = CacheEntry(self.cache, self.path, f"{source} probe {RECIPE}")
            if not (arrays := entry.load()):
                entry.save(arrays := {"found": np.array(probe(self.path, self.duration))})
            self.probe_results[source] = bool(arrays["found"])
        return self.probe_results[source]

    def add_samples(self, index: Index, times: np.ndarray) -> Index:
        """Return `index` with full-quality samples at `times`, in seconds. The samples are cached."""
        return builder.add_samples(index, self.path, times, self.encoder_config, self.cache)

    @cached_property
    def duration(self) -> float:
        """The video's duration in seconds."""
        return self.completed["visual"].duration if "visual" in self.completed else video.probe(self.path).duration

    @cached_property
    def has_audio(self) -> bool:
        return describe_audio(self.path)[0]

    @cached_property
    def _subtitle_transcript(self) -> Transcript | None:
        from vtg.speech.subtitle_text import read_subtitles

        return read_subtitles(self.path, self.duration, self.subtitles)

    def _read_frames(self) -> Generator[Index, None, None]:
        options: dict[str, Any] = {"provisional": self.provisional, "interval": self.interval, "refine": self.refine}
        return builder.index_file(self.path, self.encoder_config, self.cache, **options)

    def _read_screen_text(self) -> Generator[ScreenText, None, None]:
        from vtg.ocr.reader import RECIPE, read_screen_text

        return self._read_cached(ScreenText, RECIPE, lambda: read_screen_text(self.path, self.duration))

    def _read_speech(self) -> Generator[Transcript, None, None]:
        if self._subtitle_transcript or not self.has_audio:
            yield self._subtitle_transcript or Transcript.from_cues("no sound", [])
            return
        from vtg.speech.transcription import RECIPE, transcribe_audio

        settings = f"{RECIPE} {self.device}"
        yield from self._read_cached(
            Transcript, settings, lambda: transcribe_audio(self.path, self.duration, self.device)
        )

    def _read_cached[T: (ScreenText, Transcript)](
        self, index_type: type[T], settings: str, create_steps: Callable[[], Generator[T, None, None]]
    ) -> Generator[T, None, None]:
        """Yield the cached index for `settings`, or else the steps of `create_steps()`, of which the last is cached."""
        entry = CacheEntry(self.cache, self.path, f"{index_type.__name__} {settings}")
        if arrays := entry.load():
            yield index_type.from_arrays(arrays)
            return
        with closing(create_steps()) as steps:
            for step in steps:
                if step.complete:
                    entry.save(step.to_arrays())
                yield step
