"""The embedding of measures on a vocabulary: each word is placed in the trees once."""

from collections.abc import Iterable
from typing import Self

import numpy as np

from ..base.rows import Rows, SparseRows
from ..base.topk import Top
from ..measures import Array, Measures
from ..storage import AppendOnlyArray, Bundle, Parts
from ..trees.family import Family, Forest, ForestFamily, Placement
from . import forest as kernels
from .embedding import Embedding


class VocabularyEmbedding(Embedding):
    """A column for each node of the forest, then one for each word: its leaf edges in all the trees."""

    has_cells = False

    def __init__(
        self,
        forest: Forest,
        bundle: Bundle,
        attachments: AppendOnlyArray,
        leaves: AppendOnlyArray,
        extra: Placement | None = None,
    ) -> None:
        self._forest, self._bundle = forest, bundle
        self._attachments, self._leaves, self._extra = attachments, leaves, extra
        known = attachments.array, leaves.array
        self._seats = forest.tree.parent, forest.tree.length, *known, *(extra or known)
        self._width = len(forest.tree) + len(known[1]) + (len(extra.leaves) if extra else 0)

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
        (bundle,), attachments, leaves = (
            parts["forest"],
            AppendOnlyArray(parts["homes"]),
            AppendOnlyArray(parts["leaves"]),
        )
        forest = _checked(family).forest(bundle)
        if not Placement(attachments.array, leaves.array).fits(forest, size):
            raise ValueError("the places of the words do not fit the trees")
        return cls(forest, bundle, attachments, leaves)

    def parts(self) -> Parts:
        return {
            "forest": [self._bundle],
            "homes": self._attachments.bundles(),
            "leaves": self._leaves.bundles(),
        }

    def rows(self, measures: Measures) -> SparseRows:
        scratch = kernels.scratch(self._width)
        offsets, columns, values = kernels.embed(
            self._seats, scratch, measures.points, measures.weights, measures.offsets
        )
        return SparseRows(offsets, columns, values, self._width)

    def recheck(self, rows: Rows, stored: Measures, start: int, top: Top, *found: Array) -> None:
        own = rows.sparse()
        kernels.recheck(
            self._seats,
            kernels.scratch(self._width),
            (own.offsets, own.columns, own.values),
            (stored.points, stored.weights, stored.offsets),
            start,
            top,
            found,
        )

    def covering(self, extra: Array | None) -> Embedding:
        if extra is None:
            return self
        return type(self)(
            self._forest, self._bundle, self._attachments, self._leaves, self._forest.place(extra)
        )

    def kept(self) -> Embedding:
        if self._extra is None:
            return self
        attachments, leaves = (
            self._attachments.append(self._extra.attachments),
            self._leaves.append(self._extra.leaves),
        )
        return type(self)(self._forest, self._bundle, attachments, leaves)

    def pruned(self, rows: Array) -> Embedding:
        attachments, leaves = (
            AppendOnlyArray.of(self._attachments.array[rows]),
            AppendOnlyArray.of(self._leaves.array[rows]),
        )
        return type(self)(self._forest, self._bundle, attachments, leaves)

    def restricted(self, stored: Iterable[Measures], vectors: Array | None) -> Embedding:
        assert vectors is not None
        placement, tree = Placement(self._attachments.array, self._leaves.array), self._forest.tree
        masses = sum(np.bincount(part.points, part.weights, len(vectors)) for part in stored)
        nodes = tree.above(np.bincount(placement.attachments.ravel(), minlength=len(tree)) > 0)
        forest, numbers = self._forest.restricted(nodes, vectors, np.sqrt(masses), placement)
        return type(self)(
            forest, Bundle(forest.arrays()), AppendOnlyArray.of(numbers[placement.attachments]), self._leaves
        )


def _checked(family: Family) -> ForestFamily:
    if not isinstance(family, ForestFamily):
        raise ValueError(f"trees={family.name!r} does not suit this space; its trees must seat each point")
    return family
