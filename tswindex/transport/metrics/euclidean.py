"""The Euclidean distance between points that are given by their coordinates."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...base.threads import interruptibly
from ...measures import Array, Measures
from ..bounds.cloud_dual import CLOUD_DUAL
from ..bounds.rwmd import RWMD
from ..bounds.sliced import SLICED
from ..bounds.table_dual import TABLE_DUAL
from ..costs import check_order
from ..metric import Metric, PairBound, Plan, Query, Scan, SegmentView
from ..solvers.euclidean import solve_items
from ..solvers.pair import euclidean_lengths, euclidean_transport
from ..vectors import NO_IDS, VectorMeasures

_FEW_AXES = 24
"""In more dimensions, projections prove little, and costs are dear unless they come from 8-bit products."""


class EuclideanMetric(Metric):
    """‖x − y‖₂ between the (N, d) float64 points of measures whose weights sum to 1."""

    def bounds(self, query: Query) -> Sequence[Scan | PairBound]:
        check_order(query.order)
        return (SLICED, CLOUD_DUAL) if query.measure.points.shape[1] <= _FEW_AXES else (RWMD, TABLE_DUAL)

    def solve(self, query: Query, stored: Measures, items: Array, threshold: float) -> Array:
        return self._solve(query, stored, self.of_stored(stored), items, threshold)

    def _solve(
        self, query: Query, stored: Measures, vectors: VectorMeasures, items: Array, threshold: float
    ) -> Array:
        check_order(query.order)
        own, mean_size = self.of_query(query), len(stored.weights) // len(stored)
        costs = len(own.weights) * mean_size * len(items)
        distances = interruptibly(costs, solve_items, own, vectors, items, query.order, threshold)
        for at in np.isnan(distances).nonzero()[0].tolist():
            a, b = self.coordinates(query.measure), self.coordinates(stored.span(items[at], items[at] + 1))
            distances[at] = euclidean_transport(a, b, query.order, threshold)[0]
        return distances

    def plan(self, a: Measures, b: Measures, order: float) -> Plan:
        a, b = self.coordinates(a), self.coordinates(b)
        sources, targets, masses = euclidean_transport(a, b, float(order), np.inf)[1]
        return Plan(sources, targets, masses, euclidean_lengths(a.points[sources], b.points[targets]))

    def coordinates(self, measures: Measures) -> Measures:
        """`measures` with float64 coordinates for points."""
        return measures

    def of_query(self, query: Query) -> VectorMeasures:
        return self.of_stored(query.measure)

    def of_stored(self, measures: Measures) -> VectorMeasures:
        return VectorMeasures(NO_IDS, measures.weights, measures.offsets, measures.points, False)

    def numbered(self, segment: SegmentView) -> tuple[VectorMeasures, dict[str, Any]]:
        """The items with an id for each distinct point, and where the codes of those points are kept."""
        measures, summaries = segment.measures, segment.summaries
        if "ids" not in summaries:
            summaries["ids"] = np.arange(len(measures.weights), dtype=np.int32)
        return self.of_stored(measures)._replace(ids=summaries["ids"]), summaries
