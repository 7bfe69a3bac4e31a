"""The kernels that embed measures on chains.

`chains` is `maps`, `ramps`, `nodes`, `pivots` and `blocks`. Chain c has two affine `maps[c]`, which give each
point a head and a tail on it, and `nodes[c]`, in rising order with the root, 0, in the middle. The column of
an edge [a, b] is the part of it that the points cross:

    Σ weight · (clip(head, a, b) − clip(tail, a, b)),    negated on the left of the root.

A point of a cloud has its tail at the root, so that is length · mass below the edge. A point of a diagram
has its tail under its projection on the diagonal, which makes the signed embedding. The share of its weight
that a chain takes is the lesser of the two lines in `ramps[c]` at its persistence, clipped to [0, 1].

Each arm of a chain goes on for ever, by running back and forth over its own columns. So any two points are
as far apart as their heads, and no column is spent on where the data is not. The laps of even chains keep
their length, which tells apart far items of the usual size; those of odd ones double, for huge items.

`blocks[layer]` is the first chain, the number of chains and the first column for that layer of a diagram.
A cloud is all in layer 0, and its tails are not read.
"""

import math
from typing import Any

import numpy as np

from ..base import simd, topk
from ..base.jit import jit
from ..base.l1 import dense_distance
from ..measures import Array

Arrays = tuple[Array, ...]

_LANES, _PIVOTS = 8, 16

_PIECE = 256
"""Points are done this many at a time, so that they stay in the nearest cache."""


