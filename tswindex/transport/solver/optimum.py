"""Exact transport: min Σ cost[i, j] · plan[i, j] over plans >= 0 with row sums `a` and column sums `b`.

`cost` is a C-contiguous float64 matrix, finite and >= 0. `a` and `b` are float64, >= 0, with totals equal up
to rounding. The optimum is right to about 1e-10 of itself however widely costs and weights range, unless it
is below 1e-270. It is that of weights which are each within rounding of the given ones: so 0.1 + 0.2 fills
0.3, but a weight of 1e-300 still has to move.
"""

import math

import numpy as np

from ...base.jit import jit
from ...base.l1 import two_sum
from ...base.threads import interruptibly
from ...measures import Array
from .duals import column_minima, tighten
from .refinement import Moves, refined
from .simplex import Basis, arc, greedy_basis, improve, set_potentials

MAX_COSTS = 100_000_000
"""The most entries in a cost matrix: 800 MB, and up to 4 GB where costs or weights range widely."""

LEAST_LEFT = 2.0**-16
"""Weights that total less than 1 are taken for what is left of 1, with its rounding, down to this total."""


def check_size(n: int, m: int) -> None:
    """Refuse a pair whose cost matrix is too large."""
    if int(n) * int(m) > MAX_COSTS:
        raise ValueError(
            f"exact transport between {n:,} and {m:,} points needs {int(n) * int(m):,} costs;"
            f" the limit is {MAX_COSTS:,}"
        )


def solve_with_plan(cost: Array, a: Array, b: Array, limit: float) -> tuple[float, Moves]:
    """The optimal cost and a plan that has it; the cost is infinity once a dual bound is above `limit`."""
    value, moves, sure = solve_rounded(cost, a, b, limit)
    if sure:
        return value, moves
    rows, columns, masses = refined(lambda c, x, y: solve_rounded(c, x, y, np.inf)[1], cost, a, b)
    return float(masses @ cost[rows, columns]), (rows, columns, masses)


def solve_rounded(cost: Array, a: Array, b: Array, limit: float) -> tuple[float, Moves, bool]:
    """`solve_from`, with no guess."""
    return interruptibly(cost.size, solve_from, cost, a, b, limit, column_minima(cost))


@jit
def solve_from(cost: Array, a: Array, b: Array, limit: float, v: Array) -> tuple[float, Moves, bool]:
    """`solve_with_plan` with flows of 61 bits, and whether that is sure to be enough.

    It starts from any finite guess `v` at the columns' duals, which is used up.
    """
    mass, unit, total, dust = _whole_masses(a, b)
    if total == 0 or tighten(cost, a, b, v) > limit:
        return np.inf if total else 0.0, (mass[:0], mass[:0], v[:0]), True
    basis = greedy_basis(cost, mass, v)
    work, cap, scale = cost, np.inf, 0.0
    while True:
        grid = _descend(work, basis, scale, a, b, limit)
        value, moves = _moves(cost, basis, unit, dust)
        if grid == np.inf:
            return np.inf, moves, True
        if value <= total * 2.0**-900 or grid * total <= value * 2.0**-35:
            break
        # The grid was too coarse for so small an optimum: go on with what remains of the costs.
        if work is cost:
            work = np.empty(cost.shape)
        if value / total * 2.0**58 < cap:
            cap = value / total * 2.0**52  # no optimal plan moves more than dust at this cost
        scale, limit = _reduce_costs(cost, cap, basis, work), np.inf
        if scale * total <= value * 2.0**-35:
            break
    return value, moves, _is_sure(cost, a, b, basis, unit, dust, value)


@jit(inline=True)
def _whole_masses(a: Array, b: Array) -> tuple[Array, float, float, int]:
    """The nodes' masses as positive integers that balance, their unit, the total, and the largest flow
    that may be rounding alone.
    """
    n, m = len(a), len(b)
    total, mass = 0.0, np.empty(m + n, np.int64)
    for i in range(n if m else 0):
        total += a[i]
    if total == 0:
        return mass, 0.0, 0.0, 0
    unit = math.ldexp(1.0, math.frexp(total)[1] - 61)
    excess, top_row, top_column = 0, m, 0
    for j in range(m):
        mass[j] = max(1, int(b[j] / unit))
        excess -= mass[j]
        top_column = j if mass[j] > mass[top_column] else top_column
    for i in range(m, m + n):
        mass[i] = max(1, int(a[i - m] / unit))
        excess += mass[i]
        top_row = i if mass[i] > mass[top_row] else top_row
    mass[top_column if excess > 0 else top_row] += abs(excess)
    return mass, unit, total, int(2048 / min(max(total, LEAST_LEFT), 1.0)) + n + m + min(abs(excess), 1 << 20)


