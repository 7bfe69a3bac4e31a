"""The network simplex method (Peyré and Cuturi, Computational Optimal Transport, 2019, section 3.5):

    min Σ cost[i, j] · plan[i, j]     over plans >= 0 with row sums `a` and column sums `b`.

`cost` is a C-contiguous float64 matrix, finite and >= 0. `a` and `b` are float64, >= 0, with totals equal up
to rounding. The optimum is right to `SOLVER_TOLERANCE` however widely costs and weights range, unless it is
below 1e-270. It is that of weights which are each within rounding of the given ones: so 0.1 + 0.2 fills 0.3,
but a weight of 1e-300 still has to move.
"""

import math
from typing import NamedTuple

import numpy as np

from ...base.jit import jit
from ...base.l1 import two_sum
from ...base.rounding import DUAL_ERROR, FLOAT64, MAX_ROUNDS, SOLVER_TOLERANCE
from ...base.rows import Fields
from ...base.threads import interruptibly
from ...measures import Array
from ..duals import double_c_transform
from .basis import Basis, arc, arc_costs, greedy_basis, improve, set_potentials
from .refinement import Moves, refined

MAX_COSTS = 100_000_000
"""The most entries in a cost matrix: 800 MB, and up to 4 GB where costs or weights range widely."""

LEAST_TOTAL = 2.0**-16
"""Weights that total less than 1 are taken for what is left of 1, with its rounding, down to this total."""


def check_size(n: int, m: int) -> None:
    """Refuse a pair whose cost matrix is too large."""
    if int(n) * int(m) > MAX_COSTS:
        raise ValueError(
            f"exact transport between {n:,} and {m:,} points needs {int(n) * int(m):,} costs;"
            f" the limit is {MAX_COSTS:,}"
        )


class WholeMasses(NamedTuple):
    """The weights of the columns and then the rows, as positive integers that balance."""

    whole: Array
    unit: float
    total: float
    tolerance: int
    """The largest flow that may be rounding alone."""


def solve(cost: Array, a: Array, b: Array, threshold: float) -> tuple[float, Moves]:
    """The optimal cost and a plan that has it. The cost is infinite once a dual value passes `threshold`."""
    value, moves, is_optimal = interruptibly(cost.size, network_simplex, cost, a, b, threshold)
    if is_optimal:
        return value, moves
    rows, columns, masses = refined(
        lambda *problem: interruptibly(cost.size, network_simplex, *problem, np.inf)[1], cost, a, b
    )
    return float(masses @ cost[rows, columns]), (rows, columns, masses)


@jit
def network_simplex(cost: Array, a: Array, b: Array, threshold: float) -> tuple[float, Moves, bool]:
    """`solve` with flows of 61 bits, and whether that is sure to be enough."""
    masses, v = whole_masses(a, b), np.empty(len(b))
    total, no_moves = masses.total, (masses.whole[:0], masses.whole[:0], v[:0])
    if total == 0:
        return 0.0, no_moves, True
    if dual_value(cost, a, b, _column_minima(cost), v) > threshold:
        return np.inf, no_moves, True
    basis = greedy_basis(cost, masses.whole, v)
    reduced, cap, scale = cost, np.inf, 0.0
    for _ in range(MAX_ROUNDS):
        grid = _descend(reduced, basis, scale, a, b, threshold)
        costs = arc_costs(cost, basis, np.inf)
        value, moves = moves_of(costs, basis, masses, len(b))
        if grid == np.inf:
            return np.inf, moves, True
        if value > total * 2.0**-900 and grid * total > value * SOLVER_TOLERANCE:
            # The grid was too coarse for so small an optimum: go on with what remains of the costs.
            if reduced is cost:
                reduced = np.empty(cost.shape)
            if value / total * 2.0**58 < cap:
                cap = value / total * 2.0**52  # no optimal plan moves more than rounding at this cost
            scale, threshold = _reduce_costs(cost, cap, basis, reduced), np.inf
            if scale * total > value * SOLVER_TOLERANCE:
                continue
        unpaid, missed, reach = mass_error(costs, a, b, basis, masses)
        error = unpaid + missed * (_largest(cost) if reach == np.inf else reach)
        return value, moves, unpaid + missed == 0 or error < value * SOLVER_TOLERANCE
    raise RuntimeError("the network simplex did not reach the precision that it needs")


@jit
def rough_solve(cost: Array, a: Array, b: Array) -> tuple[Fields, Fields]:
    """The `WholeMasses` and a `Basis` that is optimal on the first grid."""
    masses = whole_masses(a, b)
    basis = greedy_basis(cost, masses.whole, _column_minima(cost))
    _descend(cost, basis, 0.0, a, b, np.inf)
    return masses[:], basis[:]


@jit
def dual_value(cost: Array, a: Array, b: Array, guess: Array, v: Array) -> float:
    """A lower bound on the optimum from any finite `guess` at the columns' potentials. Leaves better in `v`.

    A margin is taken off for rounding, and for any excess of one total, which may lie on any point.
    """
    u = np.empty(len(a))
    double_c_transform(cost, guess, u, v)
    value = given = taken = largest = 0.0
    for i in range(len(a)):
        value, given, largest = value + a[i] * u[i], given + a[i], max(largest, abs(u[i]))
    for j in range(len(b)):
        value, taken, largest = value + b[j] * v[j], taken + b[j], max(largest, abs(v[j]))
    error = DUAL_ERROR + 2 * (len(a) + len(b)) * FLOAT64
    return value - (given * error + abs(given - taken)) * largest


