"""Single linkage in few dimensions: Borůvka's spanning tree, searched in a k-d tree.

Box 1 holds all the points, and box b is cut at its middle point into boxes 2b and 2b + 1.
"""

import numpy as np

from ..base.jit import jit
from ..measures import Array
from .dendrogram import leader, line_up

_BUCKET = 16
"""About the most points in a box that is not cut."""


def link_by_boxes(points: Array) -> tuple[Array, Array]:
    """The `line_up` of the complete graph on `points`, with squared Euclidean lengths."""
    order, starts = _buckets(points)
    points = points[order]
    lows, highs = (_over_boxes(bound, points, starts) for bound in (np.minimum, np.maximum))
    size, joined = len(points), 0
    clusters, floors = np.arange(size), np.zeros(size)
    pairs, lengths = np.empty((size - 1, 2), np.int64), np.empty(size - 1)
    while joined < size - 1:
        least, most = (_over_boxes(bound, clusters, starts) for bound in (np.minimum, np.maximum))
        owners = np.where(least == most, least, -1)
        exits, costs = _shortest_exits(points, starts, lows, highs, clusters, owners, floors)
        joined = _join(clusters, exits, costs, pairs, lengths, joined)
    return line_up(size, order[pairs], lengths)


def _buckets(points: Array) -> tuple[Array, Array]:
    """An order of the points in which each box is a run, and the offsets of the smallest boxes."""
    order, starts = np.arange(len(points)), np.array([0, len(points)])
    while starts[1] > _BUCKET:
        ordered, boxes = points[order], len(starts) - 1
        low = np.minimum.reduceat(ordered, starts[:-1])
        extent = np.maximum.reduceat(ordered, starts[:-1]) - low
        box = np.arange(boxes).repeat(np.diff(starts))
        axis = extent.argmax(axis=1)[box]
        along = (ordered[np.arange(len(points)), axis] - low[box, axis]) / extent[box, axis]
        order = order[(2 * box + along).argsort()]
        starts = np.arange(2 * boxes + 1) * len(points) // (2 * boxes)
    return order, starts


def _over_boxes(bound: np.ufunc, values: Array, starts: Array) -> Array:
    """The least or greatest of `values` in each box. Entry 0 is not a box."""
    levels = [bound.reduceat(values, starts[:-1])]
    while len(levels[-1]) > 1:
        levels.append(bound(levels[-1][::2], levels[-1][1::2]))
    return np.concatenate([levels[-1], *levels[::-1]])


@jit(inline=True)
def _to_box(points: Array, point: int, lows: Array, highs: Array, box: int) -> float:
    total = 0.0
    for axis in range(points.shape[1]):
        gap = max(lows[box, axis] - points[point, axis], points[point, axis] - highs[box, axis], 0.0)
        total += gap * gap
    return total


@jit
def _shortest_exits(
    points: Array, starts: Array, lows: Array, highs: Array, clusters: Array, owners: Array, floors: Array
) -> tuple[Array, Array]:
    """The shortest edge out of each cluster, and its squared length.

    `owners` has the cluster that fills a box, or −1. `floors`, lower bounds on each point's exits, rise.
    """
    exits, costs, stack = np.zeros((len(points), 2), np.int64), np.empty(len(points)), np.empty(64, np.int64)
    buckets = len(starts) - 1
    for point in range(len(points)):
        costs[point] = np.inf
    for point in range(len(points)):
        own = clusters[point]
        stack[0], depth = 1, int(floors[point] < costs[own])
        while depth:
            depth -= 1
            box = stack[depth]
            if owners[box] == own or _to_box(points, point, lows, highs, box) >= costs[own]:
                continue
            if box < buckets:
                left = _to_box(points, point, lows, highs, 2 * box)
                nearer = 2 * box + (_to_box(points, point, lows, highs, 2 * box + 1) < left)
                stack[depth], stack[depth + 1], depth = nearer ^ 1, nearer, depth + 2
                continue
            for other in range(starts[box - buckets], starts[box - buckets + 1]):
                cost = _to_box(points, point, points, points, other)
                if cost < costs[own] and clusters[other] != own:
                    exits[own, 0], exits[own, 1], costs[own] = point, other, cost
        floors[point] = max(floors[point], costs[own])
    return exits, costs


@jit
def _join(clusters: Array, exits: Array, costs: Array, pairs: Array, lengths: Array, joined: int) -> int:
    """Append the exits that close no cycle to `pairs[:joined]`, merge their clusters, and count again."""
    for own in range(len(clusters)):
        a, b = leader(clusters, exits[own, 0]), leader(clusters, exits[own, 1])
        if a != b:
            clusters[max(a, b)] = min(a, b)
            pairs[joined, 0], pairs[joined, 1], lengths[joined] = exits[own, 0], exits[own, 1], costs[own]
            joined += 1
    for point in range(len(clusters)):
        clusters[point] = leader(clusters, point)
    return joined
