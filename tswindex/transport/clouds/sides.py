"""Point clouds as sides for `screen`."""

import numpy as np

from ...base.jit import jit
from ...measures import Array
from ..screen import AXES, DUAL, LANES, MASS, MAX_SCREENED, ROUNDING, TOLL, aligned, scratch, screen

_BLUR = 0.3

_TOLL = 1e6
"""Costs are cut to twice this, far above the limit."""


@jit
def screen_clouds(
    y: Array, b: Array, points: Array, weights: Array, offsets: Array, items: Array, bounds: Array,
    order: float, limit: float,
) -> None:  # fmt: skip
    """Raise the `bounds` on the distances from the query (y, b) to `items`."""
    query, longest = aligned(AXES + y.shape[1], len(y)), 0
    for item in items:
        longest = max(longest, offsets[item + 1] - offsets[item])
    longest = min(longest, MAX_SCREENED // query.shape[1])
    table, (cost, spare) = aligned(len(query), longest), scratch(longest, len(y))
    own_error = _tabulate(y, b, y, limit, query)
    for turn in range(len(items)):
        low, high = offsets[items[turn]], offsets[items[turn] + 1]
        if high - low <= longest:
            error = own_error + _tabulate(points[low:high], weights[low:high], y, limit, table)
            for j in range(query.shape[1]):
                query[DUAL, j] = 0
            blur = _BLUR * np.sqrt((high - low) / 100)
            bound = limit * (screen(table, high - low, query, 2.0, order, blur, cost, spare) - error)
            bounds[turn] = bound if bound > bounds[turn] else bounds[turn]


@jit(inline=True)
def _tabulate(points: Array, weights: Array, query: Array, limit: float, table: Array) -> float:
    """Write a side for `screen`, with the query's first point as the origin. Gives the farthest that rounding
    can have moved a point.
    """
    largest, shrink = 0.0, 1 / limit
    for i in range((len(points) + LANES - 1) & -LANES):
        row, square = min(i, len(points) - 1), 0.0
        table[MASS, i], table[TOLL, i] = weights[row] * (i == row), _TOLL
        for axis in range(points.shape[1]):
            table[AXES + axis, i] = value = (points[row, axis] - query[0, axis]) * shrink
            square += value * value
        largest = max(largest, square)
    return np.sqrt(largest) * ROUNDING
