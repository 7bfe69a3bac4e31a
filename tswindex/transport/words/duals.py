"""Costs and bounds from the rows of a table, laid out for `sinkhorn`: a query word i has a lane, and a stored
word j has a row.
"""

import numpy as np

from ...base import simd
from ...base.jit import jit
from ...measures import Array
from ..costs import LEAST_DISTANCE, power
from ..sinkhorn import FAR, lowered
from .bounds import costs_of
from .products import LANES, TOP


@jit(allocates=False)
def nearest_bound(entries: Array, rows: Array, costs: Array, a: Array, nearest: Array) -> float:
    """Σ a_i min_j C_ij, from the bytes alone. `nearest` is scratch space for one vector."""
    width, total = entries.shape[1], 0.0
    for lane in range(0, len(a), simd.BYTES):
        least = simd.splat(np.uint8(TOP))
        for row in rows:
            least = simd.minimum(least, simd.load(entries, row * width + lane))
        simd.store(nearest, 0, least)
        for i in range(min(simd.BYTES, len(a) - lane)):
            total += a[np.uint64(lane + i)] * costs[nearest[i]]
    return lowered(total, total)


@jit(allocates=False)
def gather(entries: Array, rows: Array, costs: Array, order: float, cost: Array) -> None:
    """Write the `cost` matrix of some `rows`."""
    width = entries.shape[1]
    for j in range(len(rows)):
        for at in range(0, width, LANES):
            found = costs_of(simd.load(entries, rows[j] * width + at, LANES), costs, order)
            simd.store(cost, j * width + at, found)


@jit(allocates=False, reassociate=True)
def _squared_distance(x: Array, y: Array) -> float:
    total = 0.0
    for axis in range(len(x)):
        gap = np.float64(x[axis]) - np.float64(y[axis])
        total += gap * gap
    return total


@jit(allocates=False)
def sharpen(cost: Array, j: int, u: Array, points: Array, vector: Array, unit: float, order: float) -> None:
    """Put true costs into row j, the word at `vector`, in the few places that decide min_i (C_ij − u_i)."""
    width, lowest = len(u), simd.splat(np.float32(FAR * 2))
    for at in range(0, width, LANES):
        lowest = simd.minimum(lowest, simd.load(cost, j * width + at) - simd.load(u, at))
    bar, best = simd.least(lowest), np.float32(FAR)
    for _ in range(2):  # the least entry first, then those that are now below it
        for at in range(0, width, LANES):
            close = simd.at_most(simd.load(cost, j * width + at) - simd.load(u, at), simd.splat(bar))
            while close:
                i = min(at + simd.trailing_zeros(close), len(points) - 1)
                close &= close - np.uint64(1)
                length = max(np.sqrt(_squared_distance(points[i], vector)) - LEAST_DISTANCE, 0.0)
                true = power(min(length / unit, 1.0), order)
                cost[j * width + i] = true * (true > 1e-30)
                best = min(best, cost[j * width + i] - u[i])
        bar = best - np.float32(1e-6)