@jit(inline=True)
def _descend(cost: Array, basis: Basis, scale: float, a: Array, b: Array, limit: float) -> float:
    """Pivot to the optimum on a grid of 2⁻⁴⁸ of the potentials, or of `scale` if that is more.

    Gives the grid, or infinity if the optimum is above `limit`.
    """
    n, m = cost.shape
    row, grid, pivots = 0, 0.0, n + m
    largest = max(scale, set_potentials(cost, basis, grid, np.inf)[0], 1e-290)
    v = np.empty(m)
    while True:
        if largest > grid * 2.0**50:
            grid = math.ldexp(1.0, math.frexp(largest)[1] - 48)
        largest = set_potentials(cost, basis, grid, np.inf)[0]
        row, made = improve(cost, basis, grid, row, pivots)
        if made == 0:
            return grid
        if made == pivots and limit < np.inf:
            for j in range(m):
                v[j] = basis.potential[j]
            if tighten(cost, a, b, v) > limit:
                return np.inf


@jit(inline=True)
def _moves(cost: Array, basis: Basis, unit: float, dust: int) -> tuple[float, Moves]:
    """The cost and the moves of the plan that `basis` holds."""
    n, m = cost.shape
    rows, columns, masses = np.empty(n + m, np.int64), np.empty(n + m, np.int64), np.empty(n + m)
    value, count = 0.0, 0
    for node in range(n + m):
        if basis.flow[node] > dust:
            i, j = arc(basis.parent, node, m)
            rows[count], columns[count], masses[count] = i, j, basis.flow[node] * unit
            value += masses[count] * cost[i, j]
            count += 1
    return value, (rows[:count], columns[:count], masses[:count])


@jit(inline=True)
def _is_sure(cost: Array, a: Array, b: Array, basis: Basis, unit: float, dust: int, value: float) -> bool:
    """Whether `value` is the optimum for weights that are each within rounding of their own.

    Beyond that rounding, it lacks the cost of the flows up to `dust`, and of the mass that the flows miss.
    A unit of that costs at most the largest cost; or, if no flow is dust, the sum of the basis's costs.
    """
    n, m = cost.shape
    moved, rounding = np.empty(n + m), (n + m + 4) * 2.0**-52
    for node in range(n + m):
        moved[node] = 0.0
    unpaid, missed, reach, flowing = 0.0, 0.0, 0.0, 0
    for node in range(n + m):
        if basis.flow[node]:
            (i, j), mass = arc(basis.parent, node, m), basis.flow[node] * unit
            if basis.flow[node] > dust:
                reach, flowing = reach + cost[i, j], flowing + 1
            elif mass > min(a[i], b[j]) * rounding:
                unpaid += mass * cost[i, j] + 1e-300  # a cost of 0 may be one that underflowed
            else:
                continue
            moved[node] += mass
            moved[basis.parent[node]] += mass
    for node in range(n + m):
        weight = b[node] if node < m else a[node - m]
        gap = abs(moved[node] - weight)
        missed += gap if gap > weight * rounding else 0.0
    if missed and flowing < n + m - 1:
        reach = _largest(cost)
    return unpaid + missed == 0 or unpaid + missed * reach < value * 2.0**-35


@jit(inline=True)
def _largest(cost: Array) -> float:
    bits = np.int64(0)
    for i in range(cost.shape[0]):
        for j in range(cost.shape[1]):  # a maximum vectorises only for integers
            bits = max(bits, np.float64(cost[i, j]).view(np.int64))
    return float(np.int64(bits).view(np.float64))


@jit(inline=True)
def _reduce_costs(cost: Array, cap: float, basis: Basis, reduced: Array) -> float:
    """Write the reduced costs of min(cost, cap), worked out in twice the precision. Gives −(the least)."""
    n, m = cost.shape
    potential, rest = basis.potential, set_potentials(cost, basis, 0.0, cap)[1]
    lowest = 0.0
    for i in range(n):
        for j in range(m):
            gap, lost = two_sum(potential[m + i], -potential[j])
            reduced[i, j] = (min(cost[i, j], cap) + gap) + (lost + (rest[m + i] - rest[j]))
            lowest = min(lowest, reduced[i, j])
    return -lowest
