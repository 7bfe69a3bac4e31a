"""The ℓ1 distance between two rows, dense or sparse."""

import numpy as np

from . import simd
from .jit import borrowing
from .measures import Array


@borrowing
def apart(a: Array, b: Array) -> float:
    """‖a − b‖₁, with the shorter padded by zeros.

    The order of the sum is fixed, so that copies of an item are tied whichever back end holds them.
    """
    shared = min(len(a), len(b))
    even = odd = simd.splat(0.0)
    for at in range(0, shared & -16, 16):
        low, high = simd.load(a, at) - simd.load(b, at), simd.load(a, at + 8) - simd.load(b, at + 8)
        even += simd.maximum(low, simd.splat(0.0) - low)
        odd += simd.maximum(high, simd.splat(0.0) - high)
    total = simd.total(even + odd)
    for at in range(shared & -16, max(len(a), len(b))):
        total += abs((a[at] if at < len(a) else 0.0) - (b[at] if at < len(b) else 0.0))
    return total


@borrowing
def drain(columns: Array, values: Array, row: Array, filled: Array) -> float:
    """The distance from a sparse row to a dense `row` that is 0 outside `filled`, and all 0 afterwards."""
    total = 0.0
    for entry in range(len(columns)):
        column = np.uint32(columns[entry])
        total += abs(values[entry] - row[column])
        row[column] = 0
    for entry in range(len(filled)):
        column = np.uint32(filled[entry])
        total += abs(row[column])
        row[column] = 0
    return total


@borrowing
def sparsely_apart(columns: Array, values: Array, other_columns: Array, others: Array, zeros: Array) -> float:
    """The distance between two sparse rows. `zeros` is as wide as both, and is left as it was."""
    for entry in range(len(others)):
        zeros[other_columns[entry]] = others[entry]
    return drain(columns, values, zeros, other_columns)
