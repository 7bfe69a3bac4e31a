"""Subtree masses of measures whose points hang from the nodes of a forest."""

import threading

import numpy as np

from ..base import simd, topk
from ..base.jit import jit
from ..base.l1 import CANCELLED, drain, two_sum
from ..base.rows import SparseRows
from ..measures import Array, Measures
from ..trees.tree import Tree

Arrays = tuple[Array, ...]

_local = threading.local()


def scratch(width: int) -> Arrays:
    """This thread's count, place in a trail, mass and rounding error of the mass for each column.

    Kernels leave all but the trail at 0.
    """
    arrays = getattr(_local, "arrays", None)
    if arrays is None or len(arrays[0]) <= width:
        size = 2 * width + 1
        arrays = np.zeros(size, np.int32), np.empty(size, np.uint32), np.zeros(size), np.zeros(size)
        _local.arrays = arrays
    return arrays


def subtree_rows(tree: Tree, attachments: Array, leaves: Array, measures: Measures) -> SparseRows:
    """The rows of `measures` on placed points. Node v is column v, and point p's leaf `len(tree) + p`."""
    width = len(tree) + len(leaves)
    seats = tree.parent, tree.length, attachments, leaves, attachments, leaves
    offsets, columns, values = embed(
        seats, scratch(width), measures.points, measures.weights, measures.offsets
    )
    return SparseRows(offsets, columns, values, width)


@jit
def embed(seats: Arrays, scratch: Arrays, points: Array, weights: Array, offsets: Array) -> Arrays:
    """The offsets, columns and values of the rows.

    `seats` is the parents and lengths, the points' attachments and leaves, and those of further points.
    """
    starts, room = np.empty(len(offsets), np.int64), len(points) * (1 + 3 * seats[2].shape[1])
    columns, values = np.empty(room, np.int32), np.empty(room)
    starts[0] = 0
    for item in range(len(offsets) - 1):
        size = _spread(seats, scratch, points, weights, offsets[item], offsets[item + 1], True)
        at = starts[item]
        if at + size > len(columns):
            old_columns, old_values = columns, values
            columns, values = np.empty(2 * (at + size), np.int32), np.empty(2 * (at + size))
            for entry in range(at):
                columns[entry], values[entry] = old_columns[entry], old_values[entry]
        trail, mass = scratch[1], scratch[2]
        for step in range(size):
            column = trail[step]
            columns[at], values[at], mass[column] = column, mass[column], 0
            at += values[at] != 0
        starts[item + 1] = at
    return starts, columns[: starts[-1]], values[: starts[-1]]


@jit(allocates=False)
def recheck(
    seats: Arrays, scratch: Arrays, rows: Arrays, stored: Arrays, start: int, top: Arrays, found: Arrays
) -> None:
    """`Embedding.recheck`, with each distance summed as Σ |φ(query) − φ(item)|, so that nothing cancels.

    A distance that is small enough to show the rounding in the masses is summed again, with care.
    """
    (starts, columns, values), (points, weights, offsets), (firsts, items, bounds) = rows, stored, found
    trail, mass = scratch[1], scratch[2]
    for query in range(len(firsts) - 1):
        distances, positions = top[0][query], top[1][query]
        own, norm = slice(starts[query], starts[query + 1]), 0.0
        for value in values[own]:
            norm += value
        for item in items[firsts[query] : min(firsts[query] + 32, firsts[query + 1])]:
            simd.prefetch(points, offsets[item])
            simd.prefetch(weights, offsets[item])
        for candidate in range(firsts[query], firsts[query + 1]):
            if bounds[candidate] > distances[0] * topk.SLACK:
                continue
            item, distance = items[candidate], 0.0
            for careful in (False, True):
                size = _spread(seats, scratch, points, weights, offsets[item], offsets[item + 1], careful)
                distance = drain(columns[own], values[own], mass, trail[:size], careful)
                if not 0 < distance < norm * CANCELLED:
                    break
            topk.push(distances, positions, distance, start + item)


@jit(allocates=False)
def _spread(
    seats: Arrays, scratch: Arrays, points: Array, weights: Array, first: int, stop: int, compensated: bool
) -> int:
    """Write one measure's row to the masses of `scratch` and its columns to the trail; return how many.

    Each node is summed once all its children are. Appending writes always and counts sometimes, because a
    branch there would be mispredicted half of the time. `compensated` masses are right to their last bit,
    however many weights they are the sum of.
    """
    parent, length, attachments, leaves, more_attachments, more_leaves = seats
    waiting, trail, mass, rest = scratch  # on the trail, `waiting` is 1 + the children not yet summed
    size, known, count = 0, len(leaves), attachments.shape[1]
    for entry in range(first, stop):
        point = points[entry]
        for tree in range(count):
            node = np.uint32(
                attachments[point, tree] if point < known else more_attachments[point - known, tree]
            )
            trail[np.uint32(size)], size, waiting[node] = node, size + (waiting[node] == 0), 1
            mass[node], lost = two_sum(mass[node], weights[entry])
            if compensated:
                rest[node] += lost
    step, seated = 0, size
    while step < size:
        above, step = parent[trail[np.uint32(step)]], step + 1
        if above >= 0:
            node = np.uint32(above)
            trail[np.uint32(size)], size = node, size + (waiting[node] == 0)
            waiting[node] = max(waiting[node], 1) + 1
    step = size = 0
    for node in trail[:seated]:
        trail[np.uint32(size)], size = node, size + (waiting[node] == 1)
    while step < size:
        node, step = trail[np.uint32(step)], step + 1
        if parent[node] >= 0:
            above = np.uint32(parent[node])
            mass[above], lost = two_sum(mass[above], mass[node])
            if compensated:
                rest[above] += rest[node] + lost
            waiting[above] -= 1
            trail[np.uint32(size)], size = above, size + (waiting[above] == 1)
        if compensated:
            mass[node], rest[node] = mass[node] + rest[node], 0.0
        mass[node] *= length[node] * (1 / count)
        waiting[node] = 0
    for entry in range(first, stop):
        point = points[entry]
        trail[size] = len(parent) + point
        mass[trail[size]] = weights[entry] * (leaves[point] if point < known else more_leaves[point - known])
        size += 1
    return size
