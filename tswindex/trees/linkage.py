"""Single linkage as Carlsson and Mémoli (2010) define it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ..base.lazy import lazy
from ..measures import Array
from .boruvka import link_by_boxes
from .family import Forest, ForestFamily, Placement
from .geometry import checked_points
from .products import ProductBounds, link_by_products
from .tree import Tree

FEW_AXES = 8
"""Up to this dimension a k-d tree finds neighbours; beyond it the time is quadratic in the points."""

MAX_POINTS_IN_FEW_AXES = 1_000_000
MAX_POINTS = 100_000
MAX_COORDINATE = 1e150
"""Squares of larger numbers could overflow."""


class LinkageForest(Forest):
    """One dendrogram, whose leaf i is `points[i]`."""

    count = 1

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.tree = Tree(arrays["parent"], arrays["length"])
        self.points = np.array(arrays["points"], np.float64, order="C")
        if self.points.ndim != 2 or not 0 < len(self.points) <= len(self.tree):
            raise ValueError(
                f"a dendrogram of {len(self.tree)} nodes has points of shape {self.points.shape}"
            )
        _check_size(self.points)

    def arrays(self) -> dict[str, Array]:
        return {"parent": self.tree.parent, "length": self.tree.length, "points": self.points}

    @lazy
    def _nearest(self) -> Callable[[Array], Array]:
        if self.points.shape[1] > FEW_AXES:
            return ProductBounds(self.points).nearest
        from scipy.spatial import KDTree

        boxes = KDTree(self.points)
        return lambda points: boxes.query(points)[1]

    def place(self, points: Array) -> Placement:
        """Hang each point from the nearest one that the tree was grown on, by the distance between them."""
        points = checked_points(points, self.points.shape[1])
        _check_size(points)
        attachments = self._nearest(points)
        return Placement(
            attachments.astype(np.int32)[:, None], np.linalg.norm(points - self.points[attachments], axis=1)
        )

    def restricted(
        self, nodes: Array, points: Array, weights: Array, placement: Placement
    ) -> tuple[Forest, Array]:
        """Each leaf takes the nearest of the points that hang from it, which is its own if that remains."""
        nearest_first = placement.leaves.argsort(kind="stable")
        leaves, firsts = np.unique(placement.attachments[nearest_first, 0], return_index=True)
        tree, numbers = self.tree.induced(np.append(leaves, np.setdiff1d(nodes, leaves)))
        kept = points[nearest_first[firsts]]
        return LinkageForest({"parent": tree.parent, "length": tree.length, "points": kept}), numbers


@dataclass(frozen=True)
class SingleLinkage(ForestFamily):
    """The one tree whose path length is the maximal subdominant ultrametric of the Euclidean distance d,

        u(x, y) = min over chains x = x₀, x₁, …, x_k = y of max_i d(x_i, x_{i+1}).

    Clusters at equal distance merge at once, so neither the seed nor the sequence of the points matters. On
    the points that it was grown on, u ≤ d, so TW ≤ W₁; and it is stable: max |u − u′| ≤ max |d − d′|
    (Carlsson and Mémoli, 2010).

    Memory is linear in the points. The limit is 1,000,000 of them in up to 8 dimensions, and 100,000 in more.
    """

    name = "single-linkage"
    forest = LinkageForest

    def grow_unplaced(self, points: Array, weights: Array, rng: np.random.Generator) -> Forest:
        return self.grow(points, weights, rng)[0]

    def grow(self, points: Array, weights: Array, rng: np.random.Generator) -> tuple[Forest, Placement]:
        size, axes = points.shape
        link, limit = (
            (link_by_boxes, MAX_POINTS_IN_FEW_AXES) if axes <= FEW_AXES else (link_by_products, MAX_POINTS)
        )
        if size > limit:
            raise ValueError(
                f"single linkage takes at most {limit:,} points in {axes} dimensions, not {size:,}; "
                "fit on a smaller sample or choose other trees"
            )
        _check_size(points)
        distinct, attachments = np.unique(np.asarray(points, np.float64), axis=0, return_inverse=True)
        squared = link(np.ascontiguousarray(distinct))
        tree = squared._replace(gaps=np.sqrt(squared.gaps)).tree()
        forest = LinkageForest({"parent": tree.parent, "length": tree.length, "points": distinct})
        return forest, Placement(attachments.astype(np.int32).reshape(size, 1), np.zeros(size))


def _check_size(points: Array) -> None:
    if not (largest := float(np.abs(points).max(initial=0))) <= MAX_COORDINATE:
        raise ValueError(f"a coordinate has size {largest}; single linkage takes at most {MAX_COORDINATE}")
