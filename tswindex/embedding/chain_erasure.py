"""Moving the nodes of a chain that tell only of deleted items.

The difference F − G of two stored items' cumulative masses is constant between stored points, and 0 outside
them all. So no Σ_e |∫_e (F − G)| depends on a node between two empty edges, or on one beyond every point.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from ..base.diagram_layout import KINDS, LAYER
from ..base.rounding import FLOAT64
from ..measures import Array, Measures
from .chain_rows import ChainArrays

_LEAST_STEP = 2**13 * FLOAT64
"""Nodes stay this share of their magnitude apart, so that rounding cannot bring two together."""


def respaced(chains: ChainArrays, stored: Iterable[Measures], vectors: Array | None) -> Array:
    """Nodes that keep the distances among the `stored` items, and still cover the range of any `vectors`."""
    occupancies, axes = [_Occupancy(nodes) for nodes in chains.nodes], chains.heads.shape[1] - 1
    corners = []
    for measures in (part for part in stored if len(part.weights)):
        points = np.nan_to_num(measures.points[:, :axes], posinf=0, neginf=0)
        layers = measures.points[:, LAYER] if chains.signed else np.zeros(len(points))
        corners += [points.min(axis=0), points.max(axis=0)]
        for chain, positions in _positions(chains, points, layers):
            occupancies[chain].add(positions)
    if vectors is not None:
        for chain, positions in _positions(chains, vectors, np.zeros(len(vectors))):
            occupancies[chain].add(np.array([positions.min(), positions.max()]))
    box = np.array(corners or np.zeros((1, axes)))
    return np.array(
        [
            occupancy.respaced(head[-1])
            if occupancy.edges.any()
            else _evenly(len(occupancy.nodes), box, head)
            for occupancy, head in zip(occupancies, chains.heads, strict=True)
        ]
    )


def _positions(chains: ChainArrays, points: Array, layers: Array) -> Iterator[tuple[int, Array]]:
    """Each chain of these `layers` with the heads of its `points`, and again with any tails."""
    for layer in np.unique(layers).astype(int):
        own, first = points[layers == layer], chains.first_chains[layer]
        for chain in range(first, first + chains.chain_counts[layer]):
            yield chain, own @ chains.heads[chain, :-1] + chains.heads[chain, -1]
            if chains.signed and layer % KINDS == 0:
                yield chain, own @ chains.tails[chain, :-1] + chains.tails[chain, -1]


class _Occupancy:
    """Where stored points lie on a chain with these `nodes`, whose root is 0."""

    def __init__(self, nodes: Array) -> None:
        self.nodes, self.edges = nodes, np.zeros(len(nodes) - 1, bool)
        self.low, self.high = np.inf, -np.inf

    def add(self, positions: Array) -> None:
        self.edges[self.nodes[1:-1].searchsorted(positions)] = True
        self.low, self.high = positions.min(initial=self.low), positions.max(initial=self.high)

    def respaced(self, origin: float) -> Array:
        """The nodes, with those that no distance depends on evenly spaced. `origin` is where 0 projects."""
        nodes, edges, root = self.nodes, self.edges.copy(), len(self.edges) // 2
        left, right = self.low < nodes[0], self.high > nodes[-1]  # a point beyond an arm runs over all of it
        edges[:root] |= left
        edges[root:] |= right
        needed = np.append(edges, False) | np.append(False, edges)
        first, last = np.flatnonzero(needed)[[0, -1]]
        positions, numbers = nodes.copy(), np.arange(len(nodes))
        step = _step(max(self.low, nodes[first]), min(self.high, nodes[last]), last - first, origin)
        if not (left or (right and first == root)):
            positions[first] = self.low - step
        if not (right or (left and last == root)):
            positions[last] = self.high + step
        outward = np.minimum(numbers - first, 0) + np.maximum(numbers - last, 0)
        return np.interp(numbers, numbers[needed], positions[needed]) + step * outward


def _evenly(count: int, corners: Array, head: Array) -> Array:
    """`count` nodes that just cover the box around some `corners`, for a chain that no stored point is on."""
    terms, origin = corners * head[:-1], head[-1]
    low, high = terms.min(axis=0).sum() + origin, terms.max(axis=0).sum() + origin
    step = _step(low, high, count, origin)
    return np.linspace(low - step, high + step, count)


def _step(low: float, high: float, edges: int, origin: float) -> float:
    extent = max(high - low, 0) or abs(high - origin) or 1.0
    return max(extent / edges, max(abs(low), abs(high)) * _LEAST_STEP, 1e-170)
