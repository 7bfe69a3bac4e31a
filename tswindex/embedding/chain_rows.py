"""The kernels that embed measures on chains.

Chain c has two affine `maps[c]`, which give each point a head and a tail on it, and `nodes[c]`, in rising
order with the root, 0, in the middle. The column of an edge [a, b] is the part of it that the points cross:

    Σ weight · (clip(head, a, b) − clip(tail, a, b)),    negated on the left of the root.

A point of a cloud has its tail at the root, so that is length · mass below the edge. A point of a diagram
has its tail under its projection on the diagonal, which makes the signed embedding.

Each arm of a chain goes on for ever, by running back and forth over its own columns. So any two points are
as far apart as their heads, and no column is spent on where the data is not. The laps of even chains keep
their length, which tells apart far items of the usual size; those of odd ones double, for huge items.

`blocks[layer]` is the first chain, the number of chains and the first column for that layer of a diagram.
A cloud is all in layer 0.
"""

import math
from typing import Any

import numpy as np

from .. import topk
from ..jit import inlined, kernel, summing
from ..measures import Array
from ..simd import fma, load, maximum, minimum, splat, store

STEP = 16
"""Edges are done this many at a time, so `nodes` needs this much readable memory after its end."""

_PIECE = 256
"""Points are done this many at a time, so that they stay in the nearest cache."""


@kernel
def embed(points: Array, weights: Array, offsets: Array, maps: Array, nodes: Array, blocks: Array) -> Array:
    """The row of each item, up to the last column of any layer present."""
    edges, width = nodes.shape[1] - 1, blocks[-1, 2]
    if points.shape[1] == maps.shape[2]:
        for point in range(len(points)):
            layer = int(points[point, 2])
            width = max(width, blocks[layer, 2] + blocks[layer, 1] * edges)
    rows, scratch = np.zeros((len(offsets) - 1, width)), _scratch(maps, nodes)
    for item in range(len(rows)):
        _add_item(points, weights, offsets[item], offsets[item + 1], maps, nodes, blocks, scratch, rows[item])
    return rows


@kernel
def push_distances(
    queries: Array,
    points: Array,
    weights: Array,
    starts: Array,
    maps: Array,
    nodes: Array,
    blocks: Array,
    start: int,
    distances: Array,
    positions: Array,
    offsets: Array,
    items: Array,
    bounds: Array,
) -> None:
    """`Embedding.recheck` for the rows of `queries`, and stored items that begin at `starts`."""
    for query in range(len(queries)):
        for entry in range(offsets[query], offsets[query + 1]):
            if bounds[entry] <= distances[query, 0] * topk.SLACK:
                low, high = starts[items[entry]], starts[items[entry] + 1]
                whole = np.zeros(2, np.int64)
                whole[1] = high - low
                row = embed(points[low:high], weights[low:high], whole, maps, nodes, blocks)[0]
                topk.push(
                    distances[query], positions[query], _apart(queries[query], row), start + items[entry]
                )


@summing
def _apart(a: Array, b: Array) -> float:
    """‖a − b‖₁, with the shorter padded by zeros."""
    short, long = (a, b) if len(a) < len(b) else (b, a)
    total = 0.0
    for column in range(len(short)):
        total += abs(short[column] - long[column])
    for column in range(len(short), len(long)):
        total += abs(long[column])
    return total


@inlined
def _scratch(maps: Array, nodes: Array) -> tuple[Array, Array, Array]:
    return (
        np.empty((maps.shape[2] - 1, _PIECE)),
        np.empty((3, 3 * _PIECE + 8)),
        np.empty(nodes.shape[1] + STEP),
    )


