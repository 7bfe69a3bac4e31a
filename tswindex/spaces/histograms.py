"""Weights on one fixed set of points."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..base.frames import frame_numbers, is_column, is_frame, labelled_column, python_values
from ..base.names import Labelled, NameMatcher
from ..display.pictures import Style
from ..domains import LARGEST, ClosedVocabulary, Domain
from ..errors import ItemError
from ..measures import Array, Measures, offsets_of
from ..storage import Bundle, Parts
from ..transport.metric import Metric
from ..trees.family import Family
from ..trees.height import HeightTrees
from .coordinates import default_chains, holder, in_known_order, real_array
from .space import Batch
from .weighted import WeightedSpace, dense_measures, tally


class Histograms(WeightedSpace):
    """An item is V weights, one for each of the (V, d) points of `support`; they are scaled to sum to 1.

    A batch is a 2-D array, a scipy sparse matrix or a list of rows. A `support` of shape (V,) is on a line.
    If it lists the pixels of an image row by row, an item may be such an image, and a batch a stack of them.

    The columns of data frames are matched by name: to the `names` of the bins, or else to the first frame's.

    >>> Histograms([0, 1, 2]).wasserstein([1, 1, 0], [0, 1, 1])
    1.0
    """

    name = "histograms"

    def __init__(self, support: ArrayLike, names: Sequence[str] | None = None) -> None:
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
        self.names = None if names is None else tuple(map(str, names))
        if self.names is not None and len(self.names) != len(points):
            raise ValueError(f"there are {len(self.names)} names for the {len(points)} points of the support")
        self._bundle, self.style = Bundle({"points": points}), Style("histogram", points)
        self._shared: dict[str, Any] = {}

    def __repr__(self) -> str:
        return "Histograms({:,} points in {} dimensions)".format(*self.points.shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.points, self.names)

    def split(self, items: Any) -> Any:
        if is_frame(items):
            return frame_numbers(items)
        if isinstance(items, np.ndarray) and items.ndim > 2 and self._is_image(items.shape[1:]):
            return items.reshape(len(items), len(self.points))
        return as_matrix(items) if is_matrix(items) else super().split(items)

    def _is_image(self, shape: tuple[int, ...]) -> bool:
        """Whether the support, laid out in this shape, is a grid: each coordinate varies along one axis."""
        if math.prod(shape) != len(self.points):
            return False
        grid = self.points.reshape(*shape, -1)
        varies = [
            np.diff(grid, axis=axis).reshape(-1, grid.shape[-1]).any(axis=0) for axis in range(len(shape))
        ]
        return bool((np.sum(varies, axis=0) <= 1).all())

    def _row(self, item: Any, matcher: NameMatcher, position: int) -> Any:
        """An item in the order of the bins."""
        if type(item) is not np.ndarray:
            item = in_known_order(
                item if type(item) is Labelled else labelled_column(item), matcher, position
            )
        if (type(item) is np.ndarray and item.ndim == 1) or hasattr(item, "tocsr"):
            return item
        row = real_array(item, position, "weights")
        return row.ravel() if row.ndim > 1 and self._is_image(row.shape) else row

    def read(self, items: Any, domain: Domain, skip_empty: bool = False) -> Batch:
        matcher = NameMatcher(domain.names, "bins")
        if isinstance(items, list | tuple):
            items = [self._row(item, matcher, position) for position, item in enumerate(items)]
        else:
            items = in_known_order(items, matcher, 0)
        measures, empty = _measures(items, len(self.points))
        if matcher.names != domain.names:
            domain = ClosedVocabulary(self.points, matcher.names)
        if empty and not skip_empty:
            raise ItemError(empty[0], "its weights are all zero")
        return Batch(measures, domain, empty)

    def item(self, measure: Measures, domain: Domain) -> Array:
        return np.bincount(measure.points, measure.weights, len(self.points))

    def arguments(self) -> dict[str, Any]:
        return {"support": self.points, "names": self.names}

    def metric(self, domain: Domain) -> Metric:
        from ..transport.metrics.vocabulary import VocabularyMetric

        return VocabularyMetric(self.points, None, self._shared)

    def default_trees(self, measures: Measures, domain: Domain) -> Family:
        axes = self.points.shape[1]
        if axes <= 6:
            return default_chains(axes)
        return HeightTrees() if axes < 50 else super().default_trees(measures, domain)

    def load_domain(self, traits: Mapping[str, Any], parts: Parts) -> Domain:
        return ClosedVocabulary(self.points, self.names or traits.get("names"))

    def save(self) -> tuple[dict[str, Any], Parts]:
        return {"names": self.names} if self.names else {}, {"support": [self._bundle]}

    @classmethod
    def load(cls, settings: Mapping[str, Any], parts: Parts) -> Self:
        space = cls(parts["support"][0]["points"], settings.get("names"))
        space._bundle = parts["support"][0]
        return space


def is_matrix(items: Any) -> bool:
    """Whether a batch is an array, dense or sparse, rather than a column of items."""
    if is_column(items):
        return len(items) > 0 and isinstance(python_values(items[:1])[0], Real)
    return hasattr(items, "shape") and (len(items.shape) != 1 or getattr(items, "dtype", object) != "O")


def as_matrix(items: Any) -> Any:
    if isinstance(items, Labelled):
        return items
    if len(shape := np.shape(items)) != 2:
        advice = (
            "put one item in a list" if len(shape) < 2 else "flatten each item in the order of the support"
        )
        raise TypeError(f"a batch has two axes, items and weights, not shape {shape}; {advice}")
    return items.tocsr() if hasattr(items, "tocsr") else np.asanyarray(items)


def _measures(items: Any, size: int) -> tuple[Measures, list[int]]:
    """What `tally` gives for a batch of histograms with `size` bins. Sound dense rows take one pass."""
    if isinstance(items, list) and items and all(_is_row(item, size) for item in items):
        items = np.array(items, np.float64)
    is_dense = type(items) is np.ndarray and items.dtype.kind in "biuf" and items.shape[1:] == (size,)
    if is_dense and (measures := dense_measures(np.ascontiguousarray(items, np.float64))):
        return measures, []
    return tally(*weighted_rows(items, size))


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


def _is_row(item: Any, size: int) -> bool:
    return type(item) is np.ndarray and item.shape == (size,) and item.dtype.kind in "biuf"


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
