"""Height trees: nested k-means clusters, with path lengths close to the distances between their points."""

from dataclasses import dataclass

import numpy as np

from ..measures import Array
from .clustering import Nodes, Rule
from .family import Forest, ForestFamily, Placement
from .routing import ClusterForest, grow_forest

_DEPTH = 24

_FEW_POINTS = 2048
"""Trees on more points than this end at clusters of about six, not two: that halves their size."""

_LEAST_DROP = 0.015
"""An edge that tells less than this share of its parent's height is given to the edges below it."""

_REACH = 0.75
"""A point enters a cluster if half its typical distance to the members is less than this far up the edge."""


@dataclass(frozen=True)
class HeightTrees(ForestFamily):
    """`slices` trees of k-means splits. The default for words, and for any points in many dimensions.

    A node's height h(v) is half the root mean square distance between two of its points, and its edge is
    h(parent) − h(v). A point's own edge is h(v), so the path between two points is the typical distance in
    the smallest cluster that holds both. A point far outside the root has its distance to it as its edge.
    """

    slices: int = 4

    name = "height"
    forest = ClusterForest

    def grow(self, points: Array, weights: Array, rng: np.random.Generator) -> tuple[Forest, Placement]:
        rule = Rule(
            _DEPTH, clusters=32, share=2 if len(points) <= _FEW_POINTS else 6, least=2, sample=1024, steps=5
        )
        return grow_forest(points, weights, rng, self.slices, rule, _heights)


def _heights(nodes: Nodes) -> dict[str, Array]:
    mixture = np.maximum(1 - nodes.purity, 1e-9)
    own, parent = np.sqrt(nodes.variance / mixture / 2), np.maximum(nodes.parent, 0)
    height = own
    for _ in range(_DEPTH):
        above = height[parent]
        height = np.where((above - own) * mixture > _LEAST_DROP * above, own, above)
    length = height[parent] - height
    reach = (2 * (height + _REACH * length)) ** 2 - nodes.variance
    return {
        "length": length,
        "height": height,
        "reach": np.where(length > 0, reach, np.inf),
        "slack": np.full(len(height), height[0]),
    }
