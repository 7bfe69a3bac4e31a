"""W_p^p ≥ a·u + b·v for feasible potentials (see `sinkhorn`), under path length in a tree.

One table holds the costs between the query and all the points of the items.
"""

import numpy as np

from ...base import simd
from ...base.jit import jit
from ...base.rounding import FLOAT32_LEAST
from ...measures import Array, offsets_of
from ..metric import PairBound, Query, SegmentView
from ..sinkhorn import LANES, dual_problem, feasible_value, improved_value, table_epsilon
from ..vectors import longest

_MOST_COSTS = 1 << 23


def _compute(query: Query, segment: SegmentView, items: Array, threshold: float) -> Array:
    own, stored, order = query.measure, segment.measures.take(items), query.order
    present = np.bincount(stored.points) > 0
    points, width = np.flatnonzero(present).astype(np.int32), -(-len(own.points) // LANES) * LANES
    if len(points) * width > _MOST_COSTS:
        return np.zeros(len(items))
    lengths = query.metric.lengths(own.points, points)
    unit, table = float(lengths.max() or 1), np.ones((len(points), width), np.float32)
    costs = (lengths / unit) ** order
    table[:, : len(costs)] = np.where(costs > FLOAT32_LEAST, costs, 0).T
    rows, target = offsets_of(present)[stored.points], min(threshold / unit, 2.0) ** order
    return unit * _values(table, own.weights, rows, stored.weights, stored.offsets, order, target) ** (
        1 / order
    )


TREE_DUAL = PairBound("Sinkhorn dual", _compute)


@jit
def _values(
    table: Array, b: Array, rows: Array, weights: Array, offsets: Array, order: float, target: float
) -> Array:
    """The dual value of each item, whose points have these `rows` of the table. `b` is the query's."""
    width, values = table.shape[1], np.empty(len(offsets) - 1)
    problem = dual_problem(longest(offsets, np.arange(len(values))), width)
    for item in range(len(values)):
        start, n = offsets[item], offsets[item + 1] - offsets[item]
        for i in range(n):
            problem.a[i] = weights[start + i]
            for j in range(0, width, LANES):
                simd.store(problem.cost, i * width + j, simd.load(table, rows[start + i] * width + j))
        for j in range(len(b)):
            problem.b[j], problem.guess[j] = b[j], 0
        first = feasible_value(problem, n)
        values[item] = improved_value(problem, n, first, target, table_epsilon(first, target, order))
    return values
