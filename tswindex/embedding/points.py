"""Clouds and diagrams on forests, as sparse rows.

A forest covers a box around the points that it was grown on. A point outside takes the place of the nearest
one in the box, and the rest of its way is measured by guard chains. So far items are as far from the others
as they should be, and still differ from each other. The columns of the guard come first.
"""

import math
from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np

from ..jit import borrowing
from ..measures import Array, Measures, offsets_of
from ..rows import Rows, SparseRows
from ..storage import Bundle, Parts
from ..topk import Top
from ..trees.chains import Chains
from ..trees.family import Family, Forest, ForestFamily
from .chains import Block, ChainEmbedding, chains_along, diagram_chains, one_layer
from .embedding import Embedding
from .forest import scratch, subtree_rows
from .hashing import fingerprints
from .layers import KINDS, LAYERS, infinite_groups, with_projections
from .point_recheck import Rechecker

LEAF_COLUMNS = 1 << 14
"""The points of clouds have no vocabulary, so their own edges are hashed to this many columns."""

_GUARD = Chains(slices=8, nodes=32)

_MOST_POINTS, _MOST_NUMBERS = 100_000, 1 << 23
"""Trees are grown on no more distinct points, and no more coordinates in all, than these."""

_REACH = 8
"""A far outlier is this many times farther from the median than nine points in ten."""

_MANY_AXES = 32
"""From this dimension on, a row is slow to compute and smaller than its points, so it is worth keeping."""


class _PointEmbedding(Embedding):
    layers: ClassVar[int]

    def __init__(self, forest: Forest, box: Array, guard: ChainEmbedding, parts: Parts | None = None) -> None:
        self.forest, self.box, self.guard = forest, box, guard
        self._rechecker = Rechecker(keep=box.shape[1] >= _MANY_AXES)
        own = {"forest": [Bundle(forest.arrays())], "box": [Bundle({"box": box})], **guard.parts()}
        self._parts = {name: (parts or own)[name] for name in own}

    @classmethod
    def load(cls, family: Family, parts: Parts, axes: int) -> Self:
        box = np.array(parts["box"][0]["box"], np.float64)
        if box.shape != (2, axes) or not np.isfinite(box).all():
            raise ValueError(f"the box of the trees is not two finite corners in {axes} dimensions")
        guard = ChainEmbedding(parts["chains"][0], axes, cls.layers)
        forest = _growing(family).forest(parts["forest"][0])
        forest.place(box)  # refuses trees of another dimension
        return cls(forest, box, guard, parts)

    @abstractmethod
    def rows(self, measures: Measures) -> SparseRows: ...

    def parts(self) -> Parts:
        return self._parts

    def recheck(self, rows: Rows, stored: Measures, start: int, top: Top, *found: Array) -> None:
        self._rechecker(self.rows, rows.sparse(), stored, start, top, found)

    def _placed(
        self, points: Array, weights: Array, offsets: Array, leaves: bool
    ) -> tuple[SparseRows, Array]:
        """The rows of `points` in the forest, and how far each is outside the box, as the guard takes it."""
        inside = points.clip(*self.box)
        homes, lengths = self.forest.place(inside)
        numbered = Measures(np.arange(len(points), dtype=np.int32), weights, offsets)
        rows = subtree_rows(self.forest.tree, homes, lengths * leaves, numbered)
        return rows, (points - inside) / _mean_cosine(points.shape[1])

    def _with_guard(self, inside: SparseRows, outside: Measures) -> SparseRows:
        """The rows of `outside` on the guard, then `inside`, whose repeated columns add up."""
        guarded, first = self.guard.rows(outside).matrix, self.guard.widest
        room, sums = np.count_nonzero(guarded) + len(inside.values), scratch(inside.width)[2]
        both = np.empty(len(inside) + 1, np.int64), np.empty(room, np.int32), np.empty(room)
        size = _join(guarded, first, inside.offsets, inside.columns, inside.values, sums, *both)
        return SparseRows(both[0], both[1][:size], both[2][:size], first + inside.width)


@borrowing
def _join(
    guarded: Array, first: int, offsets: Array, columns: Array, values: Array, sums: Array,
    starts: Array, places: Array, totals: Array,
) -> int:  # fmt: skip
    """Write each row of `guarded`, then its sparse row from column `first` on; give the count of values."""
    size = starts[0] = 0
    for row in range(len(guarded)):
        for column in range(guarded.shape[1]):
            if guarded[row, column]:
                places[size], totals[size], size = column, guarded[row, column], size + 1
        for entry in range(offsets[row], offsets[row + 1]):
            sums[columns[entry]] += values[entry]
        for column in columns[offsets[row] : offsets[row + 1]]:
            if sums[column]:
                places[size], totals[size], size = first + column, sums[column], size + 1
                sums[column] = 0
        starts[row + 1] = size
    return size


