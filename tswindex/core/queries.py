"""From checked queries to hits: TSW's nearest in each segment, then bounds and exact solves if asked."""

from bisect import bisect
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, chain
from typing import Any

import numpy as np

from .. import topk
from ..embedding.embedding import Embedding
from ..hits import Hits
from ..jit import borrowing
from ..measures import Array, Measures
from ..spaces.space import Batch
from ..threads import spread, thread_count
from ..topk import Top
from ..transport.ground import Pool
from ..transport.search import SPARE_SEEDS, settle_rest, settle_seeds
from .intake import Piece, pieces, size_of, whole
from .options import Options, check_radius_count
from .state import State

TSW_QUERIES, EXACT_QUERIES = 64, 8
"""The most queries that a thread takes at a time."""


def search(
    state: State, batch: Batch, options: Options, radii: Array | None, settled: Sequence[Array] | None = None
) -> list[Hits]:
    """`settled` has, for each query, the positions that an earlier round solved and took `radii` from."""
    count = len(batch.measures)
    top = _heaps(count, max(options.k, 1), radii)
    starts = [0, *accumulate([run.segment.count for run in state.runs])]
    stages: Sequence[dict[str, int]] = ()
    if options.k and options.order is None:
        _tree_sliced(state, batch, options, starts, top)
    elif options.k:
        stages = _wasserstein(state, batch, options, starts, top, settled)
    found = []
    for query, size in enumerate(topk.finish(*top).tolist()):
        ids, metadata = _describe(state, starts, top[1][query, :size].tolist())
        dropped = batch.dropped[query] if batch.dropped else ()
        found.append(
            Hits(ids, top[0][query, :size].copy(), metadata, dropped, stages[query] if stages else {})
        )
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

    def answer(piece: Piece) -> list[Hits]:
        own = radii[piece.start : piece.start + piece.size] if radii is not None and radii.ndim else radii
        return search(state, piece.read(state.space, state.support), options, own)

    return list(chain.from_iterable(spread(answer, pieces(state.space, items, size), workers)))


def _heaps(count: int, k: int, radii: Array | None) -> Top:
    top = topk.empty(count, k, np.inf)
    if radii is not None:
        top[0][:] = radii.reshape(-1, 1)
    return top


def _tree_sliced(state: State, batch: Batch, options: Options, starts: list[int], top: Top) -> None:
    embedding = state.grown().covering(batch.support.extra)
    groups = embedding.groups(batch.measures)
    if groups is None:
        _search_group(state, embedding, batch.measures, 0, options, starts, top)
        return
    for group in set(groups.tolist()):
        queries = np.flatnonzero(groups == group)
        own = top[0][queries], top[1][queries]
        _search_group(state, embedding, batch.measures.take(queries), group, options, starts, own)
        top[0][queries], top[1][queries] = own


def _search_group(
    state: State,
    embedding: Embedding,
    queries: Measures,
    group: int,
    options: Options,
    starts: list[int],
    top: Top,
) -> None:
    rows = embedding.rows(queries)
    for run, allowed, start in zip(state.runs, options.allowed, starts, strict=False):
        segment = run.segment
        allowed = segment.twins.first(allowed, top[0].shape[1])
        if segment.groups is not None:
            allowed = allowed & (segment.groups == group)
        elif group:
            continue
        if options.order and not options.candidates and segment.backend == "inverted":
            recheck = partial(_push_bounds, start, *top)
        else:
            recheck = partial(embedding.recheck, rows, segment.measures, start, top)
        segment.searcher.search(rows, allowed, start, top, recheck, options.effort)


@borrowing
def _push_bounds(
    start: int, distances: Array, positions: Array, offsets: Array, items: Array, bounds: Array
) -> None:
    """A `Recheck` for the seeds of an exact search, which need only be near."""
    for query in range(len(distances)):
        for entry in range(offsets[query], offsets[query + 1]):
            topk.push(distances[query], positions[query], bounds[entry], start + items[entry])


def _wasserstein(
    state: State, batch: Batch, options: Options, starts: list[int], top: Top, settled: Sequence[Array] | None
) -> list[dict[str, int]]:
    count, order = len(batch.measures), options.order or 1.0
    wants_all = options.k == sum(np.count_nonzero(allowed) for allowed in options.allowed)
    seeds = topk.empty(count, options.candidates or (1 if wants_all else options.k + SPARE_SEEDS), np.inf)
    if settled is None and (options.candidates or not wants_all):
        _tree_sliced(state, batch, options, starts, seeds)

    ground, pools, twins = state.space.ground(batch.support), [], 0
    for run, allowed, start in zip(state.runs, options.allowed, starts, strict=False):
        segment = run.segment
        if options.candidates is None and not segment.summary:
            segment.summary = ground.summarise(segment.measures)
        wanted = segment.twins.first(allowed, options.k + SPARE_SEEDS)
        twins += 0 if wanted is allowed else int(np.count_nonzero(allowed != wanted))
        pools.append(Pool(segment.measures, segment.summary, wanted, start))

    stages = []
    for query, size in enumerate(topk.finish(*seeds).tolist()):
        probe = ground.probe(batch.measures.span(query, query + 1), order)
        counts = np.zeros(len(ground.stages), np.int64)
        own, heap = seeds[1][query, :size], (top[0][query], top[1][query])
        settle_seeds(probe, pools, own, heap, counts)
        if options.candidates is None:
            settle_rest(probe, pools, own if settled is None else settled[query], heap, counts)
            counts[0] += twins
        stages.append(dict(zip(ground.stages, counts.tolist(), strict=True)))
    return stages


def _describe(state: State, starts: list[int], positions: list[int]) -> tuple[list[Any], list[Any]]:
    """The ids and the metadata of the items at `positions`."""
    if len(state.runs) == 1:
        segment = state.runs[0].segment
        return [*map(segment.ids.__getitem__, positions)], segment.metadata(positions)
    ids, metadata = [], []
    for position in positions:
        run = bisect(starts, position) - 1
        segment, item = state.runs[run].segment, position - starts[run]
        ids.append(segment.ids[item])
        metadata += segment.metadata([item])
    return ids, metadata
