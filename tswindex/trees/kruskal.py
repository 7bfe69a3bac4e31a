"""From the edges of a graph to its single-linkage dendrogram, by Kruskal's algorithm (1956).

The merges of single linkage are the edges of a minimum spanning tree (Gower and Ross, 1969). So any edges
that include such a tree will do: `boruvka.py` finds them in few dimensions, and `products.py` in many.
"""

from typing import NamedTuple

import numpy as np

from ..base.jit import jit
from ..measures import Array
from .tree import Tree


class LeafOrder(NamedTuple):
    """A dendrogram as its leaves from left to right. The ultrametric u of two is the largest gap between."""

    leaves: Array
    gaps: Array
    """u(leaves[i], leaves[i + 1]). It is infinite between components, and after the last leaf."""

    def tree(self) -> Tree:
        """For a connected graph, the tree in which clusters that merge at u meet at the height u / 2."""
        parent, heights = _nest(self.leaves, self.gaps)
        return Tree(parent, (heights[parent] - heights) / 2)


def kruskal(size: int, pairs: Array, lengths: Array) -> LeafOrder:
    """Single linkage on a graph of `size` points, with edges of `lengths` between (m, 2) `pairs`."""
    return LeafOrder(*_merge(size, pairs, lengths, lengths.argsort(kind="stable")))


@jit(inline=True)
def find_root(links: Array, point: int) -> int:
    """The root of `point` in a union-find forest, whose path is halved on the way."""
    while links[point] != point:
        links[point] = links[links[point]]
        point = links[point]
    return point


@jit
def _merge(size: int, pairs: Array, lengths: Array, ascending: Array) -> tuple[Array, Array]:
    """Each cluster is a linked list that starts at its root; a merge joins two lists end to end."""
    links, last, following = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size, np.int64)
    gap_after, gaps, leaves = np.empty(size), np.empty(size), np.empty(size, np.int64)
    for point in range(size):
        links[point], last[point], following[point], gap_after[point] = point, point, -1, np.inf
    for edge in ascending:
        a, b = find_root(links, pairs[edge, 0]), find_root(links, pairs[edge, 1])
        if a != b:
            a, b = min(a, b), max(a, b)
            following[last[a]], gap_after[last[a]] = b, lengths[edge]
            links[b], last[a] = a, last[b]
    rank = 0
    for first in range(size):
        point = first if links[first] == first else -1
        while point >= 0:
            leaves[rank], gaps[rank] = point, gap_after[point]
            point, rank = following[point], rank + 1
    return leaves, gaps


@jit
def _nest(leaves: Array, gaps: Array) -> tuple[Array, Array]:
    """The parent and u of each node. The stack holds the nodes that may yet get children, highest first."""
    size = len(leaves)
    parent, heights, stack = np.empty(2 * size, np.int64), np.zeros(2 * size), np.empty(size, np.int64)
    nodes, depth = size, 0
    for rank in range(size):
        node = leaves[rank]
        while depth and heights[stack[depth - 1]] < gaps[rank]:
            depth -= 1
            parent[node] = stack[depth]
            node = stack[depth]
        if rank < size - 1 and (depth == 0 or heights[stack[depth - 1]] > gaps[rank]):
            stack[depth], heights[nodes] = nodes, gaps[rank]
            nodes, depth = nodes + 1, depth + 1
        parent[node] = stack[depth - 1] if depth else -1
    return parent[:nodes], heights[:nodes]
