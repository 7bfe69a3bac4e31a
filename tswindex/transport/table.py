"""A table of the distances from stored words to the words of a query, in bytes and rounded down.

A word's row is computed when an item first needs it. The table is emptied when it is full.
"""

from typing import NamedTuple

import numpy as np

from .. import simd
from ..jit import inlined, kernel
from ..measures import Array
from .codes import ERROR, SQUARE, STEP, TOTAL, Codes, borrowing, encode

TABLE_BYTES = 1 << 25
"""The most that one query's table takes. Beside it, a scan keeps 8 bytes for each word of the vocabulary."""

LANES = 16
"""Query words are handled in tiles of this many."""

TOP = 255
"""The largest entry. Longer distances are cut to it."""

_BLOCK = 8
_TAKEN, _FILLED = range(2)


class Query(NamedTuple):
    """The codes of a query's words, arranged for `simd.dot4`."""

    tiles: Array
    """uint8 codes plus 128, flat: by tile, by group of four coordinates, by lane."""
    terms: Array
    """(tiles, 4, LANES) float32."""
    weights: Array
    """float64, padded with zeros to whole tiles."""
    gain: float
    """Table entries to one radius of the codes."""


class Table(NamedTuple):
    """Rows of lower bounds, and which word each belongs to. Row 0, all TOP, stands for words without one."""

    entries: Array
    """(rows, LANES · tiles) uint8."""
    words: Array
    """The int32 word of each row."""
    rows: Array
    """The int32 row of each word, or 0. Empty in a table that holds one item at a time."""
    nearest: Array
    """For each word, the float32 cost of its least entry, or 0 if it never had a row. Empty likewise."""
    costs: Array
    """The float32 cost (entry / TOP)^order of each entry."""
    ends: Array
    """The first row that is not taken, and the first that is not filled."""
    sums: Array
    """Scratch space: the int32 products of a block of rows with one tile."""
    least: Array
    """Scratch space: one vector of entries."""


@kernel
def arrange(points: Array, weights: Array, centre: Array, radius: float) -> Query:
    """Encode the `points` of a query. TOP stands for their mean distance from the centre, plus one radius."""
    count, depth = (len(points) + LANES - 1) // LANES, (len(centre) + 3) // 4 * 4
    tiles, terms = (
        np.zeros(count * depth * LANES + simd.BYTES, np.uint8),
        np.zeros((count, 4, LANES), np.float32),
    )
    tiles = tiles[simd.BYTES - np.int64(tiles.ctypes.data) % simd.BYTES :]  # no load straddles cache lines
    values, found = np.zeros((len(points), depth), np.int8), np.zeros((len(points), 4), np.float32)
    padded, reach = np.zeros(count * LANES), 1.0
    for word in range(count * LANES):
        tile, lane = word // LANES, word % LANES
        if word >= len(points):
            terms[tile, SQUARE, lane] = np.inf
            continue
        encode(points[word], centre, radius, values[word], found[word])
        for at in range(0, depth, 4):
            four = simd.reinterpret(simd.load(values, word * depth + at, 4), np.uint8)
            simd.store(tiles, (tile * depth + at) * LANES + 4 * lane, four)
        for term in range(4):
            terms[tile, term, lane] = found[word, term]
        padded[word] = weights[word]
        reach += weights[word] * np.sqrt(found[word, SQUARE])
    for at in range(len(tiles)):
        tiles[at] ^= 128
    return Query(tiles, terms, padded, TOP / reach)


