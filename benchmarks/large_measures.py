"""Exact distances on a line against scipy, between large clouds against POT, and search among large clouds.

One thread, through `space.wasserstein` and `Index.query`. Shapes are points on randomly bent ellipsoids.
"""

import multiprocessing
import resource
from functools import partial

import numpy as np
from scipy.stats import wasserstein_distance

import tswindex as tw

from . import harness
from .pairs import compare
from .transport_peers import pot


def uniform(points):
    return tw.Measure(points, np.full(len(points), 1 / len(points)))


def shape(rng, size):
    directions = rng.normal(size=(size, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    bumps = np.sin(directions @ rng.normal(0, 1.5, (3, 6)) + rng.uniform(0, 6, 6)).mean(axis=1, keepdims=True)
    return uniform(directions * rng.uniform(0.5, 1.5, 3) * (1 + bumps / 2))


def mixture(rng, size, axes=2, centres=None):
    centres = rng.normal(0, 2, (5, axes)) if centres is None else centres
    chosen = rng.choice(len(centres), size, p=rng.dirichlet(np.full(len(centres), 3)))
    return uniform(centres[chosen] + rng.normal(size=(size, axes)))


def cell_samples(rng, count, size=2000):
    """Samples of the same eight populations in 30 dimensions, in different shares and a little shifted."""
    centres = rng.normal(0, 1.5, (8, 30))
    return [mixture(rng, size, 30, centres + rng.normal(0, 0.2, centres.shape)) for _ in range(count)]


def image(rng, side=128):
    """Twenty spots on a faint background."""
    pixels = np.indices((side, side)).reshape(2, -1).T
    squares = ((pixels - rng.uniform(0, side, (20, 1, 2))) ** 2).sum(axis=2)
    return 0.01 + np.exp(-squares / rng.uniform(20, 300, (20, 1))).sum(axis=0)


def lines(rng):
    columns = {}
    for size in 100, 10_000, 1_000_000:
        bins, count = np.arange(float(size)), max(1, 20_000 // size)
        ours, peer = tw.Histograms(bins).wasserstein, partial(wasserstein_distance, bins, bins)
        pairs = list(rng.random((count, 2, size)))
        ours(*pairs[0])
        compare(columns, f"{size:,} bins", ours, {"scipy": peer}, pairs, "2x")
    harness.print_table("One pair on a line", columns)


def clouds(rng):
    columns = {}
    tw.PointClouds().wasserstein(shape(rng, 1000), shape(rng, 1000))
    for size in 2_000, 10_000:
        for name, make in ("Mixtures in 2-d", mixture), ("Shapes in 3-d", shape):
            pair = make(rng, size), make(rng, size)
            for order in 1, 2:
                ours = partial(tw.PointClouds().wasserstein, order=order)
                compare(
                    columns,
                    f"{name}, {size:,} points, order {order}",
                    ours,
                    {"POT": pot(order)},
                    [pair],
                    "10x",
                )
    harness.print_table("One pair of large clouds", columns)


def _largest(name, order):
    rng = np.random.default_rng(1)
    space, make = tw.PointClouds(), partial(shape, size=50_000)
    if name.startswith("Images"):
        space, make = tw.Histograms(np.indices((128, 128)).reshape(2, -1).T), image
    tw.PointClouds().wasserstein(shape(rng, 1000), shape(rng, 1000))
    seconds = harness.seconds(space.wasserstein, make(rng), make(rng), order=order)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def largest():
    columns = {"Time": {}, "Peak memory of the process": {}}
    for name in "Images of 128 × 128", "Shapes of 50,000 points":
        for order in 1, 2:
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                seconds, megabytes = pool.apply(_largest, (name, order))
            columns["Time"][f"{name}, order {order}"] = harness.duration(seconds)
            columns["Peak memory of the process"][f"{name}, order {order}"] = f"{megabytes:,.0f} MB"
    harness.print_table("Beyond a matrix of costs", columns)


def search(rng):
    columns = {}
    sets = {
        "200 shapes of 1,024 points": [shape(rng, 1024) for _ in range(205)],
        "40 samples of 2,000 points in 30-d": cell_samples(rng, 42),
    }
    for name, items in sets.items():
        index, count = tw.Index(tw.PointClouds()), len(items) % 10
        index.insert(items[count:])
        for order in 1, 2:
            query = partial(index.query, distance="wasserstein", order=order)
            columns.setdefault(f"Order {order}", {})[name] = harness.duration(
                harness.mean_seconds(query, items[:count])
            )
    harness.print_table("One exact query, k = 10", columns)


def main():
    largest()
    for part in lines, clouds, search:
        try:
            part(np.random.default_rng(1))
        except harness.Unavailable as missing:
            print(f"skipped: {missing}")


if __name__ == "__main__":
    main()
