"""The query loop of the inverted index, whose bound `inverted.py` states. Distances here count steps.

Postings are added to an accumulator for every row, a term at a time. Dense lists are then read only for the
blocks of rows that they could still bring among the nearest, as in MaxScore (Turtle and Flood, 1995): first
those of the query's large values, and then its many small ones for the few blocks that remain.
"""

from typing import NamedTuple

import numpy as np

from ..base import simd, topk
from ..base.jit import jit
from ..base.rounding import FLOAT32_FORMULA, SLACK, float32_error
from ..base.rows import Fields
from ..base.sorting import sort
from ..measures import Array

BLOCK = simd.BYTES
"""How many rows share a vector of bytes."""

MAX_BYTE, MAX_STEPS = 2**8 - 1, 2**16 - 1
"""The largest values in a dense list and in a posting; more is cut off."""

HUGE = 1e30
"""Norms are cut off here, so that float32 sums stay finite."""

_SIDE_BY_SIDE = 8
"""The most dense lists that are read at a time."""

_SMALL = 1 / 20
"""A query's small values are its least, as many as can take this share of the threshold from a bound."""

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
    """How far above that bound the distance may lie, apart from the row's margin."""
    starts: Array
    stops: Array
    steps: Array
    """Its value for the postings from each of `starts` to `stops`."""
    lists: Array
    """The dense lists that it has a value in, ascending."""
    values: Array
    """Its byte for each, times the list's scale."""


def float32_margin(scales: Array) -> float:
    """The share of ‖q‖ + ‖x‖ by which float32 may change a bound, with dense lists of these `scales`.

    `_lower_bounds` rounds eight times at most, on terms that add up to less than four times that. Each pass
    of `_subtract_dense` rounds once more. In each of its two calls, a pass but the last sums to over
    `MAX_STEPS` with the value that ends it.
    """
    passes = 2 + 3 * MAX_BYTE * int(scales.sum(dtype=np.int64)) // MAX_STEPS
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
    norm, cut_off, rounded_up, total, count = 0.0, 0.0, 0, 0, 0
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
            rounded_up, steps = rounded_up + scale - 1, steps - MAX_BYTE * scale
        starts[count], stops[count], rests[count] = lists[own], lists[own + 1], steps
        count += steps > 0
    margin = index.margin * (norm + rounded_up + 1)  # values far below a step count whole ones, or underflow
    lowered, error = norm - margin - 2 * cut_off, 4 * margin + 2 * (cut_off + rounded_up)
    if norm > HUGE:  # too far for float32: every row is a candidate
        lowered, error = -10 * HUGE, np.inf
    held, scaled, size = np.empty(len(dense), np.int64), np.empty(len(dense), np.int32), 0
    for number, byte in enumerate(dense):
        held[size], scaled[size] = number, byte * scales[number]
        size += byte > 0
    return _Terms(lowered, error, starts[:count], stops[:count], rests[:count], held[:size], scaled[:size])


