"""Three forms of one thing: a scipy linkage matrix, an ultrametric matrix u, and a tree.

In the tree, point i is leaf i, and clusters that merge at u meet in one node of height u / 2, however many
they are. So the length of the path between two leaves is u.
"""

import numpy as np
from numpy.typing import ArrayLike

from ..measures import Array
from .kruskal import kruskal
from .tree import Tree, top_down

_TOLERANCE = 1e-9
"""The relative rounding error allowed in an ultrametric."""


def tree_from_linkage(linkage: ArrayLike) -> Tree:
    """The tree of a linkage matrix of any method.

    The centroid and median methods can put a merge below one that it contains; it is raised to that height.
    """
    from scipy.cluster.hierarchy import is_valid_linkage

    merges = np.array(linkage, np.float64)
    if merges.shape == (0, 4):
        return Tree([-1], [0])
    is_valid_linkage(merges, throw=True, name="linkage")
    size = len(merges) + 1
    for merge in np.flatnonzero(~(np.isfinite(merges[:, 2]) & (merges[:, 2] >= 0)))[:1]:
        raise ValueError(f"linkage[{merge}] merges at {merges[merge, 2]}; heights must be finite and >= 0")
    if not np.array_equal(np.sort(merges[:, :2], axis=None), np.arange(2 * size - 2)):
        raise ValueError(f"linkage must merge each of the clusters 0 to {2 * size - 3} once")
    pairs = merges[:, :2].astype(np.int64)
    members, heights = list(range(size)), [0.0] * size
    for (left, right), height in zip(pairs.tolist(), merges[:, 2].tolist(), strict=True):
        members.append(members[left])
        heights.append(max(height, heights[left], heights[right]))
    return kruskal(size, np.array(members)[pairs], np.array(heights[size:])).tree()


def tree_from_ultrametric(ultrametric: ArrayLike) -> Tree:
    """The tree of a symmetric (n, n) matrix with u(x, z) ≤ max(u(x, y), u(y, z)) and a zero diagonal."""
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform

    matrix = np.asarray(ultrametric, np.float64)
    if matrix.ndim != 2 or not 0 < len(matrix) == matrix.shape[1]:
        raise ValueError(f"the ultrametric has shape {matrix.shape}; it must be square")
    for i, j in np.argwhere(~(np.isfinite(matrix) & (matrix >= 0)))[:1]:
        raise ValueError(f"ultrametric[{i}, {j}] is {matrix[i, j]}; distances must be finite and >= 0")
    merges = linkage(squareform(matrix, checks=False), "single") if len(matrix) > 1 else np.empty((0, 4))
    implied = _cophenetic(merges)
    for i, j in np.argwhere(~np.isclose(matrix, implied, rtol=_TOLERANCE, atol=0))[:1]:
        raise ValueError(
            f"ultrametric[{i}, {j}] is {matrix[i, j]}, "
            f"but in an ultrametric the other entries make it {implied[i, j]}"
        )
    return tree_from_linkage(merges)


def linkage_from_tree(tree: Tree) -> Array:
    """The linkage matrix of one tree whose leaves, taken by number, are all equally far from the root."""
    if (roots := np.count_nonzero(tree.parent < 0)) != 1:
        raise ValueError(f"the tree has {roots} roots; a dendrogram has one")
    leaves, heights = leaves_of(tree).tolist(), _heights(tree)
    parent, cluster = tree.parent.tolist(), {leaf: point for point, leaf in enumerate(leaves)}
    sizes, merges = [1] * len(leaves), []
    upward = top_down(tree.parent)[:0:-1]
    for node in upward[heights[tree.parent[upward]].argsort(kind="stable")].tolist():
        if (above := parent[node]) in cluster:
            left, right = sorted((cluster[above], cluster[node]))
            sizes.append(sizes[left] + sizes[right])
            merges.append((left, right, 2 * heights[above], sizes[-1]))
            cluster[above] = len(sizes) - 1
        else:
            cluster[above] = cluster[node]
    return np.array(merges, np.float64).reshape(-1, 4)


def ultrametric_from_tree(tree: Tree) -> Array:
    """The (n, n) path lengths between the leaves of a tree such as `linkage_from_tree` takes."""
    return _cophenetic(linkage_from_tree(tree))


def leaves_of(tree: Tree) -> Array:
    """The nodes without children, ascending."""
    return np.flatnonzero(np.bincount(tree.parent + 1, minlength=len(tree) + 1)[1:] == 0)


def _cophenetic(merges: Array) -> Array:
    from scipy.cluster.hierarchy import cophenet
    from scipy.spatial.distance import squareform

    return squareform(cophenet(merges)) if len(merges) else np.zeros((1, 1))


def _heights(tree: Tree) -> Array:
    """How far each node is above its leaves, if that is one number."""
    parent, length, longest = tree.parent.tolist(), tree.length.tolist(), [0.0] * len(tree)
    for node in top_down(tree.parent)[:0:-1].tolist():
        longest[parent[node]] = max(longest[parent[node]], longest[node] + length[node])
    heights = np.array(longest)
    short = (tree.parent >= 0) & (heights + tree.length < heights[tree.parent] - _TOLERANCE * heights.max())
    for node in np.flatnonzero(short)[:1]:
        raise ValueError(
            f"node {parent[node]} has leaves at {heights[node] + length[node]} and at "
            f"{heights[parent[node]]} below it; in a dendrogram they are level"
        )
    return heights
