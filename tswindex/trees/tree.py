"""Rooted trees as arrays, and transport on them in closed form."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..base.checks import as_float
from ..base.jit import jit
from ..measures import Array


@dataclass(frozen=True, init=False, eq=False)
class Tree:
    """Node i hangs from `parent[i]` by an edge of `length[i]`. A root has parent −1 and no edge.

    A parent may come after its child. Several roots make a forest, whose trees share the arrays.
    """

    parent: Array
    length: Array

    def __init__(self, parent: ArrayLike, length: ArrayLike) -> None:
        above, edge = np.asarray(parent), np.asarray(length)
        edge = np.vectorize(as_float, [float])(edge) if edge.dtype == object else edge.astype(np.float64)
        if above.ndim != 1 or above.dtype.kind not in "iu" or above.shape != edge.shape:
            raise ValueError(
                f"parent is {above.dtype} of shape {above.shape} and length has shape {edge.shape}; "
                "a tree needs a whole number and a length for each node"
            )
        for node in np.flatnonzero((above < -1) | (above >= len(above)))[:1]:
            raise ValueError(f"parent[{node}] is {above[node]}; it must be -1 or a node below {len(above)}")
        edge[above < 0] = 0
        for node in np.flatnonzero(~(np.isfinite(edge) & (edge >= 0)))[:1]:
            raise ValueError(f"length[{node}] is {edge[node]}; lengths must be finite and >= 0")
        ancestor = np.append(above.astype(np.int32), np.int32(-1))
        for _ in range(len(above).bit_length()):
            if ancestor.max() < 0:
                break
            ancestor = ancestor[ancestor]
        for node in np.flatnonzero(ancestor >= 0)[:1]:
            raise ValueError(f"node {node} does not lead to a root: its parents form a cycle")
        object.__setattr__(self, "parent", above.astype(np.int32))
        object.__setattr__(self, "length", edge)

    def __len__(self) -> int:
        return len(self.parent)

    def above(self, occupied: Array) -> Array:
        """The roots, and the nodes on the way to them from those where `occupied` is true, ascending."""
        return np.flatnonzero(
            (_subtree_masses(self.parent, occupied.astype(np.float64)) > 0) | (self.parent < 0)
        )

    def induced(self, nodes: Array) -> tuple["Tree", Array]:
        """The tree of some `nodes`, which include their parents, and the new number of each old node."""
        numbers = np.full(len(self) + 1, -1, np.int32)
        numbers[nodes] = np.arange(len(nodes))
        return Tree(numbers[self.parent[nodes]], self.length[nodes]), numbers[:-1]

    def wasserstein(self, a: ArrayLike, b: ArrayLike) -> float:
        """TW(a, b) = Σ_e length_e · |a(below e) − b(below e)|, for masses of equal total on the nodes."""
        surplus = np.asarray(a, np.float64) - np.asarray(b, np.float64)
        if surplus.shape != self.parent.shape:
            raise ValueError(f"the masses have shape {surplus.shape}; the tree has {len(self)} nodes")
        return float(self.length @ np.abs(_subtree_masses(self.parent, surplus)))


@jit(inline=True, allocates=False)
def climb(parent: Array, node: int, seen: Array, trail: Array, size: int) -> int:
    """Append to `trail[:size]` the path from `node` up to the first `seen`, top first; give the new size.

    So every node of a trail comes after its parent, and a pass from its end sums masses toward the roots.
    """
    start = size
    while node >= 0 and not seen[np.uint32(node)]:  # numba tests a signed index for being negative
        seen[np.uint32(node)], trail[np.uint32(size)] = True, node
        size += 1
        node = parent[np.uint32(node)]
    for step in range((size - start) >> 1):
        low, high = np.uint32(start + step), np.uint32(size - 1 - step)
        trail[low], trail[high] = trail[high], trail[low]
    return size


@jit
def top_down(parent: Array) -> Array:
    """All nodes, each after its parent."""
    seen, trail, size = np.zeros(len(parent), np.bool_), np.empty(len(parent), np.int32), 0
    for node in range(len(parent)):
        size = climb(parent, node, seen, trail, size)
    return trail


@jit
def _subtree_masses(parent: Array, masses: Array) -> Array:
    for node in top_down(parent)[::-1]:
        if parent[node] >= 0:
            masses[parent[node]] += masses[node]
    return masses
