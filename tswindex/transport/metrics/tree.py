"""Path length in one tree, such as a phylogeny."""

from collections.abc import Sequence

import numpy as np

from ...measures import Array, Measures
from ...trees.tree import Tree
from ..bounds.tree_dual import TREE_DUAL
from ..bounds.tree_sums import TREE_SUMS
from ..costs import check_order
from ..metric import Metric, PairBound, Plan, Query, Scan
from ..solvers.pair import matrix_transport
from ..solvers.simplex import check_size
from ..solvers.tree import PathTree, path_lengths, tree_distances


class TreeMetric(Metric):
    """Path length in `tree`, between points of which number i sits on `nodes[i]`, all distinct."""

    def __init__(self, tree: Tree, nodes: Array) -> None:
        self.tree, self.nodes = tree, np.ascontiguousarray(nodes, np.int32)

    def bounds(self, query: Query) -> Sequence[Scan | PairBound]:
        check_order(query.order)
        return (TREE_SUMS,) if query.order == 1 else (TREE_SUMS, TREE_DUAL)

    def solve(self, query: Query, stored: Measures, items: Array, threshold: float) -> Array:
        x, a = query.measure.points, query.measure.weights
        if query.order == 1:
            return tree_distances(
                self._walkable(), x, a, stored.points, stored.weights, stored.offsets, items
            )
        distances = np.empty(len(items))
        for at, item in enumerate(items.tolist()):
            own = stored.span(item, item + 1)
            distances[at] = matrix_transport(
                self.lengths(x, own.points), a, own.weights, query.order, threshold
            )[0]
        return distances

    def plan(self, a: Measures, b: Measures, order: float) -> Plan:
        lengths = self.lengths(a.points, b.points)
        sources, targets, masses = matrix_transport(lengths, a.weights, b.weights, float(order), np.inf)[1]
        return Plan(sources, targets, masses, lengths[sources, targets])

    def lengths(self, x: Array, y: Array) -> Array:
        """The matrix of path lengths from points `x` to points `y`."""
        check_size(len(x), len(y))
        return path_lengths(self._walkable(), x, y)

    def _walkable(self) -> PathTree:
        tree, size = self.tree, len(self.tree)
        return PathTree(
            tree.parent,
            tree.length,
            self.nodes,
            np.zeros(size, np.bool_),
            np.empty(size, np.int32),
            np.empty(size),
        )
