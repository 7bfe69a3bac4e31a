"""Nearest distributions under tree-sliced and exact Wasserstein distance.

Each name is imported on first use, so importing the package loads neither numpy nor numba.
"""

from typing import TYPE_CHECKING, Any

from . import registry

if TYPE_CHECKING:
    from .comparison.report import Report
    from .errors import ConflictError, ItemError, StorageError
    from .hits import Hits
    from .index import Index
    from .kernel import fisher_ratios, kernel_matrix, quantile_t
    from .measures import Measure
    from .spaces.clouds import PointClouds
    from .spaces.diagrams.space import Diagrams
    from .spaces.documents.space import Documents, idf
    from .spaces.histograms import Histograms
    from .spaces.phylogeny import Phylogeny
    from .trees.chains import Chains
    from .trees.farthest import FarthestPointTrees
    from .trees.given import GivenTree
    from .trees.height import HeightTrees
    from .trees.linkage import SingleLinkage
    from .trees.partition import PartitionTrees
    from .trees.tree import Tree

__all__ = [
    "Chains",
    "ConflictError",
    "Diagrams",
    "Documents",
    "FarthestPointTrees",
    "GivenTree",
    "HeightTrees",
    "Histograms",
    "Hits",
    "Index",
    "ItemError",
    "Measure",
    "PartitionTrees",
    "Phylogeny",
    "PointClouds",
    "Report",
    "SingleLinkage",
    "StorageError",
    "Tree",
    "fisher_ratios",
    "idf",
    "kernel_matrix",
    "quantile_t",
]

_PATHS = [
    *registry.SPACES.values(),
    *registry.FAMILIES.values(),
    "errors.ConflictError",
    "errors.ItemError",
    "errors.StorageError",
    "hits.Hits",
    "index.Index",
    "kernel.fisher_ratios",
    "kernel.kernel_matrix",
    "kernel.quantile_t",
    "measures.Measure",
    "comparison.report.Report",
    "spaces.documents.space.idf",
    "trees.tree.Tree",
]


def __getattr__(name: str) -> Any:
    for path in _PATHS:
        if path.endswith(f".{name}"):
            return globals().setdefault(name, registry.resolve(path))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
