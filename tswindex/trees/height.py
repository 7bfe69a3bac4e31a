"""Height trees: nested k-means clusters, with path lengths close to the distances between their points."""

from dataclasses import dataclass

import numpy as np

from ..measures import Array
from .clustering import Nodes, Rule
from .family import Forest, ForestFamily, Placement
from .routing import ClusterForest, grow_forest

_RULE = Rule(depth=12, clusters=16, share=2, least=2, sample=1024, steps=3)


@dataclass(frozen=True)
class HeightTrees(ForestFamily):
    """`slices` trees of k-means splits. The default for words, and for any points in many dimensions.

    A node's height h(v) is half the root mean square distance between two of its points, and its edge is
    h(parent) − h(v). A point's own edge is about h(v), so the path between two points is about as long as
    the typical distance in the smallest cluster that holds both.
    """

    slices: int = 4

    name = "height"
    forest = ClusterForest

    def grow(self, points: Array, weights: Array, rng: np.random.Generator) -> tuple[Forest, Placement]:
        return grow_forest(points, weights, rng, self.slices, _RULE, _heights)


def _heights(nodes: Nodes) -> dict[str, Array]:
    height = np.sqrt(nodes.variance / np.maximum(1 - nodes.purity, 1e-9) / 2)
    parent = np.maximum(nodes.parent, 0)
    for _ in range(_RULE.depth):
        height = np.minimum(height, height[parent])
    return {
        "length": height[parent] - height,
        "height": height,
        "variance": nodes.variance,
        "reach": np.full(len(height), np.inf),
    }
