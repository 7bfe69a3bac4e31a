"""The spaces, tree families and back ends by name. Each is imported when it is asked for."""

from importlib import import_module
from typing import Any

SPACES = {
    "documents": "spaces.documents.space.Documents",
    "histograms": "spaces.histograms.Histograms",
    "clouds": "spaces.clouds.PointClouds",
    "diagrams": "spaces.diagrams.space.Diagrams",
    "phylogeny": "spaces.phylogeny.Phylogeny",
}

FAMILIES = {
    "height": "trees.height.HeightTrees",
    "farthest-point": "trees.farthest.FarthestPointTrees",
    "chains": "trees.chains.Chains",
    "partition": "trees.partition.PartitionTrees",
    "single-linkage": "trees.linkage.SingleLinkage",
    "given": "trees.given.GivenTree",
}

NAMED_TREES = [name for name in FAMILIES if name != "given"]
"""The families that need no arguments, so that a name is enough to ask for one."""

SEARCHERS = {
    "inverted": "backends.inverted.InvertedSearcher",
    "dense": "backends.dense.DenseSearcher",
    "faiss-flat": "backends.flat.FlatSearcher",
    "faiss-ivf": "backends.faiss.IvfSearcher",
    "faiss-hnsw": "backends.faiss.HnswSearcher",
}

BACKENDS = ("auto", *SEARCHERS)


def resolve(path: str) -> Any:
    """The object at a dotted path within this package."""
    module, _, name = path.rpartition(".")
    return getattr(import_module(f"{__package__}.{module}"), name)
