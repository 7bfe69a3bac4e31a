"""Finding the arcs of least reduced cost, C_ij − f_i − g_j, without computing most of the others.

A block of columns is passed over if the cost to its bounding box, less its greatest potential, is too high.
"""

from typing import Any, NamedTuple

import numpy as np

from ....base import simd
from ....base.jit import jit
from ....base.rounding import FLOAT64
from ....measures import Array
from ...costs import power
from ..simplex import reduced_cost
from .clouds import BLOCK, SortedCloud


class Potentials(NamedTuple):
    """Those of one side, in twice the precision."""

    values: Array
    rests: Array
    """What rounding took from each."""


class Columns(NamedTuple):
    """A cloud and its potentials, ready to be searched from any point."""

    cloud: SortedCloud
    values: Array
    """−∞ for the copies that fill the last block."""
    rests: Array
    maxima: Array
    """The greatest value in each block."""
    bounds: Array
    lanes: Array
    """Room for a bound for each block, and for one vector."""
    order: float
    rounding: float
    """The share of its terms by which a vector of reduced costs may be too high."""


@jit
def searchable(cloud: SortedCloud, potentials: Potentials, order: float) -> Columns:
    values, maxima = np.empty(len(cloud.blocks) * BLOCK), np.empty(cloud.lows.shape[1])
    for block in range(len(maxima)):
        maxima[block] = -np.inf
    for j in range(len(values)):
        values[j] = potentials.values[j] if j < len(cloud.weights) else -np.inf
        maxima[j // BLOCK] = max(maxima[j // BLOCK], values[j])
    rounding = order * (cloud.points.shape[1] + 16) * FLOAT64
    return Columns(
        cloud, values, potentials.rests, maxima, np.empty(len(maxima)), np.empty(8), order, rounding
    )


@jit(inline=True, allocates=False)
def cost_between(x: Array, i: int, y: Array, j: int, order: float) -> float:
    """‖x_i − y_j‖^order. It is the one definition of a cost: vectors of them only choose what to compute."""
    square = 0.0
    for axis in range(x.shape[1]):
        gap = x[np.uint64(i), axis] - y[np.uint64(j), axis]
        square += gap * gap
    return square if order == 2 else power(np.sqrt(square), order)


@jit(allocates=False)
def best_columns(x: Array, i: int, value: float, rest: float, y: Columns, best: Array, chosen: Array) -> None:
    """Lower `best`, which ascends, to the least reduced costs of point `i` of `x`, whose potential is `value`
    + `rest`. Their columns go into `chosen`.
    """
    bounds, blocks = y.bounds, y.cloud.blocks
    first = _bound_blocks(x, i, y)
    for visit in range(len(blocks) + 1):
        block = visit - 1 if visit else first
        if (visit and block == first) or not bounds[block] < _widened(best[-1], value, y.rounding):
            continue
        for start in range(0, BLOCK, 16):
            low = high = simd.splat(0.0)
            for axis in range(x.shape[1]):
                at, own = (block * x.shape[1] + axis) * BLOCK + start, simd.splat(x[np.uint64(i), axis])
                left, right = simd.load(blocks, at) - own, simd.load(blocks, at + 8) - own
                low, high = simd.fma(left, left, low), simd.fma(right, right, high)
            column, bar = block * BLOCK + start, simd.splat(_widened(best[-1], value, y.rounding))
            first_half = simd.at_most(bar, _lowered(low, simd.load(y.values, column), y))
            second_half = simd.at_most(bar, _lowered(high, simd.load(y.values, column + 8), y))
            below = (first_half | second_half << np.uint64(8)) ^ np.uint64(0xFFFF)
            while below:
                j, below = column + simd.trailing_zeros(below), below & (below - np.uint64(1))
                cost = cost_between(x, i, y.cloud.points, j, y.order)
                _insert(reduced_cost(cost, value, rest, y.values[j], y.rests[j]), j, best, chosen)


@jit(inline=True, allocates=False)
def _bound_blocks(x: Array, i: int, y: Columns) -> int:
    """Write a lower bound on C_ij − g_j for each block, and give the block of the least."""
    (_, _, blocks, lows, highs), zero = y.cloud, simd.splat(0.0)
    least = simd.splat(np.inf)
    for block in range(0, len(blocks), 8):
        squares = zero
        for axis in range(x.shape[1]):
            at, own = axis * lows.shape[1] + block, simd.splat(x[np.uint64(i), axis])
            gap = simd.maximum(simd.maximum(simd.load(lows, at) - own, own - simd.load(highs, at)), zero)
            squares = simd.fma(gap, gap, squares)
        bounds = _lowered(squares, simd.load(y.maxima, block), y)
        simd.store(y.bounds, block, bounds)
        least = simd.minimum(bounds, least)
    lowest, first = simd.least(least), 0
    while first < len(blocks) - 1 and y.bounds[first] > lowest:
        first += 1
    return first


@jit(inline=True, allocates=False)
def _lowered(squares: Any, potentials: Any, y: Columns) -> Any:
    """Just under cost − potential, from a vector of squared lengths."""
    costs = squares if y.order == 2 else simd.sqrt(squares)
    if y.order != 1 and y.order != 2:
        simd.store(y.lanes, 0, costs)
        for lane in range(len(y.lanes)):
            y.lanes[lane] **= y.order
        costs = simd.load(y.lanes, 0)
    shares = simd.splat(1 - y.rounding), simd.splat(1 + y.rounding)
    return costs * shares[0] - simd.maximum(potentials * shares[0], potentials * shares[1])


@jit(inline=True)
def _widened(reduced: float, value: float, rounding: float) -> float:
    """Just over the C_ij − g_j that gives this `reduced` cost."""
    return reduced + value + (abs(reduced) + abs(value)) * rounding


@jit(inline=True, allocates=False)
def _insert(reduced: float, column: int, best: Array, chosen: Array) -> None:
    at = len(best) - 1
    if reduced < best[at]:
        while at and best[at - 1] > reduced:
            best[at], chosen[at] = best[at - 1], chosen[at - 1]
            at -= 1
        best[at], chosen[at] = reduced, column


@jit
def c_transform(x: Array, cloud: SortedCloud, potentials: Array, order: float) -> Array:
    """f_i = min_j (C_ij − g_j) for each point of `x`, from the `potentials` g of a `cloud`."""
    y = searchable(cloud, Potentials(potentials, np.zeros(len(potentials))), order)
    found, chosen = np.empty(len(x)), np.empty(1, np.int64)
    for i in range(len(x)):
        found[i] = np.inf
        best_columns(x, i, 0.0, 0.0, y, found[i : i + 1], chosen)
    return found


@jit
def best_arcs(
    x: Array, own: Potentials, cloud: SortedCloud, theirs: Potentials, order: float, count: int, below: float
) -> tuple[Array, Array, Array]:
    """For each point of `x`, its `count` arcs of least reduced cost, if that is `below` a limit.

    Gives their points of `x` and of the `cloud`, and each point's least reduced cost, or the limit.
    """
    y, best, chosen = searchable(cloud, theirs, order), np.empty(count), np.empty(count, np.int64)
    sources, targets = np.empty(len(x) * count, np.int64), np.empty(len(x) * count, np.int64)
    size, least = 0, np.empty(len(x))
    for i in range(len(x)):
        for at in range(count):
            best[at] = below
        best_columns(x, i, own.values[i], own.rests[i], y, best, chosen)
        least[i] = best[0]
        for at in range(count):
            sources[size], targets[size] = i, chosen[at]
            size += best[at] < below
    return sources[:size], targets[:size], least
