"""Items by size and place, so that trees can resolve each kind as well as if it were alone."""

from typing import NamedTuple

import numpy as np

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


def relative_means(lengths: Array, clouds: Measures) -> Array:
    """Each cloud's mean of `lengths`, which has one for each point, over its radius; 0 if that is 0."""
    radii = centres_and_radii(clouds)[1]
    return np.divide(means(lengths, clouds), radii, out=np.zeros(len(radii)), where=radii > 0)


def means(values: Array, measures: Measures) -> Array:
    """Each item's weighted mean of `values`, which has one for each point; 0 if it has none."""
    filled = np.diff(measures.offsets) > 0
    found, starts = np.zeros(len(measures)), measures.offsets[:-1][filled]
    weights = measures.weights
    found[filled] = np.add.reduceat(values * weights, starts) / np.add.reduceat(weights, starts)
    return found


def centres_and_radii(clouds: Measures) -> tuple[Array, Array]:
    """The mean of each cloud's points, and their root mean square distance from it.

    In many dimensions both are those of a fixed projection that keeps lengths on average.
    """
    points, sizes = clouds.points, np.diff(clouds.offsets)
    if points.shape[1] > _AXES:
        points = points @ (np.random.default_rng(0).standard_normal((points.shape[1], _AXES)) / _AXES**0.5)
    centres = np.column_stack([means(axis, clouds) for axis in points.T])
    squares = sum(
        (axis - centre.repeat(sizes)) ** 2 for axis, centre in zip(points.T, centres.T, strict=True)
    )
    return centres, np.sqrt(means(np.asarray(squares), clouds)) * (sizes > 1)


def stratify(clouds: Measures, rng: np.random.Generator) -> list[Stratum]:
    """Sets of items, each of about one radius and within a few radii of each other."""
    centres, radii = centres_and_radii(clouds)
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
