"""An array that only gains rows, saved in chunks so that a save writes little more than the new ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..measures import Array
from .bundle import Bundle
from .spool import Spool

_RATIO = 4
"""Each chunk is at least this many times as long as the next."""

_PENDING = 64
"""The most appends that are kept apart, so that adding a few rows to a saved array does not read it."""


class AppendOnlyArray:
    """One immutable state of such an array. The first state to be appended to it shares its memory."""

    def __init__(self, chunks: Sequence[Bundle]) -> None:
        """Take what `bundles` gave. Nothing is read until it is needed."""
        self._chunks, self._size = list(chunks), sum(map(_length, chunks))
        self._pending: list[Array] = []
        """The rows after the chunks, until `_array` has them. Read this first: any thread may set both."""
        self._array: Array | None = None
        self._bundles: list[Bundle] | None = None
        self._spare: list[Array] = []
        """A buffer with room after `_array`, until an `append` claims it by an atomic `pop`."""

    @classmethod
    def of(cls, rows: Array) -> "AppendOnlyArray":
        return cls([Bundle({"rows": np.ascontiguousarray(rows)})])

    def __len__(self) -> int:
        return self._size

    def __reduce__(self) -> tuple[Any, ...]:
        return AppendOnlyArray, (self.bundles(),)

    @property
    def array(self) -> Array:
        pending = self._pending
        if self._array is None:
            self._array, self._pending = _joined(self._chunks, pending), []
        return self._array

    def append(self, rows: Array, spool: Spool | None = None) -> "AppendOnlyArray":
        """With further `rows` of the same dtype, which must not change afterwards.

        A `spool` must have been given every append since it was made.
        """
        if len(rows) == 0:
            return self
        saved, pending = self._bundles, self._pending
        grown = AppendOnlyArray(saved or self._chunks)
        grown._size = size = len(self) + len(rows)
        grown._array = spool.extended(size, lambda: self.array, rows) if spool else None
        if grown._array is not None:
            return grown
        if self._array is None and len(pending) < _PENDING:
            grown._pending = [*(() if saved else pending), np.ascontiguousarray(rows)]
            return grown
        old = self.array
        try:
            buffer = self._spare.pop()
        except IndexError:
            buffer = old
        if len(buffer) < size:
            buffer = np.empty((2 * size, *old.shape[1:]), old.dtype)
            buffer[: len(old)] = old
        buffer[len(old) : size] = rows
        grown._spare, grown._array = [buffer], buffer[:size]
        return grown

    def bundles(self) -> list[Bundle]:
        """The chunks that it already had, but for small ones at the end, and then one with all other rows."""
        if self._bundles is None:
            kept, pending = self._chunks.copy(), self._pending
            rest = self._size - sum(map(_length, kept))
            while kept and rest * _RATIO > _length(kept[-1]):
                rest += _length(kept.pop())
            if rest:
                later = self._chunks[len(kept) :]
                rows = _joined(later, pending) if self._array is None else self._array[-rest:]
                kept.append(Bundle({"rows": rows}))
            self._bundles = kept
        return self._bundles


def _joined(chunks: Sequence[Bundle], pending: list[Array]) -> Array:
    arrays = [*(chunk["rows"] for chunk in chunks), *pending]
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _length(chunk: Bundle) -> int:
    return chunk.shape("rows")[0]
