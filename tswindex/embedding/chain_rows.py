"""The kernels that embed measures on chains.

Two affine maps give each point a head and a tail on a chain, whose nodes rise, with the root, 0, in the
middle. The column of an edge [a, b] is the part of it that the points cross:

    Σ weight · (clip(head, a, b) − clip(tail, a, b)),    negated on the left of the root.

A point of a cloud has its tail at the root, so that is length · mass below the edge. A point of a diagram
has its tail under its projection on the diagonal, which makes the signed embedding.

Each arm of a chain goes on for ever, by running back and forth over its own columns. So any two points are
as far apart as their heads, and no column is spent on where the data is not. The laps of even chains keep
their length, which tells apart far items of the usual size; those of odd ones double, for huge items.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..base import simd
from ..base.diagram_layout import BIRTH, DEATH, LAYER
from ..base.jit import jit
from ..base.l1 import dense_distance
from ..base.rows import Fields
from ..measures import Array

_LANES, _PIVOTS = 8, 16

_CHUNK = 256
"""Points are done this many at a time, so that they stay in the nearest cache."""


class ChainArrays(NamedTuple):
    """The first five have a line for each chain, and the next three an entry for each layer."""

    heads: Array
    tails: Array
    """The affine maps: a direction, then a constant."""
    ramps: Array
    """The slopes and intercepts of two lines. A chain takes of a point the lesser, at its persistence."""
    nodes: Array
    pivots: Array
    """Both from `searchable`."""
    first_chains: Array
    chain_counts: Array
    first_columns: Array
    least_width: int
    signed: bool
    """Whether items are diagrams. A cloud is all in layer 0, and its tails and ramps are not read."""


class _Line(NamedTuple):
    """Signed masses on one chain."""

    positions: Array
    weights: Array


class _Edges(NamedTuple):
    """Σ weight and Σ weight · position on each edge of one chain."""

    masses: Array
    moments: Array


def searchable(nodes: Array) -> tuple[Array, Array]:
    """`nodes` with readable memory after its end, and the pivots: the last nodes of 16 spans of edges."""
    edges = nodes.shape[1] - 1
    lasts = np.minimum(np.arange(1, _PIVOTS + 1) * -(-edges // _PIVOTS), edges)
    return np.append(nodes, np.zeros(_LANES))[: nodes.size].reshape(nodes.shape), nodes.take(lasts, axis=1)


@jit
def embed(fields: Fields, points: Array, weights: Array, offsets: Array) -> Array:
    """The row of each item, up to the last column of any layer present."""
    chains = ChainArrays(*fields)
    rows, (line, edges) = np.zeros((len(offsets) - 1, _width(chains, points))), _scratch(chains)
    for item in range(len(rows)):
        own = slice(offsets[item], offsets[item + 1])
        _embed_item(chains, points[own], weights[own], line, edges, rows[item])
    return rows


@jit
def distances(
    fields: Fields, rows: Array, queries: Array, points: Array, weights: Array, offsets: Array, items: Array
) -> Array:
    """`Embedding.distances`."""
    chains, found, row = ChainArrays(*fields), np.empty(len(items)), np.empty(0)
    line, edges = _scratch(chains)
    for pair, item in enumerate(items):
        own = slice(offsets[item], offsets[item + 1])
        width = _width(chains, points[own])
        if len(row) != width:
            row = np.empty(width)
        for column in range(width):
            row[column] = 0.0
        _embed_item(chains, points[own], weights[own], line, edges, row)
        found[pair] = dense_distance(rows[queries[pair]], row)
    return found


@jit
def _scratch(chains: ChainArrays) -> tuple[_Line, _Edges]:
    count = chains.nodes.shape[1] - 1
    return _Line(np.empty(2 * _CHUNK), np.empty(2 * _CHUNK)), _Edges(np.zeros(count), np.zeros(count))


@jit(allocates=False)
def _width(chains: ChainArrays, points: Array) -> int:
    edges, width = chains.nodes.shape[1] - 1, chains.least_width
    for point in range(len(points) if chains.signed else 0):
        layer = int(points[point, LAYER])
        width = max(width, chains.first_columns[layer] + chains.chain_counts[layer] * edges)
    return width


@jit(allocates=False)
def _embed_item(
    chains: ChainArrays, points: Array, weights: Array, line: _Line, edges: _Edges, row: Array
) -> None:
    start = 0
    while start < len(points):
        layer, stop = (int(points[start, LAYER]), start + 1) if chains.signed else (0, len(points))
        while stop < len(points) and points[stop, LAYER] == layer:
            stop += 1
        _embed_layer(chains, layer, points[start:stop], weights[start:stop], line, edges, row)
        start = stop


@jit(allocates=False)
def _embed_layer(
    chains: ChainArrays, layer: int, points: Array, weights: Array, line: _Line, edges: _Edges, row: Array
) -> None:
    for number in range(chains.chain_counts[layer]):
        chain, left, right = chains.first_chains[layer] + number, 0.0, 0.0
        nodes = chains.nodes[chain]
        for first in range(0, len(points), _CHUNK):
            chunk = slice(first, first + _CHUNK)
            if chains.signed:
                size = _project_signed(chains, chain, points[chunk], weights[chunk], line)
            else:
                size = _project(chains.heads[chain], points[chunk], weights[chunk], line)
            left_laps, right_laps = _reflect(line, size, nodes[0], nodes[-1], number % 2 == 1)
            left, right = left + left_laps, right + right_laps
            _add_to_edges(line, size, nodes, chains.pivots[chain], edges)
        _sum_inward(
            edges, nodes, left, right, row[chains.first_columns[layer] + number * len(edges.masses) :]
        )


@jit(allocates=False, reassociate=True)
def _project(head: Array, points: Array, weights: Array, line: _Line) -> int:
    """Put the points of a cloud on `line`; give how many there are."""
    axes = points.shape[1]
    for point in range(len(points)):
        position = head[axes]
        for axis in range(axes):
            position += points[point, axis] * head[axis]
        line.positions[point], line.weights[point] = position, weights[point]
    return len(points)


@jit(allocates=False)
def _project_signed(chains: ChainArrays, chain: int, points: Array, weights: Array, line: _Line) -> int:
    """The same for the head and the tail of each point of a diagram that has a share in the chain."""
    a, b, c = chains.heads[chain]
    d, e, f = chains.tails[chain]
    rise, rise_start, fall, fall_start = chains.ramps[chain]
    size, one = np.uint64(0), np.uint64(1)
    for point in range(len(points)):
        birth, death = _finite(points[point, BIRTH]), _finite(points[point, DEATH])
        persistence = abs(death - birth)
        weight = weights[point] * min(rise * persistence + rise_start, fall * persistence + fall_start, 1.0)
        line.positions[size], line.weights[size] = a * birth + b * death + c, weight
        line.positions[size + one], line.weights[size + one] = d * birth + e * death + f, -weight
        size += np.uint64(2 * (weight > 0))
    return int(np.int64(size))


@jit(inline=True)
def _finite(value: float) -> float:
    return value if abs(value) < np.inf else 0.0


@jit(allocates=False)
def _reflect(line: _Line, size: int, low: float, high: float, doubling: bool) -> tuple[float, float]:
    """Bring `line` to between `low` and `high`. Returns Σ weight · whole laps, for each arm."""
    left = right = 0.0
    for point in range(size):
        position, weight = line.positions[point], line.weights[point]
        if not low <= position <= high:
            arm = low if position < low else high
            arms = min(position / arm, 1e300)
            lap = math.frexp(arms + 1)[1] - 1.0 if doubling else np.floor(arms)
            stretch = 2.0**lap if doubling else 1.0
            laps = stretch - 1 if doubling else lap
            part = (arms - laps) / stretch
            if lap % 2:  # on the way back: a whole lap, less the way from the root
                laps, part, stretch = laps + stretch, 1 - part, -stretch
            line.positions[point], line.weights[point] = part * arm, weight * stretch
            left, right = (left + weight * laps, right) if position < low else (left, right + weight * laps)
    return left, right


@jit(allocates=False)
def _add_to_edges(line: _Line, size: int, nodes: Array, pivots: Array, edges: _Edges) -> None:
    """The pivots tell which nodes to compare a position with."""
    last, full = len(nodes) - 2, np.uint64(1 << _LANES)
    span, lower, upper = last // _PIVOTS + 1, simd.load(pivots, 0), simd.load(pivots, _LANES)
    for point in range(size):
        position, weight = line.positions[point], line.weights[point]
        copies: Any = simd.splat(position)
        reached = simd.at_most(copies, lower) | simd.at_most(copies, upper) * full
        edge, passed = min(span * simd.trailing_zeros(reached | full * full), last), _LANES
        while passed == _LANES and edge <= last:
            passed = simd.trailing_zeros(simd.at_most(copies, simd.load(nodes, edge + 1)) | full)
            edge += passed
        at = np.uint64(min(edge, last))
        edges.masses[at] += weight
        edges.moments[at] += weight * position


@jit(allocates=False)
def _sum_inward(edges: _Edges, nodes: Array, left: float, right: float, columns: Array) -> None:
    """Turn `edges` into `columns`, and clear them. Each arm starts at its end, with the mass beyond that."""
    (masses, moments), count, one = edges, len(nodes) - 1, np.uint64(1)
    for step in range(count // 2):
        edge = np.uint64(step)
        a, b = nodes[edge], nodes[edge + one]
        columns[edge], left = (b - a) * left + (masses[edge] * b - moments[edge]), left + masses[edge]
    for step in range(count - count // 2):
        edge = np.uint64(count - 1 - step)
        a, b = nodes[edge], nodes[edge + one]
        columns[edge], right = (b - a) * right + (moments[edge] - masses[edge] * a), right + masses[edge]
    for step in range(count):
        masses[step] = moments[step] = 0.0
