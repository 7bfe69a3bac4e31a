"""A quick lower bound in float32, often within a few percent of the optimum: it spares most pairs a solve.

A side is a table with a column for each point, in units of the distance to beat. Moving a unit from x_i to
y_j costs min(‖x_i − y_j‖^p, toll_i + toll_j). Sinkhorn's iterations propose the duals v of `y`. However rough
they are, u_i = min_j (C_ij − v_j) and then v_j = min_i (C_ij − u_i) are feasible, and prove a·u + b·v.
"""

import numpy as np

from ..base import simd
from ..base.jit import jit
from ..base.simd import fma, load, maximum, minimum, splat, store
from ..measures import Array
from .costs import root
from .sinkhorn import LANES, LINES, sinkhorn

MASS, TOLL, DUAL, AXES = range(4)
"""The rows of a table; the coordinates come last. Spare columns of `y` copy a point, but have no mass."""

MAX_SCREENED = 1 << 18
"""The most costs in a pair that is screened. Beyond the cache, a solve that stops early is as quick."""

ROUNDING = 2.0**-22
"""More than the share of a number that float32 loses in one step."""

_ROUNDS, _STEPS, _COOLING = 6, 4, 0.65
"""Each round makes some of Sinkhorn's steps and a bound, then lowers the blur by this factor."""


@jit
def aligned(rows: int, columns: int) -> Array:
    """A float32 matrix whose rows, padded to whole vectors, each start a cache line."""
    width = (columns + LANES - 1) & -LANES
    flat = np.empty(rows * width + LANES, np.float32)
    start = -(np.int64(flat.ctypes.data) >> 2) % LANES
    return flat[start : start + rows * width].reshape((rows, width))


@jit(inline=True)
def scratch(n: int, m: int) -> tuple[Array, Array]:
    """The space in which `screen` works on up to `n` points against `m`."""
    cost, spare = aligned(n, m), aligned(1, (n + LINES) * ((m + LANES - 1) & -LANES))
    return cost, spare[0]


@jit(allocates=False)
def screen(
    x: Array, n: int, y: Array, norm: float, order: float, blur: float, cost: Array, spare: Array
) -> float:
    """A lower bound on W_order from `n` points of `x` to `y`, from the guess y[DUAL]. It stops once past 1.

    `blur` is the first round's, a share of what a unit of mass would cost. `cost` and `spare` are from
    `scratch`.
    """
    _fill_costs(x, n, y, norm, order, cost)
    best = -np.inf
    for turn in range(_ROUNDS + 1):
        if turn:
            sinkhorn(cost, y[MASS], x[MASS, :n], y[DUAL], x[DUAL], blur, _STEPS, spare)
            blur *= _COOLING
        found = _prove(x, n, y, cost)
        hopeless, best = turn > 1 and found + 4 * (found - best) < 1, found if found > best else best
        if hopeless or best > 1 + 0.02 * order:
            break
    return root(max(best - ROUNDING, 0.0), order) * (1 - ROUNDING * len(y))


@jit(inline=True)
def _fill_costs(x: Array, n: int, y: Array, norm: float, order: float, cost: Array) -> None:
    width, zero = y.shape[1], splat(np.float32(0))
    for i in range(n):
        for j in range(0, width, LANES):
            paid = zero
            for axis in range(AXES, len(y)):
                gap = load(y, axis * width + j) - splat(x[np.uint64(axis), i])
                if norm == 2:
                    paid = fma(gap, gap, paid)
                else:
                    gap = maximum(gap, zero - gap)
                    paid = paid + gap if norm == 1 else maximum(paid, gap)
            if (norm == 2) != (order == 2):
                paid = simd.sqrt(paid) if norm == 2 else paid * paid
            if order != 1 and order != 2:
                store(cost, i * width + j, paid)
                for lane in range(j, j + LANES):
                    cost[i, lane] **= np.float32(order)
                paid = load(cost, i * width + j)
            store(cost, i * width + j, minimum(paid, load(y, TOLL * width + j) + splat(x[TOLL, i])))


@jit(allocates=False)
def _prove(x: Array, n: int, y: Array, cost: Array) -> float:
    """Make the duals feasible, and give their value less what rounding may have added."""
    width, value = y.shape[1], 0.0
    for i in range(n):
        least = splat(np.float32(np.inf))
        for j in range(0, width, LANES):
            least = minimum(load(cost, i * width + j) - load(y, DUAL * width + j), least)
        x[DUAL, i] = simd.least(least)
        value += x[MASS, i] * (x[DUAL, i] - ROUNDING * 2 * abs(x[DUAL, i]))
    for j in range(0, width, LANES):
        least = splat(np.float32(np.inf))
        for i in range(n):
            least = minimum(load(cost, i * width + j) - splat(x[DUAL, i]), least)
        store(y, DUAL * width + j, least)
        lowered = least - maximum(least, splat(np.float32(0)) - least) * splat(np.float32(ROUNDING * 2))
        value += simd.total(simd.convert(lowered * load(y, MASS * width + j), np.float64))
    return value
