"""The query loop of the inverted index. Distances here are counted in steps."""

import numpy as np

from .. import simd, topk
from ..jit import kernel
from ..measures import Array
from .selection import shortlist

BLOCK = simd.BYTES
"""How many rows share a vector of bytes."""

BYTE, MOST = 2**8 - 1, 2**16 - 1
"""The most strides in a byte, and the most steps in a value; a larger value is cut off."""

_STREAMS = 8
"""How many crowded lists are read side by side."""

Arrays = tuple[Array, ...]


@kernel
def scan(index: Arrays, step: float, width: int, rows: Arrays, allowed: Array, nearest: Array) -> Arrays:
    """The offsets, rows and lower bounds of each query's candidates."""
    strides, bytes_, norms, errors = index[4:]
    count, k = len(allowed), min(nearest.shape[1], len(allowed))
    firsts = np.empty(len(nearest) + 1, np.int64)
    items, bounds = np.empty(len(nearest) * count, np.int64), np.empty(len(nearest) * count)
    shared, lower, heap = np.empty(MOST + 1 + BLOCK, np.int32), np.empty(len(norms), np.float32), np.empty(k)
    crowded, caps = np.empty(len(strides), np.int64), np.empty(len(strides), np.uint8)
    blocks, done = np.empty(len(norms) // BLOCK, np.int64), np.empty(len(norms) // BLOCK, np.uint8)
    sums, firsts[0] = np.empty(len(norms), np.uint16), 0
    for query in range(len(nearest)):
        for row in range(len(norms)):
            shared[row] = 0
        norm, spread, reach, size = _share(index, step, width, rows, query, shared, crowded, caps)
        for row in range(len(norms)):
            lower[row] = norms[row] + np.float32(norm) - np.float32(2) * np.float32(shared[row])
        for place in range(k):
            heap[place] = nearest[query, place] / step
        for block in range(len(done)):
            done[block] = 0

        # `lower` still lacks the crowded lists. Complete the likeliest rows for a limit, then all within it.
        at, limit, chosen = firsts[query], heap[0], np.int64(0)
        if k < count and shortlist(lower, errors, 0.0, allowed, heap, items[at:], bounds[at:]) >= k:
            for row in items[at : at + k]:
                if not done[row // BLOCK]:
                    done[row // BLOCK], blocks[chosen], chosen = 1, row // BLOCK * BLOCK, chosen + 1
            _complete(bytes_, strides, crowded[:size], caps, blocks[:chosen], sums, lower)
            farthest = 0.0
            for row in items[at : at + k]:
                farthest = max(farthest, np.float64(lower[row]) + errors[row] + spread)
            limit = min(limit, farthest)
        within, chosen = np.float32((limit * topk.SLACK + reach) * (1 + 2.0**-22)), np.int64(0)
        for block in range(len(done)):
            blocks[chosen] = block * BLOCK
            chosen += (simd.least(simd.load(lower, block * BLOCK, 64)) <= within) & (done[block] == 0)
        _complete(bytes_, strides, crowded[:size], caps, blocks[:chosen], sums, lower)

        firsts[query + 1] = at + shortlist(lower, errors, spread, allowed, heap, items[at:], bounds[at:])
        for candidate in range(at, firsts[query + 1]):
            bounds[candidate] *= step
    return firsts, items, bounds


@kernel
def _share(
    index: Arrays,
    step: float,
    width: int,
    rows: Arrays,
    query: int,
    shared: Array,
    crowded: Array,
    caps: Array,
) -> tuple[float, float, float, int]:
    """Add Σ min(q, x) over the postings to `shared`, and write down the query's crowded lists and strides.

    Returns what the query adds to a lower bound, how far above that bound the truth may lie, the most that
    the crowded lists can take from it, and how many of them there are.
    """
    (lists, starts, peaks, postings, strides), (offsets, columns, values) = index[:5], rows
    norm, unsure, rounding, total = 0.0, 0.0, 0, 0
    for own in range(len(caps)):
        caps[own] = 0
    for entry in range(offsets[query], offsets[query + 1]):
        value, key = abs(values[entry]) * (1 / step), columns[entry] + width * (values[entry] < 0)
        norm += value
        if columns[entry] >= width or key >= len(lists) or lists[key] == 0:
            continue
        own = lists[key] - 1
        steps = int(min(np.ceil(value), peaks[own], 2.0**30 - total))
        if steps == MOST or steps < peaks[own]:
            unsure += max(value - steps, 0.0)  # cut off: count it as shared
        rounding, total = rounding + 1, total + steps
        if own < len(strides):
            caps[own] = min(np.ceil(steps / strides[own]), BYTE)
            rounding, steps = rounding + np.int64(strides[own]) - 1, steps - BYTE * np.int64(strides[own])
        if steps > 0:
            for place in range(np.uint64(starts[own]), np.uint64(starts[own + 1])):
                posting = postings[place]
                shared[posting & np.uint32(MOST)] += min(np.int64(posting >> 16), steps)
    size, reach = 0, 0
    for own in range(len(caps)):
        cap = np.int64(caps[own])
        crowded[size], caps[size] = own, cap
        size, reach = size + (cap > 0), reach + 2 * cap * np.int64(strides[own])
    if norm > 1e30:  # too far for float32: every row is a candidate
        return -1e31, np.inf, float(reach), size
    return norm * (1 - 2.0**-18) - 2 * unsure, norm * 2.0**-16 + 2 * (unsure + rounding), float(reach), size


@kernel
def _complete(
    bytes_: Array, strides: Array, crowded: Array, caps: Array, blocks: Array, sums: Array, lower: Array
) -> None:
    """Take 2 Σ min(q, x) over the `crowded` lists from the `lower` bounds of the rows of some `blocks`."""
    first = 0
    while first < len(crowded):
        stride, stop = strides[crowded[first]], first
        while stop < min(len(crowded), first + 256) and strides[crowded[stop]] == stride:
            stop += 1  # 16 bits hold the sum of 256 bytes
        for place in range(len(blocks)):
            simd.store(sums, place * BLOCK, simd.convert(simd.splat(np.uint8(0)), np.uint16))
        for group in range(first, stop, _STREAMS):
            for place in range(len(blocks)):
                total = simd.load(sums, place * BLOCK, 64)
                for own in range(np.uint64(group), np.uint64(min(group + _STREAMS, stop))):
                    theirs = simd.load(bytes_, crowded[own] * bytes_.shape[1] + blocks[place])
                    total += simd.convert(simd.minimum(theirs, simd.splat(caps[own])), np.uint16)
                simd.store(sums, place * BLOCK, total)
        scale, first = simd.convert(simd.splat(stride), np.float32), stop
        for place in range(len(blocks)):
            shared = simd.convert(simd.load(sums, place * BLOCK, 64), np.float32) * scale
            simd.store(lower, blocks[place], simd.load(lower, blocks[place], 64) - (shared + shared))
