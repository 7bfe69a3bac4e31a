"""The query loop of the inverted index, whose bound `inverted.py` states. Distances here count steps.

Postings are added to an accumulator for every row, a term at a time. Dense lists are then read only for the
blocks of rows that they could still bring among the nearest, as in MaxScore (Turtle and Flood, 1995).
"""

from typing import NamedTuple

import numpy as np

from ..base import simd
from ..base.jit import jit
from ..base.rounding import FLOAT32_FORMULA, SLACK, float32_error
from ..base.rows import Fields
from ..base.sorting import keep_within, kth_least, sort
from ..measures import Array

BLOCK = simd.BYTES
"""How many rows share a vector of bytes."""

MAX_BYTE, MAX_STEPS = 2**8 - 1, 2**16 - 1
"""The largest values in a dense list and in a posting; more is cut off."""

HUGE = 1e30
"""Norms are cut off here, so that float32 sums stay finite."""

_SIDE_BY_SIDE = 8
"""The most dense lists that are read at a time."""

_AHEAD = 512
"""How many bytes ahead a dense list is fetched."""

_BARRED = -(2**31)
"""Where the accumulator of a row that is not allowed starts. It gains at most 2³⁰, so it stays negative."""

_BEYOND = 1e37
"""Above the bound of any row that is allowed."""


class InvertedIndex(NamedTuple):
    width: int
    step: float
    numbers: Array
    """The list of each key, or −1."""
    starts: Array
    postings: Array
    maxima: Array
    """The largest value in each list."""
    dense: Array
    scales: Array
    margin: float
    norms: Array
    """Of the rows, each lowered by the share `margin`."""


class _Terms(NamedTuple):
    """A query, quantised as the lists are."""

    norm: float
    """What it adds to a lower bound."""
    error: float
    """How far above that bound the distance may lie, apart from a share of 4 · margin of itself."""
    starts: Array
    stops: Array
    steps: Array
    """Its value for the postings from each of `starts` to `stops`."""
    lists: Array
    """The dense lists that it has a value in, ascending."""
    values: Array
    """Its byte for each, times the list's scale."""
    dense_most: float
    """The most that those lists can take from a bound."""


def float32_margin(scales: Array) -> float:
    """The share of ‖q‖ + ‖x‖ by which float32 may change a bound, with dense lists of these `scales`.

    `_lower_bounds` rounds eight times at most, on terms that add up to less than four times that. Each pass
    of `_subtract_dense` rounds once more, and any two in a row sum to over `MAX_STEPS`.
    """
    passes = 1 + 2 * MAX_BYTE * int(scales.sum(dtype=np.int64)) // MAX_STEPS
    return 4 * FLOAT32_FORMULA + float32_error(passes)


@jit
def scan(
    fields: Fields,
    offsets: Array,
    columns: Array,
    values: Array,
    allowed: Array,
    k: int,
    thresholds: Array,
) -> tuple[Array, Array, Array]:
    """The queries, items and bounds of `Candidates`, for queries with these sparse rows."""
    index, room, count = InvertedIndex(*fields), len(thresholds) * len(allowed), 0
    queries, items, bounds = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
    accumulators = np.empty(MAX_STEPS + 1 + BLOCK, np.int32)  # any posting is within it
    for query in range(len(thresholds)):
        own = slice(offsets[query], offsets[query + 1])
        terms = _quantised(index, columns[own], values[own])
        _accumulate(index, terms, allowed, accumulators)
        threshold = min(thresholds[query] / index.step, _BEYOND)
        size = _select(
            index, terms, accumulators, min(k, len(allowed)), threshold, items[count:], bounds[count:]
        )
        for pair in range(count, count + size):
            queries[pair] = query
            bounds[pair] *= index.step
        count += size
    return queries[:count], items[:count], bounds[:count]


