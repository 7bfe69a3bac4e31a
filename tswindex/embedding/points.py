"""Clouds and diagrams on forests, as sparse rows.

A forest covers a box around the points that it was grown on. A point outside takes the nodes of the nearest
one in the box, and the rest of its way is measured by guard chains. So far items are as far from the others
as they should be, and still differ from each other. The columns of the guard come first.
"""

import math
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from ..base.diagram_layout import (
    KINDS,
    LAYER,
    LAYERS,
    as_clouds,
    finite_part,
    infinite_groups,
    with_projections,
)
from ..base.jit import jit
from ..base.row_pairs import pair_distances
from ..base.rows import Csr, Rows, SparseRows
from ..measures import Array, Measures, gather
from ..storage import Bundle, Parts
from ..trees.chains import Chains
from ..trees.family import Family, ForestFamily, rounded_up
from ..trees.geometry import distances_from, sampled_median
from ..trees.height import HeightTrees
from ..trees.shells import forest_of, grow_shells
from .chain_growth import diagram_guard
from .chains import Block, ChainEmbedding, chains_along, one_layer
from .embedding import Embedding
from .forest import PlacedForest, scratch
from .hashing import fingerprints
from .pinned import PinnedForest
from .row_cache import RowCache
from .strata import Stratum, relative_means, stratify

LEAF_COLUMNS = 1 << 14
"""The points of clouds have no vocabulary, so their own edges are hashed to this many columns."""

_GUARD = Chains(slices=8, nodes=32)

_MOST_POINTS, _MOST_NUMBERS = 100_000, 1 << 23
"""Trees are grown on no more distinct points, and no more coordinates in all, than about these."""

_OUTLYING = 8
"""A far outlier is this many times farther from the median than nine points in ten."""

_MANY_AXES = 32
"""From this dimension on, a row is slow to compute and smaller than its points, so it is worth keeping."""

_PROBED_NUMBERS, _FEWEST_PROBED = 1024, 3
"""An item's coarseness is judged by about so many of its coordinates, and at least so many points."""

_CHUNK = 1 << 16
"""About this many stored points are embedded at a time."""


