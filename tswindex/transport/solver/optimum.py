"""Exact transport: min Σ cost[i, j] · plan[i, j] over plans >= 0 with row sums `a` and column sums `b`.

`cost` is a C-contiguous float64 matrix, finite and >= 0. `a` and `b` are float64, >= 0, with totals equal up
to rounding. The optimum is right to about 1e-10 of itself however widely the costs range. A move of less than
about 2e-15 of the total mass is taken for rounding in the weights, and is not charged.
"""

import math

import numpy as np

from ...jit import inlined, kernel
from ...measures import Array
from ..interrupt import interruptibly
from .duals import column_minima, tighten
from .simplex import Basis, arc, greedy_basis, improve, set_potentials, two_sum

Moves = tuple[Array, Array, Array]
"""The rows, columns and masses of the moves of a plan."""

MAX_COSTS = 100_000_000
"""The most entries in a cost matrix: 800 MB, and as much again where costs span many magnitudes."""


def check_size(n: int, m: int) -> None:
    """Refuse a pair whose cost matrix is too large."""
    if int(n) * int(m) > MAX_COSTS:
        raise ValueError(
            f"exact transport between {n:,} and {m:,} points needs {int(n) * int(m):,} costs;"
            f" the limit is {MAX_COSTS:,}"
        )


def solve(cost: Array, a: Array, b: Array, limit: float) -> float:
    """The optimal cost, or infinity once a dual bound proves it to be above `limit`."""
    return solve_with_plan(cost, a, b, limit)[0]


def solve_plan(cost: Array, a: Array, b: Array) -> Moves:
    """An optimal plan."""
    return solve_with_plan(cost, a, b, np.inf)[1]


def solve_with_plan(cost: Array, a: Array, b: Array, limit: float) -> tuple[float, Moves]:
    """Both `solve` and `solve_plan`."""
    return interruptibly(cost.size, solve_from, cost, a, b, limit, column_minima(cost))


@kernel
def solve_from(cost: Array, a: Array, b: Array, limit: float, v: Array) -> tuple[float, Moves]:
    """`solve_with_plan`, from any finite guess `v` at the columns' duals, which is used up."""
    mass, unit, total, dust = _whole_masses(a, b)
    if total == 0 or tighten(cost, a, b, v) > limit:
        return np.inf if total else 0.0, (mass[:0], mass[:0], v[:0])
    basis = greedy_basis(cost, mass, v)
    work, cap, scale = cost, np.inf, 0.0
    while True:
        grid = _descend(work, basis, scale, a, b, limit)
        value, moves = _moves(cost, basis, unit, dust)
        if grid == np.inf:
            return np.inf, moves
        if value == 0 or grid * total <= value * 2.0**-35:
            return value, moves
        # The grid was too coarse for so small an optimum: go on with what remains of the costs.
        if work is cost:
            work = np.empty(cost.shape)
        if value / total * 2.0**58 < cap:
            cap = value / total * 2.0**52  # no optimal plan moves more than dust at this cost
        scale, limit = _reduce_costs(cost, cap, basis, work), np.inf
        if scale * total <= value * 2.0**-35:
            return value, moves


@inlined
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
    return mass, unit, total, 2048 + n + m + min(abs(excess), 1 << 20)


@inlined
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


@inlined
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


@inlined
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
