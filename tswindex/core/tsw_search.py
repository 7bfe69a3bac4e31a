"""The nearest stored items under TSW: back ends propose candidates, and exact distances re-rank them."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..backends import codes
from ..backends.choice import PLAIN
from ..backends.dense import DenseSearcher
from ..backends.inverted import InvertedSearcher
from ..backends.inverted_scan import scan
from ..backends.searcher import Candidates
from ..backends.sketch import sketch_dense
from ..base import topk
from ..base.jit import jit
from ..base.l1 import dense_distance
from ..base.row_pairs import dense_pair_distances, pair_distances
from ..base.rows import DenseRows, Fields, Rows
from ..base.topk import Neighbours
from ..embedding import forest_distances
from ..embedding.embedding import Embedding
from ..embedding.forest import scratch
from ..embedding.vocabulary import VocabularyEmbedding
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
    groups = embedding.groups(queries)
    if groups is not None and len(groups) > 1 and groups.min() < groups.max():
        hits: dict[int, Neighbours] = {}
        for group in set(groups.tolist()):
            own = np.flatnonzero(groups == group)
            own_radii = None if radii is None else np.broadcast_to(radii, len(queries))[own]
            found = tsw_nearest(embedding, queries.take(own), segments, allowed, k, own_radii, effort, rough)
            hits.update(zip(own.tolist(), found, strict=True))
        return [hits[query] for query in range(len(queries))]

    group = 0 if groups is None else groups.item(0)
    rows, top, start = embedding.rows(queries), topk.heaps(len(queries), k, radii), 0
    for segment, mask in zip(segments, allowed, strict=True):
        searcher, mask = segment.searcher, _searched(segment, mask, group, k)
        if type(searcher) is InvertedSearcher and type(embedding) is VocabularyEmbedding and not rough:
            _among_words(searcher.fields, *embedding.fields(rows, segment.measures), mask, start, *top)
        elif type(searcher) is DenseSearcher and searcher.kept:
            among_kept_rows(*searcher.kept, rows.dense(), mask, start, *top)
        else:
            thresholds = top[0][:, 0].copy()
            for pairs in searcher.candidates(rows, mask, k, thresholds, effort):
                if rough and searcher.has_tight_bounds:
                    _push(pairs.queries, pairs.items, pairs.bounds, start, *top, thresholds)
                    continue
                for asking, items in _batches(pairs, thresholds, k):
                    distances = _distances(embedding, rows, segment, asking, items)
                    _push(asking, items, distances, start, *top, thresholds)
        start += segment.count
    return topk.neighbours(top)


def _distances(embedding: Embedding, rows: Rows, segment: Segment, queries: Array, items: Array) -> Array:
    """`Embedding.distances`, from the segment's own rows where it has those."""
    if segment.backend == PLAIN and isinstance(rows, DenseRows):
        if segment.plain_rows is None:
            segment.plain_rows = embedding.rows(segment.measures).dense()
        return dense_pair_distances(rows.matrix, queries, segment.plain_rows, items)
    if (kept := segment.rows) is None:
        return embedding.distances(rows, segment.measures, queries, items)
    return pair_distances(rows.sparse(), queries, kept, items, scratch(max(rows.width, kept.width)).masses)


def _searched(segment: Segment, allowed: Array, group: int, k: int) -> Array:
    """The `allowed` items that can be among the `k` nearest of a query in `group`."""
    allowed = segment.tsw_duplicates.first(allowed, k)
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
def _among_words(
    index: Fields,
    forest: Fields,
    room: Fields,
    rows: Fields,
    stored: Fields,
    allowed: Array,
    start: int,
    distances: Array,
    positions: Array,
) -> None:
    """The loop of `tsw_nearest` in one call, for a vocabulary in an inverted index."""
    thresholds, k = np.empty(len(distances)), distances.shape[1]
    for query in range(len(distances)):
        thresholds[query] = distances[query, 0]
    queries, items, bounds = scan(index, rows[0], rows[1], rows[2], allowed, k, thresholds)
    size, more = k + 2, True
    while more:
        asking, batch, more = _batch(queries, items, bounds, thresholds, size)
        found = forest_distances.distances(forest, room, rows, stored, asking, batch)
        _push(asking, batch, found, start, distances, positions, thresholds)
        size *= 4


@jit
def among_kept_rows(
    stored: Fields,
    buckets: Fields,
    rows: Array,
    queries: Array,
    allowed: Array,
    start: int,
    distances: Array,
    positions: Array,
) -> None:
    """The same for a dense back end that has kept the `rows`, whose two rounds are these."""
    for query in range(len(queries)):
        sketch, error = sketch_dense(buckets, queries[query : query + 1])
        lower = codes.coarse_bounds(stored, sketch, error)
        own, least, at = queries[query], distances[query], positions[query]
        for most in (len(least), 0):
            _, items, bounds, more = codes.refine(stored, lower, sketch, error, allowed, most, least)
            for entry, item in enumerate(items):
                if bounds[entry] <= least[0] * topk.SLACK:
                    topk.push(least, at, dense_distance(own, rows[item]), start + item)
            if not more:
                break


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
