"""The distance and an optimal plan of one pair, however short its moves are beside its longest length."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...base.rounding import LEAST_COST, LEAST_DISTANCE, MAX_ROUNDS
from ...base.threads import interruptibly
from ...measures import Array, Measures
from ..costs import check_order, cost_matrix, cost_threshold
from .euclidean import is_large
from .multiscale.solver import multiscale_transport
from .refinement import Moves
from .simplex import MAX_COSTS, solve

MAX_PRODUCTS, MAX_POINTS = 30_000_000_000, 1_000_000
"""The most pairs of points times their dimension, which bounds time; and the most points, for memory."""

_CEILING, _AIM = 900, -300
"""Costs are cut to 2⁹⁰⁰ where the optimum is below 2⁻³⁰⁰: no float64 mass is small enough to pay that."""


class _Costs(NamedTuple):
    matrix: Array
    """(lengths / unit) ** order, but for underflow."""
    unit: float
    order: float
    lengths: Callable[[Any, Any], Array]
    """The ground distances at some rows and columns, as if they indexed a matrix."""


def euclidean_transport(a: Measures, b: Measures, order: float, threshold: float) -> tuple[float, Moves]:
    """W_order between two clouds, which may be given as infinite if above `threshold`; and the moves."""
    x, y = a.points, b.points
    check_order(order)
    if len(x) * len(y) > MAX_COSTS:
        raise ValueError(
            f"the weights or distances of these {len(x):,} and {len(y):,} points span so many magnitudes that"
            f" they need a matrix of costs, whose limit is {MAX_COSTS:,}; leave out the lightest points"
        )
    matrix, unit = interruptibly(len(x) * len(y), cost_matrix, x, y, order)
    costs = _Costs(matrix, unit, order, lambda i, j: euclidean_lengths(x[i], y[j]))
    return _transport(costs, a.weights, b.weights, threshold)


def large_transport(
    x: Array, a: Array, y: Array, b: Array, order: float, threshold: float
) -> tuple[float, Moves] | None:
    """The same without a matrix of costs, or None if the pair is too small for that, or ranges too widely."""
    n, (m, axes) = len(x), y.shape
    if not is_large(n, m, axes):
        return None
    limit = max(MAX_PRODUCTS // max(axes, 3), MAX_COSTS)
    if n * m > limit or (n * m > MAX_COSTS and n + m > MAX_POINTS):
        raise ValueError(
            f"exact transport between {n:,} and {m:,} points weighs {n * m:,} pairs; in {axes} dimensions the"
            f" limit is {limit:,}, of {MAX_POINTS:,} points in all"
        )
    return interruptibly(n * m, multiscale_transport, x, a, y, b, order, threshold)


def matrix_transport(
    lengths: Array, a: Array, b: Array, order: float, threshold: float
) -> tuple[float, Moves]:
    """The same for a matrix of ground distances, in a unit that leaves the most room for small costs."""
    check_order(order)
    unit = max(float(lengths.max()), 1e-250) * 2.0 ** -min(_CEILING / order, 100)
    return _transport(
        _Costs((lengths / unit) ** order, unit, order, lambda i, j: lengths[i, j]), a, b, threshold
    )


def _transport(costs: _Costs, a: Array, b: Array, threshold: float) -> tuple[float, Moves]:
    matrix, unit, order, lengths = costs
    value, moves = solve(matrix, a, b, cost_threshold(threshold, unit, order))
    distance = unit * value ** (1 / order)
    if (value >= LEAST_COST and distance >= LEAST_DISTANCE) or not (value or lengths(*moves[:2]).any()):
        return distance, moves
    return _rescaled(np.array([lengths(row, slice(None)) for row in range(len(a))]), a, b, order)


def _rescaled(lengths: Array, a: Array, b: Array, order: float) -> tuple[float, Moves]:
    """Solve in ever smaller units, all powers of two, until underflow cannot have changed the optimum."""
    shift = int(_CEILING / order) - math.frexp(lengths.max())[1]
    for _ in range(MAX_ROUNDS):
        with np.errstate(over="ignore", under="ignore"):
            cost = np.minimum(np.ldexp(lengths, shift), 2 ** (_CEILING / order)) ** order
            value, moves = solve(cost, a, b, np.inf)
            if value >= LEAST_COST:
                return math.ldexp(value ** (1 / order), -shift), moves
            terms = lengths[moves[:2]] * moves[2] ** (1 / order)
            if not (largest := terms.max()):
                return 0.0, moves
            above = largest * ((terms / largest) ** order).sum() ** (1 / order)
        shift = math.floor(_AIM / order) - math.frexp(above)[1]
    raise RuntimeError("no unit of length was small enough for the optimal plan")


def euclidean_lengths(x: Array, y: Array) -> Array:
    """‖x − y‖₂ for each row, even where its squares underflow."""
    gaps = x - y
    norms = np.linalg.norm(gaps, axis=1)
    short = (norms < LEAST_DISTANCE) & gaps.any(axis=1)
    norms[short] = np.hypot.reduce(gaps[short], axis=1, initial=0)
    return norms
