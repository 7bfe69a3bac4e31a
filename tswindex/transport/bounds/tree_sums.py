"""On a tree, W_p ≥ W₁ = Σ_e length_e · |a(below e) − b(below e)|. Adding up groups of edges only lowers it.

The closed form is that of `solvers.tree`. A group is a range of nodes, which tend to be related, and the
edges that carry most are alone in theirs.
"""

from typing import Any, NamedTuple

import numpy as np

from ...base.jit import jit
from ...base.rounding import FLOAT32_FORMULA, FLOAT32_LEAST, FLOAT32_MOST, float32_error
from ...embedding.forest import PlacedForest
from ...measures import Array, Measures
from ..metric import Query, Scan, SegmentView

_MOST_GROUPS = 1024

_ITEMS_A_STEP = 256


class _GroupSums(NamedTuple):
    groups: Array
    """Of each node, ascending."""
    sums: Array
    """By item and group, Σ length · mass in float32."""


def _summarise(metric: Any, measures: Measures) -> _GroupSums:
    weights = np.bincount(measures.points, measures.weights) / len(measures)
    mean = Measures(np.arange(len(weights), dtype=np.int32), weights, np.array([0, len(weights)]))
    shares = np.sqrt(_sums(metric, mean, np.arange(len(metric.tree)))[0], dtype=np.float64).cumsum()
    width = min(_MOST_GROUPS, 4 * len(measures.weights) // len(measures))
    groups = np.unique((shares * (width / (shares[-1] or 1))).astype(int), return_inverse=True)[1]
    parts = (measures.span(start, start + _ITEMS_A_STEP) for start in range(0, len(measures), _ITEMS_A_STEP))
    return _GroupSums(groups, np.concatenate([_sums(metric, part, groups) for part in parts]))


def _sums(metric: Any, measures: Measures, groups: Array) -> Array:
    tree, attachments, no_leaves = metric.tree, metric.nodes[:, None], np.zeros(len(metric.nodes))
    rows = PlacedForest(
        tree.parent, tree.length, attachments, no_leaves, attachments[:0], no_leaves[:0]
    ).rows(measures)
    width, owners = groups[-1] + 1, np.arange(len(rows)).repeat(np.diff(rows.offsets))
    sums = np.bincount(owners * width + groups[rows.columns], rows.values, len(rows) * width)
    return np.minimum(sums, FLOAT32_MOST).astype(np.float32).reshape(len(rows), width)


def _within(query: Query, segment: SegmentView, threshold: float) -> tuple[Array, Array]:
    groups, sums = segment.summaries[TREE_SUMS.name]
    own = _sums(query.metric, query.measure, groups)[0]
    bounds = _lower_distances(own, sums, 1 - float32_error(len(own) + 1))
    items = np.flatnonzero(segment.allowed & (bounds <= threshold))
    return items, bounds[items]


TREE_SUMS = Scan("tree distance", _summarise, _within)


@jit(reassociate=True)
def _lower_distances(own: Array, sums: Array, factor: float) -> Array:
    """Just under the ℓ1 distance from `own` to each row of `sums`."""
    bounds = np.empty(len(sums))
    for item in range(len(sums)):
        gaps = size = np.float32(0)
        for group in range(len(own)):
            gaps, size = gaps + abs(own[group] - sums[item, group]), size + own[group] + sums[item, group]
        bounds[item] = max(float(gaps) * factor - float(size) * FLOAT32_FORMULA - FLOAT32_LEAST, 0.0)
    return bounds
