"""The bottleneck distance, wherever the library takes an order."""

import json

import made_up
import numpy as np
import pytest
from numpy import inf
from oracles import diagram_distance

import tswindex as tw

BOTTLENECK = {"distance": "wasserstein", "order": inf}


@pytest.fixture(scope="module", params=[1, 2, inf])
def case(request):
    """An index, its items, and all their distances."""
    rng, norm = np.random.default_rng(0), request.param
    items = [np.column_stack([rng.random((n, 2)), rng.integers(0, 2, n)]) for n in rng.integers(0, 14, 40)]
    items = [np.vstack([item, [rng.random() / 9, inf, 0]]) for item in items]
    index = tw.Index(tw.Diagrams(norm))
    index.insert(items)
    return index, items, np.array([[diagram_distance(a, b, norm, inf) for b in items] for a in items])


def test_searches_and_matrices(case):
    index, items, true = case
    np.testing.assert_allclose(index.pairwise(**BOTTLENECK), true)
    for item, hits, row in zip(items, index.query_many(items, 4, **BOTTLENECK), true, strict=True):
        np.testing.assert_allclose(hits.distances, np.sort(row)[:4])
        radius = np.sort(row)[9] * (1 + 1e-9)
        assert set(index.query_radius(item, radius, **BOTTLENECK).ids) == set(np.flatnonzero(row <= radius))
        among = index.query(item, 4, candidates=9, **BOTTLENECK)
        np.testing.assert_allclose(among.distances, np.sort(row[index.query(item, 9).ids])[:4])


def test_near_pairs(case):
    index, _, true = case
    distances = np.sort(true[np.triu_indices(len(true), 1)])
    radius = distances[50] * (1 + 1e-9)
    np.testing.assert_allclose(index.pairs(radius, **BOTTLENECK).distances, distances[distances <= radius])


@pytest.mark.parametrize("space", [tw.Diagrams(), tw.Diagrams(1, {3: 2}, 4, 1), tw.Diagrams(infinite="drop")])
def test_arrays_give_what_lists_do(space, rng):
    for size in [0, 1, 3, 30] * 5:
        a, b = (np.vstack([rng.integers(0, 9, (n, 2)), [rng.random(), inf]]) for n in (size, 7))
        for own in a, a[:-1], np.asfortranarray(a, np.float32):
            assert space.wasserstein(own, b, order=inf) == space.wasserstein(own.tolist(), b, order=inf)
    with pytest.raises(tw.ItemError, match="item 'b': point 0 is"):
        space.wasserstein(a, b * np.nan, order=inf)


def test_the_cost_of_a_move_is_its_length():
    plan = tw.Diagrams(inf).explain([(0, 8), (0, 8), (5, 6)], [(2, 8), (2, 8)], order=inf)
    assert plan == [((0, 8), (2, 8), 2, 2), ((5, 6), None, 1, 0.5)]
    assert plan.by_position() == [(0, 0, 1, 2), (1, 1, 1, 2), (2, None, 1, 0.5)]
    assert "2 moves, of cost 2\n" in repr(plan)


def test_a_report_names_it_and_is_json(case):
    report = case[0].compare(order=inf, sample=5, slices=[], candidates=[39])
    assert report.recall == {39: 1}
    assert "bottleneck" in report.table()
    assert float(json.loads(json.dumps(report.to_dict(), allow_nan=False))["order"]) == inf


def test_scikit_learn(case):
    transformers = pytest.importorskip("tswindex.sklearn")
    index, items, true = case
    graph = transformers.NeighborsTransformer(index.space, n_neighbors=3, **BOTTLENECK).fit_transform(items)
    np.testing.assert_allclose(graph.data.reshape(-1, 4), np.sort(true)[:, :4])
    kernel = transformers.KernelTransformer(index.space, t=2, **BOTTLENECK).fit_transform(items)
    np.testing.assert_allclose(kernel, np.exp(-2 * true))


@pytest.mark.parametrize("name", [name for name in made_up.SPACES if "diagram" not in name])
def test_other_spaces_refuse_it(name, rng):
    space, items = made_up.space(name), made_up.items(name, 3, rng)
    index = tw.Index(space)
    index.insert(items)
    for attempt in (
        lambda: space.wasserstein(*items[:2], order=inf),
        lambda: space.explain(*items[:2], order=inf),
        lambda: index.query(items[0], **BOTTLENECK),
        lambda: index.query(items[0], 1, candidates=2, **BOTTLENECK),
        lambda: index.pairwise(**BOTTLENECK),
    ):
        with pytest.raises(ValueError, match=r"order is inf.*diagrams"):
            attempt()
