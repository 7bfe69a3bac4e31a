"""One query's table: a row of rounded-down distances for each stored word that a bound has needed."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ...base import simd
from ...base.jit import jit
from ...base.rounding import FLOAT32_LEAST
from ...measures import Array
from ..metric import Query
from .codes import STORED, codes_for, encode
from .columns import KeptColumns, merge
from .products import LANES, TOP, arrange, fill, unit_of

TABLE_BYTES = 1 << 27
"""The most that the rows take. The table is emptied when they fill it."""

_LOOKED_UP = 1 << 15
"""However few its rows, a table looks up this many stored points at a time."""


class Levels(NamedTuple):
    """A table as kernels read it."""

    levels: Array
    """uint8: ⌊TOP · distance / unit⌋ or less, with a column for each point of the query."""
    words: Array
    """The word of each row."""
    costs: Array
    """(level / TOP)^order, by level."""
    unit: float
    order: float


@jit(inline=True, allocates=False)
def costs_of(table: Levels, row: int, column: int) -> Any:
    """A vector of float32 costs, from `column` on."""
    levels = simd.load(table.levels, row * table.levels.shape[1] + column, LANES)
    if table.order != 1 and table.order != 2:
        return simd.lookup(table.costs, levels)
    found = simd.convert(levels, np.float32)
    return (found * found if table.order == 2 else found) * simd.splat(table.costs[1])


class Table:
    """Room for the rows of `size` of the `vectors`, or of as many as fit. `shared` keeps their codes."""

    def __init__(
        self, query: Query, vectors: Array, shared: dict[str, Any], size: int, kept: KeptColumns | None = None
    ) -> None:
        self.vectors, self.codes, own = vectors, codes_for(vectors, shared), query.metric.of_query(query)
        if query.prepared.get("codes") is not self.codes:
            query.prepared.update(codes=self.codes, tiles=arrange(own.vectors, self.codes))
        self._tiles, self._kept = query.prepared["tiles"], None
        self.width, self.unit = len(self._tiles.terms) * LANES, unit_of(self._tiles, own.weights, self.codes)
        if kept and kept.suits(self.unit):
            columns = kept.of(own.ids)
            if np.count_nonzero(columns < 0) <= self.width - LANES:
                self._kept, self.unit = kept, kept.unit
                self._columns, self._others = columns, arrange(own.vectors[columns < 0], self.codes)
        self.room = min(size + min(size, _LOOKED_UP), TABLE_BYTES // (self.width + 8))
        levels = np.empty((self.room, self.width), np.uint8)
        self.levels = Levels(
            levels, np.empty(len(levels), np.int32), _costs(query.order), self.unit, query.order
        )
        self.rows = np.empty(max(self.room, _LOOKED_UP), np.uint32)
        """The row of each point of the items that `cover` last gave, end to end."""
        self.filled = 0
        self._slots = np.zeros(1 << size.bit_length(), np.uint32)

    def cover(self, ids: Array, offsets: Array, items: Array) -> Iterator[tuple[slice, slice]]:
        """Parts of `items`, each while its words have rows; and the rows that are new.

        An item too long for the table is in no part.
        """
        first, words = 0, self.levels.words
        while first < len(items):
            before = self.filled
            count, after = _reserve(ids, offsets, items[first:], self._slots, words, before, self.rows)
            if after > before:
                self._fill(words[before:after], self.levels.levels[before:after])
            self.filled = after if count else 0
            if count:
                yield slice(first, first + count), slice(before, after)
            first += count or not before

    def add(self, words: Array) -> Iterator[slice]:
        """Give rows to any number of `words`, and yield the new rows while they last."""
        step = self.room // 4 + 1
        offsets = np.arange(0, len(words) + step, step)
        offsets[-1] = len(words)
        return (new for _, new in self.cover(words, offsets, np.arange(len(offsets) - 1)))

    def _fill(self, words: Array, levels: Array) -> None:
        encode(self.vectors, words, self.codes, STORED)
        gain = TOP * self.codes.radius / self.unit
        if self._kept and words.max() < self._kept.size:
            fill(self._others, self.codes, words, gain, levels)
            merge(self._kept.levels, self._columns, words, levels)
        else:
            fill(self._tiles, self.codes, words, gain, levels)


@lru_cache(maxsize=16)
def _costs(order: float) -> Array:
    costs = (np.arange(TOP + 1) / TOP) ** order
    return np.where(costs > FLOAT32_LEAST, costs, 0).astype(np.float32)


@jit(allocates=False)
def _reserve(
    ids: Array, offsets: Array, items: Array, slots: Array, words: Array, filled: int, rows: Array
) -> tuple[int, int]:
    """Write the `rows` of the points of as many `items` as fit. Gives their count, and the rows then filled.

    A word's slot names its row, unless that row has another word: so slots may be shared, and never cleared.
    """
    written = 0
    for count in range(len(items)):
        own = ids[offsets[items[count]] : offsets[items[count] + 1]]
        if filled + len(own) > len(words) or written + len(own) > len(rows):
            return count, filled
        for word in own:
            slot = np.uint64(word & (len(slots) - 1))
            row, words[np.uint64(filled)] = slots[slot], word
            new = (row >= filled) | (words[row] != word)
            slots[slot] = rows[np.uint64(written)] = row + new * (filled - row)
            filled += new
            written += 1
    return len(items), filled
