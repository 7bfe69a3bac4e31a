"""The partition trees of Le et al. (2019), Algorithm 1: a random cube, halved along every axis."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..base.jit import jit
from ..measures import Array
from .family import Forest, ForestFamily, Placement, rounded_up
from .geometry import checked_points, sampled_median
from .tree import Tree

MAX_DEPTH = 48
"""Finer cells than this would be below the precision of a coordinate."""

_FEW_AXES = 4
"""Up to this dimension, a cell that is split keeps its empty halves too: they are quick to number."""

_GAP = 8
"""Far outliers are this many times farther from the middle than the rest."""


class _Cubes(NamedTuple):
    """The root cell of each tree, and how it is halved."""

    corners: Array
    side: float
    depth: int
    salts: Array


class PartitionForest(Forest):
    """Cells level by level, the roots first; the children of a cell are adjacent and sorted by code.

    A cell's code is Σ `salts[axis]` over the axes on which it is the upper half of its parent. The first 63
    salts are the powers of two; any others are random, so two siblings share a code with probability 2⁻⁶⁴.
    """

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.tree = Tree(arrays["parent"], arrays["length"])
        corners, salts = (
            np.array(arrays["corners"], np.float64, order="C"),
            np.array(arrays["salts"], np.int64),
        )
        side, depth = float(arrays["side"].item()), int(arrays["depth"].item())
        self.cubes, self.codes = _Cubes(corners, side, depth, salts), np.array(arrays["codes"], np.int64)
        self.count = int(np.count_nonzero(self.tree.parent < 0))
        if (
            (np.diff(self.tree.parent) < 0).any()
            or self.codes.shape != self.tree.parent.shape
            or corners.shape != (self.count, salts.size)
            or not np.isfinite(corners).all()
            or not (salts.ndim == 1 and 1 <= depth <= MAX_DEPTH and 0 < side < np.inf)
        ):
            raise ValueError("the arrays of the partition trees do not fit together")
        self._children = self.tree.parent.searchsorted(np.arange(len(self.tree) + 1))

    def arrays(self) -> dict[str, Array]:
        return _arrays(self.cubes, self.tree.parent, self.tree.length, self.codes)

    def place(self, points: Array) -> Placement:
        """Hang each point from its deepest stored cell.

        Its leaf is the rest of a path that halves for ever, which is half the diagonal of that cell, plus its
        distance to the cube.
        """
        points = checked_points(points, len(self.cubes.salts))
        return Placement(*_descend(points, self.cubes, self._children, self.codes))

    def restricted(
        self, nodes: Array, points: Array, weights: Array, placement: Placement
    ) -> tuple[Forest, Array]:
        tree, numbers = self.tree.induced(nodes)
        return PartitionForest(_arrays(self.cubes, tree.parent, tree.length, self.codes[nodes])), numbers


def _arrays(cubes: _Cubes, parent: Array, length: Array, codes: Array) -> dict[str, Array]:
    cells = {"parent": parent, "length": length, "codes": codes}
    return cells | {name: np.atleast_1d(value) for name, value in cubes._asdict().items()}


@dataclass(frozen=True)
class PartitionTrees(ForestFamily):
    """`slices` randomly shifted cubes of side β, twice the extent of the data, each halved `depth` times.

    This is Algorithm 1 of Le et al. (2019), except that every point descends to the full depth H. Edges join
    the centres of cells, so in d dimensions

        edge at level l = β √d / 2^(l + 1),        W₁ ≤ TW + β √d / 2^H.

    Only occupied cells are split. Far outliers, up to one point in a hundred, do not count toward the extent:
    they hang from the nearest cell by their distance to the cube, which keeps the bound.
    """

    slices: int = 12
    depth: int = 6

    name = "partition"
    forest = PartitionForest

    def __post_init__(self) -> None:
        self._check_count("slices")
        self._check_count("depth", most=MAX_DEPTH)

    def grow_unplaced(self, points: Array, weights: Array, rng: np.random.Generator) -> Forest:
        points = np.ascontiguousarray(points, np.float64)
        axes = points.shape[1]
        low, extent = _bounding_cube(points)
        corners, side = low - extent * rng.random((self.slices, axes)), 2 * extent
        salts = rng.integers(-(2**63), 2**63, (axes,))
        salts[:63] = 1 << np.arange(min(axes, 63))
        cubes = _Cubes(corners, side, self.depth, salts)

        roots = np.full(self.slices, -1)
        parents, codes, lengths = [roots], [np.zeros_like(roots)], [np.zeros(self.slices)]
        attachments, size = np.tile(np.arange(self.slices), len(points)), self.slices
        for level in range(1, self.depth + 1):
            halves = _halves(points, cubes, level)
            if axes <= _FEW_AXES:
                parent, code, child = _all_children(attachments, halves, 2**axes)
            else:
                parent, code, child = _occupied_children(attachments, halves)
            attachments, size = size + child, size + len(parent)
            parents.append(parent)
            codes.append(code)
            lengths.append(np.full(len(parent), np.sqrt(axes) * side / 2 ** (level + 1)))
        return PartitionForest(_arrays(cubes, *map(np.concatenate, (parents, lengths, codes))))


def _bounding_cube(points: Array) -> tuple[Array, float]:
    """The low corner and the side of a cube around all but the far outliers."""
    radii = np.abs(points - sampled_median(points)).max(axis=1)
    farthest = np.sort(radii)[-(len(points) // 100 + 2) :]
    for before in np.flatnonzero((farthest[1:] > _GAP * farthest[:-1]) & (farthest[:-1] > 0))[:1]:
        points = points[radii <= farthest[before]]
    step = rounded_up(np.ptp(points, axis=0).max() or 1.0, 1) / 128
    low = np.floor(points.min(axis=0) / step) * step
    return low, float(rounded_up((points - low).max(), 7)) or 1.0


def _all_children(attachments: Array, halves: Array, fan: int) -> tuple[Array, Array, Array]:
    """The parent and code of all `fan` children of each occupied cell, and which child each point is in."""
    occupied = np.bincount(attachments) > 0
    parents = np.flatnonzero(occupied)
    return (
        parents.repeat(fan),
        np.tile(np.arange(fan), len(parents)),
        (occupied.cumsum() - 1)[attachments] * fan + halves,
    )


def _occupied_children(attachments: Array, halves: Array) -> tuple[Array, Array, Array]:
    """The parent and code of each child that holds a point, and which child each point is in."""
    codes, ranks = np.unique(halves, return_inverse=True)
    pairs, child = np.unique(attachments * len(codes) + ranks, return_inverse=True)
    return pairs // len(codes), codes[pairs % len(codes)], child


@jit(inline=True)
def _locate(points: Array, point: int, cubes: _Cubes, tree: int, cell: Array) -> float:
    """Write the nearest cell of depth `MAX_DEPTH` to `cell`, and return the distance to the cube."""
    outside, scale = 0.0, 2.0**MAX_DEPTH / cubes.side
    for axis in range(len(cell)):
        offset = points[point, axis] - cubes.corners[tree, axis]
        inside = min(max(offset, 0.0), cubes.side)
        cell[axis] = min(int(inside * scale), 2**MAX_DEPTH - 1)
        if inside != offset:
            outside = np.hypot(outside, offset - inside)
    return outside


@jit(inline=True)
def _code(cell: Array, level: int, salts: Array) -> int:
    code = 0
    for axis in range(len(cell)):
        code += salts[axis] & -((cell[axis] >> (MAX_DEPTH - level)) & 1)
    return code


@jit
def _halves(points: Array, cubes: _Cubes, level: int) -> Array:
    """The code at `level` for each point and tree, flat."""
    count, cell = len(cubes.corners), np.empty(len(cubes.salts), np.int64)
    codes = np.empty(len(points) * count, np.int64)
    for point in range(len(points)):
        for tree in range(count):
            _locate(points, point, cubes, tree, cell)
            codes[point * count + tree] = _code(cell, level, cubes.salts)
    return codes


@jit(inline=True)
def _find(codes: Array, start: int, stop: int, code: int) -> int:
    """Where `code` is in the sorted `codes[start:stop]`, or −1."""
    if 0 <= code < stop - start and codes[start + code] == code:
        return start + code
    while start < stop:
        middle = (start + stop) // 2
        if codes[middle] == code:
            return middle
        start, stop = (middle + 1, stop) if codes[middle] < code else (start, middle)
    return -1


@jit
def _descend(points: Array, cubes: _Cubes, children: Array, codes: Array) -> tuple[Array, Array]:
    count, cell = len(cubes.corners), np.empty(len(cubes.salts), np.int64)
    attachments, leaves = np.empty((len(points), count), np.int32), np.zeros(len(points))
    for point in range(len(points)):
        for tree in range(count):
            outside = _locate(points, point, cubes, tree, cell)
            node, rest = tree, np.sqrt(len(cell)) * cubes.side / 2
            for level in range(1, cubes.depth + 1):
                child = _find(codes, children[node], children[node + 1], _code(cell, level, cubes.salts))
                if child < 0:
                    break
                node, rest = child, rest / 2
            attachments[point, tree] = node
            leaves[point] += (outside + rest) / count
    return attachments, leaves
