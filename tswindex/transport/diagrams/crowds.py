"""Crowded layers, in which most pairs of points are worth matching.

There augmenting paths grow long, and the network simplex is up to ten times quicker. The diagonal is the last
row and the last column of its costs, and has the mass of the other diagram.
Points on one line need no solver.
"""

import numpy as np

from ...base.threads import interruptibly
from ...measures import Array
from ..costs import power
from ..solver import MAX_COSTS, solve_with_plan
from .costs import slope
from .lines import line_moves

_FEWEST_ON_LINE, _FEWEST_CROWDED = 1 << 13, 1 << 15
"""With fewer pairs than these, augmenting paths are quick enough."""

_HIGHEST_ORDER = 4

_CROWDED, _SAMPLE = 0.4, 24
"""The least share of pairs that gain by being matched, among about so many points a side."""

_RESOLVED = 2.0**-200
"""A shorter distance, in units of the greatest persistence, may have lost terms to underflow."""


def crowded_moves(
    x: Array, a: Array, z: Array, b: Array, norm: float, order: float, limit: float
) -> tuple[Array, float] | None:
    """What `finite_moves` gives, or None if the layer is better left to it."""
    n, m = len(x), len(z)
    if not _FEWEST_ON_LINE <= n * m <= MAX_COSTS or order > _HIGHEST_ORDER:
        return None
    on_line = x[0, 0] == x[-1, 0] == z[0, 0] == z[-1, 0] and a.sum() * b.sum() <= 4 * n * m
    if not on_line and n * m < _FEWEST_CROWDED:
        return None
    unit = 2.0 ** np.frexp(max(abs(side[:, 1] - side[:, 0]).max() for side in (x, z)))[1].clip(-1000, 1000)
    x, z = x[:, :2] / unit, z[:, :2] / unit
    if on_line:
        moves = interruptibly(n * m, line_moves, x, a, z, b, norm, order)
    elif _is_crowded(x, z, norm, order):
        cost = _lengths(x, z, norm)
        cost **= order
        problem = cost, np.append(a, b.sum()), np.append(b, a.sum()), power(limit / unit, order)
        value, (i, j, masses) = solve_with_plan(*problem)
        if value == np.inf:
            return np.empty((0, 4)), np.inf
        ends = np.where(i < n, i, -1), np.where(j < m, j, -1)
        moves = np.column_stack([*ends, masses, cost[i, j] ** (1 / order)])[(i < n) | (j < m)]
    else:
        return None
    distance = (moves[:, 2] @ moves[:, 3] ** order) ** (1 / order)
    moves[:, 3] *= unit
    return (moves, float(unit * distance)) if distance >= _RESOLVED else None


def _is_crowded(x: Array, z: Array, norm: float, order: float) -> bool:
    cost = _lengths(x[:: len(x) // _SAMPLE + 1], z[:: len(z) // _SAMPLE + 1], norm) ** order
    return bool(np.mean(cost[:-1, :-1] < cost[:-1, -1:] + cost[-1, :-1]) >= _CROWDED)


def _lengths(x: Array, z: Array, norm: float) -> Array:
    """The distance from each point of `x` and the diagonal to each point of `z` and the diagonal."""
    from scipy.spatial.distance import cdist

    x, z = (np.append(side, [[0, 0]], axis=0) for side in (x, z))
    lengths = cdist(x, z, {1: "cityblock", 2: "euclidean", np.inf: "chebyshev"}[norm])
    lengths[:, -1], lengths[-1] = (abs(side[:, 1] - side[:, 0]) * slope(norm) for side in (x, z))
    return lengths
