"""Transport on a line, where the plan that keeps points in sequence is optimal at every order:

    W_p^p = ∫₀¹ |F⁻¹(t) − G⁻¹(t)|^p dt

(Peyré and Cuturi, Computational Optimal Transport, 2019, section 2.6). Each half of the mass is walked from
its own end, so that the weights in both tails keep their digits.
"""

from typing import NamedTuple

import numpy as np

from ...base.jit import jit
from ...base.l1 import two_sum
from ...base.rounding import LEAST_COST, SOLVER_TOLERANCE, WEIGHT_ERROR
from ...base.sorting import sort
from ...measures import Array, Measures
from ..costs import power, root
from ..metric import ONLY_ITEM, Plan
from ..vectors import NO_IDS, VectorMeasures, vector_row

_ROUNDING = 2 * WEIGHT_ERROR
"""The share of the mass on one side of a move that may be the rounding of both measures' weights."""

_SORTED_BY_NUMPY = 1500
"""With more points than this, numpy's sort repays leaving compiled code."""


class _Line(NamedTuple):
    positions: Array
    """Ascending."""
    weights: Array


class _Half(NamedTuple):
    powers: float
    """Σ mass · (length / unit)^p."""
    longest: float
    moves: int


def line_distances(query: VectorMeasures, stored: VectorMeasures, items: Array, order: float) -> Array:
    """W_order to each item. It is NaN where a weight that the closed form cannot resolve may matter."""
    if len(stored.weights) <= _SORTED_BY_NUMPY * (len(stored.offsets) - 1):
        return _distances(query, stored, items, order)
    own = _ascending(query, 0)
    return np.array(
        [_distances(own, _ascending(stored, item), ONLY_ITEM, order)[0] for item in items.tolist()]
    )


def line_plan(a: Measures, b: Measures, order: float) -> Plan | None:
    """The plan between two clouds, or None where that distance is NaN."""
    x_rows, y_rows = a.points[:, 0].argsort(), b.points[:, 0].argsort()
    x, y = _Line(a.points[x_rows, 0], a.weights[x_rows]), _Line(b.points[y_rows, 0], b.weights[y_rows])
    ends, masses = (
        np.empty((2, len(x_rows) + len(y_rows) + 1), np.int64),
        np.empty(len(x_rows) + len(y_rows) + 1),
    )
    distance, count = _transport(x, y, order, ends, masses)
    if np.isnan(distance):
        return None
    steps, pieces = np.unique(ends[:, :count].sum(axis=0), return_index=True, return_inverse=True)[1:]
    i, j = ends[:, steps]  # the move across the middle came in two pieces
    return Plan(
        x_rows[i], y_rows[j], np.bincount(pieces, masses[:count]), abs(x.positions[i] - y.positions[j])
    )


def _ascending(measures: VectorMeasures, item: int) -> VectorMeasures:
    own = slice(measures.offsets[item], measures.offsets[item + 1])
    points = measures.vectors.take(measures.ids[own], axis=0) if measures.by_id else measures.vectors[own]
    weights = measures.weights[own]
    if (points[1:] < points[:-1]).any():
        rows = points[:, 0].argsort()
        points, weights = points.take(rows, axis=0), weights.take(rows)
    return VectorMeasures(NO_IDS, weights, np.array([0, len(weights)]), points, False)


@jit
def _distances(query: VectorMeasures, stored: VectorMeasures, items: Array, order: float) -> Array:
    x, distances, no_ends = _line(query, 0), np.empty(len(items)), np.empty((2, 0), np.int64)
    for at in range(len(items)):
        distances[at] = _transport(x, _line(stored, items[at]), order, no_ends, distances[:0])[0]
    return distances


