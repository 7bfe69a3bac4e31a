"""The query loop of the inverted index. Distances here are counted in steps."""

import numpy as np

from ..base import simd, topk
from ..base.jit import jit
from ..measures import Array

BLOCK = simd.BYTES
"""How many rows share a vector of bytes."""

BYTE, MOST = 2**8 - 1, 2**16 - 1
"""The most strides in a byte, and the most steps in a value; a larger value is cut off."""

_STREAMS = 8
"""How many crowded lists are read side by side."""

_SUMMED = 256
"""How many bytes 16 bits hold the sum of."""

_FAR = 1e37
"""Beyond any row that is allowed."""

_BARRED = -(2**31)
"""Where the sum of a row that is not allowed starts. Sums are at most 2³⁰, so it stays negative."""

Arrays = tuple[Array, ...]


def margin_of(strides: Array) -> float:
    """The share of its terms by which float32 may change a bound.

    It rounds a few times in `_bound`, and once more for each sum of crowded lists in `_complete`.
    """
    sums = 1 + int(np.count_nonzero(np.diff(strides))) + len(strides) // _SUMMED
    return (32 + sums) * 2.0**-24


@jit
def scan(
    index: Arrays, step: float, margin: float, width: int, rows: Arrays, allowed: Array, nearest: Array
) -> Arrays:
    """The offsets, rows and lower bounds of each query's candidates, by bound."""
    postings, strides, bytes_, norms, errors = index[3:]
    count, k = len(allowed), min(nearest.shape[1], len(allowed))
    firsts, spans = np.empty(len(nearest) + 1, np.int64), np.empty(3 * len(rows[1]), np.int64)
    items, bounds = np.empty(len(nearest) * count, np.int64), np.empty(len(nearest) * count)
    shared = np.empty(MOST + 1 + BLOCK, np.int32)
    lower = shared.view(np.float32)  # bounds replace the sums in place, which keeps them in the cache
    crowded, caps = np.empty(len(strides), np.int64), np.empty(len(strides), np.uint8)
    blocks, minima = np.empty(len(norms) // BLOCK, np.int64), np.empty(len(norms) // BLOCK)
    sums, ceilings = np.empty(len(norms), np.uint16), np.empty(k)
    firsts[0] = 0
    for query in range(len(nearest)):
        norm, spread, reach, size, lists = _plan(
            index, step, margin, width, rows, query, spans, crowded, caps
        )
        for row in range(count):
            shared[row] = 0 if allowed[row] else _BARRED
        for row in range(count, len(norms)):
            shared[row] = _BARRED
        _share(postings, spans, lists, shared)
        for place in range(k):
            ceilings[place] = _FAR
        for block in range(len(minima)):
            minima[block] = _bound(norms, norm, shared, lower, block * BLOCK)
            _keep_if_less(ceilings, minima[block])
        likeliest = ceilings[0]

        # `lower` still lacks the crowded lists. Complete the k likeliest blocks, then all still in reach.
        # A part of a heap says nothing of its k-th least, so a run with fewer rows takes only the limit.
        for place in range(k):
            ceilings[place] = min(nearest[query, place if k == nearest.shape[1] else 0] / step, _FAR)
        found = first = firsts[query]
        for cut in (likeliest, _FAR):
            within, chosen = min(cut, (ceilings[0] * topk.SLACK + reach) * (1 + 2.0**-22)), np.int64(0)
            for block in range(len(minima)):
                if minima[block] <= within:
                    blocks[chosen], minima[block], chosen = block * BLOCK, np.inf, chosen + 1
            _complete(bytes_, strides, crowded[:size], caps, blocks[:chosen], sums, lower)
            found = _admit(lower, errors, spread, blocks[:chosen], ceilings, items, bounds, found)
        kept = first
        for entry in range(first, found):
            items[kept], bounds[kept], bound = items[entry], bounds[entry] * step, bounds[entry]
            kept += bound <= ceilings[0] * topk.SLACK
        topk.sort(bounds[first:], items[first:], kept - first)
        firsts[query + 1] = kept
    return firsts, items, bounds


@jit(allocates=False)
def _plan(
    index: Arrays,
    step: float,
    margin: float,
    width: int,
    rows: Arrays,
    query: int,
    spans: Array,
    crowded: Array,
    caps: Array,
) -> tuple[float, float, float, int, int]:
    """List a query's `spans` of postings (start, stop, steps), and its `crowded` lists with their `caps`.

    Returns what the query adds to a lower bound, how far above that bound the truth may lie, the most that
    the crowded lists can take from it, and how many crowded lists and spans there are.
    """
    (lists, starts, peaks, _, strides), (offsets, columns, values) = index[:5], rows
    norm, unsure, rounding, total, used = 0.0, 0.0, 0, 0, 0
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
            stride = int(np.int64(strides[own]))
            caps[own] = min(np.ceil(steps / stride), BYTE)
            rounding, steps = rounding + stride - 1, steps - BYTE * stride
        spans[3 * used], spans[3 * used + 1], spans[3 * used + 2] = starts[own], starts[own + 1], steps
        used += steps > 0
    size, reach = 0, 0
    for own in range(len(caps)):
        cap = int(np.int64(caps[own]))
        crowded[size], caps[size] = own, cap
        size, reach = size + (cap > 0), reach + 2 * cap * int(np.int64(strides[own]))
    if norm > 1e30:  # too far for float32: every row is a candidate
        return -1e31, np.inf, float(reach), size, used
    slack = margin * (norm + rounding + 1)  # values far below a step still count whole ones, or underflow
    return norm - slack - 2 * unsure, 4 * slack + 2 * (unsure + rounding), float(reach), size, used


@jit(allocates=False)
def _share(postings: Array, spans: Array, count: int, shared: Array) -> None:
    """Add min(q, x) to `shared` for each posting of the first `count` spans."""
    for span in range(count):
        if span + 2 < count:
            for line in range(8):
                simd.prefetch(postings, min(spans[3 * span + 6] + 16 * line, spans[3 * span + 7]))
        steps = spans[3 * span + 2]
        for place in range(np.uint64(spans[3 * span]), np.uint64(spans[3 * span + 1])):
            posting = postings[place]
            shared[posting & np.uint32(MOST)] += min(np.int64(posting >> 16), steps)


@jit(allocates=False)
def _bound(norms: Array, norm: float, shared: Array, lower: Array, first: int) -> float:
    """Write ‖q‖ + ‖x‖ − 2 `shared` for one block, or infinity for a barred row, and give the least."""
    own, zero, vast = simd.splat(np.float32(norm)), simd.splat(np.float32(0)), simd.splat(np.float32(3e38))
    least = simd.splat(np.float32(np.inf))
    for at in range(first, first + BLOCK, 16):
        sums = simd.convert(simd.load(shared, at), np.float32)
        bounds = simd.load(norms, at) + own - (sums + sums) - simd.minimum(sums, zero) * vast
        simd.store(lower, at, bounds)
        least = simd.minimum(least, bounds)
    return simd.least(least)


@jit(allocates=False)
def _admit(
    lower: Array,
    errors: Array,
    spread: float,
    blocks: Array,
    ceilings: Array,
    items: Array,
    bounds: Array,
    found: int,
) -> int:
    """Append to `items` and `bounds` the rows of `blocks` that may be among the nearest; count them all.

    A row's distance is at most `lower` + `errors` + `spread`, and `ceilings` is a heap of the k least such.
    """
    for block in blocks:
        for first in range(block, block + BLOCK, 16):
            close = simd.at_most(
                simd.load(lower, first), simd.splat(np.float32(ceilings[0] * (1 + 2.0**-22)))
            )
            while close:
                row = first + simd.trailing_zeros(close)
                close &= close - np.uint64(1)
                items[found], bounds[found], found = row, lower[row], found + 1
                _keep_if_less(ceilings, np.float64(lower[row]) + errors[row] + spread)
    return found


@jit(allocates=False)
def _keep_if_less(heap: Array, value: float) -> None:
    """Put `value` in the place of the greatest of a heap, if it is less."""
    if value < heap[0]:
        place = 0
        while 2 * place + 1 < len(heap):
            child = 2 * place + 1
            child += child + 1 < len(heap) and heap[child + 1] > heap[child]
            if heap[child] <= value:
                break
            heap[place], place = heap[child], child
        heap[place] = value


@jit(allocates=False)
def _complete(
    bytes_: Array, strides: Array, crowded: Array, caps: Array, blocks: Array, sums: Array, lower: Array
) -> None:
    """Take 2 Σ min(q, x) over the `crowded` lists from the `lower` bounds of the rows of some `blocks`."""
    first = 0
    while first < len(crowded):
        stride, stop = strides[crowded[first]], first
        while stop < min(len(crowded), first + _SUMMED) and strides[crowded[stop]] == stride:
            stop += 1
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
