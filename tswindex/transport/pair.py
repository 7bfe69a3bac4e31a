"""The distance and an optimal plan of one pair, however short its moves are beside its longest length."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..base.threads import interruptibly
from ..measures import Array
from .costs import LEAST_COST, LEAST_DISTANCE, check_order, cost_limit, cost_matrix
from .metric import Plan
from .solver import Moves, check_size, solve_with_plan

Lengths = Callable[[Any, Any], Array]
"""The ground distances at some rows and columns, as if they indexed a matrix."""

_CEILING, _AIM = 900, -300
"""Costs are cut to 2⁹⁰⁰ where the optimum is below 2⁻³⁰⁰: no float64 mass is small enough to pay that."""


def transport(
    cost: Array, unit: float, lengths: Lengths, a: Array, b: Array, order: float, limit: float
) -> tuple[float, Moves]:
    """W_order, which may be given as infinite if it is above `limit`, and the moves.

    `cost` is (lengths / unit) ** order, but for underflow.
    """
    value, moves = solve_with_plan(cost, a, b, cost_limit(limit, unit, order))
    distance = unit * value ** (1 / order)
    if (value >= LEAST_COST and distance >= LEAST_DISTANCE) or not (value or lengths(*moves[:2]).any()):
        return distance, moves
    return _rescaled(np.array([lengths(row, slice(None)) for row in range(len(a))]), a, b, order)


def _rescaled(lengths: Array, a: Array, b: Array, order: float) -> tuple[float, Moves]:
    """Solve in ever smaller units, all powers of two, until underflow cannot have changed the optimum."""
    shift = int(_CEILING / order) - math.frexp(lengths.max())[1]
    while True:
        with np.errstate(over="ignore", under="ignore"):
            cost = np.minimum(np.ldexp(lengths, shift), 2 ** (_CEILING / order)) ** order
            value, moves = solve_with_plan(cost, a, b, np.inf)
            if value >= LEAST_COST:
                return math.ldexp(value ** (1 / order), -shift), moves
            terms = lengths[moves[:2]] * moves[2] ** (1 / order)
            if not (largest := terms.max()):
                return 0.0, moves
            above = largest * ((terms / largest) ** order).sum() ** (1 / order)
        shift = math.floor(_AIM / order) - math.frexp(above)[1]


def euclidean(x: Array, a: Array, y: Array, b: Array, order: float, limit: float) -> tuple[float, Moves]:
    """`transport` from float64 points `x` of weights `a` to `y` of weights `b`."""
    check_order(order)
    check_size(len(x), len(y))
    cost, unit = interruptibly(len(x) * len(y), cost_matrix, x, y, order)
    return transport(cost, unit, lambda rows, columns: _norms(x[rows] - y[columns]), a, b, order, limit)


def euclidean_plan(x: Array, a: Array, y: Array, b: Array, order: float) -> Plan:
    sources, targets, masses = euclidean(x, a, y, b, order, np.inf)[1]
    return Plan(sources, targets, masses, _norms(x[sources] - y[targets]))


def _norms(gaps: Array) -> Array:
    """The length of each row, even where its squares underflow."""
    norms = np.linalg.norm(gaps, axis=1)
    short = (norms < LEAST_DISTANCE) & gaps.any(axis=1)
    norms[short] = np.hypot.reduce(gaps[short], axis=1, initial=0)
    return norms
