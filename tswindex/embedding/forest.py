"""Subtree masses of measures whose points hang from the nodes of a forest."""

import threading

import numpy as np

from .. import topk
from ..jit import kernel
from ..measures import Array, Measures
from ..rows import SparseRows
from ..trees.tree import Tree, climb

Arrays = tuple[Array, ...]

_local = threading.local()


def scratch(width: int) -> Arrays:
    """This thread's flag, place in a trail and mass for each column. Kernels leave flags and masses at 0."""
    arrays = getattr(_local, "arrays", None)
    if arrays is None or len(arrays[0]) < width:
        size = 2 * width
        arrays = _local.arrays = np.zeros(size, np.bool_), np.empty(size, np.int32), np.zeros(size)
    return arrays


def subtree_rows(tree: Tree, count: int, homes: Array, leaves: Array, measures: Measures) -> SparseRows:
    """The rows of `measures` on placed points. Node v is column v, and point p's leaf `len(tree) + p`."""
    width = len(tree) + len(leaves)
    seats = tree.parent, tree.length, homes, leaves, homes, leaves
    return SparseRows(
        *embed(seats, scratch(width), measures.points, measures.weights, measures.offsets), width
    )


@kernel
def embed(seats: Arrays, scratch: Arrays, points: Array, weights: Array, offsets: Array) -> Arrays:
    """The offsets, columns and values of the rows.

    `seats` is the forest's parents and lengths, the points' homes and leaves, and those of further points.
    """
    starts, room = np.empty(len(offsets), np.int64), len(points) * (1 + 3 * seats[2].shape[1])
    columns, values = np.empty(room, np.int32), np.empty(room)
    starts[0] = 0
    for item in range(len(offsets) - 1):
        size, at = _spread(seats, scratch, points, weights, offsets[item], offsets[item + 1]), starts[item]
        if at + size > len(columns):
            old_columns, old_values = columns, values
            columns, values = np.empty(2 * (at + size), np.int32), np.empty(2 * (at + size))
            for entry in range(at):
                columns[entry], values[entry] = old_columns[entry], old_values[entry]
        trail, mass = scratch[1], scratch[2]
        for step in range(size):
            column = np.uint32(trail[step])
            columns[at], values[at], mass[column] = column, mass[column], 0
            at += values[at] != 0
        starts[item + 1] = at
    return starts, columns[: starts[-1]], values[: starts[-1]]


@kernel
def recheck(
    seats: Arrays, scratch: Arrays, rows: Arrays, stored: Arrays, start: int, top: Arrays, found: Arrays
) -> None:
    """`Embedding.recheck`, with each distance summed as Σ |φ(query) − φ(item)|, so that nothing cancels."""
    (starts, columns, values), (points, weights, offsets), (firsts, items, bounds) = rows, stored, found
    trail, mass = scratch[1], scratch[2]
    for query in range(len(firsts) - 1):
        distances, positions = top[0][query], top[1][query]
        for candidate in range(firsts[query], firsts[query + 1]):
            if bounds[candidate] > distances[0] * topk.SLACK:
                continue
            item, distance = items[candidate], 0.0
            size = _spread(seats, scratch, points, weights, offsets[item], offsets[item + 1])
            for entry in range(np.uint64(starts[query]), np.uint64(starts[query + 1])):
                column = np.uint32(columns[entry])
                distance += abs(values[entry] - mass[column])
                mass[column] = 0
            for step in range(size):
                column = np.uint32(trail[step])
                distance += abs(mass[column])
                mass[column] = 0
            topk.push(distances, positions, distance, start + item)


@kernel
def _spread(seats: Arrays, scratch: Arrays, points: Array, weights: Array, first: int, stop: int) -> int:
    """Write one measure's row to the masses of `scratch` and its columns to the trail; return how many."""
    parent, length, homes, leaves, more_homes, more_leaves = seats
    seen, trail, mass = scratch
    size, known, count = 0, len(leaves), homes.shape[1]
    for entry in range(first, stop):
        point = points[entry]
        for tree in range(count):
            node = homes[point, tree] if point < known else more_homes[point - known, tree]
            mass[node] += weights[entry]
            size = climb(parent, node, seen, trail, size)
    for step in range(size - 1, -1, -1):
        node = np.uint32(trail[step])
        if parent[node] >= 0:
            mass[np.uint32(parent[node])] += mass[node]
        mass[node] *= length[node] * (1 / count)
        seen[node] = False
    for entry in range(first, stop):
        point = points[entry]
        trail[size] = len(parent) + point
        mass[trail[size]] = weights[entry] * (leaves[point] if point < known else more_leaves[point - known])
        size += 1
    return size
