"""Exact distances between point clouds, their lower bounds, and exact search."""

import itertools
import signal
import threading

import numpy as np
import ot
import pytest
from cascades import every_bound
from scipy.spatial.distance import cdist

import tswindex as tw
from tswindex.base import topk
from tswindex.base.threads import LONG, interruptibly
from tswindex.measures import Measures
from tswindex.transport.metrics.euclidean import EuclideanMetric

METRIC = EuclideanMetric()
ORDERS = (1.0, 1.5, 2.0, 3.0)
DIMENSIONS = (1, 2, 3, 7, 40)


def cloud(points, weights=None):
    weights = np.ones(len(points)) if weights is None else weights
    return Measures(np.array(points, float), weights / weights.sum(), np.array([0, len(points)]))


def random_cloud(rng, most, dimension):
    size = rng.integers(1, most + 1)
    points = rng.normal(size=(size, dimension)) * rng.random(dimension) + rng.normal(size=dimension) / 2
    return cloud(points, rng.random(size) ** rng.choice([0, 1, 20]))


def with_pot(a, b, order):
    return ot.emd2(a.weights, b.weights, cdist(a.points, b.points) ** order) ** (1 / order)


@pytest.mark.parametrize("order", ORDERS)
def test_distances_and_plans_match_pot(rng, order):
    for dimension, most in itertools.product((*DIMENSIONS, 384), (1, 9, 60)):
        a, b = random_cloud(rng, most, dimension), random_cloud(rng, most, dimension)
        expected, plan = with_pot(a, b, order), METRIC.plan(a, b, order)
        assert METRIC.distance(a, b, order) == pytest.approx(expected, rel=1e-9)
        assert plan.masses @ plan.lengths**order == pytest.approx(expected**order, rel=1e-9)
        assert METRIC.distance(a, a, order) == 0


@pytest.mark.parametrize("order", [*ORDERS, 32.0])
@pytest.mark.parametrize("dimension", [1, 2, 3, 7, 24])
def test_no_bound_exceeds_the_distance(rng, order, dimension):
    for scale, shift, most in itertools.product((1e-60, 1e-8, 1, 1e8, 1e60), (0, 1e3, 1e9), (1, 6, 40)):
        x, other = random_cloud(rng, most, dimension), random_cloud(rng, most, dimension)
        step = np.eye(dimension)[0] * rng.choice([1e-12, 1e-6, 1])  # every bound is tight
        far = cloud(np.vstack([x.points, [1e9 * step]]), np.r_[x.weights, 1e-12])
        a, *items = (
            cloud((item.points + shift) * scale, item.weights)
            for item in (x, x, cloud(x.points + step, x.weights), far, other)
        )
        stored, distances = Measures.join(items), np.array([METRIC.distance(a, b, order) for b in items])
        for threshold in np.inf, *np.outer(distances[distances > 0], (0.01, 1, 100)).flat:
            assert (every_bound(METRIC, a, stored, order, threshold) <= distances * topk.SLACK).all()


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("dimension", DIMENSIONS)
def test_search_equals_brute_force(rng, order, dimension):
    items = [random_cloud(rng, 25, dimension) for _ in range(150)]
    items += items[:20] + items[:1] * 8
    space, items = tw.PointClouds(), [tw.Measure(item.points, item.weights) for item in items]
    index, unsummarised = tw.Index(space), tw.Index(space)
    index.insert(items[2:])
    unsummarised.insert(items[2:])
    for query, k in zip(items[:4], (5, 1, 5, 500), strict=True):
        distances = [topk.rounded(space.wasserstein(query, item, order=order)) for item in items[2:]]
        hits = index.query(query, k, distance="wasserstein", order=order)
        assert hits.ids == np.argsort(distances, kind="stable")[:k].tolist()
        assert hits.distances == pytest.approx(np.sort(distances)[:k], rel=1e-10)
        assert sum(hits.stages.values()) == len(index)
        chosen = unsummarised.query(query, k, distance="wasserstein", order=order, candidates=500)
        assert chosen.ids == hits.ids
        assert k == 500 or hits.stages["solved"] + hits.stages["stopped early"] < 40


@pytest.mark.parametrize("order", [1.0, 2.0, 32.0])
def test_no_bound_exceeds_the_distance_of_a_far_query_in_many_dimensions(rng, order):
    """Items of one point make the tangent bound tight."""
    for scale, offset, far in itertools.product((1e-60, 1, 1e60), (0, 1e9), (20, 1e4, 1e8)):
        items = [random_cloud(rng, most, 30) for most in (1, 1, 6, 20)]
        stored = [cloud((item.points + offset) * scale, item.weights) for item in items]
        for points in (items[3].points * far, items[3].points + far, items[0].points + far):
            a = cloud((points + offset) * scale)
            distances = np.array([METRIC.distance(a, b, order) for b in stored])
            for threshold in distances.max() * np.array([0.5, 1, 100]):
                bounds = every_bound(METRIC, a, Measures.join(stored), order, threshold)
                assert (bounds <= distances * topk.SLACK).all()


@pytest.mark.parametrize("order", [1.0, 2.0])
@pytest.mark.parametrize("dimension", [2, 40])
def test_a_far_query_leaves_few_to_solve(rng, order, dimension):
    items = rng.normal(size=(400, 20, dimension))
    index = tw.Index(tw.PointClouds())
    index.insert(list(items[1:] - items[1:].mean(axis=1, keepdims=True) * (dimension == 2)))
    for query in (items[0] * 100, items[0] * 10 + 100):
        hits = index.query(query, 5, distance="wasserstein", order=order)
        assert hits.ids == index.query(query, 399, distance="wasserstein", order=order).ids[:5]
        assert hits.stages["solved"] + hits.stages["stopped early"] < 130


def test_too_high_an_order_is_refused():
    small = cloud([[0, 0]])
    for attempt in METRIC.distance, METRIC.plan:
        with pytest.raises(ValueError, match="order is 33; the limit is 32"):
            attempt(small, small, 33)


def test_a_long_solve_gives_its_outcome_and_hears_ctrl_c():
    assert interruptibly(LONG + 1, divmod, 7, 2) == (3, 1)
    with pytest.raises(ZeroDivisionError):
        interruptibly(LONG + 1, divmod, 7, 0)
    released = threading.Event()

    def solve():
        released.wait(0.2)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        released.wait(30)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        interruptibly(LONG + 1, solve)
    released.set()
    signal.signal(signal.SIGINT, before)
