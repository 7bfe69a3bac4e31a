"""W_p^p ≥ a·u + b·v for feasible potentials (see `sinkhorn`), on rounded-down costs from 8-bit products.

At order 1 the mass that a pair shares cancels first. At other orders that only gives the first guess.
"""

from typing import NamedTuple

import numpy as np

from ...base import simd
from ...base.jit import jit
from ...base.rounding import FLOAT32_LEAST, LEAST_DISTANCE
from ...measures import Array
from ..costs import power, root
from ..duals import row_minimum
from ..metric import PairBound, Query, SegmentView
from ..quantised.products import LANES, TOP
from ..quantised.table import Levels, Table, costs_of
from ..sinkhorn import DualProblem, dual_problem, feasible_value, improved_value, table_epsilon
from ..vectors import Surplus, VectorMeasures, cancel, longest, surplus_for
from .rwmd import scanner_of

_WORTH_A_TABLE = 1000
"""Items with fewer costs in all are solved sooner than a table is made for them."""

_WORTH_ITERATING = 64
"""A pair with fewer costs is as quickly solved as given to Sinkhorn's iterations."""

_WORTH_TRUE_COSTS = 16
"""With fewer points a side, all true costs take little longer than a few."""

_TRUE_COSTS_A_ROW = 8
"""Where rows need more, the levels are too coarse to help, and the solver computes all costs sooner."""


class _Tabled(NamedTuple):
    """Items whose points have rows in a table."""

    items: Array
    rows: Array
    """Of those points, end to end. They are used up."""
    potential: Array
    """Of the query's points, from the scan."""
    thresholds: Array


def _compute(query: Query, segment: SegmentView, items: Array, threshold: float) -> Array:
    return table_bounds(query, segment, items, np.full(len(items), threshold))


TABLE_DUAL = PairBound("Sinkhorn dual", _compute, needs_threshold=False)


def table_bounds(query: Query, segment: SegmentView, items: Array, thresholds: Array) -> Array:
    """A bound for each item, under a threshold of its own."""
    own, (stored, shared) = query.metric.of_query(query), query.metric.numbered(segment)
    bounds = np.zeros(len(items))
    if scanner := scanner_of(query, stored.vectors):
        table, potential = scanner.table, scanner.potential
    else:
        points = int((stored.offsets[items + 1] - stored.offsets[items]).sum())
        if len(own.weights) * points <= _WORTH_A_TABLE:
            return bounds
        table = Table(query, stored.vectors, shared, points)
        potential = np.zeros(table.width, np.float32)
    for part, _ in table.cover(stored.ids, stored.offsets, items):
        tabled = _Tabled(items[part], table.rows, potential, thresholds[part])
        bounds[part] = _bounds(own, stored, table.levels, tabled)
    return bounds


@jit
def _bounds(query: VectorMeasures, stored: VectorMeasures, table: Levels, tabled: _Tabled) -> Array:
    m, most, first = len(query.weights), longest(stored.offsets, tabled.items), 0
    problem, surplus, bounds = dual_problem(most, m), surplus_for(m, most), np.empty(len(tabled.items))
    for at, item in enumerate(tabled.items):
        target = power(tabled.thresholds[at] / table.unit, table.order)
        weights = stored.weights[stored.offsets[item] : stored.offsets[item + 1]]
        rows, first = tabled.rows[first : first + len(weights)], first + len(weights)
        cancel(query, stored, item, surplus)
        n = _fill_rows(problem, table, rows, weights, surplus)
        for j in range(m):
            problem.b[j] = surplus.query[j] if table.order == 1 else query.weights[j]
            problem.guess[j] = -tabled.potential[j] if surplus.query[j] > 0 else -1.0
        value = feasible_value(problem, n) if n else 0.0
        if n * m >= _WORTH_ITERATING:
            value = improved_value(problem, n, value, target, table_epsilon(value, target, table.order))
        if value <= target and min(n, m) >= _WORTH_TRUE_COSTS:
            _use_true_costs(problem, table, rows[:n], query.vectors, stored.vectors)
            value = max(value, feasible_value(problem, n))
        bounds[at] = table.unit * root(value, table.order)
    return bounds


@jit(allocates=False)
def _fill_rows(problem: DualProblem, table: Levels, rows: Array, weights: Array, surplus: Surplus) -> int:
    """Write the costs and weights of an item's points that move, put their `rows` first, and count them."""
    width, n = table.levels.shape[1], 0
    for row in rows:
        simd.prefetch(table.levels, row * width)
    for point, row in enumerate(rows):
        shared = surplus.shared[point]
        if table.order == 1 and surplus.item[point] == 0:
            continue
        if shared >= 0:
            table.levels[row, shared] = TOP  # a surplus cannot stay on its word
        for j in range(0, width, LANES):
            simd.store(problem.cost, n * width + j, costs_of(table, row, j))
        if shared >= 0 and table.order != 1:
            problem.cost[n, shared] = 0
        rows[n], problem.a[n] = row, surplus.item[point] if table.order == 1 else weights[point]
        n += 1
    return n


@jit(allocates=False)
def _use_true_costs(problem: DualProblem, table: Levels, rows: Array, query: Array, vectors: Array) -> None:
    """Put true costs in the few places that decide min_j (C_ij − guess_j), since levels are a little low."""
    cost, guess, (m, axes), width = problem.cost, problem.guess, query.shape, len(problem.guess)
    for j in range(width):
        guess[j] = guess[j] if problem.b[j] > 0 else -np.inf
    allowed = m
    for i in range(len(rows)):
        if allowed < 0:
            return
        allowed += _TRUE_COSTS_A_ROW
        for axis in range(0, axes, LANES):
            simd.prefetch(vectors, table.words[rows[min(i + 2, len(rows) - 1)]] * axes + axis)
        vector, best = vectors[table.words[rows[i]]], np.float32(np.inf)
        bar = np.float32(row_minimum(cost, i, guess))
        for _ in range(2):  # the least entry first, then those that are now below it
            for first in range(0, width, LANES):
                gaps = simd.load(cost, i * width + first) - simd.load(guess, first)
                close = simd.at_most(gaps, simd.splat(bar))
                while close:
                    j = min(first + simd.trailing_zeros(close), m - 1)
                    close, allowed = close & (close - np.uint64(1)), allowed - 1
                    length = max(np.sqrt(_squared_distance(query[j], vector)) - LEAST_DISTANCE, 0.0)
                    true = power(min(length / table.unit, 1.0), table.order)
                    cost[i, j] = true if true > FLOAT32_LEAST else 0.0
                    best = min(best, cost[i, j] - guess[j])
            bar = best - np.float32(1e-6)


@jit(allocates=False, reassociate=True)
def _squared_distance(x: Array, y: Array) -> float:
    total = 0.0
    for axis in range(len(x)):
        gap = np.float64(x[axis]) - np.float64(y[axis])
        total += gap * gap
    return total