@jit
def _quantised(index: InvertedIndex, columns: Array, values: Array) -> _Terms:
    starts, stops = np.empty(len(columns), np.int64), np.empty(len(columns), np.int64)
    rests, dense = np.empty(len(columns), np.int64), np.zeros(len(index.scales), np.uint8)
    norm, cut_off, rounded_up, dense_most, total, count = 0.0, 0.0, 0, 0.0, 0, 0
    numbers, maxima, scales, lists = index.numbers, index.maxima, index.scales, index.starts
    for entry in range(len(columns)):
        value, key = abs(values[entry]) * (1 / index.step), columns[entry] + index.width * (values[entry] < 0)
        norm += value
        if columns[entry] >= index.width or key >= len(numbers) or numbers[key] < 0:
            continue
        own = numbers[key]
        steps = int(min(np.ceil(value), maxima[own], 2.0**30 - total))
        if steps == MAX_STEPS or steps < maxima[own]:
            cut_off += max(value - steps, 0.0)  # a row may have that much too, so it counts as shared
        rounded_up, total = rounded_up + 1, total + steps
        if own < len(dense):
            scale = int(np.int64(scales[own]))
            dense[own] = min(np.ceil(steps / scale), MAX_BYTE)
            dense_most += 2.0 * dense[own] * scale
            rounded_up, steps = rounded_up + scale - 1, steps - MAX_BYTE * scale
        starts[count], stops[count], rests[count] = lists[own], lists[own + 1], steps
        count += steps > 0
    margin = index.margin * (norm + rounded_up + 1)  # values far below a step count whole ones, or underflow
    lowered, error = norm - margin - 2 * cut_off, 8 * margin + 2 * (cut_off + rounded_up)
    if norm > HUGE:  # too far for float32: every row is a candidate
        lowered, error = -10 * HUGE, np.inf
    held, scaled, size = np.empty(len(dense), np.int64), np.empty(len(dense), np.int64), 0
    for number, byte in enumerate(dense):
        held[size], scaled[size] = number, byte * scales[number]
        size += int(byte > 0)
    return _Terms(
        lowered, error, starts[:count], stops[:count], rests[:count], held[:size], scaled[:size], dense_most
    )


@jit(allocates=False)
def _accumulate(index: InvertedIndex, terms: _Terms, allowed: Array, accumulators: Array) -> None:
    """Set each row's accumulator to Σ min(q, x) over the postings."""
    for row in range(len(allowed)):
        accumulators[row] = 0 if allowed[row] else _BARRED
    for row in range(len(allowed), len(index.norms)):
        accumulators[row] = _BARRED
    postings = index.postings
    for term, steps in enumerate(terms.steps):
        for line in range(4):
            simd.prefetch(postings, terms.starts[min(term + 2, len(terms.steps) - 1)] + 16 * line)
        for entry in range(np.uint64(terms.starts[term]), np.uint64(terms.stops[term])):
            posting = postings[entry]
            accumulators[posting & np.uint32(MAX_STEPS)] += min(np.int64(posting >> 16), steps)


