"""Items by size and position, so that trees can resolve each kind as well as if it were alone."""

from typing import NamedTuple

import numpy as np

from ..base.jit import jit
from ..measures import Array, Measures

_FEWEST = 8
"""Items need resolving where this many of one size overlap. Elsewhere their centres alone rank them."""

_MOST = 64
"""The most strata."""

_AXES = 3
"""In more dimensions, centres are compared in a random projection on this many."""

_ITEMS, _POINTS = 32, 4096
"""A stratum is represented by about so many points, of at least so many items."""


class Stratum(NamedTuple):
    items: Array
    """A sample of its items."""
    size: int
    """How many it has in all."""


def relative_means(lengths: Measures, clouds: Measures) -> Array:
    """The mean of each item of `lengths`, whose points are numbers, over its cloud's radius, or else 0."""
    means = _moments(lengths.points[:, None], lengths.weights, lengths.offsets)[0][:, 0]
    radii = _centres_and_radii(clouds)[1]
    return np.divide(means, radii, out=np.zeros(len(radii)), where=radii > 0)


def _centres_and_radii(clouds: Measures) -> tuple[Array, Array]:
    """In many dimensions both are those of a fixed projection that keeps lengths on average."""
    points = clouds.points
    if points.shape[1] > _AXES:
        points = points @ (np.random.default_rng(0).standard_normal((points.shape[1], _AXES)) / _AXES**0.5)
    return _moments(points, clouds.weights, clouds.offsets)


@jit
def _moments(points: Array, weights: Array, offsets: Array) -> tuple[Array, Array]:
    """The mean of each item's points and their root mean square distance from it; 0 if it has too few."""
    means, radii = np.zeros((len(offsets) - 1, points.shape[1])), np.zeros(len(offsets) - 1)
    for item in range(len(radii)):
        start, stop = offsets[item], offsets[item + 1]
        for axis in range(points.shape[1] if stop > start else 0):
            mass = total = squares = 0.0
            for point in range(start, stop):
                mass, total = mass + weights[point], total + weights[point] * points[point, axis]
            mean = means[item, axis] = total / mass
            for point in range(start, stop if stop > start + 1 else start):
                squares += weights[point] * (points[point, axis] - mean) ** 2
            radii[item] += squares / mass
        radii[item] = np.sqrt(radii[item])
    return means, radii


def stratify(clouds: Measures, rng: np.random.Generator) -> list[Stratum]:
    """Sets of items, each of about one radius and within a few radii of each other."""
    centres, radii = _centres_and_radii(clouds)
    items = np.flatnonzero(radii > 0)
    if len(items) < _FEWEST:
        return []
    centres, radii = centres[items] - np.median(centres[items], axis=0), radii[items]
    unit = np.median(radii)
    centres, octaves = centres / unit, np.log2(radii) - np.log2(unit)
    cells, counts = _cells(centres, octaves, 1, 1.0)
    overlapping = counts[cells] >= _FEWEST
    items, centres, octaves = items[overlapping], centres[overlapping], octaves[overlapping]
    for side in 4.0 ** np.arange(1, 9):
        cells, counts = _cells(centres, octaves, 2, side)
        if len(counts) <= _MOST:
            break
    wanted = max(_ITEMS, _POINTS * len(clouds) // len(clouds.weights))
    largest = np.argsort(-counts, kind="stable")[:_MOST]
    return [Stratum(rng.permutation(items[cells == cell])[:wanted], counts[cell]) for cell in largest]


def _cells(centres: Array, octaves: Array, step: int, side: float) -> tuple[Array, Array]:
    """The cell of each item, and the count in each. A cell spans `step` octaves, and `side` radii."""
    levels = np.rint(octaves / step)
    keys = np.zeros(len(levels), np.int64)
    for column in levels, *np.rint(centres.T / (side * 2.0 ** (step * levels))):
        keys = keys * 1_000_003 + column.clip(-1e18, 1e18).astype(np.int64)
    return np.unique(keys, return_inverse=True, return_counts=True)[1:]
