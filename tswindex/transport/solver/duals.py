"""Feasible points of the dual problem: max a·u + b·v subject to u_i + v_j <= cost[i, j]."""

import numpy as np

from ...base.jit import jit
from ...base.simd import at_most, least, load, minimum, splat, store, trailing_zeros
from ...measures import Array


@jit(inline=True)
def row_minimum(cost: Array, i: int, v: Array) -> float:
    """The least cost[i, j] − v[j]."""
    m = cost.shape[1]
    if m < 8:
        lowest = np.inf
        for j in range(m):
            lowest = min(lowest, cost[i, j] - v[j])
        return lowest
    even, odd = load(cost, i * m + m - 8) - load(v, m - 8), load(cost, i * m) - load(v, 0)
    for pair in range(m >> 4):
        j = 16 * pair
        k = min(j + 16, m - 8)
        even = minimum(even, load(cost, i * m + j + 8) - load(v, j + 8))
        odd = minimum(odd, load(cost, i * m + k) - load(v, k))
    return least(minimum(even, odd))


@jit(inline=True)
def column_of(cost: Array, i: int, v: Array, lowest: float) -> int:
    """The first j at which row i has its `row_minimum`, `lowest`."""
    m = cost.shape[1]
    for block in range(m >> 3):
        found = at_most(load(cost, i * m + 8 * block) - load(v, 8 * block), splat(lowest))
        if found != 0:
            return 8 * block + trailing_zeros(found)
    j = m & -8
    while j < m - 1 and cost[i, j] - v[j] > lowest:
        j += 1
    return j


@jit
def tighten(cost: Array, a: Array, b: Array, v: Array) -> float:
    """Set u_i = min_j (cost[i, j] − v_j), then v_j = min_i (cost[i, j] − u_i) in place, and give a·u + b·v.

    Whatever `v` was, that is a lower bound on the optimal cost: a margin is taken off for rounding, and for
    the mass that the solver adds or does not charge, which may lie on the point with the largest dual.
    """
    n, m = cost.shape
    tight = np.empty(m)
    for j in range(m):
        tight[j] = np.inf
    value = given = taken = largest = 0.0
    for i in range(n):
        u = row_minimum(cost, i, v)
        value, given, largest = value + a[i] * u, given + a[i], max(largest, abs(u))
        for j in range(m if m < 8 else 0):
            tight[j] = min(tight[j], cost[i, j] - u)
        for block in range(0 if m < 8 else (m + 7) >> 3):
            j = min(8 * block, m - 8)
            store(tight, j, minimum(load(tight, j), load(cost, i * m + j) - splat(u)))
    for j in range(m):
        v[j] = tight[j]
        value, taken, largest = value + b[j] * v[j], taken + b[j], max(largest, abs(v[j]))
    return value - (given * 2.0**-33 + abs(given - taken)) * largest


@jit
def column_minima(cost: Array) -> Array:
    """min_i cost[i, j] for each j."""
    lowest = np.empty(cost.shape[1])
    for j in range(len(lowest)):
        lowest[j] = np.inf
    for i in range(len(cost)):
        for j in range(len(lowest)):
            lowest[j] = cost[i, j] if cost[i, j] < lowest[j] else lowest[j]
    return lowest