def empty_table(query: Query, costs: Array, words: int, remember: bool) -> Table:
    """A table with rows for as many of `words` as fit. If `remember`, they are the whole vocabulary."""
    width, known = len(query.weights), words * remember
    size = min(words + 1, TABLE_BYTES // (width + 12) - _BLOCK) + _BLOCK
    entries, owners = np.empty((size, width), np.uint8), np.empty(size, np.int32)
    entries[0] = TOP
    rows, nearest = np.zeros(known, np.int32), np.zeros(known, np.float32)
    return Table(
        entries,
        owners,
        rows,
        nearest,
        costs,
        np.array([1, 1]),
        np.empty((_BLOCK, LANES), np.int32),
        np.empty(simd.BYTES, np.uint8),
    )


@borrowing
def reserve(table: Table, words: Array) -> bool:
    """Give a row, not yet filled, to each of `words` that has none. False if one does not fit."""
    taken, room = table.ends[_TAKEN], len(table.words) - _BLOCK
    for word in words:
        row = table.rows[np.uint32(word)]
        if taken >= room and row == 0:
            table.ends[_TAKEN] = taken
            return False
        table.words[np.uint64(taken)] = word
        table.rows[np.uint32(word)] = row + taken * (row == 0)
        taken += row == 0
    table.ends[_TAKEN] = taken
    return True


@borrowing
def remember(table: Table, query: Query, codes: Codes, vectors: Array, words: Array) -> None:
    """Give filled rows to an item's `words`, or to as many as an empty table can hold."""
    if not reserve(table, words):
        for row in range(1, table.ends[_TAKEN]):
            table.rows[table.words[row]] = 0
        table.ends[_TAKEN] = table.ends[_FILLED] = 1
        reserve(table, words)
    if table.ends[_FILLED] < table.ends[_TAKEN]:
        fill(table, query, codes, vectors)


@borrowing
def locate(table: Table, query: Query, codes: Codes, vectors: Array, words: Array, rows: Array) -> bool:
    """Write the filled row of each of an item's `words` into `rows`. False if the table cannot hold them."""
    if len(words) >= len(table.words) - _BLOCK:
        return False
    if len(table.rows):
        remember(table, query, codes, vectors, words)
        for at in range(len(words)):
            rows[at] = table.rows[np.uint32(words[at])]
    else:
        for at in range(len(words)):
            table.words[at + 1], rows[at] = words[at], at + 1
        table.ends[_TAKEN], table.ends[_FILLED] = len(words) + 1, 1
        fill(table, query, codes, vectors)
    return True


@borrowing
def fill(table: Table, query: Query, codes: Codes, vectors: Array) -> None:
    """Compute the rows that are taken and not filled."""
    start, stop, words, depth = table.ends[_FILLED], table.ends[_TAKEN], table.words, codes.values.shape[1]
    if start == stop:
        return
    for row in range(stop, stop + _BLOCK):
        words[row] = words[stop - 1]
    for first in range(start, stop, _BLOCK):
        for row in range(first + _BLOCK, min(first + 2 * _BLOCK, stop)):
            simd.prefetch(codes.terms, 4 * words[row])
            for at in range(0, depth + simd.BYTES - 1, simd.BYTES):
                simd.prefetch(codes.values, words[row] * depth + at)
        block = words[first : first + _BLOCK]
        for word in block:
            if codes.terms[np.uint32(word), ERROR] == 0:
                encode(vectors[word], codes.centre, codes.radius, codes.values[word], codes.terms[word])
        simd.fence()
        for tile in range(len(query.terms)):
            _multiply(codes.values, block, query.tiles, tile, table.sums)
            for at in range(_BLOCK):
                found = _entries(
                    simd.load(table.sums, at * LANES), codes.terms[np.uint32(block[at])], query, tile
                )
                simd.store(table.entries, (first + at) * len(query.weights) + tile * LANES, found)
        for at in range(_BLOCK if len(table.nearest) else 0):
            table.nearest[np.uint32(block[at])] = table.costs[_least(table.entries, first + at)]
    table.ends[_FILLED] = stop


@inlined
def _least(entries: Array, row: int) -> int:
    width = entries.shape[1]
    least = simd.load(entries, row * width, LANES)
    for at in range(LANES, width, LANES):
        least = simd.minimum(least, simd.load(entries, row * width + at, LANES))
    return simd.least(least)


@inlined
def _multiply(values: Array, words: Array, tiles: Array, tile: int, sums: Array) -> None:
    """The products of eight words with a tile. They stay in registers, and share each load of the tile."""
    depth = values.shape[1]
    w0, w1, w2, w3 = words[0] * depth, words[1] * depth, words[2] * depth, words[3] * depth
    w4, w5, w6, w7 = words[4] * depth, words[5] * depth, words[6] * depth, words[7] * depth
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = simd.splat(np.int32(0))
    for at in range(0, depth, 4):
        q = simd.load(tiles, (tile * depth + at) * LANES)
        s0, s1 = (
            simd.dot4(s0, q, simd.splat4(values, w0 + at)),
            simd.dot4(s1, q, simd.splat4(values, w1 + at)),
        )
        s2, s3 = (
            simd.dot4(s2, q, simd.splat4(values, w2 + at)),
            simd.dot4(s3, q, simd.splat4(values, w3 + at)),
        )
        s4, s5 = (
            simd.dot4(s4, q, simd.splat4(values, w4 + at)),
            simd.dot4(s5, q, simd.splat4(values, w5 + at)),
        )
        s6, s7 = (
            simd.dot4(s6, q, simd.splat4(values, w6 + at)),
            simd.dot4(s7, q, simd.splat4(values, w7 + at)),
        )
    simd.store(sums, 0 * LANES, s0)
    simd.store(sums, 1 * LANES, s1)
    simd.store(sums, 2 * LANES, s2)
    simd.store(sums, 3 * LANES, s3)
    simd.store(sums, 4 * LANES, s4)
    simd.store(sums, 5 * LANES, s5)
    simd.store(sums, 6 * LANES, s6)
    simd.store(sums, 7 * LANES, s7)


@inlined
def _entries(product: Array, terms: Array, query: Query, tile: int) -> Array:
    """⌊gain · (|x̂ − ŷ| − error(x) − error(y))⌋, within 0 and TOP, for one word x and a tile of y."""
    zero, lanes = simd.splat(np.float32(0)), query.terms[tile]
    dots = simd.convert(product - simd.splat(np.int32(128 * np.int64(terms[TOTAL]))), np.float32)
    steps = simd.load(lanes, STEP * LANES) * simd.splat(np.float32(-2) * terms[STEP])
    squares = simd.load(lanes, SQUARE * LANES) + simd.splat(terms[SQUARE])
    errors = simd.load(lanes, ERROR * LANES) + simd.splat(terms[ERROR])
    distances = simd.sqrt(simd.maximum(simd.fma(dots, steps, squares), zero)) - errors
    levels = simd.maximum(distances * simd.splat(np.float32(query.gain)), zero)
    return simd.convert(simd.convert(simd.minimum(levels, simd.splat(np.float32(TOP))), np.int32), np.uint8)
