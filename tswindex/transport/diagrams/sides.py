"""Diagrams as sides for `screen`. A point's toll is δ^p, and a third coordinate keeps the layers apart.

Each side ends with the diagonal, which has no toll and the mass of the other side's points. Infinite points
are left out, which only lowers the distance.
"""

import numpy as np

from ...base.jit import jit
from ...base.simd import prefetch
from ...base.sorting import descending
from ...measures import Array
from ..costs import power, root
from ..screen import AXES, DUAL, LANES, MASS, MAX_SCREENED, ROUNDING, TOLL, aligned, scratch, screen
from .bounds import BLOCKS, ENDS, SIZES
from .costs import CAP, Scale, slope

_BIRTH, _DEATH, _LAYER, _ROWS = range(AXES, AXES + 4)

_BLUR = 0.6

_NEGLIGIBLE = 2.0**-6
"""Points nearest the diagonal are left out, up to this share of the limit; the bound falls as much."""


@jit
def screen_diagrams(
    z: Array, b: Array, points: Array, weights: Array, offsets: Array, sums: Array,
    items: Array, bounds: Array, norm: float, order: float, limit: float,
) -> None:  # fmt: skip
    """Raise the `bounds` on the distances from the query (z, b) to `items`. Their `sums` may be absent."""
    metric, (z, b), longest = (norm, order, 1 / limit), _most_persistent_first(z, b), 0
    centre = z[len(z) // 4, 0] if len(z) else 0.0
    m = _tabulate(z, b, centre, metric, aligned(_ROWS, len(z) + 1))[0]
    query = aligned(_ROWS, m + 1)
    _, own_mass, own_slack = _tabulate(z, b, centre, metric, query)
    for item in items:
        longest = max(longest, offsets[item + 1] - offsets[item])
    most = min(longest + 1, MAX_SCREENED // query.shape[1])
    table, (cost, spare) = aligned(_ROWS, longest + 1), scratch(most, m + 1)
    for turn in range(len(items)):
        item, ahead = items[turn], items[min(turn + 2, len(items) - 1)]
        prefetch(sums, ahead * BLOCKS)
        for row in range(offsets[ahead], offsets[ahead + 1], 2):
            prefetch(points, 3 * row)
            prefetch(weights, row)
        low, high = offsets[item], offsets[item + 1]
        n, mass, slack = _tabulate(points[low:high], weights[low:high], centre, metric, table)
        if n < most:
            table[MASS, n], query[MASS, m] = own_mass, mass
            _guess_duals(query, m if len(sums) else 0, sums, item, metric)
            blur = _BLUR * np.sqrt((n + 1) / 100) / (mass + own_mass)
            bound = limit * (screen(table, n + 1, query, norm, order, blur, cost, spare) - own_slack - slack)
            bounds[turn] = bound if bound > bounds[turn] else bounds[turn]


@jit(inline=True)
def _most_persistent_first(z: Array, b: Array) -> tuple[Array, Array]:
    """The finite points, and their weights."""
    keys, points, weights, count = np.empty(len(z)), np.empty(z.shape), np.empty(len(z)), 0
    for j in range(len(z)):
        keys[j] = -1.0 if z[j, 2] % 8 else abs(z[j, 1] - z[j, 0])
    for j in descending(keys):
        points[count, 0], points[count, 1], points[count, 2], weights[count] = z[j, 0], z[j, 1], z[j, 2], b[j]
        count += keys[j] >= 0
    return points[:count], weights[:count]


@jit(allocates=False)
def _tabulate(
    points: Array, weights: Array, centre: float, metric: Scale, table: Array
) -> tuple[int, float, float]:
    """Write the points that count, then a massless diagonal to the end of a vector.

    Gives their number, their mass, and the most that the distance changes by rounding and leaving out.
    """
    norm, order, shrink = metric
    n, mass, moved, dropped, least = 0, 0.0, 0.0, 0.0, power(_NEGLIGIBLE, order) / len(points)
    for row in range(len(points)):
        if int(points[row, 2]) & 7:
            continue
        toll = min(power(abs(points[row, 1] - points[row, 0]) * slope(norm) * shrink, order), CAP)
        if weights[row] * toll < least:
            dropped += weights[row] * toll + 1e-300  # a toll that underflows still has a root
            continue
        birth, death = (points[row, 0] - centre) * shrink, (points[row, 1] - centre) * shrink
        table[_BIRTH, n], table[_DEATH, n], table[_LAYER, n] = birth, death, points[row, 2]
        table[MASS, n], table[TOLL, n] = weights[row], toll
        n, mass, moved = n + 1, mass + weights[row], moved + weights[row] * (abs(birth) + abs(death))
    for i in range(n, (n + LANES) & -LANES):
        table[MASS, i] = table[TOLL, i] = table[_BIRTH, i] = table[_DEATH, i] = 0
        table[_LAYER, i] = -8
    return n, mass, moved * ROUNDING + root(dropped, order)


@jit(inline=True)
def _guess_duals(query: Array, m: int, sums: Array, item: int, metric: Scale) -> None:
    """Give the first `m` points the duals that are optimal on a line, where each has only its δ and meets
    the item's point of the same rank. The mean of that rank's block stands in for this point.
    """
    norm, order, shrink = metric
    rank, block, potential = 0.0, 0, 0.0
    for j in range(m):
        query[DUAL, j], rank = potential, rank + query[MASS, j]
        while block < BLOCKS - 1 and ENDS[block] < rank:
            block += 1
        high, low = abs(query[_DEATH, j] - query[_BIRTH, j]), abs(query[_DEATH, j + 1] - query[_BIRTH, j + 1])
        for partner in (block, min(block + (ENDS[block] == rank), BLOCKS - 1)):
            met = sums[item, partner] * shrink / SIZES[partner]
            potential += 0.5 * min(power(abs(met - low) * slope(norm), order), CAP)
            potential -= 0.5 * min(power(abs(met - high) * slope(norm), order), CAP)
    for j in range(query.shape[1]):
        query[DUAL, j] = query[DUAL, j] - potential if j < m else 0
