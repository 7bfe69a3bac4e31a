"""Exact search and single bounds, run on plain measures without an index."""

import numpy as np

from tswindex.base import topk
from tswindex.transport.cascade import Cascade
from tswindex.transport.metric import Query, Scan, SegmentView


def view(measures, start=0):
    return SegmentView(measures, {}, np.ones(len(measures), bool), start)


def nearest(metric, query, segments, order, k=5, candidates=(), radius=np.inf):
    """The (distance, position) of each hit, and how many items each stage decided."""
    (distances,), (positions,) = topk.empty(1, k, radius)
    cascade, candidates = (
        Cascade(Query(metric, query, float(order)), distances, positions),
        np.array(candidates, int),
    )
    cascade.search_among(segments, candidates)
    cascade.search_rest(segments, candidates)
    assert sum(cascade.stages.values()) == sum(segment.allowed.sum() for segment in segments)
    return sorted(
        hit for hit in zip(distances, positions, strict=True) if hit[1] != topk.NONE
    ), cascade.stages


def solves(stages):
    return stages["solved"] + stages["stopped early"]


def bounds_of(bound, query, segment, threshold):
    """A bound for each item. One that a scan leaves out counts as at the threshold."""
    if isinstance(bound, Scan):
        if bound.name not in segment.summaries:
            segment.summaries[bound.name] = bound.summarise(query.metric, segment.measures)
        found, (items, bounds) = (
            np.full(len(segment.measures), threshold),
            bound.within(query, segment, threshold),
        )
        found[items] = bounds
        return found
    if bound.needs_threshold and not 0 < threshold < np.inf:
        return np.zeros(len(segment.measures))
    return bound.compute(query, segment, np.arange(len(segment.measures)), threshold)


def every_bound(metric, query, measures, order, threshold):
    """A row for each of a metric's bounds: before any scan, as for candidates, and then in their sequence."""
    query, segment = Query(metric, query, float(order)), view(measures)
    bounds = metric.bounds(query)
    before = [bound for bound in bounds if not isinstance(bound, Scan)]
    return np.array([bounds_of(bound, query, segment, float(threshold)) for bound in (*before, *bounds)])
