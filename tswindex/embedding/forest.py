"""Subtree masses of measures whose points hang from the nodes of a forest.

Node v is column v, and the leaf edges of point p in all the trees are one column, after those of the nodes.
"""

import threading
from typing import NamedTuple

import numpy as np

from ..base.jit import jit
from ..base.l1 import two_sum
from ..base.rows import Fields, SparseRows
from ..measures import Array, Measures
from ..trees.tree import climb


class PlacedForest(NamedTuple):
    """A `Tree`, the `Placement` of some points in it, and that of any extra ones, which are numbered next."""

    parent: Array
    length: Array
    attachments: Array
    leaves: Array
    extra_attachments: Array
    extra_leaves: Array

    @property
    def width(self) -> int:
        return len(self.parent) + len(self.leaves) + len(self.extra_leaves)

    def rows(self, measures: Measures) -> SparseRows:
        width = self.width
        found = _embed(self[:], scratch(width)[:], measures.points, measures.weights, measures.offsets)
        return SparseRows(*found, width)


class Scratch(NamedTuple):
    """Room for one row. Kernels leave all but `columns` at 0."""

    columns: Array
    """A list of those in use."""
    masses: Array
    residuals: Array
    """What rounding took from each mass."""
    marks: Array
    """Other than 0 for the nodes in `columns`."""


_local = threading.local()


def scratch(width: int) -> Scratch:
    """This thread's, for rows of up to this `width`."""
    own = getattr(_local, "scratch", None)
    if own is None or len(own.masses) <= width:
        size = 2 * width + 1
        own = Scratch(np.empty(size, np.uint32), np.zeros(size), np.zeros(size), np.zeros(size, np.uint32))
        _local.scratch = own
    return own


@jit
def _embed(
    forest_fields: Fields, scratch_fields: Fields, points: Array, weights: Array, offsets: Array
) -> tuple[Array, Array, Array]:
    """The offsets, columns and values of the rows."""
    forest, scratch = PlacedForest(*forest_fields), Scratch(*scratch_fields)
    starts, room = np.zeros(len(offsets), np.int64), len(points) * (1 + 3 * forest.attachments.shape[1])
    columns, values = np.empty(room, np.int32), np.empty(room)
    for item in range(len(offsets) - 1):
        own, at = slice(offsets[item], offsets[item + 1]), starts[item]
        size = subtree_masses(forest, scratch, points[own], weights[own])
        if at + size > len(columns):
            old_columns, old_values = columns, values
            columns, values = np.empty(2 * (at + size), np.int32), np.empty(2 * (at + size))
            for entry in range(at):
                columns[entry], values[entry] = old_columns[entry], old_values[entry]
        for column in scratch.columns[:size]:
            columns[at], values[at], scratch.masses[column] = column, scratch.masses[column], 0
            at += values[at] != 0
        starts[item + 1] = at
    return starts, columns[: starts[-1]], values[: starts[-1]]


@jit(allocates=False)
def subtree_masses(forest: PlacedForest, scratch: Scratch, points: Array, weights: Array) -> int:
    """Write one measure's row to `scratch`, each node after its parent, and return how many columns it has.

    The sums are compensated, so masses are right to their last bit, however many weights they hold.
    """
    parent, length, attachments, leaves, extra_attachments, extra_leaves = forest
    columns, masses, residuals, marks = scratch
    size, known, trees = 0, len(leaves), attachments.shape[1]
    for entry, point in enumerate(points):
        for tree in range(trees):
            node = attachments[point, tree] if point < known else extra_attachments[point - known, tree]
            size, at = climb(parent, node, marks, columns, size), np.uint32(node)
            masses[at], lost = two_sum(masses[at], weights[entry])
            residuals[at] += lost
    for step in range(size - 1, -1, -1):  # children first
        node = columns[np.uint32(step)]
        if parent[node] >= 0:
            above = np.uint32(parent[node])
            masses[above], lost = two_sum(masses[above], masses[node])
            residuals[above] += residuals[node] + lost
        masses[node] = (masses[node] + residuals[node]) * (length[node] * (1 / trees))
        residuals[node], marks[node] = 0.0, 0
    for entry, point in enumerate(points):
        leaf = leaves[point] if point < known else extra_leaves[point - known]
        columns[size], masses[len(parent) + point] = len(parent) + point, weights[entry] * leaf
        size += 1
    return size