@inlined
def _add_item(
    points: Array,
    weights: Array,
    start: int,
    stop: int,
    maps: Array,
    nodes: Array,
    blocks: Array,
    scratch: tuple[Array, Array, Array],
    row: Array,
) -> None:
    coordinates, moves, sums = scratch
    axes, edges = len(coordinates), nodes.shape[1] - 1
    layered = points.shape[1] > axes
    while start < stop:
        layer, count = int(points[start, axes]) if layered else 0, 0
        while count < min(_PIECE, stop - start) and (not layered or points[start + count, axes] == layer):
            for axis in range(axes):
                value = points[start + count, axis]
                coordinates[axis, count] = value if abs(value) < np.inf else 0.0
            count += 1
        for place in range(blocks[layer, 1]):
            chain, column = blocks[layer, 0] + place, blocks[layer, 2] + place * edges
            low, high, size = nodes[chain, 0], nodes[chain, edges], count
            if _project(coordinates, weights, start, count, maps, chain, low, high, moves):
                size = _fold(moves, count, low, high, place % 2 == 1)
            _cross(moves, size, nodes, chain, sums)
            for edge in range(np.uint64(edges)):
                row[np.uint64(column) + edge] += -sums[edge] if edge < edges // 2 else sums[edge]
        start += count


@inlined
def _project(
    coordinates: Array,
    weights: Array,
    start: int,
    count: int,
    maps: Array,
    chain: int,
    low: float,
    high: float,
    moves: Array,
) -> bool:
    """Write the heads, tails and weights of `count` points to `moves`. Is any end beyond the nodes?"""
    axes, outside = len(coordinates), False
    for end in range(2):
        for point in range(0, count, 8):
            position: Any = splat(maps[chain, end, axes])
            for axis in range(axes):
                position = fma(
                    load(coordinates, axis * _PIECE + point), splat(maps[chain, end, axis]), position
                )
            store(moves, end * moves.shape[1] + point, position)
    for point in range(np.uint64(count)):
        head, tail = moves[0, point], moves[1, point]
        outside |= (head < low) | (head > high) | (tail < low) | (tail > high)
        moves[2, point] = weights[np.uint64(start) + point]
    return outside


@kernel
def _fold(moves: Array, count: int, low: float, high: float, doubling: bool) -> int:
    """Replace ends beyond the nodes by moves among them that fill the same columns; return the new count."""
    size, left, right = count, 0.0, 0.0
    for point in range(count):
        for end in range(2):
            position = moves[end, point]
            if not low <= position <= high:
                arm, weight = low if position < low else high, moves[2, point] * (1 - 2 * end)
                run = min(position / arm, 1e150)
                laps, stretch = np.floor(run), 1.0
                done = laps
                if doubling:
                    laps = math.frexp(run + 1)[1] - 1.0
                    stretch = 2.0**laps
                    done = stretch - 1
                part = (run - done) / stretch
                if laps % 2:
                    part, done, stretch = 1 - part, done + stretch, -stretch
                moves[0, size], moves[1, size], moves[2, size] = part * arm, 0.0, weight * stretch
                moves[end, point] = 0.0
                size += 1
                if position < low:
                    left += weight * done
                else:
                    right += weight * done
    moves[0, size], moves[1, size], moves[2, size] = low, 0.0, left
    moves[0, size + 1], moves[1, size + 1], moves[2, size + 1] = high, 0.0, right
    return size + 2


@inlined
def _cross(moves: Array, size: int, nodes: Array, chain: int, sums: Array) -> None:
    """sums[e] = Σ weight · (clip(head, a_e, b_e) − clip(tail, a_e, b_e))."""
    for edge in range(0, nodes.shape[1] - 1, STEP):
        at = chain * nodes.shape[1] + edge
        a, b, c, d = load(nodes, at), load(nodes, at + 1), load(nodes, at + 8), load(nodes, at + 9)
        first = second = splat(0.0)
        for point in range(np.uint64(size)):
            head, tail, weight = splat(moves[0, point]), splat(moves[1, point]), splat(moves[2, point])
            first = fma(minimum(maximum(head, a), b) - minimum(maximum(tail, a), b), weight, first)
            second = fma(minimum(maximum(head, c), d) - minimum(maximum(tail, c), d), weight, second)
        store(sums, edge, first)
        store(sums, edge + 8, second)
