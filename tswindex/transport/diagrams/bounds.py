"""A lower bound on the distance between diagrams, from 16 numbers for each.

δ, the distance to the diagonal, changes by no more than a point moves. So W_p is at least the ℓ_p distance
between the two lists of δ, sorted and padded with zeros. By Jensen's inequality, a block of s ranks adds at
least s^(1 − p) |difference of its sums|^p to the power of that distance.
"""

import numpy as np

from ...base.jit import jit
from ...base.simd import greatest, load, maximum, splat, store, total
from ...base.sorting import descending
from ...measures import Array
from .costs import slope

ENDS = np.array([1, 2, 3, 4, 5, 6, 8, 10, 13, 17, 24, 36, 64, 128, 384, 2048], np.float64)
"""The rank at which each block ends."""

BLOCKS = len(ENDS)

SIZES = np.diff(ENDS, prepend=0)

_LARGEST, _SMALLEST, _ROUNDING = 1e18, 1e-18, 2.0**-20
"""Sums are clipped, and their differences lowered, so that float32 squares never round up out of range."""


@jit
def sum_blocks(points: Array, weights: Array, offsets: Array, sums: Array, marks: Array) -> None:
    """Fill in each item's sums of |death − birth| by block, and a hash of its counts of infinite points."""
    for item in range(len(marks)):
        start, mark = offsets[item], 0
        persistences = np.empty(offsets[item + 1] - start)
        for i in range(len(persistences)):
            layer = int(points[start + i, 2])
            mark += int(weights[start + i]) * ((layer * 2654435761) ** 2 >> 24 | 1) if layer % 8 else 0
            persistences[i] = 0.0 if layer % 8 else abs(points[start + i, 1] - points[start + i, 0])
        marks[item], rows = mark, descending(persistences)
        rank, taken, left, persistence = 0.0, 0, 0.0, 0.0
        for block in range(BLOCKS):
            amount = 0.0
            while rank < ENDS[block] and (left > 0 or taken < len(rows)):
                if left == 0:
                    left, persistence, taken = (
                        weights[start + rows[taken]],
                        persistences[rows[taken]],
                        taken + 1,
                    )
                mass = min(left, ENDS[block] - rank)
                amount, rank, left = amount + mass * persistence, rank + mass, left - mass
            sums[item, block] = min(amount, _LARGEST)


@jit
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
        lanes[block] = slope(norm) * SIZES[block] ** (1 / order - 1) * (1 - _ROUNDING)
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