@jit(inline=True)
def _column_minima(cost: Array) -> Array:
    lowest = np.empty(cost.shape[1])
    for j in range(len(lowest)):
        lowest[j] = np.inf
    for i in range(len(cost)):
        for j in range(len(lowest)):
            lowest[j] = cost[i, j] if cost[i, j] < lowest[j] else lowest[j]
    return lowest


@jit
def whole_masses(a: Array, b: Array) -> WholeMasses:
    n, m = len(a), len(b)
    total, mass = 0.0, np.empty(m + n, np.int64)
    for i in range(n if m else 0):
        total += a[i]
    if total == 0:
        return WholeMasses(mass, 0.0, 0.0, 0)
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
    tolerance = int(2048 / min(max(total, LEAST_TOTAL), 1.0)) + n + m + min(abs(excess), 1 << 20)
    return WholeMasses(mass, unit, total, tolerance)


@jit
def _descend(cost: Array, basis: Basis, scale: float, a: Array, b: Array, threshold: float) -> float:
    """Pivot to the optimum on a grid of 2⁻⁴⁸ of the potentials, or of `scale` if that is more.

    Gives the grid, or infinity if the optimum is above `threshold`.
    """
    n, m = cost.shape
    row, grid, pivots = 0, 0.0, n + m
    largest = max(scale, set_potentials(arc_costs(cost, basis, np.inf), basis, m, grid)[0], 1e-290)
    for _ in range(MAX_ROUNDS + n + m):
        if largest > grid * 2.0**50:
            grid = math.ldexp(1.0, math.frexp(largest)[1] - 48)
        largest = set_potentials(arc_costs(cost, basis, np.inf), basis, m, grid)[0]
        row, made = improve(cost, basis, grid, row, pivots)
        if made == 0:
            return grid
        if (
            made == pivots
            and threshold < np.inf
            and dual_value(cost, a, b, basis.potential, np.empty(m)) > threshold
        ):
            return np.inf
    raise RuntimeError("the network simplex did not reach the optimum within its limit of pivots")


@jit
def moves_of(costs: Array, basis: Basis, whole: WholeMasses, m: int) -> tuple[float, Moves]:
    """The cost and the moves of the plan that `basis` holds, from its `arc_costs`."""
    rows, columns, masses = (
        np.empty(len(costs), np.int64),
        np.empty(len(costs), np.int64),
        np.empty(len(costs)),
    )
    value, count = 0.0, 0
    for node in range(len(costs)):
        if basis.flow[node] > whole.tolerance:
            i, j = arc(basis.parent, node, m)
            rows[count], columns[count], masses[count] = i, j, basis.flow[node] * whole.unit
            value += masses[count] * costs[node]
            count += 1
    return value, (rows[:count], columns[:count], masses[:count])


@jit
def mass_error(
    costs: Array, a: Array, b: Array, basis: Basis, masses: WholeMasses
) -> tuple[float, float, float]:
    """What the cost of `moves_of` lacks, beyond the rounding of each weight.

    That is the cost of flows within the tolerance; the mass that flows miss; and the most that a unit of that
    costs, which is the sum of the basis's costs if no flow is so small, and else infinite for "any cost".
    """
    n, m = len(a), len(b)
    moved, rounding = np.empty(n + m), 2 * (n + m + 4) * FLOAT64
    for node in range(n + m):
        moved[node] = 0.0
    unpaid, missed, reach, flowing = 0.0, 0.0, 0.0, 0
    for node in range(n + m):
        if basis.flow[node]:
            (i, j), mass = arc(basis.parent, node, m), basis.flow[node] * masses.unit
            if basis.flow[node] > masses.tolerance:
                reach, flowing = reach + costs[node], flowing + 1
            elif mass > min(a[i], b[j]) * rounding:
                unpaid += mass * costs[node] + 1e-300  # a cost of 0 may be one that underflowed
            else:
                continue
            moved[node] += mass
            moved[basis.parent[node]] += mass
    for node in range(n + m):
        weight = b[node] if node < m else a[node - m]
        gap = abs(moved[node] - weight)
        missed += gap if gap > weight * rounding else 0.0
    return unpaid, missed, np.inf if missed and flowing < n + m - 1 else reach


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
    potential, rest = basis.potential, set_potentials(arc_costs(cost, basis, cap), basis, m, 0.0)[1]
    lowest = 0.0
    for i in range(n):
        for j in range(m):
            reduced[i, j] = reduced_cost(
                min(cost[i, j], cap), -potential[m + i], -rest[m + i], potential[j], rest[j]
            )
            lowest = min(lowest, reduced[i, j])
    return -lowest


@jit(inline=True)
def reduced_cost(cost: float, f: float, f_rest: float, g: float, g_rest: float) -> float:
    """cost − f − g in twice the precision, where a rest is what rounding took from a potential."""
    total, lost = two_sum(f, g)
    return (cost - total) - (lost + (f_rest + g_rest))
