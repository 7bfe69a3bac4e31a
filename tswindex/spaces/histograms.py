"""Weights on one fixed set of points."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..domains import LARGEST, ClosedVocabulary, Domain
from ..errors import ItemError
from ..measures import Array, Measures, offsets_of
from ..storage import Bundle, Parts
from ..transport.metric import Metric
from ..trees.family import Family
from ..trees.height import HeightTrees
from .coordinates import default_chains, holder, real_array
from .space import Batch
from .weighted import WeightedSpace, tally


class Histograms(WeightedSpace):
    """An item is V weights, one for each of the (V, d) points of `support`; they are scaled to sum to 1.

    A batch is a 2-D array, a scipy sparse matrix or a list of rows. A `support` of shape (V,) is on a line.

    >>> Histograms([0, 1, 2]).wasserstein([1, 1, 0], [0, 1, 1])
    1.0
    """

    name = "histograms"

    def __init__(self, support: ArrayLike) -> None:
        try:
            points = real_array(support, 0, "points of the support")
        except ItemError as error:
            raise ValueError(error.reason) from None
        if points.ndim not in (1, 2) or not points.size:
            raise ValueError(f"support has shape {points.shape}; it must be V >= 1 points, as (V, d)")
        points = np.array(points, np.float32 if points.dtype == np.float32 else np.float64, order="C")
        self.points = points = points.reshape(len(points), -1)
        for row, axis in np.argwhere(~(np.abs(points) <= np.float64(LARGEST)))[:1]:
            raise ValueError(
                f"support[{row}, {axis}] is {points[row, axis]}; "
                f"coordinates must be finite and at most {LARGEST}"
            )
        self._bundle = Bundle({"points": points})
        self._shared: dict[str, Any] = {}

    def __repr__(self) -> str:
        return "Histograms({:,} points in {} dimensions)".format(*self.points.shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.points,)

    def split(self, items: Any) -> Any:
        return as_matrix(items) if is_matrix(items) else super().split(items)

    def read(self, items: Any, domain: Domain, skip_empty: bool = False) -> Batch:
        rows, masses, offsets = weighted_rows(items, len(self.points))
        measures, empty = tally(rows, masses, offsets)
        if empty and not skip_empty:
            raise ItemError(empty[0], "its weights are all zero")
        return Batch(measures, domain, empty)

    def item(self, measure: Measures, domain: Domain) -> Array:
        return np.bincount(measure.points, measure.weights, len(self.points))

    def metric(self, domain: Domain) -> Metric:
        from ..transport.metrics.vocabulary import VocabularyMetric

        return VocabularyMetric(self.points, None, self._shared)

    def default_trees(self, measures: Measures, domain: Domain) -> Family:
        axes = self.points.shape[1]
        if axes <= 6:
            return default_chains(axes)
        return HeightTrees() if axes < 50 else super().default_trees(measures, domain)

    def load_domain(self, traits: Mapping[str, Any], parts: Parts) -> Domain:
        return ClosedVocabulary(self.points)

    def save(self) -> tuple[dict[str, Any], Parts]:
        return {}, {"support": [self._bundle]}

    @classmethod
    def load(cls, settings: Mapping[str, Any], parts: Parts) -> Self:
        space = cls(parts["support"][0]["points"])
        space._bundle = parts["support"][0]
        return space


def is_matrix(items: Any) -> bool:
    """Whether a batch is an array, dense or sparse, or a data frame, rather than a column of objects."""
    return hasattr(items, "shape") and (len(items.shape) != 1 or getattr(items, "dtype", object) != "O")


def as_matrix(items: Any) -> Any:
    if len(items.shape) != 2:
        advice = "put one item in a list" if len(items.shape) < 2 else "flatten each item to a row"
        raise TypeError(f"a batch has two axes, items and weights, not shape {items.shape}; {advice}")
    return items.tocsr() if hasattr(items, "tocsr") else np.asanyarray(items)


def weighted_rows(items: Any, size: int) -> tuple[Array, Array, Array]:
    """The arguments of `tally` for a batch of histograms with `size` bins, checked."""
    if hasattr(items, "tocsr") or (type(items) is np.ndarray and items.dtype.kind in "biuf"):
        blocks = [_entries(items, size, 0)]
    else:
        blocks = [_entries(_one_row(item, size, at), size, at) for at, item in enumerate(items)]
    blocks = blocks or [_entries(np.empty((0, size)), size, 0)]
    rows, masses, counts = blocks[0] if len(blocks) == 1 else map(np.concatenate, zip(*blocks, strict=True))
    rows, masses, offsets = rows.astype(np.int32), masses.astype(np.float64), offsets_of(counts)
    for entry in (~((masses >= 0) & (masses < np.inf))).nonzero()[0][:1]:
        reason = f"weights[{rows[entry]}] is {masses[entry]}; weights must be finite and >= 0"
        raise ItemError(holder(offsets, entry), reason)
    return rows, masses, offsets


def _one_row(item: Any, size: int, position: int) -> Any:
    row = item if hasattr(item, "tocsr") else real_array(item, position, "weights")
    if row.shape not in ((size,), (1, size)):
        advice = "" if row.shape else "; where a batch is expected, put one item in a list"
        raise ItemError(position, f"it has shape {row.shape}; the support has {size} points{advice}")
    return row.reshape((1, size))


def _entries(matrix: Any, size: int, position: int) -> tuple[Array, Array, Array]:
    """The columns and values of the non-zeros of a dense or sparse matrix, and how many each row has."""
    if matrix.shape[1] != size:
        raise ItemError(position, f"it has {matrix.shape[1]} weights; the support has {size} points")
    if hasattr(matrix, "tocsr"):
        matrix = matrix.tocsr()
        matrix.check_format()
        return matrix.indices, real_array(matrix.data, position, "weights"), np.diff(matrix.indptr)
    filled = matrix != 0
    return filled.ravel().nonzero()[0] % size, matrix[filled], filled.sum(axis=1)
