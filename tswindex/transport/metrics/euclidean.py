"""Exact transport and search for weighted point clouds, under the Euclidean distance."""

import numpy as np

from ...measures import Array, Measures
from .. import projections
from ..clouds import coded
from ..clouds.sides import screen_clouds
from ..costs import check_order
from ..metric import Metric, Plan, Pool, Probe
from ..pair import euclidean, euclidean_plan
from ..screened import ScreenedProbe

_PROJECTED = 24
"""Up to this dimension the scan uses projections; above it, the nearest points by their codes."""


class EuclideanMetric(Metric):
    """Euclidean distance between the (N, d) points of measures whose weights sum to 1."""

    stages = ("quick bound", "Sinkhorn dual", "stopped early", "solved")

    def distance(self, a: Measures, b: Measures, order: float) -> float:
        return euclidean(a.points, a.weights, b.points, b.weights, float(order), np.inf)[0]

    def plan(self, a: Measures, b: Measures, order: float) -> Plan:
        return euclidean_plan(a.points, a.weights, b.points, b.weights, float(order))

    def probe(self, query: Measures, order: float) -> Probe:
        check_order(order)
        plain = _CloudProbe(query, float(order))
        return plain if query.points.shape[1] <= _PROJECTED else coded.CodedProbe(query, float(order), plain)

    def summarise(self, measures: Measures) -> dict[str, Array]:
        if measures.points.shape[1] > _PROJECTED:
            return coded.summarise(measures)
        return projections.summarise(measures)


class _CloudProbe(ScreenedProbe):
    def __init__(self, query: Measures, order: float) -> None:
        self._query, self._order = query, order

    def scan(self, pool: Pool, limit: float) -> tuple[Array, Array]:
        return projections.scan(self._query, pool, self._order, limit)

    def screen(self, pool: Pool, items: Array, bounds: Array, limit: float) -> None:
        query, stored = self._query, pool.measures
        arrays = query.points, query.weights, stored.points, stored.weights, stored.offsets
        screen_clouds(*arrays, items, bounds, self._order, limit)

    def distance(self, points: Array, weights: Array, limit: float) -> float:
        return euclidean(self._query.points, self._query.weights, points, weights, self._order, limit)[0]
