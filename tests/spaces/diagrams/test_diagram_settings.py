"""Dimensions by name and by weight, caps, a least persistence, and extended persistence."""

import json

import numpy as np
import pytest
from numpy import inf
from oracles import diagram_distance

import tswindex as tw

H1, H2 = np.array([[0.0, 4.0]]), np.array([[1.0, 7.0]])


def index_of(items, space, **options):
    index = tw.Index(space, **options)
    index.insert(items)
    return index


def table(rng, size=12):
    return np.column_stack([np.sort(rng.random((size, 2))), rng.integers(0, 2, size)])


def extended(rng):
    """Every part has points on both sides of the diagonal."""
    return [[(int(rng.integers(2)), tuple(rng.random(2).tolist())) for _ in range(4)] for _ in range(4)]


@pytest.mark.parametrize("item", [{2: H2, 1: H1}, {"1": H1.tolist(), "2": H2.tolist(), "0": []}])
def test_a_dict_names_the_dimension_of_each_array(item):
    assert index_of([item, {}], tw.Diagrams())[0].tolist() == [[0, 4, 1], [1, 7, 2]]
    assert [tw.Diagrams(inf, dimensions=d).wasserstein(item, []) for d in (1, 2)] == [2, 3]


@pytest.mark.parametrize("key", ["h1", -1, 32, 1.5, "100"])
def test_a_key_that_is_no_dimension_is_named(key):
    with pytest.raises(tw.ItemError, match=f"item 'a': it has the key {key!r}"):
        tw.Diagrams().wasserstein({key: H1}, [])


@pytest.mark.parametrize("item", [[H1, H2], np.array([H1, H2]), {"dgms": [H1, H2]}])
@pytest.mark.parametrize("dimensions", [2, [1, 2], {0: 1, 2: 3}])
def test_a_dimension_beyond_a_list_is_refused(item, dimensions):
    with pytest.raises(tw.ItemError, match=r"dimension 2 .* ends at dimension 1.*\{1: h1, 2: h2\}"):
        tw.Diagrams(dimensions=dimensions).wasserstein(item, [])


def test_what_gudhis_transformers_give(rng):
    rips = pytest.importorskip("gudhi.sklearn.rips_persistence").RipsPersistence
    clouds = [rng.normal(size=(40, 3)) for _ in range(2)]
    named = [dict(zip((1, 2), item, strict=True)) for item in rips([1, 2]).fit_transform(clouds)]
    for dimension in 1, 2:
        expected = tw.Diagrams().wasserstein(*rips(dimension).fit_transform(clouds))
        assert tw.Diagrams(dimensions=dimension).wasserstein(*named) == expected > 0


@pytest.mark.parametrize(
    ("point", "cap", "stored"),
    [
        ((200, -inf), 10, [[200, 10]]),
        ((5, -inf), -10, [[5, -10]]),
        ((5, -inf), 10, []),
        ((5, inf), 10, [[5, 10]]),
        ((200, inf), 10, []),
        ((-inf, inf), 10, [[-10, 10]]),
        ((inf, -inf), 10, [[10, -10]]),
        ((200, -inf), "drop", []),
        ((200, -inf), "match", [[200, -inf]]),
    ],
)
def test_a_point_that_never_dies_dies_at_the_cap(point, cap, stored):
    assert index_of([[point]], tw.Diagrams(infinite=cap))[0][:, :2].tolist() == stored


@pytest.mark.parametrize("order", [1, 2, inf])
def test_a_weight_multiplies_the_distances_of_its_dimension(rng, order):
    a, b = (np.vstack([table(rng), [rng.random(), inf, 1], [0, 9, 2]]) for _ in range(2))
    apart = [diagram_distance(a[a[:, 2] == d], b[b[:, 2] == d], 2, order) for d in (0, 1)]
    space, expected = (
        tw.Diagrams(dimensions={0: 0.3, 1: 5}),
        np.linalg.norm(np.multiply(apart, [0.3, 5]), order),
    )
    assert space.wasserstein(a, b, order=order) == pytest.approx(expected)
    moves = space.explain(a, b, order=order)
    assert {move.source for move in moves} - {None} == set(map(tuple, a[:-1].tolist()))


@pytest.mark.parametrize("trees", [None, "partition"])
def test_tsw_follows_the_weights(rng, trees):
    items = [table(rng) for _ in range(30)]
    weighted = index_of(items, tw.Diagrams(dimensions={0: 1, 1: 5}), trees=trees)
    scaled = [np.where(item[:, 2:] == 1, item * [5, 5, 1], item) for item in items]
    np.testing.assert_allclose(weighted.pairwise(), index_of(scaled, tw.Diagrams(), trees=trees).pairwise())


