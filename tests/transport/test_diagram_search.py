"""Exact distances between diagrams, their lower bounds, and exact search."""

import csv
import itertools
from decimal import Decimal

import numpy as np
import pytest
from cascades import every_bound, nearest, solves, view
from oracles import bottleneck
from scipy.optimize import linear_sum_assignment

import tswindex as tw
from tswindex.base import topk
from tswindex.measures import Measures
from tswindex.transport.metric import Query
from tswindex.transport.metrics.diagrams import DiagramMetric
from tswindex.transport.solvers.diagrams.costs import Diagram
from tswindex.transport.solvers.diagrams.dense import dense_moves

INF = np.inf
NORMS = (1.0, 2.0, INF)
ORDERS = (1.0, 1.5, 2.0, 3.0)


def diagram(*dimensions):
    """A batch of one item, from the (birth, death) pairs of each homology dimension."""
    kinds = {(0, 0): 0, (0, 1): 1, (0, -1): 2, (-1, 0): 3, (1, 0): 4, (-1, 1): 5, (1, -1): 6}
    rows = [
        (8 * dimension + kinds[np.sign(b) * np.isinf(b), np.sign(d) * np.isinf(d)], b, d)
        for dimension, pairs in enumerate(dimensions)
        for b, d in pairs
        if b != d
    ]
    rows, counts = np.unique(np.array(rows, float).reshape(-1, 3), axis=0, return_counts=True)
    return Measures(np.ascontiguousarray(rows[:, [1, 2, 0]]), counts.astype(float), np.array([0, len(rows)]))


def random_pairs(rng, most, style):
    count = rng.integers(most + 1)
    if style == "grid":  # repeats, ties, and points on and below the diagonal
        return rng.integers(-2, 4, (count, 2)).astype(float)
    births = np.zeros(count) if style == "line" else rng.random(count)
    return np.column_stack([births, births + rng.exponential(0.05 if style == "noise" else 0.5, count)])


STYLES = ("grid", "line", "noise", "spread")


def lengths(x, z, norm):
    """The square matrix in which each point may also go to a copy of the diagonal."""
    matrix = np.zeros((len(x) + len(z),) * 2)
    matrix[: len(x), : len(z)] = np.linalg.norm(x[:, None] - z[None], norm, axis=2)
    matrix[: len(x), len(z) :] = abs(x[:, 1:] - x[:, :1]) * 2 ** (1 / norm - 1)
    matrix[len(x) :, : len(z)] = abs(z[:, 1] - z[:, 0]) * 2 ** (1 / norm - 1)
    return matrix


def assignment(x, z, norm, order):
    if order == INF:
        return bottleneck(lengths(x, z, norm)) if len(x) + len(z) else 0.0
    costs = lengths(x, z, norm) ** order
    return costs[linear_sum_assignment(costs)].sum() ** (1 / order)


def search(metric, query, batch, order, k, candidates, radius=INF):
    return nearest(metric, query, [view(batch)], order, k, candidates, radius)


@pytest.mark.parametrize(
    ("a", "b", "norm", "order", "expected"),
    [
        ([(0, INF), (1, 2)], [(3, INF), (1, 2)], INF, 1, 3),
        ([(0, INF), (1, 2)], [(0, 4), (1, 2)], INF, 1, INF),
        ([(0, INF), (0, INF), (5, INF)], [(1, INF), (3, INF), (3, INF)], 2, 2, 14**0.5),
        ([(-INF, 1), (INF, 2), (INF, -INF)], [(-INF, 3), (INF, 1), (INF, -INF)], 2, 1, 3),
        ([(0, INF)], [(0, -INF)], 2, 1, INF),
        ([(3, 1)], [(3, 1)], INF, 1, 0),
        ([(3, 1)], [], INF, 1, 1),
        ([], [(1, 5)], INF, 1, 2),
        ([], [], INF, 1, 0),
        ([(0, 4), (5, 7)], [(1, 5)], INF, 1, 2),
        ([(0, 4), (5, 7)], [(1, 5)], 2, 1, 8**0.5),
        ([(0, 4), (5, 7)], [(1, 5)], INF, 2, 2**0.5),
        ([(0, 4), (5, 7)], [(1, 5)], 2, 2, 2),
        ([(0, 4), (5, 7)], [(1, 5)], INF, INF, 1),
        ([(0, 9), (0, 9)], [(0, 8)], INF, INF, 4.5),
        ([(0, INF), (5, INF), (1, 2)], [(3, INF), (4, INF)], 2, INF, 3),
        ([(0, INF), (1, 2)], [(0, 4), (1, 2)], INF, INF, INF),
        ([], [], 1, INF, 0),
        ([(0, 10)], [(1, 11)], 2, 1, 2**0.5),
        ([(0, 0.1)], [(10, 10.1)], 2, 1, 0.02**0.5),
    ],
)
def test_distances_worked_by_hand(a, b, norm, order, expected):
    assert DiagramMetric(norm).distance(diagram(a), diagram(b), order) == pytest.approx(expected, rel=1e-12)


