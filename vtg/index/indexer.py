"""Encodes frames in batches and assembles an index. Near-duplicate frames share one encoding."""

import bisect
import contextvars
import io
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from vtg.errors import ModelError
from vtg.index.index import Index, compute_edges
from vtg.index.motion import compute_difference, compute_motion, make_miniature
from vtg.index.regions import Regions
from vtg.video import Frame

if TYPE_CHECKING:
    from vtg.backbone import Encoded, FrameEncoder

Encode = Callable[[np.ndarray], "Encoded"]

THUMBNAIL_PIXELS = 160
THUMBNAIL_THREADS = 2
STILL_DIFFERENCE = 13  # of 255, in the miniature's most changed cell, so that a small object counts
NEIGHBOURS_COMPARED = 4  # on each side
MAX_DELAY_BATCHES = 8  # a partial batch is encoded after this many batch sizes of samples, duplicates included


@dataclass(frozen=True)
class EncoderConfig:
    """An image encoder and its settings. An index records `backbone`, `revision` and `recipe`."""

    encode: Encode
    batch_size: int
    side: int  # of the encoder's input, in pixels
    backbone: str
    revision: str
    recipe: str
    skip_still: bool = True
    device: str = "cpu"  # any other device indexes densely from the start
    coarse: "EncoderConfig | None" = None  # a cheaper encoder for the coarse pass, if there is one

    @classmethod
    def from_encoder(cls, encoder: "FrameEncoder", *, skip_still: bool = True) -> "EncoderConfig":
        coarse = cls.from_encoder(encoder.coarse, skip_still=skip_still) if encoder.coarse else None
        identity = encoder.source.name, encoder.source.revision, encoder.recipe
        return cls(encoder, encoder.batch_size, encoder.side, *identity, skip_still, str(encoder.device), coarse)


class _DistinctFrame(NamedTuple):
    """A frame that is encoded. Its near-duplicates use its features."""

    time: float
    miniature: np.ndarray
    row: int  # in the encoder's concatenated output


class Indexer:
    """Accepts frames in any order. On a GPU, one batch is encoded in the background while the next is collected."""

    def __init__(self, config: EncoderConfig, *, coarse: bool = False) -> None:
        self.config, self.is_coarse = config, coarse
        self.samples: dict[float, tuple[_DistinctFrame, Future[bytes]]] = {}  # with their thumbnails, by time
        self.batch: list[np.ndarray] = []
        self.encoded_count = 0
        self._distinct: list[_DistinctFrame] = []  # in time order
        self._delay = 0  # samples since the batch was started
        self._outputs: list[np.ndarray] = []  # the features and the region arrays, with spare rows
        self._pending: Future[Encoded] | None = None
        self._encoder_thread = ThreadPoolExecutor(1)
        self._thumbnail_threads = ThreadPoolExecutor(THUMBNAIL_THREADS)

    def add_frame(self, frame: Frame) -> None:
        image = Image.fromarray(frame.pixels)
        distinct = self._deduplicate(frame, make_miniature(image))
        self.samples[frame.time] = distinct, self._thumbnail_threads.submit(_make_thumbnail, image)
        self._delay += bool(self.batch)
        if len(self.batch) >= self.config.batch_size or self._delay >= MAX_DELAY_BATCHES * self.config.batch_size:
            self.submit_batch()
            if self.config.device == "cpu":
                self._collect_batch()

    def submit_batch(self) -> None:
        """Wait for the previous batch, then start encoding the collected frames."""
        self._collect_batch()
        if self.batch:
            context = contextvars.copy_context()  # ZeroGPU reads the visitor's request from it
            self._pending = self._encoder_thread.submit(context.run, self.config.encode, np.stack(self.batch))
            self.batch, self._delay = [], 0

    def flush(self) -> None:
        """Encode all the frames that have been added."""
        self.submit_batch()
        self._collect_batch()

    def build_index(self, duration: float, *, cuts: np.ndarray | None = None, warnings: tuple[str, ...] = ()) -> Index:
        """Return an index of the samples that are encoded so far. Call `flush` first to include all of them."""
        times = sorted(time for time, (frame, _) in self.samples.items() if frame.row < self.encoded_count)
        frames, thumbnails = zip(*(self.samples[time] for time in times), strict=True)
        rows, miniatures = np.array([frame.row for frame in frames]), np.stack([frame.miniature for frame in frames])
        features, *regions = (output[: self.encoded_count] for output in self._outputs)
        return Index(
            times=np.array(times),
            edges=compute_edges(np.array(times), duration, cuts),
            features=features[rows],
            backbone=self.config.backbone,
            thumbnails=tuple(thumbnail.result() for thumbnail in thumbnails),
            warnings=warnings,
            revision=self.config.revision,
            recipe=self.config.recipe,
            regions=Regions(*regions, rows) if regions else None,  # type: ignore[call-arg]
            motion=compute_motion(miniatures),
            coarse=np.ones(len(times), bool) if self.is_coarse else None,
            cuts=cuts,
            miniatures=miniatures,
        )

    def _deduplicate(self, frame: Frame, miniature: np.ndarray) -> _DistinctFrame:
        """Return a nearby frame that `frame` duplicates, or else add `frame` to the batch."""
        position = bisect.bisect(self._distinct, frame.time, key=lambda distinct: distinct.time)
        neighbours = self._distinct[max(position - NEIGHBOURS_COMPARED, 0) : position + NEIGHBOURS_COMPARED]
        differences = [compute_difference(miniature, neighbour.miniature).max() for neighbour in neighbours]
        if self.config.skip_still and differences and min(differences) <= STILL_DIFFERENCE:
            return neighbours[np.argmin(differences)]
        if self.batch and self.batch[0].shape != frame.pixels.shape:
            self.submit_batch()
        self._distinct.insert(position, _DistinctFrame(frame.time, miniature, len(self._distinct)))
        self.batch.append(frame.pixels.copy())  # the caller may reuse its array
        return self._distinct[position]

    def _collect_batch(self) -> None:
        """Wait for the pending batch and append its outputs. Earlier indexes keep valid views of the earlier rows."""
        if not self._pending:
            return
        encoded, self._pending = self._pending.result(), None
        if encoded.recipe != self.config.recipe:
            raise ModelError(
                f"The encoder returned features of recipe {encoded.recipe}, but the index has {self.config.recipe}. "
                "Index the video again with one encoder."
            )
        arrays = [encoded.features, *(encoded.regions or ())]
        start, end = self.encoded_count, self.encoded_count + len(encoded.features)
        if not self._outputs or end > len(self._outputs[0]):
            previous = self._outputs
            self._outputs = [np.empty((2 * end, *array.shape[1:]), array.dtype) for array in arrays]
            for output, rows in zip(self._outputs, previous, strict=False):
                output[:start] = rows[:start]
        for output, array in zip(self._outputs, arrays, strict=True):
            output[start:end] = array
        self.encoded_count = end


def _make_thumbnail(image: Image.Image) -> bytes:
    image.thumbnail((THUMBNAIL_PIXELS, THUMBNAIL_PIXELS))
    image.save(jpeg := io.BytesIO(), "JPEG")
    return jpeg.getvalue()
