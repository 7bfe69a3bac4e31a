"""The compiled steps of exact search on a vocabulary: scan, bound, solve."""

import numpy as np

from .. import topk
from ..jit import inlined, kernel
from ..measures import Array
from .codes import Codes, borrowing
from .costs import cost_matrix
from .solver import MAX_COSTS, solve
from .table import TOP, Query, Table, locate, remember, reserve
from .word_bounds import dual, nearest_in_item, nearest_in_query

STAGES = ("nearest word", "two-step dual", "Sinkhorn dual", "stopped early", "solved")
_DUAL, _STOPPED, _SOLVED = 1, 3, 4

Items = tuple[Array, Array, Array]
"""The points, weights and offsets of `Measures`."""

_BATCH = 32
"""Items whose missing rows are computed together."""

_SMALL = 100
"""A pair with fewer costs than this is as quickly solved as given to Sinkhorn's iterations."""


@inlined
def _unit(query: Query, codes: Codes) -> float:
    """The distance that costs 1 in a table."""
    return TOP / query.gain * codes.radius


@inlined
def _relaxed(table: Table, query: Query, words: Array, b: Array, order: float, cap: float) -> float:
    """The relaxed cost (RWMD) in one direction, and if that is within `cap`, the better of both."""
    bound = nearest_in_query(table, words, b)
    return bound if bound > cap else max(bound, nearest_in_item(table, query.weights, words, b, order))


@borrowing
def scan(
    table: Table, query: Query, codes: Codes, vectors: Array, order: float,
    stored: Items, allowed: Array, limit: float, items: Array, bounds: Array,
) -> int:  # fmt: skip
    """Write the allowed `items` whose relaxed cost is within `limit`, and their `bounds`, and count them.

    The words that have rows already rule out most items, so most rare words never get one.
    """
    words, weights, offsets = stored
    unit = _unit(query, codes)
    cap = (limit / unit) ** order
    kept = item = 0
    while item < len(allowed):
        first = last = kept
        while item < len(allowed) and last < first + _BATCH:
            span = slice(offsets[item], offsets[item + 1])
            if allowed[item] and _relaxed(table, query, words[span], weights[span], order, cap) <= cap:
                items[last] = item
                last += 1
            item += 1
        for at in range(first, last):
            reserve(table, words[offsets[items[at]] : offsets[items[at] + 1]])
        for at in range(first, last):
            span = slice(offsets[items[at]], offsets[items[at] + 1])
            remember(table, query, codes, vectors, words[span])
            bound = _relaxed(table, query, words[span], weights[span], order, cap)
            if bound <= cap:
                items[kept], bounds[kept] = items[at], unit * bound ** (1 / order)
                kept += 1
    return kept


@kernel
def _cancel(ours: Array, a: Array, theirs: Array, b: Array, order: float) -> tuple[Array, Array]:
    """The weights that have to move. At order 1, and only then, mass on a shared word may stay there."""
    left, right = np.empty(len(a)), np.empty(len(b))
    for i in range(len(a)):
        left[i] = a[i]
    for j in range(len(b)):
        right[j] = b[j]
    i = j = 0
    while order == 1 and i < len(a) and j < len(b):
        one, other = ours[i], theirs[j]
        if one == other:
            left[i], right[j] = max(a[i] - b[j], 0.0), max(b[j] - a[i], 0.0)
        i += one <= other
        j += one >= other
    return left, right


@inlined
def _compact(weights: Array, rows: Array) -> int:
    """Move the positive `weights` and their `rows` to the front, and count them."""
    size = 0
    for at in range(len(weights)):
        weights[size], rows[size] = weights[at], rows[at]
        size += weights[at] > 0
    return size


@kernel
def tighten(
    table: Table, query: Query, codes: Codes, vectors: Array, ours: Array, a: Array, order: float,
    stored: Items, items: Array, bounds: Array, limit: float,
) -> tuple[Array, Array]:  # fmt: skip
    """Better `bounds` for those of `items` that are within `limit`, and the stage that gave each."""
    words, weights, offsets = stored
    unit = _unit(query, codes)
    cap = (limit / unit) ** order
    tight, stages = np.empty(len(items)), np.zeros(len(items), np.int64)
    for at in range(len(items)):
        tight[at] = bounds[at]
        start, stop = offsets[items[at]], offsets[items[at] + 1]
        rows = np.empty(stop - start, np.int64)
        if bounds[at] <= limit and locate(table, query, codes, vectors, words[start:stop], rows):
            left, right = _cancel(ours, a, words[start:stop], weights[start:stop], order)
            size = _compact(right, rows)
            bound, sharp = dual(
                table.entries, rows, table.costs, order, left, right[:size], cap, size * len(a) > _SMALL
            )
            bound = unit * bound ** (1 / order)
            if bound > tight[at]:
                tight[at], stages[at] = bound, _DUAL + sharp
    return tight, stages


@kernel
def _moving(vectors: Array, rows: Array, weights: Array) -> tuple[Array, Array]:
    """The float64 points of those `rows` that have weight, and the weights."""
    size = _compact(weights, rows)
    points = np.empty((size, vectors.shape[1]))
    for at in range(size):
        point, vector = points[at], vectors[rows[at]]
        for axis in range(len(vector)):
            point[axis] = vector[axis]
    return points, weights[:size]


@kernel
def distance(
    points: Array, ours: Array, a: Array, vectors: Array, theirs: Array, b: Array, order: float, limit: float
) -> float:
    """W_order from the words `ours`, at `points`, to the rows `theirs`; or infinity, if it is above `limit`."""
    left, right = _cancel(ours, a, theirs, b, order)
    sources, targets = np.empty(len(a), np.int64), np.empty(len(b), np.int64)
    for i in range(len(a)):
        sources[i] = i
    for j in range(len(b)):
        targets[j] = theirs[j]
    x, left = _moving(points, sources, left)
    y, right = _moving(vectors, targets, right)
    if len(x) == 0 or len(y) == 0:
        return 0.0
    cost, unit = cost_matrix(x, y, order)
    return unit * solve(cost, left, right, (limit / unit) ** order) ** (1 / order)


@kernel
def settle(
    points: Array, ours: Array, a: Array, vectors: Array, order: float, stored: Items, first: int,
    items: Array, bounds: Array, stages: Array, turns: Array, top: tuple[Array, Array], counts: Array,
) -> int:  # fmt: skip
    """Solve `items` in `turns`, unless their bounds rule them out. Gives the size of one too large, or 0."""
    words, weights, offsets = stored
    for at in turns:
        limit, stage = top[0][0] * topk.SLACK, stages[at]
        if bounds[at] <= limit:
            start, stop = offsets[items[at]], offsets[items[at] + 1]
            if len(a) * (stop - start) > MAX_COSTS:
                return stop - start
            found = distance(points, ours, a, vectors, words[start:stop], weights[start:stop], order, limit)
            topk.push(top[0], top[1], found, first + items[at])
            stage = _SOLVED if found < np.inf else _STOPPED
        counts[stage] += 1
    return 0
