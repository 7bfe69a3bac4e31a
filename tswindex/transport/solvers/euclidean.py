"""Exact distances from one measure in Euclidean space to many, in one compiled call."""

import numpy as np

from ...base.jit import jit
from ...base.rounding import LEAST_COST, LEAST_DISTANCE, WEIGHT_ERROR
from ...measures import Array
from ..costs import cost_matrix, cost_threshold, root
from ..vectors import Surplus, VectorMeasures, cancel, surplus_for, vector_row
from .simplex import LEAST_TOTAL, MAX_COSTS, network_simplex


@jit
def is_large(n: int, m: int, axes: int) -> bool:
    """Whether a pair is solved sooner without a matrix of costs. In many dimensions each cost is dear."""
    return n * m > MAX_COSTS or (n * m > (256 + axes**2) << 10 and min(n, m) >= 64 and n + m <= 1 << 20)


@jit
def solve_items(
    query: VectorMeasures, stored: VectorMeasures, items: Array, order: float, threshold: float
) -> Array:
    """W_order to each item, or perhaps infinity if that is above `threshold`.

    It is NaN for a pair that `is_large`, or whose weights or lengths range too widely for one solve in
    float64. `pair.euclidean_transport` takes those.
    """
    distances = np.empty(len(items))
    for at in range(len(items)):
        x, a, y, b = moving(query, stored, items[at], order)
        distances[at] = np.nan
        if is_large(len(a), len(b), x.shape[1]):
            continue
        cost, unit = cost_matrix(x, y, order)
        value, _, is_optimal = network_simplex(cost, a, b, cost_threshold(threshold, unit, order))
        distance = unit * root(value, order)
        if cost.size == 0 or (is_optimal and value >= LEAST_COST and distance >= LEAST_DISTANCE):
            distances[at] = distance
    return distances


@jit
def moving(
    query: VectorMeasures, stored: VectorMeasures, item: int, order: float
) -> tuple[Array, Array, Array, Array]:
    """The float64 points and the weights that have to move, of the query and then of the item."""
    start, stop = stored.offsets[item], stored.offsets[item + 1]
    a, b = query.weights, stored.weights[start:stop]
    if len(stored.ids):
        surplus = surplus_for(len(a), len(b))
        cancel(query, stored, item, surplus)
        if _may_cancel(a, b, surplus, order):
            a, b = surplus.query, surplus.item
        (x, a), (y, b) = _with_weight(query, 0, a), _with_weight(stored, start, b)
    else:
        x, y = np.asarray(query.vectors, np.float64), np.asarray(stored.vectors[start:stop], np.float64)
    return x, a, y, b


@jit(inline=True, allocates=False)
def _may_cancel(a: Array, b: Array, surplus: Surplus, order: float) -> bool:
    """Whether the `surplus` may stand for `a` and `b`: if there is none, or at order 1.

    It must be well above the rounding of the weights that it comes from, and balance to within that.
    """
    given = taken = before = 0.0
    for i in range(len(a)):
        given, before = given + surplus.query[i], before + a[i] * (surplus.query[i] > 0)
    for j in range(len(b)):
        taken, before = taken + surplus.item[j], before + b[j] * (surplus.item[j] > 0)
    balanced = abs(given - taken) <= before * WEIGHT_ERROR * (1 + (len(a) + len(b)) / 8)
    return before == 0 or (order == 1 and given >= LEAST_TOTAL and balanced)


@jit
def _with_weight(measures: VectorMeasures, start: int, weights: Array) -> tuple[Array, Array]:
    """The float64 coordinates of the points from `start` on that have `weights` above 0, and those."""
    points, kept, size = np.empty((len(weights), measures.vectors.shape[1])), np.empty(len(weights)), 0
    for at in range(len(weights)):
        if weights[at] > 0:
            point, vector = points[size], measures.vectors[vector_row(measures, start + at)]
            for axis in range(len(vector)):
                point[axis] = vector[axis]
            kept[size] = weights[at]
            size += 1
    return points[:size], kept[:size]
