"""The nearest stored items, and matrices, under a Wasserstein distance."""

from collections.abc import Sequence

import numpy as np

from ..backends.blocks import in_blocks
from ..base import topk
from ..base.topk import Neighbours
from ..measures import Array, Measures
from ..transport.cascade import SPARE_SEEDS, settle_rest, settle_seeds
from ..transport.metric import Metric, Pool
from .segment import Segment

SPARE_CANDIDATES = SPARE_SEEDS
"""An exact search for k items starts with this many more of TSW's nearest."""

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
    top, pools, copies, start = topk.heaps(len(queries), k, radii), [], 0, 0
    for segment, mask in zip(segments, allowed, strict=True):
        if skipped is not None and not segment.summary:
            segment.summary = metric.summarise(segment.measures)
        wanted = segment.duplicates.first(mask, k + SPARE_SEEDS)
        copies += 0 if wanted is mask else int(np.count_nonzero(mask != wanted))
        pools.append(Pool(segment.measures, segment.summary, wanted, start))
        start += segment.count
    stages = []
    for query, first in enumerate(candidates):
        probe = metric.probe(queries.span(query, query + 1), order)
        counts, heap = np.zeros(len(metric.stages), np.int64), (top[0][query], top[1][query])
        settle_seeds(probe, pools, first, heap, counts)
        if skipped is not None:
            settle_rest(probe, pools, skipped[query], heap, counts)
            counts[0] += copies
        stages.append(dict(zip(metric.stages, counts.tolist(), strict=True)))
    return topk.neighbours(top), stages


def wasserstein_matrix(metric: Metric, order: float, a: Measures, b: Measures) -> Array:
    """The distance from each of `a` to each of `b`, for half the work if they are one object."""
    pools = [Pool(b, metric.summarise(b), np.ones(len(b), bool), 0)]

    def fill(out: Array, row: int, _: int, left: int, right: int) -> None:
        (distances,), (positions,) = topk.empty(1, right - left, np.inf)
        probe, counts = metric.probe(a.span(row, row + 1), order), np.zeros(len(metric.stages), np.int64)
        settle_seeds(probe, pools, np.arange(left, right), (distances, positions), counts)
        found = positions != topk.NONE
        out[row, left:right] = np.inf
        out[row, positions[found]] = distances[found]

    costs = (len(a.weights) / len(a) + 1) * (len(b.weights) / len(b) + 1)
    return in_blocks(fill, (len(a), len(b)), (1, int(_COSTS_A_BLOCK / costs) + 1), b is a, None)
