"""Large clouds, which are solved without a matrix of costs."""

import tracemalloc

import numpy as np
import ot
import pytest
from cascades import bounds_of, view
from scipy.spatial.distance import cdist

import tswindex as tw
from tswindex.measures import Measures
from tswindex.transport.bounds import coarse_dual
from tswindex.transport.bounds.coarse_dual import COARSE_DUAL
from tswindex.transport.metric import Query
from tswindex.transport.metrics.euclidean import EuclideanMetric
from tswindex.transport.solvers import pair
from tswindex.transport.solvers.multiscale import clouds, pricing, solver

CLOUDS = tw.PointClouds()


def cloud(points, weights=None):
    weights = np.ones(len(points)) if weights is None else weights
    return Measures(np.array(points, float), weights / weights.sum(), np.array([0, len(points)]))


def jittered(rng, size):
    points = rng.random((300, 2))
    return cloud(points), cloud(rng.permutation(points + size * rng.normal(size=points.shape)))


def on_a_grid(rng, weights):
    grid = np.indices((18, 18)).reshape(2, -1).T
    return tuple(cloud(grid, weights(grid, rng)) for _ in range(2))


PAIRS = {
    "equal weights": lambda rng: (cloud(rng.normal(size=(300, 3))), cloud(rng.random((300, 3)))),
    "uneven": lambda rng: tuple(cloud(rng.normal(size=(n, 2)), rng.random(n) ** 9) for n in (257, 411)),
    "one side small": lambda rng: (cloud(rng.random((9, 2))), cloud(rng.random((3000, 2)))),
    "the other side small": lambda rng: (cloud(rng.random((3000, 2))), cloud(rng.random((9, 2)))),
    "many dimensions": lambda rng: tuple(cloud(rng.normal(size=(200, 40))) for _ in range(2)),
    "far from zero": lambda rng: tuple(cloud(1e9 + rng.random((200, 2))) for _ in range(2)),
    "tiny": lambda rng: tuple(cloud(1e-120 * rng.random((200, 2))) for _ in range(2)),
    "clusters": lambda rng: tuple(
        cloud(rng.random((300, 2)) + 1e4 * (np.arange(300) % 3)[:, None]) for _ in range(2)
    ),
    "identical": lambda rng: jittered(rng, 0),
    "near-duplicates": lambda rng: jittered(rng, 1e-7),
    "ties": lambda rng: on_a_grid(rng, lambda grid, rng: rng.integers(1, 3, len(grid))),
    "tails": lambda rng: on_a_grid(
        rng, lambda grid, rng: np.exp(-((grid - rng.uniform(4, 14, 2)) ** 2).sum(1))
    ),
}


def multiscale(a, b, order, threshold):
    return solver.multiscale_transport(a.points, a.weights, b.points, b.weights, order, threshold)


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize("order", [1.0, 2.0, 3.5, 16.0])
def test_the_optimum_is_that_of_the_matrix(name, order, rng, monkeypatch):
    a, b = PAIRS[name](rng)
    expected, found = (
        pair.euclidean_transport(a, b, order, np.inf)[0],
        multiscale(a, b, order, np.inf),
    )
    assert found or order > 2, "only high orders may be left to the matrix"
    if found:
        distance, (rows, columns, masses) = found
        assert distance == pytest.approx(expected, rel=1e-10, abs=0)
        assert np.bincount(rows, masses, len(a.weights)) == pytest.approx(a.weights, abs=1e-14)
        assert np.bincount(columns, masses, len(b.weights)) == pytest.approx(b.weights, abs=1e-14)
        assert multiscale(a, b, order, expected * (1 + 1e-10))[0] == distance
    monkeypatch.setattr(coarse_dual, "MAX_BOUNDED", 0)
    assert bounds_of(COARSE_DUAL, Query(EuclideanMetric(), a, order), view(b), np.inf) <= expected


@pytest.mark.parametrize("order", [1, 2])
def test_large_pairs_and_plans_match_pot(order, rng):
    x, y = rng.normal(size=(1100, 3)), rng.random((900, 3))
    expected = ot.emd2([], [], cdist(x, y) ** order, numItermax=10**7)
    assert CLOUDS.wasserstein(x, y, order=order) ** order == pytest.approx(expected, rel=1e-10)
    assert sum(move.cost for move in CLOUDS.explain(x, y, order=order)) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("order", [1, 2])
