"""Clouds sorted as in a k-d tree, so that points which are adjacent in memory are near in space."""

from typing import NamedTuple

import numpy as np

from ....base.jit import jit
from ....base.sorting import sort
from ....measures import Array

BLOCK = 32
"""So many adjacent points share a bounding box."""

GROUP = 4
"""So many are one point of the next coarser cloud."""


class SortedCloud(NamedTuple):
    points: Array
    weights: Array
    blocks: Array
    """The coordinates by block, axis and point. The last point fills the last block."""
    lows: Array
    highs: Array
    """The corners of the boxes, by axis and block, with room for whole vectors."""


def kd_sorted(points: Array, weights: Array) -> tuple[SortedCloud, Array]:
    """The cloud, and where each of its points was."""
    permutation = _kd_permutation(points)
    return _cloud(points[permutation], weights[permutation]), permutation


def coarsened(cloud: SortedCloud, group: int) -> SortedCloud:
    """Each `group` of adjacent points as one, at its centre of mass."""
    return cloud if group == 1 else _cloud(*_centres(cloud.points, cloud.weights, group))


def _cloud(points: Array, weights: Array) -> SortedCloud:
    return SortedCloud(points, weights, *_blocks(points))


@jit
def _kd_permutation(points: Array) -> Array:
    """Each range is cut along its widest axis, at a power of two, so that a group lies in one cell."""
    count, axes = points.shape
    permutation, keys, size = np.arange(count), np.empty(count), GROUP
    while 2 * size < count:
        size *= 2
    while size >= GROUP:
        for start in range(0, count - size, 2 * size):
            stop, widest, extent = min(start + 2 * size, count), 0, -1.0
            for axis in range(axes):
                low, high = np.inf, -np.inf
                for at in range(start, stop, 1 + size // 32):
                    low, high = (
                        min(low, points[permutation[at], axis]),
                        max(high, points[permutation[at], axis]),
                    )
                if high - low > extent:
                    widest, extent = axis, high - low
            for at in range(start, stop):
                keys[at] = points[permutation[at], widest]
            sort(keys[start:stop], permutation[start:stop])
        size //= 2
    return permutation


@jit
def _centres(points: Array, weights: Array, group: int) -> tuple[Array, Array]:
    count = (len(points) + group - 1) // group
    centres, totals = np.zeros((count, points.shape[1])), np.zeros(count)
    for point in range(len(points)):
        totals[point // group] += weights[point]
    for point in range(len(points)):
        share = weights[point] / totals[point // group]
        for axis in range(points.shape[1]):
            centres[point // group, axis] += share * points[point, axis]
    return centres, totals


@jit
def _blocks(points: Array) -> tuple[Array, Array, Array]:
    count, axes = (len(points) + BLOCK - 1) // BLOCK, points.shape[1]
    blocks, lows, highs = (
        np.empty((count, axes, BLOCK)),
        np.zeros((axes, count + 7)),
        np.zeros((axes, count + 7)),
    )
    for block in range(count):
        for axis in range(axes):
            low, high = np.inf, -np.inf
            for lane in range(BLOCK):
                value = blocks[block, axis, lane] = points[min(block * BLOCK + lane, len(points) - 1), axis]
                low, high = min(low, value), max(high, value)
            lows[axis, block], highs[axis, block] = low, high
    return blocks, lows, highs
