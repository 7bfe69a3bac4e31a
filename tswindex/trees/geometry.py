"""Small operations on points that several families of trees need."""

import numpy as np

from ..base.jit import jit
from ..measures import Array

_MEDIAN_SAMPLE = 1000

_CACHED = 2**15
"""So many numbers stay in the cache."""


def check_axes(points: Array, axes: int) -> None:
    if points.ndim != 2 or points.shape[1] != axes:
        raise ValueError(f"the points have shape {points.shape}; the trees were grown in {axes} dimensions")


def checked_points(points: Array, axes: int) -> Array:
    """`points` as kernels take them, if they have the dimension that the trees were grown in."""
    check_axes(points, axes)
    return np.ascontiguousarray(points, np.float64)


def sampled_median(points: Array) -> Array:
    """A centre that outliers do not move: the median of each coordinate, over an even sample of `points`."""
    return np.median(points[:: len(points) // _MEDIAN_SAMPLE + 1], axis=0)


def distances_from(centre: Array, points: Array, order: float = 2) -> Array:
    """The norm of this `order` of each of `points` less `centre`."""
    step = _CACHED // len(centre) + 1
    blocks = (points[start : start + step] for start in range(0, len(points) or 1, step))
    return np.concatenate([np.linalg.norm(block - centre, order, axis=1) for block in blocks])


@jit(reassociate=True)
def squared_distance(a: Array, i: int, b: Array, j: int) -> float:
    """‖a[i] − b[j]‖², in the precision of `b`. Unsigned indices spare numba the test for negative ones."""
    total = b.dtype.type(0)
    for axis in range(a.shape[1]):
        difference = a[np.uint64(i), axis] - b[np.uint64(j), axis]
        total += difference * difference
    return total
