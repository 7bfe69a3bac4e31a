"""Weighted point clouds in any dimension."""

from typing import Any

import numpy as np

from ..base.frames import column_names, is_frame
from ..base.jit import jit
from ..base.l1 import two_sum
from ..base.names import NameMatcher, labels_rows
from ..domains import LARGEST, Coordinates, Domain
from ..embedding.hashing import fingerprints
from ..errors import ItemError
from ..measures import Array, Measure, Measures
from ..plans import GivenPoint
from ..transport.metrics.euclidean import EuclideanMetric
from ..trees.family import Family
from ..trees.height import HeightTrees, slices_for
from .coordinates import default_chains, end_to_end, fault, in_known_order, real_array
from .normalisation import headroom, normalise
from .space import Batch, Space, numbered

_METRIC = EuclideanMetric()


class PointClouds(Space):
    """Clouds of points under the Euclidean distance. All clouds of an index have one dimension, d.

    An item is an (n, d) array of equally heavy points, or a `Measure` of points and weights. Weights are
    scaled to sum to 1, and those of repeated points add up. The columns of data frames are matched by name.

    >>> PointClouds().wasserstein([[0], [1]], [[1], [2]], order=2)
    1.0
    """

    name = "clouds"

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def parse(self, item: Any) -> Any:
        """An item that is not a `Measure` as a cloud. A space of your own overrides this.

        A `ValueError` or `TypeError` reaches the user as an `ItemError` that names the item.
        """
        return item

    def split(self, items: Any) -> Any:
        if isinstance(items, Measure):
            raise TypeError("a batch of items is expected, not one Measure; put it in a list")
        return super().split(items)

    def read(self, items: Any, domain: Domain, skip_empty: bool = False) -> Batch:
        clouds: list[Array] = []
        axes, masses, skipped = domain.traits.get("dimension"), {}, []
        matcher = NameMatcher(domain.names, "coordinates")
        for position, item in enumerate(items):
            cloud, mass = _arrays(self._cloud(item, position), matcher, position)
            if not len(cloud) or (mass is not None and not np.count_nonzero(mass)):
                if not skip_empty:
                    raise ItemError(position, "its weights are all 0" if len(cloud) else "it has no points")
                skipped.append(position)
                continue
            axes = axes or cloud.shape[1]
            if cloud.shape[1] != axes:
                raise ItemError(
                    position, f"its points have {cloud.shape[1]} coordinates; the others have {axes}"
                )
            if mass is not None:
                masses[len(clouds)] = mass
            clouds.append(cloud)
        if not clouds:
            return Batch(
                Measures(np.empty((0, axes or 0)), np.empty(0), np.zeros(1, np.int64)), domain, skipped
            )
        points, offsets = end_to_end(clouds)
        weights = np.empty(len(points))
        weights.fill(1)
        for number, mass in masses.items():
            weights[offsets[number] : offsets[number + 1]] = mass
        if (row := _first_fault(points, weights)) >= 0:
            error = fault(offsets, row, lambda point: _reason(point, points[row], weights[row]))
            position = np.delete(np.arange(len(clouds) + len(skipped)), skipped)[error.position]
            raise ItemError(position, error.reason)
        if (size := _merge(points, weights, offsets, fingerprints(points))) < len(points):
            points, weights = points[:size].copy(), weights[:size].copy()
        if not domain.traits or matcher.names != domain.names:
            domain = Coordinates(axes, matcher.names)
        return Batch(Measures(points, weights, offsets), domain, skipped)

    def _cloud(self, item: Any, position: int) -> Any:
        try:
            return item if isinstance(item, Measure) else self.parse(item)
        except (ValueError, TypeError) as error:
            raise ItemError(position, str(error)) from error

    def given_points(self, item: Any, measure: Measures, domain: Domain) -> list[GivenPoint]:
        points, weights = _arrays(self._cloud(item, 0), NameMatcher(domain.names, "coordinates"), 0)
        return numbered(
            self.labels(points.astype(float), domain), [] if weights is None else weights.tolist()
        )

    def possible_domains(self, domain: Domain) -> list[Domain]:
        return [domain] if domain.traits else [Coordinates(axes) for axes in (1, 2, 64)]

    def metric(self, domain: Domain) -> EuclideanMetric:
        return _METRIC

    def default_trees(self, measures: Measures, domain: Domain) -> Family:
        axes = measures.points.shape[1]
        if axes <= 32:
            return default_chains(axes)
        return HeightTrees(slices=min(max(slices_for(len(measures.weights) / len(measures)), 2), 4))


