"""Sketches quantised at two levels of detail, each giving a lower bound on the distance between sketches.

The coarse code is 64 bytes, as in a VA-file (Weber, Schek and Blott, 1998): sums of buckets, each clamped to
a range and rounded to one of 256 levels. With `excess` what the clamping cut off, and `error` the rounding,
the triangle inequality gives

    ‖a − b‖₁ ≥ Σ step · |code a − code b| + |excess a − excess b| − error a − error b.

The fine code is the upper half of each float32 bucket (bfloat16): ‖a − b‖₁ ≥ ‖a − code b‖₁ − ‖b − code b‖₁.
"""

from typing import NamedTuple

import numpy as np

from ..base import simd
from ..base.jit import jit
from ..base.rounding import FLOAT32_FORMULA, SLACK
from ..base.rows import Fields
from ..base.sorting import keep_within, kth_least, sort
from ..measures import Array
from .buckets import COARSE

BLOCK = 16
"""Coarse codes are interleaved this many at a time, four bytes of each to a vector."""

MAX_LEVEL, MAX_STEP = 255, 64
"""Format 1 has steps up to 127. With those, `small_dot4` may give a lower bound on the bound."""

_LARGEST = float(np.finfo(np.float32).max)


class Quantiser(NamedTuple):
    """Level l of the coarse sum c stands for `lows[c]` + l · `steps[c]` · `base_step`."""

    lows: Array
    steps: Array
    base_step: float


class Codes(NamedTuple):
    lows: Array
    steps: Array
    base_step: float
    """The `Quantiser`."""
    coarse: Array
    """`interleaved`."""
    excesses: Array
    errors: Array
    """Of the coarse codes and their sketches together, in base steps."""
    fine: Array
    fine_errors: Array
    """Of the fine codes and their sketches together."""
    fine_share: float
    """1 less the share by which float32 may raise the distance to a fine code."""
    unit: float
    """That of the sketches."""


