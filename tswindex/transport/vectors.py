"""Measures in Euclidean space as kernels take them, whether their points are coordinates or shared rows."""

from typing import NamedTuple

import numpy as np

from ..base.jit import jit
from ..measures import Array

NO_IDS = np.empty(0, np.int32)


class VectorMeasures(NamedTuple):
    """Item i has the points from `offsets[i]` to `offsets[i + 1]`."""

    ids: Array
    """The row of each point in a vocabulary, ascending within an item; empty if there is no vocabulary."""
    weights: Array
    offsets: Array
    vectors: Array
    by_id: bool
    """Has `vectors` a row for each id? If not, it has one for each point."""


@jit(inline=True, allocates=False)
def vector_row(measures: VectorMeasures, point: int) -> int:
    return measures.ids[point] if measures.by_id else point


class Surplus(NamedTuple):
    """What each side of a pair has more of than the other, once the mass that they share has cancelled."""

    query: Array
    item: Array
    shared: Array
    """For each point of the item, the point of the query that has its id, or −1."""


@jit(inline=True)
def surplus_for(query_points: int, item_points: int) -> Surplus:
    return Surplus(np.empty(query_points), np.empty(item_points), np.empty(item_points, np.int64))


@jit(allocates=False)
def cancel(query: VectorMeasures, stored: VectorMeasures, item: int, surplus: Surplus) -> None:
    """Write the `surplus` of the query and one item. At order 1, and only then, W(a, b) = W(their surpluses).

    That is because W₁ depends on a − b alone (Peyré and Cuturi, 2019, section 6.1).
    """
    start, stop = stored.offsets[item], stored.offsets[item + 1]
    ids, b, a = stored.ids[start:stop], stored.weights[start:stop], query.weights
    for i in range(len(a)):
        surplus.query[i] = a[i]
    for j in range(len(b)):
        surplus.item[j], surplus.shared[j] = b[j], -1
    i = j = 0
    while i < len(query.ids) and j < len(ids):
        ours, theirs = query.ids[np.uint64(i)], ids[np.uint64(j)]
        if ours == theirs:
            surplus.query[i], surplus.item[j], surplus.shared[j] = (
                max(a[i] - b[j], 0.0),
                max(b[j] - a[i], 0.0),
                i,
            )
        i += ours <= theirs
        j += ours >= theirs


@jit(allocates=False)
def longest(offsets: Array, items: Array) -> int:
    """The most points that any of `items` has."""
    most = 0
    for item in items:
        most = max(most, offsets[item + 1] - offsets[item])
    return most
