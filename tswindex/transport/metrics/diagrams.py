"""Exact distances between persistence diagrams, and exact search among them.

A diagram's points are rows (birth, death, layer), sorted by layer, birth and death, and its weights
are whole numbers. A layer is 8 · homology dimension + kind, and points are matched only within a layer.

| Kind | Points | Matched |
|---|---|---|
| 0 | finite | to each other or to the diagonal |
| 1, 2 | (b, +∞), (b, −∞) | in order of birth |
| 3, 4 | (−∞, d), (+∞, d) | in order of death |
| 5, 6 | (−∞, +∞), (+∞, −∞) | at no cost |

Diagrams that differ in how many points they have in a layer of kind 1 to 6 are infinitely far apart.
"""

import numpy as np

from ...base.threads import interruptibly
from ...measures import Array, Measures
from ..diagrams.bounds import BLOCKS, scan_blocks, sum_blocks
from ..diagrams.crowds import crowded_moves
from ..diagrams.layers import finite_moves, layers, sorted_moves
from ..diagrams.sides import screen_diagrams
from ..metric import Metric, Plan, Pool, Probe
from ..screened import ScreenedProbe

MAX_PAIRS = 400_000_000
"""The most pairs of distinct finite points in one dimension. It bounds time, not memory."""

_NO_SUMS = np.empty((0, BLOCKS), np.float32)


class DiagramMetric(Metric):
    """The plane under the norm 1, 2 or ∞, with a diagonal that takes any number of points."""

    stages = ("persistence", "Sinkhorn dual", "stopped early", "solved")

    def __init__(self, norm: float) -> None:
        self.norm = float(norm)

    def distance(self, a: Measures, b: Measures, order: float) -> float:
        return self.within(a.points, a.weights, b.points, b.weights, float(order), np.inf)

    def within(self, x: Array, a: Array, z: Array, b: Array, order: float, limit: float) -> float:
        """W_order between points `x` of weights `a` and `z` of weights `b`, or infinity if above `limit`."""
        distance = 0.0
        for layer, i, i_stop, j, j_stop in _layers(x, z):
            part = self._moves(layer, x[i:i_stop], a[i:i_stop], z[j:j_stop], b[j:j_stop], order, limit)[1]
            low, high = (distance, part) if distance < part else (part, distance)
            distance = high * (1 + (low / high) ** order) ** (1 / order) if low else high
            if distance > limit or distance == np.inf:
                return np.inf
        return distance

    def plan(self, a: Measures, b: Measures, order: float) -> Plan:
        moves = [np.empty((0, 4))]
        for layer, i, i_stop, j, j_stop in _layers(a.points, b.points):
            x, z = (a.points[i:i_stop], a.weights[i:i_stop]), (b.points[j:j_stop], b.weights[j:j_stop])
            if layer % 8 and x[1].sum() != z[1].sum():
                raise ValueError(
                    f"the diagrams are infinitely far apart: in dimension {layer // 8} they have"
                    f" {x[1].sum():.0f} and {z[1].sum():.0f} points of the form {_FORMS[layer % 8 - 1]}"
                )
            found = self._moves(layer, *x, *z, float(order), np.inf)[0]
            found[:, :2] += (found[:, :2] >= 0) * (i, j)
            moves.append(found)
        sources, targets, masses, lengths = np.concatenate(moves).T.copy()
        return Plan(sources.astype(np.int64), targets.astype(np.int64), masses, lengths)

    def _moves(
        self, layer: int, x: Array, a: Array, z: Array, b: Array, order: float, limit: float
    ) -> tuple[Array, float]:
        if layer % 8:
            return sorted_moves(x, a, z, b, layer % 8, order)
        problem = x, a, z, b, self.norm, order, limit
        return crowded_moves(*problem) or interruptibly(len(x) * len(z), finite_moves, *problem)

    def probe(self, query: Measures, order: float) -> Probe:
        return _DiagramProbe(self, query, float(order))

    def summarise(self, measures: Measures) -> dict[str, Array]:
        sums, marks = np.empty((len(measures), BLOCKS), np.float32), np.empty(len(measures), np.int32)
        sum_blocks(measures.points, measures.weights, measures.offsets, sums, marks)
        return {"sums": sums, "marks": marks}


class _DiagramProbe(ScreenedProbe):
    def __init__(self, ground: DiagramMetric, query: Measures, order: float) -> None:
        self._metric, self._query, self._order = ground, query, order

    def scan(self, pool: Pool, limit: float) -> tuple[Array, Array]:
        own = self._metric.summarise(self._query)
        summaries = own["sums"], own["marks"][0], pool.summary["sums"], pool.summary["marks"]
        return scan_blocks(*summaries, pool.allowed, self._metric.norm, self._order, float(limit))

    def screen(self, pool: Pool, items: Array, bounds: Array, limit: float) -> None:
        query, stored = self._query, pool.measures
        arrays = query.points, query.weights, stored.points, stored.weights, stored.offsets
        sums = pool.summary.get("sums", _NO_SUMS)
        screen_diagrams(*arrays, sums, items, bounds, self._metric.norm, self._order, limit)

    def distance(self, points: Array, weights: Array, limit: float) -> float:
        return self._metric.within(
            self._query.points, self._query.weights, points, weights, self._order, limit
        )


_FORMS = ("(b, inf)", "(b, -inf)", "(-inf, d)", "(inf, d)", "(-inf, inf)", "(inf, -inf)")


def _layers(x: Array, z: Array) -> list[list[int]]:
    """The `layers` of a pair, unless one is too large to match."""
    runs = layers(x, z).tolist()
    for layer, i, i_stop, j, j_stop in runs:
        n, m = i_stop - i, j_stop - j
        if layer % 8 == 0 and n * m > MAX_PAIRS:
            raise ValueError(
                f"exact matching between {n:,} and {m:,} points of dimension {layer // 8} weighs"
                f" {n * m:,} pairs; the limit is {MAX_PAIRS:,}"
            )
    return runs
