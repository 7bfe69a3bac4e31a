"""A basis of the network simplex method, and its pivots (Cunningham, A Network Simplex Method, 1976).

The basis is a spanning tree on the m columns (nodes 0 to m − 1) and the n rows (nodes m on). A node holds
the arc to its parent. Flows are integers, an arc without flow always hangs a row from a column (the tree is
*strongly feasible*), and potentials are sums of costs on a grid: so pivots are exact and cannot cycle.

The tree's shape is kept as the times at which a walk around it enters and leaves each node. Moving a subtree
shifts three ranges of times, so a pivot is one pass of vector instructions with no list to follow.
The reduced cost of an arc is cost[i, j] − potential[j] + potential[m + i].
"""

from typing import Any, NamedTuple

import numpy as np

from ...base.jit import jit
from ...base.l1 import two_sum
from ...base.simd import at_most, load, select, splat, store
from ...measures import Array
from ..duals import column_of, row_minimum


class Basis(NamedTuple):
    """Arrays by node, padded to whole vectors. The root is its own parent, and is entered at time 0."""

    parent: Array
    flow: Array
    enter: Array
    leave: Array
    potential: Array


class _Pivot(NamedTuple):
    leaving: int
    """The node whose arc leaves the basis."""
    inner: int
    """The end of the entering arc that is below that node."""
    outer: int


@jit
def greedy_basis(cost: Array, mass: Array, v: Array) -> Basis:
    """Let each row in turn fill the open columns of least cost[i, j] − v[j]. Uses up `mass` and `v`."""
    n, m = cost.shape
    size = (n + m + 15) & -16
    parent, enter, leave = np.empty(size, np.uint32), np.empty(size, np.uint32), np.empty(size, np.uint32)
    flow, closed = np.empty(size, np.int64), np.empty(size, np.int64)
    for node in range(size):
        enter[node], leave[node] = 0, 1
    i = j = 0
    for step in range(n + m - 1):
        j = column_of(cost, i, v, row_minimum(cost, i, v))
        if mass[j] <= mass[m + i] and step - i < m - 1:
            child, above, v[j] = j, m + i, -np.inf
        else:
            child, above, i = m + i, j, i + 1
        closed[step], parent[child], flow[child] = child, above, mass[child]
        mass[above] -= mass[child]
        leave[above] += leave[child] + 1
    parent[j], flow[j], mass[j] = j, 0, 1
    for step in range(n + m - 2, -1, -1):  # `mass` now holds the next free time below each node
        child = closed[step]
        enter[child] = mass[parent[child]]
        leave[child] += enter[child]
        mass[child], mass[parent[child]] = enter[child] + 1, leave[child] + 1
    return Basis(parent, flow, enter, leave, np.empty(size))


@jit(inline=True, allocates=False)
def arc(parent: Array, node: int, m: int) -> tuple[int, int]:
    """The row and column of the arc that `node` holds."""
    return max(node, parent[node]) - m, min(node, parent[node])


@jit(inline=True)
def _on_grid(value: float, grid: float) -> float:
    return np.rint(value / grid) * grid


@jit
def set_potentials(cost: Array, basis: Basis, grid: float, cap: float) -> tuple[float, Array]:
    """Make every arc of the tree tight for its cost, capped and put on the `grid` unless that is 0.

    Gives the largest magnitude, and what rounding took from each potential.
    """
    n, m = cost.shape
    parent, _, enter, _, potential = basis
    entered, rest = np.empty(2 * (n + m), np.int64), np.empty(len(potential))
    for node in range(len(potential)):
        potential[node] = rest[node] = 0.0
    for time in range(len(entered)):
        entered[time] = -1
    for node in range(n + m):
        entered[enter[node]] = node
    count, largest = 0, 0.0
    for time in range(1, len(entered)):
        entered[count] = entered[time]
        count += entered[time] >= 0
    for place in range(count):
        node = entered[place]
        step = min(cost[arc(parent, node, m)], cap)
        step = _on_grid(step, grid) if grid else step
        potential[node], lost = two_sum(potential[parent[node]], step if node < m else -step)
        rest[node] = rest[parent[node]] + lost
        largest = max(largest, abs(potential[node]))
    return largest, rest


