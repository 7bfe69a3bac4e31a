"""ℓ1 distances between chosen pairs of rows."""

import numpy as np

from ..measures import Array
from .jit import jit
from .l1 import dense_distance, sparse_distance
from .rounding import CANCELLED
from .rows import Csr, Fields, SparseRows

_CANCELLED = 64 * CANCELLED
"""A sum over thousands of columns gathers about so many roundings."""


@jit
def dense_pair_distances(a: Array, a_rows: Array, b: Array, b_rows: Array) -> Array:
    """From row `a_rows[i]` of the matrix `a` to row `b_rows[i]` of `b`."""
    found = np.empty(len(a_rows))
    for pair in range(len(found)):
        found[pair] = dense_distance(a[a_rows[pair]], b[b_rows[pair]])
    return found


def pair_distances(a: SparseRows, a_rows: Array, b: SparseRows, b_rows: Array, zeros: Array) -> Array:
    """From row `a_rows[i]` of `a` to row `b_rows[i]` of `b`. `zeros` is as wide as both, and stays 0."""
    ours, theirs = (a.offsets, a.columns, a.values), (b.offsets, b.columns, b.values)
    found = np.empty(len(a_rows))
    _write_distances(ours, a_rows, theirs, b_rows, zeros, found)
    return found


@jit(allocates=False)
def _write_distances(
    ours: Fields, a_rows: Array, theirs: Fields, b_rows: Array, row: Array, out: Array
) -> None:
    """‖a‖₁ + Σ (|a − b| − |a|) over the columns of b, or Σ |a − b| if that cancels. `row` holds a."""
    a, b, start = Csr(*ours), Csr(*theirs), 0
    while start < len(out):
        own = slice(a.offsets[a_rows[start]], a.offsets[a_rows[start] + 1])
        columns, values, norm, stop = a.columns[own], a.values[own], 0.0, start
        for entry, column in enumerate(columns):
            row[column], norm = values[entry], norm + abs(values[entry])
        while stop < len(out) and a_rows[stop] == a_rows[start]:
            own = slice(b.offsets[b_rows[stop]], b.offsets[b_rows[stop] + 1])
            out[stop] = norm + _change(row, b.columns[own], b.values[own])
            stop += 1
        for column in columns:
            row[column] = 0
        for pair in range(start, stop):
            if out[pair] <= norm * _CANCELLED:
                own = slice(b.offsets[b_rows[pair]], b.offsets[b_rows[pair] + 1])
                out[pair] = sparse_distance(columns, values, b.columns[own], b.values[own], row)
        start = stop


@jit(allocates=False, reassociate=True)
def _change(row: Array, columns: Array, values: Array) -> float:
    total = 0.0
    for entry in range(len(columns)):
        value = row[np.uint32(columns[entry])]
        total += abs(value - values[entry]) - abs(value)
    return total
