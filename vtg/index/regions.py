"""Region features of each sampled frame, which detect small objects and locate them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

BLOCK_FRAMES = 16  # converted to float32, a block still fits in the CPU cache


@dataclass(frozen=True, eq=False)
class Regions:
    """K regions in each of P encoded frames. Samples of a still scene share one encoded frame."""

    vectors: np.ndarray  # (P, K, D) int8; only their directions are meaningful
    lengths: np.ndarray  # (P, K) the norms of `vectors`
    attention: np.ndarray  # (P, K) each region's pooling weight in the frame's feature
    owners: np.ndarray  # (P, G, G) uint8: the region of each cell of a grid over the whole upright frame
    picture_of: np.ndarray  # (T,) the encoded frame of each sample

    @classmethod
    def join(cls, parts: Sequence["Regions"]) -> "Regions":
        """Concatenate the samples of `parts`."""
        offsets = np.cumsum([0, *(len(part.vectors) for part in parts[:-1])])
        parts = [replace(part, picture_of=part.picture_of + n) for part, n in zip(parts, offsets, strict=True)]
        return cls(**{name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])})

    def take(self, samples: np.ndarray) -> "Regions":
        """Select the samples at the positions `samples`, sharing the encoded frames."""
        return replace(self, picture_of=self.picture_of[samples])

    def drop_unused(self) -> "Regions":
        """Return a copy with only the encoded frames that samples refer to, in the order of their first samples."""
        _, first_samples, inverse = np.unique(self.picture_of, return_index=True, return_inverse=True)
        used, picture_of = self.picture_of[np.sort(first_samples)], first_samples.argsort().argsort()[inverse]
        return Regions(self.vectors[used], self.lengths[used], self.attention[used], self.owners[used], picture_of)

    def compute_cosines(self, texts: np.ndarray) -> np.ndarray:
        """Return the `(P, K, N)` dot products of each region's unit vector with `texts`, of shape `(N, D)`."""
        blocks = np.split(self.vectors, range(BLOCK_FRAMES, len(self.vectors), BLOCK_FRAMES))
        products = np.concatenate([block.reshape(-1, block.shape[-1]).astype(np.float32) @ texts.T for block in blocks])
        return products.reshape(*self.lengths.shape, -1) / self.lengths[..., None]

    def to_arrays(self) -> dict[str, np.ndarray]:
        return vars(self)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Regions":
        return cls(**arrays)
