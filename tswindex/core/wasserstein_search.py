"""The nearest stored items, and matrices, under a Wasserstein distance."""

from collections.abc import Sequence

import numpy as np

from ..backends.blocks import in_blocks
from ..base import topk
from ..base.topk import Neighbours
from ..measures import Array, Measures
from ..transport.cascade import SPARE_CANDIDATES, Cascade
from ..transport.metric import Metric, Query, SegmentView
from .segment import Segment

_COSTS_A_BLOCK = 2_000_000
"""A block of exact solves weighs about this many pairs of points, so that Ctrl-C is heard."""


def wasserstein_nearest(
    metric: Metric,
    order: float,
    queries: Measures,
    segments: Sequence[Segment],
    allowed: Sequence[Array],
    k: int,
    radii: Array | None,
    candidates: Sequence[Array],
    skipped: Sequence[Array] | None,
) -> tuple[list[Neighbours], list[dict[str, int]]]:
    """Each query's `k` >= 1 nearest within its radius, and how many items each stage decided.

    A query's `candidates`, positions that come likeliest first, are searched first. Then so is every
    `allowed` item but its `skipped` ones, unless that is None.
    """
    views, duplicates, start = [], 0, 0
    for segment, mask in zip(segments, allowed, strict=True):
        wanted = segment.duplicates.first(mask, k + SPARE_CANDIDATES)
        duplicates += 0 if wanted is mask else int(np.count_nonzero(mask != wanted))
        views.append(SegmentView(segment.measures, segment.summary, wanted, start))
        start += segment.count
    (distances, positions), stages = topk.heaps(len(queries), k, radii), []
    for at, first in enumerate(candidates):
        cascade = Cascade(Query(metric, queries.span(at, at + 1), order), distances[at], positions[at])
        cascade.search_among(views, first)
        if skipped is not None:
            cascade.search_rest(views, skipped[at])
        stages.append({"duplicates": 0 if skipped is None else duplicates} | cascade.stages)
    return topk.neighbours((distances, positions)), stages


def wasserstein_matrix(metric: Metric, order: float, a: Measures, b: Measures) -> Array:
    """The distance from each of `a` to each of `b`, for half the work if they are one object."""

    def fill(out: Array, row: int, _: int, left: int, right: int) -> None:
        query = Query(metric, a.span(row, row + 1), order)
        if b is a and left == row:
            out[row, row], left = 0, left + 1
        out[row, left:right] = metric.solve(query, b, np.arange(left, right), np.inf)

    costs = (len(a.weights) / len(a) + 1) * (len(b.weights) / len(b) + 1)
    return in_blocks(fill, (len(a), len(b)), (1, int(_COSTS_A_BLOCK / costs) + 1), b is a, None)
