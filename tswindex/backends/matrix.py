"""All ℓ1 distances between two sets of rows, in float64."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..base.jit import jit
from ..base.l1 import sparse_distance
from ..base.rounding import CANCELLED
from ..base.rows import DenseRows, Rows, SparseRows
from ..base.simd import aligned, load, minimum, splat, store
from ..measures import Array, offsets_of
from .blocks import in_blocks, widened

_TILE = 32
"""Dense columns are laid out for this many rows at a time: four vectors."""

_DENSE = 1 / 16
"""A column that is in a larger share of the rows is quicker dense than as postings."""


def l1_matrix(a: Rows, b: Rows | None = None, threads: int | None = None) -> Array:
    """‖a_i − b_j‖₁, right to about 1e-11 of itself, and exactly 0 between equal rows.

    The narrower rows are zero in the further columns. Without `b`, it is `a` against itself: exactly
    symmetric, for half the work.
    """
    other = a if b is None else b
    if isinstance(a, DenseRows):
        width = max(a.width, other.width)
        fill, block = (
            partial(_fill_dense, widened(a.matrix, width), widened(other.dense(), width)),
            (64, 4096),
        )
    else:
        fill, block = partial(_fill_sparse, *_split(a, other.sparse())), (256, 16384)
    return in_blocks(fill, (len(a), len(other)), block, b is None, threads)


@jit(reassociate=True)
def _fill_dense(a: Array, b: Array, out: Array, top: int, bottom: int, left: int, right: int) -> None:
    """Σ |a − b|, for two rows against two at a time, so that each load serves two sums."""
    for j in range(left, right, 2):
        for i in range(top, bottom, 2):
            next_i, next_j = min(i + 1, bottom - 1), min(j + 1, right - 1)
            x0, x1, y0, y1 = a[i], a[next_i], b[j], b[next_j]
            s00 = s01 = s10 = s11 = 0.0
            for k in range(len(x0)):
                s00, s01 = s00 + abs(x0[k] - y0[k]), s01 + abs(x0[k] - y1[k])
                s10, s11 = s10 + abs(x1[k] - y0[k]), s11 + abs(x1[k] - y1[k])
            out[i, j], out[i, next_j], out[next_i, j], out[next_i, next_j] = s00, s01, s10, s11


class _Side(NamedTuple):
    """Non-negative rows, with the entries of row i in dense columns before `middles[i]`."""

    offsets: Array
    middles: Array
    columns: Array
    values: Array
    norms: Array


class _Columns(NamedTuple):
    """A side by columns: `tiles[row // _TILE, column, row % _TILE]` if dense, else sorted postings."""

    tiles: Array
    offsets: Array
    rows: Array
    values: Array


def _split(a: SparseRows, b: SparseRows) -> tuple[_Side, _Side, _Columns]:
    """Give each sign its own column, and number the columns in use again, the dense ones first."""
    signed = [2 * rows.columns + (rows.values < 0) for rows in ((a,) if a is b else (a, b))]
    in_a, in_b = (np.bincount(signed[side], minlength=2 * max(a.width, b.width)) for side in (0, -1))
    dense = (in_b > _DENSE * len(b)) & (in_a > 0)
    used = np.concatenate([dense.nonzero()[0], (~dense & (in_a + in_b > 0)).nonzero()[0]])
    number, count = np.empty(len(dense), np.uint32), int(dense.sum())
    number[used] = np.arange(len(used))
    sides = [
        _Side(rows.offsets, *_dense_first(rows.offsets, number[columns], rows.values, count))
        for rows, columns in zip((a, b), signed, strict=False)
    ]
    offsets = offsets_of(np.where(dense, 0, in_b)[used])
    height = -(-len(b) // _TILE)
    tiles = aligned(height * count * _TILE, np.float64).reshape(height, count, _TILE)
    tiles.fill(0)
    columns = _Columns(tiles, offsets, np.empty(offsets[-1], np.uint32), np.empty(offsets[-1]))
    _transpose(sides[-1], columns, offsets.copy())
    return sides[0], sides[-1], columns


@jit
def _dense_first(offsets: Array, columns: Array, values: Array, dense: int) -> tuple[Array, ...]:
    middles, norms = np.empty(len(offsets) - 1, np.int64), np.empty(len(offsets) - 1)
    moved, sizes = np.empty(len(columns), np.uint32), np.empty(len(columns))
    for row in range(len(norms)):
        low, high, norm = offsets[row], offsets[row + 1], 0.0
        for entry in range(offsets[row], offsets[row + 1]):
            first = columns[entry] < dense
            at = low if first else high - 1
            low, high = low + first, high - 1 + first
            moved[at], sizes[at] = columns[entry], abs(values[entry])
            norm += abs(values[entry])
        middles[row], norms[row] = low, norm
    return middles, moved, sizes, norms


@jit
def _transpose(b: _Side, columns: _Columns, ends: Array) -> None:
    for row in range(len(b.norms)):
        for entry in range(b.offsets[row], b.middles[row]):
            columns.tiles[row // _TILE, b.columns[entry], row % _TILE] = b.values[entry]
        for entry in range(b.middles[row], b.offsets[row + 1]):
            at = ends[b.columns[entry]]
            columns.rows[at], columns.values[at] = row, b.values[entry]
            ends[b.columns[entry]] += 1


@jit
def _fill_sparse(
    a: _Side, b: _Side, columns: _Columns, out: Array, top: int, bottom: int, left: int, right: int
) -> None:
    """‖a‖₁ + ‖b‖₁ − 2 Σ min(a, b), or Σ |a − b| where that cancels. `left` is a multiple of `_TILE`."""
    sums, scratch = np.empty(_TILE), np.zeros(0)
    for start in range(left, right, _TILE):
        tile = columns.tiles[start // _TILE]
        for i in range(top, bottom):
            _shared_in_tile(a, i, tile, sums)
            row = out[i, start:right]
            for lane in range(min(_TILE, len(row))):
                row[lane] = sums[lane]
    norms = b.norms[left:right]
    for i in range(top, bottom):
        _add_postings(a, i, columns, out[i], left, right)
        row, norm, cancelled = out[i, left:right], a.norms[i], 0
        for j in range(len(row)):
            row[j] = norm + norms[j] - 2 * row[j]
            cancelled += row[j] < CANCELLED * (norm + norms[j])
        if cancelled and not len(scratch):
            scratch = np.zeros(len(columns.offsets))
        for j in range(len(row) if cancelled else 0):
            if row[j] < CANCELLED * (norm + norms[j]):
                row[j] = _direct(a, i, b, left + j, scratch)


@jit(inline=True)
def _shared_in_tile(a: _Side, i: int, tile: Array, sums: Array) -> None:
    s0 = s1 = s2 = s3 = splat(0.0)
    for entry in range(np.uint64(a.offsets[i]), np.uint64(a.middles[i])):
        value, at = splat(a.values[entry]), a.columns[entry] * _TILE
        s0 += minimum(value, load(tile, at))
        s1 += minimum(value, load(tile, at + 8))
        s2 += minimum(value, load(tile, at + 16))
        s3 += minimum(value, load(tile, at + 24))
    store(sums, 0, s0)
    store(sums, 8, s1)
    store(sums, 16, s2)
    store(sums, 24, s3)


@jit(inline=True)
def _add_postings(a: _Side, i: int, columns: _Columns, sums: Array, left: int, right: int) -> None:
    rows, values = columns.rows, columns.values
    for entry in range(a.middles[i], a.offsets[i + 1]):
        value, column = a.values[entry], a.columns[entry]
        first, stop = columns.offsets[column], columns.offsets[column + 1]
        if right - left < len(sums):
            own = rows[first:stop]
            first, stop = first + np.searchsorted(own, left), first + np.searchsorted(own, right)
        for at in range(np.uint64(first), np.uint64(stop)):
            sums[rows[at]] += min(value, values[at])


@jit
def _direct(a: _Side, i: int, b: _Side, j: int, zeros: Array) -> float:
    ours, theirs = slice(a.offsets[i], a.offsets[i + 1]), slice(b.offsets[j], b.offsets[j + 1])
    return sparse_distance(b.columns[theirs], b.values[theirs], a.columns[ours], a.values[ours], zeros)
