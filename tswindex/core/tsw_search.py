"""The nearest stored items under TSW: back ends propose candidates, and exact distances re-rank them."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..backends.searcher import Candidates
from ..base import topk
from ..base.jit import jit
from ..base.topk import Neighbours
from ..embedding.embedding import Embedding
from ..measures import Array, Measures
from .segment import Segment

_FEW = 32
"""So few candidates take less time in one batch than in two."""

_DONE = -1
"""Stands for the item of a candidate that has been in a batch."""


def tsw_nearest(
    embedding: Embedding,
    queries: Measures,
    segments: Sequence[Segment],
    allowed: Sequence[Array],
    k: int,
    radii: Array | None = None,
    effort: float = 1.0,
    rough: bool = False,
) -> list[Neighbours]:
    """Each query's `k` >= 1 nearest among the `allowed` items of each segment, within its radius.

    If `rough`, they need only be near, and their distances may be lower bounds.
    """

    def nearest(queries: Measures, group: int, radii: Array | None) -> list[Neighbours]:
        """For queries of one group. This is the re-rank, and nothing else sees its heaps."""
        rows, top, start = embedding.rows(queries), topk.heaps(len(queries), k, radii), 0
        thresholds = top[0][:, 0].copy()
        for segment, mask in zip(segments, allowed, strict=True):
            searcher, mask = segment.searcher, _searched(segment, mask, group, k)
            for found in searcher.candidates(rows, mask, k, thresholds, effort):
                if found.exact or (rough and searcher.has_tight_bounds):
                    _push(found.queries, found.items, found.bounds, start, *top, thresholds)
                    continue
                for asking, items in _batches(found, thresholds, k):
                    distances = embedding.distances(rows, segment.measures, asking, items)
                    _push(asking, items, distances, start, *top, thresholds)
            start += segment.count
        return topk.neighbours(top)

    groups = embedding.groups(queries)
    if groups is None or len(groups) == 1:
        return nearest(queries, 0 if groups is None else groups.item(), radii)
    hits: dict[int, Neighbours] = {}
    for group in set(groups.tolist()):
        own = np.flatnonzero(groups == group)
        own_radii = None if radii is None else np.broadcast_to(radii, len(queries))[own]
        hits.update(zip(own.tolist(), nearest(queries.take(own), group, own_radii), strict=True))
    return [hits[query] for query in range(len(queries))]


def _searched(segment: Segment, allowed: Array, group: int, k: int) -> Array:
    """The `allowed` items that can be among the `k` nearest of a query in `group`."""
    allowed = segment.duplicates.first(allowed, k)
    if segment.groups is None:
        return np.zeros_like(allowed) if group else allowed
    return allowed & (segment.groups == group)


def _batches(found: Candidates, thresholds: Array, size: int) -> Iterator[tuple[Array, Array]]:
    """The most promising pairs first, since their distances lower the `thresholds` for the rest."""
    more = len(found.items) > _FEW
    if len(found.items) and not more:
        yield found.queries, found.items
    while more:
        queries, items, more = _batch(found.queries, found.items, found.bounds, thresholds, size)
        yield queries, items
        size *= 4


@jit
def _batch(
    queries: Array, items: Array, bounds: Array, thresholds: Array, size: int
) -> tuple[Array, Array, bool]:
    """Take each query's first `size` candidates within its threshold, and any that none can rule out.

    Returns their queries and items, and whether any are left.
    """
    asking, batch = np.empty(len(items), np.int64), np.empty(len(items), np.int64)
    taken, count, more = np.zeros(len(thresholds), np.int64), 0, False
    for pair, query in enumerate(queries):
        if items[pair] == _DONE or bounds[pair] > thresholds[query] * topk.SLACK:
            continue
        if taken[query] < size or bounds[pair] <= 0:
            asking[count], batch[count], items[pair] = query, items[pair], _DONE
            taken[query] += 1
            count += 1
        else:
            more = True
    return asking[:count], batch[:count], more


@jit(allocates=False)
def _push(
    queries: Array, items: Array, found: Array, start: int, distances: Array, positions: Array, kth: Array
) -> None:
    """Offer the distances `found` for some pairs to the heaps, and update each query's `kth` distance."""
    for pair, query in enumerate(queries):
        topk.push(distances[query], positions[query], found[pair], start + items[pair])
        kth[query] = distances[query, 0]
