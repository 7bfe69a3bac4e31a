"""A basis of the network simplex method, and its pivots.

The basis is a spanning tree on the m columns (nodes 0 to m − 1) and the n rows (nodes m on). A node holds
the arc to its parent. Flows are integers, an arc without flow always hangs a row from a column (the tree is
*strongly feasible*), and potentials are sums of costs on a grid: so pivots are exact and cannot cycle.

The tree's shape is kept as the times at which a walk around it enters and leaves each node. Moving a subtree
shifts three runs of times, so a pivot is one pass of vector instructions with no list to follow.
The reduced cost of an arc is cost[i, j] − potential[j] + potential[m + i].
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from ...base.jit import jit
from ...base.l1 import two_sum
from ...base.simd import at_most, intrinsic, load, splat, store
from ...measures import Array
from .duals import column_of, row_minimum


class Basis(NamedTuple):
    """Arrays by node, padded to whole vectors. The root is its own parent, and is entered at time 0."""

    parent: Array
    flow: Array
    enter: Array
    leave: Array
    potential: Array


@intrinsic
def _choose(typing: Any, bits: Any, a: Any, b: Any) -> Any:
    """Lane i of `a` where bit i is set, and of `b` elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        mask = builder.trunc(args[0], ir.IntType(a.lanes))
        return builder.select(builder.bitcast(mask, ir.VectorType(ir.IntType(1), a.lanes)), *args[1:])

    return a(bits, a, b), emit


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


@jit(inline=True)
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


@jit
def improve(cost: Array, basis: Basis, grid: float, row: int, pivots: int) -> tuple[int, int]:
    """Pivot until no reduced cost is below −`grid`, or `pivots` times. Gives the next row and the count.

    Each pivot takes the best arc of the next block of rows that has one.
    """
    n, m = cost.shape
    parent, flow, enter, leave, potential = basis
    block = 4 + 256 // m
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
        out, moved, on_row_side = _push(parent, flow, enter, leave, i, j)
        inner, outer, change = (i, j, -reduced) if on_row_side else (j, i, reduced)
        start, stop = _move_subtree(enter, leave, potential, out, inner, outer, change)
        _reverse_path(parent, flow, enter, leave, out, inner, outer, moved, start, stop)
    return row, pivots


@jit(inline=True)
def _push(parent: Array, flow: Array, enter: Array, leave: Array, i: int, j: int) -> tuple[Any, int, bool]:
    """Send all that fits around the cycle that arc (i, j) closes. Gives the node whose arc leaves, the flow,
    and whether that node is above i. Of the emptied arcs, the last on the way round from the apex leaves.
    """
    first, last = min(enter[i], enter[j]), max(enter[i], enter[j])
    moved, out = 1 << 62, np.uint32(0)
    node = np.uint32(i)
    while (enter[node] > first) | (leave[node] < last):
        out = node if flow[node] < moved else out
        moved = min(moved, flow[node])
        node = parent[parent[node]]
    node = np.uint32(j)
    while (enter[node] > first) | (leave[node] < last):
        out = node if flow[node] <= moved else out
        moved = min(moved, flow[node])
        node = parent[parent[node]]
    if moved:
        for end in (i, j):
            node, change = np.uint32(end), -moved
            while (enter[node] > first) | (leave[node] < last):
                flow[node] += change
                node, change = parent[node], -change
    return out, moved, (enter[out] <= enter[i]) & (enter[i] < leave[out])


@jit(inline=True)
def _between(times: Any, first: Any, count: Any) -> Any:
    """The bits of the lanes that are among `count` times from `first` on."""
    return ~at_most(splat(np.uint32(count)), times - splat(np.uint32(first)))


@jit(inline=True)
def _move_subtree(
    enter: Array, leave: Array, potential: Array, out: int, inner: int, outer: int, change: float
) -> tuple[Any, Any]:
    """Retime the subtree of `out` to hang by `inner` from `outer`, and add `change` to its potentials.

    Gives its new first and last times.
    """
    low, high = np.int64(enter[out]), np.int64(leave[out])
    cut, hook, span = np.int64(enter[inner]), np.int64(enter[outer]), high - low + 1
    if hook < low:
        start, passed = hook + 1, (hook + 1, low - hook - 1, span)
    else:
        start, passed = hook - span + 1, (high + 1, hook - high, -span)
    before, after = (low + 1, cut - low, start + span - 2 - cut), (cut + 1, high - cut - 1, start - cut)
    for block in range(len(enter) >> 4):
        at = 16 * block
        times, values = load(enter, at), load(potential, at, 16)
        store(potential, at, _choose(_between(times, low, span), values + _twice(splat(change)), values))
        store(enter, at, _shifted(times, passed, before, after))
        store(leave, at, _shifted(load(leave, at), passed, before, after))
    return start, start + span - 1


@intrinsic
def _twice(typing: Any, vector: Any) -> Any:
    """A vector laid end to end with itself."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = ir.Constant(ir.VectorType(ir.IntType(32), 2 * vector.lanes), list(range(2 * vector.lanes)))
        return builder.shuffle_vector(args[0], args[0], lanes)

    return type(vector)(vector.dtype, 2 * vector.lanes)(vector), emit


@jit(inline=True)
def _shifted(times: Any, passed: Any, before: Any, after: Any) -> Any:
    """`times` with each of three runs (first, count, shift) shifted."""
    return _shift(times, after, _shift(times, before, _shift(times, passed, times)))


@jit(inline=True)
def _shift(times: Any, run: Any, otherwise: Any) -> Any:
    return _choose(_between(times, run[0], run[1]), times + splat(np.uint32(run[2])), otherwise)


@jit(inline=True)
def _reverse_path(
    parent: Array,
    flow: Array,
    enter: Array,
    leave: Array,
    out: int,
    inner: int,
    outer: int,
    moved: int,
    start: int,
    stop: int,
) -> None:
    """Give `inner` the new arc, and hand each arc from there up to `out` to its other end."""
    node, above, first, last = np.uint32(inner), np.uint32(outer), np.uint32(start), np.uint32(stop)
    while above != out:
        following = parent[node]
        parent[node] = above
        flow[node], moved = moved, flow[node]
        enter[node], leave[node], first, last = first, last, leave[node], enter[node]
        node, above = following, node
