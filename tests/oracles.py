"""Wasserstein distances by scipy and POT, with no code of the package."""

from bisect import bisect_left

import numpy as np
import ot
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

METRICS = {1: "cityblock", 2: "euclidean", np.inf: "chebyshev"}


def assigned(lengths, order):
    """(Σ length^order)^(1/order) over the best matching of a square matrix. For low orders."""
    cost = lengths**order
    return cost[linear_sum_assignment(cost)].sum() ** (1 / order)


def bottleneck(lengths, order=np.inf):
    """The least longest length over the matchings of a square matrix."""

    def is_enough(level):
        too_long = lengths > level
        return not too_long[linear_sum_assignment(too_long)].any()

    levels = np.unique(lengths)
    return levels[bisect_left(levels, True, key=is_enough)]


def transported(lengths, a, b, order):
    """(Σ mass · length^order)^(1/order) over the best plan between whole masses with one sum.

    POT does not resolve costs far below the largest, so it solves again with costs cut off at multiples of
    the best value so far. Each plan is exactly feasible, so the result is never below the optimum.
    """
    best, last = lengths.max() * a.sum() ** (1 / order), np.inf
    while 0 < best < last / 2:
        last = best
        for cap in 2.0, 2.0**-20:
            reach = last * cap ** (1 / order)
            plan = ot.emd(a * 1.0, b * 1.0, np.minimum(lengths / reach, 1) ** order, numItermax=10**7)
            masses, moves = plan[plan > 0], lengths[plan > 0]
            unit = moves.max() or 1
            best = min(best, unit * (masses @ (moves / unit) ** order) ** (1 / order))
    return best


def diagram_distance(x, z, norm, order, solve=assigned):
    """W_order between rows of (birth, death, dimension), where only a death may be infinite."""
    parts = [0.0]
    for dimension in {*x[:, 2], *z[:, 2]}:
        ours, theirs = x[x[:, 2] == dimension], z[z[:, 2] == dimension]
        births = [np.sort(side[side[:, 1] == np.inf, 0]) for side in (ours, theirs)]
        if len(births[0]) != len(births[1]):
            return np.inf
        parts += np.abs(births[0] - births[1]).tolist()
        ours, theirs = (side[side[:, 1] < np.inf, :2] for side in (ours, theirs))
        if size := len(ours) + len(theirs):
            n, m, slope = len(ours), len(theirs), 2 ** (1 / norm) / 2
            lengths = np.zeros((size, size))
            lengths[:n, :m] = cdist(ours, theirs, METRICS[norm])
            lengths[:n, m:] = slope * np.abs(ours[:, 1:] - ours[:, :1])
            lengths[n:, :m] = slope * np.abs(theirs[:, 1] - theirs[:, 0])
            parts.append((bottleneck if order == np.inf else solve)(lengths, order))
    if order == np.inf:
        return max(parts)
    unit = max(parts) or 1
    return unit * sum((part / unit) ** order for part in parts) ** (1 / order)


def spanning_tree(points):
    """Hang each point from the nearest before it: the parents, the edges' lengths, and all path lengths."""
    gaps, count = cdist(points, points), len(points)
    parent, length, paths = np.full(count, -1), np.zeros(count), np.zeros((count, count))
    for node in range(1, count):
        parent[node] = gaps[node, :node].argmin()
        length[node] = gaps[node, parent[node]]
        paths[node, :node] = paths[:node, node] = paths[parent[node], :node] + length[node]
    return parent, length, paths
