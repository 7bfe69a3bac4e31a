"""For a query far from the data, in many dimensions: each cost is at least its tangent at the data's centre.

There 8-bit costs are too coarse to tell items apart. But the cost is convex, so with the centre as origin,
‖x − y_j‖^p ≥ ‖y_j‖^p − G_j·x, for G_j = p ‖y_j‖^(p−2) y_j. Write G_j = Ḡ + λ z_j, so that the points z lie
where the data do. Since 2 z·x = ‖x‖² + ‖z‖² − ‖x − z‖², the best plan is then that of order 2 to the z:

    W_p^p ≥ Σ b_j ‖y_j‖^p − Ḡ·Σ a_i x_i + λ/2 · (W₂²(x, z) − Σ a_i ‖x_i‖² − Σ b_j ‖z_j‖²),

and `table_dual` bounds that W₂. Here x and z are in radii of the data, and y in units of the threshold.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...base.rounding import DUAL_ERROR, FLOAT64
from ...measures import Array, Measures
from ..metric import PairBound, Query, SegmentView
from ..quantised.codes import Codes, codes_for
from .table_dual import table_bounds

_FAR = 8
"""In radii. Under a lower threshold, tangents lose more than 8-bit costs do."""


class _Moments(NamedTuple):
    means: Array
    squares: Array
    """By item, Σ a_i ‖x_i‖²."""


class _Tangents(NamedTuple):
    """Those of one query."""

    height: float
    """Σ b_j ‖y_j‖^p."""
    mean_slope: Array
    spread: float
    """λ, which is such that Σ b_j ‖z_j‖² is about 1."""
    square: float
    """That sum."""
    steepest: float
    error: float
    """The most by which Ḡ + λ z_j differs from G_j."""
    near: Query
    """The points z, in the coordinates of the data."""


def _compute(query: Query, segment: SegmentView, items: Array, threshold: float) -> Array:
    stored, shared = query.metric.numbered(segment)
    codes = codes_for(stored.vectors, shared)
    if threshold < _FAR * codes.radius:
        return np.zeros(len(items))
    with np.errstate(all="ignore"):  # a bound that overflows is dropped
        if TANGENT.name not in shared:
            shared[TANGENT.name] = _moments(segment.measures, codes)
        own, (means, squares) = _tangents(query, codes, threshold), shared[TANGENT.name]
        if not np.isfinite(own.error):
            return np.zeros(len(items))
        norms, halves = np.sqrt(squares[items]), own.spread / 2 * (squares[items] + own.square)
        sizes = np.diff(stored.offsets)[items] + len(query.measure.weights) + query.order * len(codes.centre)
        error = (DUAL_ERROR + 4 * FLOAT64 * sizes) * (1 + own.height + own.steepest * norms + 2 * halves)
        values = own.height - means[items] @ own.mean_slope - halves - error - own.error * norms
        undecided = np.flatnonzero(values <= 1)
        wanted = codes.radius * np.sqrt(2 * (1 - values[undecided]) / own.spread)
        found = table_bounds(own.near, segment, items[undecided], wanted) / codes.radius
        values[undecided] += own.spread / 2 * found**2
        return threshold * np.where((values > 0) & (values < np.inf), values, 0) ** (1 / query.order)


TANGENT = PairBound("tangent", _compute)


def _moments(measures: Measures, codes: Codes) -> _Moments:
    moments = _Moments(np.empty((len(measures), len(codes.centre))), np.empty(len(measures)))
    for item, (start, stop) in enumerate(pairwise(measures.offsets.tolist())):
        x, weights = (measures.points[start:stop] - codes.centre) / codes.radius, measures.weights[start:stop]
        moments.means[item], moments.squares[item] = weights @ x, weights @ np.einsum("ij,ij->i", x, x)
    return moments


def _tangents(query: Query, codes: Codes, threshold: float) -> _Tangents:
    weights, order = query.measure.weights, query.order
    y = (query.measure.points - codes.centre) / threshold
    norms = np.linalg.norm(y, axis=1)
    sizes = order * norms ** (order - 1) * codes.radius / threshold
    slopes = y * (sizes / np.maximum(norms, 1e-100))[:, None]
    mean = weights @ slopes
    spread = max(float(np.sqrt(weights @ ((slopes - mean) ** 2).sum(axis=1))), 1e-100)
    points = codes.centre + codes.radius * (slopes - mean) / spread
    z = (points - codes.centre) / codes.radius
    return _Tangents(
        height=weights @ norms**order,
        mean_slope=mean,
        spread=spread,
        square=weights @ (z**2).sum(axis=1),
        steepest=sizes.max(),
        error=np.linalg.norm(mean + spread * z - slopes, axis=1).max(),
        near=Query(query.metric, Measures(points, weights, query.measure.offsets), 2.0),
    )
