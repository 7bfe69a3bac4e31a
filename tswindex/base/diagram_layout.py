"""How a persistence diagram is held as a measure.

Its points are rows (birth, death, layer), sorted by layer, birth and death. Its weights are whole numbers.
A layer is `KINDS` · homology dimension + kind, and points are matched only within a layer.

| Kind | Points | Matched |
|---|---|---|
| 0 | finite | to each other or to the diagonal |
| 1, 2 | (b, +∞), (b, −∞) | in order of birth |
| 3, 4 | (−∞, d), (+∞, d) | in order of death |
| 5, 6 | (−∞, +∞), (+∞, −∞) | at no cost |

Diagrams that differ in how many points they have in a layer of kind 1 to 6 are infinitely far apart.

Where dimensions are weighted, birth and death are multiplied by the weight, and two more columns keep them as
they were given. In extended persistence, `PART_DIMENSIONS` · part + dimension stands for the dimension.
"""

import numpy as np

from ..measures import Array, Measures
from .jit import jit

BIRTH, DEATH, LAYER, GIVEN_BIRTH, GIVEN_DEATH = range(5)
"""The columns of a point."""

DIMENSIONS = 32
"""Homology dimensions run from 0 to below this."""

PARTS = 4
"""Of extended persistence: ordinary, relative, extended above the diagonal, and extended below it."""

PART_DIMENSIONS = DIMENSIONS // PARTS

KINDS = 8
LAYERS = KINDS * DIMENSIONS

FIRST_INFINITE_BIRTH, FIRST_WHOLLY_INFINITE = 3, 5
"""The first kind whose birth is infinite, and the first that has no finite coordinate."""

FORMS = ("(b, d)", "(b, inf)", "(b, -inf)", "(-inf, d)", "(inf, d)", "(-inf, inf)", "(inf, -inf)")
"""The points of each kind."""

ONTO_DIAGONAL = np.full((2, 2), 0.5)
"""The matrix of Π, the projection on the diagonal."""


@jit(inline=True)
def is_finite(layer: float) -> bool:
    return int(layer) % KINDS == 0


def with_projections(points: Array) -> Array:
    """The birth and death of each of the finite `points`, followed by those of its projection."""
    both = points[:, :2].repeat(2, axis=0)
    both[1::2] = (points[:, :1] + points[:, 1:2]) / 2
    return both


def finite_part(measures: Measures) -> Measures:
    """Diagrams without their infinite points."""
    finite = measures.points[:, LAYER].astype(np.uint8) % KINDS == 0
    return measures if finite.all() else measures.only(finite)


def as_clouds(finite: Measures) -> Measures:
    """Each of the `finite` diagrams as a cloud in the plane, of its points and their projections."""
    return Measures(with_projections(finite.points), finite.weights.repeat(2), 2 * finite.offsets)


def infinite_groups(measures: Measures) -> Array | None:
    """A hash of each diagram's counts of infinite points by layer, which is 0 for none; None if all are 0."""
    groups = np.zeros(len(measures), np.int64)
    return groups if _hash_counts(measures.points, measures.weights, measures.offsets, groups) else None


@jit
def _hash_counts(points: Array, weights: Array, offsets: Array, groups: Array) -> bool:
    found = False
    for item in range(len(groups)):
        for point in range(offsets[item], offsets[item + 1]):
            layer = int(points[point, LAYER])
            if layer % KINDS:
                mixed = layer * 0x2545F4914F6CDD1D
                groups[item] += int(weights[point]) * ((mixed ^ mixed >> 29) * 0x5851F42D4C957F2D | 1)
                found = True
    return found
