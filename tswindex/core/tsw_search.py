"""The nearest stored items under TSW: each segment's back end proposes, and the embedding re-ranks."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..base import topk
from ..base.jit import jit
from ..base.topk import Neighbours
from ..embedding.embedding import Embedding
from ..measures import Array, Measures
from .segment import Segment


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
    top, groups = topk.heaps(len(queries), k, radii), embedding.groups(queries)
    for group in {0} if groups is None else set(groups.tolist()):
        chosen = slice(None) if groups is None else np.flatnonzero(groups == group)
        own, start = (top[0][chosen], top[1][chosen]), 0
        rows = embedding.rows(queries if isinstance(chosen, slice) else queries.take(chosen))
        for segment, mask in zip(segments, allowed, strict=True):
            mask = segment.duplicates.first(mask, k)
            if segment.groups is not None:
                mask = mask & (segment.groups == group)
            if rough and segment.backend == "inverted":
                recheck = partial(_push_bounds, start, *own)
            else:
                recheck = partial(embedding.recheck, rows, segment.measures, start, own)
            if segment.groups is not None or not group:
                segment.searcher.search(rows, mask, start, own, recheck, effort)
            start += segment.count
        if groups is not None:
            top[0][chosen], top[1][chosen] = own
    return topk.neighbours(top)


@jit(allocates=False)
def _push_bounds(
    start: int, distances: Array, positions: Array, offsets: Array, items: Array, bounds: Array
) -> None:
    for query in range(len(distances)):
        for entry in range(offsets[query], offsets[query + 1]):
            topk.push(distances[query], positions[query], bounds[entry], start + items[entry])
