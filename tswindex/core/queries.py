"""From a request and a user's items to hits."""

from collections.abc import Iterator
from itertools import chain, compress, pairwise
from typing import Any

import numpy as np

from ..backends.choice import is_exact
from ..base.frames import python_values
from ..base.progress import tracked
from ..base.threads import in_this_thread, interruptibly, off_main_thread, parallel_map, thread_count
from ..base.topk import Neighbours
from ..hits import Hits
from ..measures import Array
from ..spaces.space import Batch
from .distances import Distance, Search
from .ingestion import Chunk, chunks, size_of, whole
from .records import Id
from .request import Request
from .segment import LiveSegment, metadata_at
from .state import Layout, State
from .where import check_where, matching

_HEAP_ENTRIES = 2**20
"""The heaps of the queries that a thread takes at a time have about this many entries at most."""


def query(state: State, item: Any, request: Request) -> Hits:
    allowed, k = scope(state, request)
    batch = in_this_thread(state.space.read, python_values([item]), state.domain)
    search = Search(state, batch, 0, allowed, k, request.radii, request.effort or 1.0)
    return interruptibly(request.distance.work(search), _hits, request.distance, search)[0]


def query_many(state: State, items: Any, request: Request) -> list[Hits]:
    """In chunks, small enough to share among threads and to bound the memory of their heaps."""
    allowed, k = scope(state, request)
    items, distance, radii = whole(state.space, items), request.distance, request.radii
    count = size_of(items)
    if radii is not None and radii.ndim and len(radii) != count:
        raise ValueError(f"there are {len(radii)} radii for {count} queries")
    fitting = _HEAP_ENTRIES // (1 + min(distance.candidates or k, len(state)))
    size = max(1, min(distance.queries_a_task, count // (4 * thread_count(None)), fitting))

    def answer(chunk: Chunk) -> list[Hits]:
        found: list[Hits] = []
        for start, batch in _runs(chunk.read(state.space, state.domain, request.skip_empty), chunk):
            found += [Hits([], np.empty(0), []) for _ in range(start - chunk.start - len(found))]
            if count := len(batch.measures):
                own = radii[start : start + count] if radii is not None and radii.ndim else radii
                found += _hits(distance, Search(state, batch, start, allowed, k, own, request.effort or 1.0))
        return found

    answers = parallel_map(answer, chunks(state.space, items, size))
    answers = tracked(answers, "Searching", "queries", count, len)
    return off_main_thread(list, chain.from_iterable(answers))


def scope(state: State, request: Request) -> tuple[list[Array], int]:
    """Which items of each segment may be hits, and how many hits a query can have. Filters apply here."""
    if request.effort is not None and is_exact(state.backend):
        raise ValueError(f"effort applies only to an approximate back end, and {state.backend!r} is exact")
    allowed, count = state.layout.alive, state.layout.size
    if request.where is not None:
        if not request.where_is_checked:
            check_where(request.where, state)
        allowed, count = matching(request.where, state)
    if request.only is not None or request.without is not None:
        allowed = [_narrowed(live, mask, request) for live, mask in zip(state.segments, allowed, strict=True)]
        count = sum(int(np.count_nonzero(mask)) for mask in allowed)
    return allowed, min(request.k or request.distance.candidates or count, count)


def selected(state: State, request: Request) -> list[Id]:
    """The ids that a request allows, in the order of insertion."""
    masks = zip(state.layout.segments, scope(state, request)[0], strict=True)
    return [name for segment, mask in masks for name in compress(segment.ids, mask.tolist())]


def _narrowed(live: LiveSegment, mask: Array, request: Request) -> Array:
    if request.only is not None:
        mask = mask & live.mask(request.only)
    if request.without is not None and len(own := live.find({request.without})):
        mask = mask.copy()
        mask[own] = False
    return mask


def _runs(batch: Batch, chunk: Chunk) -> Iterator[tuple[int, Batch]]:
    """The runs of a chunk's queries between its empty ones, each with the position of its first."""
    if not batch.skipped:
        yield chunk.start, batch
        return
    for earlier, (before, after) in enumerate(pairwise([-1, *batch.skipped, chunk.size])):
        start, stop = before + 1 - earlier, after - earlier
        dropped = batch.dropped and batch.dropped[start:stop]
        yield chunk.start + before + 1, Batch(batch.measures.span(start, stop), batch.domain, (), dropped)


def _hits(distance: Distance, search: Search) -> list[Hits]:
    if search.k:
        nearest, stages = distance.nearest(search)
    else:
        nearest, stages = [Neighbours(np.empty(0, np.int64), np.empty(0))] * len(search.queries.measures), ()
    found, dropped = [], search.queries.dropped
    for query, (positions, distances) in enumerate(nearest):
        ids, metadata = describe(search.state.layout, positions.tolist())
        words = dropped[query] if dropped else ()
        found.append(Hits(ids, distances, metadata, words, stages[query] if stages else {}))
    return found


def describe(layout: Layout, positions: list[int]) -> tuple[list[Any], list[Any]]:
    """The ids and the metadata of the items at `positions`."""
    if len(layout.segments) == 1:
        segment = layout.segments[0]
        return [*map(segment.ids.__getitem__, positions)], segment.metadata(positions)
    located = layout.locate(positions)
    return [segment.ids[item] for segment, item in located], metadata_at(located)
