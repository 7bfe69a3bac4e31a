"""Path lengths in a tree, and transport under them at order 1, which has a closed form:

    W₁(a, b) = Σ_e length_e · |a(below e) − b(below e)|

(Evans and Matsen, The Phylogenetic Kantorovich-Rubinstein Metric for Environmental Sequence Samples, 2012).
"""

from typing import NamedTuple

import numpy as np

from ...base.jit import jit
from ...base.l1 import two_sum
from ...base.rounding import WEIGHT_ERROR
from ...measures import Array
from ...trees.tree import climb

_FLOW = np.dtype([("surplus", np.float64), ("residual", np.float64), ("mass", np.float64)])
"""On one side of an edge: a − b, what rounding took from that, and a + b."""


class PathTree(NamedTuple):
    """A tree in which point i is on `nodes[i]`, and room by node for one thread to walk it."""

    parent: Array
    length: Array
    nodes: Array
    seen: Array
    """All False between calls."""
    path: Array
    values: Array


@jit
def tree_distances(
    tree: PathTree, x: Array, a: Array, points: Array, weights: Array, offsets: Array, items: Array
) -> Array:
    """W₁ from the points `x` of weights `a` to each of `items`."""
    distances = np.empty(len(items))
    for at in range(len(items)):
        own = slice(offsets[items[at]], offsets[items[at] + 1])
        distances[at] = _tree_distance(tree, x, a, points[own], weights[own])
    return distances


@jit(inline=True)
def _tree_distance(tree: PathTree, x: Array, a: Array, y: Array, b: Array) -> float:
    """Each difference is taken on the lighter side of its edge, in twice the precision, so that a long edge
    does not magnify rounding. That side is the one above for the edges from the root to the first node that
    has over half of all the mass below it.
    """
    parent, length, nodes, seen, path, place = tree
    size = _climb_all(tree, y, _climb_all(tree, x, 0))
    flows = np.zeros(size + 1, _FLOW)  # by place in the path; the last is for the side above
    for at in range(size):
        place[path[at]] = at
    for entry in range(len(x) + len(y)):
        point, weight = (x[entry], a[entry]) if entry < len(x) else (y[entry - len(x)], -b[entry - len(x)])
        _add(flows, int(place[nodes[point]]), weight, 0.0, abs(weight))
        _add(flows, size, weight, 0.0, 0.0)
    rounding = WEIGHT_ERROR + abs(flows[size]["surplus"] + flows[size]["residual"])
    flows[size]["surplus"] = flows[size]["residual"] = 0.0
    total, heavy = 0.0, -2
    for at in range(size - 1, -1, -1):
        node, own = path[at], flows[at]
        if node == heavy or (heavy == -2 and own["mass"] > 1):
            heavy = parent[node]
        elif parent[node] >= 0:
            total, seen[node] = total + length[node] * _net(flows, at, rounding), False
            _add(flows, int(place[parent[node]]), own["surplus"], own["residual"], own["mass"])
    for at in range(size):
        node, own = path[at], flows[at]
        if seen[node]:
            total, seen[node] = total + length[node] * _net(flows, size, rounding), False
            _add(flows, size, own["surplus"], own["residual"], own["mass"])
    return total


@jit(inline=True, allocates=False)
def _climb_all(tree: PathTree, points: Array, size: int) -> int:
    for point in points:
        size = climb(tree.parent, tree.nodes[point], tree.seen, tree.path, size)
    return size


@jit(inline=True, allocates=False)
def _add(flows: Array, at: int, surplus: float, residual: float, mass: float) -> None:
    flow = flows[np.uint64(at)]
    flow["surplus"], lost = two_sum(flow["surplus"], surplus)
    flow["residual"] += lost + residual
    flow["mass"] += mass


@jit(inline=True, allocates=False)
def _net(flows: Array, at: int, rounding: float) -> float:
    """|a − b|, or 0 if that is within a share `rounding` of a + b."""
    net = abs(flows[at]["surplus"] + flows[at]["residual"])
    return net if net > flows[at]["mass"] * rounding else 0.0


@jit
def path_lengths(tree: PathTree, x: Array, y: Array) -> Array:
    """From each point of `x` to each of `y`, as sums of edges: a difference of depths would lose digits.

    Each point of `x` marks its way to the root, and distances flow down from there over the paths of `y`.
    """
    parent, length, nodes, seen, path, far = tree
    lengths, size = np.empty((len(x), len(y))), _climb_all(tree, y, 0)
    for node in path[:size]:
        seen[node] = False
    for row in range(len(x)):
        node, climbed = nodes[x[row]], 0.0
        while node >= 0:
            seen[node], far[node] = True, climbed
            node, climbed = parent[node], climbed + length[node]
        for node in path[:size]:
            if not seen[node]:
                far[node] = far[parent[node]] + length[node]
        for column in range(len(y)):
            lengths[row, column] = far[nodes[y[column]]]
        node = nodes[x[row]]
        while node >= 0:
            seen[node], node = False, parent[node]
    return lengths
