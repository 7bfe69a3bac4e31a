"""Chains: trees that are paths, each along one direction."""

from dataclasses import dataclass

import numpy as np

from ..measures import Array
from .family import Family, check_setting

_SAMPLE = 50_000
"""Nodes are placed by at most this many points."""

_BINS = 256
"""The points along a chain are summed up by this many quantiles."""

_REACH = 8
"""A gap between quantiles counts for at most this many times the spread of the bulk of the points."""

_SHORTEST = 1e-170
"""On a shorter chain, counting the laps of a far point could overflow."""


@dataclass(frozen=True)
class Chains(Family):
    """`slices` paths along evenly spread directions θ, each with `nodes` nodes beside its root.

    A point's mass is split linearly between the two nodes around θ · x. With F and G the cumulative masses
    of two measures along the chain, TW = Σ_e |∫_e (F − G)|. As nodes are added that rises to ∫ |F − G|, so
    TSW tends to the sliced Wasserstein distance of order 1, the mean over θ of W₁(θ · μ, θ · ν), from below.

    `fan=True` is for diagrams: it keeps the directions at 45° to 70° from the diagonal, on either side. Those
    nearer to it charge twice for a move along it, and those across it cannot see one.

    `bands` is for large diagrams, whose many points hide each other in any one projection. It cuts them into
    that many overlapping bands of persistence, and adds a chain of births and one of deaths for each.

    A row has (`slices` + 2 · `bands`) × `nodes` columns, for each homology dimension if items are diagrams.
    """

    slices: int = 16
    nodes: int = 32
    fan: bool = False
    bands: int = 0

    name = "chains"

    def __post_init__(self) -> None:
        check_setting("slices", self.slices)
        check_setting("nodes", self.nodes, 2)
        check_setting("bands", self.bands, 0)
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
        for band in range(self.bands):
            peaks[band + 1] = max(peaks[band + 1], peaks[band] * 1.1 + _SHORTEST)
        rising = np.column_stack([np.ones(self.bands), -peaks[:-1]]) / np.diff(peaks)[:, None]
        return np.hstack([np.vstack([(0, 1), rising])[:-1], (0, 1) - rising])

    def place(self, directions: Array, points: Array, weights: Array, rng: np.random.Generator) -> Array:
        """The `nodes` + 1 rising positions along each direction. The root is the middle one.

        Their density is the square root of that of the points, which gives the least error in ℓ1.
        """
        if not len(points):
            points, weights = np.zeros((1, points.shape[1])), np.ones(1)
        if len(points) > _SAMPLE:
            chosen = rng.choice(len(points), _SAMPLE, replace=False)
            points, weights = points[chosen], weights[chosen]
        levels = np.linspace(0, 1, _BINS + 1)
        quantiles = np.array([_quantiles(points @ direction, weights, levels) for direction in directions])
        bulk = (quantiles[:, -_BINS // 8] - quantiles[:, _BINS // 8]).max()
        spread = bulk or np.ptp(quantiles, axis=1).max() or np.abs(quantiles).max() or 1.0
        spread = max(spread, np.abs(quantiles[:, _BINS // 2]).max() * 1e-6, _SHORTEST)
        return np.array([_spaced(line, spread, self.nodes) for line in quantiles])


def _quantiles(values: Array, weights: Array, levels: Array) -> Array:
    order = values.argsort()
    masses = weights[order].cumsum()
    return values[order[masses.searchsorted(levels * masses[-1])]]


def _spaced(quantiles: Array, spread: float, nodes: int) -> Array:
    """Nodes among `quantiles`, with the gaps before far outliers closed up."""
    gaps = np.minimum(np.diff(quantiles), _REACH * spread)
    if gaps.sum() < spread * 1e-6:
        gaps[:] = spread / _BINS
    marks = np.append(0, gaps.cumsum())
    shares = np.append(0, np.sqrt(gaps).cumsum())
    positions = np.interp(np.linspace(0, shares[-1], nodes + 1), shares, marks)
    return positions + (quantiles[_BINS // 2] - marks[_BINS // 2])
