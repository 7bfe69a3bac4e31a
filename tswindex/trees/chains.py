"""Chains: trees that are paths, each along one direction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..measures import Array
from .family import Family, rounded_up

_SAMPLE = 2**15
"""Nodes are placed by at most this many points."""

_BINS, _STRATUM_BINS = 256, 32
"""The points along a chain are summed up by this many quantiles, and those of a stratum by this many."""

_MOST_MULTIPLE = 16
"""A chain has at most this many times `nodes`."""

_REACH = 8
"""A gap between quantiles counts for at most this many times the spread of the bulk of the points."""

_SHORTEST = 1e-170
"""On a shorter chain, counting the laps of a far point could overflow."""


class Sample(NamedTuple):
    """Points that need nodes: everywhere at least `share` times as dense as on chains for them alone."""

    points: Array
    weights: Array
    share: float


class Density(NamedTuple):
    """Where one chain needs nodes: `totals[i]` times `Chains.nodes` of them up to the position `marks[i]`."""

    marks: Array
    totals: Array

    def nodes(self, count: int) -> Array:
        """`count` + 1 rising positions. They are rounded, so that none is the projection of a point."""
        positions = np.interp(np.linspace(0, self.totals[-1], count + 1), self.totals, self.marks)
        gaps = np.diff(positions)
        shorter = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
        steps = rounded_up(shorter.clip(min=1e-200), 1) / 2
        rounded = np.rint(positions / steps * 4) * steps / 4
        rounded[0] = (np.ceil(positions[0] / steps[0]) - 1) * steps[0]
        rounded[-1] = (np.floor(positions[-1] / steps[-1]) + 1) * steps[-1]
        return rounded


@dataclass(frozen=True)
class Chains(Family):
    """`slices` paths along evenly spread directions θ, each with `nodes` nodes beside its root.

    A point's mass is split linearly between the two nodes around θ · x. With F and G the cumulative masses
    of two measures along the chain, TW = Σ_e |∫_e (F − G)|. As nodes are added that rises to ∫ |F − G|, so
    TSW tends to the sliced Wasserstein distance of order 1, the mean over θ of W₁(θ · μ, θ · ν), from below
    (Rabin et al., 2011; for diagrams, Carrière, Cuturi and Oudot, 2017).

    `fan=True` is for diagrams: it keeps the directions at 45° to 70° from the diagonal, on either side. Those
    nearer to it charge twice for a move along it, and those across it cannot see one.

    `bands` is for large diagrams, whose many points hide each other in any one projection. It cuts them into
    that many overlapping bands of persistence, and adds a chain of births and one of deaths for each.

    A row has (`slices` + 2 · `bands`) × `nodes` columns, for each homology dimension if items are diagrams.
    Where items differ much in size or location, each kind gets nodes of its own, up to 16 times as many.
    """

    slices: int = 16
    nodes: int = 32
    fan: bool = False
    bands: int = 0

    name = "chains"

    def __post_init__(self) -> None:
        self._check_count("slices")
        self._check_count("nodes", least=2)
        self._check_count("bands", least=0)
        if not isinstance(self.fan, bool):
            raise ValueError(f"fan is {self.fan!r}; it must be True or False")

    def directions(self, axes: int, rng: np.random.Generator) -> Array:
        """Unit vectors: the one of a line, equal angles in the plane, and else random orthonormal bases."""
        if self.fan and axes != 2:
            raise ValueError(f"a fan of chains lies in the plane, but the points have {axes} coordinates")
        if axes == 1:
            return np.ones((1, 1))
        if axes == 2:
            angles = (np.arange(self.slices) + 0.5) * 180 / self.slices
            if self.fan:
                side = np.linspace(45, 70, (self.slices + 1) // 2)
                angles = np.append(side, 180 - side)[: self.slices]
            angles = np.radians(angles + 45)  # they were from the diagonal
            return np.column_stack([np.cos(angles), np.sin(angles)])
        size = min(axes, self.slices)
        bases = np.linalg.qr(rng.standard_normal((-(-self.slices // size), axes, size)))[0]
        return bases.transpose(0, 2, 1).reshape(-1, axes)[: self.slices]

    def ramps(self, persistence: Array, weights: Array) -> Array:
        """For each band, the slope and intercept of two lines: the lesser, if positive, is a point's share.

        The bands peak at even steps of total persistence. The first also takes all below it, and the most
        persistent points, which are few, are in none.
        """
        peaks = np.ones(self.bands + 1)
        if self.bands and len(persistence):
            peaks = _quantiles(persistence, persistence * weights, np.linspace(0.1, 0.85, self.bands + 1))
            peaks = rounded_up(peaks)
        for band in range(self.bands):
            peaks[band + 1] = max(peaks[band + 1], peaks[band] * 1.1 + _SHORTEST)
        rising = np.column_stack([np.ones(self.bands), -peaks[:-1]]) / np.diff(peaks)[:, None]
        return np.hstack([np.vstack([(0, 1), rising])[:-1], (0, 1) - rising])

    def node_count(self, wanted: Sequence[Density]) -> int:
        """How many nodes chains of the `wanted` densities get: `nodes`, and more by halves of it."""
        needed = float(np.mean([density.totals[-1] for density in wanted]))
        return min(max(int(2 * needed), 2), 2 * _MOST_MULTIPLE) * self.nodes // 2


def densities(directions: Array, samples: Sequence[Sample], rng: np.random.Generator) -> list[Density]:
    """The density of nodes along each direction, for a sample of all the points and one of each stratum.

    For one sample, the square root of the density of its points gives the least error in ℓ1. Ranking needs a
    small error relative to each item's size, so the result is the greatest that any of the samples asks for.
    """
    filled = [sample for sample in samples if len(sample.points)]
    own = [
        _square_root_rule(directions, sample, _STRATUM_BINS if stratum else _BINS, rng)
        for stratum, sample in enumerate(filled or [Sample(np.zeros_like(directions[:1]), np.ones(1), 1)])
    ]
    found = []
    for chain in range(len(directions)):
        every = np.unique(np.concatenate([marks[chain] for marks, _ in own]))
        asked = np.diff([np.interp(every, marks[chain], totals[chain]) for marks, totals in own])
        found.append(Density(every, np.append(0, asked.max(axis=0).cumsum())))
    return found


def _square_root_rule(
    directions: Array, sample: Sample, bins: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The marks and totals for one sample: its quantiles, with the gaps before far outliers closed up."""
    points, weights, share = sample
    size = min(-(-2 * len(points) // bins) * bins, _SAMPLE)
    masses = weights.cumsum()
    drawn = masses.searchsorted((np.arange(size + 1) + rng.random(size + 1)) * (masses[-1] / (size + 1)))
    along = np.sort(directions @ points.take(drawn, axis=0, mode="clip").T)
    quantiles = along[:, :: size // bins].copy()
    if len(points) <= _SAMPLE:  # light points may not have been drawn
        along = directions @ points.T
        quantiles[:, 0], quantiles[:, -1] = along.min(axis=1), along.max(axis=1)
    medians, bulk = quantiles[:, bins // 2, None], (quantiles[:, -bins // 8] - quantiles[:, bins // 8]).max()
    spread = bulk or np.ptp(quantiles, axis=1).max() or np.abs(quantiles).max() or 1.0
    spread = max(spread, np.abs(medians).max() * 1e-10, _SHORTEST)
    gaps = np.diff(quantiles, prepend=quantiles[:, :1]).clip(0, _REACH * spread)
    gaps[gaps.sum(axis=1) < spread * 1e-2, 1:] = spread / bins
    marks, totals = gaps.cumsum(axis=1), np.sqrt(gaps).cumsum(axis=1)
    return marks + (medians - marks[:, bins // 2, None]), totals * (share / totals[:, -1:])


def _quantiles(values: Array, weights: Array, levels: Array) -> Array:
    ascending = values.argsort()
    masses = weights[ascending].cumsum()
    return values[ascending[masses.searchsorted(levels * masses[-1])]]
