"""The compiled steps that settle items on a vocabulary: cancel shared mass, bound by duals, solve."""

import numpy as np

from .. import topk
from ..jit import kernel
from ..measures import Array
from .codes import borrowing
from .costs import cost_matrix, power, root
from .solver import MAX_COSTS, solve_from
from .word_duals import dual

STAGES = ("nearest word", "two-step dual", "Sinkhorn dual", "stopped early", "solved")
_DUAL, _STOPPED, _SOLVED = 1, 3, 4

Items = tuple[Array, Array, Array]
"""The points, weights and offsets of `Measures`."""


@borrowing
def _cancel(ours: Array, a: Array, theirs: Array, b: Array, order: float, left: Array, right: Array) -> None:
    """Write the weights that have to move. At order 1, and only then, mass on a shared word may stay there."""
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


@borrowing
def tighten(
    entries: Array, rows: Array, costs: Array, order: float, unit: float, ours: Array, a: Array, stored: Items,
    items: Array, limit: float, work: Array, moving: Array, bounds: Array, stages: Array, places: Array,
    guesses: Array,
) -> None:  # fmt: skip
    """Raise the `bounds` of `items`, and write the `stages` that did so. Uses up `rows`.

    From its place on, `guesses` gets rough duals of an item's words that move. A cost of 1 is a distance of `unit`.
    """
    words, weights, offsets = stored
    left, right, first = moving[: len(a)], moving[len(a) :], 0
    for at in range(len(items)):
        start, stop = offsets[items[at]], offsets[items[at] + 1]
        _cancel(ours, a, words[start:stop], weights[start:stop], order, left, right)
        size = 0
        for j in range(stop - start):
            right[size], rows[first + size] = right[j], rows[first + j]
            size += right[j] > 0
        bound, sharp = dual(
            entries,
            rows[first:],
            costs,
            order,
            left,
            right[:size],
            power(limit / unit, order),
            work,
            guesses[places[at] :],
        )
        bound = unit * root(bound, order)
        if bound > bounds[at]:
            bounds[at], stages[at] = bound, _DUAL + sharp
        first += stop - start


@kernel
def _moving(vectors: Array, rows: Array, weights: Array) -> tuple[Array, Array]:
    """The float64 points of those `rows` that have weight, and the weights."""
    points, size = np.empty((len(weights), vectors.shape[1])), 0
    for at in range(len(weights)):
        if weights[at] > 0:
            point, vector, weights[size] = points[size], vectors[rows[at]], weights[at]
            for axis in range(len(vector)):
                point[axis] = vector[axis]
            size += 1
    return points[:size], weights[:size]


@kernel
def problem(
    points: Array, ours: Array, a: Array, vectors: Array, theirs: Array, rows: Array, b: Array, order: float
) -> tuple[Array, Array, Array, Array]:
    """The points and weights that move from the words `ours`, at `points`, to `theirs`, at `vectors[rows]`."""
    left, right, sources = np.empty(len(a)), np.empty(len(b)), np.empty(len(a), np.int32)
    for i in range(len(a)):
        sources[i] = i
    _cancel(ours, a, theirs, b, order, left, right)
    return _moving(points, sources, left) + _moving(vectors, rows, right)


@kernel
def settle(
    points: Array, ours: Array, a: Array, vectors: Array, order: float, stored: Items, first: int, items: Array,
    bounds: Array, stages: Array, places: Array, guesses: Array, scale: float, turns: Array, top: tuple[Array, Array], counts: Array,
) -> int:  # fmt: skip
    """Solve `items` in `turns`, unless their bounds rule them out. Gives the size of one too large, or 0."""
    words, weights, offsets = stored
    for at in turns:
        limit, stage = top[0][0] * topk.SLACK, stages[at]
        if bounds[at] <= limit:
            span = slice(offsets[items[at]], offsets[items[at] + 1])
            if len(a) * len(words[span]) > MAX_COSTS:
                return len(words[span])
            x, left, y, right = problem(
                points, ours, a, vectors, words[span], words[span], weights[span], order
            )
            cost, unit = cost_matrix(x, y, order)
            v, factor = np.empty(len(y)), min(power(scale / unit, order), 1e290)
            for j in range(len(y)):
                guess = guesses[places[at] + j]
                v[j] = guess * factor if abs(guess) < 1e3 else 0.0
            found = unit * root(solve_from(cost, left, right, power(limit / unit, order), v)[0], order)
            topk.push(top[0], top[1], found, first + items[at])
            stage = _SOLVED if found < np.inf else _STOPPED
        counts[stage] += 1
    return 0
