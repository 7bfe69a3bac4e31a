"""The distance between two diagrams, layer by layer, added up from the moves of an optimal matching.

A diagram is two arrays: `x` and `a` are the points and weights of one, `z` and `b` of the other.
Moves are rows (point of x, point of z, mass, length), where −1 is the diagonal.
"""

import numpy as np

from .. import topk
from ..jit import inlined, kernel
from ..measures import Array
from .diagram_costs import BIRTH, DEATH, HEIGHT, INDEX, SPARE, length, power, size, tabulate
from .diagram_matching import match, start_dual

_RESOLVED = 2.0**-14
"""A matching that costs less, in units of scale^p, may be an accident of rounding; it is sought again."""

_TINY, _NUDGE = 1e-300, 1 + 2.0**-48


@kernel
def settle_items(
    x: Array,
    a: Array,
    points: Array,
    weights: Array,
    offsets: Array,
    start: int,
    items: Array,
    bounds: Array,
    norm: float,
    order: float,
    distances: Array,
    positions: Array,
    counts: Array,
) -> None:
    """`Probe.settle` for the query (x, a)."""
    for turn in range(len(items)):
        limit = distances[0] * topk.SLACK
        if bounds[turn] > limit:
            counts[0] += 1
            continue
        low, high = offsets[items[turn]], offsets[items[turn] + 1]
        z, b = points[low:high], weights[low:high]
        distance = np.inf
        if limit == np.inf or not _beyond(x, a, z, b, norm, order, limit):
            distance = distance_within(x, a, z, b, norm, order, limit)
        counts[1 + (distance < np.inf)] += 1
        topk.push(distances, positions, distance, start + items[turn])


@inlined
def _next_layer(x: Array, z: Array, i: int, j: int) -> tuple[int, int, int]:
    """The kind of the first layer from x[i] and z[j] on, and where it stops in both."""
    layer = min(x[i, 2] if i < len(x) else np.inf, z[j, 2] if j < len(z) else np.inf)
    return int(layer) % 8, _layer_stop(x, i, layer), _layer_stop(z, j, layer)


@inlined
def _layer_stop(points: Array, row: int, layer: float) -> int:
    if row < len(points) and points[-1, 2] == layer:
        return len(points)
    while row < len(points) and points[row, 2] == layer:
        row += 1
    return row


@kernel
def _beyond(x: Array, a: Array, z: Array, b: Array, norm: float, order: float, limit: float) -> bool:
    """Whether the first dual values of the finite layers prove a distance above `limit`."""
    metric, bound = (norm, order, 1 / (max(limit, _TINY) * _NUDGE)), 0.0
    i = j = np.int64(0)
    while (i < len(x) or j < len(z)) and bound <= 1:
        kind, i_stop, j_stop = _next_layer(x, z, i, j)
        if kind == 0:
            rows, columns = tabulate(x, a, i, i_stop, norm), tabulate(z, b, j, j_stop, norm)
            bound += max(start_dual(rows, columns, metric), 0.0)
        i, j = i_stop, j_stop
    return bound > 1


@kernel
def distance_within(x: Array, a: Array, z: Array, b: Array, norm: float, order: float, limit: float) -> float:
    """W_order, or infinity if it is proven to exceed `limit` on the way."""
    i, j, distance = np.int64(0), np.int64(0), 0.0
    while (i < len(x) or j < len(z)) and distance < np.inf:
        kind, i_stop, j_stop = _next_layer(x, z, i, j)
        _, part = layer_moves(x[i:i_stop], a[i:i_stop], z[j:j_stop], b[j:j_stop], kind, norm, order, limit)
        high, low = max(distance, part), min(distance, part)
        distance = high * (1 + power(low / high, order)) ** (1 / order) if low > 0 else high
        i, j = i_stop, j_stop
    return distance


@kernel
def layer_moves(
    x: Array, a: Array, z: Array, b: Array, kind: int, norm: float, order: float, limit: float
) -> tuple[Array, float]:
    """The optimal moves within one layer and their distance, which may be infinite if it exceeds `limit`.

    Gains are differences of costs, so they cannot tell apart matchings far cheaper than the scale. The scale
    starts at the greatest δ, and falls to the best distance so far until that stands. At high orders each
    fall is small, so every second one tries halfway to a scale known to be too low.
    """
    if kind:
        return _sorted_moves(x, a, z, b, kind, order)
    rows, columns = tabulate(x, a, np.int64(0), len(x), norm), tabulate(z, b, np.int64(0), len(z), norm)
    low, high, best, turn = 0.0, max(rows[HEIGHT, 0], columns[HEIGHT, 0]), np.inf, 0
    while True:
        trial = turn > 1 and turn % 2 == 0
        scale = max((low + high) / 2 if trial else high, _TINY) * _NUDGE
        pairs, within = match(rows, columns, (norm, order, 1 / scale), power(limit * _NUDGE / scale, order))
        if not within:
            return pairs, np.inf
        moves = _finite_moves(rows, columns, pairs, norm)
        distance = _distance(moves, order)
        if distance == 0:
            return moves, distance
        if not trial and (power(distance * _NUDGE**4 / scale, order) >= _RESOLVED or not high > _TINY):
            return moves, distance
        if distance > scale:
            low = scale
        high = best = min(best, distance)
        turn += 1


@inlined
def _finite_moves(rows: Array, columns: Array, pairs: Array, norm: float) -> Array:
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


@inlined
def _sorted_moves(x: Array, a: Array, z: Array, b: Array, kind: int, order: float) -> tuple[Array, float]:
    moves, axis = np.empty((len(x) + len(z), 4)), int(kind > 2)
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


@kernel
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
