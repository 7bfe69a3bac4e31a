"""A lower bound on the distance between point clouds, from a few quantiles along a few directions.

On a line, W_p is the L_p distance between quantile functions, and averaging these over blocks of equal mass
only lowers it. Over the directions of an orthonormal frame, W_p ≥ ‖(W_q along each)‖₂ for q = 1 or 2, q ≤ p.
"""

from functools import lru_cache

import numpy as np

from ..base.jit import jit
from ..base.simd import fma, load, maximum, splat, total
from ..base.sorting import descending
from ..measures import Array, Measures
from .costs import LEAST_DISTANCE
from .metric import Pool

_BLOCKS = 8

_ROUNDING = 2.0**-36
"""The share of a cloud's largest projection by which its block means may be wrong."""


def summarise(measures: Measures) -> dict[str, Array]:
    """What `scan` needs to know of `measures`, whose points are float64 coordinates."""
    dimension = measures.points.shape[1]
    directions = _frames(dimension).reshape(-1, dimension)
    means, errors = np.empty((len(measures), len(directions), _BLOCKS)), np.empty(len(measures))
    _average_blocks(measures.points, measures.weights, measures.offsets, directions, means, errors)
    return {"means": means, "errors": errors}


def scan(query: Measures, pool: Pool, order: float, limit: float) -> tuple[Array, Array]:
    """The allowed items whose bounds are within `limit`, and those bounds."""
    own = summarise(query)
    summaries = own["means"], own["errors"][0], pool.summary["means"], pool.summary["errors"]
    return _scan_frames(*summaries, pool.allowed, query.points.shape[1], order, float(limit))


@lru_cache(maxsize=8)
def _frames(dimension: int) -> Array:
    """Orthonormal frames, of shape (count, dimension, dimension): the axes, turned by even steps."""
    count = max(1, 9 // dimension) if dimension > 1 else 1
    turned = np.tile(np.eye(dimension), (count, 1, 1))
    for step, frame in enumerate(turned):
        cos, sin = np.cos(step * np.pi / (2 * count)), np.sin(step * np.pi / (2 * count))
        for axis in range(dimension - 1):
            frame[axis : axis + 2] = np.array([[cos, sin], [-sin, cos]]) @ frame[axis : axis + 2]
    return turned


@jit
def _average_blocks(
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
                mass = weights[start + i] * _BLOCKS
                while mass > room and block < _BLOCKS - 1:
                    means[item, direction, block] = amount + room * along[i]
                    block, mass, room, amount = block + 1, mass - room, 1.0, 0.0
                room, amount = room - mass, amount + mass * along[i]
            means[item, direction, block] = amount
        errors[item] = largest * _ROUNDING * points.shape[1] + LEAST_DISTANCE


@jit
def _scan_frames(
    query: Array, error: float, means: Array, errors: Array, allowed: Array, dimension: int, order: float,
    limit: float,
) -> tuple[Array, Array]:  # fmt: skip
    """The allowed items whose bound, the best over the frames, is within `limit`; and their bounds."""
    items, bounds, count = np.empty(len(errors), np.int64), np.empty(len(errors)), 0
    for item in range(len(errors)):
        bound = 0.0
        for frame in range(0, query.size, dimension * _BLOCKS):
            squares, square = splat(0.0), 0.0
            for at in range(frame, frame + dimension * _BLOCKS, _BLOCKS):
                own, other = load(query, at), load(means, item * query.size + at)
                gaps = maximum(own - other, other - own)
                if order < 2:
                    square += (total(gaps) / _BLOCKS) ** 2
                else:
                    squares = fma(gaps, gaps, squares)
            bound = max(bound, np.sqrt(square + total(squares) / _BLOCKS) - error - errors[item])
            if bound > limit:
                break
        items[count], bounds[count] = item, bound
        count += (bound <= limit) & allowed[item]
    return items[:count], bounds[:count]