@jit
def _select(
    index: InvertedIndex,
    terms: _Terms,
    accumulators: Array,
    k: int,
    threshold: float,
    items: Array,
    bounds: Array,
) -> int:
    """Write the rows whose lower bounds are within the k-th least upper bound, and return how many."""
    lower = accumulators.view(np.float32)  # bounds replace the sums in place, which keeps them in the cache
    minima, firsts = np.empty(len(index.norms) // BLOCK), np.empty(len(index.norms) // BLOCK, np.int64)
    _lower_bounds(index.norms, terms.norm, accumulators, lower, minima)

    # `lower` still lacks the dense lists. Finish the k likeliest blocks, then all that may still matter.
    found, kth = 0, np.inf
    for cut in (kth_least(minima, k), _BEYOND):
        within, chosen = min(cut, (threshold + terms.dense_most) * (1 + FLOAT32_FORMULA)), 0
        for block in range(len(minima)):
            if minima[block] <= within:
                firsts[chosen], minima[block], chosen = block * BLOCK, np.inf, chosen + 1
        _subtract_dense(index, terms, firsts[:chosen], lower)
        found += _collect(lower, firsts[:chosen], threshold, items[found:], bounds[found:])
        kth = kth_least(bounds[:found], k)
        if kth < HUGE / 10:  # or else a norm may have been cut off. Here ‖x‖ ≤ ‖q‖ + distance
            threshold = min(threshold, (kth + terms.error) / (1 - 4 * index.margin))
        found = keep_within(bounds[:found], items[:found], threshold * SLACK)
    likeliest = keep_within(bounds[:found], items[:found], kth)
    sort(bounds[likeliest:found], items[likeliest:found])
    return found


@jit(allocates=False)
def _collect(lower: Array, firsts: Array, threshold: float, items: Array, bounds: Array) -> int:
    """Write the rows of some blocks that are within `threshold`, and their bounds."""
    found, limit = 0, simd.splat(np.float32(threshold * (1 + FLOAT32_FORMULA)), BLOCK)
    for first in firsts:
        close = simd.at_most(simd.load(lower, first, BLOCK), limit)
        while close:
            row, close = first + simd.trailing_zeros(close), close & (close - np.uint64(1))
            items[found], bounds[found], found = row, lower[row], found + 1
    return found


@jit(allocates=False)
def _lower_bounds(norms: Array, norm: float, accumulators: Array, lower: Array, minima: Array) -> None:
    """Write ‖q‖ + ‖x‖ − 2 Σ min(q, x) for each row, or infinity if it is barred, and each block's least."""
    own, zero, vast = simd.splat(np.float32(norm)), simd.splat(np.float32(0)), simd.splat(np.float32(3e38))
    for block in range(len(minima)):
        least = simd.splat(np.float32(np.inf))
        for at in range(block * BLOCK, (block + 1) * BLOCK, 16):
            sums = simd.convert(simd.load(accumulators, at), np.float32)
            bounds = simd.load(norms, at) + own - (sums + sums) - simd.minimum(sums, zero) * vast
            simd.store(lower, at, bounds)
            least = simd.minimum(least, bounds)
        minima[block] = simd.least(least)


@jit
def _subtract_dense(index: InvertedIndex, terms: _Terms, firsts: Array, lower: Array) -> None:
    """Take 2 Σ min(q, x) over the dense lists from the bounds of the blocks that start at `firsts`.

    Sums are narrow: a byte for a group of lists with one scale, and 16 bits for a pass over some groups.
    """
    dense, scales, lists, values = index.dense, index.scales, terms.lists, terms.values
    starts, fours = np.empty(_SIDE_BY_SIDE, np.int64), np.empty(_SIDE_BY_SIDE, np.uint32)
    sums, own_bytes, entry = np.empty(len(firsts) * BLOCK, np.uint16), fours.view(np.uint8), 0
    while entry < len(lists) and len(firsts):
        for at in range(len(sums)):
            sums[at] = 0
        room = MAX_STEPS
        while entry < len(lists) and values[entry] <= room:
            scale, size = scales[lists[entry]], 0
            group_room = min(room, MAX_BYTE * scale)
            while size < _SIDE_BY_SIDE and entry < len(lists):
                if scales[lists[entry]] != scale or values[entry] > group_room:
                    break
                starts[size] = lists[entry] * dense.shape[1]
                fours[size] = np.uint32(values[entry]) // scale * 0x01010101
                room, group_room = room - values[entry], group_room - values[entry]
                size, entry = size + 1, entry + 1
            factor = simd.splat(np.uint16(scale), BLOCK)
            for block, first in enumerate(firsts):
                total = simd.splat(np.uint8(0))
                for own in range(size):
                    simd.prefetch(dense, starts[own] + first + _AHEAD)
                    theirs = simd.load(dense, starts[own] + first)
                    total += simd.minimum(theirs, simd.splat4(own_bytes, 4 * own))
                shared = simd.convert(total, np.uint16) * factor
                simd.store(sums, block * BLOCK, simd.load(sums, block * BLOCK, BLOCK) + shared)
        for block, first in enumerate(firsts):
            summed = simd.convert(simd.load(sums, block * BLOCK, BLOCK), np.float32)
            simd.store(lower, first, simd.load(lower, first, BLOCK) - (summed + summed))
