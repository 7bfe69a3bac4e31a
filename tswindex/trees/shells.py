"""Separate trees for points that lie at very different distances from the centre of them all.

In many dimensions, points of one scale are at nearly one distance from their centre, so those of another
scale or location form another shell. k-means does not tell concentric shells apart, and a height is only
right for a cluster of one scale.
"""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from ..measures import Array, offsets_of
from .family import Forest, Placement, rounded_up
from .geometry import check_axes, distances_from, sampled_median
from .height import HeightTrees
from .routing import ClusterForest
from .tree import Tree

_FEWEST = 64
"""The fewest points in a shell."""

_WINDOW, _WIDEST = 0.25, 1.0
"""In octaves of distance: the window in which points are counted, and how far a slope belongs to its mode."""

_MOST, _DEPTH = 16, 2
"""The most shells around one centre, and the most levels of shells within shells."""


class ShellForest(Forest):
    """A point goes to the forest of its shell: `cuts` are the distances from `centre` at which shells end.

    Nodes 0 to `count` − 1 are the roots. Those of shell i hang from them by edges of `lengths[i]`, and its
    arrays are named "i.…".
    """

    def __init__(self, arrays: Mapping[str, Array], kind: type[Forest]) -> None:
        self._arrays, self._kind = arrays, kind
        self._centre, self._cuts, lengths = arrays["centre"], arrays["cuts"], arrays["lengths"]
        if not (self._centre.ndim == 1 and self._cuts.shape == (len(lengths) - 1,)):
            raise ValueError("the arrays of the shells do not fit together")
        self._shells = [forest_of(_under(f"{i}.", arrays), kind) for i in range(len(lengths))]
        (self.count,) = {shell.count for shell in self._shells}
        self._starts = offsets_of([self.count, *(len(shell.tree) for shell in self._shells)])[1:]
        parents, edges = [np.full(self.count, -1)], [np.zeros(self.count)]
        for shell, start, length in zip(self._shells, self._starts, lengths, strict=False):
            is_root = shell.tree.parent < 0
            parents.append(np.where(is_root, is_root.cumsum() - 1, shell.tree.parent + start))
            edges.append(np.where(is_root, length, shell.tree.length))
        self.tree = Tree(np.concatenate(parents), np.concatenate(edges))

    def arrays(self) -> dict[str, Array]:
        return dict(self._arrays)

    def place(self, points: Array) -> Placement:
        check_axes(points, len(self._centre))
        numbers = self._cuts.searchsorted(distances_from(self._centre, points))
        attachments, leaves = np.empty((len(points), self.count), np.int32), np.empty(len(points))
        for number in np.unique(numbers):
            own = numbers == number
            found, leaves[own] = self._shells[number].place(points[own])
            attachments[own] = found + self._starts[number]
        return Placement(attachments, leaves)

    def restricted(
        self, nodes: Array, points: Array, weights: Array, placement: Placement
    ) -> tuple[Forest, Array]:
        shells: list[Forest] = []
        centre, numbers = sampled_median(points), [np.arange(self.count)]
        for shell, (start, stop) in zip(self._shells, pairwise(self._starts), strict=True):
            own = (placement.attachments[:, 0] >= start) & (placement.attachments[:, 0] < stop)
            roots = np.flatnonzero(shell.tree.parent < 0)
            kept = np.union1d(roots, nodes[(nodes >= start) & (nodes < stop)] - start)
            sample = (
                points[own],
                weights[own],
                Placement(placement.attachments[own] - start, placement.leaves[own]),
            )
            if not own.any():
                sample = centre[None], np.ones(1), shell.place(centre[None])
                kept = np.union1d(
                    kept, shell.tree.above(np.isin(np.arange(stop - start), sample[2].attachments))
                )
            forest, renumbered = shell.restricted(kept, *sample)
            numbers.append(renumbered + self.count + sum(len(earlier.tree) for earlier in shells))
            shells.append(forest)
        joined = _joined(shells, centre, self._cuts, self._arrays["lengths"], self._kind)
        return joined, np.concatenate(numbers).astype(np.int32)


def forest_of(arrays: Mapping[str, Array], kind: type[Forest]) -> Forest:
    """The forest that gave these `arrays`: of that `kind`, or with shells of it."""
    return ShellForest(arrays, kind) if "cuts" in arrays else kind(arrays)


def grow_shells(
    family: HeightTrees, points: Array, weights: Array, rng: np.random.Generator, depth: int = _DEPTH
) -> Forest:
    """The family's trees for each shell of `points`; for all of them if there is one.

    The construction is this package's own. With c the centre of all points and c′ that of a shell's, its edge
    is median ‖x − c‖ − median ‖x − c′‖ / √2 over its points x: their distance, less their root's height.
    """
    centre = sampled_median(points)
    distances = distances_from(centre, points)
    cuts = _cuts(distances) if depth else np.empty(0)
    if not len(cuts):
        forest = family.grow_for_clouds(points, weights, rng)
        return ClusterForest(forest.arrays() | {"lenient": np.ones(1, bool)})
    shells, lengths, numbers = [], [], cuts.searchsorted(distances)
    for own in (numbers == number for number in range(len(cuts) + 1)):
        shells.append(grow_shells(family, points[own], weights[own], rng, depth - 1))
        height = np.median(distances_from(sampled_median(points[own]), points[own])) / 2**0.5
        lengths.append(max(np.median(distances[own]) - height, 0))
    return _joined(shells, centre, cuts, rounded_up(lengths), family.forest)


def _cuts(distances: Array) -> Array:
    """Between modes of the log distance that have a deep valley between them, or are far apart.

    A cut through dense points would part neighbours, so each is where the fewest are.
    """
    octaves = np.sort(np.log2(distances[distances > 0]))
    counts = _in_windows(octaves, octaves)
    modes: list[int] = []
    free = counts >= _FEWEST
    while free.any() and len(modes) < _MOST:
        modes.append(mode := int(np.where(free, counts, 0).argmax()))
        for side in slice(mode, None), slice(mode, None, -1):
            lowest = np.minimum.accumulate(counts[side])
            gaps = np.abs(np.diff(octaves[side], prepend=octaves[mode]))
            slope = np.logical_and.accumulate((counts[side] <= 2 * lowest + _FEWEST) & (gaps < _WINDOW / 4))
            away = np.abs(octaves[side] - octaves[mode])
            free[side] &= ~((slope & (away < _WIDEST)) | (away < _WINDOW))
    cuts = []
    for low, high in pairwise(sorted(modes)):
        between = np.linspace(octaves[low], octaves[high], 33)[8:-8]
        near = _in_windows(octaves, between)
        cuts.append(np.median(between[near == near.min()]))
    return rounded_up(2 ** np.array(cuts), 9)


def _in_windows(octaves: Array, middles: Array) -> Array:
    """How many of the sorted `octaves` are in the window around each of the `middles`."""
    return octaves.searchsorted(middles + _WINDOW / 2) - octaves.searchsorted(middles - _WINDOW / 2)


def _under(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def _joined(shells: list[Forest], centre: Array, cuts: Array, lengths: Array, kind: type[Forest]) -> Forest:
    own = {f"{i}.{name}": array for i, shell in enumerate(shells) for name, array in shell.arrays().items()}
    return ShellForest(own | {"centre": centre, "cuts": cuts, "lengths": lengths}, kind)
