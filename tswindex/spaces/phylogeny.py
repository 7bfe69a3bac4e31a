"""Samples of taxa on a phylogenetic tree."""

import os
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from ..base.checks import as_float
from ..domains import ClosedVocabulary, Domain
from ..errors import ItemError
from ..measures import Array, Measures, offsets_of
from ..storage import Bundle, Parts
from ..transport.metrics.tree import TreeMetric
from ..trees.family import Family
from ..trees.given import GivenTree
from ..trees.tree import Tree
from .histograms import as_matrix, is_matrix, weighted_rows
from .space import Batch
from .weighted import WeightedSpace, is_labelled, labels_and_values, tally


class _Counts(NamedTuple):
    """A row of a data frame."""

    taxa: list[Any]
    values: list[Any]


class Phylogeny(WeightedSpace):
    """Samples under path length in a tree, given as Newick text, a path to some, or a `GivenTree` with names.

    An item is {taxon: count or proportion}, or a row with a count for each of `taxa`; a batch may be a 2-D
    array or a scipy sparse matrix of such rows, or a data frame with a column for each taxon. Counts are
    scaled to sum to 1. Both TSW and the Wasserstein distance of order 1 are then weighted UniFrac, not
    normalised: Σ_e length_e · |a(below e) − b(below e)|.

    >>> Phylogeny("((A:1,B:2):3,C:4);").wasserstein({"A": 1, "B": 1}, {"B": 1, "C": 3})
    6.25
    """

    name = "phylogeny"

    def __init__(self, newick: str | os.PathLike[str] | GivenTree) -> None:
        if not isinstance(newick, str | os.PathLike | GivenTree):
            raise TypeError(f"newick is a {type(newick).__name__}; give Newick text, a path or a GivenTree")
        self.tree = tree = newick if isinstance(newick, GivenTree) else GivenTree.from_newick(newick)
        if tree.names is None or len(np.unique(tree.nodes)) < len(tree.nodes):
            raise ValueError("the tree needs `names`, and a node of its own for each of them")
        self.taxa = tuple(tree.names)
        """The names of the tips, from left to right."""
        self._rows: dict[str, int] = {}
        for row, taxon in enumerate(self.taxa):
            if taxon and self._rows.setdefault(taxon, row) != row:
                raise ValueError(f"two tips of the tree are named {taxon!r}")
        self._metric = TreeMetric(Tree(tree.parent, tree.length), tree.nodes)
        self._bundle = Bundle({"parent": tree.parent, "length": tree.length, "nodes": tree.nodes})

    def __repr__(self) -> str:
        return f"Phylogeny({len(self.taxa)} taxa)"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.tree,)

    def split(self, items: Any) -> Any:
        if hasattr(items, "columns"):  # a data frame, whose columns name the taxa
            taxa = list(items.columns)
            return (_Counts(taxa, row.tolist()) for row in items.to_numpy())
        return as_matrix(items) if is_matrix(items) else super().split(items)

    def read(self, items: Any, domain: Domain, skip_empty: bool = False) -> Batch:
        entries = weighted_rows(items, len(self.taxa)) if is_matrix(items) else self._entries(items)
        measures, empty = tally(*entries)
        if empty and not skip_empty:
            raise ItemError(empty[0], "its counts are all zero")
        return Batch(measures, domain, empty)

    def _entries(self, items: Any) -> tuple[Array, Array, Array]:
        """The arguments of `tally` for a sequence of samples."""
        rows, counts = [np.empty(0, np.int32)], [np.empty(0)]
        for position, item in enumerate(items):
            try:
                if isinstance(item, _Counts):
                    found = self._named(*item)
                elif is_labelled(item):
                    found = self._named(*labels_and_values(item))
                elif isinstance(item, str) or not (np.iterable(item) or hasattr(item, "shape")):
                    raise ItemError(0, f"{item!r:.80} is not a sample; give {{taxon: count}}")
                else:
                    found = weighted_rows([item], len(self.taxa))[:2]
            except ItemError as error:
                raise ItemError(position, error.reason) from None
            rows.append(found[0])
            counts.append(found[1])
        return np.concatenate(rows), np.concatenate(counts), offsets_of([len(part) for part in rows[1:]])

    def _named(self, taxa: list[Any], values: list[Any]) -> tuple[Array, Array]:
        """The rows and counts of a sample. A taxon that is not in the tree may have a count of 0."""
        if not all(issubclass(kind, Real) for kind in set(map(type, values))):
            at = next(at for at, count in enumerate(values) if not isinstance(count, Real))
            raise ItemError(0, f"the count of {taxa[at]!r} is {values[at]!r:.80}; counts must be numbers")
        rows = np.array([self._rows.get(str(taxon), -1) for taxon in taxa], np.int32)
        try:
            counts = np.fromiter(values, np.float64, len(rows))
        except OverflowError:
            counts = np.array([as_float(count) for count in values])
        sound = (counts >= 0) & (counts < np.inf)
        for at in (~sound | ((rows < 0) & (counts > 0))).nonzero()[0][:1]:
            taxon = taxa[at]
            if sound[at]:
                raise ItemError(0, f"the taxon {taxon!r} is not a tip of the tree")
            raise ItemError(0, f"the count of {taxon!r} is {counts[at]}; counts must be finite and >= 0")
        return rows, counts

    def labels(self, points: Array, domain: Domain) -> list[Any]:
        return [self.taxa[row] for row in points.tolist()]

    def metric(self, domain: Domain) -> TreeMetric:
        return self._metric

    def default_trees(self, measures: Measures, domain: Domain) -> Family:
        return self.tree

    def load_domain(self, traits: Mapping[str, Any], parts: Parts) -> Domain:
        """Taxa have no coordinates."""
        return ClosedVocabulary(np.empty((len(self.taxa), 0)))

    def save(self) -> tuple[dict[str, Any], Parts]:
        return {"taxa": list(self.taxa)}, {"phylogeny": [self._bundle]}

    @classmethod
    def load(cls, settings: Mapping[str, Any], parts: Parts) -> Self:
        bundle = parts["phylogeny"][0]
        space = cls(GivenTree(bundle["parent"], bundle["length"], bundle["nodes"], settings["taxa"]))
        space._bundle = bundle
        return space
