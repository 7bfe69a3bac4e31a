"""The plane with a diagonal, for persistence diagrams. `base.diagram_layout` describes their points."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...base.diagram_layout import FORMS, KINDS
from ...base.threads import LONG, interruptibly
from ...measures import Array, Measures
from ..bounds.diagram_dual import DIAGRAM_DUAL
from ..bounds.hausdorff import HAUSDORFF
from ..bounds.persistence import PERSISTENCE
from ..metric import Metric, PairBound, Plan, Query, Scan
from ..solvers.diagrams.costs import DIAGONAL, MOVE, Diagram, diagrams_of
from ..solvers.diagrams.dense import dense_moves
from ..solvers.diagrams.layers import (
    bottleneck_distances,
    bottleneck_layer_moves,
    joined,
    layer_moves,
    layer_pairs,
    small_distances,
)
from ..vectors import longest

MAX_PAIRS = 400_000_000
"""The most pairs of distinct finite points in one dimension. It bounds time, not memory."""


class DiagramMetric(Metric):
    """The norm 1, 2 or ∞ between points, and a diagonal that takes any number of them."""

    def __init__(self, norm: float) -> None:
        self.norm = float(norm)

    def bounds(self, query: Query) -> Sequence[Scan | PairBound]:
        return PERSISTENCE, HAUSDORFF if query.order == np.inf else DIAGRAM_DUAL

    def solve(self, query: Query, stored: Measures, items: Array, threshold: float) -> Array:
        own, order = query.measure, query.order
        if order == np.inf:
            return self._bottleneck(own, stored, items, threshold)
        ours, theirs = (own.points, own.weights, own.offsets), (stored.points, stored.weights, stored.offsets)
        distances = small_distances(ours, theirs, items, self.norm, order, threshold)
        for at in np.isnan(distances).nonzero()[0].tolist():
            distance = 0.0
            for layer, x, z, _ in _layers(own, stored.span(items[at], items[at] + 1)):
                if distance <= threshold and distance < np.inf:
                    distance = joined(distance, self._moves(layer, x, z, order, threshold)[1], order)
            distances[at] = distance if distance <= threshold else np.inf
        return distances

    def plan(self, a: Measures, b: Measures, order: float) -> Plan:
        parts = [np.empty(0, MOVE)]
        for layer, x, z, starts in _layers(a, b):
            if layer % KINDS and x.weights.sum() != z.weights.sum():
                raise ValueError(
                    f"the diagrams are infinitely far apart: in dimension {layer // KINDS} they have"
                    f" {x.weights.sum():.0f} and {z.weights.sum():.0f} points of the form"
                    f" {FORMS[layer % KINDS]}"
                )
            if order == np.inf:
                parts.append(bottleneck_layer_moves(x, z, layer, self.norm))
            else:
                parts.append(self._moves(layer, x, z, float(order), np.inf)[0])
            for end, start in zip(("source", "target"), starts, strict=True):
                parts[-1][end] += start * (parts[-1][end] != DIAGONAL)
        moves = np.concatenate(parts, dtype=MOVE)
        return Plan(moves["source"], moves["target"], moves["mass"], moves["length"])

    def _bottleneck(self, own: Measures, stored: Measures, items: Array, threshold: float) -> Array:
        arguments = diagrams_of(own), diagrams_of(stored), items, self.norm, threshold
        if len(own.weights) * len(stored.weights) <= LONG:
            return bottleneck_distances(*arguments)
        pairs = len(own.weights) * longest(stored.offsets, items)
        if pairs > MAX_PAIRS:
            for item in items.tolist():
                _checked_layers(own, stored.span(item, item + 1))
        return interruptibly(pairs, bottleneck_distances, *arguments)

    def _moves(
        self, layer: int, x: Diagram, z: Diagram, order: float, threshold: float
    ) -> tuple[Array, float]:
        found = None if layer % KINDS else dense_moves(x, z, self.norm, order, threshold)
        pairs = len(x.points) * len(z.points)
        return found or interruptibly(pairs, layer_moves, x, z, layer, self.norm, order, threshold)


def _checked_layers(a: Measures, b: Measures) -> list[tuple[int, ...]]:
    """The `layer_pairs`, unless one is too large to match."""
    pairs = layer_pairs(a.points, b.points).tolist()
    for layer, i, i_stop, j, j_stop in pairs:
        n, m = i_stop - i, j_stop - j
        if layer % KINDS == 0 and n * m > MAX_PAIRS:
            raise ValueError(
                f"exact matching between {n:,} and {m:,} points of dimension {layer // KINDS} weighs"
                f" {n * m:,} pairs; the limit is {MAX_PAIRS:,}"
            )
    return pairs


def _layers(a: Measures, b: Measures) -> Iterator[tuple[int, Diagram, Diagram, tuple[int, int]]]:
    """Each layer, its points in both diagrams, and where those start."""
    for layer, i, i_stop, j, j_stop in _checked_layers(a, b):
        x, z = (
            Diagram(a.points[i:i_stop], a.weights[i:i_stop]),
            Diagram(b.points[j:j_stop], b.weights[j:j_stop]),
        )
        yield layer, x, z, (i, j)