def test_dimensions_are_kept_apart():
    a, b = diagram([(0, 6)], [(1, 3)]), diagram([], [(0, 6)], [(0, 8)])
    assert DiagramMetric(INF).distance(a, b, 2) == pytest.approx((9 + 9 + 16) ** 0.5)
    assert DiagramMetric(INF).distance(a, b, INF) == 4


def test_heras_distances(data):
    with open(data / "hera" / "expected.tsv") as lines:
        for row in csv.DictReader(lines, delimiter="\t"):
            a, b = (diagram(np.loadtxt(data / "hera" / row[name], ndmin=2)) for name in ("file_a", "file_b"))
            distance = DiagramMetric(float(row["internal_p"])).distance(a, b, float(row["order"]))
            assert distance == pytest.approx(float(row["distance"]), rel=1e-8), row


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("order", ORDERS)
def test_distances_and_plans_equal_an_assignment(rng, norm, order):
    metric = DiagramMetric(norm)
    for style, most in itertools.product(STYLES, (2, 9, 9, 20, 20, 70, 70, 400)):
        x, z = random_pairs(rng, most, style), random_pairs(rng, most, style)
        a, b, expected = diagram(x), diagram(z), assignment(x, z, norm, order)
        assert metric.distance(a, b, order) == pytest.approx(expected, rel=1e-12)
        plan = metric.plan(a, b, order)
        assert plan.masses @ plan.lengths**order == pytest.approx(expected**order, rel=1e-11)
        for ends, item in ((plan.sources, a), (plan.targets, b)):
            assert np.array_equal(np.bincount(ends + 1, plan.masses, len(item.weights) + 1)[1:], item.weights)
        matrix = lengths(a.points[:, :2], b.points[:, :2], norm)
        assert plan.lengths == pytest.approx(matrix[plan.sources, plan.targets])


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("spread", [0, 0.1])
def test_dense_layers_equal_an_assignment(rng, norm, order, spread):
    metric = DiagramMetric(norm)
    x, z = (
        np.column_stack([spread * rng.random(n), rng.gamma(2, size=n) - 0.2]).repeat(rng.integers(1, 3, n), 0)
        for n in (190, 210)
    )
    expected = assignment(x, z, norm, order)
    for scale, far in (1, 0), (1e-200, 0), (1e90, 0), (1, 1e9), (1e-150, 1e240):
        a, b = (diagram(np.vstack([pairs, [(0, far)]]) * scale) for pairs in (x, z))
        sides = Diagram(a.points, a.weights), Diagram(b.points, b.weights)
        assert far > 1e9 or dense_moves(*sides, norm, order, INF)
        distance, plan = metric.distance(a, b, order), metric.plan(a, b, order)
        assert distance / scale == pytest.approx(expected, rel=1e-10)
        assert plan.masses @ (plan.lengths / scale) ** order == pytest.approx(expected**order, rel=1e-9)
        for ends, item in ((plan.sources, a), (plan.targets, b)):
            assert np.array_equal(np.bincount(ends + 1, plan.masses)[1:], item.weights)
        assert metric.solve(Query(metric, a, order), b, np.arange(1), distance * topk.SLACK) == distance
        assert metric.solve(Query(metric, a, order), b, np.arange(1), distance / 2) == INF
        assert metric.distance(a, a, order) == 0


