"""The dual bound between points in few dimensions, with costs computed from their coordinates in float32.

Lengths are in units of the threshold, so an item is ruled out once its dual value passes 1. A move costs
min(‖x_i − y_j‖^p, cap_i + cap_j), and any cap only lowers the optimum.
"""

from typing import NamedTuple

import numpy as np

from ..base import simd
from ..base.jit import jit
from ..base.rounding import FLOAT32
from ..base.simd import fma, load, splat, store
from ..measures import Array
from .costs import CostScale, power, root
from .sinkhorn import LANES, DualProblem, aligned_rows, feasible_value, improved_value

MAX_BOUNDED = 1 << 18
"""The most costs in a pair that is bounded so. Beyond the cache, a solve that stops early is as quick."""


class CappedPoints(NamedTuple):
    coordinates: Array
    """A row for each axis."""
    caps: Array


@jit
def capped_points(axes: int, count: int) -> CappedPoints:
    """Room for `count` points, and as many more at the origin as fill a vector."""
    rows = aligned_rows(axes + 1, count)
    for row in range(axes + 1):
        for point in range(rows.shape[1]):
            rows[row, point] = 0
    return CappedPoints(rows[:axes], rows[axes])


@jit(allocates=False)
def point_bound(
    problem: DualProblem, n: int, scale: CostScale, axes: int, error: float, epsilon: float
) -> float:
    """A lower bound on W_p from `fill_costs`, where moving the points may have changed W_p by `error`.

    The first ε is at most what the first value lacks, which for a far query is a tiny share of the whole.
    """
    target, value = power(1 + error + (axes + 16) * FLOAT32, scale.order), feasible_value(problem, n)
    value = improved_value(problem, n, value, target, min(epsilon, target - value))
    return root(value, scale.order) * (1 - (axes + 8) * FLOAT32) - error


@jit(allocates=False)
def fill_costs(x: CappedPoints, n: int, y: CappedPoints, scale: CostScale, cost: Array) -> None:
    """Write the `cost` from each of the first `n` points of `x` to each point of `y`."""
    width, norm, order = cost.shape[1], scale.norm, scale.order
    for i in range(n):
        for j in range(0, width, LANES):
            paid = splat(np.float32(0))
            for axis in range(len(y.coordinates)):
                gap = load(y.coordinates, axis * width + j) - splat(x.coordinates[np.uint64(axis), i])
                if norm == 2:
                    paid = fma(gap, gap, paid)
                else:
                    paid = paid + simd.absolute(gap) if norm == 1 else simd.maximum(paid, simd.absolute(gap))
            if (norm == 2) != (order == 2):
                paid = simd.sqrt(paid) if norm == 2 else paid * paid
            if order != 1 and order != 2:
                store(cost, i * width + j, paid)
                for lane in range(j, j + LANES):
                    cost[i, lane] = np.float64(cost[i, lane]) ** order
                paid = load(cost, i * width + j)
            store(cost, i * width + j, simd.minimum(paid, load(y.caps, j) + splat(x.caps[i])))
