"""Telling points apart by their bytes."""

import numpy as np

from ..base.jit import jit
from ..measures import Array


@jit
def fingerprints(points: Array) -> Array:
    """A uint64 for each row of (N, d) float64 `points`, the same for equal bytes.

    Each step waits for the one before it, so four points are mixed side by side.
    """
    bits, hashes, last = points.view(np.uint64), np.empty(len(points), np.uint64), len(points) - 1
    for first in range(0, len(points), 4):
        second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
        a = b = c = d = np.uint64(0x9E3779B97F4A7C15)
        for axis in range(points.shape[1]):
            a, b = _mixed(a, bits[first, axis]), _mixed(b, bits[second, axis])
            c, d = _mixed(c, bits[third, axis]), _mixed(d, bits[fourth, axis])
        hashes[first], hashes[second], hashes[third], hashes[fourth] = a, b, c, d
    return hashes


@jit(inline=True)
def _mixed(state: np.uint64, word: np.uint64) -> np.uint64:
    state = (state ^ word ^ word >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return state ^ state >> np.uint64(32)
