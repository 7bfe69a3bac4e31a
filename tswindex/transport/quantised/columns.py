"""The levels from a segment's most frequent words to all its words, kept for the queries that have them.

A few hundred words make up half of a text, so their columns spare half of the products. A column is computed
once the queries so far are expected to have repaid it. Which words those queries had is not kept.
"""

import numpy as np

from ...base.jit import jit
from ...measures import Array
from .codes import STORED, Codes, blank, encode
from .products import LANES, TOP, arrange, fill, unit_of

KEPT_BYTES, _BYTES_A_POINT = 1 << 27, 128
"""The most that a segment's columns take: in all, and for each of its points."""

_USES = 2
"""A column takes as long as so many queries spend on their own, since they need fewer rows."""

_UNITS_APART = 1.25
"""A query takes the columns' unit if its own is within this factor."""


class KeptColumns:
    """For a segment in which `counts[w]` of the `items` have word w.

    Threads share it without a lock: a column is written before its word points to it.
    """

    def __init__(self, vectors: Array, codes: Codes, counts: Array, items: int) -> None:
        self.size = len(counts)
        room = min(min(KEPT_BYTES, _BYTES_A_POINT * int(counts.sum())) // self.size, np.count_nonzero(counts))
        self._words = np.argsort(-counts, kind="stable")[: max(room, 1)].astype(np.int32)
        self._due = _USES * items / counts[self._words[LANES - 1 :: LANES]]
        """For each tile of those words, after how many queries."""
        self._queries = self._count = 0
        self._columns = np.full(self.size + 1, -1, np.int32)
        """By word; the last stands for all later words."""
        self.levels = blank(len(self._words), self.size, np.uint8)
        usual = vectors[self._words[: 4 * LANES]]
        self.unit = unit_of(arrange(usual, codes), np.full(len(usual), 1 / len(usual)), codes)

    def suits(self, unit: float) -> bool:
        return self.unit / _UNITS_APART < unit < self.unit * _UNITS_APART

    def of(self, words: Array) -> Array:
        """The column of each word, or −1."""
        return self._columns.take(words, mode="clip")

    def grow(self, vectors: Array, codes: Codes, tiles: int) -> None:
        """Count one more query, and compute up to so many `tiles` of the columns that are due."""
        self._queries += 1
        for _ in range(tiles):
            first = self._count
            if first // LANES >= len(self._due) or self._due[first // LANES] > self._queries:
                return
            self._count, words = first + LANES, self._words[first : first + LANES]
            every, levels = np.arange(self.size, dtype=np.int32), np.empty((self.size, LANES), np.uint8)
            encode(vectors, every, codes, STORED)
            fill(arrange(vectors[words], codes), codes, every, TOP * codes.radius / self.unit, levels)
            self.levels[first : first + LANES] = levels.T
            self._columns[words] = np.arange(first, first + LANES)


@jit(allocates=False)
def merge(kept: Array, columns: Array, words: Array, levels: Array) -> None:
    """Each row of `levels` starts with those of the points whose `columns` are −1. Put all in place."""
    computed = 0
    for column in columns:
        computed += column < 0
    for first in range(0, len(words), 64):
        own, rows, source = words[first : first + 64], levels[first : first + 64], computed
        for place in range(levels.shape[1] - 1, -1, -1):
            if place >= len(columns):
                for row in range(len(own)):
                    rows[row, np.uint64(place)] = TOP
            elif columns[place] >= 0:
                column = kept[columns[place]]
                for row in range(len(own)):
                    rows[row, np.uint64(place)] = column[np.uint32(own[row])]
            else:
                source -= 1
                for row in range(len(own)):
                    rows[row, np.uint64(place)] = rows[row, np.uint64(source)]
