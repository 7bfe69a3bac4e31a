"""An array that only gains rows, and is saved in chunks so that a save writes little more than the new ones."""

from collections.abc import Sequence

import numpy as np

from ..measures import Array
from .bundle import Bundle

_RATIO = 4
"""Each chunk is at least this many times as long as the next."""


class Ledger:
    """One immutable state of such an array. States share memory, so append only to the newest that is kept."""

    def __init__(self, chunks: Sequence[Bundle]) -> None:
        """Take what `bundles` gave. Nothing is read until it is needed."""
        self._chunks = list(chunks)
        self._array: Array | None = None
        self._buffer: Array | None = None
        self._stops: list[int] = []

    @classmethod
    def of(cls, rows: Array) -> "Ledger":
        return cls([Bundle({"rows": np.ascontiguousarray(rows)})])

    @property
    def array(self) -> Array:
        if self._array is None:
            chunks = [chunk["rows"] for chunk in self._chunks]
            self._stops = np.cumsum([len(chunk) for chunk in chunks]).tolist()
            self._array = chunks[0] if len(chunks) == 1 else np.concatenate(chunks)
        return self._array

    def append(self, rows: Array) -> "Ledger":
        old, buffer = self.array, self._buffer
        size = len(old) + len(rows)
        if buffer is None or len(buffer) < size:
            buffer = np.empty((2 * size, *old.shape[1:]), old.dtype)
            buffer[: len(old)] = old
        buffer[len(old) : size] = rows
        stops = [0, *self._stops]
        while len(stops) > 1 and (size - stops[-1]) * _RATIO > stops[-1] - stops[-2]:
            stops.pop()
        grown = Ledger([])
        grown._buffer, grown._array, grown._stops = buffer, buffer[:size], [*stops[1:], size]
        return grown

    def bundles(self) -> list[Bundle]:
        if not self._chunks:
            self._chunks = [Bundle({"rows": rows}) for rows in np.split(self.array, self._stops[:-1])]
        return self._chunks
