"""The relaxed cost (RWMD): a lower bound in which each word moves to the nearest word of the other side."""

import numpy as np

from .. import simd
from ..jit import inlined
from ..measures import Array
from .codes import borrowing
from .products import TOP

WHOLE = 0xFFFF
"""A weight or cost of 1, as uint16. Both are rounded down."""

STRETCH = 4096
"""The number of stored words whose costs are summed before their items are looked at."""


@inlined
def lowered(total: float, size: float) -> float:
    """`total`, less what float32 can add to terms whose magnitudes sum to `size`, and less the cost of the
    mass that the solver takes for rounding. Costs lie between 0 and 1.
    """
    return max(total - size * 2.0**-20 - 1e-10, 0.0)


@borrowing
def sift(
    words: Array, shares: Array, offsets: Array, allowed: Array, start: int, stop: int,
    least: Array, costs: Array, cap: float, sums: Array, items: Array,
) -> int:  # fmt: skip
    """Write and count the allowed `items` from `start` to `stop` whose Σ_j b_j min_i C_ij is within `cap`.

    A word with no `least` entry yet moves for free. The sums run on across items, so that no branch depends
    on an item's length; they wrap, but an item's part is below 2³².
    """
    most = np.int64(min(cap * (1 + 2.0**-20) + 1e-10, 2.0) * WHOLE * WHOLE)
    item, kept, before, total = start, 0, np.uint32(0), 0
    for base in range(offsets[start], offsets[stop], STRETCH):
        end = min(base + STRETCH, offsets[stop])
        own, share = words[base:end], shares[base:end]
        sums[0] = total
        for at in range(len(own)):
            total += np.int64(share[at]) * costs[least[np.uint32(own[at])]]
            sums[at + 1] = total
        while item < stop and offsets[np.uint64(item + 1)] <= end:
            after = sums[np.uint64(offsets[np.uint64(item + 1)] - base)]
            items[np.uint64(kept)] = item
            kept += allowed[np.uint64(item)] & (np.uint32(after - before) <= most)
            item, before = item + 1, after
    return kept


@borrowing
def relax(
    entries: Array, rows: Array, least: Array, costs: Array, a: Array,
    words: Array, weights: Array, offsets: Array, items: Array, cap: float, nearest: Array, bounds: Array,
) -> None:  # fmt: skip
    """Write the `bounds` Σ_j b_j min_i C_ij of `items`; within `cap`, the better of that and Σ_i a_i min_j C_ij.

    `nearest` is scratch space for one vector.
    """
    first, width = 0, entries.shape[1]
    for at in range(len(items)):
        span = slice(offsets[items[at]], offsets[items[at] + 1])
        own, b, theirs, ours = words[span], weights[span], 0.0, 0.0
        for j in range(len(own)):
            theirs += b[j] * costs[least[np.uint32(own[j])]]
        for lane in range(0, len(a) if lowered(theirs, theirs) <= cap else 0, simd.BYTES):
            lowest = simd.splat(np.uint8(TOP))
            for row in rows[first : first + len(own)]:
                lowest = simd.minimum(lowest, simd.load(entries, row * width + lane))
            simd.store(nearest, 0, lowest)
            for i in range(min(simd.BYTES, len(a) - lane)):
                ours += a[np.uint64(lane + i)] * costs[nearest[i]]
        bounds[at] = lowered(max(theirs, ours), max(theirs, ours))
        first += len(own)
