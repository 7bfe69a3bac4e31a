"""Layers whose points are all born together, as in Rips diagrams of dimension 0.

On a line some optimal matching keeps points in sequence, so it is an edit distance (Wagner and Fischer, 1974)
between the lists of deaths: T[i, j] = min(T[i−1, j] + δ_i^p, T[i, j−1] + δ_j^p, T[i−1, j−1] + |x_i − z_j|^p).
"""

from typing import NamedTuple

import numpy as np

from ....base.diagram_layout import BIRTH, DEATH
from ....base.jit import jit
from ....measures import Array
from ...costs import power
from .costs import DIAGONAL, MOVE, Diagram, set_move, slope

_X_MOVES, _Z_MOVES, _BOTH_MOVE = 1, 2, 3


class _Deaths(NamedTuple):
    """Ascending, and each as often as its weight says."""

    rows: Array
    deaths: Array
    deltas: Array


def line_moves(x: Diagram, z: Diagram, norm: float, order: float) -> Array:
    return _align(_deaths(x, norm), _deaths(z, norm), order)


def _deaths(diagram: Diagram, norm: float) -> _Deaths:
    rows = np.arange(len(diagram.weights)).repeat(diagram.weights.astype(np.int64))
    deaths = diagram.points[rows, DEATH]
    return _Deaths(rows, deaths, abs(deaths - diagram.points[rows, BIRTH]) * slope(norm))


@jit
def _align(x: _Deaths, z: _Deaths, order: float) -> Array:
    n, m = len(x.rows), len(z.rows)
    steps, totals, z_costs = np.empty((n, m), np.uint8), np.zeros(m + 1), np.empty(m)
    for j in range(m):
        z_costs[j] = power(z.deltas[j], order)
        totals[j + 1] = totals[j] + z_costs[j]
    for i in range(n):
        x_cost, before = power(x.deltas[i], order), totals[0]
        best = totals[0] = before + x_cost
        for j in range(m):
            matched, x_alone = before + power(abs(x.deaths[i] - z.deaths[j]), order), totals[j + 1] + x_cost
            best = min(min(matched, x_alone), best + z_costs[j])
            steps[i, j] = _BOTH_MOVE if matched == best else _X_MOVES if x_alone == best else _Z_MOVES
            before, totals[j + 1] = totals[j + 1], best
    moves, count = np.empty(n + m, MOVE), 0
    while n or m:
        step = steps[n - 1, m - 1] if n and m else _X_MOVES if n else _Z_MOVES
        n, m = n - (step != _Z_MOVES), m - (step != _X_MOVES)
        if step == _BOTH_MOVE:
            source, target, length = x.rows[n], z.rows[m], abs(x.deaths[n] - z.deaths[m])
        elif step == _X_MOVES:
            source, target, length = x.rows[n], DIAGONAL, x.deltas[n]
        else:
            source, target, length = DIAGONAL, z.rows[m], z.deltas[m]
        if count and moves[count - 1]["source"] == source and moves[count - 1]["target"] == target:
            moves[count - 1]["mass"] += 1
        else:
            set_move(moves, count, source, target, 1.0, length)
            count += 1
    return moves[:count]
