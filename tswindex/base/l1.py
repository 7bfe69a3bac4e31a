"""The ℓ1 distance between two rows, dense or sparse, and the sums that keep its digits.

Equal masses below a long edge give two large values that differ by rounding alone. Such gaps are left out
when they are far larger than the rounding in the columns that really differ.
"""

from typing import NamedTuple

import numpy as np

from ..measures import Array
from . import simd
from .jit import jit
from .rounding import CANCELLED, SAME_MASS


class _Gaps(NamedTuple):
    """Sums over the columns of two rows."""

    real: float
    """Of the gaps that exceed `SAME_MASS`."""
    magnitude: float
    """Of the values in their columns."""
    rounding: float
    """Of the other gaps."""


@jit(inline=True)
def two_sum(x: float, y: float) -> tuple[float, float]:
    """x + y as rounded, and exactly what the rounding lost (Knuth's TwoSum)."""
    rounded = x + y
    part = rounded - x
    return rounded, (x - (rounded - part)) + (y - part)


@jit(inline=True)
def _with_column(gaps: _Gaps, x: float, y: float) -> _Gaps:
    gap = abs(x - y)
    if gap > abs(x) * SAME_MASS:
        return _Gaps(gaps.real + gap, gaps.magnitude + abs(x), gaps.rounding)
    return _Gaps(gaps.real, gaps.magnitude, gaps.rounding + gap)


@jit(inline=True)
def _distance(gaps: _Gaps) -> float:
    return gaps.real if gaps.rounding > 16 * SAME_MASS * gaps.magnitude else gaps.real + gaps.rounding


@jit(allocates=False)
def dense_distance(a: Array, b: Array) -> float:
    """‖a − b‖₁, with the shorter padded by zeros.

    The order of the sum is fixed, so that copies of an item are tied whichever back end holds them.
    """
    vectorised, width = min(len(a), len(b)) // 16 * 16, max(len(a), len(b))
    even = odd = sums = simd.splat(0.0)
    for at in range(0, vectorised, 16):
        first, second = simd.load(a, at), simd.load(a, at + 8)
        even += simd.absolute(first - simd.load(b, at))
        odd += simd.absolute(second - simd.load(b, at + 8))
        sums += first + second
    total, norm = simd.total(even + odd), simd.total(sums)  # a norm for rows of masses, which are >= 0
    for at in range(vectorised, width):
        total, norm = total + abs(_entry(a, at) - _entry(b, at)), norm + _entry(a, at)
    if not 0 < total < norm * CANCELLED:
        return total
    gaps = _Gaps(0.0, 0.0, 0.0)
    for at in range(width):
        gaps = _with_column(gaps, _entry(a, at), _entry(b, at))
    return _distance(gaps)


@jit(inline=True)
def _entry(row: Array, at: int) -> float:
    return row[at] if at < len(row) else 0.0


@jit(allocates=False)
def scattered_distance(columns: Array, values: Array, row: Array, filled: Array) -> float:
    """The distance from a sparse row to a dense `row` that is 0 outside `filled`, and all 0 afterwards."""
    gaps, total = _Gaps(0.0, 0.0, 0.0), 0.0
    for entry in range(len(columns)):
        column = np.uint32(columns[entry])
        gaps = _with_column(gaps, values[entry], row[column])
        row[column] = 0
    for entry in range(len(filled)):
        column = np.uint32(filled[entry])
        total += abs(row[column])
        row[column] = 0
    return _distance(_Gaps(gaps.real + total, gaps.magnitude + total, gaps.rounding))


@jit(allocates=False)
def sparse_distance(
    columns: Array, values: Array, other_columns: Array, others: Array, zeros: Array
) -> float:
    """The distance between two sparse rows. `zeros` is as wide as both, and is left as it was."""
    for entry in range(len(others)):
        zeros[other_columns[entry]] = others[entry]
    return scattered_distance(columns, values, zeros, other_columns)
