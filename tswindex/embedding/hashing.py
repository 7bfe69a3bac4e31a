"""Telling points apart by their bytes."""

import numpy as np

from ..base.jit import jit
from ..measures import Array


@jit
def fingerprints(points: Array) -> Array:
    """A uint64 for each row of (N, d) float64 `points`, the same for equal bytes."""
    bits, hashes = points.view(np.uint64), np.empty(len(points), np.uint64)
    for point in range(len(points)):
        mixed = np.uint64(0x9E3779B97F4A7C15)
        for axis in range(points.shape[1]):
            word = bits[point, axis]
            mixed = (mixed ^ word ^ word >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
            mixed ^= mixed >> np.uint64(32)
        hashes[point] = mixed
    return hashes
