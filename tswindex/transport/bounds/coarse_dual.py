"""W_p^p ≥ a·f + b·g between large clouds, where f and g extend the potentials between coarser ones.

Groups of near points are taken as one, and that small pair is solved. Its potentials become feasible for all
points by the double c-transform (Peyré and Cuturi, 2019, section 3.2), however poor the groups are.
"""

import numpy as np

from ...base.rounding import LEAST_COST
from ...base.threads import interruptibly
from ...measures import Array, Measures
from ..metric import PairBound, Query, SegmentView
from ..point_costs import MAX_BOUNDED
from ..solvers.multiscale.clouds import kd_sorted
from ..solvers.multiscale.solver import coarse_value, unit_and_diameter
from ..solvers.multiscale.sparse import Pair

_GROUP = 8


def _compute(query: Query, segment: SegmentView, items: Array, threshold: float) -> Array:
    own, bounds = query.metric.coordinates(query.measure), np.zeros(len(items))
    for at, item in enumerate(items.tolist()):
        other = query.metric.coordinates(segment.measures.span(item, item + 1))
        if (costs := len(own.weights) * len(other.weights)) > MAX_BOUNDED:
            bounds[at] = interruptibly(costs, _bound, own, other, query.order)
    return bounds


COARSE_DUAL = PairBound("coarse dual", _compute, needs_threshold=False)


def _bound(a: Measures, b: Measures, order: float) -> float:
    unit = unit_and_diameter(a.points, b.points)[0]
    x, y = (kd_sorted(side.points / unit, side.weights)[0] for side in (a, b))
    return unit * max(coarse_value(Pair(x, y, order), _GROUP) - LEAST_COST, 0) ** (1 / order)
