"""Identical items are tied in every search, and ties go to the earliest: so only the first k can be hits."""

from collections import defaultdict

import numpy as np
from xxhash import xxh3_128_digest

from ..measures import Array, Measures, offsets_of

_MANY = 32
"""Fewer copies of an item than this are simply searched."""

_MIX = np.uint64(0x9E3779B97F4A7C15)


class Duplicates:
    """The large sets of identical items among some measures."""

    def __init__(self, measures: Measures) -> None:
        copies = defaultdict(list)
        for item in _suspects(measures).tolist():
            own = slice(measures.offsets[item], measures.offsets[item + 1])
            content = measures.points[own].tobytes() + measures.weights[own].tobytes()
            copies[xxh3_128_digest(content)].append(item)
        sets = [items for items in copies.values() if len(items) >= _MANY]
        sizes = [*map(len, sets)]
        self._largest = max(sizes, default=0)
        self._members = np.array([item for items in sets for item in items], np.int64)
        self._starts = offsets_of(sizes)[:-1].repeat(sizes)
        self._latest: tuple[Array | None, int, Array] = None, 0, self._members

    def first(self, allowed: Array, k: int) -> Array:
        """`allowed`, less the items that have `k` earlier copies in it. Neither array may change later."""
        if k >= self._largest:
            return allowed
        asked, count, kept = self._latest
        if asked is not allowed or count != k:
            earlier, kept = offsets_of(allowed[self._members]), allowed.copy()
            kept[self._members[earlier[:-1] - earlier[self._starts] >= k]] = False
            self._latest = allowed, k, kept
        return kept

    def copies(self, allowed: Array) -> tuple[Array, Array]:
        """For each `allowed` item that has an earlier copy among those: the earliest one, and itself."""
        kept = allowed[self._members]
        members, sets = self._members[kept], self._starts[kept]
        originals = members[sets.searchsorted(sets)]
        return originals[originals != members], members[originals != members]


def _suspects(measures: Measures) -> Array:
    """The items that agree with many others in their size, and at their ends and middle."""
    if len(measures) < _MANY or not len(measures.weights):
        return np.empty(0, np.int64)
    starts, sizes = measures.offsets[:-1], np.diff(measures.offsets)
    points, keys = measures.points.reshape(len(measures.weights), -1), sizes.astype(np.uint64)
    for entries in starts, starts + sizes // 2, starts + sizes - 1:
        entries = np.where(sizes, entries, 0)
        for values in measures.weights[entries], *points[entries, :2].T:
            keys = (keys ^ keys >> np.uint64(29)) * _MIX + values.astype(np.float64).view(np.uint64)
    ordered = np.sort(keys)
    frequent = ordered[_MANY - 1 :][ordered[_MANY - 1 :] == ordered[: 1 - _MANY]]
    return np.flatnonzero(np.isin(keys, frequent, kind="sort") if len(frequent) else frequent)