def _arrays(item: Any, matcher: NameMatcher, position: int) -> tuple[Array, Array | None]:
    """The points of an item, and its weights if it has any."""
    weighted = isinstance(item, Measure)
    points = item.points if weighted else item
    if type(points) is not np.ndarray and getattr(points, "shape", ())[:1] != (0,):
        for name in filter(labels_rows, column_names(points) if is_frame(points) else ()):
            raise ItemError(position, f"its column {name!r} seems to number the rows; drop it, or rename it")
        points = in_known_order(points, matcher, position)
    points = real_array(points, position, "points")
    if points.shape[:1] != (0,) and (points.ndim != 2 or not points.shape[1]):
        raise ItemError(
            position,
            f"the points have shape {points.shape}; a cloud is an (n, d) array, with d = 1 on a line"
            + ("; where a batch is expected, put one cloud in a list" if points.ndim < 2 else ""),
        )
    weights = real_array(item.weights, position, "weights") if weighted else None
    if weights is not None and weights.shape != (len(points),):
        raise ItemError(position, f"it has {len(points)} points, but weights of shape {weights.shape}")
    return points, weights


def _reason(row: int, point: Array, weight: float) -> str:
    for axis in np.flatnonzero(~(np.abs(point) <= LARGEST))[:1]:
        return (
            f"points[{row}, {axis}] is {point[axis]}; coordinates must be finite, of size at most {LARGEST:g}"
        )
    return f"weights[{row}] is {weight}; weights must be finite and >= 0"


@jit
def _first_fault(points: Array, weights: Array) -> int:
    """The first row with a bad coordinate or weight, or −1. On the way, −0 becomes 0."""
    for row in range(len(points)):
        sound = 0 <= weights[row] < np.inf
        for axis in range(points.shape[1]):
            points[row, axis] += 0.0
            sound &= abs(points[row, axis]) <= LARGEST
        if not sound:
            return row
    return -1


@jit
def _merge(points: Array, weights: Array, offsets: Array, hashes: Array) -> int:
    """In place and in order, scale weights, merge repeats and drop what has no mass; give the points left."""
    size, start = 0, 0
    for item in range(1, len(offsets)):
        stop, first, slots = offsets[item], size, 4
        normalise(weights, start, stop, headroom(weights[start:stop].max()))
        while slots < 4 * (stop - start):
            slots *= 2
        table, lost = np.zeros(slots, np.int64), np.zeros(stop - start)
        for row in range(start, stop):
            if weights[row] > 0:
                slot = np.int64(hashes[row]) & slots - 1
                while table[slot] and not _same(points, row, first + table[slot] - 1):
                    slot = slot + 1 & slots - 1
                if table[slot]:
                    at = table[slot] - 1
                    weights[first + at], lost[at] = two_sum(weights[first + at], weights[row] + lost[at])
                    continue
                if size < row:
                    weights[size] = weights[row]
                    for axis in range(points.shape[1]):
                        points[size, axis] = points[row, axis]
                size += 1
                table[slot] = size - first
        offsets[item], start = size, stop
    return size


@jit(inline=True)
def _same(points: Array, a: int, b: int) -> bool:
    axis = 0
    while axis < points.shape[1] and points[a, axis] == points[b, axis]:
        axis += 1
    return axis == points.shape[1]
