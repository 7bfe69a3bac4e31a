"""A sort for kernels: numba's own takes seconds to compile."""

import numpy as np

from ..jit import kernel
from ..measures import Array


@kernel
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