class _PointEmbedding(Embedding):
    has_cells = True
    layers: ClassVar[int]

    def __init__(
        self, trees: PinnedForest, box: Array, guard: ChainEmbedding, parts: Parts | None = None
    ) -> None:
        self.trees, self.forest, self.box, self.guard = trees, trees.forest, box, guard
        self.has_slow_rows = box.shape[1] >= _MANY_AXES
        self._cache = RowCache() if self.has_slow_rows else None
        own = {"forest": [Bundle(self.forest.arrays())], "box": [Bundle({"box": box})], **guard.parts()}
        if trees.pins is not None:
            own["pins"] = [Bundle(trees.pins)]
        self._parts = {name: (parts or own)[name] for name in own}

    @classmethod
    def load(cls, family: Family, parts: Parts, axes: int) -> Self:
        box = np.array(parts["box"][0]["box"], np.float64)
        if box.shape != (2, axes) or not np.isfinite(box).all():
            raise ValueError(f"the box of the trees is not two finite corners in {axes} dimensions")
        guard = ChainEmbedding(parts["chains"][0], axes, cls.layers)
        forest = forest_of(parts["forest"][0], _growing(family).forest)
        forest.place(box)  # refuses trees of another dimension
        return cls(PinnedForest(forest, parts["pins"][0] if "pins" in parts else None), box, guard, parts)

    @abstractmethod
    def rows(self, measures: Measures) -> SparseRows: ...

    def parts(self) -> Parts:
        return self._parts

    def distances(self, rows: Rows, stored: Measures, queries: Array, items: Array) -> Array:
        found, step = np.empty(len(items)), _CHUNK * len(stored) // (len(stored.weights) + 1) + 1
        for first in range(0, len(items), step):
            own = slice(first, first + step)
            distinct, numbers = np.unique(items[own], return_inverse=True)
            theirs = (
                self._cache.rows(self.rows, stored, distinct)
                if self._cache
                else self.rows(stored.take(distinct))
            )
            zeros = scratch(max(rows.width, theirs.width)).masses
            found[own] = pair_distances(rows.sparse(), queries[own], theirs, numbers, zeros)
        return found

    @staticmethod
    @abstractmethod
    def _clouds(measures: Measures) -> Measures:
        """The points that go down the forest."""

    def coarseness(self, measures: Measures) -> Array:
        """A point's cell is its own edge, and its way back and forth from the box."""
        clouds = self._clouds(measures)
        probed = _thinned(clouds, max(_PROBED_NUMBERS // clouds.points.shape[1], _FEWEST_PROBED))
        inside = probed.points.clip(*self.box)
        beyond = np.linalg.norm(probed.points - inside, axis=1)
        return relative_means(replace(probed, points=self.trees.place(inside).leaves + 2 * beyond), clouds)

    def restricted(self, stored: Iterable[Measures], vectors: Array | None) -> Self:
        def inside() -> Iterable[Array]:
            return (self._clouds(measures).points.clip(*self.box) for measures in stored)

        guard = self.guard.restricted(stored, keep_finite=True) if self.layers > 1 else self.guard
        corners = [(points.min(axis=0), points.max(axis=0)) for points in inside() if len(points)]
        if not corners:  # diagrams without a finite point
            origin = np.zeros((1, 2))
            forest = self.trees.restricted(lambda: [origin], 1)
            return type(self)(forest, origin.repeat(2, axis=0), guard)
        box = np.array([np.min(corners, axis=(0, 1)), np.max(corners, axis=(0, 1))])
        return type(self)(self.trees.restricted(inside, _most_points(box.shape[1])), box, guard)

    def _placed(
        self, points: Array, weights: Array, offsets: Array, leaves: bool
    ) -> tuple[SparseRows, Array, Array]:
        """The rows of `points` in the forest, which are outside the box, and how far, for the guard."""
        inside, moved = _clipped(points, self.box)
        attachments, lengths = self.trees.place(inside)
        numbered = Measures(np.arange(len(points), dtype=np.int32), weights, offsets)
        tree, lengths = self.forest.tree, lengths * leaves
        placed = PlacedForest(tree.parent, tree.length, attachments, lengths, attachments[:0], lengths[:0])
        outside = moved.nonzero()[0]
        beyond = (points[outside] - inside[outside]) / _mean_cosine(points.shape[1])
        return placed.rows(numbered), outside, beyond

    def _with_guard(self, inside: SparseRows, outside: Measures) -> SparseRows:
        """The rows of `outside` on the guard, then `inside`, whose repeated columns add up."""
        guarded, first = self.guard.rows(outside).matrix, self.guard.widest
        joined = _joined(guarded, first, inside.csr(), scratch(inside.width).masses)
        return SparseRows(*joined, first + inside.width)


@jit
def _joined(guarded: Array, first: int, inside: Csr, sums: Array) -> tuple[Array, Array, Array]:
    """Each row of `guarded`, then its row of `inside` from column `first` on. `sums` is left at 0."""
    room, size = len(inside.values), 0
    for value in guarded.flat:
        room += value != 0
    offsets, columns, values = np.zeros(len(guarded) + 1, np.int64), np.empty(room, np.int32), np.empty(room)
    for row in range(len(guarded)):
        for column in range(guarded.shape[1]):
            if guarded[row, column]:
                columns[size], values[size], size = column, guarded[row, column], size + 1
        for entry in range(inside.offsets[row], inside.offsets[row + 1]):
            sums[inside.columns[entry]] += inside.values[entry]
        for column in inside.columns[inside.offsets[row] : inside.offsets[row + 1]]:
            if sums[column]:
                columns[size], values[size], size = first + column, sums[column], size + 1
                sums[column] = 0
        offsets[row + 1] = size
    return offsets, columns[:size], values[:size]


@jit
def _clipped(points: Array, box: Array) -> tuple[Array, Array]:
    """The nearest points in the `box`, and whether each has moved."""
    inside, moved = np.empty(points.shape), np.empty(len(points), np.bool_)
    for point in range(len(points)):
        changes = 0
        for axis in range(points.shape[1]):
            value = points[point, axis]
            raised = box[0, axis] if value < box[0, axis] else value
            inside[point, axis] = nearest = box[1, axis] if raised > box[1, axis] else raised
            changes += nearest != value
        moved[point] = changes > 0
    return inside, moved


class CloudEmbedding(_PointEmbedding):
    """The columns are the guard's, the forest's nodes, and the points' own edges."""

    layers = 1

    @classmethod
    def grow(cls, family: Family, measures: Measures, rng: np.random.Generator) -> Self:
        forest, box, guard = _grow(family, measures, stratify(measures, rng.spawn(1)[0]), rng)
        return cls(forest, box, one_layer(guard))

    def rows(self, measures: Measures) -> SparseRows:
        rows, outside, beyond = self._placed(measures.points, measures.weights, measures.offsets, leaves=True)
        nodes = len(self.forest.tree)
        own = rows.columns >= nodes
        rows.columns[own] = nodes + fingerprints(measures.points)[rows.columns[own] - nodes] % LEAF_COLUMNS
        rows.width = nodes + LEAF_COLUMNS
        offsets = outside.searchsorted(measures.offsets)
        return self._with_guard(rows, Measures(beyond, measures.weights[outside], offsets))

    @staticmethod
    def _clouds(measures: Measures) -> Measures:
        return measures


class SignedEmbedding(_PointEmbedding):
    """ψ(A) = φ(A) − φ(Π(A)), with the forest's nodes once for each homology dimension.

    Points have no edges of their own: those would charge for each point, however near the diagonal. Infinite
    points are on chains of the guard.
    """

    layers = LAYERS

    @classmethod
    def grow(cls, family: Family, measures: Measures, rng: np.random.Generator) -> Self:
        clouds = cls._clouds(measures)
        if not len(clouds.weights):
            clouds = Measures(np.eye(2), np.ones(2), np.array([0, 2]))
        strata = stratify(clouds, rng.spawn(1)[0])
        forest, box, guard = _grow(family, clouds, strata, rng)
        return cls(forest, box, diagram_guard(guard, measures, strata, rng))

    def rows(self, measures: Measures) -> SparseRows:
        is_finite = measures.points[:, LAYER] % KINDS == 0
        finite, nodes = measures.only(is_finite), len(self.forest.tree)
        layers, weights = finite.points[:, LAYER], np.outer(finite.weights, (1, -1)).ravel()
        cuts = np.union1d(
            finite.offsets, np.flatnonzero(np.diff(layers)) + 1
        )  # around each dimension of a diagram
        rows, outside, beyond = self._placed(with_projections(finite.points), weights, 2 * cuts, leaves=False)
        firsts = (layers[cuts[:-1]] // KINDS).astype(np.int32) * nodes
        columns = rows.columns + firsts.repeat(np.diff(rows.offsets))
        offsets = rows.offsets[cuts.searchsorted(finite.offsets)]
        inside = SparseRows(offsets, columns, rows.values, int(firsts.max(initial=0)) + nodes)

        doubled = Measures(
            measures.points.repeat(2, axis=0), measures.weights.repeat(2), 2 * measures.offsets
        )
        ends, guarded = is_finite.repeat(2).nonzero()[0][outside], np.outer(~is_finite, (True, False)).ravel()
        doubled.points[ends, :LAYER], doubled.weights[ends], guarded[ends] = beyond, weights[outside], True
        return self._with_guard(inside, doubled.only(guarded))

    def groups(self, measures: Measures) -> Array | None:
        return infinite_groups(measures)

    @staticmethod
    def _clouds(measures: Measures) -> Measures:
        return as_clouds(finite_part(measures))


def _growing(family: Family) -> ForestFamily:
    if not isinstance(family, ForestFamily):
        raise ValueError(f"trees is {family.name!r}, which cannot be grown on points")
    return family


def _grow(
    family: Family, clouds: Measures, strata: list[Stratum], rng: np.random.Generator
) -> tuple[PinnedForest, Array, Block]:
    """A forest, its box and the guard's chains.

    Each stratum has a share of the points that they are grown on, and none of those is an outlier.
    """
    axes = clouds.points.shape[1]
    most = _most_points(axes)
    if isinstance(family, HeightTrees) and family.slices <= 2:  # which find as much as four on fewer points
        most = min(most * 3 // 2, _MOST_POINTS)
    _, first, repeats = np.unique(fingerprints(clouds.points), return_index=True, return_inverse=True)
    stratified = np.zeros(len(first), bool)
    for items, _ in strata:
        stratified[repeats[gather(clouds.offsets, items)[1][: most // (2 * len(strata))]]] = True
    used = np.sort(np.argsort(~stratified, kind="stable")[:most])
    points, weights = clouds.points[first[used]], np.bincount(repeats, clouds.weights)[used]
    radii = distances_from(sampled_median(points), points, np.inf)
    is_usual = stratified[used] | (radii <= _OUTLYING * np.quantile(radii, 0.9, method="lower"))
    usual = points if is_usual.all() else points[is_usual]
    box = np.array([usual.min(axis=0), usual.max(axis=0)])
    points[~is_usual] = points[~is_usual].clip(*box)
    if isinstance(family, HeightTrees):  # the other families keep to their published constructions
        forest = grow_shells(family, points, weights, rng)
    else:
        forest = _growing(family).grow_unplaced(points, weights, rng)
    directions = _GUARD.directions(axes, rng)
    extent = rounded_up(np.ptp(box, axis=0).max() / _mean_cosine(axes) or 1.0)
    positions = np.tile(np.linspace(-extent, extent, _GUARD.nodes + 1), (len(directions), 1))
    return PinnedForest(forest), box, chains_along(directions, positions)


def _thinned(clouds: Measures, most: int) -> Measures:
    """With at `most` so many points of each, evenly spaced among them."""
    sizes = np.diff(clouds.offsets)
    ranks = np.arange(len(clouds.weights)) - clouds.offsets[:-1].repeat(sizes)
    return clouds.only(ranks * most % sizes.repeat(sizes) < most)


def _most_points(axes: int) -> int:
    return max(min(_MOST_POINTS, _MOST_NUMBERS // axes), 1)


def _mean_cosine(axes: int) -> float:
    """The mean of |θ · x| / ‖x‖ over all directions θ."""
    return math.exp(math.lgamma(axes / 2) - math.lgamma((axes + 1) / 2)) / math.sqrt(math.pi)
