"""The pairs of stored items that are within a radius."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self, overload

import numpy as np

from .base.alignment import counted
from .display.tables import Tabular
from .measures import Array


class Pair(NamedTuple):
    """Two ids, of which `a` was inserted first."""

    a: Any
    b: Any
    distance: float


class Pairs(Tabular, Sequence[Pair]):
    """Pairs, nearest first, ties in the order of insertion. `a`, `b` and `distances` are its columns."""

    def __init__(self, a: list[Any], b: list[Any], distances: Array) -> None:
        self.a, self.b, self.distances = a, b, distances

    @classmethod
    def of(cls, ids: Sequence[Any], first: Array, second: Array, distances: Array) -> Self:
        """From pairs in any order, as places among `ids`, which are in the order of insertion."""
        ranking, names = np.lexsort((second, first, distances)), np.array(ids, object)
        return cls(names[first[ranking]].tolist(), names[second[ranking]].tolist(), distances[ranking])

    def __len__(self) -> int:
        return len(self.a)

    def __iter__(self) -> Iterator[Pair]:
        return map(Pair, self.a, self.b, map(float, self.distances))

    @overload
    def __getitem__(self, at: int) -> Pair: ...
    @overload
    def __getitem__(self, at: slice) -> Self: ...
    def __getitem__(self, at: int | slice) -> Pair | Self:
        if isinstance(at, slice):
            return type(self)(self.a[at], self.b[at], self.distances[at])
        return Pair(self.a[at], self.b[at], float(self.distances[at]))

    def _title(self) -> str:
        return counted(len(self), "pair")

    def _columns(self, rows: slice) -> dict[str, Any]:
        return {"a": self.a[rows], "b": self.b[rows], "distance": self.distances[rows]}