@jit
def _line(measures: VectorMeasures, item: int) -> _Line:
    start, size = measures.offsets[item], measures.offsets[item + 1] - measures.offsets[item]
    positions, weights, ascending = np.empty(size), measures.weights[start : start + size], True
    for i in range(size):
        positions[i] = measures.vectors[vector_row(measures, start + i), 0]
        ascending &= i == 0 or positions[i - 1] <= positions[i]
    if not ascending:
        weights = weights.copy()
        sort(positions, weights)
    return _Line(positions, weights)


@jit(allocates=False)
def _transport(x: _Line, y: _Line, order: float, ends: Array, masses: Array) -> tuple[float, int]:
    """The distance and the number of moves, whose `ends` and `masses` are written if those have room."""
    unit = extent = max(x.positions[-1] - y.positions[0], y.positions[-1] - x.positions[0], 1e-300)
    for _ in range(2):  # again in units of the longest move, if all are so short that their costs underflow
        left = _walk(x, y, 1, order, unit, ends, masses, 0)
        right = _walk(x, y, -1, order, unit, ends, masses, left.moves)
        distance, longest = unit * root(left.powers + right.powers, order), max(left.longest, right.longest)
        if left.powers + right.powers >= LEAST_COST or not longest:
            break
        unit = max(longest, 1e-300)
    doubt = extent * root((_unresolved(x.weights) + _unresolved(y.weights)) / SOLVER_TOLERANCE, order)
    return np.nan if doubt > distance and not _same(x, y) else distance, right.moves


@jit(inline=True, allocates=False)
def _walk(
    x: _Line, y: _Line, step: int, order: float, unit: float, ends: Array, masses: Array, moves: int
) -> _Half:
    """Half of the mass, from the left end or, if `step` is −1, the right.

    Masses are summed in twice the precision. A move within rounding of all the mass before it is none.
    """
    (ours, a), (theirs, b), inverse_unit = x, y, 1 / unit
    i, j = (0, 0) if step > 0 else (len(a) - 1, len(b) - 1)
    given, given_rest, taken, taken_rest = a[i], 0.0, b[j], 0.0
    done = done_rest = powers = longest = 0.0
    while done < 0.5:
        gives_out = (given - taken) + (given_rest - taken_rest) <= 0
        reached, rest = (given, given_rest) if gives_out else (taken, taken_rest)
        if reached > 0.5 + _ROUNDING:
            reached, rest = 0.5, 0.0
        mass, done, done_rest = (reached - done) + (rest - done_rest), reached, rest
        if mass > reached * _ROUNDING:
            length = abs(ours[np.uint64(i)] - theirs[np.uint64(j)])
            powers, longest = powers + mass * power(length * inverse_unit, order), max(longest, length)
            if len(masses):
                ends[0, moves], ends[1, moves], masses[moves] = i, j, mass
            moves += 1
        if gives_out:
            i += step
            given, lost = two_sum(given, a[np.uint64(i)] if 0 <= i < len(a) else 1.0)
            given_rest += lost
        else:
            j += step
            taken, lost = two_sum(taken, b[np.uint64(j)] if 0 <= j < len(b) else 1.0)
            taken_rest += lost
    return _Half(powers, longest, moves)


@jit(allocates=False)
def _unresolved(weights: Array) -> float:
    """The weight of the points that are within rounding of the mass between them and the nearer end."""
    total = left = right = 0.0
    for i in range(len(weights)):
        first, last = weights[i], weights[np.uint64(len(weights) - 1 - i)]
        total += first if first <= 4 * _ROUNDING * left and left <= 0.5 + 4 * _ROUNDING * i else 0.0
        total += last if last <= 4 * _ROUNDING * right and right <= 0.5 + 4 * _ROUNDING * i else 0.0
        left, right = left + first, right + last
    return total


@jit(allocates=False)
def _same(x: _Line, y: _Line) -> bool:
    same = len(x.weights) == len(y.weights)
    for i in range(len(x.weights) if same else 0):
        same &= (x.positions[i] == y.positions[i]) & (x.weights[i] == y.weights[i])
    return same
