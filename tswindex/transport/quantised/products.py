"""Distances from stored words to the words of a query, in bytes and rounded down, by integer products."""

from typing import NamedTuple

import numpy as np

from ...base import simd
from ...base.jit import jit
from ...base.rounding import FLOAT32_MOST
from ...measures import Array
from .codes import ERROR, SQUARE, STEP, TOTAL, Codes, encode

LANES = 16
"""Query words are handled in tiles of this many."""

BLOCK = 8
"""Stored words are handled in blocks of this many."""

TOP = 255
"""The largest level. Longer distances are cut to it."""


class QueryTiles(NamedTuple):
    """The codes of a query's words, arranged for `simd.dot4`."""

    tiles: Array
    """uint8 codes plus 128, flat: by tile, by group of four coordinates, by lane."""
    terms: Array
    """(tiles, 4, LANES) float32."""
    gain: float
    """Levels to one radius of the codes."""


def arrange(points: Array, weights: Array, codes: Codes) -> QueryTiles:
    """Encode the `points` of a query. TOP stands for their mean distance from the centre, plus one radius."""
    count, depth = -(-len(points) // LANES), codes.values.shape[1]
    values, terms = np.zeros((count * LANES, depth), np.int8), np.zeros((count * LANES, 4), np.float32)
    encode(points, np.arange(len(points), dtype=np.int32), Codes(values, terms, codes.centre, codes.radius))
    reach = 1 + float(weights @ np.sqrt(terms[: len(points), SQUARE]))
    terms[len(points) :, SQUARE] = FLOAT32_MOST**2  # the spare lanes are far from every word
    tiles = simd.aligned(values.size, np.uint8)
    fours = values.view(np.uint32).reshape(count, LANES, -1).transpose(0, 2, 1)
    np.bitwise_xor(fours, 0x80808080, out=tiles.view(np.uint32).reshape(fours.shape))
    return QueryTiles(tiles, terms.reshape(count, LANES, 4).transpose(0, 2, 1).copy(), TOP / reach)


@jit(allocates=False)
def fill(
    query: QueryTiles, codes: Codes, words: Array, start: int, stop: int, levels: Array, sums: Array
) -> None:
    """Write rows `start` to `stop` of `levels`, for those `words`, which are encoded.

    Both arrays have two spare blocks, and `sums` is room for the products of one.
    """
    width = levels.shape[1]
    for row in range(stop, stop + 2 * BLOCK):
        words[row] = words[stop - 1]
    for first in range(start, stop, BLOCK):
        block = words[first : first + 2 * BLOCK]
        for tile in range(len(query.terms)):
            _multiply(codes.values, block, query.tiles, tile, sums)
            for at in range(BLOCK):
                found = _levels(simd.load(sums, at * LANES), codes.terms[np.uint32(block[at])], query, tile)
                simd.store(levels, (first + at) * width + tile * LANES, found)


@jit(inline=True)
def _multiply(values: Array, words: Array, tiles: Array, tile: int, sums: Array) -> None:
    """The products of a block of words with a tile, summed in registers while the next block is fetched."""
    depth = values.shape[1]
    w0, w1, w2, w3 = words[0] * depth, words[1] * depth, words[2] * depth, words[3] * depth
    w4, w5, w6, w7 = words[4] * depth, words[5] * depth, words[6] * depth, words[7] * depth
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = simd.splat(np.int32(0))
    for group in range(depth >> 2):
        at = 4 * group
        if tile == 0:
            simd.prefetch(values, words[np.uint64(BLOCK + (group & 7))] * depth + at)
        q = simd.load(tiles, (tile * depth + at) * LANES)
        s0 = simd.dot4(s0, q, simd.splat4(values, w0 + at))
        s1 = simd.dot4(s1, q, simd.splat4(values, w1 + at))
        s2 = simd.dot4(s2, q, simd.splat4(values, w2 + at))
        s3 = simd.dot4(s3, q, simd.splat4(values, w3 + at))
        s4 = simd.dot4(s4, q, simd.splat4(values, w4 + at))
        s5 = simd.dot4(s5, q, simd.splat4(values, w5 + at))
        s6 = simd.dot4(s6, q, simd.splat4(values, w6 + at))
        s7 = simd.dot4(s7, q, simd.splat4(values, w7 + at))
    simd.store(sums, 0 * LANES, s0)
    simd.store(sums, 1 * LANES, s1)
    simd.store(sums, 2 * LANES, s2)
    simd.store(sums, 3 * LANES, s3)
    simd.store(sums, 4 * LANES, s4)
    simd.store(sums, 5 * LANES, s5)
    simd.store(sums, 6 * LANES, s6)
    simd.store(sums, 7 * LANES, s7)


@jit(inline=True)
def _levels(product: Array, terms: Array, query: QueryTiles, tile: int) -> Array:
    """⌊gain · (|x̂ − ŷ| − error(x) − error(y))⌋, within 0 and TOP, for one word x and a tile of y."""
    zero, lanes = simd.splat(np.float32(0)), query.terms[tile]
    dots = simd.convert(product - simd.splat(np.int32(128 * np.int64(terms[TOTAL]))), np.float32)
    steps = simd.load(lanes, STEP * LANES) * simd.splat(np.float32(-2) * terms[STEP])
    squares = simd.load(lanes, SQUARE * LANES) + simd.splat(terms[SQUARE])
    errors = simd.load(lanes, ERROR * LANES) + simd.splat(terms[ERROR])
    distances = simd.sqrt(simd.maximum(simd.fma(dots, steps, squares), zero)) - errors
    levels = simd.maximum(distances * simd.splat(np.float32(query.gain)), zero)
    return simd.convert(simd.convert(simd.minimum(levels, simd.splat(np.float32(TOP))), np.int32), np.uint8)
