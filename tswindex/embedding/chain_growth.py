"""Growing chains for clouds and for diagrams."""

from typing import NamedTuple

import numpy as np

from ..base.diagram_layout import KINDS, LAYERS, ONTO_DIAGONAL, as_clouds, finite_part, with_projections
from ..measures import Array, Measures, offsets_of
from ..storage import Bundle
from ..trees.chains import Chains, Density, Sample, densities
from .chains import ARRAYS, WHOLE, Block, ChainEmbedding, chains_along, one_layer
from .strata import Stratum, stratify

_SHARE, _MANY = 0.7, 200
"""A stratum of so many items gets this share of the nodes that it would alone. Fewer are easier to rank."""

_PLACED = [layer for layer in range(LAYERS) if layer % KINDS < 5]
"""The layers whose points have a finite coordinate."""


def cloud_chains(
    family: Chains, measures: Measures, rng: np.random.Generator, pooled: Sample | None = None
) -> ChainEmbedding:
    """`pooled`, if given, stands for all the points of `measures`."""
    if family.bands:
        raise ValueError(f"bands is {family.bands}, but only the points of diagrams have a persistence")
    directions = family.directions(measures.points.shape[1], rng)
    every, *strata = _samples(measures, stratify(measures, rng))
    wanted = densities(directions, [pooled or every, *strata], rng)
    return one_layer(chains_along(directions, _positions(wanted, family.node_count(wanted))))


def diagram_chains(
    family: Chains, measures: Measures, rng: np.random.Generator, plane: Block | None = None
) -> ChainEmbedding:
    """Chains for each layer of `measures`. Other layers share spare ones, in columns further on.

    `plane`, if given, serves for the finite points of every dimension.
    """
    samples = _samples(measures, stratify(as_clouds(finite_part(measures)), rng))
    layers = [points[:, 2].astype(np.int64) for points, *_ in samples]

    def among(chosen: list[Array]) -> list[Sample]:
        pairs = zip(samples, chosen, strict=True)
        return [Sample(points[own, :2], weights[own], share) for (points, weights, share), own in pairs]

    seen = [layer for layer in np.flatnonzero(np.bincount(layers[0])).tolist() if layer in _PLACED]
    finite = among([own % KINDS == 0 for own in layers])
    spare = None if plane else _SignedChains.of(family, finite, rng)
    nodes = family.node_count(spare.wanted[: family.slices]) if spare else family.nodes
    spares = [spare.block(family, nodes) if spare else plane or {}, _line(finite, nodes, rng)]

    def grow(layer: int) -> Block:
        if layer % KINDS == 0 and (plane or np.count_nonzero(layers[0] == layer) == len(finite[0][0])):
            return spares[0]
        own = among([own == layer for own in layers])
        return (
            _line(own, nodes, rng)
            if layer % KINDS
            else _SignedChains.of(family, own, rng).block(family, nodes)
        )

    grown = [*map(grow, seen), *spares]
    firsts = offsets_of([len(block["nodes"]) for block in grown])
    blocks, column = np.zeros((LAYERS + 1, 3), np.int64), 0
    for layer in dict.fromkeys(seen + _PLACED):
        block = seen.index(layer) if layer in seen else len(seen) + (layer % KINDS > 0)
        blocks[layer] = firsts[block], firsts[block + 1] - firsts[block], column
        column += blocks[layer, 1] * nodes
    blocks[LAYERS, 2] = max(firsts[len(seen)], 1) * nodes
    arrays = {name: np.concatenate([block[name] for block in grown]) for name in ARRAYS}
    return ChainEmbedding(Bundle(arrays | {"blocks": blocks}), 2, LAYERS)


class _SignedChains(NamedTuple):
    """The family's chains for the finite points of a dimension, and two for each band."""

    directions: Array
    ramps: Array
    wanted: list[Density]

    @classmethod
    def of(cls, family: Chains, samples: list[Sample], rng: np.random.Generator) -> "_SignedChains":
        persistences = [np.abs(points[:, 1] - points[:, 0]) for points, *_ in samples]
        directions = [family.directions(2, rng), *[np.eye(2)] * family.bands]
        ramps, wanted = [WHOLE, *family.ramps(persistences[0], samples[0][1])], []
        for ways, (g, h, i, j) in zip(directions, ramps, strict=True):
            ends = []
            for (points, weights, share), persistence in zip(samples, persistences, strict=True):
                taken = weights * np.minimum(g * persistence + h, i * persistence + j).clip(0, 1)
                both = with_projections(points.compress(taken > 0, axis=0))
                ends.append(Sample(both, taken[taken > 0].repeat(2), share))
            wanted += densities(ways, ends, rng)
        return cls(np.concatenate(directions), np.repeat(ramps, [*map(len, directions)], axis=0), wanted)

    def block(self, family: Chains, nodes: int) -> Block:
        tails = self.directions @ ONTO_DIAGONAL
        block = chains_along(self.directions, _positions(self.wanted, nodes), tails, family.slices)
        return block | {"ramps": self.ramps}


def _line(samples: list[Sample], nodes: int, rng: np.random.Generator) -> Block:
    """The one chain of a layer of infinite points. The kernels too read an infinite coordinate as 0."""
    line = np.ones((1, 2))
    finite = [sample._replace(points=np.nan_to_num(sample.points, posinf=0, neginf=0)) for sample in samples]
    return chains_along(line, _positions(densities(line, finite, rng), nodes))


def _samples(measures: Measures, strata: list[Stratum]) -> list[Sample]:
    """All the points, then those of each stratum."""
    samples = [Sample(measures.points, measures.weights, 1)]
    for items, size in strata:
        part = measures.take(items)
        samples.append(Sample(part.points, part.weights, _SHARE * min(size / _MANY, 1) ** 0.5))
    return samples


def _positions(wanted: list[Density], nodes: int) -> Array:
    return np.array([density.nodes(nodes) for density in wanted])