@jit(allocates=False)
def improve(cost: Array, basis: Basis, grid: float, row: int, pivots: int) -> tuple[int, int]:
    """Pivot until no reduced cost is below −`grid`, or `pivots` times. Gives the next row and the count.

    Each pivot takes the best arc of the next block of rows that has one.
    """
    n, m = cost.shape
    potential, block = basis.potential, 4 + 256 // m
    for made in range(pivots):
        best, best_row, best_lowest, due = -grid, -1, 0.0, block
        for seen in range(n):
            if seen == due:
                if best_row >= 0:
                    break
                due += block
            lowest = row_minimum(cost, row, potential)
            reduced = lowest + potential[m + row]
            better = reduced < best
            best_row, best_lowest = (row if better else best_row), (lowest if better else best_lowest)
            best = min(best, reduced)
            row = row + 1 if row + 1 < n else 0
        if best_row < 0:
            return row, made
        i, j = m + best_row, column_of(cost, best_row, potential, best_lowest)
        reduced = _on_grid(cost[best_row, j], grid) - potential[j] + potential[i]
        leaving, moved, on_row_side = _push(basis, i, j)
        inner, outer, change = (i, j, -reduced) if on_row_side else (j, i, reduced)
        pivot = _Pivot(int(np.int64(leaving)), inner, outer)
        start, stop = _move_subtree(basis, pivot, change)
        _reverse_path(basis, pivot, moved, start, stop)
    return row, pivots


@jit(inline=True, allocates=False)
def _push(basis: Basis, i: int, j: int) -> tuple[Any, int, bool]:
    """Send all that fits around the cycle that arc (i, j) closes. Gives the node whose arc leaves, the flow,
    and whether that node is above i. Of the emptied arcs, the last on the way round from the apex leaves.
    """
    parent, flow, enter, leave, _ = basis
    first, last = min(enter[i], enter[j]), max(enter[i], enter[j])
    moved, leaving = 1 << 62, np.uint32(0)
    node = np.uint32(i)
    while (enter[node] > first) | (leave[node] < last):
        leaving = node if flow[node] < moved else leaving
        moved = min(moved, flow[node])
        node = parent[parent[node]]
    node = np.uint32(j)
    while (enter[node] > first) | (leave[node] < last):
        leaving = node if flow[node] <= moved else leaving
        moved = min(moved, flow[node])
        node = parent[parent[node]]
    if moved:
        for end in (i, j):
            node, change = np.uint32(end), -moved
            while (enter[node] > first) | (leave[node] < last):
                flow[node] += change
                node, change = parent[node], -change
    return leaving, moved, (enter[leaving] <= enter[i]) & (enter[i] < leave[leaving])


@jit(inline=True)
def _between(times: Any, first: Any, count: Any) -> Any:
    """The bits of the lanes that are among `count` times from `first` on."""
    return ~at_most(splat(np.uint32(count)), times - splat(np.uint32(first)))


@jit(inline=True, allocates=False)
def _move_subtree(basis: Basis, pivot: _Pivot, change: float) -> tuple[Any, Any]:
    """Retime the subtree that the pivot moves, and add `change` to its potentials. Gives its new times."""
    (_, _, enter, leave, potential), (leaving, inner, outer) = basis, pivot
    low, high = np.int64(enter[leaving]), np.int64(leave[leaving])
    cut, hook, span = np.int64(enter[inner]), np.int64(enter[outer]), high - low + 1
    if hook < low:
        start, passed = hook + 1, (hook + 1, low - hook - 1, span)
    else:
        start, passed = hook - span + 1, (high + 1, hook - high, -span)
    before, after = (low + 1, cut - low, start + span - 2 - cut), (cut + 1, high - cut - 1, start - cut)
    for block in range(len(enter) >> 4):
        at = 16 * block
        times, values = load(enter, at), load(potential, at, 16)
        store(potential, at, select(_between(times, low, span), values + splat(change, 16), values))
        store(enter, at, _shifted(times, passed, before, after))
        store(leave, at, _shifted(load(leave, at), passed, before, after))
    return start, start + span - 1


@jit(inline=True)
def _shifted(times: Any, passed: Any, before: Any, after: Any) -> Any:
    """`times` with each of three ranges (first, count, shift) shifted."""
    return _shift(times, after, _shift(times, before, _shift(times, passed, times)))


@jit(inline=True)
def _shift(times: Any, moved: Any, otherwise: Any) -> Any:
    return select(_between(times, moved[0], moved[1]), times + splat(np.uint32(moved[2])), otherwise)


@jit(inline=True, allocates=False)
def _reverse_path(basis: Basis, pivot: _Pivot, moved: int, start: int, stop: int) -> None:
    """Give the inner node the new arc, and hand each arc up to the leaving one to its other end."""
    (parent, flow, enter, leave, _), (leaving, inner, outer) = basis, pivot
    node, above, first, last = np.uint32(inner), np.uint32(outer), np.uint32(start), np.uint32(stop)
    while above != leaving:
        following = parent[node]
        parent[node] = above
        flow[node], moved = moved, flow[node]
        enter[node], leave[node], first, last = first, last, leave[node], enter[node]
        node, above = following, node
