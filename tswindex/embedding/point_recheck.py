"""Exact distances to stored items whose sparse rows must be computed again."""

import weakref
from collections.abc import Callable

import numpy as np

from ..base import topk
from ..base.jit import jit
from ..base.l1 import sparse_distance
from ..base.rows import SparseRows
from ..measures import Array, Measures, offsets_of
from .forest import Arrays, scratch

Embed = Callable[[Measures], SparseRows]

_POINTS = 1 << 16
"""About this many stored points are embedded at a time."""


class Rechecker:
    """`Embedding.recheck` for one embedding. It may `keep` the rows it computes while their items live."""

    def __init__(self, keep: bool) -> None:
        self._keep = keep
        self._kept: dict[int, tuple[object, dict[int, tuple[Array, Array]]]] = {}

    def __call__(
        self, embed: Embed, queries: SparseRows, stored: Measures, start: int, top: Arrays, found: Arrays
    ) -> None:
        offsets, items, bounds = found
        own = queries.offsets, queries.columns, queries.values
        step = _POINTS * len(stored) // (len(stored.weights) + 1) + 1
        askers = np.arange(len(queries)).repeat(np.diff(offsets))
        waiting = np.arange(offsets[0], offsets[-1])
        early = waiting - offsets[askers] < top[0].shape[1]  # each query's first k rule out most of the rest
        for turn in np.flatnonzero(early), np.flatnonzero(~early):
            for first in range(0, len(turn), step):
                piece = turn[first : first + step]
                piece = piece[bounds[waiting[piece]] <= top[0][askers[piece], 0] * topk.SLACK]
                if len(piece):
                    chosen = items[waiting[piece]]
                    distinct, places = np.unique(chosen, return_inverse=True)
                    theirs = self._rows(embed, stored, distinct)
                    mass = scratch(max(queries.width, int(theirs[1].max(initial=0)) + 1))[2]
                    _push_pairs(own, theirs, askers[piece], places, start + chosen, mass, *top)

    def _rows(self, embed: Embed, stored: Measures, items: Array) -> Arrays:
        """The offsets, columns and values of the rows of `items`."""
        if not self._keep:
            rows = embed(stored.take(items))
            return rows.offsets, rows.columns, rows.values
        kept, key = self._kept, id(stored.offsets)
        known = kept.setdefault(key, (weakref.ref(stored.offsets, lambda _: kept.pop(key, None)), {}))[1]
        if new := [item for item in items.tolist() if item not in known]:
            rows = embed(stored.take(np.array(new)))
            for item, low, high in zip(new, rows.offsets, rows.offsets[1:], strict=False):
                known[item] = rows.columns[low:high].copy(), rows.values[low:high].copy()
        columns, values = zip(*map(known.__getitem__, items.tolist()), strict=True)
        return offsets_of(list(map(len, columns))), np.concatenate(columns), np.concatenate(values)


@jit(allocates=False)
def _push_pairs(
    queries: Arrays, items: Arrays, askers: Array, places: Array, at: Array, mass: Array,
    distances: Array, positions: Array,
) -> None:  # fmt: skip
    """Push the ℓ1 distance between row `askers[i]` of `queries` and row `places[i]` of `items`."""
    for pair in range(len(askers)):
        query, item = askers[pair], places[pair]
        a, b = slice(queries[0][query], queries[0][query + 1]), slice(items[0][item], items[0][item + 1])
        distance = sparse_distance(queries[1][a], queries[2][a], items[1][b], items[2][b], mass)
        topk.push(distances[query], positions[query], distance, at[pair])
