"""Single linkage and nearest points in many dimensions: a matrix product bounds, exact distances decide."""

import numpy as np

from ..base.jit import jit
from ..base.threads import in_this_thread
from ..measures import Array
from .dendrogram import line_up

_BLOCK = 256
"""The rows of one matrix product."""


class Sieve:
    """Lower bounds on `scale`² · squared distance to fixed `points`, as |x|² + |y|² − 2 x·y in float32.

    The squared norms are shrunk by more than the rounding error of the whole sum.
    """

    def __init__(self, points: Array) -> None:
        self.points, self._centre = points, np.median(points[:: len(points) // 1000 + 1], axis=0)
        self.scale = 1 / (float(np.abs(points - self._centre).max()) or 1.0)
        self._columns = self._lifted(points)

    def _lifted(self, points: Array) -> Array:
        """Rows (x, |x|², 1). Clipping to a cube around the fixed points only lowers distances to them."""
        axes = points.shape[1]
        lifted = np.ones((len(points), axes + 2), np.float32)
        lifted[:, :axes] = inside = np.clip((points - self._centre) * self.scale, -1, 1)
        lifted[:, axes] = np.einsum("ij,ij->i", inside, inside) * (1 - (axes + 8) * 2.0**-22) - 1e-30
        return lifted

    def bounds(self, queries: Array, stop: int) -> Array:
        """A row for each query, with a bound for each of `points[:stop]`."""
        lifted = self._lifted(queries)
        return np.hstack([-2 * lifted[:, :-2], lifted[:, :-3:-1]]) @ self._columns[:stop].T

    def nearest(self, queries: Array) -> Array:
        """The first of the points nearest to each query."""
        found = np.empty(len(queries), np.int64)
        for start in range(0, len(queries), _BLOCK):
            block = queries[start : start + _BLOCK]
            bounds = in_this_thread(self.bounds, block, len(self.points))
            found[start : start + _BLOCK] = _nearest(
                block, self.points, bounds, bounds.argmin(1), self.scale**2
            )
        return found


def link_by_products(points: Array) -> tuple[Array, Array]:
    """The `line_up` of the complete graph on `points`, with squared Euclidean lengths.

    Points join a block at a time. The earlier ones are kept only as their line, which has the same u as their
    complete graph, and a new point adds only the edges that could lower its u to one of them.
    """
    sieve, order, gaps = Sieve(points), np.zeros(1, np.int64), np.full(1, np.inf)
    for start in range(1, len(points), _BLOCK):
        stop = min(start + _BLOCK, len(points))
        bounds = in_this_thread(sieve.bounds, points[start:stop], stop)
        places = np.empty_like(order)
        places[order] = np.arange(start)
        seeds = places[bounds[:, :start].argmin(1)]
        pairs, lengths = _shortcuts(points, bounds, seeds, order, gaps, sieve.scale**2)
        line = np.column_stack([order[:-1], order[1:]])
        order, gaps = line_up(stop, np.concatenate([line, pairs]), np.concatenate([gaps[:-1], lengths]))
    return order, gaps


@jit(reassociate=True)
def _squared(a: Array, i: int, b: Array, j: int) -> float:
    total = 0.0
    for axis in range(a.shape[1]):
        total += (a[i, axis] - b[j, axis]) ** 2
    return total


@jit
def _nearest(queries: Array, points: Array, bounds: Array, found: Array, scale: float) -> Array:
    for query in range(len(queries)):
        best = _squared(queries, query, points, found[query])
        for point in range(len(points)):
            if bounds[query, point] <= best * scale:
                cost = _squared(queries, query, points, point)
                if cost < best or (cost == best and point < found[query]):
                    best, found[query] = cost, point
    return found


@jit
def _shortcuts(
    points: Array, bounds: Array, seeds: Array, order: Array, gaps: Array, scale: float
) -> tuple[Array, Array]:
    """The edges that the new points need: among themselves, and to the line.

    Each walks both ways along the line from its seed. `reach` is the longest step on a path that it already
    has to the point at hand; only a shorter edge is kept.
    """
    start, room = len(order), len(bounds) * bounds.shape[1]  # memory is only taken as it is written
    pairs, lengths, count = np.empty((room, 2), np.int64), np.empty(room), 0
    for row in range(len(bounds)):
        point, seed, near = start + row, seeds[row], bounds[row]
        direct = _squared(points, point, points, order[seed])
        pairs[count, 0], pairs[count, 1], lengths[count], count = point, order[seed], direct, count + 1
        for other in range(start, point):
            pairs[count, 0], pairs[count, 1] = point, other
            lengths[count], count = _squared(points, point, points, other), count + 1
        for step in range(-1, 2, 2):
            reach = direct
            for place in range(seed + step, start if step > 0 else -1, step):
                reach = max(reach, gaps[place - (step > 0)])
                if near[order[place]] < reach * scale:
                    cost = _squared(points, point, points, order[place])
                    if cost < reach:
                        pairs[count, 0], pairs[count, 1], lengths[count] = point, order[place], cost
                        reach, count = cost, count + 1
    return pairs[:count], lengths[:count]
