import numpy as np
import ot
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path

from tswindex.base import topk
from tswindex.measures import Measures
from tswindex.transport.cascade import settle_rest, settle_seeds
from tswindex.transport.metric import Pool
from tswindex.transport.metrics.tree import TreeMetric
from tswindex.trees.tree import Tree

NODES, POINTS = 60, 50


def random_ground(rng, reach):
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
    ground, lengths = random_ground(rng, reach)
    for _ in range(20):
        a, b = random_measure(rng), random_measure(rng)
        expected, plan = exact(lengths, a, b, order), ground.plan(a, b, order)
        assert ground.distance(a, b, order) == pytest.approx(expected)
        assert ground.distance(a, a, order) == 0
        assert np.allclose(plan.lengths, lengths[a.points[plan.sources], b.points[plan.targets]])
        assert plan.masses @ plan.lengths**order == pytest.approx(expected**order)
        assert np.allclose(np.bincount(plan.sources, plan.masses), a.weights)
        assert np.allclose(np.bincount(plan.targets, plan.masses), b.weights)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_search_equals_a_scan(order, rng):
    ground, lengths = random_ground(rng, 10)
    items = [random_measure(rng) for _ in range(200)]
    stored, allowed = Measures.join(items), rng.random(200) < 0.9
    pools, seeds = [Pool(stored, ground.summarise(stored), allowed, 7)], 7 + np.flatnonzero(allowed)[:3]
    for query in [*items[:5], *(random_measure(rng) for _ in range(5))]:
        probe, counts = ground.probe(query, order), np.zeros(len(ground.stages), np.int64)
        distances, positions = topk.empty(1, 5, np.inf)
        for settle in (settle_seeds, settle_rest):
            settle(probe, pools, seeds, (distances[0], positions[0]), counts)
        topk.finish(distances, positions)
        expected = np.where(allowed, [exact(lengths, query, item, order) for item in items], np.inf)
        assert np.allclose(distances[0], np.sort(expected)[:5])
        assert np.allclose(distances[0], expected[positions[0] - 7])
        assert counts.sum() == allowed.sum() > 2 * counts[2:].sum()
        found, bounds = probe.scan(pools[0], np.inf)
        assert (bounds <= expected[found]).all()
        probe.screen(pools[0], found, bounds, float(np.median(expected)))
        assert (bounds <= expected[found]).all()


@pytest.mark.parametrize("order", [1, 2, 32])
def test_short_paths_far_from_the_root_keep_their_digits(order):
    ground = TreeMetric(Tree([-1, 0, 1, 1], [0, 1e9, 1e-9, 2e-9]), np.array([2, 3]))
    assert ground.distance(measure([0], [1]), measure([1], [1]), order) == pytest.approx(
        3e-9, rel=1e-12, abs=0
    )
