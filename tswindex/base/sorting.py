"""Sorting and selecting for kernels: numba's own take seconds to compile."""

import numpy as np

from ..measures import Array
from .jit import jit


@jit(allocates=False)
def sort(keys: Array, items: Array | None) -> None:
    """Put `keys` in ascending order, and any `items` with them, ascending where keys are equal.

    This is Shell's sort (1959): insertion sorts of entries that are a gap apart, for gaps that fall to 1.
    """
    gap = len(keys)
    while gap > 1:
        gap = gap * 5 // 17 | 1 if gap > 32 else 1
        for entry in range(gap, len(keys)):
            key, hole = keys[entry], entry
            item = 0 if items is None else items[entry]
            while hole >= gap and keys[hole - gap] >= key:
                if keys[hole - gap] == key and (items is None or items[hole - gap] <= item):
                    break
                keys[hole] = keys[hole - gap]
                if items is not None:
                    items[hole] = items[hole - gap]
                hole -= gap
            keys[hole] = key
            if items is not None:
                items[hole] = item


@jit
def descending(keys: Array) -> Array:
    """The indices of floating-point `keys`, from that of the greatest. Equal keys keep their sequence."""
    negated, indices = np.empty(len(keys)), np.empty(len(keys), np.int64)
    for i in range(len(keys)):
        negated[i], indices[i] = -keys[i], i
    sort(negated, indices)
    return indices


@jit(allocates=False)
def kth_least(values: Array, k: int) -> float:
    """A number >= 0 with the `k` least `values` at or below it, and no others but those that tie in float32.

    It bisects their bits, since floats >= 0 are in the order of those. Counting vectorises; a heap does not.
    """
    if len(values) <= k:
        return np.inf
    least, greatest = np.inf, 0.0
    for value in values:
        least, greatest = min(least, value), max(greatest, value)
    low, high = np.float64(least if least > 0 else 0.0).view(np.int64), np.float64(greatest).view(np.int64)
    while high - low > 2**28:
        middle = low + (high - low) // 2
        limit, within = np.int64(middle).view(np.float64), 0
        for at in range(len(values)):
            within += values[at] <= limit
        low, high = (middle, high) if within < k else (middle if within == k else low, middle)
    return np.int64(high).view(np.float64)


@jit(allocates=False)
def keep_within(keys: Array, items: Array, limit: float) -> int:
    """Move the `keys` up to `limit`, and their `items`, to the front in the order they had; count them."""
    count = 0
    for at in range(len(keys)):
        key, item = keys[at], items[at]
        keys[at], items[at] = keys[count], items[count]
        keys[count], items[count] = key, item
        count += key <= limit
    return count
