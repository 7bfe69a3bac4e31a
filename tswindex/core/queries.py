"""From checked queries to hits: TSW's nearest in each segment, then bounds and exact solves if asked."""

from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any

import numpy as np

from ..base.threads import parallel_map, thread_count
from ..base.topk import Neighbours
from ..hits import Hits
from ..measures import Array
from ..spaces.space import Batch
from .ingestion import Chunk, chunks, size_of, whole
from .options import Options, check_radius_count
from .state import State
from .tsw_search import tsw_nearest
from .wasserstein_search import SPARE_CANDIDATES, wasserstein_nearest

TSW_QUERIES, EXACT_QUERIES = 64, 8
"""The most queries that a thread takes at a time."""


def search(
    state: State, batch: Batch, options: Options, radii: Array | None, settled: Sequence[Array] | None = None
) -> list[Hits]:
    """`settled` has, for each query, the positions that an earlier round solved and took `radii` from."""
    queries, (k, order, candidates, allowed, effort) = batch.measures, options
    segments, nothing = [run.segment for run in state.segments], np.empty(0, np.int64)
    nearest, stages = (
        [Neighbours(nothing, np.empty(0))] * len(queries),
        [dict[str, int]() for _ in range(len(queries))],
    )

    def tsw(k: int, radii: Array | None, rough: bool) -> list[Neighbours]:
        embedding = state.covering(batch.domain)
        return tsw_nearest(embedding, queries, segments, allowed, k, radii, effort, rough)

    if k and order is None:
        nearest = tsw(k, radii, False)
    elif k and order is not None:
        if settled is None and (candidates or k < sum(map(np.count_nonzero, allowed))):
            nearest = tsw(candidates or k + SPARE_CANDIDATES, None, not candidates)
        first, metric = [own.positions for own in nearest], state.space.metric(batch.domain)
        skipped = None if candidates else first if settled is None else settled
        nearest, stages = wasserstein_nearest(
            metric, order, queries, segments, allowed, k, radii, first, skipped
        )
    starts, found = [0, *accumulate([segment.count for segment in segments])], []
    for query, (positions, distances) in enumerate(nearest):
        ids, metadata = _describe(state, starts, positions.tolist())
        dropped = batch.dropped[query] if batch.dropped else ()
        found.append(Hits(ids, distances, metadata, dropped, stages[query]))
    return found


def search_many(
    state: State, items: Any, options: Options, radii: Array | None, threads: int | None
) -> list[Hits]:
    """`search` in pieces, small enough to share among threads and to bound the memory of their heaps."""
    items = whole(state.space, items)
    count, workers = size_of(items), thread_count(threads)
    check_radius_count(radii, count)
    most = TSW_QUERIES if options.order is None else EXACT_QUERIES
    size = max(1, min(most, count // (4 * workers), 2**20 // (1 + (options.candidates or options.k))))

    def answer(piece: Chunk) -> list[Hits]:
        own = radii[piece.start : piece.start + piece.size] if radii is not None and radii.ndim else radii
        return search(state, piece.read(state.space, state.domain), options, own)

    return list(chain.from_iterable(parallel_map(answer, chunks(state.space, items, size), workers)))


def _describe(state: State, starts: list[int], positions: list[int]) -> tuple[list[Any], list[Any]]:
    """The ids and the metadata of the items at `positions`."""
    if len(state.segments) == 1:
        segment = state.segments[0].segment
        return [*map(segment.ids.__getitem__, positions)], segment.metadata(positions)
    ids, metadata = [], []
    for position in positions:
        run = bisect(starts, position) - 1
        segment, item = state.segments[run].segment, position - starts[run]
        ids.append(segment.ids[item])
        metadata += segment.metadata([item])
    return ids, metadata
