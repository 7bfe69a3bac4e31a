"""What spaces share whose items put weights on the rows of a vocabulary."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..base.jit import jit
from ..base.l1 import two_sum
from ..base.sorting import sort
from ..embedding.embedding import Embedding
from ..embedding.vocabulary import VocabularyEmbedding
from ..measures import Array, Measures
from ..storage import Parts
from ..trees.family import Family
from ..trees.height import HeightTrees
from .space import Space, Support


class WeightedSpace(Space):
    """The points of a measure are int32 rows of a vocabulary, in ascending order."""

    @abstractmethod
    def size(self, support: Support) -> int:
        """How many rows are stored."""

    @abstractmethod
    def vectors(self, support: Support) -> Array:
        """The stored rows, as the points that trees are grown on."""

    def item(self, measure: Measures, support: Support) -> Any:
        """The weight of each point, by its label."""
        return dict(zip(self.labels(measure.points, support), measure.weights.tolist(), strict=True))

    def default_trees(self, measures: Measures, support: Support) -> Family:
        """A long item averages out the errors of one tree; a short one needs more trees to do so."""
        length = len(measures.weights) / len(measures)
        return HeightTrees(slices=min(max(round(14 / length**0.5), 1), 6))

    def grow(
        self, family: Family, measures: Measures, support: Support, rng: np.random.Generator
    ) -> Embedding:
        return VocabularyEmbedding.grow(family, self.vectors(support), measures, rng)

    def load_embedding(self, family: Family, support: Support, parts: Parts) -> Embedding:
        return VocabularyEmbedding.load(family, self.size(support), parts)

    def check(self, measures: Measures, support: Support) -> None:
        rows, size = measures.points, self.size(support)
        if rows.dtype != np.int32 or rows.ndim != 1 or not _ascending(rows, measures.offsets, size):
            raise ValueError(f"the points of an item are not ascending rows of a vocabulary of {size:,}")


def is_labelled(item: Any) -> bool:
    """Whether an item gives weights by name: a mapping, or a pandas Series."""
    if hasattr(item, "dtype"):  # a sparse matrix of keys is also a mapping
        return hasattr(item, "to_dict")
    return isinstance(item, Mapping)


def labels_and_values(item: Any) -> tuple[list[Any], list[Any]]:
    """The labels of a Series may repeat, so they are not gathered in a dict."""
    return list(item.keys()), list(item.values()) if isinstance(item, Mapping) else item.tolist()


def tally(rows: Array, masses: Array, offsets: Array) -> tuple[Measures, list[int]]:
    """Measures from int32 `rows` in any order and with repeats, and the positions of the items with no mass.

    `masses` are float64, finite and >= 0, or empty for 1 each. A negative row is left out. Weights are scaled
    to sum to 1, unless they already do to within rounding, so that a stored item reads back unchanged.
    """
    points, weights, bounds, empty = _tally(rows, masses, offsets)
    if not empty:
        return Measures(points, weights, bounds), []
    return Measures(points, weights, np.unique(bounds)), np.flatnonzero(np.diff(bounds) == 0).tolist()


@jit
def _tally(rows: Array, masses: Array, offsets: Array) -> tuple[Array, Array, Array, bool]:
    points, weights = np.empty(len(rows), np.int32), np.empty(len(rows))
    keys, bounds = np.empty(len(rows), np.int64), np.zeros(len(offsets), np.int64)
    size, empty = 0, False
    for item in range(len(offsets) - 1):
        first, count, scale, total, rest = offsets[item], 0, 1.0, 0.0, 0.0
        for entry in range(first, offsets[item + 1]):
            mass = masses[entry] if len(masses) else 1.0
            if rows[entry] >= 0 and mass > 0:
                keys[count], count = (np.int64(rows[entry]) << 32) + entry - first, count + 1
                scale = 2.0**-64 if mass > 1e280 else scale  # so that the total cannot overflow
        sort(keys[:count], None)
        end, lost = size, 0.0
        for key in keys[:count]:
            if end == size or points[end - 1] != key >> 32:
                points[end], weights[end], end, lost = key >> 32, 0.0, end + 1, 0.0
            mass = masses[first + (key & 0xFFFFFFFF)] * scale if len(masses) else 1.0
            weights[end - 1], lost = two_sum(weights[end - 1], mass + lost)
        for entry in range(size, end):
            total, lost = two_sum(total, weights[entry])
            rest += lost
        total = 1.0 if abs(total - 1 + rest) <= 2.0**-51 else total + rest
        for entry in range(size, end):
            points[size], weights[size] = points[entry], weights[entry] / total
            size += weights[size] > 0
        bounds[item + 1], empty = size, empty or size == bounds[item]
    return points[:size], weights[:size], bounds, empty


@jit
def _ascending(rows: Array, offsets: Array, size: int) -> bool:
    sound = True
    for item in range(len(offsets) - 1):
        before = -1
        for row in rows[offsets[item] : offsets[item + 1]]:
            sound &= before < row
            before = row
        sound &= before < size
    return sound
