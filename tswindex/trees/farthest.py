"""The clustering-based trees of Le et al. (2019), built by their Algorithm 2."""

from dataclasses import dataclass

import numpy as np

from ..measures import Array
from .clustering import MAX_FITTED, Nodes, Rule
from .family import Forest, ForestFamily, Placement
from .routing import ClusterForest, grow_forest


@dataclass(frozen=True)
class FarthestPointTrees(ForestFamily):
    """`slices` trees of `depth` levels (H), each node split into `clusters` (κ) by farthest-point clustering.

    The first centre is a random point, each further one is the point farthest from those before, and every
    point joins its nearest centre. Nodes are the clusters' centroids, and every edge, a point's own too, is
    as long as the distance between its ends. The defaults are the paper's, which suit kernels; `HeightTrees`
    finds more true neighbours.
    """

    slices: int = 10
    depth: int = 6
    clusters: int = 4

    name = "farthest-point"
    forest = ClusterForest

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.clusters < 2:
            raise ValueError(f"clusters is {self.clusters}; a node must split into at least 2")

    def grow(self, points: Array, weights: Array, rng: np.random.Generator) -> tuple[Forest, Placement]:
        rule = Rule(self.depth, self.clusters, share=1, least=1, sample=MAX_FITTED, steps=0)
        return grow_forest(points, (weights > 0).astype(np.float64), rng, self.slices, rule, _distances)


def _distances(nodes: Nodes) -> dict[str, Array]:
    return {
        "length": nodes.scales[0] * np.linalg.norm(nodes.codes[0], axis=1),
        "keys": nodes.codes[1],
        "key_scales": nodes.scales[1],
        "height": nodes.scales[0],  # centres are rounded, so no point is exactly on one
        "slack": np.zeros(len(nodes.parent)),
        "reach": np.full(len(nodes.parent), np.inf),
    }