class CloudEmbedding(_PointEmbedding):
    """The columns are the guard's, the forest's nodes, and the points' own edges."""

    layers = 1

    @classmethod
    def grow(cls, family: Family, measures: Measures, rng: np.random.Generator) -> Self:
        forest, box, guard = _grow(family, measures.points, measures.weights, rng)
        return cls(forest, box, one_layer(guard))

    def rows(self, measures: Measures) -> SparseRows:
        rows, beyond = self._placed(measures.points, measures.weights, measures.offsets, leaves=True)
        nodes = len(self.forest.tree)
        own = rows.columns >= nodes
        rows.columns[own] = nodes + fingerprints(measures.points)[rows.columns[own] - nodes] % LEAF_COLUMNS
        rows.width = nodes + LEAF_COLUMNS
        return self._with_guard(
            rows, _only(beyond.any(axis=1), Measures(beyond, measures.weights, measures.offsets))
        )


class SignedEmbedding(_PointEmbedding):
    """ψ(A) = φ(A) − φ(Π(A)), with the forest's nodes once for each homology dimension.

    Points have no edges of their own: those would charge for each point, however near the diagonal. Infinite
    points are on chains of the guard.
    """

    layers = LAYERS

    @classmethod
    def grow(cls, family: Family, measures: Measures, rng: np.random.Generator) -> Self:
        finite = measures.points[:, 2] % KINDS == 0
        points, weights = with_projections(measures.points[finite]), measures.weights[finite].repeat(2)
        if not finite.any():
            points, weights = np.eye(2), np.ones(2)
        forest, box, guard = _grow(family, points, weights, rng)
        return cls(forest, box, diagram_chains(_GUARD, measures, rng, guard))

    def rows(self, measures: Measures) -> SparseRows:
        is_finite = measures.points[:, 2] % KINDS == 0
        finite, nodes = _only(is_finite, measures), len(self.forest.tree)
        layers, weights = finite.points[:, 2], np.outer(finite.weights, (1, -1)).ravel()
        runs = np.union1d(finite.offsets, np.flatnonzero(np.diff(layers)) + 1)  # one dimension of one diagram
        rows, beyond = self._placed(with_projections(finite.points), weights, 2 * runs, leaves=False)
        firsts = (layers[runs[:-1]] // KINDS).astype(np.int32) * nodes
        columns = rows.columns + firsts.repeat(np.diff(rows.offsets))
        offsets = rows.offsets[runs.searchsorted(finite.offsets)]
        inside = SparseRows(offsets, columns, rows.values, int(firsts.max(initial=0)) + nodes)

        doubled = Measures(
            measures.points.repeat(2, axis=0), measures.weights.repeat(2), 2 * measures.offsets
        )
        ends, guarded = is_finite.repeat(2), np.outer(~is_finite, (True, False)).ravel()
        doubled.points[ends, :2], doubled.weights[ends], guarded[ends] = beyond, weights, beyond.any(axis=1)
        return self._with_guard(inside, _only(guarded, doubled))

    def groups(self, measures: Measures) -> Array | None:
        return infinite_groups(measures)


def _growing(family: Family) -> ForestFamily:
    if not isinstance(family, ForestFamily):
        raise ValueError(f"trees is {family.name!r}, which cannot be grown on points")
    return family


def _grow(
    family: Family, points: Array, weights: Array, rng: np.random.Generator
) -> tuple[Forest, Array, Block]:
    """A forest, its box and the guard's chains. The order of `points` does not affect which are used."""
    axes = points.shape[1]
    _, first, repeats = np.unique(fingerprints(points), return_index=True, return_inverse=True)
    most = max(min(_MOST_POINTS, _MOST_NUMBERS // axes), 1)
    points, weights = points[first[:most]], np.bincount(repeats, weights)[:most]
    radii = np.abs(points - np.median(points, axis=0)).max(axis=1)
    usual = points[radii <= _REACH * np.quantile(radii, 0.9, method="lower")]
    box = np.array([usual.min(axis=0), usual.max(axis=0)])
    forest = _growing(family).grow(points.clip(*box), weights, rng)[0]
    directions = _GUARD.directions(axes, rng)
    extent = np.ptp(box, axis=0).max() / _mean_cosine(axes) or 1.0
    positions = np.tile(np.linspace(-extent, extent, _GUARD.nodes + 1), (len(directions), 1))
    return forest, box, chains_along(directions, positions)


def _mean_cosine(axes: int) -> float:
    """The mean of |θ · x| / ‖x‖ over all directions θ."""
    return math.exp(math.lgamma(axes / 2) - math.lgamma((axes + 1) / 2)) / math.sqrt(math.pi)


def _only(chosen: Any, measures: Measures) -> Measures:
    """`measures` with only the `chosen` points."""
    return Measures(measures.points[chosen], measures.weights[chosen], offsets_of(chosen)[measures.offsets])
