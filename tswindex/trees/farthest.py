"""The clustering-based trees of Le et al. (2019), built by their Algorithm 2."""

from dataclasses import dataclass

import numpy as np

from ..measures import Array
from .clustering import MAX_FITTED, ClusterNodes, SplitRule
from .family import Forest, ForestFamily
from .routing import ClusterForest, grow_forest


@dataclass(frozen=True)
class FarthestPointTrees(ForestFamily):
    """`slices` trees of `depth` levels (H), each node split into `clusters` (κ) by farthest-point clustering.

    The first centre is a random point, each further one is the point farthest from those before, and every
    point joins its nearest centre (Gonzalez, 1985). With c(v) the centroid of a node's points,

        edge(v) = ‖c(v) − c(parent)‖,        and a point x has an edge of its own, of ‖x − c(v)‖.

    The defaults are those of Le et al. (2019), which suit kernels; `HeightTrees` finds more true neighbours.
    """

    slices: int = 10
    depth: int = 6
    clusters: int = 4

    name = "farthest-point"
    forest = ClusterForest

    def __post_init__(self) -> None:
        self._check_count("slices")
        self._check_count("depth")
        self._check_count("clusters", least=2)

    def grow_unplaced(self, points: Array, weights: Array, rng: np.random.Generator) -> Forest:
        rule = SplitRule(
            self.depth, self.clusters, cluster_size=1, least_size=1, sample_size=MAX_FITTED, steps=0
        )
        return grow_forest(points, (weights > 0).astype(np.float64), rng, self.slices, rule, _distances)


def _distances(nodes: ClusterNodes) -> dict[str, Array]:
    return {
        "length": nodes.scales * np.linalg.norm(nodes.codes, axis=1),
        "keys": nodes.keys,
        "key_scales": nodes.key_scales,
        "height": nodes.scales,  # centres are rounded, so no point is exactly on one
        "slack": np.zeros(len(nodes.parent)),
        "reach": np.full(len(nodes.parent), np.inf),
    }
