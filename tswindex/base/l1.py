"""The ℓ1 distance between two rows, dense or sparse, and the sums that keep its digits.

Equal masses below a long edge give two large values that differ by rounding alone. Such gaps are left out
when they are far larger than the rounding in the columns that really differ.
"""

import numpy as np

from ..measures import Array
from . import simd
from .jit import jit

ROUNDING = 2.0**-49
"""The share of a value by which another that stands for the same mass may differ from it."""

CANCELLED = 2.0**-13
"""A distance below this share of the norms of the rows has lost too many digits to subtraction."""

_Gaps = tuple[float, float, float]
"""The sum of the real gaps, that of their columns' values, and that of the gaps within rounding."""


@jit(inline=True)
def two_sum(x: float, y: float) -> tuple[float, float]:
    """x + y as rounded, and exactly what the rounding lost."""
    rounded = x + y
    part = rounded - x
    return rounded, (x - (rounded - part)) + (y - part)


@jit(inline=True)
def _with_column(gaps: _Gaps, x: float, y: float) -> _Gaps:
    gap, size = abs(x - y), abs(x)
    real = gap if gap > size * ROUNDING else 0.0
    return gaps[0] + real, gaps[1] + (size if real else 0.0), gaps[2] + (gap - real)


@jit(inline=True)
def _distance(gaps: _Gaps) -> float:
    real, size, rounding = gaps
    return real if rounding > size * (16 * ROUNDING) else real + rounding


@jit(allocates=False)
def dense_distance(a: Array, b: Array) -> float:
    """‖a − b‖₁, with the shorter padded by zeros.

    The order of the sum is fixed, so that copies of an item are tied whichever back end holds them.
    """
    shared, width = min(len(a), len(b)), max(len(a), len(b))
    even = odd = sums = simd.splat(0.0)
    for at in range(0, shared & -16, 16):
        first, second = simd.load(a, at), simd.load(a, at + 8)
        low, high = first - simd.load(b, at), second - simd.load(b, at + 8)
        even += simd.maximum(low, simd.splat(0.0) - low)
        odd += simd.maximum(high, simd.splat(0.0) - high)
        sums += first + second
    total, norm = simd.total(even + odd), simd.total(sums)  # a norm for rows of masses, which are >= 0
    for at in range(shared & -16, width):
        total, norm = total + abs(_entry(a, at) - _entry(b, at)), norm + _entry(a, at)
    if not 0 < total < norm * CANCELLED:
        return total
    gaps = 0.0, 0.0, 0.0
    for at in range(width):
        gaps = _with_column(gaps, _entry(a, at), _entry(b, at))
    return _distance(gaps)


@jit(inline=True)
def _entry(row: Array, at: int) -> float:
    return row[at] if at < len(row) else 0.0


@jit(allocates=False)
def drain(columns: Array, values: Array, row: Array, filled: Array, careful: bool) -> float:
    """The distance from a sparse row to a dense `row` that is 0 outside `filled`, and all 0 afterwards.

    Unless `careful`, every gap counts.
    """
    gaps, total = (0.0, 0.0, 0.0), 0.0
    for entry in range(len(columns)):
        column = np.uint32(columns[entry])
        if careful:
            gaps = _with_column(gaps, values[entry], row[column])
        else:
            total += abs(values[entry] - row[column])
        row[column] = 0
    for entry in range(len(filled)):
        column = np.uint32(filled[entry])
        total += abs(row[column])
        row[column] = 0
    return _distance((gaps[0] + total, gaps[1] + total, gaps[2]))


@jit(allocates=False)
def sparse_distance(
    columns: Array, values: Array, other_columns: Array, others: Array, zeros: Array
) -> float:
    """The distance between two sparse rows. `zeros` is as wide as both, and is left as it was."""
    for entry in range(len(others)):
        zeros[other_columns[entry]] = others[entry]
    return drain(columns, values, zeros, other_columns, True)
