"""The query loop of the inverted index. Distances here are counted in steps."""

import numpy as np

from .. import simd, topk
from ..jit import inlined, kernel
from ..measures import Array
from .selection import LANES, shortlist

BLOCK = simd.BYTES
"""How many rows lie side by side in the bytes of a crowded list."""

BYTE, MOST = 2**8 - 1, 2**16 - 1
"""The most steps in a byte, and in a value; a larger value is cut off."""

Arrays = tuple[Array, ...]


@kernel
def scan(
    index: Arrays,
    step: float,
    width: int,
    offsets: Array,
    columns: Array,
    values: Array,
    allowed: Array,
    nearest: Array,
) -> Arrays:
    """The offsets, rows and lower bounds of each query's candidates."""
    bytes_, norms, errors = index[4:]
    count, k = len(allowed), min(nearest.shape[1], len(allowed))
    firsts = np.zeros(len(offsets), np.int64)
    items, bounds = np.empty(len(nearest) * count, np.int64), np.empty(len(nearest) * count)
    shared, lower, heap = np.empty(MOST + 1, np.int32), np.empty(len(norms), np.float32), np.empty(k)
    crowded, caps = np.empty(bytes_.shape[1], np.uint32), np.empty(bytes_.shape[1], np.uint8)
    done = np.empty(len(bytes_), np.bool_)
    for query in range(len(nearest)):
        first, stop, at = offsets[query], offsets[query + 1], firsts[query]
        for row in range(len(norms)):
            shared[row] = 0
        norm, spread, size = _share(
            index, step, width, columns[first:stop], values[first:stop], shared, crowded, caps
        )
        for row in range(len(norms)):
            lower[row] = norms[row] + np.float32(norm) - np.float32(2) * np.float32(shared[row])
        for place in range(k):
            heap[place] = nearest[query, place] / step
        for block in range(len(done)):
            done[block] = False

        # `lower` still lacks the crowded lists. Complete the likeliest rows for a limit, then all within it.
        limit, reach = heap[0], 0.0
        if k < count and shortlist(lower, errors, spread, allowed, heap, items[at:], bounds[at:]) >= k:
            farthest = 0.0
            for row in items[at : at + k]:
                _complete(bytes_, crowded, caps, size, row // BLOCK, done, lower)
                farthest = max(farthest, np.float64(lower[row]) + errors[row] + spread)
            limit = min(limit, farthest)
        for place in range(size):
            reach += 2.0 * caps[place]
        within = simd.splat(np.float32((limit * topk.SLACK + reach) * (1 + 2.0**-22)))
        for row in range(0, len(norms), LANES):
            if simd.at_most(simd.load(lower, row), within):
                _complete(bytes_, crowded, caps, size, row // BLOCK, done, lower)

        firsts[query + 1] = at + shortlist(lower, errors, spread, allowed, heap, items[at:], bounds[at:])
        for candidate in range(at, firsts[query + 1]):
            bounds[candidate] *= step
    return firsts, items, bounds


@kernel
def _share(
    index: Arrays,
    step: float,
    width: int,
    columns: Array,
    values: Array,
    shared: Array,
    crowded: Array,
    caps: Array,
) -> tuple[float, float, int]:
    """Add Σ min(q, x) over the postings to `shared`, and write down the query's crowded lists and their steps.

    Returns what the query adds to a lower bound, how far above that bound the truth may lie, and how many
    crowded lists there are.
    """
    lists, starts, peaks, postings = index[:4]
    norm, unsure, used, total, size = 0.0, 0.0, 0, 0, 0
    for entry in range(len(columns)):
        value, key = abs(values[entry]) * (1 / step), columns[entry] + width * (values[entry] < 0)
        norm += value
        if columns[entry] >= width or key >= len(lists) or lists[key] == 0:
            continue
        own = lists[key] - 1
        steps = int(min(np.ceil(value), peaks[own], 2.0**30 - total))
        if steps == MOST or steps < peaks[own]:
            unsure += max(value - steps, 0.0)  # cut off: count it as shared
        used, total = used + 1, total + steps
        if own < len(crowded) and size < len(crowded):
            crowded[size], caps[size] = own, min(steps, BYTE)
            size, steps = size + 1, steps - BYTE
        if steps > 0:
            for place in range(np.uint64(starts[own]), np.uint64(starts[own + 1])):
                posting = postings[place]
                shared[posting & np.uint32(MOST)] += min(np.int64(posting >> 16), steps)
    if norm > 1e30:  # too far for float32: every row is a candidate
        return -1e31, np.inf, size
    return norm * (1 - 2.0**-20) - 2 * unsure, norm * 2.0**-18 + 2 * (unsure + used), size


@inlined
def _complete(
    bytes_: Array, crowded: Array, caps: Array, size: int, block: int, done: Array, lower: Array
) -> None:
    """Take 2 Σ min(q, x) over the crowded lists from the `lower` bounds of one block, once."""
    if not done[block]:
        done[block] = True
        base, total = block * bytes_.shape[1], simd.convert(simd.splat(np.uint8(0)), np.int32)
        for first in range(0, size, 256):  # 16 bits hold the sum of this many bytes
            sums = simd.convert(simd.splat(np.uint8(0)), np.uint16)
            for place in range(np.uint64(first), np.uint64(min(first + 256, size))):
                theirs = simd.load(bytes_, (base + crowded[place]) * BLOCK)
                sums += simd.convert(simd.minimum(theirs, simd.splat(caps[place])), np.uint16)
            total += simd.convert(sums, np.int32)
        shared = simd.convert(total, np.float32)
        simd.store(lower, block * BLOCK, simd.load(lower, block * BLOCK, 64) - (shared + shared))
