"""Crowded layers, in which most pairs of points are worth matching, as in Rips diagrams of dimension 0.

There augmenting paths grow long, and the network simplex is up to ten times quicker. The diagonal is the last
row and the last column of its costs, and has the mass of the other diagram.
"""

import numpy as np

from ..measures import Array
from .costs import power
from .diagram_costs import slope
from .duals import column_minima
from .interrupt import interruptibly
from .solver import MAX_COSTS, solve_from

_FEWEST_PAIRS, _HIGHEST_ORDER = 1 << 15, 4

_CROWDED, _SAMPLE = 0.4, 24
"""The least share of pairs that gain by being matched, among about so many points a side."""

_RESOLVED = 2.0**-200
"""A shorter distance, in units of the greatest persistence, may have lost terms to underflow."""


def crowded_moves(
    x: Array, a: Array, z: Array, b: Array, norm: float, order: float, limit: float
) -> tuple[Array, float] | None:
    """What `finite_moves` gives, or None if the layer is better left to it."""
    n, m = len(x), len(z)
    if not _FEWEST_PAIRS <= n * m <= MAX_COSTS or order > _HIGHEST_ORDER:
        return None
    unit = 2.0 ** np.frexp(max(abs(side[:, 1] - side[:, 0]).max() for side in (x, z)))[1].clip(-1000, 1000)
    x, z = x[:, :2] / unit, z[:, :2] / unit
    sample = _lengths(x[:: n // _SAMPLE + 1], z[:: m // _SAMPLE + 1], norm) ** order
    if np.mean(sample[:-1, :-1] < sample[:-1, -1:] + sample[-1, :-1]) < _CROWDED:
        return None
    cost = _lengths(x, z, norm)
    cost **= order
    masses = np.append(a, b.sum()), np.append(b, a.sum())
    value, (i, j, moved) = interruptibly(
        n * m, solve_from, cost, *masses, power(limit / unit, order), column_minima(cost)
    )
    if value < _RESOLVED**order:
        return None
    moves = np.column_stack(
        [np.where(i < n, i, -1), np.where(j < m, j, -1), moved, unit * cost[i, j] ** (1 / order)]
    )
    return moves[(i < n) | (j < m)], float(unit * value ** (1 / order))


def _lengths(x: Array, z: Array, norm: float) -> Array:
    """The distance from each point of `x` and the diagonal to each point of `z` and the diagonal."""
    from scipy.spatial.distance import cdist

    x, z = (np.append(side, [[0, 0]], axis=0) for side in (x, z))
    lengths = cdist(x, z, {1: "cityblock", 2: "euclidean", np.inf: "chebyshev"}[norm])
    lengths[:, -1], lengths[-1] = (abs(side[:, 1] - side[:, 0]) * slope(norm) for side in (x, z))
    return lengths
