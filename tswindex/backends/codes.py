"""Sketches stored at two levels of detail, each giving a lower bound on the distance between sketches.

The coarse code is 64 bytes: sums of buckets, each clamped to a range and rounded to one of 256 levels.
Clamping moves both of two numbers the same way, so with `excess` what it cut off and `error` the rounding,

    ‖a − b‖₁ ≥ Σ step · |code a − code b| + |excess a − excess b| − error a − error b.

The fine code is the upper half of each float32 bucket.
"""

import numpy as np

from ..base import simd, topk
from ..base.jit import jit
from ..base.sorting import sort
from ..measures import Array
from .buckets import GROUPS

COARSE = GROUPS
"""The bytes of a coarse code."""

BLOCK = 16
"""Coarse codes are interleaved this many at a time, four bytes of each to a vector."""

_INFINITY = 0x7F800000
"""The bits of an infinite float32."""

_TILE = 16
"""So many blocks stay in the first cache while every query of a batch passes over them."""

Coarse = tuple[Array, Array, Array, Array, Array, float]
"""The `interleaved` codes, their excesses and errors, and the `coarse_ranges`."""

Fine = tuple[Array, Array, float, float]
"""The codes, their errors with the slacks, the fold's unit, and the grain."""


def coarse_ranges(sums: Array) -> tuple[Array, Array, float]:
    """The low end of each column's range, and its step as a whole multiple (int8) of the returned grain."""
    ordered = np.sort(sums[:: 1 + len(sums) // 1024], axis=0)
    trimmed = (len(ordered) + 80) // 100
    lows, spans = ordered[trimmed].copy(), ordered[-1 - trimmed] - ordered[trimmed]
    grain = max(spans.max(), 2.0**-20) / (255 * 127)
    return lows, np.clip(np.ceil(spans / (255 * grain)), 1, 127).astype(np.int8), grain


@jit(reassociate=True)
def coarsen(sketches: Array) -> Array:
    """The sums of runs of buckets, 64 a sketch."""
    run, sums = sketches.shape[1] // COARSE, np.empty((len(sketches), COARSE))
    for row in range(len(sketches)):
        for column in range(COARSE):
            total = 0.0
            for bucket in range(run):
                total += sketches[row, np.uint64(column * run + bucket)]
            sums[row, column] = total
    return sums


@jit(reassociate=True)
def coarse_codes(
    sums: Array, slacks: Array, lows: Array, steps: Array, grain: float
) -> tuple[Array, Array, Array]:
    """The codes of coarse `sums`, and their excesses and errors, in grains."""
    codes = np.empty((len(sums), COARSE), np.uint8)
    excesses, errors = np.empty(len(sums), np.float32), np.empty(len(sums), np.float32)
    for row in range(len(sums)):
        excess = error = 0.0
        for column in range(COARSE):
            level = (sums[row, column] - lows[column]) / (grain * steps[column])
            clamped = min(max(level, 0.0), 255.0)
            code = np.int32(clamped + 0.5)
            codes[row, column] = code
            excess += abs(level - clamped) * steps[column]
            error += abs(clamped - code) * steps[column]
        excesses[row] = excess
        errors[row] = (error + slacks[row] / grain) * (1 + 2.0**-20) + excess * 2.0**-20 + 1  # for float32
    return codes, excesses, errors


def interleaved(codes: Array) -> Array:
    """Coarse codes, a whole number of blocks of them, as `scan` reads them."""
    return codes.reshape(-1, BLOCK, COARSE // 4, 4).swapaxes(1, 2).reshape(-1, BLOCK * COARSE)


def fine_codes(sketches: Array) -> tuple[Array, Array]:
    """The codes of `sketches`, and how far each is from its sketch."""
    rounded = (sketches.view(np.uint32) + 0x8000) & 0xFFFF0000
    errors = np.abs(sketches - rounded.view(np.float32)).sum(axis=1, dtype=np.float64)
    return (rounded >> 16).astype(np.uint16), errors


@jit
def scan(coarse: Coarse, sketches: Array, slacks: Array) -> Array:
    """The coarse bound, in grains, from each of some queries to every row."""
    blocks, excesses, errors, lows, steps, grain = coarse
    codes, query_excesses, query_errors = coarse_codes(coarsen(sketches), slacks, lows, steps, grain)
    lower = np.empty((len(codes), len(excesses)), np.float32)
    for tile in range(0, len(blocks), _TILE):
        for query in range(len(codes)):
            excess, error = simd.splat(query_excesses[query]), simd.splat(query_errors[query])
            for block in range(tile, min(tile + _TILE, len(blocks))):
                sums = simd.splat(np.int32(0))
                for column in range(0, COARSE, 4):
                    simd.prefetch(blocks, ((block + 4) * COARSE + column) * BLOCK)
                    ours = simd.load(blocks, (block * COARSE + column) * BLOCK)
                    theirs = simd.splat4(codes, query * COARSE + column)
                    gaps = simd.maximum(ours, theirs) - simd.minimum(ours, theirs)
                    sums = simd.dot4(sums, gaps, simd.splat4(steps, column))
                beyond = simd.load(excesses, block * BLOCK)
                bounds = simd.convert(sums, np.float32) + simd.maximum(beyond - excess, excess - beyond)
                bounds -= simd.load(errors, block * BLOCK) + error
                simd.store(lower, query * len(excesses) + block * BLOCK, bounds)
    return lower


@jit(inline=True)
def _fine_distance(fine: Array, row: int, sketches: Array, query: int) -> float:
    """A lower bound on the distance from a query's sketch to a row's fine code."""
    size, sums = fine.shape[1], simd.splat(np.float32(0))
    for bucket in range(0, size, 16):
        halves = simd.convert(simd.load(fine, row * size + bucket, 16), np.uint32)
        ours = simd.reinterpret(halves * simd.splat(np.uint32(1 << 16)), np.float32)
        theirs = simd.load(sketches, query * size + bucket)
        sums += simd.maximum(ours - theirs, theirs - ours)
    return simd.total(sums) * (1 - size * 2.0**-26)


@jit
def _cut(lower: Array, allowed: Array, most: int) -> float:
    """A bound with `most` allowed rows within it, or a few more, from the minima of classes of rows."""
    minima, flags = np.empty(-(-2 * most // BLOCK) * BLOCK, np.float32), allowed.view(np.uint8)
    never, whole, place = simd.splat(np.float32(np.inf)), len(allowed) - BLOCK + 1, 0
    for block in range(0, len(minima), BLOCK):
        simd.store(minima, block, never)
    for block in range(0, whole, BLOCK):
        barred = simd.splat(np.uint32(1)) - simd.convert(simd.load(flags, block, BLOCK), np.uint32)
        floor = simd.reinterpret(barred * simd.splat(np.uint32(_INFINITY)), np.float32)
        bounds = simd.maximum(simd.load(lower, block), floor)
        simd.store(minima, place, simd.minimum(bounds, simd.load(minima, place)))
        place = place + BLOCK if place + BLOCK < len(minima) else 0
    low, high = 0, _INFINITY  # floats that are not negative are in the order of their bits
    while high - low > 2**14:
        middle, within = (low + high) // 2, np.int32(0)
        value = np.int32(middle).view(np.float32)
        for place in range(len(minima)):
            within += minima[place] <= value
        low, high = (low, middle) if within >= most else (middle, high)
    return np.float64(np.int32(high).view(np.float32))


@jit(inline=True)
def _within(lower: Array, query: int, limit: float, allowed: Array, items: Array, stop: int) -> int:
    """Add to `items[:stop]` the allowed rows that are within `limit` of a query; return the new stop."""
    for block in range(0, len(allowed), BLOCK):
        close = simd.at_most(simd.load(lower, query * lower.shape[1] + block), simd.splat(np.float32(limit)))
        while close:
            row = block + simd.trailing_zeros(close)
            close &= close - np.uint64(1)
            if row < len(allowed) and allowed[row]:
                items[stop] = row
                stop += 1
    return stop


@jit
def refine(
    lower: Array,
    fine: Fine,
    sketches: Array,
    slacks: Array,
    allowed: Array,
    nearest: Array,
    first_round: bool,
) -> tuple[Array, Array, Array, bool]:
    """Take from `lower` the rows within reach of each query's `nearest` so far, at first just the lowest.

    Return those whose fine bound is too, as a `Recheck` takes them, and whether any may be left in `lower`.
    """
    codes, errors, unit, grain = fine
    most = 2 * nearest.shape[1] + 2 if first_round else len(allowed)
    room = len(lower) * len(allowed)
    offsets, items, bounds = np.zeros(len(lower) + 1, np.int64), np.empty(room, np.int64), np.empty(room)
    more, kept = False, offsets[0]
    for query in range(len(lower)):
        limit, first = nearest[query, 0] * topk.SLACK, kept
        reach = limit / unit / grain * (1 + 2.0**-22)
        cut = _cut(lower[query], allowed, most) if most < len(allowed) else np.inf
        more |= cut < reach
        found = _within(lower, query, min(cut, reach), allowed, items, first)
        for entry in range(first, found):
            ahead = items[min(entry + 6, found - 1)]
            for bucket in range(0, codes.shape[1], 32):
                simd.prefetch(codes, ahead * codes.shape[1] + bucket)
            simd.prefetch(errors, ahead)
            row = items[entry]
            bound = (_fine_distance(codes, row, sketches, query) - errors[row] - slacks[query]) * unit
            items[kept], bounds[kept], lower[query, row] = row, bound, np.nan
            kept += bound <= limit
        sort(bounds[first:kept], items[first:kept])
        offsets[query + 1] = kept
    return offsets, items[:kept], bounds[:kept], more
