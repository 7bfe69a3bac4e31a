"""W_p^p ≥ a·u + b·v for feasible potentials (see `sinkhorn`), between persistence diagrams.

Each side gains a last point, the diagonal, with the weight of all the other side's points (Lacombe, Cuturi
and Oudot, Large Scale Computation of Means and Clusters for Persistence Diagrams, 2018). A point's cap is
its cost to the diagonal, and a third coordinate keeps the layers apart. Infinite points are left out, which
only lowers the distance.
"""

from typing import NamedTuple

import numpy as np

from ...base.diagram_layout import BIRTH, DEATH, KINDS, LAYER, finite_part, is_finite
from ...base.jit import jit
from ...base.rounding import FLOAT32_FORMULA
from ...base.sorting import descending
from ...measures import Array
from ..costs import CostScale, power, root
from ..metric import PairBound, Query, SegmentView
from ..point_costs import MAX_BOUNDED, CappedPoints, capped_points, fill_costs, point_bound
from ..sinkhorn import DualProblem, dual_problem
from ..solvers.diagrams.costs import CAP, Diagram, DiagramBatch, capped_cost, diagram_at, diagrams_of, slope
from ..solvers.diagrams.dense import is_dense
from ..vectors import longest
from .persistence import BLOCKS, ENDS, PERSISTENCE, SIZES

_MOST_SPARSE = 1 << 21
"""In place of `MAX_BOUNDED` where few pairs gain by being matched, since a solve then stops late."""

_EPSILON, _MANY = 0.06, 256
"""Times the root of the number of points, and over their weight, the first ε; less for more than `_MANY`."""

_NEGLIGIBLE = 2.0**-6
"""Points nearest the diagonal are left out, up to this share of the `_resolution`, which the bound loses."""

_SHARES = 6
"""A point is left out only if it takes less than so many even shares of that."""

_NO_SUMS = np.empty((0, BLOCKS), np.float32)


def _compute(query: Query, segment: SegmentView, items: Array, threshold: float) -> Array:
    scale, summary = (
        CostScale(query.metric.norm, query.order, 1 / threshold),
        segment.summaries.get(PERSISTENCE.name),
    )
    own, stored = diagrams_of(query.measure), diagrams_of(segment.measures)
    sums = _NO_SUMS if summary is None else summary.sums
    return threshold * _bounds(own, stored, sums, items, scale, _most_costs(query))


def _most_costs(query: Query) -> int:
    """The most in a pair that is bounded."""
    if len(query.measure.weights) < _MANY:
        return MAX_BOUNDED
    if DIAGRAM_DUAL.name not in query.prepared:
        points = finite_part(query.measure).points[:, :LAYER]
        is_sparse = len(points) and not is_dense(points, points, query.metric.norm, 1)
        query.prepared[DIAGRAM_DUAL.name] = _MOST_SPARSE if is_sparse else MAX_BOUNDED
    return query.prepared[DIAGRAM_DUAL.name]


DIAGRAM_DUAL = PairBound("Sinkhorn dual", _compute)


class _Written(NamedTuple):
    size: int
    weight: float
    error: float
    """The most that rounding the points, and leaving some out, changes the distance."""


