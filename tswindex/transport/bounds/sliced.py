"""W_p between clouds is at least that between their projections, from a few quantiles of a few of those.

On a line, W_p is the L_p distance between quantile functions (Peyré and Cuturi, 2019, sections 2.6 and 10.4),
and averaging these over blocks of equal mass only lowers it. Over the directions of an orthonormal frame,
W_p ≥ ‖(W_q along each)‖₂ for q = 1 or 2, q ≤ p.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ...base.jit import jit
from ...base.rounding import LEAST_DISTANCE, quantile_error
from ...base.simd import absolute, fma, load, splat, total
from ...base.sorting import descending
from ...measures import Array, Measures
from ..metric import Query, Scan, SegmentView

_BLOCKS = 8


class _Quantiles(NamedTuple):
    means: Array
    """By item, frame, direction and block, the mean projection."""
    errors: Array
    """By item, the most that rounding those can add to a bound."""


def _summarise(metric: Any, measures: Measures) -> _Quantiles:
    clouds = metric.coordinates(measures)
    axes = clouds.points.shape[1]
    frames = _frames(axes)
    means, largest = _block_means(clouds.points, clouds.weights, clouds.offsets, frames.reshape(-1, axes))
    errors = largest * quantile_error(clouds.offsets[1:] - clouds.offsets[:-1], axes)
    return _Quantiles(means.reshape(len(clouds), len(frames), axes, _BLOCKS), errors + LEAST_DISTANCE)


def _within(query: Query, segment: SegmentView, threshold: float) -> tuple[Array, Array]:
    own, stored = _summarise(query.metric, query.measure), segment.summaries[SLICED.name]
    return _scan(own, stored, segment.allowed, query.order, threshold)


SLICED = Scan("sliced", _summarise, _within)


@lru_cache(maxsize=8)
def _frames(axes: int) -> Array:
    """Orthonormal frames, of shape (count, axes, axes): the axes, rotated by even steps."""
    count = max(1, 9 // axes) if axes > 1 else 1
    frames = np.tile(np.eye(axes), (count, 1, 1))
    for step, frame in enumerate(frames):
        cos, sin = np.cos(step * np.pi / (2 * count)), np.sin(step * np.pi / (2 * count))
        for axis in range(axes - 1):
            frame[axis : axis + 2] = np.array([[cos, sin], [-sin, cos]]) @ frame[axis : axis + 2]
    return frames


@jit
def _block_means(points: Array, weights: Array, offsets: Array, directions: Array) -> tuple[Array, Array]:
    """Each item's mean projection by direction and block, and the size of its largest projection."""
    means, largest = np.empty((len(offsets) - 1, len(directions), _BLOCKS)), np.empty(len(offsets) - 1)
    for item in range(len(means)):
        start, largest[item] = offsets[item], 0.0
        along = np.empty(offsets[item + 1] - start)
        for direction in range(len(directions)):
            for i in range(len(along)):
                along[i] = 0.0
                for axis in range(points.shape[1]):
                    along[i] += points[start + i, axis] * directions[direction, axis]
                largest[item] = max(largest[item], abs(along[i]))
            block, room, amount = 0, 1.0, 0.0
            for i in descending(along):
                mass = weights[start + i] * _BLOCKS
                while mass > room and block < _BLOCKS - 1:
                    means[item, direction, block] = amount + room * along[i]
                    block, mass, room, amount = block + 1, mass - room, 1.0, 0.0
                room, amount = room - mass, amount + mass * along[i]
            means[item, direction, block] = amount
    return means, largest


@jit
def _scan(
    query: _Quantiles, stored: _Quantiles, allowed: Array, order: float, threshold: float
) -> tuple[Array, Array]:
    """An item's bound is the best over the frames."""
    items, bounds, count = np.empty(len(allowed), np.int64), np.empty(len(allowed)), 0
    size, frame_size = query.means.size, query.means.shape[2] * _BLOCKS
    for item in range(len(allowed)):
        bound, error = 0.0, query.errors[0] + stored.errors[item]
        for frame in range(0, size, frame_size):
            squares, square = splat(0.0), 0.0
            for at in range(frame, frame + frame_size, _BLOCKS):
                gaps = absolute(load(query.means, at) - load(stored.means, item * size + at))
                if order < 2:
                    square += (total(gaps) / _BLOCKS) ** 2
                else:
                    squares = fma(gaps, gaps, squares)
            bound = max(bound, np.sqrt(square + total(squares) / _BLOCKS) - error)
            if bound > threshold:
                break
        items[count], bounds[count] = item, bound
        count += (bound <= threshold) & allowed[item]
    return items[:count], bounds[:count]
