"""Layers whose points are all born together, as in Rips diagrams of dimension 0.

On a line some optimal matching keeps the order of the points, so it is an edit distance between the two lists
of deaths: T[i, j] = min(T[i − 1, j] + δ_i^p, T[i, j − 1] + δ_j^p, T[i − 1, j − 1] + |x_i − z_j|^p).
"""

import numpy as np

from ...base.jit import jit
from ...measures import Array
from ..costs import power
from .costs import slope


def line_moves(x: Array, a: Array, z: Array, b: Array, norm: float, order: float) -> Array:
    """The optimal moves, as rows (point of x, point of z, mass, length), where −1 is the diagonal."""
    rows, columns = (np.arange(len(mass)).repeat(mass.astype(np.int64)) for mass in (a, b))
    up, across = (abs(side[:, 1] - side[:, 0]) * slope(norm) for side in (x[rows], z[columns]))
    return _align(rows, columns, x[rows, 1], z[columns, 1], up, across, order)


@jit
def _align(rows: Array, columns: Array, x: Array, z: Array, up: Array, across: Array, order: float) -> Array:
    """`x` and `z` are the ascending deaths of those `rows` and `columns`, and `up` and `across` their δ."""
    n, m = len(x), len(z)
    steps, totals, tolls = np.empty((n, m), np.uint8), np.zeros(m + 1), np.empty(m)
    for j in range(m):
        tolls[j] = power(across[j], order)
        totals[j + 1] = totals[j] + tolls[j]
    for i in range(n):
        toll, before = power(up[i], order), totals[0]
        best = totals[0] = before + toll
        for j in range(m):
            matched, alone, passed = (
                before + power(abs(x[i] - z[j]), order),
                totals[j + 1] + toll,
                best + tolls[j],
            )
            best = min(min(matched, alone), passed)
            steps[i, j] = 3 if matched == best else 1 if alone == best else 2  # bits: x moves, z moves
            before, totals[j + 1] = totals[j + 1], best
    moves, count = np.zeros((n + m, 4)), 0
    while n or m:
        step = steps[n - 1, m - 1] if n and m else 1 if n else 2
        n, m = n - (step & 1), m - (step >> 1)
        source, target = rows[n] if step & 1 else -1, columns[m] if step & 2 else -1
        count += count == 0 or moves[count - 1, 0] != source or moves[count - 1, 1] != target
        moves[count - 1, 0], moves[count - 1, 1] = source, target
        moves[count - 1, 2] += 1
        moves[count - 1, 3] = abs(x[n] - z[m]) if step == 3 else up[n] if step == 1 else across[m]
    return moves[:count]