@pytest.mark.parametrize("norm", NORMS)
def test_bottleneck_distances_and_plans_equal_the_best_matching(rng, norm):
    metric = DiagramMetric(norm)
    for style, most in itertools.product(STYLES, [2, 5, 9, 20, 40] * 8 + [150]):
        x, z = (random_pairs(rng, most, style) for _ in range(2))
        raised = np.array([0, rng.choice([0, 0, 7])])  # so that few points go to the diagonal
        x, z = (side.repeat(rng.choice([1, 1, 1, 3], len(side)), axis=0) + raised for side in (x, z))
        a, b, expected = diagram(x), diagram(z), assignment(x, z, norm, INF)
        distance, plan = metric.distance(a, b, INF), metric.plan(a, b, INF)
        assert distance == pytest.approx(expected, rel=1e-15, abs=0)
        assert distance == metric.distance(b, a, INF) == plan.lengths.max(initial=0)
        for ends, item in ((plan.sources, a), (plan.targets, b)):
            assert np.array_equal(np.bincount(ends + 1, plan.masses, len(item.weights) + 1)[1:], item.weights)
        matrix = lengths(a.points[:, :2], b.points[:, :2], norm)
        assert plan.lengths == pytest.approx(matrix[plan.sources, plan.targets])
        asked, item = Query(metric, a, INF), np.arange(1)
        assert metric.solve(asked, b, item, distance) == distance
        assert distance == 0 or metric.solve(asked, b, item, np.nextafter(distance, 0)) == INF


def test_bottleneck_distances_equal_gudhis(rng):
    gudhi = pytest.importorskip("gudhi")
    for style, most in itertools.product(STYLES[1:], (3, 30, 30, 300)):
        x, z = (np.vstack([random_pairs(rng, most, style), [(rng.random() / 9, INF)]]) for _ in range(2))
        expected = gudhi.bottleneck_distance(x, z, 0)
        assert DiagramMetric(INF).distance(diagram(x), diagram(z), INF) == pytest.approx(expected, rel=1e-15)


def test_distances_equal_gudhis(rng):
    peer = pytest.importorskip("gudhi.wasserstein")
    for norm, order in itertools.product(NORMS, ORDERS):
        x, z = (np.vstack([random_pairs(rng, 40, "spread"), [(rng.random(), INF)]]) for _ in range(2))
        expected = peer.wasserstein_distance(x, z, order=order, internal_p=norm)
        assert DiagramMetric(norm).distance(diagram(x), diagram(z), order) == pytest.approx(expected)


@pytest.mark.parametrize("order", [1, INF])
def test_a_plan_spans_layers_and_refuses_unmatched_infinite_points(order):
    a, b = diagram([(0, 2), (1, INF)], [(0, 6)]), diagram([(4, INF)], [(0, 7)])
    plan = DiagramMetric(INF).plan(a, b, order)
    assert sorted(zip(*plan, strict=True)) == [(0, -1, 1, 1), (1, 0, 1, 3), (2, 1, 1, 1)]
    with pytest.raises(ValueError, match=r"dimension 0 they have 1 and 0 points of the form \(b, inf\)"):
        DiagramMetric(INF).plan(a, diagram([]), order)


def test_large_multiplicities_scale_the_cost(rng):
    a, b = (diagram(rng.integers(0, 9, (60, 2))) for _ in range(2))
    many = [Measures(item.points, item.weights * 1e9, item.offsets) for item in (a, b)]
    assert DiagramMetric(2).distance(*many, 1) == pytest.approx(1e9 * DiagramMetric(2).distance(a, b, 1))
    assert DiagramMetric(2).distance(*many, INF) == DiagramMetric(2).distance(a, b, INF)


@pytest.mark.parametrize("scale", [1e-200, 1e-8, 1, 1e8, 1e200])
@pytest.mark.parametrize("order", [1, 2, 5, INF])
def test_any_scale_and_a_shared_far_point_change_nothing(rng, scale, order):
    for norm, far in itertools.product(NORMS, (1e3, 1e9, 1e30)):
        x, z = random_pairs(rng, 30, "spread"), random_pairs(rng, 30, "spread")
        a, b = (diagram(np.vstack([pairs, [(0, far)]]) * scale) for pairs in (x, z))
        distance = DiagramMetric(norm).distance(a, b, order)
        assert distance / scale == pytest.approx(assignment(x, z, norm, order), rel=1e-12)