def quantiser_for(sums: Array) -> Quantiser:
    """Levels that span all but a hundredth of the coarse `sums` at either end."""
    ordered = np.sort(sums[:: 1 + len(sums) // 1024], axis=0)
    trimmed = (len(ordered) + 80) // 100
    lows, spans = ordered[trimmed].copy(), ordered[-1 - trimmed] - ordered[trimmed]
    base_step = max(spans.max(), 1e-6) / (MAX_LEVEL * MAX_STEP)
    steps = np.ceil(spans / (MAX_LEVEL * base_step)).clip(1, MAX_STEP)
    return Quantiser(lows, steps.astype(np.int8), float(base_step))


@jit(reassociate=True)
def coarse_sums(sketches: Array) -> Array:
    """The sums of consecutive buckets, 64 a sketch."""
    size, sums = sketches.shape[1] // COARSE, np.empty((len(sketches), COARSE))
    for row in range(len(sketches)):
        for column in range(COARSE):
            total = 0.0
            for bucket in range(size):
                total += sketches[row, np.uint64(column * size + bucket)]
            sums[row, column] = total
    return sums


@jit(reassociate=True)
def coarse_codes(quantiser: Quantiser, sums: Array, sketch_errors: Array) -> tuple[Array, Array, Array]:
    """The codes of coarse `sums`, and their excesses and errors in base steps."""
    lows, steps, base_step = quantiser
    codes = np.empty((len(sums), COARSE), np.uint8)
    excesses, errors = np.empty(len(sums), np.float32), np.empty(len(sums), np.float32)
    for row in range(len(sums)):
        excess, error = 0.0, sketch_errors[row] / base_step
        for column in range(COARSE):
            level = (sums[row, column] - lows[column]) / (base_step * steps[column])
            clamped = min(max(level, 0.0), float(MAX_LEVEL))
            code = np.int32(clamped + 0.5)
            codes[row, column] = code
            excess += abs(level - clamped) * steps[column]
            error += abs(clamped - code) * steps[column]
        excesses[row] = excess
        errors[row] = error + FLOAT32_FORMULA * (COARSE * MAX_LEVEL * MAX_STEP + excess + error)
    return codes, excesses, errors


def interleaved(codes: Array) -> Array:
    """Coarse codes, a whole number of blocks of them, as `coarse_bounds` reads them."""
    return codes.reshape(-1, BLOCK, COARSE // 4, 4).swapaxes(1, 2).reshape(-1, BLOCK * COARSE)


def fine_codes(sketches: Array) -> tuple[Array, Array]:
    """The codes of `sketches`, and how far each is from its sketch."""
    rounded = (sketches.view(np.uint32) + 0x8000) & 0xFFFF0000
    errors = np.abs(sketches - rounded.view(np.float32)).sum(axis=1, dtype=np.float64)
    return (rounded >> 16).astype(np.uint16), errors


@jit
def coarse_bounds(fields: Fields, sketches: Array, sketch_errors: Array) -> Array:
    """The coarse bound, in base steps, from each of some queries to every row."""
    codes = Codes(*fields)
    quantiser = Quantiser(codes.lows, codes.steps, codes.base_step)
    own, excesses, errors = coarse_codes(quantiser, coarse_sums(sketches), sketch_errors)
    lower = np.empty((len(own), len(codes.errors)), np.float32)
    for query in range(len(own)):
        excess, error = simd.splat(excesses[query]), simd.splat(errors[query])
        for first in range(0, len(codes.errors), BLOCK):
            sums = simd.splat(np.int32(0))
            for column in range(0, COARSE, 4):
                simd.prefetch(codes.coarse, (first + 4 * BLOCK) * COARSE + column * BLOCK)
                ours = simd.splat4(own, query * COARSE + column)
                theirs = simd.load(codes.coarse, first * COARSE + column * BLOCK)
                gaps = simd.maximum(ours, theirs) - simd.minimum(ours, theirs)
                sums = simd.small_dot4(sums, gaps, simd.splat4(codes.steps, column))
            bounds = simd.convert(sums, np.float32) + simd.absolute(simd.load(codes.excesses, first) - excess)
            bounds -= simd.load(codes.errors, first) + error
            simd.store(lower, query * lower.shape[1] + first, bounds)
    return lower


@jit(inline=True)
def _fine_bound(codes: Codes, row: int, sketch: Array, sketch_error: float) -> float:
    sums = simd.splat(np.float32(0))
    for bucket in range(0, len(sketch), 16):
        halves = simd.convert(simd.load(codes.fine, row * len(sketch) + bucket, 16), np.uint32)
        theirs = simd.reinterpret(halves * simd.splat(np.uint32(1 << 16)), np.float32)
        sums += simd.absolute(theirs - simd.load(sketch, bucket))
    return (simd.total(sums) * codes.fine_share - codes.fine_errors[row] - sketch_error) * codes.unit


@jit
def _cut(lower: Array, allowed: Array, count: int) -> float:
    """A bound with `count` allowed rows within it, or a few more, from the minima of classes of rows."""
    minima, flags = np.empty(-(-2 * count // BLOCK) * BLOCK, np.float32), allowed.view(np.uint8)
    never, at = simd.splat(np.float32(np.inf)), 0
    for first in range(0, len(minima), BLOCK):
        simd.store(minima, first, never)
    for first in range(0, len(allowed) - BLOCK + 1, BLOCK):
        barred = simd.at_most(simd.load(flags, first, BLOCK), simd.splat(np.uint8(0), BLOCK))
        bounds = simd.select(barred, never, simd.load(lower, first))
        simd.store(minima, at, simd.minimum(bounds, simd.load(minima, at)))
        at = at + BLOCK if at + BLOCK < len(minima) else 0
    return kth_least(minima, count)


@jit(inline=True)
def _take_within(lower: Array, limit: float, allowed: Array, items: Array) -> int:
    """Write the allowed rows whose `lower` bounds are within `limit`, and make those infinite; count them."""
    count, limits = 0, simd.splat(np.float32(min(limit, _LARGEST)))
    for first in range(0, len(allowed), BLOCK):
        close = simd.at_most(simd.load(lower, first), limits)
        while close:
            row, close = first + simd.trailing_zeros(close), close & (close - np.uint64(1))
            if row < len(allowed) and allowed[row]:
                items[count], lower[row], count = row, np.inf, count + 1
    return count


@jit
def refine(
    fields: Fields, lower: Array, sketches: Array, errors: Array, allowed: Array, k: int, thresholds: Array
) -> tuple[Array, Array, Array, bool]:
    """Take from `lower` the rows whose coarse and fine bounds are within each query's threshold.

    A `k` other than 0 asks only for the k least fine bounds among about twice as many coarse ones. Returns
    `Candidates`, and whether any may be left in `lower`.
    """
    codes, room, kept, more = Codes(*fields), len(lower) * len(allowed), 0, False
    queries, items, bounds = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
    for query in range(len(lower)):
        threshold, first, sketch = thresholds[query] * SLACK, kept, sketches[query]
        limit = threshold / codes.unit / codes.base_step * (1 + FLOAT32_FORMULA)
        cut = _cut(lower[query], allowed, 2 * k + 2) if 0 < k < len(allowed) // 2 else np.inf
        more |= cut < limit
        stop = first + _take_within(lower[query], min(cut, limit), allowed, items[first:])
        for row in items[first:stop]:
            bound = _fine_bound(codes, row, sketch, errors[query])
            queries[kept], items[kept], bounds[kept] = query, row, bound
            kept += bound <= threshold
        if k:
            own = slice(first, kept)
            likeliest = first + keep_within(bounds[own], items[own], kth_least(bounds[own], k))
            for later in range(likeliest, kept):  # for the next round
                lower[query, items[later]] = bounds[later] / codes.unit / codes.base_step
            kept, more = likeliest, more | (likeliest < kept)
        else:
            sort(bounds[first:kept], items[first:kept])
    return queries[:kept], items[:kept], bounds[:kept], more
