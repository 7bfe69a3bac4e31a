"""The finite points of a diagram as a table, and what it costs to match them.

With δ the distance to the diagonal, matching x with z rather than sending both there gains
δ_x^p + δ_z^p − d(x, z)^p. Costs are in units of scale^p, so that no order or size of number overflows.
"""

import math

import numpy as np

from ...base.jit import jit
from ...base.simd import fma, load, maximum, splat, sqrt, store
from ...base.sorting import descending
from ...measures import Array
from ..costs import power

LANES = 8

BIRTH, DEATH, HEIGHT, MASS, INDEX, COST, DUAL, SPARE, FIELDS = range(9)
"""The rows of a table. HEIGHT is δ, COST its power, INDEX the point's row in its batch."""

CAP = 2.0
"""No point pays more to reach the diagonal. That lowers every optimum, and changes none that is under CAP."""

Scale = tuple[float, float, float]
"""The ground norm, the order, and 1 / scale."""


@jit(inline=True)
def length(across: float, up: float, norm: float) -> float:
    """The norm of a vector of the plane."""
    across, up = abs(across), abs(up)
    return math.hypot(across, up) if norm == 2 else across + up if norm == 1 else max(across, up)


@jit(inline=True)
def slope(norm: float) -> float:
    """δ / |death − birth|."""
    return math.sqrt(0.5) if norm == 2 else 1.0 if norm == 1 else 0.5


@jit
def tabulate(points: Array, weights: Array, norm: float) -> Array:
    """A column for each point, the most persistent first, then at least one of zeros to fill a vector."""
    heights = np.empty(len(points))
    for i in range(len(points)):
        heights[i] = abs(points[i, 1] - points[i, 0]) * slope(norm)
    rows = descending(heights)
    table = np.empty((FIELDS, (len(rows) // LANES + 1) * LANES))
    for field in range(FIELDS):
        store(table, (field + 1) * table.shape[1] - LANES, splat(0.0))
    for i in range(len(rows)):
        row = rows[i]
        table[BIRTH, i], table[DEATH, i], table[HEIGHT, i] = points[row, 0], points[row, 1], heights[row]
        table[MASS, i], table[INDEX, i] = weights[row], row
    return table


@jit(inline=True)
def size(table: Array) -> int:
    """The number of points in a table."""
    count = table.shape[1] - LANES
    while table[MASS, count] > 0:
        count += 1
    return count


@jit(inline=True)
def cost(distance: float, metric: Scale) -> float:
    return min(power(distance * metric[2], metric[1]), CAP)


@jit
def fill_gains(x: Array, i: int, z: Array, metric: Scale, gains: Array) -> None:
    """Write the gain of point i of `x` with each column of `z` into `gains`."""
    norm, order, shrink = metric
    width = z.shape[1]
    birth, death, own = splat(x[BIRTH, i]), splat(x[DEATH, i]), splat(x[COST, i])
    factor, zero = splat(shrink), splat(0.0)
    for j in range(0, width, LANES):
        across = (load(z, BIRTH * width + j) - birth) * factor
        up = (load(z, DEATH * width + j) - death) * factor
        if norm == 2:
            paid = fma(across, across, up * up)
            if order != 2:
                paid = sqrt(paid)
        else:
            across, up = maximum(across, zero - across), maximum(up, zero - up)
            paid = across + up if norm == 1 else maximum(across, up)
            if order == 2:
                paid = paid * paid
        store(gains, j, own + load(z, COST * width + j) - paid if order == 1 or order == 2 else paid)
    if order != 1 and order != 2:
        for j in range(width):
            near = gains[j] < (x[HEIGHT, i] + z[HEIGHT, j]) * shrink
            gains[j] = x[COST, i] + z[COST, j] - gains[j] ** order if near else 0.0
