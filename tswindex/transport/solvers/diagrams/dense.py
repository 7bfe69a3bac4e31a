"""Dense layers, in which most pairs of points gain by being matched.

There augmenting paths grow long, and the network simplex is up to ten times quicker. The diagonal is the last
row and the last column of its costs, and has the mass of the other diagram. Points on a line need no solver.
"""

import numpy as np

from ....base.diagram_layout import BIRTH, DEATH
from ....base.threads import interruptibly
from ....measures import Array
from ...costs import power
from ..simplex import MAX_COSTS, solve
from .costs import DIAGONAL, MOVE, Diagram, slope
from .layers import born_together, distance_of, is_large
from .line import line_moves

_HIGHEST_ORDER = 4

_DENSE, _SAMPLE = 0.4, 24
"""The least share of pairs that gain by being matched, among about so many points a side."""

_RESOLVED = 2.0**-200
"""A shorter distance, in units of the greatest persistence, may have lost terms to underflow."""


def dense_moves(
    x: Diagram, z: Diagram, norm: float, order: float, threshold: float
) -> tuple[Array, float] | None:
    """What `layer_moves` gives for finite points, or None if they are better left to it."""
    n, m = len(x.points), len(z.points)
    if not is_large(x.points, z.points) or n * m > MAX_COSTS or order > _HIGHEST_ORDER:
        return None
    on_line = born_together(x.points, z.points) and x.weights.sum() * z.weights.sum() <= 4 * n * m
    unit = 2.0 ** np.frexp(max(_persistences(side.points).max() for side in (x, z)))[1].clip(-1000, 1000)
    x, z = (side._replace(points=side.points[:, :2] / unit) for side in (x, z))
    if on_line:
        moves = interruptibly(n * m, line_moves, x, z, norm, order)
    elif is_dense(x.points, z.points, norm, order):
        cost = _lengths(x.points, z.points, norm)
        cost **= order
        a, b = np.append(x.weights, z.weights.sum()), np.append(z.weights, x.weights.sum())
        value, (i, j, masses) = solve(cost, a, b, power(threshold / unit, order))
        if value == np.inf:
            return np.empty(0, MOVE), np.inf
        fields = np.where(i < n, i, DIAGONAL), np.where(j < m, j, DIAGONAL), masses, cost[i, j] ** (1 / order)
        moves = np.asarray(np.rec.fromarrays(fields, dtype=MOVE), MOVE)[(i < n) | (j < m)]
    else:
        return None
    distance = distance_of(moves, order)
    moves["length"] *= unit
    return (moves, float(unit * distance)) if distance >= _RESOLVED else None


def _persistences(points: Array) -> Array:
    return abs(points[:, DEATH] - points[:, BIRTH])


def is_dense(x: Array, z: Array, norm: float, order: float) -> bool:
    """Whether many pairs of these rows of (birth, death) gain by being matched."""
    cost = _lengths(x[:: len(x) // _SAMPLE + 1], z[:: len(z) // _SAMPLE + 1], norm) ** order
    return bool(np.mean(cost[:-1, :-1] < cost[:-1, -1:] + cost[-1, :-1]) >= _DENSE)


def _lengths(x: Array, z: Array, norm: float) -> Array:
    """The distance from each point of `x` and the diagonal to each point of `z` and the diagonal."""
    from scipy.spatial.distance import cdist

    x, z = (np.append(side, [[0, 0]], axis=0) for side in (x, z))
    lengths = cdist(x, z, {1: "cityblock", 2: "euclidean", np.inf: "chebyshev"}[norm])
    lengths[:, -1], lengths[-1] = (_persistences(side) * slope(norm) for side in (x, z))
    return lengths
