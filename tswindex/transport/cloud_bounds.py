"""A lower bound on the distance between point clouds, from a few quantiles along a few directions.

On a line, W_p is the L_p distance between quantile functions, and averaging these over blocks of equal mass
only lowers it. Over the directions of an orthonormal frame, W_p ≥ ‖(W_q along each)‖₂ for q = 1 or 2, q ≤ p.
"""

from functools import lru_cache

import numpy as np

from ..jit import inlined, kernel
from ..measures import Array
from ..simd import fma, load, maximum, splat, total
from .screen import AXES, DUAL, LANES, MASS, MAX_SCREENED, ROUNDING, TOLL, aligned, screen
from .sorting import descending

BLOCKS = 8

_BLUR = 0.3

_TOLL = 1e6
"""Costs are cut to twice this, far above the limit."""

_ROUNDING = 2.0**-36
"""The share of a cloud's largest projection by which its block means may be wrong."""


@lru_cache(maxsize=8)
def frames(dimension: int) -> Array:
    """Orthonormal frames, of shape (count, dimension, dimension): the axes, turned by even steps."""
    count = max(1, 9 // dimension) if dimension > 1 else 1
    turned = np.tile(np.eye(dimension), (count, 1, 1))
    for step, frame in enumerate(turned):
        cos, sin = np.cos(step * np.pi / (2 * count)), np.sin(step * np.pi / (2 * count))
        for axis in range(dimension - 1):
            frame[axis : axis + 2] = np.array([[cos, sin], [-sin, cos]]) @ frame[axis : axis + 2]
    return turned


@kernel
def average_blocks(
    points: Array, weights: Array, offsets: Array, directions: Array, means: Array, errors: Array
) -> None:
    """Fill in each item's mean projection by direction and block, and the bound on their rounding."""
    for item in range(len(errors)):
        start, largest = offsets[item], 0.0
        along = np.empty(offsets[item + 1] - start)
        for direction in range(len(directions)):
            for i in range(len(along)):
                along[i] = 0.0
                for axis in range(points.shape[1]):
                    along[i] += points[start + i, axis] * directions[direction, axis]
                largest = max(largest, abs(along[i]))
            block, room, amount = 0, 1.0, 0.0
            for i in descending(along):
                mass = weights[start + i] * BLOCKS
                while mass > room and block < BLOCKS - 1:
                    means[item, direction, block] = amount + room * along[i]
                    block, mass, room, amount = block + 1, mass - room, 1.0, 0.0
                room, amount = room - mass, amount + mass * along[i]
            means[item, direction, block] = amount
        errors[item] = largest * _ROUNDING * points.shape[1]


@kernel
def scan_frames(
    query: Array, error: float, means: Array, errors: Array, allowed: Array, dimension: int, order: float,
    limit: float,
) -> tuple[Array, Array]:  # fmt: skip
    """The allowed items whose bound, the best over the frames, is within `limit`; and their bounds."""
    items, bounds, count = np.empty(len(errors), np.int64), np.empty(len(errors)), 0
    for item in range(len(errors)):
        bound = 0.0
        for frame in range(0, query.size, dimension * BLOCKS):
            squares, square = splat(0.0), 0.0
            for at in range(frame, frame + dimension * BLOCKS, BLOCKS):
                own, other = load(query, at), load(means, item * query.size + at)
                gaps = maximum(own - other, other - own)
                if order < 2:
                    square += (total(gaps) / BLOCKS) ** 2
                else:
                    squares = fma(gaps, gaps, squares)
            bound = max(bound, np.sqrt(square + total(squares) / BLOCKS) - error - errors[item])
            if bound > limit:
                break
        items[count], bounds[count] = item, bound
        count += (bound <= limit) & allowed[item]
    return items[:count], bounds[:count]


@kernel
def screen_clouds(
    y: Array, b: Array, points: Array, weights: Array, offsets: Array, items: Array, bounds: Array,
    order: float, limit: float,
) -> None:  # fmt: skip
    """Raise the `bounds` on the distances from the query (y, b) to `items`."""
    query, longest = aligned(AXES + y.shape[1], len(y)), 0
    for item in items:
        longest = max(longest, offsets[item + 1] - offsets[item])
    longest = min(longest, MAX_SCREENED // query.shape[1])
    table, cost, scratch = aligned(len(query), longest), aligned(longest, len(y)), aligned(longest, len(y))
    own_error = _tabulate(y, b, y, limit, query)
    for turn in range(len(items)):
        low, high = offsets[items[turn]], offsets[items[turn] + 1]
        if high - low <= longest:
            error = own_error + _tabulate(points[low:high], weights[low:high], y, limit, table)
            for j in range(query.shape[1]):
                query[DUAL, j] = 0
            blur = _BLUR * np.sqrt((high - low) / 100)
            bound = limit * (screen(table, high - low, query, 2.0, order, blur, cost, scratch) - error)
            bounds[turn] = bound if bound > bounds[turn] else bounds[turn]


@inlined
def _tabulate(points: Array, weights: Array, query: Array, limit: float, table: Array) -> float:
    """Write a side for `screen`, with the query's first point as the origin. Gives the farthest that rounding
    can have moved a point.
    """
    largest, shrink = 0.0, 1 / limit
    for i in range((len(points) + LANES - 1) & -LANES):
        row, square = min(i, len(points) - 1), 0.0
        table[MASS, i], table[TOLL, i] = weights[row] * (i == row), _TOLL
        for axis in range(points.shape[1]):
            table[AXES + axis, i] = value = (points[row, axis] - query[0, axis]) * shrink
            square += value * value
        largest = max(largest, square)
    return np.sqrt(largest) * ROUNDING
