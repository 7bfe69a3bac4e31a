"""The embedding of measures on a vocabulary: each word is placed in the trees once."""

from collections.abc import Iterable
from typing import Self

import numpy as np

from ..base.rows import Fields, Rows, SparseRows
from ..measures import Array, Measures
from ..storage import AppendOnlyArray, Bundle, Parts
from ..trees.family import Family, Forest, ForestFamily, Placement
from . import forest_distances
from .embedding import Embedding
from .forest import PlacedForest, scratch


class VocabularyEmbedding(Embedding):
    """A column for each node of the forest, then one for each word: its leaf edges in all the trees."""

    def __init__(
        self,
        forest: Forest,
        bundle: Bundle,
        attachments: AppendOnlyArray,
        leaves: AppendOnlyArray,
        extra: Placement | None = None,
    ) -> None:
        self.forest, self._bundle, self._attachments, self._leaves = forest, bundle, attachments, leaves
        known = attachments.array, leaves.array
        extra = extra or Placement(known[0][:0], known[1][:0])
        self.placed = PlacedForest(forest.tree.parent, forest.tree.length, *known, *extra)

    @classmethod
    def grow(cls, family: Family, vectors: Array, measures: Measures, rng: np.random.Generator) -> Self:
        """Grow trees on `vectors`, each weighted by the square root of its mass in `measures`."""
        masses = np.bincount(measures.points, measures.weights, len(vectors))
        forest, (attachments, leaves) = _checked(family).grow(vectors, np.sqrt(masses), rng)
        return cls(
            forest, Bundle(forest.arrays()), AppendOnlyArray.of(attachments), AppendOnlyArray.of(leaves)
        )

    @classmethod
    def load(cls, family: Family, size: int, parts: Parts) -> Self:
        """The embedding of `size` words that gave these `parts`."""
        (bundle,) = parts["forest"]
        attachments, leaves = AppendOnlyArray(parts["homes"]), AppendOnlyArray(parts["leaves"])
        forest = _checked(family).forest(bundle)
        if not Placement(attachments.array, leaves.array).fits(forest, size):
            raise ValueError("the placement of the words does not fit the trees")
        return cls(forest, bundle, attachments, leaves)

    def parts(self) -> Parts:
        return {
            "forest": [self._bundle],
            "homes": self._attachments.bundles(),
            "leaves": self._leaves.bundles(),
        }

    def rows(self, measures: Measures) -> SparseRows:
        return self.placed.rows(measures)

    def distances(self, rows: Rows, stored: Measures, queries: Array, items: Array) -> Array:
        return forest_distances.distances(*self.fields(rows, stored), queries, items)

    def fields(self, rows: Rows, stored: Measures) -> tuple[Fields, Fields, Fields, Fields]:
        """The first arguments of `forest_distances.distances`."""
        own = rows.sparse()
        ours, theirs = (own.offsets, own.columns, own.values), (stored.offsets, stored.points, stored.weights)
        return self.placed[:], scratch(own.width)[:], ours, theirs

    def covering(self, extra: Array | None) -> Embedding:
        if extra is None:
            return self
        return type(self)(
            self.forest, self._bundle, self._attachments, self._leaves, self.forest.place(extra)
        )

    def kept(self) -> Embedding:
        if not len(self.placed.extra_leaves):
            return self
        attachments = self._attachments.append(self.placed.extra_attachments)
        return type(self)(
            self.forest, self._bundle, attachments, self._leaves.append(self.placed.extra_leaves)
        )

    def pruned(self, rows: Array) -> Embedding:
        attachments = AppendOnlyArray.of(self.placed.attachments[rows])
        return type(self)(
            self.forest, self._bundle, attachments, AppendOnlyArray.of(self.placed.leaves[rows])
        )

    def restricted(self, stored: Iterable[Measures], vectors: Array | None) -> Embedding:
        assert vectors is not None
        placement, tree = Placement(self.placed.attachments, self.placed.leaves), self.forest.tree
        masses = sum(np.bincount(part.points, part.weights, len(vectors)) for part in stored)
        nodes = tree.above(np.bincount(placement.attachments.ravel(), minlength=len(tree)) > 0)
        forest, numbers = self.forest.restricted(nodes, vectors, np.sqrt(masses), placement)
        attachments = AppendOnlyArray.of(numbers[placement.attachments])
        return type(self)(forest, Bundle(forest.arrays()), attachments, self._leaves)


def _checked(family: Family) -> ForestFamily:
    if not isinstance(family, ForestFamily):
        raise ValueError(
            f"trees={family.name!r} does not suit this space; its trees must give each point a node"
        )
    return family
