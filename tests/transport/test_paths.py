import numpy as np
import ot
import pytest
from cascades import every_bound, nearest, solves, view
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path

from tswindex.base import topk
from tswindex.measures import Measures
from tswindex.transport.metrics.tree import TreeMetric
from tswindex.trees.tree import Tree

NODES, POINTS = 60, 50


def random_metric(rng, reach):
    """Points on any nodes, and the path lengths between them."""
    label, below = rng.permutation(NODES), np.arange(1, NODES)
    parent, length = np.full(NODES, -1), rng.exponential(size=NODES)
    parent[label[below]] = label[rng.integers(np.maximum(below - reach, 0), below)]
    graph = coo_array((length[label[1:]], (label[1:], parent[label[1:]])), shape=(NODES, NODES))
    nodes = rng.permutation(NODES)[:POINTS]
    return TreeMetric(Tree(parent, length), nodes), shortest_path(graph.tocsr(), directed=False)[
        np.ix_(nodes, nodes)
    ]


def measure(points, weights):
    return Measures(np.array(points, np.int32), np.array(weights, float), np.array([0, len(points)]))


def random_measure(rng):
    size = rng.integers(1, 12)
    return measure(rng.choice(POINTS, size, replace=False), rng.dirichlet(np.ones(size)))


def exact(lengths, a, b, order):
    return ot.emd2(a.weights, b.weights, lengths[np.ix_(a.points, b.points)] ** order) ** (1 / order)


@pytest.mark.parametrize("reach", [1, 5, NODES])
@pytest.mark.parametrize("order", [1, 1.5, 2, 4])
def test_distances_and_plans_match_pot(order, reach, rng):
    metric, lengths = random_metric(rng, reach)
    for _ in range(20):
        a, b = random_measure(rng), random_measure(rng)
        expected, plan = exact(lengths, a, b, order), metric.plan(a, b, order)
        assert metric.distance(a, b, order) == pytest.approx(expected)
        assert metric.distance(a, a, order) == 0
        assert np.allclose(plan.lengths, lengths[a.points[plan.sources], b.points[plan.targets]])
        assert plan.masses @ plan.lengths**order == pytest.approx(expected**order)
        assert np.allclose(np.bincount(plan.sources, plan.masses), a.weights)
        assert np.allclose(np.bincount(plan.targets, plan.masses), b.weights)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_search_equals_a_scan(order, rng):
    metric, lengths = random_metric(rng, 10)
    items = [random_measure(rng) for _ in range(200)]
    stored, allowed = Measures.join(items), rng.random(200) < 0.9
    segments, candidates = [view(stored, 7)._replace(allowed=allowed)], 7 + np.flatnonzero(allowed)[:3]
    for query in [*items[:5], *(random_measure(rng) for _ in range(5))]:
        hits, stages = nearest(metric, query, segments, order, candidates=candidates)
        true = np.array([exact(lengths, query, item, order) for item in items])
        assert np.allclose([distance for distance, _ in hits], np.sort(true[allowed])[:5])
        assert all(distance == pytest.approx(true[at - 7]) and allowed[at - 7] for distance, at in hits)
        assert allowed.sum() > 2 * solves(stages)
        assert (every_bound(metric, query, stored, order, np.median(true)) <= true * topk.SLACK).all()


@pytest.mark.parametrize("order", [1, 2, 32])
def test_short_paths_far_from_the_root_keep_their_digits(order):
    metric = TreeMetric(Tree([-1, 0, 1, 1], [0, 1e9, 1e-9, 2e-9]), np.array([2, 3]))
    assert metric.distance(measure([0], [1]), measure([1], [1]), order) == pytest.approx(
        3e-9, rel=1e-12, abs=0
    )
