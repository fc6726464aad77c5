"""Combines the samples of two indexes of one video."""

from dataclasses import replace

import numpy as np

from vtg.index.index import Index, compute_edges
from vtg.index.motion import compute_motion
from vtg.index.regions import Regions

REPLACED_WITHIN_SECONDS = 0.25 + 1e-6


def merge_samples(base: Index, added: Index, positions: np.ndarray | None = None) -> Index:
    """Return `base` with the full-quality samples of `added`: those at `positions`, or all of them.

    Coarse samples within `REPLACED_WITHIN_SECONDS` of an added sample are dropped. Edges follow the cuts of `base`.
    """
    assert base.miniatures is not None and added.miniatures is not None
    positions = np.arange(len(added.times)) if positions is None else positions
    added_times = added.times[positions]
    coarse = np.zeros(len(base.times), bool) if base.coarse is None else base.coarse
    window = np.searchsorted(added_times, [base.times - REPLACED_WITHIN_SECONDS, base.times + REPLACED_WITHIN_SECONDS])
    kept = np.flatnonzero(~(coarse & (window[0] < window[1])))
    rows = np.concatenate([kept, len(base.times) + positions])  # in the concatenation of both indexes
    times, order = np.unique(np.concatenate([base.times[kept], added_times]), return_index=True)
    rows = rows[order]

    coarse = np.pad(coarse, (0, len(added.times)))[rows]
    miniatures = np.concatenate([base.miniatures, added.miniatures])[rows]
    thumbnails = base.thumbnails + added.thumbnails
    regions = None
    if base.regions and added.regions:
        regions = Regions.join([base.regions, added.regions]).take(rows).drop_unused()
    return replace(
        base,
        times=times,
        edges=compute_edges(times, base.duration, base.cuts),
        features=np.concatenate([base.features, added.features])[rows],
        thumbnails=tuple(thumbnails[row] for row in rows) if base.thumbnails else (),
        regions=regions,
        motion=compute_motion(miniatures),
        coarse=coarse if coarse.any() else None,
        miniatures=miniatures,
    )
