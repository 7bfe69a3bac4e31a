"""What spaces share whose items put weights on the rows of a vocabulary."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from ..base.jit import jit
from ..base.l1 import two_sum
from ..base.sorting import sort
from ..display.pictures import Style
from ..domains import Domain, VocabularyDomain
from ..measures import Array, Measures
from ..plans import GivenPoint
from ..trees.family import Family
from ..trees.height import HeightTrees, slices_for
from .normalisation import headroom, normalise
from .space import Batch, Space


class WeightedSpace(Space):
    """Its domain is a `VocabularyDomain`."""

    style = Style("names")

    def item(self, measure: Measures, domain: Domain) -> Any:
        """The weight of each point, by its label."""
        return dict(zip(self.labels(measure.points, domain), measure.weights.tolist(), strict=True))

    def labels(self, points: Array, domain: Domain) -> list[Any]:
        return points.tolist()

    def given_points(self, item: Any, measure: Measures, domain: Domain) -> list[GivenPoint]:
        """For an item that has a weight for each row."""
        rows = measure.points.tolist()
        return list(map(GivenPoint, self.labels(measure.points, domain), rows, measure.weights.tolist()))

    def examples(self, count: int, size: int, domain: Domain, rng: np.random.Generator) -> list[Any]:
        from scipy.sparse import csr_array

        shape = 1, cast(VocabularyDomain, domain).size
        chosen = (np.sort(rng.choice(shape[1], min(size, shape[1]), replace=False)) for _ in range(count))
        return [csr_array((rng.random(len(rows)), rows, [0, len(rows)]), shape) for rows in chosen]

    def default_trees(self, measures: Measures, domain: Domain) -> Family:
        return HeightTrees(slices=min(slices_for(len(measures.weights) / len(measures)), 6))


class OpenVocabularySpace(WeightedSpace):
    """Its domain is an `OpenVocabulary`, so an index must forget words, and embed those it has not met."""

    @abstractmethod
    def pruned(self, before: Domain, after: Domain, erasing: bool) -> Space:
        """This space once its vocabulary has dropped words. If `erasing`, it forgets all that ever were."""

    @abstractmethod
    def anonymised(self, sample: Measures, domain: Domain, rng: np.random.Generator) -> Batch:
        """What to grow trees on for a `sample` that is not stored, and so can never be deleted."""

    @abstractmethod
    def extra_columns(self, domain: Domain) -> tuple[Array, int]:
        """A column for each of the `extra` words, the same in every call; and how many there can be."""


def is_labelled(item: Any) -> bool:
    """Whether an item gives weights by name: a mapping, or a pandas Series."""
    if hasattr(item, "dtype"):  # a sparse matrix of keys is also a mapping
        return hasattr(item, "to_dict") and hasattr(item, "keys")
    return isinstance(item, Mapping)


def labels_and_values(item: Any) -> tuple[list[Any], list[Any]]:
    """The labels of a Series may repeat, so they are not gathered in a dict."""
    return list(item.keys()), list(item.values()) if isinstance(item, Mapping) else item.tolist()


def tally(rows: Array, masses: Array, offsets: Array) -> tuple[Measures, list[int]]:
    """Measures from int32 `rows` in any order and with repeats, and the positions of the items with no mass.

    `masses` are float64, finite and >= 0, or empty for 1 each. A negative row is left out.
    """
    points, weights, bounds, empty = _tally(rows, masses, offsets)
    if not empty:
        return Measures(points, weights, bounds), []
    return Measures(points, weights, np.unique(bounds)), np.flatnonzero(np.diff(bounds) == 0).tolist()


@jit
def _tally(rows: Array, masses: Array, offsets: Array) -> tuple[Array, Array, Array, bool]:
    """A key is an entry's row, then its number in the item, so that repeats sort together."""
    points, weights = np.empty(len(rows), np.int32), np.empty(len(rows))
    keys, bounds = np.empty(len(rows), np.int64), np.zeros(len(offsets), np.int64)
    size, empty = 0, False
    for item in range(len(offsets) - 1):
        first, count, largest = offsets[item], 0, 0.0
        for entry in range(first, offsets[item + 1]):
            mass = masses[entry] if len(masses) else 1.0
            if rows[entry] >= 0 and mass > 0:
                keys[count], count = (np.int64(rows[entry]) << 32) + entry - first, count + 1
                largest = max(largest, mass)
        sort(keys[:count], None)
        end, lost, scale = size, 0.0, headroom(largest)
        for key in keys[:count]:
            if end == size or points[end - 1] != key >> 32:
                points[end], weights[end], end, lost = key >> 32, 0.0, end + 1, 0.0
            mass = masses[first + (key & 0xFFFFFFFF)] * scale if len(masses) else 1.0
            weights[end - 1], lost = two_sum(weights[end - 1], mass + lost)
        normalise(weights, size, end, 1.0)
        for entry in range(size, end):
            points[size], weights[size] = points[entry], weights[entry]
            size += weights[size] > 0
        bounds[item + 1], empty = size, empty or size == bounds[item]
    return points[:size], weights[:size], bounds, empty


def dense_measures(matrix: Array) -> Measures | None:
    """A measure for each float64 row, or None unless each has mass and no weight is negative or infinite."""
    room = np.count_nonzero(matrix) + 1
    points, weights, offsets = np.empty(room, np.int32), np.empty(room), np.zeros(len(matrix) + 1, np.int64)
    if not _fill_dense(matrix, points, weights, offsets):
        return None
    return Measures(points[: offsets[-1]], weights[: offsets[-1]], offsets)


@jit(allocates=False)
def _fill_dense(matrix: Array, points: Array, weights: Array, offsets: Array) -> bool:
    size = 0
    for item in range(len(matrix)):
        start, largest, sound = size, 0.0, True
        for column in range(matrix.shape[1]):
            weight = matrix[item, column]
            points[np.uint64(size)], weights[np.uint64(size)] = column, weight
            size, largest, sound = size + (weight > 0), max(largest, weight), sound & (weight >= 0)
        if not (sound and 0 < largest < np.inf):
            return False
        normalise(weights, start, size, headroom(largest))
        offsets[item + 1] = size
        for entry in range(start, size):
            sound &= weights[entry] > 0  # unless it has underflowed
        if not sound:
            return False
    return True
