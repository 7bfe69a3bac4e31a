"""An array that only gains rows, saved in chunks so that a save writes little more than the new ones."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ..measures import Array
from .bundle import Bundle

_RATIO = 4
"""Each chunk is at least this many times as long as the next."""


class Ledger:
    """One immutable state of such an array. The first state to be appended to it shares its memory."""

    def __init__(self, chunks: Sequence[Bundle]) -> None:
        """Take what `bundles` gave. Nothing is read until it is needed."""
        self._chunks = list(chunks)
        """The leading chunks; `bundles` makes the rest."""
        self._bounds = [0, *accumulate(chunk.shape("rows")[0] for chunk in chunks)]
        self._array: Array | None = None
        self._spare: list[Array] = []
        """A buffer with room after `_array`, until an `append` claims it by an atomic `pop`."""

    @classmethod
    def of(cls, rows: Array) -> "Ledger":
        return cls([Bundle({"rows": np.ascontiguousarray(rows)})])

    def __len__(self) -> int:
        return self._bounds[-1]

    def __reduce__(self) -> tuple[Any, ...]:
        return Ledger, (self.bundles(),)

    @property
    def array(self) -> Array:
        if self._array is None:
            chunks = [chunk["rows"] for chunk in self._chunks]
            self._array = chunks[0] if len(chunks) == 1 else np.concatenate(chunks)
        return self._array

    def append(self, rows: Array) -> "Ledger":
        if len(rows) == 0:
            return self
        old, size = self.array, len(self) + len(rows)
        try:
            buffer = self._spare.pop()
        except IndexError:
            buffer = old
        if len(buffer) < size:
            buffer = np.empty((2 * size, *old.shape[1:]), old.dtype)
            buffer[: len(old)] = old
        buffer[len(old) : size] = rows
        bounds = self._bounds.copy()
        while len(bounds) > 1 and (size - bounds[-1]) * _RATIO > bounds[-1] - bounds[-2]:
            bounds.pop()
        grown = Ledger(self._chunks[: len(bounds) - 1])
        grown._spare, grown._array, grown._bounds = [buffer], buffer[:size], [*bounds, size]
        return grown

    def bundles(self) -> list[Bundle]:
        chunks = self._chunks
        spans = pairwise(self._bounds[len(chunks) :])
        self._chunks = chunks + [Bundle({"rows": self.array[start:stop]}) for start, stop in spans]
        return self._chunks
