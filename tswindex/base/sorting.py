"""Sorts for kernels: numba's own take seconds to compile."""

import numpy as np

from ..measures import Array
from .jit import jit


@jit(allocates=False)
def sort(keys: Array, items: Array | None) -> None:
    """Put `keys` in ascending order, and any `items` with them. Shell's sort: quick for a few dozen."""
    gap = len(keys)
    while gap > 1:
        gap = gap * 5 // 17 | 1 if gap > 32 else 1
        for entry in range(gap, len(keys)):
            key, place = keys[entry], entry
            item = 0 if items is None else items[entry]
            while place >= gap and keys[place - gap] > key:
                keys[place] = keys[place - gap]
                if items is not None:
                    items[place] = items[place - gap]
                place -= gap
            keys[place] = key
            if items is not None:
                items[place] = item


@jit
def descending(keys: Array) -> Array:
    """The places of `keys`, the greatest first. A stable merge sort without branches."""
    count = len(keys)
    rows, merged = np.empty(count, np.int64), np.empty(count, np.int64)
    ordered = True
    for i in range(count):
        rows[i] = i
        ordered &= i == 0 or keys[i] <= keys[i - 1]
    run = count if ordered else 1
    while run < count:
        for low in range(0, count, 2 * run):
            middle, high = min(low + run, count), min(low + 2 * run, count)
            i, j = low, middle
            for place in range(low, high):
                left, right = rows[i], rows[min(j, high - 1)]
                first = (j == high) | ((i < middle) & (keys[left] >= keys[right]))
                merged[place] = left if first else right
                i, j = i + first, j + 1 - first
        rows, merged, run = merged, rows, 2 * run
    return rows
