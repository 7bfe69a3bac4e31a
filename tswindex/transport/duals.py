"""The c-transform, which makes any guess at the dual potentials feasible.

For all u and v with u_i + v_j ≤ C_ij, a·u + b·v is at most the optimal cost (Peyré and Cuturi, Computational
Optimal Transport, 2019, sections 2.5 and 3.2). Row i has the weight a_i, and column j has b_j.
These kernels take float32 or float64, a vector at a time; the last vector of a row may overlap others.
"""

import numpy as np

from ..base.jit import jit
from ..base.simd import BYTES, at_most, least, load, minimum, splat, store, trailing_zeros
from ..measures import Array


@jit(inline=True, allocates=False)
def _lanes(cost: Array) -> int:
    return 8 * BYTES // np.finfo(cost.dtype).bits


@jit(inline=True, allocates=False)
def row_minimum(cost: Array, i: int, v: Array) -> float:
    """min_j (C_ij − v_j)."""
    m, lanes = cost.shape[1], _lanes(cost)
    if m < lanes:
        lowest = cost[i, 0] - v[0]
        for j in range(1, m):
            lowest = min(lowest, cost[i, j] - v[j])
        return lowest
    even, odd = load(cost, i * m + m - lanes) - load(v, m - lanes), load(cost, i * m) - load(v, 0)
    for pair in range((m - 1) // (2 * lanes)):
        j = (2 * pair + 1) * lanes
        k = min(j + lanes, m - lanes)
        even = minimum(even, load(cost, i * m + j) - load(v, j))
        odd = minimum(odd, load(cost, i * m + k) - load(v, k))
    return least(minimum(even, odd))


@jit(inline=True, allocates=False)
def column_of(cost: Array, i: int, v: Array, lowest: float) -> int:
    """The first j at which row i has its `row_minimum`, `lowest`."""
    m, lanes = cost.shape[1], _lanes(cost)
    for block in range(m // lanes):
        found = at_most(load(cost, i * m + lanes * block) - load(v, lanes * block), splat(lowest))
        if found != 0:
            return lanes * block + trailing_zeros(found)
    j = m & -lanes
    while j < m - 1 and cost[i, j] - v[j] > lowest:
        j += 1
    return j


@jit(allocates=False)
def double_c_transform(cost: Array, guess: Array, u: Array, v: Array) -> None:
    """Set u_i = min_j (C_ij − guess_j), and then v_j = min_i (C_ij − u_i)."""
    (n, m), lanes = cost.shape, _lanes(cost)
    for j in range(m):
        v[j] = np.inf
    for i in range(0, n, 2):  # two rows a pass; with one, LLVM writes `v` by masked stores, which are slow
        k = min(i + 1, n - 1)
        u[i], u[k] = row_minimum(cost, i, guess), row_minimum(cost, k, guess)
        for j in range(m if m < lanes else 0):
            v[j] = min(v[j], cost[i, j] - u[i], cost[k, j] - u[k])
        first, second = splat(u[i]), splat(u[k])
        for block in range(0 if m < lanes else (m + lanes - 1) // lanes):
            j = min(lanes * block, m - lanes)
            lowest = minimum(load(v, j), load(cost, i * m + j) - first)
            store(v, j, minimum(lowest, load(cost, k * m + j) - second))
