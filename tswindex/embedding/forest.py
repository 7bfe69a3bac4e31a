"""Subtree masses of measures whose points hang from the nodes of a forest.

Node v is column v, and the leaf edges of point p in all the trees are one column, after those of the nodes.
"""

import threading
from typing import NamedTuple

import numpy as np

from ..base.jit import jit
from ..base.l1 import scattered_distance, two_sum
from ..base.rounding import CANCELLED
from ..base.rows import Csr, Fields, SparseRows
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

    def distances(self, rows: SparseRows, stored: Measures, queries: Array, items: Array) -> Array:
        """`Embedding.distances`."""
        ours, theirs = (
            (rows.offsets, rows.columns, rows.values),
            (stored.offsets, stored.points, stored.weights),
        )
        found = np.empty(len(items))
        _distances(self[:], scratch(rows.width)[:], ours, theirs, queries, items, found)
        return found


class Scratch(NamedTuple):
    """Room for one row. Kernels leave all but `columns` at 0."""

    columns: Array
    """A list of those in use."""
    masses: Array
    residuals: Array
    """What rounding took from each mass."""
    seen: Array
    """Whether a node is in `columns`."""


_local = threading.local()


def scratch(width: int) -> Scratch:
    """This thread's, for rows of up to this `width`."""
    own = getattr(_local, "scratch", None)
    if own is None or len(own.masses) <= width:
        size = 2 * width + 1
        own = Scratch(np.empty(size, np.uint32), np.zeros(size), np.zeros(size), np.zeros(size, np.bool_))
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
        size = _subtree_masses(forest, scratch, points[own], weights[own], True)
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
def _distances(
    forest_fields: Fields,
    scratch_fields: Fields,
    row_fields: Fields,
    stored_fields: Fields,
    queries: Array,
    items: Array,
    out: Array,
) -> None:
    """Each is summed as Σ |φ(query) − φ(item)|, so that nothing cancels.

    A distance that is small enough to show the rounding in the masses is summed again, with care.
    """
    forest, scratch = PlacedForest(*forest_fields), Scratch(*scratch_fields)
    rows, stored = Csr(*row_fields), Csr(*stored_fields)
    norm = 0.0
    for pair, query in enumerate(queries):
        ours = slice(rows.offsets[query], rows.offsets[query + 1])
        theirs = slice(stored.offsets[items[pair]], stored.offsets[items[pair] + 1])
        columns, values = rows.columns[ours], rows.values[ours]
        if pair == 0 or query != queries[pair - 1]:
            norm = 0.0
            for value in values:
                norm += value
        for careful in (False, True):
            size = _subtree_masses(forest, scratch, stored.columns[theirs], stored.values[theirs], careful)
            out[pair] = scattered_distance(columns, values, scratch.masses, scratch.columns[:size], careful)
            if not 0 < out[pair] < norm * CANCELLED:
                break


@jit(allocates=False)
def _subtree_masses(
    forest: PlacedForest, scratch: Scratch, points: Array, weights: Array, compensated: bool
) -> int:
    """Write one measure's row to `scratch`, and return how many columns it has.

    `compensated` masses are right to their last bit, however many weights they are the sum of.
    """
    parent, length, attachments, leaves, extra_attachments, extra_leaves = forest
    columns, masses, residuals, seen = scratch
    size, known, trees = 0, len(leaves), attachments.shape[1]
    for entry, point in enumerate(points):
        for tree in range(trees):
            node = attachments[point, tree] if point < known else extra_attachments[point - known, tree]
            size, at = climb(parent, node, seen, columns, size), np.uint32(node)
            masses[at], lost = two_sum(masses[at], weights[entry])
            if compensated:
                residuals[at] += lost
    for step in range(size - 1, -1, -1):  # children first
        node = columns[np.uint32(step)]
        if parent[node] >= 0:
            above = np.uint32(parent[node])
            masses[above], lost = two_sum(masses[above], masses[node])
            if compensated:
                residuals[above] += residuals[node] + lost
        if compensated:
            masses[node], residuals[node] = masses[node] + residuals[node], 0.0
        masses[node] *= length[node] * (1 / trees)
        seen[node] = False
    for entry, point in enumerate(points):
        leaf = leaves[point] if point < known else extra_leaves[point - known]
        columns[size], masses[len(parent) + point] = len(parent) + point, weights[entry] * leaf
        size += 1
    return size