def searchable(nodes: Array) -> tuple[Array, Array]:
    """`nodes` with readable memory after its end, and the pivots: the last nodes of 16 runs of edges."""
    edges = nodes.shape[1] - 1
    lasts = np.minimum(np.arange(1, _PIVOTS + 1) * -(-edges // _PIVOTS), edges)
    return np.append(nodes, np.zeros(_LANES))[: nodes.size].reshape(nodes.shape), nodes.take(lasts, axis=1)


@jit
def embed(points: Array, weights: Array, offsets: Array, chains: Arrays) -> Array:
    """The row of each item, up to the last column of any layer present."""
    maps, ramps, nodes, pivots, blocks = chains
    edges, width, layered = nodes.shape[1] - 1, blocks[-1, 2], points.shape[1] == maps.shape[2]
    for point in range(len(points) if layered else 0):
        layer = int(points[point, 2])
        width = max(width, blocks[layer, 2] + blocks[layer, 1] * edges)
    rows, tallies = np.zeros((len(offsets) - 1, width)), np.zeros((edges + 1, 2))
    ends = np.empty((2, 2 * _PIECE))
    for item in range(len(rows)):
        start, end = offsets[item], offsets[item + 1]
        while start < end:
            layer, stop = (int(points[start, 2]), start + 1) if layered else (0, end)
            while stop < end and points[stop, 2] == layer:
                stop += 1
            for place in range(blocks[layer, 1]):
                chain = blocks[layer, 0] + place
                for first in range(start, stop, _PIECE):
                    last = min(first + _PIECE, stop)
                    if layered:
                        size = _project_signed(points, weights, first, last, maps, ramps, chain, ends)
                    else:
                        size = _project(points, weights, first, last, maps, chain, ends)
                    _fold(ends, size, nodes[chain, 0], nodes[chain, edges], place % 2 == 1, tallies)
                    _tally(ends, size, nodes, pivots, chain, tallies)
                _sum_inward(tallies, nodes, chain, rows, item, blocks[layer, 2] + place * edges)
            start = stop
    return rows


@jit
def push_distances(
    queries: Array, stored: Arrays, chains: Arrays, start: int, top: Arrays, found: Arrays
) -> None:
    """`Embedding.recheck` for the rows of `queries`."""
    (points, weights, starts), (distances, positions), (offsets, items, bounds) = stored, top, found
    whole = np.zeros(2, np.int64)
    for query in range(len(queries)):
        for entry in range(offsets[query], offsets[query + 1]):
            if bounds[entry] <= distances[query, 0] * topk.SLACK:
                low, high = starts[items[entry]], starts[items[entry] + 1]
                whole[1] = high - low
                distance = dense_distance(
                    queries[query], embed(points[low:high], weights[low:high], whole, chains)[0]
                )
                topk.push(distances[query], positions[query], distance, start + items[entry])


@jit(allocates=False, reassociate=True)
def _project(
    points: Array, weights: Array, start: int, stop: int, maps: Array, chain: int, ends: Array
) -> int:
    """Write the position and weight of each point of a cloud to `ends`; give how many there are."""
    axes = points.shape[1]
    for end in range(np.uint64(stop - start)):
        point, position = np.uint64(start) + end, maps[chain, 0, axes]
        for axis in range(axes):
            position += points[point, axis] * maps[chain, 0, axis]
        ends[0, end], ends[1, end] = position, weights[point]
    return stop - start


@jit(allocates=False)
def _project_signed(
    points: Array, weights: Array, start: int, stop: int, maps: Array, ramps: Array, chain: int, ends: Array
) -> int:
    """The same for the head and the tail of each point of a diagram that has a share in the chain."""
    a, b, c = maps[chain, 0, 0], maps[chain, 0, 1], maps[chain, 0, 2]
    d, e, f = maps[chain, 1, 0], maps[chain, 1, 1], maps[chain, 1, 2]
    g, h, i, j = ramps[chain, 0], ramps[chain, 1], ramps[chain, 2], ramps[chain, 3]
    size, one = np.uint64(0), np.uint64(1)
    for point in range(np.uint64(start), np.uint64(stop)):
        birth, death = _finite(points[point, 0]), _finite(points[point, 1])
        persistence = abs(death - birth)
        weight = weights[point] * min(g * persistence + h, i * persistence + j, 1.0)
        ends[0, size], ends[1, size] = a * birth + b * death + c, weight
        ends[0, size + one], ends[1, size + one] = d * birth + e * death + f, -weight
        size += np.uint64(2 * (weight > 0))
    return int(np.int64(size))


@jit(inline=True)
def _finite(value: float) -> float:
    return value if abs(value) < np.inf else 0.0


@jit(allocates=False)
def _fold(ends: Array, size: int, low: float, high: float, doubling: bool, tallies: Array) -> None:
    """Bring `ends` to between `low` and `high`, and add the whole laps of each arm to the last tally."""
    for end in range(size):
        position, weight = ends[0, end], ends[1, end]
        if not low <= position <= high:
            arm = low if position < low else high
            arms = min(position / arm, 1e300)
            lap = math.frexp(arms + 1)[1] - 1.0 if doubling else np.floor(arms)
            stretch = 2.0**lap if doubling else 1.0
            laps = stretch - 1 if doubling else lap
            part = (arms - laps) / stretch
            if lap % 2:  # on the way back: a whole lap, less the way from the root
                laps, part, stretch = laps + stretch, 1 - part, -stretch
            ends[0, end], ends[1, end] = part * arm, weight * stretch
            tallies[-1, int(position > high)] += weight * laps


@jit(allocates=False)
def _tally(ends: Array, size: int, nodes: Array, pivots: Array, chain: int, tallies: Array) -> None:
    """Add to `tallies[e]` the mass on edge e and its moment. The pivots tell which nodes to look at."""
    last, first, full = nodes.shape[1] - 2, chain * nodes.shape[1] + 1, np.uint64(1 << _LANES)
    run = last // _PIVOTS + 1
    lower, upper = simd.load(pivots, chain * _PIVOTS), simd.load(pivots, chain * _PIVOTS + _LANES)
    for end in range(np.uint64(size)):
        position, weight = ends[0, end], ends[1, end]
        copies: Any = simd.splat(position)
        reached = simd.at_most(copies, lower) | simd.at_most(copies, upper) * full
        edge, passed = min(run * simd.trailing_zeros(reached | full * full), last), _LANES
        while passed == _LANES and edge <= last:
            passed = simd.trailing_zeros(simd.at_most(copies, simd.load(nodes, first + edge)) | full)
            edge += passed
        at = np.uint64(min(edge, last))
        tallies[at, 0] += weight
        tallies[at, 1] += weight * position


@jit(allocates=False)
def _sum_inward(tallies: Array, nodes: Array, chain: int, rows: Array, item: int, column: int) -> None:
    """Turn `tallies` into the columns of one chain, from the end of each arm to the root, and clear them."""
    edges, one, first = nodes.shape[1] - 1, np.uint64(1), np.uint64(column)
    left, right = tallies[edges, 0], tallies[edges, 1]
    for step in range(edges // 2):
        edge = np.uint64(step)
        a, b, mass, moment = nodes[chain, edge], nodes[chain, edge + one], tallies[edge, 0], tallies[edge, 1]
        rows[item, first + edge], left = (b - a) * left + (mass * b - moment), left + mass
    for step in range(edges - edges // 2):
        edge = np.uint64(edges - 1 - step)
        a, b, mass, moment = nodes[chain, edge], nodes[chain, edge + one], tallies[edge, 0], tallies[edge, 1]
        rows[item, first + edge], right = (b - a) * right + (moment - mass * a), right + mass
    for step in range(edges + 1):
        tallies[step, 0] = tallies[step, 1] = 0.0
