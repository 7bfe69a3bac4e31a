"""What a back end provides for one immutable run of rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar

from ..base.rows import Rows
from ..base.topk import Top
from ..measures import Array

Source = Callable[[int, int], Rows]
"""Computes a range of the rows."""

Recheck = Callable[[Array, Array, Array], None]
"""Takes `offsets`, `items` (int64) and lower `bounds` (float64): query q's start at `offsets[q]`.

It goes through them in that order, and pushes the exact distance of each whose bound is still within reach.
"""


class Searcher(ABC):
    """A search structure over `count` rows, made of plain arrays. Any number of threads may search it."""

    exact: ClassVar[bool] = True

    @staticmethod
    def capacity(values: float) -> int:
        """The most rows for one structure, when a row has about this many non-zero `values`."""
        return int(min(2**16, max(64, 2**23 // max(values, 1))))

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
    def search(
        self, queries: Rows, allowed: Array, start: int, top: Top, recheck: Recheck, effort: float
    ) -> None:
        """Bring into `top` the nearest `allowed` rows, of which row i has position `start + i`.

        Queries and stored rows may differ in width; missing columns are zero. `top` may already
        hold hits from other runs, or a radius. Only an approximate back end reads `effort`: 1 is its usual.
        """
