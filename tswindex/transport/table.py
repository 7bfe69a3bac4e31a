"""One query's table: a row of rounded-down distances for each stored word that a bound has needed."""

from collections.abc import Iterator

import numpy as np

from ..measures import Array
from .codes import Codes, borrowing, encode
from .products import BLOCK, LANES, Query, fill

TABLE_BYTES = 1 << 25
"""The most that the rows take. The table is emptied when they fill it."""

_RUN = 1 << 16
"""However small the vocabulary, a scan looks up this many stored words at a time."""


class Table:
    """Room for the rows of about `size` words. With `remember`, that is the whole vocabulary."""

    def __init__(self, query: Query, codes: Codes, vectors: Array, size: int, remember: bool) -> None:
        self.query, self.codes, self.vectors = query, codes, vectors
        width = len(query.terms) * LANES
        self.room = min(2 * size, TABLE_BYTES // (width + 8))
        self.entries = np.empty((self.room + 2 * BLOCK, width), np.uint8)
        self.least = np.zeros(size * remember, np.uint8)
        """For each word, the least entry of its row, or 0 if it never had one."""
        self.rows = np.empty(max(self.room, _RUN * remember), np.uint32)
        """The row of each word of the items that `cover` last gave, end to end."""
        self.taken = 0
        self._words = np.empty(len(self.entries), np.int32)
        self._slots = np.zeros(1 << size.bit_length(), np.uint32)
        self._sums = np.empty(BLOCK * LANES, np.int32)

    def cover(self, words: Array, offsets: Array, items: Array) -> Iterator[slice]:
        """Runs of `items`, each while its words have rows. An item too long for the table is in none."""
        first = 0
        while first < len(items):
            filled = self.taken
            count, self.taken = _reserve(
                words, offsets, items[first:], self._slots, self._words, filled, self.rows
            )
            if self.taken > filled:
                encode(self.vectors, self._words[filled : self.taken], self.codes)
                fill(
                    self.query,
                    self.codes,
                    self._words,
                    filled,
                    self.taken,
                    self.entries,
                    self._sums,
                    self.least,
                )
            if count:
                yield slice(first, first + count)
            elif filled:
                self.taken = 0
            else:
                first += 1
            first += count

    def learn(self, words: Array) -> None:
        """Find the `least` entries of distinct `words`."""
        if self.taken:
            words = words[self.least[words] == 0]
        offsets = np.append(np.arange(0, len(words), self.room // 4 + 1), len(words))
        for _ in self.cover(words, offsets, np.arange(len(offsets) - 1)):
            pass


@borrowing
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
