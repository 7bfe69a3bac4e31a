"""Single linkage in few dimensions: Borůvka's minimum spanning tree (1926), searched in a k-d tree."""

from typing import NamedTuple

import numpy as np

from ..base.jit import jit
from ..measures import Array
from .kruskal import LeafOrder, find_root, kruskal

_LEAF_SIZE = 16
"""About the most points in a box that is not cut."""


class _Boxes(NamedTuple):
    """A k-d tree. Box 1 holds all the points, and box b is cut at its middle point into 2b and 2b + 1."""

    points: Array
    starts: Array
    """The i-th of the smallest boxes holds `points[starts[i]:starts[i + 1]]`."""
    lows: Array
    highs: Array


def link_by_boxes(points: Array) -> LeafOrder:
    """Single linkage of distinct `points`, in squared Euclidean distances.

    Each round joins every cluster to its nearest, so it at least halves their number.
    """
    permutation, starts = _sorted_into_boxes(points)
    points, size = points[permutation], len(points)
    boxes = _Boxes(points, starts, *_ranges(points, starts))
    clusters, bounds = np.arange(size), np.zeros(size)
    pairs, lengths = [np.empty((0, 2), np.int64)], [np.empty(0)]
    for _ in range(size.bit_length()):
        roots = np.flatnonzero(clusters == np.arange(size))
        if len(roots) == 1:
            break
        least, most = _ranges(clusters, starts)
        edges, squared = _shortest_edges(boxes, clusters, np.where(least == most, least, -1), bounds)
        pairs.append(edges[roots])
        lengths.append(squared[roots])
        _join(clusters, pairs[-1])
    return kruskal(size, permutation[np.concatenate(pairs)], np.concatenate(lengths))


def _sorted_into_boxes(points: Array) -> tuple[Array, Array]:
    """A permutation after which the points of each box are adjacent, and the `starts` of `_Boxes`."""
    permutation, starts = np.arange(len(points)), np.array([0, len(points)])
    while starts[1] > _LEAF_SIZE:
        permuted, count = points[permutation], len(starts) - 1
        low = np.minimum.reduceat(permuted, starts[:-1])
        extent = np.maximum.reduceat(permuted, starts[:-1]) - low
        box = np.arange(count).repeat(np.diff(starts))
        axis = extent.argmax(axis=1)[box]
        along = (permuted[np.arange(len(points)), axis] - low[box, axis]) / extent[box, axis]
        permutation = permutation[(2 * box + along).argsort()]
        starts = np.arange(2 * count + 1) * len(points) // (2 * count)
    return permutation, starts


def _ranges(values: Array, starts: Array) -> list[Array]:
    """The least and the greatest of `values` in each box. Entry 0 is not a box."""
    found = []
    for extreme in np.minimum, np.maximum:
        levels = [extreme.reduceat(values, starts[:-1])]
        while len(levels[-1]) > 1:
            levels.append(extreme(levels[-1][::2], levels[-1][1::2]))
        found.append(np.concatenate([levels[-1], *levels[::-1]]))
    return found


@jit(inline=True)
def _to_box(points: Array, point: int, lows: Array, highs: Array, box: int) -> float:
    """The squared distance to a box. A point counts as a box of no size, so that the two round alike."""
    total = 0.0
    for axis in range(points.shape[1]):
        total += max(lows[box, axis] - points[point, axis], points[point, axis] - highs[box, axis], 0.0) ** 2
    return total


@jit
def _shortest_edges(boxes: _Boxes, clusters: Array, owners: Array, bounds: Array) -> tuple[Array, Array]:
    """At the root of each cluster, the shortest edge out of it, and its squared length.

    `owners` has the cluster that fills a box, or −1. `bounds`, below each point's shortest such edge, rise.
    """
    points, starts, lows, highs = boxes
    size, smallest = len(points), len(starts) - 1
    edges, best, stack = np.empty((size, 2), np.int64), np.empty(size), np.empty(64, np.int64)
    for point in range(size):
        best[point] = np.inf
    for point in range(size):
        own = clusters[point]
        stack[0], depth = 1, int(bounds[point] < best[own])
        while depth:
            depth -= 1
            box = stack[depth]
            if owners[box] == own or _to_box(points, point, lows, highs, box) >= best[own]:
                continue
            if box < smallest:
                left = _to_box(points, point, lows, highs, 2 * box)
                nearer = 2 * box + (_to_box(points, point, lows, highs, 2 * box + 1) < left)
                stack[depth], stack[depth + 1], depth = nearer ^ 1, nearer, depth + 2
                continue
            for other in range(starts[box - smallest], starts[box - smallest + 1]):
                squared = _to_box(points, point, points, points, other)
                if squared < best[own] and clusters[other] != own:
                    edges[own, 0], edges[own, 1], best[own] = point, other, squared
        bounds[point] = max(bounds[point], best[own])
    return edges, best


@jit
def _join(clusters: Array, pairs: Array) -> None:
    """Merge the clusters of each of the `pairs`, and give each point its new root."""
    for edge in range(len(pairs)):
        clusters[find_root(clusters, pairs[edge, 0])] = find_root(clusters, pairs[edge, 1])
    for point in range(len(clusters)):
        clusters[point] = find_root(clusters, point)
