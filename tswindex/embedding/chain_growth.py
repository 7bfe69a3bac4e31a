"""Growing chains for clouds and for diagrams."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ..base.diagram_layout import (
    BIRTH,
    DEATH,
    KINDS,
    LAYER,
    LAYERS,
    ONTO_DIAGONAL,
    as_clouds,
    finite_part,
    with_projections,
)
from ..measures import Array, Measures
from ..trees.chains import Chains, Density, Sample, densities
from .chains import PLACED_LAYERS, WHOLE, Block, ChainEmbedding, chains_along, in_layers, one_layer
from .strata import Stratum, stratify

_SHARE, _MANY = 0.7, 200
"""A stratum of so many items gets this share of the nodes that it would alone. Fewer are easier to rank."""

_SPARE_POINTS = 256
"""So many finite points of each sample stand in for infinite ones of a kind that has not been seen."""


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


def diagram_chains(family: Chains, measures: Measures, rng: np.random.Generator) -> ChainEmbedding:
    """Chains for each layer of `measures`. Those for all their finite points serve any other dimension."""
    samples = _samples(measures, stratify(as_clouds(finite_part(measures)), rng))
    layers = _finite_layers(measures)
    shared = _Plane.of(family, _within(samples, layers), rng)
    nodes = family.node_count(shared.wanted[: family.slices])
    plane = shared.block(nodes)
    own = dict.fromkeys(layers, plane)
    if len(layers) > 1:
        own = {layer: _Plane.of(family, _within(samples, [layer]), rng).block(nodes) for layer in layers}
    return _with_lines(own, plane, samples, rng)


def diagram_guard(
    plane: Block, measures: Measures, strata: list[Stratum], rng: np.random.Generator
) -> ChainEmbedding:
    """`plane` for the finite points of every dimension, and chains for the infinite points of `measures`."""
    return _with_lines(dict.fromkeys(_finite_layers(measures), plane), plane, _samples(measures, strata), rng)


class _Plane(NamedTuple):
    """The family's chains for finite points, and two for each band, before they are given nodes."""

    slices: int
    directions: Array
    ramps: Array
    wanted: list[Density]

    @classmethod
    def of(cls, family: Chains, samples: list[Sample], rng: np.random.Generator) -> "_Plane":
        directions = [family.directions(2, rng), *[np.eye(2)] * family.bands]
        ramps = [WHOLE, *family.ramps(_persistence(samples[0].points), samples[0].weights)]
        wanted = []
        for own, ramp in zip(directions, ramps, strict=True):
            wanted += densities(own, [_band(sample, *ramp) for sample in samples], rng)
        counts = [len(own) for own in directions]
        return cls(family.slices, np.concatenate(directions), np.repeat(ramps, counts, axis=0), wanted)

    def block(self, nodes: int) -> Block:
        positions, tails = _positions(self.wanted, nodes), self.directions @ ONTO_DIAGONAL
        return chains_along(self.directions, positions, tails, self.slices)._replace(ramps=self.ramps)


def _band(sample: Sample, rise: float, rise_start: float, fall: float, fall_start: float) -> Sample:
    """The share of each point that a chain with these ramps takes, at the point and at its projection."""
    persistence = _persistence(sample.points)
    shares = np.minimum(rise * persistence + rise_start, fall * persistence + fall_start).clip(0, 1)
    points = with_projections(sample.points.compress(shares > 0, axis=0))
    return Sample(points, (sample.weights * shares)[shares > 0].repeat(2), sample.share)


def _with_lines(
    finite: dict[int, Block], plane: Block, samples: list[Sample], rng: np.random.Generator
) -> ChainEmbedding:
    """Add to the `finite` layers a chain for each layer of infinite points, along the finite coordinate."""

    def line(own: list[Sample]) -> Block:
        direction = np.ones((1, 2))  # the kernels too read an infinite coordinate as 0
        own = [sample._replace(points=np.where(np.isinf(sample.points), 0, sample.points)) for sample in own]
        return chains_along(direction, _positions(densities(direction, own, rng), plane.nodes.shape[1] - 1))

    spare = line(_within([*map(_thinned, samples)], finite))
    infinite = [layer for layer in _layers(samples[0].points) if layer in PLACED_LAYERS and layer % KINDS]
    return in_layers(finite | {layer: line(_within(samples, [layer])) for layer in infinite}, plane, spare)


def _samples(measures: Measures, strata: list[Stratum]) -> list[Sample]:
    """All the points, then those of each stratum."""
    samples = [Sample(measures.points, measures.weights, 1)]
    for items, size in strata:
        part = measures.take(items)
        samples.append(Sample(part.points, part.weights, _SHARE * min(size / _MANY, 1) ** 0.5))
    return samples


def _thinned(sample: Sample) -> Sample:
    step = len(sample.points) // _SPARE_POINTS + 1
    return Sample(sample.points[::step], sample.weights[::step], sample.share)


def _within(samples: list[Sample], layers: Collection[int]) -> list[Sample]:
    """The births and deaths of those points that are in `layers`."""
    is_chosen, found = np.zeros(LAYERS, bool), []
    is_chosen[list(layers)] = True
    for points, weights, share in samples:
        own = is_chosen[points[:, LAYER].astype(np.int64)]
        found.append(Sample(points.compress(own, axis=0)[:, :LAYER], weights[own], share))
    return found


def _layers(points: Array) -> list[int]:
    return np.flatnonzero(np.bincount(points[:, LAYER].astype(np.int64))).tolist()


def _finite_layers(measures: Measures) -> list[int]:
    return [layer for layer in _layers(measures.points) if layer % KINDS == 0]


def _persistence(points: Array) -> Array:
    return np.abs(points[:, DEATH] - points[:, BIRTH])


def _positions(wanted: list[Density], nodes: int) -> Array:
    return np.array([density.nodes(nodes) for density in wanted])
