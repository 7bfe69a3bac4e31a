"""The Euclidean distance between points that are given by their coordinates."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...base.threads import interruptibly
from ...measures import Array, Measures
from ..bounds.cloud_dual import CLOUD_DUAL
from ..bounds.coarse_dual import COARSE_DUAL
from ..bounds.rwmd import RWMD
from ..bounds.sliced import SLICED
from ..bounds.table_dual import TABLE_DUAL
from ..bounds.tangent import TANGENT
from ..costs import check_order
from ..metric import Metric, PairBound, Plan, Query, Scan, SegmentView
from ..solvers.euclidean import moving, solve_items
from ..solvers.line import line_distances, line_plan
from ..solvers.multiscale.solver import multiscale_transport
from ..solvers.pair import euclidean_lengths, euclidean_transport, large_transport
from ..vectors import NO_IDS, VectorMeasures

_FEW_AXES = 24
"""In more dimensions, projections prove little, and costs are dear unless they come from 8-bit products."""

LARGE_QUERY = 512
"""A query of so many points may meet items that are too large for a bound on a matrix of costs."""

_TWO_SCALES = 160
"""Clouds of so many points take the multiscale solver through all its steps."""


class EuclideanMetric(Metric):
    """‖x − y‖₂ between the (N, d) float64 points of measures whose weights sum to 1."""

    def bounds(self, query: Query) -> Sequence[Scan | PairBound]:
        check_order(query.order)
        size, axes = query.measure.points.shape
        if axes > _FEW_AXES:
            return RWMD, TANGENT, TABLE_DUAL
        if axes == 1:
            return (SLICED,)
        return (SLICED, CLOUD_DUAL, COARSE_DUAL) if size >= LARGE_QUERY else (SLICED, CLOUD_DUAL)

    def solve(self, query: Query, stored: Measures, items: Array, threshold: float) -> Array:
        return self._solve(query, stored, self.of_stored(stored), items, threshold)

    def _solve(
        self, query: Query, stored: Measures, vectors: VectorMeasures, items: Array, threshold: float
    ) -> Array:
        check_order(query.order)
        own, mean_size = self.of_query(query), len(stored.weights) // len(stored)
        costs = len(own.weights) * mean_size * len(items)
        if own.vectors.shape[1] == 1:
            distances = line_distances(own, vectors, items, query.order)
        else:
            distances = interruptibly(costs, solve_items, own, vectors, items, query.order, threshold)
        for at in np.isnan(distances).nonzero()[0].tolist():
            if found := large_transport(
                *moving(own, vectors, items[at], query.order), query.order, threshold
            ):
                distances[at] = found[0]
            else:
                a, b = (
                    self.coordinates(query.measure),
                    self.coordinates(stored.span(items[at], items[at] + 1)),
                )
                distances[at] = euclidean_transport(a, b, query.order, threshold)[0]
        return distances

    def plan(self, a: Measures, b: Measures, order: float) -> Plan:
        a, b = self.coordinates(a), self.coordinates(b)
        check_order(order)
        if a.points.shape[1] == 1 and (plan := line_plan(a, b, float(order))):
            return plan
        found = large_transport(a.points, a.weights, b.points, b.weights, float(order), np.inf)
        sources, targets, masses = (found or euclidean_transport(a, b, float(order), np.inf))[1]
        return Plan(sources, targets, masses, euclidean_lengths(a.points[sources], b.points[targets]))

    def warm_up(self, measure: Measures) -> None:
        moving(self.of_query(Query(self, measure, 1.0)), self.of_stored(measure), 0, 1.0)
        x, y = np.random.default_rng(0).random((2, _TWO_SCALES, 2))
        weights = np.full(_TWO_SCALES, 1 / _TWO_SCALES)
        for transport in large_transport, multiscale_transport:
            transport(x, weights, y, weights, 1.0, np.inf)
        euclidean_transport(self.coordinates(measure), self.coordinates(measure), 1.0, np.inf)

    def work(self, a: Measures, b: Measures) -> int:
        return len(a.weights) + len(b.weights)  # a long solve is itself run `interruptibly`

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
