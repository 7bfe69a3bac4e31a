"""Nearest distributions under tree-sliced and exact Wasserstein distance.

Each name is imported on first use, so importing the package loads neither numpy nor numba.
"""

from typing import TYPE_CHECKING, Any

from . import registry

if TYPE_CHECKING:  # type checkers follow only written imports
    from .base.progress import show_progress as show_progress
    from .comparison.report import Report as Report
    from .errors import ConflictError as ConflictError
    from .errors import InfinitePointsWarning as InfinitePointsWarning
    from .errors import ItemError as ItemError
    from .errors import MissingVectorsWarning as MissingVectorsWarning
    from .errors import StorageError as StorageError
    from .hits import Hit as Hit
    from .hits import Hits as Hits
    from .hits import Match as Match
    from .index import Index as Index
    from .kernel import fisher_ratios as fisher_ratios
    from .kernel import kernel_matrix as kernel_matrix
    from .kernel import quantile_t as quantile_t
    from .measures import Measure as Measure
    from .pairs import Pairs as Pairs
    from .plans import Plan as Plan
    from .spaces.clouds import PointClouds as PointClouds
    from .spaces.diagrams.space import Diagrams as Diagrams
    from .spaces.documents.space import Documents as Documents
    from .spaces.documents.weights import idf as idf
    from .spaces.histograms import Histograms as Histograms
    from .spaces.phylogeny import Phylogeny as Phylogeny
    from .spaces.registration import register_space as register_space
    from .trees.chains import Chains as Chains
    from .trees.farthest import FarthestPointTrees as FarthestPointTrees
    from .trees.given import GivenTree as GivenTree
    from .trees.height import HeightTrees as HeightTrees
    from .trees.linkage import SingleLinkage as SingleLinkage
    from .trees.partition import PartitionTrees as PartitionTrees
    from .trees.tree import Tree as Tree

_PATHS = [
    *registry.SPACES.values(),
    *registry.FAMILIES.values(),
    "errors.ConflictError",
    "errors.InfinitePointsWarning",
    "errors.ItemError",
    "errors.MissingVectorsWarning",
    "errors.StorageError",
    "hits.Hit",
    "hits.Hits",
    "hits.Match",
    "index.Index",
    "kernel.fisher_ratios",
    "kernel.kernel_matrix",
    "kernel.quantile_t",
    "measures.Measure",
    "pairs.Pairs",
    "plans.Plan",
    "base.progress.show_progress",
    "comparison.report.Report",
    "spaces.documents.weights.idf",
    "spaces.registration.register_space",
    "trees.tree.Tree",
]
_PUBLIC = {path.rpartition(".")[2]: path for path in _PATHS}

__all__ = sorted(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name in _PUBLIC:
        return globals().setdefault(name, registry.resolve(_PUBLIC[name]))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
