"""What a back end provides for the rows of one segment, and checks for the arrays that it stores."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..base.rows import Rows
from ..measures import Array

Source = Callable[[int, int], Rows]
"""Computes a range of the rows."""


class Candidates(NamedTuple):
    """Pairs of a query and a stored row, both int64, with each query's `k` most promising first.

    Any others follow in the order of their bounds.
    """

    queries: Array
    items: Array
    bounds: Array
    """A lower bound on the distance of each pair."""


class Searcher(ABC):
    """A search structure over `count` rows, made of plain arrays. Any number of threads may search it."""

    exact: ClassVar[bool] = True
    """Whether the true nearest are always among its candidates."""

    has_tight_bounds: ClassVar[bool] = False
    """Whether its bounds rank rows almost as their distances do."""

    @staticmethod
    def capacity(values: float) -> int:
        """The most rows for one structure, when a row has about this many non-zero `values`."""
        return int(min(2**16, max(64, 2**24 // max(values, 1))))

    @staticmethod
    @abstractmethod
    def build(count: int, rows: Source, points: float) -> dict[str, Array]:
        """The arrays of a structure. `rows(start, stop)` computes that range of the rows.

        `points`, the mean size of their measures, tells what an exact distance costs.
        """

    @abstractmethod
    def __init__(self, arrays: Mapping[str, Array], count: int) -> None:
        """Take what `build` gave. It may come from a file, so raise `ValueError` unless it is safe to use."""

    @abstractmethod
    def candidates(
        self, queries: Rows, allowed: Array, k: int, thresholds: Array, effort: float
    ) -> Iterator[Candidates]:
        """Yield, once each, the `allowed` rows that may be among a query's `k` nearest within its threshold.

        The caller lowers `thresholds` in place as it re-ranks, so each round can be narrower than the last.
        A bound rules a row out only if it exceeds the threshold times `SLACK`. Queries and stored rows may
        differ in width; missing columns are zero. Only an approximate back end reads `effort`: 1 is usual.
        """


def stored(arrays: Mapping[str, Array], name: str, dtype: Any, *shape: int | None) -> Array:
    """An array that must have this type and shape; None stands for any length."""
    if name not in arrays:
        raise ValueError(f"the array {name!r} is missing")
    array = arrays[name]
    fits = array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
    if array.dtype != dtype or not fits or not array.flags.c_contiguous:
        raise ValueError(f"the array {name!r} is {array.dtype} {array.shape}, not {np.dtype(dtype)} {shape}")
    return array


def check_range(name: str, array: Array, low: float, high: float) -> None:
    if array.size and not low <= array.min() <= array.max() <= high:
        raise ValueError(f"the array {name!r} spans {array.min()} to {array.max()}, not {low} to {high}")