def test_images_match_pot(order, rng):
    grid, (a, b) = np.indices((40, 40)).reshape(2, -1).T, rng.dirichlet(np.ones(1600), 2)
    expected = ot.emd2(a, b, cdist(grid, grid) ** order, numItermax=10**7) ** (1 / order)
    assert tw.Histograms(grid).wasserstein(a, b, order=order) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("order", [1.0, 2.0, 3.0])
def test_pricing_and_the_coarse_dual_are_their_formulas(order, rng):
    x, y = (clouds.kd_sorted(rng.random((n, 2)) + n / 999, np.full(n, 1 / n))[0] for n in (128, 160))
    cost, g = cdist(x.points, y.points) ** order, rng.random(160) / 9
    assert pricing.c_transform(x.points, y, g, order) == pytest.approx((cost - g).min(axis=1))
    few, fewer = clouds.coarsened(x, 16), clouds.coarsened(y, 16)
    coarse = solver._rough(solver.Pair(few, fewer, order)).potentials
    optimum = ot.emd2(few.weights, fewer.weights, cdist(few.points, fewer.points) ** order)
    assert np.append(fewer.weights, few.weights) @ coarse == pytest.approx(optimum)
    g = (cdist(few.points, y.points) ** order - coarse[10:, None]).min(axis=0)
    expected = (cost - g).min(axis=1).mean() + g.mean()
    assert solver.coarse_value(solver.Pair(x, y, order), 16) == pytest.approx(expected, abs=1e-9)


def test_a_solve_stops_once_it_is_past_the_threshold(rng):
    a, b = PAIRS["equal weights"](rng)
    distance = multiscale(a, b, 1.0, np.inf)[0]
    assert multiscale(a, b, 1.0, 0.8 * distance)[0] == np.inf


def test_a_shifted_cloud_takes_little_memory(rng):
    points = rng.random((12_000, 2))
    CLOUDS.wasserstein(points[:600], points[600:1200], order=2)
    tracemalloc.start()
    distance = CLOUDS.wasserstein(points, rng.permutation(points) + np.array([0.3, 0.4]), order=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert distance == pytest.approx(0.5, rel=1e-10)
    assert peak < 50e6


@pytest.mark.parametrize("space", ["clouds", "histograms"])
def test_search_among_large_items_equals_a_scan(space, rng):
    grid = np.indices((26, 26)).reshape(2, -1).T
    items = [np.exp(-((grid - rng.uniform(5, 20, 2)) ** 2).sum(1) / rng.uniform(30, 90)) for _ in range(31)]
    items[3] = items[0] * (grid.sum(1) % 9 == 0)
    if space == "clouds":
        items = [tw.Measure(grid, item) for item in items]
    index = tw.Index(CLOUDS if space == "clouds" else tw.Histograms(grid))
    index.insert(items[1:])
    expected = index.pairwise(items[:1], items[1:], distance="wasserstein", order=2)[0]
    hits = index.query(items[0], 3, distance="wasserstein", order=2)
    assert hits.ids == expected.argsort()[:3].tolist()
    assert hits.stages["coarse dual"] > 0


def test_past_the_limits_a_pair_is_refused(rng):
    large = rng.random((100_001, 3))
    with pytest.raises(
        ValueError, match=r"100,001 and 100,001 points.*in 3 dimensions the limit is 10,000,000,000"
    ):
        CLOUDS.wasserstein(large, large)
    points, weights = rng.random((10_001, 2)), np.append(1e-40, np.ones(10_000))
    with pytest.raises(ValueError, match="span so many magnitudes"):
        CLOUDS.wasserstein(tw.Measure(points, weights), tw.Measure(points, np.append(2e-40, weights[1:])))


def test_a_solve_that_does_not_finish_raises(rng, monkeypatch):
    monkeypatch.setattr(solver, "MAX_ROUNDS", 0)
    with pytest.raises(RuntimeError, match="limit of rounds"):
        multiscale(*PAIRS["uneven"](rng), 1.0, np.inf)
