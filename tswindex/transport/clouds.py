"""Exact transport and search for weighted point clouds, under the Euclidean distance."""

import numpy as np

from .. import topk
from ..jit import kernel
from ..measures import Array, Measures
from .cloud_bounds import BLOCKS, average_blocks, frames, scan_frames
from .costs import cost_matrix
from .ground import Ground, Plan, Pool, Probe
from .solver import MAX_COSTS, check_size, dual_bound, solve, solve_plan


class CloudGround(Ground):
    """Euclidean distance between the (N, d) points of measures whose weights sum to 1."""

    stages = ("projections", "dual", "solved")

    def distance(self, a: Measures, b: Measures, order: float) -> float:
        check_size(len(a.weights), len(b.weights))
        cost, unit = cost_matrix(a.points, b.points, float(order))
        return unit * solve(cost, a.weights, b.weights, np.inf) ** (1 / order)

    def plan(self, a: Measures, b: Measures, order: float) -> Plan:
        check_size(len(a.weights), len(b.weights))
        sources, targets, masses = solve_plan(
            cost_matrix(a.points, b.points, float(order))[0], a.weights, b.weights
        )
        return Plan(sources, targets, masses, np.linalg.norm(a.points[sources] - b.points[targets], axis=1))

    def probe(self, query: Measures, order: float) -> Probe:
        return _CloudProbe(self, query, float(order))

    def summarise(self, measures: Measures) -> dict[str, Array]:
        directions = frames(measures.points.shape[1]).reshape(-1, measures.points.shape[1])
        means, errors = np.empty((len(measures), len(directions), BLOCKS)), np.empty(len(measures))
        average_blocks(measures.points, measures.weights, measures.offsets, directions, means, errors)
        return {"means": means, "errors": errors}


class _CloudProbe(Probe):
    def __init__(self, ground: CloudGround, query: Measures, order: float) -> None:
        self._ground, self._query, self._order = ground, query, order

    def scan(self, pool: Pool, limit: float) -> tuple[Array, Array]:
        own = self._ground.summarise(self._query)
        summaries = own["means"], own["errors"][0], pool.summary["means"], pool.summary["errors"]
        return scan_frames(*summaries, pool.allowed, self._query.points.shape[1], self._order, float(limit))

    def settle(
        self, pool: Pool, items: Array, bounds: Array, top: tuple[Array, Array], counts: Array
    ) -> None:
        query, stored = self._query, pool.measures
        arrays = query.points, query.weights, stored.points, stored.weights, stored.offsets
        check_size(len(query.weights), _settle(*arrays, pool.start, items, bounds, self._order, *top, counts))


@kernel
def _settle(
    y: Array, b: Array, points: Array, weights: Array, offsets: Array, start: int, items: Array, bounds: Array,
    order: float, distances: Array, positions: Array, counts: Array,
) -> int:  # fmt: skip
    """`Probe.settle` for the query (y, b). Gives the size of an item that is too large, or 0."""
    for turn in range(len(items)):
        limit, stage = distances[0] * topk.SLACK, 0
        if bounds[turn] <= limit:
            low, high = offsets[items[turn]], offsets[items[turn] + 1]
            if (high - low) * len(b) > MAX_COSTS:
                return high - low
            cost, unit = cost_matrix(points[low:high], y, order)
            most, stage = (limit / unit) ** order, 1
            if dual_bound(cost, weights[low:high], b) <= most:
                distance, stage = unit * solve(cost, weights[low:high], b, most) ** (1 / order), 2
                topk.push(distances, positions, distance, start + items[turn])
        counts[stage] += 1
    return 0
