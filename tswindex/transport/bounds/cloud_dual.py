"""W_p^p ≥ a·u + b·v for feasible potentials (see `sinkhorn`), between clouds in few dimensions."""

import numpy as np

from ...base.jit import jit
from ...base.rounding import FLOAT32_FORMULA
from ...measures import Array
from ..costs import CostScale
from ..metric import PairBound, Query, SegmentView
from ..point_costs import MAX_BOUNDED, CappedPoints, capped_points, fill_costs, point_bound
from ..sinkhorn import dual_problem
from ..vectors import VectorMeasures, longest, vector_row

_EPSILON = 0.03
"""Times the root of the number of points, the first ε."""

_CAP = 1e6
"""Far above the threshold."""


def _compute(query: Query, segment: SegmentView, items: Array, threshold: float) -> Array:
    own, stored = query.metric.of_query(query), query.metric.of_stored(segment.measures)
    return threshold * _bounds(own, stored, items, query.order, threshold)


CLOUD_DUAL = PairBound("Sinkhorn dual", _compute)


@jit
def _bounds(
    query: VectorMeasures, stored: VectorMeasures, items: Array, order: float, threshold: float
) -> Array:
    (m, axes), scale = query.vectors.shape, CostScale(2.0, order, 1 / threshold)
    most = min(longest(stored.offsets, items), MAX_BOUNDED // m)
    x, y, problem = capped_points(axes, most), capped_points(axes, m), dual_problem(most, m)
    origin, bounds = query.vectors[0], np.empty(len(items))
    query_error = _write(query, 0, origin, scale, y, problem.b)
    for at in range(len(items)):
        n, bounds[at] = stored.offsets[items[at] + 1] - stored.offsets[items[at]], 0.0
        error = query_error + _write(stored, items[at], origin, scale, x, problem.a) if n <= most else 1.0
        if error < 1:
            for j in range(m):
                problem.guess[j] = 0
            fill_costs(x, n, y, scale, problem.cost)
            bounds[at] = point_bound(problem, n, scale, axes, error, _EPSILON * np.sqrt(n))
    return bounds


@jit(allocates=False)
def _write(
    measures: VectorMeasures, item: int, origin: Array, scale: CostScale, points: CappedPoints, weights: Array
) -> float:
    """Write the `points` and `weights` of an item. Gives the most that rounding moved a point."""
    start, largest = measures.offsets[item], 0.0
    for i in range(measures.offsets[item + 1] - start):
        row, square = vector_row(measures, start + i), 0.0
        weights[i], points.caps[i] = measures.weights[start + i], _CAP
        for axis in range(len(origin)):
            value = (np.float64(measures.vectors[row, axis]) - origin[axis]) * scale.inverse_unit
            points.coordinates[axis, i] = value
            square += value * value
        largest = max(largest, square)
    return np.sqrt(largest) * FLOAT32_FORMULA if scale.inverse_unit < np.inf else np.inf
