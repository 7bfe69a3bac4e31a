"""The compiled steps that settle items on a vocabulary: cancel shared mass, bound by duals, solve."""

from typing import NamedTuple

import numpy as np

from ...base import simd, topk
from ...base.jit import jit
from ...measures import Array
from ..costs import LEAST_COST, LEAST_DISTANCE, cost_limit, cost_matrix, power, root
from ..sinkhorn import FAR, LINES, dual
from ..solver import LEAST_LEFT, MAX_COSTS, ROUNDING, solve_from
from .duals import gather, nearest_bound, sharpen
from .products import LANES, TOP

STAGES = ("nearest word", "two-step dual", "Sinkhorn dual", "stopped early", "solved")
_DUAL, STOPPED, SOLVED = 1, 3, 4

_ITERATED = 64
"""A pair with fewer costs than this is as quickly solved as given to Sinkhorn's iterations."""

_SHARPENED = 16
"""With fewer words a side than this, all true costs take little longer than a few."""

Asked = tuple[Array, Array, Array, float]
"""The words, weights and vectors of a query, and the order."""

Stored = tuple[Array, Array, Array, Array]
"""The words, weights and offsets of some measures, and the vectors of the vocabulary."""


class Known(NamedTuple):
    """What is known of some items."""

    items: Array
    bounds: Array
    stages: Array
    """The stage that gave each bound."""
    places: Array
    guesses: Array
    """From each item's place on, rough float32 duals of those of its words that move."""


@jit(allocates=False)
def _surplus(ours: Array, a: Array, theirs: Array, b: Array, left: Array, right: Array, twins: Array) -> None:
    """Write what each side has more of than the other, and the place in `ours` of each of `theirs`, or −1."""
    for i in range(len(a)):
        left[i] = a[i]
    for j in range(len(b)):
        right[j], twins[j] = b[j], -1
    i = j = 0
    while i < len(ours) and j < len(theirs):
        one, other = ours[np.uint64(i)], theirs[np.uint64(j)]
        if one == other:
            left[i], right[j], twins[j] = max(a[i] - b[j], 0.0), max(b[j] - a[i], 0.0), i
        i += one <= other
        j += one >= other


def scratch(longest: int, width: int) -> Array:
    """The space that `tighten` works in."""
    return simd.aligned((2 * longest + LINES + 1) * width, np.float32)


