"""Euclidean costs between two sets of points, from coordinate differences in float64."""

from typing import Any, NamedTuple

import numpy as np

from ..base.jit import jit
from ..base.rounding import LEAST_COST, LEAST_DISTANCE
from ..base.simd import fma, load, register_bytes, splat, store
from ..measures import Array

MAX_ORDER = 32
"""Up to this order, float64 holds the cost of every distance above 2⁻⁶⁰ of the largest."""

_LANES = register_bytes() // 8

_PANEL = 2 * _LANES
"""Columns computed together: two registers."""

_BAND = 64
"""Rows that stay in the cache while the panels pass."""


class CostScale(NamedTuple):
    """A move over the vector x costs (‖x‖_norm · inverse_unit)^order."""

    norm: float
    order: float
    inverse_unit: float


def check_order(order: float) -> None:
    """Refuse an order at which float64 would lose the costs of short moves."""
    if order > MAX_ORDER:
        raise ValueError(f"order is {order:g}; the limit is {MAX_ORDER}, except for diagrams")


@jit(inline=True)
def power(value: float, order: float) -> float:
    return value if order == 1 else value * value if order == 2 else value**order


@jit(inline=True)
def root(value: float, order: float) -> float:
    return value if order == 1 else np.sqrt(value) if order == 2 else value ** (1 / order)


@jit(inline=True)
def cost_threshold(threshold: float, unit: float, order: float) -> float:
    """A cost above which the distance is above `threshold`, in spite of underflow."""
    return max(power(max(threshold, LEAST_DISTANCE) / unit, order), LEAST_COST)


@jit
def cost_matrix(x: Array, y: Array, order: float) -> tuple[Array, float]:
    """cost[i, j] = (‖x_i − y_j‖₂ / unit) ** order, and the unit, so that W = unit · optimum ** (1 / order).

    Distances are at most 1e150, and lose digits below 1e-150. The unit is 1 up to order 2. Above, it puts
    the largest cost at 2⁹⁰⁰, which leaves the most room for small ones.
    """
    cost, unit = _squared_distances(x, y), 1.0
    if order == 1:
        for entry in range(len(cost)):
            cost[entry] = np.sqrt(cost[entry])
    elif order != 2:
        if order > 2:
            largest = 1e-300
            for square in cost:
                largest = max(largest, square)
            unit = np.sqrt(largest) * 2.0 ** (-900 / order)
        for entry in range(len(cost)):
            cost[entry] = (np.sqrt(cost[entry]) / unit) ** order
    return cost.reshape((len(x), len(y))), unit


@jit(inline=True)
def _squared_distances(x: Array, y: Array) -> Array:
    """‖x_i − y_j‖², flat. The last panel spills into later rows, so it is written first."""
    n, (m, d) = len(x), y.shape
    count = (m + _PANEL - 1) // _PANEL
    panels = np.empty(count * d * _PANEL + 8)
    panels = panels[-(np.int64(panels.ctypes.data) >> 3) % 8 :]  # no load straddles cache lines
    for j in range(count * _PANEL):
        point, first = y[min(j, m - 1)], j // _PANEL * d * _PANEL + j % _PANEL
        for axis in range(d):
            panels[np.uint64(first + axis * _PANEL)] = point[axis]
    squares = np.empty(n * m + _PANEL)
    for band in range(0, n, _BAND):
        for panel in range(count - 1, -1, -1):
            for row in range(band, min(band + _BAND, n), 4):
                _tile(x, row, panels, panel, squares, m)
    return squares[: n * m]


@jit(inline=True)
def _tile(x: Array, row: int, panels: Array, panel: int, squares: Array, m: int) -> None:
    """Four rows against one panel, summed in registers."""
    n, d = x.shape
    i0, i1, i2, i3 = row, min(row + 1, n - 1), min(row + 2, n - 1), min(row + 3, n - 1)
    s0 = s1 = s2 = s3 = (splat(0.0, _LANES), splat(0.0, _LANES))
    for axis in range(d):
        at = (panel * d + axis) * _PANEL
        left, right = load(panels, at, _LANES), load(panels, at + _LANES, _LANES)
        s0 = _add_squares(s0, left, right, x[np.uint64(i0), axis])
        s1 = _add_squares(s1, left, right, x[np.uint64(i1), axis])
        s2 = _add_squares(s2, left, right, x[np.uint64(i2), axis])
        s3 = _add_squares(s3, left, right, x[np.uint64(i3), axis])
    for i, sums in ((i0, s0), (i1, s1), (i2, s2), (i3, s3)):
        store(squares, i * m + panel * _PANEL, sums[0])
        store(squares, i * m + panel * _PANEL + _LANES, sums[1])


@jit(inline=True)
def _add_squares(sums: Any, left: Any, right: Any, coordinate: float) -> Any:
    left, right = left - splat(coordinate, _LANES), right - splat(coordinate, _LANES)
    return fma(left, left, sums[0]), fma(right, right, sums[1])