def test_points_that_a_weight_rounds_together_stay_apart():
    births = 1.9 + np.arange(8) * 2.0**-52
    item = np.column_stack([births, np.full(8, 3), np.zeros(8)])
    assert len(set(births * 5)) < 8
    assert index_of([item[::-1]], tw.Diagrams(dimensions={0: 5}))[0].tolist() == item.tolist()


def test_a_weight_may_not_take_a_point_out_of_range():
    with pytest.raises(tw.ItemError, match=r"point 0 is \(0.0, 1e\+99\).*with its weight"):
        tw.Diagrams(dimensions={0: 100}).wasserstein([(0, 1e99)], [])


def test_points_up_to_a_persistence_are_left_out():
    item = [(0, 0.5), (3, 2.5), (0, 0.75), (3, 1), (9.75, inf)]
    kept = [[0, 0.75], [3, 1]]
    assert index_of([item], tw.Diagrams(min_persistence=0.5))[0].tolist() == [*kept, [9.75, inf]]
    assert index_of([item], tw.Diagrams(infinite=10, min_persistence=0.5))[0].tolist() == kept


@pytest.mark.parametrize("order", [1, 2, inf])
def test_the_parts_of_extended_persistence_are_matched_apart(rng, order):
    a, b = extended(rng), extended(rng)
    for dimensions in None, 1, {0: 2, 1: 3}:
        space = tw.Diagrams(dimensions=dimensions)
        apart = [space.wasserstein(*parts, order=order) for parts in zip(a, b, strict=True)]
        assert space.wasserstein(a, b, order=order) == pytest.approx(np.linalg.norm(apart, order))
    moves = tw.Diagrams(inf).explain([[(1, (0, 4))], [], [], []], [[], [], [(1, (0, 6))], []])
    assert moves == [(None, (0, 6, 1, 2), 1, 3), ((0, 4, 1, 0), None, 1, 2)]


def test_what_gudhi_extends_reads_back(rng):
    simplices = pytest.importorskip("gudhi").SimplexTree()
    for edge in rng.integers(0, 20, (40, 2)):
        simplices.insert(edge, -inf)
    for (vertex,), _ in list(simplices.get_skeleton(0)):
        simplices.assign_filtration([vertex], rng.random())
    simplices.make_filtration_non_decreasing()
    simplices.extend_filtration()
    item = simplices.extended_persistence()
    index = index_of([item, [[], [], [], []], []], tw.Diagrams())
    assert index[0] == [sorted(part) for part in item] != index[1] == index[2] == [[], [], [], []]


def test_extended_and_ordinary_diagrams_do_not_mix(rng):
    for stored, query in (extended(rng), table(rng)), (table(rng), extended(rng)), (H1, extended(rng)):
        with pytest.raises(tw.ItemError, match=r"item 0: .*extended"):
            index_of([stored], tw.Diagrams()).query(query)
        with pytest.raises(tw.ItemError, match="extended"):
            index_of([stored, query], tw.Diagrams())
    with pytest.raises(tw.ItemError, match=r"point 1 has dimension 8; .* 0 to 7"):
        index_of([[[(0, (0, 1))], [(8, (0, 1))], [], []]], tw.Diagrams())


@pytest.mark.parametrize("draw", [table, extended])
@pytest.mark.parametrize("trees", [None, "partition"])
@pytest.mark.parametrize(
    "space", [tw.Diagrams(), tw.Diagrams(inf, {0: 0.7, 1: 5}, 2, min_persistence=0.1)], ids=["plain", "set"]
)
def test_an_index_is_searched_saved_and_read_back(rng, tmp_path, draw, trees, space):
    items = [draw(rng) for _ in range(40)]
    built = index_of(items, space, trees=trees)
    built.delete([39])
    built.compact()
    built.save(tmp_path / "index")
    index = tw.Index.load(tmp_path / "index")
    assert repr(index.space) == repr(space)
    for id in 0, 17:
        again = json.loads(json.dumps(index[id], default=np.ndarray.tolist))
        assert index.query(again, 1).distances.tolist() == [0]
        assert space.wasserstein(again, items[id]) == 0
        np.testing.assert_equal(index_of([again], space)[0], index[id])
    for order in 1, inf:
        distances = [space.wasserstein(items[39], item, order=order) for item in items[:39]]
        hits = index.query(items[39], 5, distance="wasserstein", order=order)
        np.testing.assert_allclose(hits.distances, sorted(distances)[:5])


@pytest.mark.parametrize(
    "settings",
    [{"dimensions": {0: weight}} for weight in (0, -1, inf, np.nan, "2", None)]
    + [{"min_persistence": least} for least in (-1, inf, np.nan, "1", True)]
    + [{"dimensions": {}}, {"infinite": 1e99, "dimensions": {0: 100}}],
)
def test_bad_weights_and_persistences_are_named(settings):
    with pytest.raises(ValueError, match=f"{next(iter(settings))} is"):
        tw.Diagrams(**settings)
