"""A basis of the network simplex method, and its pivots (Cunningham, A Network Simplex Method, 1976).

The basis is a spanning tree on the m columns (nodes 0 to m − 1) and the n rows (nodes m on). A node holds
the arc to its parent. Flows are integers, an arc without flow always hangs a row from a column (the tree is
*strongly feasible*), and potentials are sums of costs on a grid: so pivots are exact and cannot cycle.

The nodes are also in a circular list, the *thread*, in which each subtree is one range that starts at its top
(Ahuja, Magnanti and Orlin, Network Flows, 1993, section 11.3). So a pivot visits only the subtree that moves.
The reduced cost of an arc is cost[i, j] − potential[j] + potential[m + i].
"""

from typing import Any, NamedTuple

import numpy as np

from ...base.jit import jit
from ...base.l1 import two_sum
from ...measures import Array
from ..duals import column_of, row_minimum


class Basis(NamedTuple):
    """Arrays by node. The root is its own parent."""

    parent: Array
    flow: Array
    depth: Array
    following: Array
    preceding: Array
    """The node's neighbours in the thread."""
    potential: Array


class Greedy(NamedTuple):
    """A basis as it is built, an arc at a time. Each arc takes all that it can, and so closes one node."""

    basis: Basis
    left: Array
    """The mass of each node that is not yet moved."""
    closed: Array
    """The nodes that are, in that sequence."""
    columns: int
    counts: Array
    """How many nodes are closed, and how many of them are columns."""


@jit(inline=True)
def begin_basis(mass: Array, columns: int) -> Greedy:
    """It uses up `mass`."""
    size, counts = len(mass), np.zeros(2, np.int64)
    links = np.empty((4, size), np.uint32)
    basis = Basis(links[0], np.empty(size, np.int64), links[1], links[2], links[3], np.empty(size))
    return Greedy(basis, mass, np.empty(size, np.uint32), columns, counts)


@jit(inline=True, allocates=False)
def add_arc(greedy: Greedy, i: int, j: int) -> bool:
    """Join an open row and an open column. Gives whether that closed the column, or else the row."""
    (parent, flow, _, _, _, _), left, closed, m, counts = greedy
    fills_column = left[j] <= left[m + i] and counts[1] < m - 1
    child, above = (j, m + i) if fills_column else (m + i, j)
    closed[counts[0]], parent[child], flow[child] = child, above, left[child]
    left[above] -= left[child]
    counts[0] += 1
    counts[1] += fills_column
    return fills_column


@jit(allocates=False)
def finish_basis(greedy: Greedy) -> None:
    """Once all rows are closed, thread the tree from its root, which is the column that is still open."""
    basis, closed = greedy.basis, greedy.closed[: greedy.counts[0]]
    root = basis.parent[closed[-1]]
    basis.parent[root], basis.flow[root], basis.depth[root] = root, 0, 0
    _link(basis, root, root)
    for child in closed[::-1]:
        parent = basis.parent[child]
        basis.depth[child] = basis.depth[parent] + 1
        _link(basis, child, basis.following[parent])
        _link(basis, parent, child)


@jit(inline=True, allocates=False)
def _link(basis: Basis, first: Any, second: Any) -> None:
    basis.following[first], basis.preceding[second] = second, first


@jit(inline=True, allocates=False)
def root_of(basis: Basis) -> Any:
    node = np.uint32(0)
    while basis.depth[node]:
        node = basis.parent[node]
    return node


@jit
def greedy_basis(cost: Array, mass: Array, v: Array) -> Basis:
    """Let each row in turn fill the open columns of least cost[i, j] − v[j]. Uses up `mass` and `v`."""
    (n, m), i = cost.shape, 0
    greedy = begin_basis(mass, m)
    while i < n:
        j = column_of(cost, i, v, row_minimum(cost, i, v))
        if add_arc(greedy, i, j):
            v[j] = -np.inf
        else:
            i += 1
    finish_basis(greedy)
    return greedy.basis


@jit(inline=True, allocates=False)
def arc(parent: Array, node: int, m: int) -> tuple[int, int]:
    """The row and column of the arc that `node` holds."""
    return max(node, parent[node]) - m, min(node, parent[node])


@jit
def arc_costs(cost: Array, basis: Basis, cap: float) -> Array:
    """For each node, the cost of its arc, up to `cap`; 0 for the root."""
    (n, m), parent = cost.shape, basis.parent
    costs = np.empty(n + m)
    for node in range(n + m):
        costs[node] = 0.0 if parent[node] == node else min(cost[arc(parent, node, m)], cap)
    return costs