@jit(allocates=False)
def _accumulate(index: InvertedIndex, terms: _Terms, allowed: Array, accumulators: Array) -> None:
    """Set each row's accumulator to Σ min(q, x) over the postings."""
    for row in range(len(allowed)):
        accumulators[row] = 0 if allowed[row] else _BARRED
    for row in range(len(allowed), len(index.norms)):
        accumulators[row] = _BARRED
    postings = index.postings
    for term, steps in enumerate(terms.steps):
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
    """Write the rows whose lower bounds are within the k-th least upper bound, sorted; return how many."""
    lower = accumulators.view(np.float32)  # bounds replace the sums in place, which keeps them in the cache
    minima, firsts = np.empty(len(index.norms) // BLOCK), np.empty(len(index.norms) // BLOCK, np.int64)
    distances, positions = topk.empty(2, k, threshold)
    likeliest, blocks, upper, rows = distances[0], positions[0], distances[1], positions[1]
    _lower_bounds(index.norms, terms.norm, accumulators, lower, minima)
    for block, least in enumerate(minima):
        if least < likeliest[0]:
            topk.push(likeliest, blocks, least, block)

    # `lower` still lacks the dense lists. Finish the k likeliest blocks, then all that may still matter.
    found, dense_most = 0, _most_taken(terms.values, MAX_STEPS)
    for cut in (likeliest[0], _BEYOND):
        within, chosen = min(cut, (upper[0] + dense_most) * (1 + FLOAT32_FORMULA)), 0
        for block in range(len(minima)):
            if minima[block] <= within:
                firsts[chosen], minima[block], chosen = block * BLOCK, np.inf, chosen + 1
        chosen = _finish_blocks(index, terms, upper[0], firsts[:chosen], lower)
        found += _collect(index, terms.error, lower, firsts[:chosen], upper, rows, items[found:])
    kept = 0
    for row in items[:found]:
        items[kept], bounds[kept] = row, lower[row]
        kept += lower[row] <= upper[0] * SLACK
    sort(bounds[:kept], items[:kept])
    return kept


@jit(allocates=False)
def _collect(
    index: InvertedIndex, error: float, lower: Array, firsts: Array, upper: Array, rows: Array, items: Array
) -> int:
    """Write the rows of some blocks that are within the heap of `upper` bounds, and push them."""
    found = 0
    for block in firsts:
        for first in range(block, block + BLOCK, 16):
            close = simd.at_most(
                simd.load(lower, first), simd.splat(np.float32(upper[0] * (1 + FLOAT32_FORMULA)))
            )
            while close:
                row, close = first + simd.trailing_zeros(close), close & (close - np.uint64(1))
                items[found], found = row, found + 1
                most = lower[row] + error + 4 * index.margin * index.norms[row]
                if most < upper[0] and index.norms[row] < HUGE / 10:
                    topk.push(upper, rows, most, row)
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


@jit(allocates=False)
def _most_taken(values: Array, largest: int) -> float:
    """The most that the dense lists with `values` up to the `largest` can take from a bound."""
    total = 0
    for entry in range(len(values)):
        total += values[entry] if values[entry] <= largest else 0
    return 2.0 * total


@jit
def _finish_blocks(index: InvertedIndex, terms: _Terms, threshold: float, firsts: Array, lower: Array) -> int:
    """Complete the bounds of those blocks that stay within `threshold`, move them to the front, and count."""
    small, large = 0, MAX_STEPS + 1
    while large - small > 1 + small // 8:
        middle = (small + large) // 2
        fits = _most_taken(terms.values, middle) <= threshold * _SMALL
        small, large = (middle, large) if fits else (small, middle)
    _subtract_dense(index, terms, (small, MAX_STEPS), firsts, lower)
    within, kept = (threshold + _most_taken(terms.values, small)) * (1 + FLOAT32_FORMULA), 0
    for first in firsts:
        firsts[kept] = first
        kept += simd.least(simd.load(lower, first, BLOCK)) <= within
    _subtract_dense(index, terms, (0, small), firsts[:kept], lower)
    return kept


@jit
def _subtract_dense(
    index: InvertedIndex, terms: _Terms, span: tuple[int, int], firsts: Array, lower: Array
) -> None:
    """Take 2 Σ min(q, x) from the bounds of the blocks that start at `firsts`, for span[0] < q <= span[1].

    Sums are narrow: a byte for a group of lists with one scale, and 16 bits for a pass over some groups.
    """
    dense, scales, lists, values = index.dense, index.scales, terms.lists, terms.values
    starts, fours = np.empty(_SIDE_BY_SIDE, np.int64), np.empty(_SIDE_BY_SIDE, np.uint32)
    sums, own_bytes, entry = np.empty(len(firsts) * BLOCK, np.uint16), fours.view(np.uint8), 0
    while entry < len(lists):
        for at in range(len(sums)):
            sums[at] = 0
        room = MAX_STEPS
        while entry < len(lists) and values[entry] <= room:
            scale, size = np.int64(scales[lists[entry]]), 0
            group_room = min(room, MAX_BYTE * scale)
            while entry < len(lists) and size < _SIDE_BY_SIDE and scales[lists[entry]] == scale:
                if span[0] < values[entry] <= span[1]:
                    if values[entry] > group_room:
                        break
                    starts[size] = lists[entry] * dense.shape[1]
                    fours[size] = np.uint32(values[entry]) // np.uint32(scale) * 0x01010101
                    size, room, group_room = size + 1, room - values[entry], group_room - values[entry]
                entry += 1
            factor = simd.splat(np.uint16(scale), BLOCK)
            for block in range(len(firsts) if size else 0):
                first, total = firsts[block], simd.splat(np.uint8(0))
                for own in range(size):
                    total += simd.minimum(
                        simd.load(dense, starts[own] + first), simd.splat4(own_bytes, 4 * own)
                    )
                shared = simd.convert(total, np.uint16) * factor
                simd.store(sums, block * BLOCK, simd.load(sums, block * BLOCK, BLOCK) + shared)
        for block in range(len(firsts) if room < MAX_STEPS else 0):
            summed = simd.convert(simd.load(sums, block * BLOCK, BLOCK), np.float32)
            simd.store(lower, firsts[block], simd.load(lower, firsts[block], BLOCK) - (summed + summed))
