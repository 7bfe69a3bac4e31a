"""One query's table: a row of rounded-down distances for each stored word that a bound has needed."""

from collections.abc import Iterator

import numpy as np

from ...base.jit import jit
from ...measures import Array
from .codes import Codes, encode
from .products import BLOCK, LANES, TOP, Query, fill

TABLE_BYTES = 1 << 27
"""The most that the rows take. The table is emptied when they fill it."""

_RUN = 1 << 15
"""However few its rows, a table looks up this many stored words at a time."""


class Table:
    """Room for the rows of `size` words, or of as many as fit."""

    def __init__(self, query: Query, codes: Codes, vectors: Array, size: int) -> None:
        self.query, self.codes, self.vectors = query, codes, vectors
        self.width = len(query.terms) * LANES
        self.unit = TOP / query.gain * codes.radius
        """The distance that an entry of TOP stands for."""
        self.room = min(size + min(size, _RUN), TABLE_BYTES // (self.width + 8))
        self.entries = np.empty((self.room + 2 * BLOCK, self.width), np.uint8)
        self.words = np.empty(len(self.entries), np.int32)
        """The word of each row."""
        self.rows = np.empty(max(self.room, _RUN), np.uint32)
        """The row of each word of the items that `cover` last gave, end to end."""
        self.taken = 0
        self._slots = np.zeros(1 << size.bit_length(), np.uint32)
        self._sums = np.empty(BLOCK * LANES, np.int32)

    def cover(self, words: Array, offsets: Array, items: Array) -> Iterator[tuple[slice, slice]]:
        """Runs of `items`, each while its words have rows, and the rows that are new.

        An item too long for the table is in no run.
        """
        first = 0
        while first < len(items):
            filled = self.taken
            count, taken = _reserve(words, offsets, items[first:], self._slots, self.words, filled, self.rows)
            if taken > filled:
                encode(self.vectors, self.words[filled:taken], self.codes)
                fill(self.query, self.codes, self.words, filled, taken, self.entries, self._sums)
            self.taken = taken if count else 0
            if count:
                yield slice(first, first + count), slice(filled, taken)
            first += count or not filled

    def add(self, words: Array) -> Iterator[slice]:
        """Give rows to any number of `words`, and yield the new rows while they last."""
        step = self.room // 4 + 1
        offsets = np.arange(0, len(words) + step, step)
        offsets[-1] = len(words)
        return (new for _, new in self.cover(words, offsets, np.arange(len(offsets) - 1)))


@jit(allocates=False)
def _reserve(
    words: Array, offsets: Array, items: Array, slots: Array, owners: Array, taken: int, rows: Array
) -> tuple[int, int]:
    """Write the `rows` of the words of as many `items` as fit. Gives their count, and the rows then taken.

    A word's slot names its row, unless that row has another owner: so slots may be shared, and never cleared.
    """
    written = 0
    for count in range(len(items)):
        own = words[offsets[items[count]] : offsets[items[count] + 1]]
        if taken + len(own) > len(owners) - 2 * BLOCK or written + len(own) > len(rows):
            return count, taken
        for word in own:
            slot = np.uint64(word & (len(slots) - 1))
            row, owners[np.uint64(taken)] = slots[slot], word
            new = (row >= taken) | (owners[row] != word)
            slots[slot] = rows[np.uint64(written)] = row + new * (taken - row)
            taken += new
            written += 1
    return len(items), taken
