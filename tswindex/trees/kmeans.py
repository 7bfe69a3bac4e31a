"""Clustering one sample of points: by k-means, or by farthest-point clustering."""

from typing import NamedTuple

import numpy as np

from ..base.jit import jit
from ..measures import Array
from .geometry import squared_distance

_SHRINKAGE = 4
"""k-means takes no more seeds once squared distances are this many times smaller than with one. So a level
spans one scale, and a tight cluster is not cut up among others that are far from it."""


class BallSample(NamedTuple):
    """Weighted points in the unit ball. Only the first `size` entries of each array count."""

    size: int
    points: Array
    """In float32, as are centres."""
    masses: Array
    labels: Array
    """The cluster of each point."""


@jit
def choose_seeds(sample: BallSample, k: int, farthest: bool, draws: Array, first: int, seeds: Array) -> int:
    """Write up to `k` distinct `seeds`, label each point with the nearest, and give their number.

    The first seed is drawn by mass. With D the distance to the nearest seed so far, each further one has the
    greatest D if `farthest` (Gonzalez, 1985), and else is drawn by mass · D², which is k-means++ (Arthur and
    Vassilvitskii, 2007). Seed j uses the uniform number `draws[first + j]`, counting round.
    """
    size, points, masses, labels = sample
    squared, enough = np.empty(size), 0.0
    for i in range(size):
        squared[i] = 4.0  # the most that two points of the ball can have
    for j in range(k):
        total, chosen = 0.0, 0
        for i in range(size):
            total += masses[i] * squared[i]
            chosen = i if squared[i] > squared[chosen] else chosen
        if total <= enough:
            return j
        if j == 1 and not farthest:
            enough = total / _SHRINKAGE
        if j == 0 or not farthest:
            total *= draws[(first + j) % len(draws)]
            for i in range(size):
                total -= masses[i] * squared[i]
                if total <= 0:
                    chosen = i
                    break
        for axis in range(points.shape[1]):
            seeds[j, axis] = points[chosen, axis]
        for i in range(size):
            to_seed = squared_distance(points, i, seeds, j)
            if j == 0 or to_seed < squared[i]:
                squared[i], labels[i] = to_seed, j
    return k


@jit
def write_centroids(sample: BallSample, k: int, centres: Array) -> None:
    """Set each of `k` `centres` to Σ mass · point / Σ mass over the points with its label."""
    size, points, masses, labels = sample
    totals = np.empty(k)
    for j in range(k):
        totals[j] = 0
        for axis in range(points.shape[1]):
            centres[j, axis] = 0
    for i in range(size):
        totals[labels[i]] += masses[i]
    for i in range(size):
        label, share = np.uint64(labels[i]), np.float32(masses[i] / totals[labels[i]])
        for axis in range(points.shape[1]):
            centres[label, axis] += share * points[i, axis]


@jit(inline=True)
def relabel(sample: BallSample, k: int, centres: Array) -> bool:
    """Label each point with the nearest of `k` `centres`, and say whether any label has changed."""
    size, points, _, labels = sample
    changed = False
    for i in range(size):
        label = nearest_centre(points, i, centres, k)
        labels[i], changed = label, changed | (label != labels[i])
    return changed


@jit(reassociate=True)
def nearest_centre(points: Array, i: int, centres: Array, k: int) -> int:
    """The first of `k` centres that is nearest to point i. Four sums at a time keep the processor busy."""
    best, found, last = np.float32(np.inf), 0, k - 1
    for j in range(0, k, 4):
        a = b = c = d = np.float32(0)
        ja, jb = np.uint64(j), np.uint64(min(j + 1, last))
        jc, jd = np.uint64(min(j + 2, last)), np.uint64(min(j + 3, last))
        for axis in range(points.shape[1]):
            x = points[np.uint64(i), axis]
            a += (x - centres[ja, axis]) ** 2
            b += (x - centres[jb, axis]) ** 2
            c += (x - centres[jc, axis]) ** 2
            d += (x - centres[jd, axis]) ** 2
        for lane, squared in enumerate((a, b, c, d)):
            if squared < best:
                best, found = squared, j + lane
    return found
