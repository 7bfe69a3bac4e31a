"""The multiscale solver (Schmitzer, A Sparse Multiscale Algorithm for Dense Optimal Transport, 2016).

The plan between coarser clouds gives a first basis, and its potentials give a few likely arcs for each point.
The simplex runs on those. Then all other arcs are priced, and those that would lower the cost join them,
until none would: which proves the plan optimal among all. Memory is in proportion to n + m.
"""

import math
from typing import NamedTuple

import numpy as np

from ....base.rounding import DUAL_ERROR, FLOAT64, LEAST_COST, MAX_ROUNDS, SOLVER_TOLERANCE
from ....base.threads import in_this_thread
from ....measures import Array
from ...costs import cost_matrix
from ..basis import Basis
from ..refinement import Moves
from ..simplex import WholeMasses, mass_error, moves_of, rough_solve
from .clouds import GROUP, SortedCloud, coarsened, kd_sorted
from .pricing import Potentials, best_arcs, c_transform
from .sparse import Pair, Refinement, basis_potentials, descend, refined_basis

_ARCS = 8
"""How many a point gains at a time."""

_DENSE = 1 << 14
"""The coarsest pair has at most so many costs, and is solved on its matrix."""

_COARSE_TOLERANCE = 1e-6
"""At order 1, potentials far from the optimum can give a plan near it, and then mislead the finer scale."""


class _Solution(NamedTuple):
    basis: Basis
    masses: WholeMasses
    costs: Array
    """Of the arc of each node."""
    potentials: Array
    """Of the columns, then the rows."""


def multiscale_transport(
    sources: Array, a: Array, targets: Array, b: Array, order: float, threshold: float
) -> tuple[float, Moves] | None:
    """W_order, or perhaps infinity if above `threshold`, and the moves; None if past its precision."""
    unit, diameter = unit_and_diameter(sources, targets)
    (x, x_rows), (y, y_rows) = kd_sorted(sources / unit, a), kd_sorted(targets / unit, b)
    most = min(threshold / unit, 2 * diameter) ** order if threshold < np.inf else np.inf
    solution = _solve(Pair(x, y, order), SOLVER_TOLERANCE / 2, max(most, LEAST_COST))
    if solution is None:
        return np.inf, (x_rows[:0], y_rows[:0], np.empty(0))
    basis, masses, costs, potentials = solution
    value, (rows, columns, moved) = moves_of(costs, basis, masses, len(y_rows))
    unpaid, missed, reach = mass_error(costs, x.weights, y.weights, basis, masses)
    error = unpaid + missed * min(reach, diameter**order)
    if value:
        error += np.abs(potentials).max() * len(costs) * FLOAT64**2 + LEAST_COST
    rows, columns = x_rows[rows], y_rows[columns]
    if error > value * SOLVER_TOLERANCE / 2 or (not value and (sources[rows] != targets[columns]).any()):
        return None
    return unit * value ** (1 / order), (rows, columns, moved)


def unit_and_diameter(x: Array, y: Array) -> tuple[float, float]:
    """A power of two near the extent of two clouds, and in that unit a bound on all their distances."""
    extents = np.maximum(x.max(axis=0), y.max(axis=0)) - np.minimum(x.min(axis=0), y.min(axis=0))
    unit = math.ldexp(1.0, max(math.frexp(extents.max())[1], -600))
    return unit, float(np.linalg.norm(extents / unit))


def coarse_value(pair: Pair, group: int) -> float:
    """A lower bound on the optimal cost, from the plan between clouds with `group` points taken as one."""
    x, y, order = pair
    coarse = Pair(coarsened(x, group), coarsened(y, group), order)
    g = _extended(_rough(coarse), coarse, y)
    return _dual_value(pair, c_transform(x.points, y, g, order), g)


def _rough(pair: Pair) -> _Solution:
    solution = _solve(pair, _COARSE_TOLERANCE, np.inf)
    assert solution is not None
    return solution


def _extended(solution: _Solution, coarse: Pair, y: SortedCloud) -> Array:
    """The c-transform of the potentials of the coarse rows, at the points of `y`."""
    return c_transform(y.points, coarse.x, solution.potentials[len(coarse.y.weights) :], coarse.order)


def _dual_value(pair: Pair, f: Array, g: Array) -> float:
    """a·f + b·g for feasible potentials, less what rounding may have added."""
    error = DUAL_ERROR + 2 * (len(f) + len(g)) * FLOAT64
    return float(pair.x.weights @ f + pair.y.weights @ g - error * (np.abs(f).max() + np.abs(g).max()))


def _solve(pair: Pair, tolerance: float, most: float) -> _Solution | None:
    """A plan within the share `tolerance` of the optimum, or None once that is known to be above `most`."""
    x, y, order = pair
    n, m = len(x.weights), len(y.weights)
    if n * m <= _DENSE:
        masses, basis = rough_solve(cost_matrix(x.points, y.points, order)[0], x.weights, y.weights)
        return _improved(pair, Basis(*basis), WholeMasses(*masses), None, tolerance)
    row_group, column_group = (GROUP if own * GROUP > other else 1 for own, other in ((n, m), (m, n)))
    coarse = Pair(coarsened(x, row_group), coarsened(y, column_group), order)
    rough = _rough(coarse)
    g, no_rests = _extended(rough, coarse, y), np.zeros(max(n, m))
    nothing = Potentials(no_rests, no_rests)
    rows, columns, f = in_this_thread(
        best_arcs, x.points, nothing, y, Potentials(g, no_rests), order, _ARCS, np.inf
    )
    if _dual_value(pair, f, g) > most:
        return None
    back, forth, _ = in_this_thread(
        best_arcs, y.points, nothing, x, Potentials(f, no_rests), order, _ARCS, np.inf
    )
    how = Refinement(rough.basis, len(coarse.y.weights), row_group, column_group)
    masses, basis = refined_basis(pair, g, how)
    arcs = np.concatenate([rows, forth]), np.concatenate([columns, back])
    return _improved(pair, Basis(*basis), WholeMasses(*masses), arcs, tolerance)


def _improved(
    pair: Pair, basis: Basis, masses: WholeMasses, arcs: tuple[Array, Array] | None, tolerance: float
) -> _Solution:
    """Pivot on `arcs` and price the others in turn, until none could save `tolerance` of the cost."""
    (x, y, order), m = pair, len(pair.y.weights)
    costs, values, rests = basis_potentials(pair, basis)
    for _ in range(MAX_ROUNDS):
        if arcs is not None:
            in_this_thread(descend, pair, basis, *arcs, Potentials(values, rests))
            costs, values, rests = basis_potentials(pair, basis)
        value = float((basis.flow * (basis.flow > masses.tolerance)) @ costs) * masses.unit
        f, g = Potentials(values[m:], rests[m:]), Potentials(values[:m], rests[:m])
        resolved = max(tolerance * value, np.abs(values).max() * len(costs) * FLOAT64**2, LEAST_COST)
        rows, columns, _ = in_this_thread(best_arcs, x.points, f, y, g, order, _ARCS, -resolved)
        if not len(rows) or not value:
            return _Solution(basis, masses, costs, values)
        arcs = (rows, columns) if arcs is None else (np.append(rows, arcs[0]), np.append(columns, arcs[1]))
    raise RuntimeError("the multiscale solver did not reach the optimum within its limit of rounds")
