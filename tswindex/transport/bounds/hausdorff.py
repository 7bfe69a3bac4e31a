"""W_∞ ≥ max over the points x of either diagram of min(δ_x, min over the points z of the other of d(x, z)).

Every point goes to the diagonal or to some point of its layer. This is the Hausdorff distance between the
diagrams with their diagonals (Cohen-Steiner, Edelsbrunner and Harer, Stability of Persistence Diagrams,
2007). Leaving points out of the maximum only lowers it. Its lengths are the solver's, so it needs no margin.
"""

import numpy as np

from ...base.diagram_layout import BIRTH, DEATH, LAYER, is_finite
from ...base.jit import jit
from ...measures import Array
from ..metric import PairBound, Query, SegmentView
from ..solvers.diagrams.costs import DiagramBatch, diagram_at, diagrams_of, plane_norm, slope

_MOST_POINTS = 32
"""So many points of each side are looked at, at most, which keeps the time linear."""


def _compute(query: Query, segment: SegmentView, items: Array, threshold: float) -> Array:
    own, stored = diagrams_of(query.measure), diagrams_of(segment.measures)
    return _bounds(own, stored, items, query.metric.norm, threshold)


HAUSDORFF = PairBound("Hausdorff", _compute)


@jit
def _bounds(query: DiagramBatch, stored: DiagramBatch, items: Array, norm: float, threshold: float) -> Array:
    ours, bounds = diagram_at(query, 0).points, np.empty(len(items))
    for at in range(len(items)):
        theirs = diagram_at(stored, items[at]).points
        bounds[at] = _one_way(theirs, ours, norm, _one_way(ours, theirs, norm, 0.0, threshold), threshold)
    return bounds


@jit(allocates=False)
def _one_way(x: Array, z: Array, norm: float, bound: float, threshold: float) -> float:
    """Raise `bound` by the points of `x` that could take it past `threshold`, until one does."""
    looked_at = 0
    for i in range(len(x)):
        if bound > threshold or looked_at == _MOST_POINTS:
            break
        birth, death, layer = x[i, BIRTH], x[i, DEATH], x[i, LAYER]
        nearest = abs(death - birth) * slope(norm)
        if nearest > threshold and is_finite(layer):
            looked_at += 1
            for j in range(len(z)):
                across, up = z[j, BIRTH] - birth, z[j, DEATH] - death
                if max(abs(across), abs(up)) < nearest and z[j, LAYER] == layer:
                    nearest = min(nearest, plane_norm(across, up, norm))
            bound = max(bound, nearest)
    return bound
