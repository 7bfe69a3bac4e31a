"""From estimates with a proven error to the few rows that need an exact distance."""

import numpy as np

from .. import simd, topk
from ..jit import inlined, kernel
from ..measures import Array

LANES = 16
"""`shortlist` reads bounds this many at a time: pad them to a multiple of it."""


@kernel
def shortlist(
    lower: Array, errors: Array, spread: float, allowed: Array, nearest: Array, items: Array, bounds: Array
) -> int:
    """Write the allowed rows that may be among the nearest to `items` and `bounds`; return how many.

    Row i's distance lies between `lower[i]` (float32) and `lower[i] + errors[i] + spread`. `nearest` is the
    query's heap of distances so far. `items` and `bounds` have room for every row, and end up by bound.
    """
    crowded = len(nearest) < len(allowed)
    ceilings = nearest[: len(nearest) if crowded else 1].copy()
    limit, found = ceilings[0] * topk.SLACK, 0
    for block in range(0, len(allowed), LANES):
        close = simd.at_most(simd.load(lower, block), simd.splat(np.float32(limit * (1 + 2.0**-22))))
        while close:
            row = block + simd.trailing_zeros(close)
            close &= close - np.uint64(1)
            if row < len(allowed) and allowed[row] and lower[row] <= limit:
                items[found], bounds[found] = row, lower[row]
                found += 1
                upper = np.float64(lower[row]) + errors[row] + spread
                if crowded and upper < ceilings[0]:
                    _replace_greatest(ceilings, upper)
                    limit = ceilings[0] * topk.SLACK
    kept = 0
    for entry in range(found):
        items[kept], bounds[kept] = items[entry], bounds[entry]
        kept += bounds[entry] <= limit
    topk.sort(bounds, items, kept)
    return kept


@inlined
def _replace_greatest(heap: Array, value: float) -> None:
    place = 0
    while 2 * place + 1 < len(heap):
        child = 2 * place + 1
        child += child + 1 < len(heap) and heap[child + 1] > heap[child]
        if heap[child] <= value:
            break
        heap[place], place = heap[child], child
    heap[place] = value