@jit
def _bounds(
    query: DiagramBatch, stored: DiagramBatch, sums: Array, items: Array, scale: CostScale, most_costs: int
) -> Array:
    """The persistence `sums` of the stored items, if there are any, give a first guess at the potentials."""
    own, most = _most_persistent_first(query), longest(stored.offsets, items) + 1
    size, bounds = len(own.weights), np.empty(len(items))
    origin = own.points[size // 4, BIRTH] if size else 0.0
    resolution = _resolution(stored, items, scale)
    negligible = power(_NEGLIGIBLE * resolution, scale.order)
    m = _write(
        own, origin, scale, negligible, capped_points(3, size + 1), np.empty(size + 1, np.float32)
    ).size
    x, y, weights = capped_points(3, most), capped_points(3, m + 1), np.empty(most, np.float32)
    problem = dual_problem(min(most, most_costs // (m + 1)), m + 1)
    ours = _write(own, origin, scale, negligible, y, problem.b)
    for at in range(len(items)):
        theirs, bounds[at] = _write(diagram_at(stored, items[at]), origin, scale, negligible, x, weights), 0.0
        n, error = theirs.size + 1, ours.error + theirs.error
        if n <= len(problem.a) and error < 1 and n + m > 1:
            for i in range(n):
                problem.a[i] = weights[i]
            problem.a[n - 1], problem.b[m] = ours.weight, theirs.weight
            _guess_potentials(problem, y, m if len(sums) else 0, sums, items[at], scale)
            fill_costs(x, n, y, scale, problem.cost)
            epsilon = _EPSILON * resolution * np.sqrt(n) * min(1, _MANY / n) / (ours.weight + theirs.weight)
            bounds[at] = point_bound(problem, n, scale, 3, error, epsilon)
    return bounds


@jit(inline=True, allocates=False)
def _resolution(stored: DiagramBatch, items: Array, scale: CostScale) -> float:
    """How much the distances to the items may differ, as a share of the threshold, and at most 1.

    Each is within the item's own distance from the empty diagram of the query's, however far the query is.
    """
    sample, total = items[:: len(items) // 4 + 1], 0.0
    for item in sample:
        for row in range(stored.offsets[item], stored.offsets[item + 1]):
            if is_finite(stored.points[row, LAYER]):
                persistence = abs(stored.points[row, DEATH] - stored.points[row, BIRTH])
                total += stored.weights[row] * capped_cost(persistence * slope(scale.norm), scale)
    return min(max(root(total / len(sample), scale.order), FLOAT32_FORMULA), 1.0)


@jit(inline=True)
def _most_persistent_first(diagram: DiagramBatch) -> Diagram:
    points, size = diagram.points, len(diagram.weights)
    persistences, ranked = np.empty(size), Diagram(np.empty((size, 3)), np.empty(size))
    for j in range(size):
        persistences[j] = abs(points[j, DEATH] - points[j, BIRTH]) if is_finite(points[j, LAYER]) else -1.0
    count = 0
    for j in descending(persistences):
        for column in (BIRTH, DEATH, LAYER):
            ranked.points[count, column] = points[j, column]
        ranked.weights[count] = diagram.weights[j]
        count += persistences[j] >= 0
    return Diagram(ranked.points[:count], ranked.weights[:count])


@jit(allocates=False)
def _write(
    diagram: Diagram, origin: float, scale: CostScale, negligible: float, out: CappedPoints, weights: Array
) -> _Written:
    """Write the points that count and their `weights`, and then the diagonal."""
    points = diagram.points
    n, total, extent, dropped = 0, 0.0, 0.0, 0.0
    for row in range(len(points)):
        if not is_finite(points[row, LAYER]):
            continue
        weight = diagram.weights[row]
        to_diagonal = capped_cost(abs(points[row, DEATH] - points[row, BIRTH]) * slope(scale.norm), scale)
        if weight * to_diagonal < min(negligible * _SHARES / len(points), negligible - dropped):
            dropped += weight * to_diagonal + 1e-300  # a cost that underflows still has a root
            continue
        birth = (points[row, BIRTH] - origin) * scale.inverse_unit
        death = (points[row, DEATH] - origin) * scale.inverse_unit
        out.coordinates[BIRTH, n], out.coordinates[DEATH, n] = birth, death
        out.coordinates[LAYER, n], out.caps[n], weights[n] = points[row, LAYER], to_diagonal, weight
        n, total, extent = n + 1, total + weight, extent + weight * (abs(birth) + abs(death))
    out.coordinates[BIRTH, n] = out.coordinates[DEATH, n] = out.caps[n] = 0
    out.coordinates[LAYER, n] = -KINDS
    return _Written(n, total, extent * FLOAT32_FORMULA + root(dropped, scale.order))


@jit(inline=True, allocates=False)
def _guess_potentials(
    problem: DualProblem, query: CappedPoints, m: int, sums: Array, item: int, scale: CostScale
) -> None:
    """Guess for the first `m` points the potentials that are optimal on a line, where each has only its
    distance to the diagonal and meets the item's point of the same rank, as the mean of that rank's block.
    """
    guess, births, deaths = problem.guess, query.coordinates[BIRTH], query.coordinates[DEATH]
    rank, block, potential = 0.0, 0, 0.0
    for j in range(m):
        guess[j], rank = potential, rank + problem.b[j]
        while block < BLOCKS - 1 and ENDS[block] < rank:
            block += 1
        high, low = abs(deaths[j] - births[j]), abs(deaths[j + 1] - births[j + 1])
        for partner in (block, min(block + (ENDS[block] == rank), BLOCKS - 1)):
            met = sums[item, partner] * scale.inverse_unit / SIZES[partner]
            potential += 0.5 * min(power(abs(met - low) * slope(scale.norm), scale.order), CAP)
            potential -= 0.5 * min(power(abs(met - high) * slope(scale.norm), scale.order), CAP)
    for j in range(m):
        guess[j] -= potential
    for j in range(m, len(guess)):
        guess[j] = 0
