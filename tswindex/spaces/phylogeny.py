"""Samples of taxa on a phylogenetic tree."""

import warnings
from collections.abc import Mapping
from functools import partial
from itertools import chain
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from ..base.checks import as_float, check_choice
from ..base.frames import biom_samples, frame_numbers, is_biom_table, is_frame
from ..base.names import listed
from ..domains import ClosedVocabulary, Domain
from ..errors import ItemError
from ..measures import Array, Measures, offsets_of
from ..plans import GivenPoint
from ..storage import Bundle, Parts
from ..transport.metrics.tree import TreeMetric
from ..trees.family import Family
from ..trees.given import GivenTree
from ..trees.tree import Tree
from .histograms import as_matrix, is_matrix, weighted_rows
from .space import Batch, numbered
from .weighted import WeightedSpace, is_labelled, labels_and_values, tally

_TAXA_LISTED = 100


class _Counts(NamedTuple):
    """A row of a data frame."""

    taxa: list[Any]
    values: list[Any]


class Phylogeny(WeightedSpace):
    """Samples under path length in a tree, given as `GivenTree.from_newick` takes it, or as one with names.

    An item is {taxon: count or proportion}, or a row with a count for each of `taxa`; a batch may be a 2-D
    array or a scipy sparse matrix of such rows, a data frame with a column for each taxon, or a
    `biom.Table`. Counts are scaled to sum to 1. Both TSW and the Wasserstein distance of order 1 are then
    weighted UniFrac, not normalised: Σ_e length_e · |a(below e) − b(below e)|.

    With `unknown_taxa="drop"`, taxa that are not tips of the tree are left out, and listed in a warning.

    >>> Phylogeny("((A:1,B:2):3,C:4);").wasserstein({"A": 1, "B": 1}, {"B": 1, "C": 3})
    6.25
    """

    name = "phylogeny"

    def __init__(self, newick: Any, *, negative_lengths: str = "raise", unknown_taxa: str = "raise") -> None:
        check_choice("unknown_taxa", unknown_taxa, ("raise", "drop"))
        self.unknown_taxa = unknown_taxa
        is_built = isinstance(newick, GivenTree)
        self.tree = tree = (
            newick if is_built else GivenTree.from_newick(newick, negative_lengths=negative_lengths)
        )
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
        return partial(type(self), unknown_taxa=self.unknown_taxa), (self.tree,)

    def split(self, items: Any) -> Any:
        if is_biom_table(items):
            return biom_samples(items)
        if is_frame(items):  # its columns name the taxa
            counts = frame_numbers(items)
            return (_Counts(list(counts.names), row.tolist()) for row in counts.values)
        return as_matrix(items) if is_matrix(items) else super().split(items)

    def read(self, items: Any, domain: Domain, skip_empty: bool = False) -> Batch:
        dropped: list[list[str]] = []
        entries = weighted_rows(items, len(self.taxa)) if is_matrix(items) else self._entries(items, dropped)
        measures, empty = tally(*entries)
        if empty and not skip_empty:
            lost = dropped and dropped[empty[0]]
            raise ItemError(
                empty[0], "none of its taxa is in the tree" if lost else "its counts are all zero"
            )
        if unknown := list(dict.fromkeys(chain.from_iterable(dropped))):
            message = f"Left out the taxa that are not in the tree: {listed(unknown, _TAXA_LISTED, 80)}"
            warnings.warn(message, stacklevel=2)
        skipped = set(empty)
        dropped = [own for position, own in enumerate(dropped) if position not in skipped]
        return Batch(measures, domain, empty, dropped if unknown else None)

    def _entries(self, items: Any, dropped: list[list[str]]) -> tuple[Array, Array, Array]:
        """The arguments of `tally` for a sequence of samples. The unknown taxa of each go to `dropped`."""
        rows, counts = [np.empty(0, np.int32)], [np.empty(0)]
        for position, item in enumerate(items):
            dropped.append([])
            try:
                if isinstance(item, _Counts):
                    found = self._named(*item, dropped[-1])
                elif is_labelled(item):
                    found = self._named(*labels_and_values(item), dropped[-1])
                elif is_frame(item) and len(item) == 1:
                    row = next(self.split(item))
                    found = self._named(row.taxa, row.values, dropped[-1])
                elif isinstance(item, str) or not (np.iterable(item) or hasattr(item, "shape")):
                    raise ItemError(0, f"{item!r:.80} is not a sample; give {{taxon: count}}")
                else:
                    found = weighted_rows([item], len(self.taxa))[:2]
            except ItemError as error:
                raise ItemError(position, error.reason) from None
            rows.append(found[0])
            counts.append(found[1])
        return np.concatenate(rows), np.concatenate(counts), offsets_of([len(part) for part in rows[1:]])

    def _named(self, taxa: list[Any], values: list[Any], dropped: list[str]) -> tuple[Array, Array]:
        """The rows and counts of a sample. A taxon that is not in the tree may have a count of 0."""
        if not all(issubclass(kind, Real) for kind in set(map(type, values))):
            at = next(at for at, count in enumerate(values) if not isinstance(count, Real))
            raise ItemError(0, f"the count of {taxa[at]!r} is {values[at]!r:.80}; counts must be numbers")
        rows = np.array([self._rows.get(str(taxon), -1) for taxon in taxa], np.int32)
        try:
            counts = np.fromiter(values, np.float64, len(rows))
        except OverflowError:
            counts = np.array([as_float(count) for count in values])
        for at in (~((counts >= 0) & (counts < np.inf))).nonzero()[0][:1]:
            raise ItemError(0, f"the count of {taxa[at]!r} is {counts[at]}; counts must be finite and >= 0")
        dropped += [str(taxa[at]) for at in ((rows < 0) & (counts > 0)).nonzero()[0]]
        if dropped and self.unknown_taxa == "raise":
            advice = "to leave such taxa out, make the index with --unknown-taxa drop (unknown_taxa='drop')"
            raise ItemError(0, f"the taxon {dropped[0]!r} is not a tip of the tree; {advice}")
        return rows, counts

    def labels(self, points: Array, domain: Domain) -> list[Any]:
        return [self.taxa[row] for row in points.tolist()]

    def given_points(self, item: Any, measure: Measures, domain: Domain) -> list[GivenPoint]:
        if is_frame(item):
            taxa, counts = next(self.split(item))
        elif is_labelled(item):
            taxa, counts = labels_and_values(item)
        else:
            return super().given_points(item, measure, domain)
        return numbered(map(str, taxa), counts)

    def arguments(self) -> dict[str, Any]:
        return {"newick": self.tree, "unknown_taxa": self.unknown_taxa}

    def metric(self, domain: Domain) -> TreeMetric:
        return self._metric

    def default_trees(self, measures: Measures, domain: Domain) -> Family:
        return self.tree

    def load_domain(self, traits: Mapping[str, Any], parts: Parts) -> Domain:
        """Taxa have no coordinates."""
        return ClosedVocabulary(np.empty((len(self.taxa), 0)))

    def save(self) -> tuple[dict[str, Any], Parts]:
        return {"taxa": list(self.taxa), "unknown_taxa": self.unknown_taxa}, {"phylogeny": [self._bundle]}

    @classmethod
    def load(cls, settings: Mapping[str, Any], parts: Parts) -> Self:
        bundle = parts["phylogeny"][0]
        tree = GivenTree(bundle["parent"], bundle["length"], bundle["nodes"], settings["taxa"])
        space = cls(tree, unknown_taxa=settings.get("unknown_taxa", "raise"))
        space._bundle = bundle
        return space
