"""The network simplex on a list of arcs, and a first basis from the plan between coarser clouds."""

import math
from typing import NamedTuple

import numpy as np

from ....base.jit import jit
from ....base.rounding import MAX_ROUNDS
from ....base.rows import Fields
from ....base.sorting import sort
from ....measures import Array
from ..basis import (
    Basis,
    Greedy,
    add_arc,
    arc,
    begin_basis,
    finish_basis,
    on_grid,
    pivot_on,
    root_of,
    set_potentials,
)
from ..simplex import reduced_cost, whole_masses
from .clouds import SortedCloud
from .pricing import Potentials, best_columns, cost_between, searchable


class Pair(NamedTuple):
    x: SortedCloud
    y: SortedCloud
    order: float


class Refinement(NamedTuple):
    """How a pair comes from a coarser one."""

    coarse: Basis
    coarse_columns: int
    row_group: int
    column_group: int
    """How many rows, and how many columns, make one of the coarser pair."""


@jit
def refined_basis(pair: Pair, g: Array, how: Refinement) -> tuple[Fields, Fields]:
    """The `WholeMasses`, and a `Basis` that follows the coarse plan, under the columns' rough potentials `g`.

    The coarse tree is taken apart from its leaves. Each arc gives way to those between the two groups,
    the cheapest first. A row that is left over fills its best open columns.
    """
    (x, y, order), n, m = pair, len(pair.x.weights), len(pair.y.weights)
    masses = whole_masses(x.weights, y.weights)
    greedy, is_open = begin_basis(masses.whole, m), np.ones(n + m, np.bool_)
    columns = searchable(y, Potentials(g, np.zeros(m)), order)
    node = root_of(how.coarse)
    keys, pairs = (
        np.empty(how.row_group * how.column_group),
        np.empty(how.row_group * how.column_group, np.int64),
    )
    best, chosen = np.empty(1), np.empty(1, np.int64)
    for _ in range(len(how.coarse.parent) - 1):
        node = how.coarse.preceding[node]
        row, column = arc(how.coarse.parent, node, how.coarse_columns)
        rows = range(row * how.row_group, min((row + 1) * how.row_group, n))
        count = 0
        for i in rows:
            for j in range(column * how.column_group, min((column + 1) * how.column_group, m)):
                if is_open[m + i] and is_open[j]:
                    keys[count], pairs[count] = (
                        cost_between(x.points, i, y.points, j, order) - g[j],
                        i * m + j,
                    )
                    count += 1
        sort(keys[:count], pairs[:count])
        for both in pairs[:count]:
            if is_open[m + both // m] and is_open[both % m]:
                _join(greedy, both // m, both % m, is_open, columns.values)
        for i in rows:
            while is_open[m + i] and node >= how.coarse_columns:
                best[0] = np.inf
                best_columns(x.points, i, 0.0, 0.0, columns, best, chosen)
                _join(greedy, i, chosen[0], is_open, columns.values)
    finish_basis(greedy)
    return masses[:], greedy.basis[:]


@jit(allocates=False)
def _join(greedy: Greedy, i: int, j: int, is_open: Array, potentials: Array) -> None:
    if add_arc(greedy, i, j):
        is_open[j], potentials[j] = False, -np.inf
    else:
        is_open[greedy.columns + i] = False


@jit
def basis_potentials(pair: Pair, basis: Basis) -> tuple[Array, Array, Array]:
    """The cost of each node's arc; the potentials g, then f, that make those tight; and their rests."""
    m, parent = len(pair.y.weights), basis.parent
    costs = np.zeros(len(pair.x.weights) + m)
    for node in range(len(costs)):
        if parent[node] != node:
            i, j = arc(parent, node, m)
            costs[node] = cost_between(pair.x.points, i, pair.y.points, j, pair.order)
    rests, values = set_potentials(costs, basis, m, 0.0)[1], np.empty(len(costs))
    for node in range(len(costs)):
        sign = 1 if node < m else -1
        values[node], rests[node] = sign * basis.potential[node], sign * rests[node]
    return costs, values, rests


@jit
def descend(pair: Pair, basis: Basis, rows: Array, columns: Array, potentials: Potentials) -> int:
    """Pivot until none of the arcs from `rows` to `columns` lowers the cost. Gives the number of pivots.

    It works on their reduced costs under the basis's `potentials`, put on a grid so that sums are exact.
    """
    m, (values, rests) = len(pair.y.weights), potentials
    nodes, ends, costs, least = (
        np.empty(len(rows), np.uint32),
        np.empty(len(rows), np.uint32),
        np.empty(len(rows)),
        0.0,
    )
    for at in range(len(rows)):
        i, j = m + rows[at], columns[at]
        cost = cost_between(pair.x.points, rows[at], pair.y.points, j, pair.order)
        nodes[at], ends[at], costs[at] = i, j, reduced_cost(cost, values[i], rests[i], values[j], rests[j])
        least = min(least, costs[at])
    grid = math.ldexp(1.0, math.frexp(max(-least, 1e-280))[1] - 30)
    for at in range(len(costs)):
        costs[at] = on_grid(min(costs[at], grid * 2.0**52), grid)
    for node in range(len(basis.potential)):
        basis.potential[node] = 0.0
    return _pivot_all(basis, nodes, ends, costs, grid)


@jit(allocates=False)
def _pivot_all(basis: Basis, rows: Array, columns: Array, costs: Array, grid: float) -> int:
    """Each pivot takes the best arc of the next block that has one."""
    potential, block, start = basis.potential, int(np.sqrt(len(costs))) + 8, 0
    for made in range(MAX_ROUNDS + 100 * len(costs)):
        best, entering, seen = -grid, -1, 0
        while entering < 0 and seen < len(costs):
            stop = min(start + block, len(costs))
            for at in range(np.uint64(start), np.uint64(stop)):
                reduced = costs[at] - potential[columns[at]] + potential[rows[at]]
                if reduced < best:
                    best, entering = reduced, int(np.int64(at))
            seen, start = seen + stop - start, stop if stop < len(costs) else 0
        if entering < 0:
            return made
        pivot_on(basis, rows[entering], columns[entering], best)
    raise RuntimeError("the network simplex did not reach the optimum within its limit of pivots")