@pytest.mark.parametrize("order", [10, 60, 1000, 100_000])
def test_high_orders_equal_the_best_of_all_matchings(rng, order):
    for norm in NORMS * 5:
        x = random_pairs(rng, 0, "spread")
        while len(x) < 3:
            x = random_pairs(rng, 3, "spread")
        z = x + rng.normal(0, rng.choice([1e-3, 0.3]), x.shape)
        costs = [[Decimal(value) ** order for value in row] for row in lengths(x, z, norm)]
        best = min(sum(map(list.__getitem__, costs, columns)) for columns in itertools.permutations(range(6)))
        expected = float(best ** (1 / Decimal(order)))
        assert DiagramMetric(norm).distance(diagram(x), diagram(z), order) == pytest.approx(
            expected, rel=1e-12
        )


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("order", [*ORDERS, 40.0, INF])
def test_no_bound_rules_out_an_item_at_its_own_distance(rng, norm, order):
    metric, none = DiagramMetric(norm), np.empty(0, np.int64)
    for style, scale, most in itertools.product(STYLES, (1e-40, 1e-20, 1e-8, 1, 1e8, 1e40), (1, 8, 150)):
        x = random_pairs(rng, most, style) * scale
        raised = x + np.array([-1, 1]) * rng.choice([1e-12, 1e-7, 0.1]) * scale  # every bound is tight
        for z in (x, x[:0], x[1:], raised, random_pairs(rng, most, style) * scale):
            a, b = diagram(x), diagram(z)
            distance = metric.distance(a, b, order)
            for threshold in INF, 0.01 * distance, distance, 100 * distance:
                assert (every_bound(metric, a, b, order, threshold) <= distance).all()
            assert [position for _, position in search(metric, a, b, order, 1, none, distance)[0]] == [0]


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("order", [*ORDERS, 40.0, INF])
@pytest.mark.parametrize("style", STYLES)
def test_search_equals_brute_force(rng, norm, order, style):
    def draw():
        essential = [(birth, INF) for birth in rng.integers(0, 2, rng.choice([1, 1, 1, 2]))]
        return diagram([*random_pairs(rng, 12, style), *essential], random_pairs(rng, 4, style))

    metric, items = DiagramMetric(norm), [draw() for _ in range(60)]
    items += items[:20] + items[:1] * 8
    batch = Measures.join(items)
    for query, k in zip([items[0], items[1], draw(), draw()], (5, 1, 5, 100), strict=True):
        distances = [metric.distance(query, item, order) for item in items]
        expected = sorted((topk.rounded(d), at) for at, d in enumerate(distances) if d < INF)[:k]
        hits, _ = search(metric, query, batch, order, k, rng.permutation(len(items))[:7])
        assert hits == expected


def test_bounds_spare_most_solves(rng):
    batch = Measures.join([diagram(random_pairs(rng, 30, "spread")) for _ in range(500)])
    _, counts = search(DiagramMetric(2), batch.span(0, 1), batch, 1, 5, np.arange(5))
    assert counts["persistence"] > 250
    assert solves(counts) < 25


def test_the_dual_bound_serves_large_diagrams(rng):
    def noise():
        births = rng.random(900) / 20
        return diagram(np.column_stack([births, births + rng.gamma(0.4, 0.005, 900)]))

    metric, query, batch = DiagramMetric(2), noise(), Measures.join([noise() for _ in range(4)])
    distances = metric.solve(Query(metric, query, 1.0), batch, np.arange(4), INF)
    bounds = every_bound(metric, query, batch, 1, np.median(distances))[-1]
    assert (0.8 * distances < bounds).all()
    assert (bounds <= distances).all()


@pytest.mark.parametrize("order", [1, INF])
def test_a_pair_too_large_is_refused(rng, order):
    metric, large = DiagramMetric(2), diagram(rng.random((20_001, 2)))
    for attempt in (metric.distance, metric.plan, lambda a, b, p: search(metric, a, b, p, 1, np.arange(1))):
        with pytest.raises(ValueError, match=r"20,001 and 20,001 points.*limit is 400,000,000"):
            attempt(large, large, order)


@pytest.mark.parametrize("order", [1, 2])
def test_a_far_query_leaves_few_to_solve(rng, order):
    items = rng.random((400, 12, 2)).cumsum(axis=2)
    index, options = tw.Index(tw.Diagrams()), {"distance": "wasserstein", "order": order}
    index.insert(list(items[1:]))
    hits = index.query(items[0] * 100, 5, **options)
    assert hits.ids == index.query(items[0] * 100, 399, **options).ids[:5]
    assert hits.stages["solved"] + hits.stages["stopped early"] < len(index) / 2
