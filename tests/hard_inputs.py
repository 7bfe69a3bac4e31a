"""Inputs that strain a lower bound. Each is a list of (points, weights), of which the first is the query."""

from functools import partial

import numpy as np

MASS = 2**30
"""Weights are whole numbers with this sum, so that the oracle's plans are exact."""


def whole(shares):
    weights = (shares / shares.sum() * MASS).astype(np.int64) + 1
    weights[weights.argmax()] -= weights.sum() - MASS
    return weights


def plain(rng, axes, count=10, sizes=(4, 40), decades=0.5):
    """Items on one set of points, so that they share some, and each leaning its own way."""
    points, items = rng.normal(size=(4 * sizes[1], axes)), []
    for size in sizes[1] * 2 // 3, *rng.integers(*sizes, count):
        leaning = points @ rng.normal(size=axes) / axes**0.5 + rng.normal(size=len(points))
        items.append((points[leaning.argsort()[:size]], whole(10 ** (decades * rng.random(size)))))
    return items


def moved(make, scale=1.0, offset=0.0):
    return lambda rng, axes: [(points * scale + offset, weights) for points, weights in make(rng, axes)]


def single_points(rng, axes):
    """Most bounds are exact here, so only their margins keep them from rounding up."""
    return [(point[None], whole(np.ones(1))) for point in rng.normal(size=(25, axes))]


def shifted(rng, axes):
    """Copies of the query moved along an axis, by a little or by far."""
    points, weights = plain(rng, axes)[0]
    return [(points + np.eye(axes)[-1] * shift, weights) for shift in (0, *np.logspace(-6, 3, 13))]


def far_query(rng, axes):
    """The distances differ only from their fourth digit on."""
    (points, weights), *items = plain(rng, axes, count=5, sizes=(2, 12))
    return [(30 * points + 1e4 * rng.random(axes), weights), *items]


def near_points(rng, axes):
    points, weights = plain(rng, axes)[0]
    return [
        (points + size * rng.normal(size=points.shape), weights) for size in (0, 0, *np.logspace(-12, -2, 11))
    ]


def near_weights(rng, axes):
    """The query's two points, with a little mass moved from one to the other."""
    points, weights = rng.normal(size=(2, axes)), whole(1 + rng.random(2))
    return [(points, weights + np.array([mass, -mass])) for mass in (0, 0, *3 ** np.arange(17))]


def outliers(rng, axes):
    """Near-duplicates that all have one point far from the rest."""
    far = 1e5 * rng.normal(size=(1, axes))
    return [(np.vstack([far, points[1:]]), weights) for points, weights in near_points(rng, axes)]


def on_a_grid(rng, axes):
    """Points that int8 codes and float32 hold exactly, and many ties."""
    return [(np.round(points), weights) for points, weights in plain(rng, axes, sizes=(1, 6), decades=0)]


INPUTS = {
    "plain": plain,
    "uneven weights": partial(plain, decades=9),
    "many points": partial(plain, count=2, sizes=(250, 300)),
    "tiny": moved(plain, 1e-90),
    "huge": moved(plain, 1e90),
    "below float32": moved(single_points, 1e-43),
    "far from zero": moved(shifted, offset=1e9),
    "single points": single_points,
    "single points far from zero": moved(single_points, offset=1e9),
    "shifted": shifted,
    "far query": far_query,
    "near points": near_points,
    "near weights": near_weights,
    "outliers": outliers,
    "on a grid": on_a_grid,
}
