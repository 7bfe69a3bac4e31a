"""Moving the nodes of a chain that tell only of deleted items.

The difference F − G of two stored items' cumulative masses is constant between stored points, and 0 outside
them all. So no Σ_e |∫_e (F − G)| depends on a node between two empty edges, or on one beyond every point.
"""

import numpy as np

from ..measures import Array


class Occupancy:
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
        positions, places = nodes.copy(), np.arange(len(nodes))
        step = _step(max(self.low, nodes[first]), min(self.high, nodes[last]), last - first, origin)
        if not (left or (right and first == root)):
            positions[first] = self.low - step
        if not (right or (left and last == root)):
            positions[last] = self.high + step
        outward = np.minimum(places - first, 0) + np.maximum(places - last, 0)
        return np.interp(places, places[needed], positions[needed]) + step * outward


def evenly(count: int, low: float, high: float, origin: float) -> Array:
    """`count` nodes from just below `low` to just above `high`, for a chain that no stored point is on."""
    step = _step(low, high, count, origin)
    return np.linspace(low - step, high + step, count)


def _step(low: float, high: float, edges: int, origin: float) -> float:
    extent = max(high - low, 0) or abs(high - origin) or 1.0
    return max(extent / edges, max(abs(low), abs(high)) * 2.0**-40, 1e-170)
