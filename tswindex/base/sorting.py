"""The sort for kernels: numba's own take seconds to compile."""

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
