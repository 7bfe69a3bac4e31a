"""A lower bound on the distance between diagrams, from 16 numbers for each.

δ, the distance to the diagonal, changes by no more than a point moves. So W_p is at least the ℓ_p distance
between the two lists of δ, sorted and padded with zeros. By Jensen's inequality, a block of s ranks adds at
least s^(1 − p) |difference of its sums|^p to the power of that distance.
"""

import numpy as np

from ..jit import kernel
from ..measures import Array
from ..simd import greatest, load, maximum, splat, store, total
from .diagram_costs import by_persistence, slope

_ENDS = np.array([1, 2, 3, 4, 5, 6, 8, 10, 13, 17, 24, 36, 64, 128, 384, 2048], np.float64)
"""The rank at which each block ends."""

BLOCKS = len(_ENDS)

_SIZES = np.diff(_ENDS, prepend=0)

_LARGEST, _SMALLEST, _ROUNDING = 1e18, 1e-18, 2.0**-20
"""Sums are clipped, and their differences lowered, so that float32 squares never round up out of range."""


@kernel
def sum_blocks(points: Array, weights: Array, offsets: Array, sums: Array, marks: Array) -> None:
    """Fill in each item's sums of |death − birth| by block, and a hash of its counts of infinite points."""
    for item in range(len(marks)):
        start, stop = offsets[item], offsets[item + 1]
        mark, finite, count = 0, np.empty((stop - start, 3)), 0
        for row in range(start, stop):
            layer = int(points[row, 2])
            if layer % 8:
                mark += int(weights[row]) * ((layer * 2654435761) ** 2 >> 24 | 1)
            else:
                finite[count, 0], finite[count, 1] = points[row, 0], points[row, 1]
                finite[count, 2] = weights[row]
                count += 1
        marks[item] = mark
        rows = by_persistence(finite, np.int64(0), count)
        rank, taken, left, persistence = 0.0, 0, 0.0, 0.0
        for block in range(BLOCKS):
            amount = 0.0
            while rank < _ENDS[block] and (left > 0 or taken < count):
                if left == 0:
                    row = rows[taken]
                    left, persistence, taken = finite[row, 2], abs(finite[row, 1] - finite[row, 0]), taken + 1
                mass = min(left, _ENDS[block] - rank)
                amount, rank, left = amount + mass * persistence, rank + mass, left - mass
            sums[item, block] = min(amount, _LARGEST)


@kernel
def scan_blocks(
    query: Array,
    mark: int,
    sums: Array,
    marks: Array,
    allowed: Array,
    norm: float,
    order: float,
    limit: float,
) -> tuple[Array, Array]:
    """The allowed items with the query's `mark` whose bound is within `limit`, and their bounds."""
    items, bounds, count = np.empty(len(marks), np.int64), np.empty(len(marks)), 0
    lanes = np.empty(BLOCKS, np.float32)
    for block in range(BLOCKS):
        lanes[block] = slope(norm) * _SIZES[block] ** (1 / order - 1) * (1 - _ROUNDING)
    own, factors, zero = load(query, 0), load(lanes, 0), splat(np.float32(0))
    relative, absolute = splat(np.float32(_ROUNDING)), splat(np.float32(_SMALLEST))
    for item in range(len(marks)):
        other = load(sums, item * BLOCKS)
        gaps = maximum(own - other, other - own) - (own + other) * relative
        gaps = maximum(gaps * factors - absolute, zero)
        if order == 1:
            bound = float(total(gaps))
        elif order == 2:
            bound = float(np.sqrt(total(gaps * gaps)))
        else:
            bound = largest = float(greatest(gaps))
            if 0 < largest <= limit:
                store(lanes, 0, gaps)
                powers = 0.0
                for block in range(BLOCKS):
                    powers += (np.float64(lanes[block]) / largest) ** order
                bound = largest * powers ** (1 / order)
        items[count], bounds[count] = item, bound
        count += (bound <= limit) & allowed[item] & (marks[item] == mark)
    return items[:count], bounds[:count]