@jit
def tighten(
    asked: Asked, stored: Stored, known: Known, start: int, stop: int, limit: float,
    entries: Array, rows: Array, owners: Array, costs: Array, prices: Array, unit: float, work: Array,
) -> None:  # fmt: skip
    """Improve what is `known` from `start` to `stop`, given those items' `rows` of a table, which it uses up.

    At order 1, and only then, mass on a shared word may stay there. At other orders that is a first guess.
    """
    (ours, a, points, order), (words, weights, offsets, vectors) = asked, stored
    width, depth, cap = entries.shape[1], points.shape[1], power(limit / unit, order)
    longest = (len(work) // width - LINES - 1) // 2
    u, cost, spare = work[:width], work[width : (longest + 1) * width], work[(longest + 1) * width :]
    left, right, twins = np.empty(len(a)), np.empty(longest), np.empty(longest, np.int64)
    nearest, first = np.empty(simd.BYTES, np.uint8), 0
    for at in range(start, stop):
        span = slice(offsets[known.items[at]], offsets[known.items[at] + 1])
        b, v, size = weights[span], known.guesses[known.places[at] :], 0
        own, first = rows[first : first + len(b)], first + len(b)
        for row in own:
            simd.prefetch(entries, row * width)
        _surplus(ours, a, words[span], b, left, right, twins)
        for j in range(len(b)):
            if twins[j] >= 0:
                entries[own[j], twins[j]] = TOP  # a surplus cannot stay on its word
            right[size], own[size] = right[j], own[j]
            size += right[j] > 0 or order != 1
        bound, stage = nearest_bound(entries, own[:size], costs, left, nearest), 0
        if bound <= cap:
            gather(entries, own[:size], costs, order, cost)
            for j in range(size if order != 1 else 0):
                if twins[j] >= 0:
                    cost[j * width + twins[j]] = 0
            for i in range(width):
                u[i] = -prices[i] if i < len(a) and left[i] > 0 else -FAR
            give, take = (left, right[:size]) if order == 1 else (a, b)
            for sharp in range(2):
                iterate = not sharp and size * len(a) >= _ITERATED
                found, used = dual(cost, order, give, take, cap, iterate, u, v, spare)
                bound, stage = max(bound, found), max(stage, _DUAL + used)
                if sharp or bound > cap or min(size, len(a)) < _SHARPENED:
                    break
                for j in range(size):
                    for axis in range(0, depth, LANES):
                        simd.prefetch(vectors, owners[own[min(j + 2, size - 1)]] * depth + axis)
                    sharpen(cost, j, u, points, vectors[owners[own[j]]], unit, order)
        bound = unit * root(bound, order)
        if bound > known.bounds[at]:
            known.bounds[at], known.stages[at] = bound, stage


@jit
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


@jit
def problem(asked: Asked, theirs: Array, b: Array, vectors: Array, rows: Array) -> tuple[Array, ...]:
    """The points and weights that have to move, on the query's side and on that of `vectors[rows]`."""
    ours, a, points, order = asked
    left, right, sources = np.empty(len(a)), np.empty(len(b)), np.empty(len(a), np.int32)
    for i in range(len(a)):
        sources[i] = i
    _surplus(ours, a, theirs, b, left, right, np.empty(len(b), np.int64))
    if not _may_cancel(a, b, left, right, order):
        _surplus(ours[:0], a, theirs, b, left, right, np.empty(len(b), np.int64))
    return _moving(points, sources, left) + _moving(vectors, rows, right)


@jit(inline=True)
def _may_cancel(a: Array, b: Array, left: Array, right: Array, order: float) -> bool:
    """Whether the surpluses `left` and `right` may stand for `a` and `b`: if there are none, or at order 1.

    They must be well above the rounding of the weights that they come from, and balance to within it.
    """
    given = taken = before = 0.0
    for i in range(len(a)):
        given, before = given + left[i], before + a[i] * (left[i] > 0)
    for j in range(len(b)):
        taken, before = taken + right[j], before + b[j] * (right[j] > 0)
    balanced = abs(given - taken) <= before * ROUNDING * (1 + (len(a) + len(b)) / 8)
    return before == 0 or (order == 1 and given >= LEAST_LEFT and balanced)


@jit(inline=True)
def is_final(cost: Array, value: float, unit: float, order: float, sure: bool) -> bool:
    """Whether what `solve_from` gave for a `problem` stands. If not, it takes `pair.euclidean`."""
    return cost.size == 0 or (sure and value >= LEAST_COST and unit * root(value, order) >= LEAST_DISTANCE)


@jit
def settle(
    asked: Asked, stored: Stored, known: Known, scale: float, turns: Array,
    first: int, top: tuple[Array, Array], counts: Array,
) -> int:  # fmt: skip
    """Solve items in `turns`, unless their bounds rule them out. Gives how many turns it took.

    It stops before an item that is too large, or whose result is not final. In the guesses, a cost of 1 is
    a distance of `scale`. Item 0 has the position `first`.
    """
    (ours, _, _, order), (words, weights, offsets, vectors) = asked, stored
    for turn in range(len(turns)):
        at = turns[turn]
        item, limit, stage = known.items[at], top[0][0] * topk.SLACK, known.stages[at]
        if known.bounds[at] <= limit:
            theirs = words[offsets[item] : offsets[item + 1]]
            b = weights[offsets[item] : offsets[item + 1]]
            if len(ours) * len(theirs) > MAX_COSTS:
                return turn
            x, left, y, right = problem(asked, theirs, b, vectors, theirs)
            cost, unit = cost_matrix(x, y, order)
            v, factor = np.empty(len(y)), min(power(scale / unit, order), 1e290)
            for j in range(len(y)):
                guess = known.guesses[known.places[at] + j]
                v[j] = guess * factor if abs(guess) < FAR else 0.0
            value, _, sure = solve_from(cost, left, right, cost_limit(limit, unit, order), v)
            if not is_final(cost, value, unit, order, sure):
                return turn
            topk.push(top[0], top[1], unit * root(value, order), first + item)
            stage = SOLVED if value < np.inf else STOPPED
        counts[stage] += 1
    return len(turns)
