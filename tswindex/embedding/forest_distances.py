"""Distances from a row to stored measures on a forest, without making their rows.

The query q has mass only on some edges Q. On any other edge, all the mass of an item x counts. So with `rise`
the length of the path from a point up to Q,

    ‖φ(q) − φ(x)‖₁ = Σ over points of weight · rise  +  Σ over Q of |φ(q) − φ(x)|,

in which nothing cancels. The way from a node up to Q is found once a query, and the masses on Q are summed
for a vector of items at a time.
"""

from typing import NamedTuple

import numpy as np

from ..base import simd
from ..base.jit import jit
from ..base.l1 import scattered_distance
from ..base.rounding import CANCELLED
from ..base.rows import Csr, Fields
from ..measures import Array
from ..trees.tree import climb
from .forest import PlacedForest, Scratch, subtree_masses

_LANES = 8
"""So many items are summed at a time."""

_NOWHERE, _FIRST = 1, 2
"""The slots that mass is added to: one for what never reaches Q, then one for each entry of the query's row.

`Scratch.marks` has the slot of each column whose way is known, and `Scratch.masses` has its rise.
"""


class _Query(NamedTuple):
    """The edges Q, each after its parent."""

    values: Array
    lengths: Array
    above: Array
    """The slot that the mass below an edge goes to next."""
    rises: Array
    """How far it goes on the way, which is 0 unless a value of the row has underflowed."""


@jit
def distances(
    forest_fields: Fields,
    scratch_fields: Fields,
    row_fields: Fields,
    stored_fields: Fields,
    queries: Array,
    items: Array,
) -> Array:
    """`Embedding.distances`, for rows as `PlacedForest.rows` gives them."""
    forest, scratch = PlacedForest(*forest_fields), Scratch(*scratch_fields)
    rows, stored, found = Csr(*row_fields), Csr(*stored_fields), np.empty(len(items))
    start = 0
    while start < len(items):
        query, stop = queries[start], start + 1
        while stop < len(items) and queries[stop] == query:
            stop += 1
        size = rows.offsets[query + 1] - rows.offsets[query]
        own = slice(rows.offsets[query], rows.offsets[query + 1])
        edges = _Query(rows.values[own], np.empty(size), np.empty(size, np.int64), np.empty(size))
        masses = np.empty((_FIRST + size) * _LANES)
        _from_row(forest, scratch, rows.columns[own], edges, masses, stored, items[start:stop], found[start:])
        start = stop
    return found


@jit(allocates=False)
def _from_row(
    forest: PlacedForest,
    scratch: Scratch,
    columns: Array,
    query: _Query,
    masses: Array,
    stored: Csr,
    items: Array,
    found: Array,
) -> None:
    """A distance that is small enough to show the rounding in the masses is summed again, with care."""
    parent, length, attachments, leaves, _, extra_leaves = forest
    trail, rises, _, slots = scratch
    nodes, trees, known, norm = len(parent), attachments.shape[1], 0, 0.0
    for entry, column in enumerate(columns):
        above, rise = _NOWHERE, 0.0
        if column >= nodes:
            point = column - nodes
            query.lengths[entry] = leaves[point] if point < len(leaves) else extra_leaves[point - len(leaves)]
        else:
            query.lengths[entry] = length[column] * (1 / trees)
            if parent[column] >= 0:
                known = _find_way(forest, scratch, parent[column], known)
                above, rise = slots[parent[column]], rises[parent[column]]
        query.above[entry], query.rises[entry] = above, rise
        slots[column], trail[known] = _FIRST + entry, column
        known, norm = known + 1, norm + query.values[entry]

    for slot in range(len(masses)):
        masses[slot] = 0.0
    for first in range(0, len(items), _LANES):
        lanes = min(_LANES, len(items) - first)
        for lane in range(lanes):
            item, outside = items[first + lane], 0.0
            for entry in range(np.uint64(stored.offsets[item]), np.uint64(stored.offsets[item + 1])):
                point, weight = np.uint32(stored.columns[entry]), stored.values[entry]
                slot = slots[np.uint32(nodes + point)]
                masses[np.uint64(slot * _LANES + lane)] += weight
                rise = leaves[point] * (slot == 0)
                for tree in range(trees):
                    node = np.uint32(attachments[point, tree])
                    if not slots[node]:
                        known = _find_way(forest, scratch, attachments[point, tree], known)
                    masses[np.uint64(slots[node] * _LANES + lane)] += weight
                    rise += rises[node]
                outside += weight * rise
            found[first + lane] = outside
        _sum_on_query(query, masses)
        for lane in range(lanes):
            found[first + lane] += masses[lane]
    for column in trail[:known]:
        slots[column], rises[column] = 0, 0.0

    for pair, item in enumerate(items):
        if 0 < found[pair] < norm * CANCELLED:
            own = slice(stored.offsets[item], stored.offsets[item + 1])
            size = subtree_masses(forest, scratch, stored.columns[own], stored.values[own])
            found[pair] = scattered_distance(columns, query.values, scratch.masses, scratch.columns[:size])


@jit(inline=True, allocates=False)
def _find_way(forest: PlacedForest, scratch: Scratch, node: int, known: int) -> int:
    """Give `node` and those above it a slot and a rise. They join the `known` ones in `scratch.columns`."""
    trail, rises, _, slots = scratch
    size, share = climb(forest.parent, node, slots, trail, known), 1 / forest.attachments.shape[1]
    for step in range(np.uint64(known), np.uint64(size)):
        own, above = trail[step], forest.parent[trail[step]]
        if above >= 0:
            slots[own] = slots[np.uint32(above)]
            rises[own] = rises[np.uint32(above)] + forest.length[own] * share
        else:
            slots[own] = _NOWHERE
    return size


@jit(allocates=False)
def _sum_on_query(query: _Query, masses: Array) -> None:
    """Move the `masses` up Q, which clears its slots, and write each item's sum over it to slot 0."""
    sums = zeros = simd.splat(0.0)
    for step in range(len(query.values)):
        entry = np.uint64(len(query.values) - 1 - step)
        own, above = (_FIRST + len(query.values) - 1 - step) * _LANES, query.above[entry] * _LANES
        mass = simd.load(masses, own)
        simd.store(masses, own, zeros)
        simd.store(masses, above, simd.load(masses, above) + mass)
        gap = simd.absolute(mass * simd.splat(query.lengths[entry]) - simd.splat(query.values[entry]))
        sums += gap + mass * simd.splat(query.rises[entry])
    simd.store(masses, 0, sums)
