"""Single linkage and nearest points in many dimensions: a matrix product bounds, exact distances decide."""

import numpy as np

from ..base.jit import jit
from ..base.threads import in_this_thread
from ..measures import Array
from .geometry import sampled_median, squared_distance
from .kruskal import LeafOrder, kruskal

_BLOCK = 256
"""The points that one matrix product compares with all the others."""


class ProductBounds:
    """Lower bounds on `scale`² · squared distance to fixed `points`, as |x|² + |y|² − 2 x·y in float32.

    The squared norms are shrunk by more than the rounding error of the whole sum.
    """

    def __init__(self, points: Array) -> None:
        self.points, self._centre = points, sampled_median(points)
        self.scale = 1 / (float(np.abs(points - self._centre).max()) or 1.0)
        self._columns = self._lifted(points)

    def _lifted(self, points: Array) -> Array:
        """Each x as (x, |x|², 1). Clipping to a cube around the fixed points only lowers distances."""
        axes = points.shape[1]
        lifted = np.ones((len(points), axes + 2), np.float32)
        lifted[:, :axes] = inside = np.clip((points - self._centre) * self.scale, -1, 1)
        lifted[:, axes] = np.einsum("ij,ij->i", inside, inside) * (1 - (axes + 8) * 2.0**-22) - 1e-30
        return lifted

    def bounds(self, queries: Array, stop: int) -> Array:
        """The matrix of bounds between `queries` and `points[:stop]`."""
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


def link_by_products(points: Array) -> LeafOrder:
    """Single linkage of `points`, in squared Euclidean distances.

    Points join a block at a time. The earlier ones are kept only as the path through their leaf order, which
    has the same u as their complete graph. A new point adds only edges that could lower its u to one of them.
    """
    products, earlier = ProductBounds(points), LeafOrder(np.zeros(1, np.int64), np.full(1, np.inf))
    for start in range(1, len(points), _BLOCK):
        stop = min(start + _BLOCK, len(points))
        bounds = in_this_thread(products.bounds, points[start:stop], stop)
        ranks = np.empty_like(earlier.leaves)
        ranks[earlier.leaves] = np.arange(start)
        likeliest = ranks[bounds[:, :start].argmin(1)]
        pairs, lengths = _new_edges(points, bounds, likeliest, earlier, products.scale**2)
        path = np.column_stack([earlier.leaves[:-1], earlier.leaves[1:]])
        earlier = kruskal(stop, np.concatenate([path, pairs]), np.concatenate([earlier.gaps[:-1], lengths]))
    return earlier


@jit
def _nearest(queries: Array, points: Array, bounds: Array, found: Array, scale: float) -> Array:
    for query in range(len(queries)):
        best = squared_distance(queries, query, points, found[query])
        for point in range(len(points)):
            if bounds[query, point] <= best * scale:
                squared = squared_distance(queries, query, points, point)
                if squared < best or (squared == best and point < found[query]):
                    best, found[query] = squared, point
    return found


@jit
def _new_edges(
    points: Array, bounds: Array, likeliest: Array, earlier: LeafOrder, scale: float
) -> tuple[Array, Array]:
    """The edges that the new points need: among themselves, and to the `earlier` ones.

    Each walks both ways along the leaf order from the rank of its `likeliest` neighbour. `longest` is the
    longest edge on a path that it already has to the leaf at hand; only a shorter edge is kept.
    """
    leaves, gaps = earlier
    start, most = len(leaves), len(bounds) * bounds.shape[1]  # memory is only taken as it is written
    pairs, lengths, count = np.empty((most, 2), np.int64), np.empty(most), 0
    for new in range(len(bounds)):
        point, first, own_bounds = start + new, likeliest[new], bounds[new]
        direct = squared_distance(points, point, points, leaves[first])
        pairs[count, 0], pairs[count, 1], lengths[count], count = point, leaves[first], direct, count + 1
        for other in range(start, point):
            pairs[count, 0], pairs[count, 1] = point, other
            lengths[count], count = squared_distance(points, point, points, other), count + 1
        for step in range(-1, 2, 2):
            longest = direct
            for rank in range(first + step, start if step > 0 else -1, step):
                longest = max(longest, gaps[rank - (step > 0)])
                if own_bounds[leaves[rank]] < longest * scale:
                    squared = squared_distance(points, point, points, leaves[rank])
                    if squared < longest:
                        pairs[count, 0], pairs[count, 1], lengths[count] = point, leaves[rank], squared
                        longest, count = squared, count + 1
    return pairs[:count], lengths[:count]