@jit(inline=True)
def on_grid(value: float, grid: float) -> float:
    return np.rint(value / grid) * grid


@jit
def set_potentials(costs: Array, basis: Basis, m: int, grid: float) -> tuple[float, Array]:
    """Make every arc of the tree tight for its `arc_costs`, put on the `grid` unless that is 0.

    Gives the largest magnitude, and what rounding took from each potential.
    """
    parent, following, potential = basis.parent, basis.following, basis.potential
    node, rest, largest = root_of(basis), np.empty(len(potential)), 0.0
    potential[node] = rest[node] = 0.0
    for _ in range(len(potential) - 1):
        node = following[node]
        step = on_grid(costs[node], grid) if grid else costs[node]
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
        pivot_on(basis, i, j, on_grid(cost[best_row, j], grid) - potential[j] + potential[i])
    return row, pivots


@jit(inline=True, allocates=False)
def pivot_on(basis: Basis, i: Any, j: Any, reduced: float) -> None:
    """Bring in the arc from node `i`, a row, to the column `j`, whose `reduced` cost is below 0."""
    row, column = np.uint32(i), np.uint32(j)
    leaving, moved, on_row_side = _push(basis, row, column)
    inner, outer, change = (row, column, -reduced) if on_row_side else (column, row, reduced)
    _move_subtree(basis, leaving, inner, outer, change)
    node, above = inner, outer
    while above != leaving:  # each arc from `inner` up to the leaving one goes to its other end
        following = basis.parent[node]
        basis.parent[node] = above
        basis.flow[node], moved = moved, basis.flow[node]
        node, above = following, node


@jit(inline=True, allocates=False)
def _push(basis: Basis, row: Any, column: Any) -> tuple[Any, int, bool]:
    """Send all that fits around the cycle that an arc closes. Gives the node whose arc leaves, the flow, and
    whether that node is above the row. Of the emptied arcs, the last on the way round from the apex leaves.

    Flow falls on every second arc: those of the rows above `row`, and of the columns above `column`.
    """
    parent, flow, depth = basis.parent, basis.flow, basis.depth
    i, j, i_depth, j_depth = row, column, np.int64(depth[row]), np.int64(depth[column])
    row_flow, column_flow, row_leaving, column_leaving = 1 << 62, 1 << 62, row, column
    while (parent[i] != j) & (parent[j] != i):
        if i_depth > j_depth:
            row_leaving, row_flow = (i if flow[i] < row_flow else row_leaving), min(row_flow, flow[i])
            i, i_depth = parent[parent[i]], i_depth - 2
        else:
            column_leaving, column_flow = (
                (j if flow[j] <= column_flow else column_leaving),
                min(column_flow, flow[j]),
            )
            j, j_depth = parent[parent[j]], j_depth - 2
    if i_depth > j_depth:
        row_leaving, row_flow, apex = (i if flow[i] < row_flow else row_leaving), min(row_flow, flow[i]), j
    else:
        column_leaving, column_flow, apex = (
            (j if flow[j] <= column_flow else column_leaving),
            min(column_flow, flow[j]),
            i,
        )
    moved = min(row_flow, column_flow)
    if moved:
        for end in (row, column):
            node, change = end, -moved
            while node != apex:
                flow[node] += change
                node, change = parent[node], -change
    return (row_leaving if row_flow < column_flow else column_leaving), moved, row_flow < column_flow


@jit(inline=True, allocates=False)
def _move_subtree(basis: Basis, leaving: Any, inner: Any, outer: Any, change: float) -> None:
    """Thread the subtree of `leaving` so that it hangs by `inner` from `outer`, and `change` its potentials.

    Each node on the way up from `inner` comes next, with those below it that have not come yet.
    """
    parent, _, depth, following, preceding, potential = basis
    before, top, done, last, node = preceding[leaving], inner, inner, inner, inner
    top_depth = depth[outer] + np.uint32(1)
    while True:
        old_depth, resume, node = depth[top], node, top
        while True:
            depth[node] += top_depth - old_depth
            potential[node] += change
            last, node = node, following[node]
            if node == done:
                node = resume
                _link(basis, last, node)
            if depth[node] <= old_depth:
                break
        if top == leaving:
            break
        done, top, top_depth = top, parent[top], top_depth + np.uint32(1)
        _link(basis, last, top)
    _link(basis, before, node)
    _link(basis, last, following[outer])
    _link(basis, outer, inner)
