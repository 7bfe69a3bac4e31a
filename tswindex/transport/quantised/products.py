"""Distances from stored words to the words of a query, in bytes and rounded down, by integer products."""

from typing import Any, NamedTuple

import numpy as np

from ...base import simd
from ...base.jit import jit
from ...base.rounding import FLOAT32_MOST
from ...measures import Array
from .codes import ASKED, ERROR, OFFSET, RUN, SQUARE, STEP, Codes, encode

LANES = 16
"""Query words are handled in tiles of this many."""

_BLOCK = 8
"""So many stored words meet each tile while it is in the cache, and the next so many are fetched."""

TOP = 255
"""The largest level. Longer distances are cut to it."""


class QueryTiles(NamedTuple):
    """The codes of a query's words, arranged for `simd.dot4`."""

    tiles: Array
    """int8 codes, flat: by tile, by group of four coordinates, by lane."""
    starts: Array
    """By tile, run and lane, the sum that cancels the `OFFSET` of a stored code."""
    terms: Array
    """(tiles, 3, LANES) float32."""


def arrange(points: Array, codes: Codes) -> QueryTiles:
    """Encode the `points` of a query."""
    count, depth = -(-len(points) // LANES), codes.values.shape[1]
    values = np.full((count * LANES, depth), OFFSET, np.uint8)
    terms = np.zeros((count * LANES, 3), np.float32)
    own = Codes(values, terms, codes.centre, codes.radius)
    encode(points, np.arange(len(points), dtype=np.int32), own, ASKED)
    terms[len(points) :, SQUARE] = FLOAT32_MOST**2  # the spare lanes are far from every word
    tiles, starts = simd.aligned(values.size, np.int8), np.empty((count, -(-depth // RUN), LANES), np.int32)
    fours = values.view(np.uint32).reshape(count, LANES, depth // 4).transpose(0, 2, 1)
    np.bitwise_xor(fours, 0x80808080, out=tiles.view(np.uint32).reshape(fours.shape))
    _write_starts(tiles, depth, starts)
    return QueryTiles(tiles, starts, terms.reshape(count, LANES, 3).transpose(0, 2, 1).copy())


def unit_of(query: QueryTiles, weights: Array, codes: Codes) -> float:
    """The distance that TOP should stand for: that of the query's points from the centre, plus one radius."""
    norms = np.sqrt(query.terms[:, SQUARE].ravel()[: len(weights)])
    return (1 + float(weights @ norms)) * codes.radius


@jit(allocates=False)
def _write_starts(tiles: Array, depth: int, starts: Array) -> None:
    for tile in range(len(starts)):
        for run in range(starts.shape[1]):
            sums = simd.splat(np.int32(0))
            for at in range(run * RUN, min(run * RUN + RUN, depth), 4):
                negated = simd.splat(np.int8(0)) - simd.load(tiles, (tile * depth + at) * LANES)
                sums = simd.dot4(sums, simd.splat(np.uint8(OFFSET)), negated)
            simd.store(starts[tile], run * LANES, sums)


@jit(allocates=False)
def fill(query: QueryTiles, codes: Codes, words: Array, gain: float, levels: Array) -> None:
    """Write a row of `levels` for each of `words`, which are encoded, with `gain` levels to a radius."""
    (width, depth), last = (levels.shape[1], codes.values.shape[1]), len(words) - 1
    for first in range(0, len(words), _BLOCK):
        for ahead in range(first + _BLOCK, min(first + 2 * _BLOCK, len(words))):
            simd.prefetch(codes.terms, 3 * words[ahead])
            for at in range(0, depth, simd.BYTES):
                simd.prefetch(codes.values, words[ahead] * depth + at)
        for tile in range(len(query.terms)):
            for row in range(first, min(first + _BLOCK, len(words)), 4):
                rows = row, min(row + 1, last), min(row + 2, last), min(row + 3, last)
                four = words[rows[0]], words[rows[1]], words[rows[2]], words[rows[3]]
                products = _multiply(codes.values, four, query, tile)
                for at in range(4):
                    found = _levels(products[at], codes.terms[np.uint32(four[at])], query.terms[tile], gain)
                    simd.store(levels, rows[at] * width + tile * LANES, found)


@jit(inline=True, allocates=False)
def _multiply(values: Array, words: tuple[int, ...], query: QueryTiles, tile: int) -> tuple[Any, ...]:
    """The products of four words with a tile, summed in registers."""
    depth, runs = values.shape[1], query.starts.shape[1]
    w0, w1, w2, w3 = words[0] * depth, words[1] * depth, words[2] * depth, words[3] * depth
    p0 = p1 = p2 = p3 = simd.splat(np.int32(0))
    for run in range(runs):
        s0 = s1 = s2 = s3 = simd.load(query.starts, (tile * runs + run) * LANES)
        for group in range(min(RUN, depth - run * RUN) >> 2):
            at = run * RUN + 4 * group
            q = simd.load(query.tiles, (tile * depth + at) * LANES)
            s0 = simd.dot4(s0, simd.splat4(values, w0 + at), q)
            s1 = simd.dot4(s1, simd.splat4(values, w1 + at), q)
            s2 = simd.dot4(s2, simd.splat4(values, w2 + at), q)
            s3 = simd.dot4(s3, simd.splat4(values, w3 + at), q)
        p0, p1 = p0 + simd.widened(s0), p1 + simd.widened(s1)
        p2, p3 = p2 + simd.widened(s2), p3 + simd.widened(s3)
    return p0, p1, p2, p3


@jit(inline=True, allocates=False)
def _levels(product: Any, terms: Array, lanes: Array, gain: float) -> Any:
    """⌊gain · (|x̂ − ŷ| − error(x) − error(y))⌋, within 0 and TOP, for one word x and a tile of y."""
    zero, dots = simd.splat(np.float32(0)), simd.convert(product, np.float32)
    steps = simd.load(lanes, STEP * LANES) * simd.splat(np.float32(-2) * terms[STEP])
    squares = simd.load(lanes, SQUARE * LANES) + simd.splat(terms[SQUARE])
    errors = simd.load(lanes, ERROR * LANES) + simd.splat(terms[ERROR])
    distances = simd.sqrt(simd.maximum(simd.fma(dots, steps, squares), zero)) - errors
    levels = simd.maximum(distances * simd.splat(np.float32(gain)), zero)
    return simd.convert(simd.convert(simd.minimum(levels, simd.splat(np.float32(TOP))), np.int32), np.uint8)
