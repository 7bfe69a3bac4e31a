"""A scan of stored items by the bound of `bounds`. Most rare words never need a fare."""

import numpy as np

from ...measures import Array, Measures, offsets_of
from ..metric import Pool
from ..sinkhorn import DUST
from .bounds import STRETCH, WHOLE, blank_tariff, fair_prices, set_fares, sift
from .table import Table

_COMMON = 3
"""A scan that has little to spare starts with the fares of the words that are in this many items."""

_TYPICAL, _PRICED = 1024, 1 << 25
"""Prices come from a sample of so many stored words. They repay that where a scan weighs so many pairs."""

_FIRST, _MOST = 1 << 14, 1 << 18
"""Stored words are taken in runs. Without the common fares these start short, and each helps the next."""


def summarise(measures: Measures) -> dict[str, Array]:
    """The weights as uint16, rounded down; the common words; and a sample of words."""
    shares = np.empty(len(measures.weights), np.uint16)
    np.multiply(measures.weights, WHOLE, out=shares, casting="unsafe")
    common = np.flatnonzero(np.bincount(measures.points) >= _COMMON).astype(np.int32)
    typical = measures.points[:: len(shares) // _TYPICAL + 1].copy()
    return {"shares": shares, "common": common, "typical": typical}


class Scanner:
    """The query with these `words` and `weights`, whose `table` has the whole vocabulary."""

    def __init__(self, table: Table, words: Array, weights: Array, costs: Array, order: float) -> None:
        self.table, self.weights, self.costs, self.order = table, weights, costs, order
        self.tariff = blank_tariff(len(table.vectors), words, weights, table.width)
        self._own, self._refund = words[: len(self.tariff.rebates) - 1], 0.0

    def scan(self, pool: Pool, limit: float) -> tuple[Array, Array]:
        """The allowed items whose bounds are within `limit`, and those bounds."""
        table, offsets, total = self.table, pool.measures.offsets, len(pool.allowed)
        common, cap = pool.summary["common"], float(min(limit / table.unit, 2.0)) ** self.order
        wide = limit > table.codes.radius / 2 and np.count_nonzero(pool.allowed) > total // 4
        if table.taken:
            common = common[self.tariff.fares.take(common) == 0]
        else:
            self._learn(self._own)
            if wide and offsets[-1] * len(self.weights) > _PRICED and table.room > 8 * _TYPICAL:
                self._set_prices(pool.summary["typical"])
        if wide:
            self._learn(common)
        found, start = [], 0
        while start < total:
            reach = offsets[start] + (_MOST if wide else min(_FIRST + 3 * offsets[start], _MOST))
            stop = min(int(offsets.searchsorted(reach)), total)
            found.append(self._run(pool, start, stop, cap))
            start = stop
        items, paid = np.concatenate(found, axis=1)
        costs = np.maximum(paid * ((1 - 2.0**-30) / WHOLE**2) - (self._refund + DUST), 0)
        return items, table.unit * costs ** (1 / self.order)

    def _run(self, pool: Pool, start: int, stop: int, cap: float) -> Array:
        words, shares, offsets = (
            pool.measures.points,
            pool.summary["shares"],
            pool.measures.offsets[start : stop + 1],
        )
        most = int(min((cap + self._refund + DUST) * (1 + 2.0**-20), 2) * WHOLE**2)
        sums, kept = np.empty(STRETCH + 1, np.uint32), np.empty((3, stop - start), np.int64)
        unpaid = np.empty(offsets[-1] - offsets[0], np.int64)
        count, free = sift(
            self.tariff, words, shares, offsets, pool.allowed[start:stop], most, sums, kept, unpaid
        )
        kept, unpaid = kept[:, :count], unpaid[:free]
        if free:
            unknown = words.take(unpaid)
            self._learn(unknown)
            dues = offsets_of(self.tariff.fares.take(unknown) * shares.take(unpaid)).take(kept[2])
            kept[1] += dues
            kept[1, 1:] -= dues[:-1]
        kept[0] += start
        return kept[:2].compress(kept[1] <= most, axis=1)

    def _learn(self, words: Array) -> None:
        for rows in self.table.add(words):
            self._note(rows)

    def _note(self, rows: slice) -> None:
        set_fares(self.tariff, self.table.entries[rows], self.table.words[rows], self.costs, self.order)

    def _set_prices(self, typical: Array) -> None:
        table, size = self.table, len(self.weights)
        self._learn(typical)
        prices = self.tariff.prices[:size]
        prices[:] = fair_prices(
            table.entries[table.rows[: len(typical)], :size], self.costs, self.weights, self.order
        )
        self._refund = float(self.weights @ prices) * (1 + 2.0**-30)
        self._note(slice(table.taken))
