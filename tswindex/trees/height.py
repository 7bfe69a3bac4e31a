"""Height trees: nested k-means clusters, with path lengths close to the distances between their points."""

from dataclasses import dataclass

import numpy as np

from ..measures import Array
from .clustering import ClusterNodes, SplitRule
from .family import Forest, ForestFamily
from .routing import ClusterForest, grow_forest

_DEPTH = 24

_FEW_POINTS = 2048
"""Trees on more words than this end at clusters of about six, not two: that halves their size."""

_LEAST_DROP = 0.015
"""An edge that tells less than this share of its parent's height is given to the edges below it."""

_REACH = 0.75
"""A point enters a cluster if half its typical distance to the members is less than this far up the edge."""


@dataclass(frozen=True)
class HeightTrees(ForestFamily):
    """`slices` trees of k-means splits. The default for words, and for any points in many dimensions.

    The construction is this package's own. Over pairs of distinct points x, y of a node v, drawn by weight,

        h(v) = ½ √(mean ‖x − y‖²),        edge(v) = h(parent) − h(v) ≥ 0.

    A point's own edge is h(v), so the path between two points is the typical distance in the smallest cluster
    that holds both. A point far outside the root has its distance to it as its edge.
    """

    slices: int = 4

    name = "height"
    forest = ClusterForest

    def __post_init__(self) -> None:
        self._check_count("slices")

    def grow_unplaced(self, points: Array, weights: Array, rng: np.random.Generator) -> Forest:
        size = 2 if len(points) <= _FEW_POINTS else 6
        rule = SplitRule(_DEPTH, clusters=32, cluster_size=size, least_size=2, sample_size=1024, steps=5)
        return grow_forest(points, weights, rng, self.slices, rule, _heights)

    def grow_for_clouds(self, points: Array, weights: Array, rng: np.random.Generator) -> Forest:
        """Their points seldom repeat, so only fine clusters match them. Narrow nodes place them sooner."""
        rule = SplitRule(_DEPTH, clusters=12, cluster_size=2, least_size=2, sample_size=1024, steps=5)
        return grow_forest(points, weights, rng, self.slices, rule, _heights)


def slices_for(points: float) -> int:
    """For items of so many `points`. A long one averages out the errors of a tree; a short one needs more."""
    return max(round(14 / points**0.5), 1)


def _heights(nodes: ClusterNodes) -> dict[str, Array]:
    """Mean ‖x − y‖² is 2 · variance over all pairs, of which a share of 1 − purity are distinct."""
    distinct = np.maximum(1 - nodes.purity, 1e-9)
    own, parent = np.sqrt(nodes.variance / distinct / 2), np.maximum(nodes.parent, 0)
    height = own
    for _ in range(_DEPTH):
        above = height[parent]
        height = np.where((above - own) * distinct > _LEAST_DROP * above, own, above)
    length = height[parent] - height
    reach = (2 * (height + _REACH * length)) ** 2 - nodes.variance
    return {
        "length": length,
        "height": height,
        "reach": np.where(length > 0, reach, np.inf),
        "slack": np.full(len(height), height[0]),
    }
