"""Rows that are slow to compute, for the items of a segment that does not store them."""

import weakref
from collections.abc import Callable

import numpy as np

from ..base.rows import SparseRows
from ..measures import Array, Measures, offsets_of


class RowCache:
    """Computes the row of a stored item once, and forgets it when the item's segment is gone."""

    def __init__(self) -> None:
        self._segments: dict[int, tuple[object, dict[int, tuple[Array, Array, int]]]] = {}

    def rows(self, embed: Callable[[Measures], SparseRows], stored: Measures, items: Array) -> SparseRows:
        segments, key = self._segments, id(stored.offsets)
        watcher = weakref.ref(stored.offsets, lambda _: segments.pop(key, None))
        known = segments.setdefault(key, (watcher, {}))[1]
        if new := [item for item in items.tolist() if item not in known]:
            rows = embed(stored.take(np.array(new)))
            for item, low, high in zip(new, rows.offsets, rows.offsets[1:], strict=False):
                known[item] = rows.columns[low:high].copy(), rows.values[low:high].copy(), rows.width
        columns, values, widths = zip(*map(known.__getitem__, items.tolist()), strict=True)
        offsets = offsets_of([*map(len, columns)])
        return SparseRows(offsets, np.concatenate(columns), np.concatenate(values), max(widths))
