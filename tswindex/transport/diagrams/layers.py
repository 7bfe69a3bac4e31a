"""The optimal moves between two diagrams within a layer, and the distance that they add up to.

A diagram is two arrays: `x` and `a` are the points and weights of one, `z` and `b` of the other.
Moves are rows (point of x, point of z, mass, length), where −1 is the diagonal.
"""

import numpy as np

from ...base.jit import jit
from ...measures import Array
from ..costs import power
from .costs import BIRTH, DEATH, HEIGHT, INDEX, SPARE, length, size, tabulate
from .matching import place, start

_RESOLVED = 2.0**-14
"""A matching that costs less, in units of scale^p, may be an accident of rounding; it is sought again."""

_TINY, _NUDGE = 1e-300, 1 + 2.0**-48


@jit
def layers(x: Array, z: Array) -> Array:
    """A row for each layer of either diagram: its number, and where it starts and stops in `x` and in `z`."""
    runs, count, i, j = np.empty((len(x) + len(z), 5), np.int64), 0, 0, 0
    while i < len(x) or j < len(z):
        layer = min(x[i, 2] if i < len(x) else np.inf, z[j, 2] if j < len(z) else np.inf)
        runs[count, 0], runs[count, 1], runs[count, 3] = layer, i, j
        while i < len(x) and x[i, 2] == layer:
            i += 1
        while j < len(z) and z[j, 2] == layer:
            j += 1
        runs[count, 2], runs[count, 4], count = i, j, count + 1
    return runs[:count]


@jit
def finite_moves(
    x: Array, a: Array, z: Array, b: Array, norm: float, order: float, limit: float
) -> tuple[Array, float]:
    """The optimal moves within a finite layer and their distance, which may be infinite if above `limit`.

    Gains are differences of costs, so they cannot tell apart matchings far cheaper than the scale. The scale
    starts at the greatest δ, and falls to the best distance so far until that stands. At high orders each
    fall is small, so every second one tries halfway to a scale known to be too low.
    """
    rows, columns = tabulate(x, a, norm), tabulate(z, b, norm)
    low, high, best, turn = 0.0, max(rows[HEIGHT, 0], columns[HEIGHT, 0]), np.inf, 0
    while True:
        trial = turn > 1 and turn % 2 == 0
        scale = max((low + high) / 2 if trial else high, _TINY) * _NUDGE
        metric = norm, order, 1 / scale
        pairs, budget = np.empty((0, 3)), power(limit * _NUDGE / scale, order) - start(rows, columns, metric)
        for side in range(2):
            if budget >= 0:
                pairs, budget = place(
                    columns if side else rows, rows if side else columns, pairs, metric, budget
                )
        if not budget >= 0:
            return pairs, np.inf
        moves = _moves(rows, columns, pairs, norm)
        distance = _distance(moves, order)
        if distance == 0:
            return moves, distance
        if not trial and (power(distance * _NUDGE**4 / scale, order) >= _RESOLVED or not high > _TINY):
            return moves, distance
        if distance > scale:
            low = scale
        high = best = min(best, distance)
        turn += 1


@jit(inline=True)
def _moves(rows: Array, columns: Array, pairs: Array, norm: float) -> Array:
    moves, count = np.empty((len(pairs) + size(rows) + size(columns), 4)), len(pairs)
    for k in range(len(pairs)):
        i, j = int(pairs[k, 0]), int(pairs[k, 1])
        moves[k, 0], moves[k, 1], moves[k, 2] = rows[INDEX, i], columns[INDEX, j], pairs[k, 2]
        moves[k, 3] = length(rows[BIRTH, i] - columns[BIRTH, j], rows[DEATH, i] - columns[DEATH, j], norm)
    for side in range(2):
        table = columns if side else rows
        for i in range(size(table)):
            moves[count, side], moves[count, 1 - side] = table[INDEX, i], -1
            moves[count, 2], moves[count, 3] = table[SPARE, i], table[HEIGHT, i]
            count += table[SPARE, i] > 0
    return moves[:count]


@jit
def sorted_moves(x: Array, a: Array, z: Array, b: Array, kind: int, order: float) -> tuple[Array, float]:
    """The moves within a layer of infinite points, and their distance: infinite if some are left over."""
    moves, axis = np.empty((len(x) + len(z), 4)), 1 if kind > 2 else 0
    i, j, count, given, taken = 0, 0, 0, 0.0, 0.0
    while i < len(x) and j < len(z):
        mass = min(a[i] - given, b[j] - taken)
        moves[count, 0], moves[count, 1], moves[count, 2] = i, j, mass
        moves[count, 3] = abs(x[i, axis] - z[j, axis]) if kind < 5 else 0.0
        count, given, taken = count + 1, given + mass, taken + mass
        if given == a[i]:
            i, given = i + 1, 0.0
        if taken == b[j]:
            j, taken = j + 1, 0.0
    return moves[:count], _distance(moves[:count], order) if i == len(x) and j == len(z) else np.inf


@jit
def _distance(moves: Array, order: float) -> float:
    """(Σ mass · length^p)^(1/p)."""
    longest, powers = 0.0, 0.0
    for k in range(len(moves)):
        longest = max(longest, moves[k, 3])
    if longest == 0 or longest == np.inf:
        return longest
    unit = 1.0 if order == 1 else longest
    for k in range(len(moves)):
        powers += moves[k, 2] * power(moves[k, 3] / unit, order)
    return unit * powers ** (1 / order)
