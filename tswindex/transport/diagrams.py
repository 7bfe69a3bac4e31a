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

from ..measures import Array, Measures
from .diagram_bounds import BLOCKS, scan_blocks, sum_blocks
from .diagram_layers import distance_within, layer_moves, settle_items
from .ground import Ground, Plan, Pool, Probe

MAX_PAIRS = 400_000_000
"""The most pairs of distinct finite points in one dimension. It bounds time: no matrix of them is held."""


class DiagramGround(Ground):
    """The plane under the norm 1, 2 or ∞, with a diagonal that takes any number of points."""

    stages = ("persistence", "dual", "solved")

    def __init__(self, norm: float) -> None:
        self.norm = float(norm)

    def distance(self, a: Measures, b: Measures, order: float) -> float:
        if len(a.weights) * len(b.weights) > MAX_PAIRS:
            _check_layers(a, b)
        return distance_within(a.points, a.weights, b.points, b.weights, self.norm, float(order), np.inf)

    def plan(self, a: Measures, b: Measures, order: float) -> Plan:
        _check_layers(a, b)
        moves = [np.empty((0, 4))]
        for layer, (i, i_stop), (j, j_stop) in _layers(a, b):
            x, z = (a.points[i:i_stop], a.weights[i:i_stop]), (b.points[j:j_stop], b.weights[j:j_stop])
            if layer % 8 and x[1].sum() != z[1].sum():
                raise ValueError(
                    f"the diagrams are infinitely far apart: in dimension {layer // 8} they have"
                    f" {x[1].sum():.0f} and {z[1].sum():.0f} points of the form {_FORMS[layer % 8 - 1]}"
                )
            found = layer_moves(*x, *z, layer % 8, self.norm, float(order), np.inf)[0]
            found[:, :2] += (found[:, :2] >= 0) * (i, j)
            moves.append(found)
        sources, targets, masses, lengths = np.concatenate(moves).T.copy()
        return Plan(sources.astype(np.int64), targets.astype(np.int64), masses, lengths)

    def probe(self, query: Measures, order: float) -> Probe:
        return _DiagramProbe(self, query, float(order))

    def summarise(self, measures: Measures) -> dict[str, Array]:
        sums, marks = np.empty((len(measures), BLOCKS), np.float32), np.empty(len(measures), np.int32)
        sum_blocks(measures.points, measures.weights, measures.offsets, sums, marks)
        return {"sums": sums, "marks": marks}


class _DiagramProbe(Probe):
    def __init__(self, ground: DiagramGround, query: Measures, order: float) -> None:
        self._ground, self._query, self._order = ground, query, order

    def scan(self, pool: Pool, limit: float) -> tuple[Array, Array]:
        own = self._ground.summarise(self._query)
        summaries = own["sums"], own["marks"][0], pool.summary["sums"], pool.summary["marks"]
        return scan_blocks(*summaries, pool.allowed, self._ground.norm, self._order, float(limit))

    def settle(
        self, pool: Pool, items: Array, bounds: Array, top: tuple[Array, Array], counts: Array
    ) -> None:
        query, stored = self._query, pool.measures
        if len(query.weights) * len(stored.weights) > MAX_PAIRS:
            sizes = stored.offsets[items + 1] - stored.offsets[items]
            for item in items[sizes * len(query.weights) > MAX_PAIRS]:
                _check_layers(query, stored.span(item, item + 1))
        arrays = query.points, query.weights, stored.points, stored.weights, stored.offsets
        settle_items(*arrays, pool.start, items, bounds, self._ground.norm, self._order, *top, counts)


_FORMS = ("(b, inf)", "(b, -inf)", "(-inf, d)", "(inf, d)", "(-inf, inf)", "(inf, -inf)")


def _layers(a: Measures, b: Measures) -> list[tuple[int, Array, Array]]:
    """Each layer of either diagram, with where it starts and stops in both."""
    x, z = a.points[:, 2], b.points[:, 2]
    return [(int(k), x.searchsorted((k, k + 1)), z.searchsorted((k, k + 1))) for k in np.union1d(x, z)]


def _check_layers(a: Measures, b: Measures) -> None:
    for layer, (i, i_stop), (j, j_stop) in _layers(a, b):
        n, m = i_stop - i, j_stop - j
        if layer % 8 == 0 and n * m > MAX_PAIRS:
            raise ValueError(
                f"exact matching between {n:,} and {m:,} points of dimension {layer // 8} weighs"
                f" {n * m:,} pairs; the limit is {MAX_PAIRS:,}"
            )
