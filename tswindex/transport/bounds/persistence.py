"""W_p between diagrams is at least the ℓ_p distance between their sorted distances to the diagonal.

That distance, δ, changes by no more than a point moves, and sorting is optimal on a line (Peyré and Cuturi,
2019, section 2.6). Lists are padded with zeros, and kept as sums over 16 blocks of ranks. By Jensen's
inequality, a block of s ranks adds at least s^(1 − p) |difference of its sums|^p to W_p^p, and
W_∞ is at least that difference over s.
"""

from typing import Any, NamedTuple

import numpy as np

from ...base.diagram_layout import BIRTH, DEATH, LAYER, infinite_groups, is_finite
from ...base.jit import jit
from ...base.rounding import FLOAT32_LEAST, FLOAT32_MOST, FLOAT32_STEPS
from ...base.simd import absolute, greatest, load, maximum, splat, store, total
from ...base.sorting import descending
from ...measures import Array, Measures
from ..metric import Query, Scan, SegmentView
from ..solvers.diagrams.costs import DiagramBatch, diagram_at, diagrams_of, slope

ENDS = np.array([1, 2, 3, 4, 5, 6, 8, 10, 13, 17, 24, 36, 64, 128, 384, 2048], np.float64)
"""The rank at which each block ends."""

BLOCKS = len(ENDS)

SIZES = np.diff(ENDS, prepend=0)


class _Summary(NamedTuple):
    sums: Array
    """For each item, its float32 sums of |death − birth| by block."""
    groups: Array | None
    """Its `infinite_groups`."""


def _summarise(metric: Any, measures: Measures) -> _Summary:
    return _Summary(_block_sums(diagrams_of(measures)), infinite_groups(measures))


def _within(query: Query, segment: SegmentView, threshold: float) -> tuple[Array, Array]:
    """Items with other counts of infinite points are left out, being infinitely far."""
    own, stored, allowed = (
        _summarise(None, query.measure),
        segment.summaries[PERSISTENCE.name],
        segment.allowed,
    )
    if own.groups is not None or stored.groups is not None:
        ours, theirs = (0 if side.groups is None else side.groups for side in (own, stored))
        allowed = allowed & (ours == theirs)
    return _scan(own.sums, stored.sums, allowed, query.metric.norm, query.order, threshold)


PERSISTENCE = Scan("persistence", _summarise, _within)


@jit
def _block_sums(diagrams: DiagramBatch) -> Array:
    sums = np.empty((len(diagrams.offsets) - 1, BLOCKS), np.float32)
    for item in range(len(sums)):
        points, weights = diagram_at(diagrams, item)
        persistences = np.empty(len(points))
        for i in range(len(points)):
            persistences[i] = abs(points[i, DEATH] - points[i, BIRTH]) if is_finite(points[i, LAYER]) else 0.0
        ranked, rank, taken, left, persistence = descending(persistences), 0.0, 0, 0.0, 0.0
        for block in range(BLOCKS):
            amount = 0.0
            while rank < ENDS[block] and (left > 0 or taken < len(ranked)):
                if left == 0:
                    left, persistence = weights[ranked[taken]], persistences[ranked[taken]]
                    taken += 1
                mass = min(left, ENDS[block] - rank)
                amount, rank, left = amount + mass * persistence, rank + mass, left - mass
            sums[item, block] = min(amount, FLOAT32_MOST)
    return sums


@jit
def _scan(
    query: Array, sums: Array, allowed: Array, norm: float, order: float, threshold: float
) -> tuple[Array, Array]:
    items, bounds, count = np.empty(len(sums), np.int64), np.empty(len(sums)), 0
    lanes = np.empty(BLOCKS, np.float32)
    for block in range(BLOCKS):
        lanes[block] = slope(norm) * SIZES[block] ** (1 / order - 1) * (1 - FLOAT32_STEPS)
    own, factors, zero = load(query, 0), load(lanes, 0), splat(np.float32(0))
    rounding, underflow = splat(np.float32(FLOAT32_STEPS)), splat(np.float32(FLOAT32_LEAST))
    for item in range(len(sums)):
        other = load(sums, item * BLOCKS)
        gaps = maximum((absolute(own - other) - (own + other) * rounding) * factors - underflow, zero)
        if order == 1:
            bound = float(total(gaps))
        elif order == 2:
            bound = float(np.sqrt(total(gaps * gaps)))
        else:
            bound = largest = float(greatest(gaps))
            if 0 < largest <= threshold and order < np.inf:
                store(lanes, 0, gaps)
                powers = 0.0
                for block in range(BLOCKS):
                    powers += (np.float64(lanes[block]) / largest) ** order
                bound = largest * powers ** (1 / order)
        items[count], bounds[count] = item, bound
        count += (bound <= threshold) & allowed[item]
    return items[:count], bounds[:count]
