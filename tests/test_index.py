"""The index's own behaviour, mostly on small made-up documents."""

import copy
from functools import reduce

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from scipy.spatial.distance import cdist

import tswindex as tw
from tswindex.backends.searcher import Searcher
from tswindex.core import ingestion, segmenting, writer

WORDS = [f"w{i}" for i in range(300)]
SPACE = tw.Documents(dict(zip(WORDS, np.random.default_rng(1).normal(size=(300, 8)), strict=True)))


def documents(rng, count, words=WORDS):
    return [[words[i] for i in rng.integers(len(words), size=rng.integers(1, 9))] for _ in range(count)]


def filled(items, **options):
    index = tw.Index(SPACE, **options)
    index.insert(items)
    return index


def assert_brute_force(index, queries, k=10):
    ids = index.ids
    rows = index.embed([index[i] for i in ids]).toarray()
    distances = cdist(index.embed(queries).toarray(), rows, "cityblock")
    for hits, row in zip(index.query_many(queries, k), distances, strict=True):
        nearest = np.argsort(row.round(10), kind="stable")[:k]
        ranked = list(zip(hits.distances, map(ids.index, hits.ids), strict=True))
        assert ranked == sorted(ranked)  # of tied items, a few round up in the last bit and come later
        assert set(hits.ids) == {ids[i] for i in nearest}
        np.testing.assert_allclose(hits.distances, [row[i] for _, i in ranked], rtol=1e-11, atol=1e-15)


def transport(cost, a, b):
    n, m = cost.shape
    sums = np.vstack([np.kron(np.eye(n), np.ones(m)), np.kron(np.ones(n), np.eye(m))])
    return linprog(cost.ravel(), A_eq=sums, b_eq=np.concatenate([a, b])).fun


@pytest.mark.parametrize("trees", [tw.HeightTrees(slices=3), tw.FarthestPointTrees(slices=2, depth=3)])
def test_l1_between_rows_is_the_mean_transport_cost_on_the_trees(rng, trees):
    index = tw.Index(SPACE, trees=trees).fit(documents(rng, 60, WORDS[:100]))
    items = documents(rng, 3, WORDS[:100]) + documents(rng, 3, WORDS[90:110]) + documents(rng, 2, WORDS[200:])
    index.insert(items)
    state, rows = index._state, index.embed(items).toarray()
    parent, length, attachments, leaves = state.embedding.placed[:4]

    def path(node):
        return {node} | path(parent[node]) if node >= 0 else set()

    def apart(x, y, tree):
        return (x != y) * (leaves[x] + leaves[y]) + length[
            list(path(attachments[x, tree]) ^ path(attachments[y, tree]))
        ].sum()

    measures = [state.measures().span(i, i + 1) for i in range(len(items))]
    for i, j in zip(*np.triu_indices(len(items), 1), strict=True):
        a, b = measures[i], measures[j]
        costs = [[[apart(x, y, tree) for y in b.points] for x in a.points] for tree in range(trees.slices)]
        expected = np.mean([transport(np.array(cost), a.weights, b.weights) for cost in costs])
        assert np.abs(rows[i] - rows[j]).sum() == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("backend", ["auto", "dense", "faiss-flat"])
def test_queries_equal_brute_force_among_ties_and_unseen_words(rng, backend):
    items = documents(rng, 300, WORDS[:200])
    index = filled(items + items[:100], backend=backend)
    assert_brute_force(index, items[:10] + documents(rng, 20))
    assert index.query(items[5], 1).distances[0] == 0


def test_one_at_a_time_keeps_few_segments_and_every_item(rng):
    index, items = tw.Index(SPACE), documents(rng, 700)
    for number, item in enumerate(items):
        assert index.insert([item]) == [number]
        assert index.info()["segments"] <= 5
    assert index.ids == list(range(700))
    assert index.info()["items_when_fitted"] == 512
    assert_brute_force(index, documents(rng, 10))


def test_a_stream_is_cut_into_segments(rng, monkeypatch, tmp_path):
    monkeypatch.setattr(Searcher, "capacity", staticmethod(lambda values: 100))
    monkeypatch.setattr(writer, "FREEZE", 50)
    monkeypatch.setattr(writer, "FIT_ITEMS", 200)
    monkeypatch.setattr(segmenting, "SPILLED", 0)
    items = documents(rng, 2 * ingestion.CHUNK + 50)
    index = filled(items[:7], spill=tmp_path, backend="inverted")
    names = (f"n{i}" for i in range(7, len(items)))
    index.insert(iter(items[7:]), names, iter(range(7, len(items))))
    assert index.info()["segments"] == -(-len(items) // 100)
    assert index.ids[5:9] == [5, 6, "n7", "n8"]
    assert index.metadata("n4100") == 4100
    assert_brute_force(index, documents(rng, 5))


@pytest.mark.parametrize("stored", [7, 40])
def test_an_id_late_in_a_stream_meets_the_item_that_was_merged_meanwhile(rng, monkeypatch, stored):
    monkeypatch.setattr(Searcher, "capacity", staticmethod(lambda values: 1000))
    monkeypatch.setattr(writer, "FREEZE", 20)
    monkeypatch.setattr(writer, "FIT_ITEMS", 200)
    index, items = filled(documents(rng, stored), backend="inverted"), documents(rng, 3 * ingestion.CHUNK)
    ids = [*range(100, 99 + len(items)), 3]
    with pytest.raises(ValueError, match="id 3 is already"):
        index.insert(items, ids)
    index.insert(items, ids, replace=True)
    assert index.ids == [0, 1, 2, *range(4, stored), *ids]
    assert index[3].keys() == set(items[-1])


def test_frozen_trees_keep_distances_until_refit(rng):
    index, items = tw.Index(SPACE).fit(documents(rng, 5)), documents(rng, 200)
    index.insert(items[:3])
    before = index.query(items[9], only=[0, 1, 2]).distances
    index.insert(items[3:])
    assert index.info()["refit_advised"]
    index.delete(range(3, 150))
    index.compact()
    np.testing.assert_allclose(index.query(items[9], only=[0, 1, 2]).distances, before, rtol=1e-11)
    index.refit("farthest-point")
    assert index.trees == tw.FarthestPointTrees()
    assert index.ids == [0, 1, 2, *range(150, 200)]
    assert_brute_force(index, items[:5])
    with pytest.raises(ValueError, match="refit"):
        index.fit(items)


def test_the_seed_decides_the_trees(rng):
    items = documents(rng, 200)
    first, same, other = (filled(items, seed=seed).query(items[0]).distances for seed in (1, 1, 2))
    assert (first == same).all()
    assert (first != other).any()


def test_ids_are_never_reused_and_replace_moves_an_item():
    index = tw.Index(SPACE)
    assert index.insert([["w0"], ["w1"]], ["a", np.int64(7)], [{"n": np.float32(0.5)}, None]) == ["a", 7]
    index.delete([7])
    assert index.insert([["w2"], [], ["w3"]], on_empty="skip") == [8, None, 9]
    index.insert([["w3"]], ["a"], ["é\ud800"], replace=True)
    hits = index.query(["w3", "nonsense"], 2)
    assert (hits.ids, hits.metadata, list(hits.dropped)) == ([9, "a"], [None, "é\ud800"], ["nonsense"])
    assert (index.ids, len(index), index["a"]) == ([8, 9, "a"], 3, {"w3": 1.0})
    assert [name in index for name in (8, 7, "8", 8.0, True)] == [True, False, False, False, False]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([["w250"], ["nonsense"]], ["x", "y"]), ValueError, "item 'y'"),
        (([["w250"]] * 3000 + [[]],), ValueError, "item 3000"),
        (([["w250"], ["w1"]], ["x", 1]), ValueError, "id 1 is already"),
        (([["w250"], ["w1"]], ["x", "x"]), ValueError, "'x' comes twice"),
        (([["w250"], ["w1"]], ["x"]), ValueError, "more items than the 1 entries of ids"),
        (([["w250"]], None, [1, 2]), ValueError, "metadata has more entries"),
        (([["w250"]], None, [{1}]), ValueError, "item 0: its metadata is not JSON"),
        (([["w250"]], None, {"a": 1}), TypeError, "a list of metadata"),
        (([["w250"]], [1.5]), TypeError, "id 1.5"),
        (([["w250"]], "x"), TypeError, "a list of ids"),
        (([["w250"]], {"x"}), TypeError, "a set of ids"),
        (([["w250"]], pd.DataFrame({"a": [1]})), TypeError, "not a table"),
        (("w1 w2",), TypeError, "one str"),
        (({"w1", "w2"}, ["x", "y"]), TypeError, "a set of items"),
        (({"w1", "w2"}, None, [1, 2]), TypeError, "a set of items"),
        (([["w1"]], np.array([5], "M8[ns]")), TypeError, "is a datetime64"),
        (([["w1"]], None, [np.datetime64(5, "ns")]), ValueError, "item 0: .* is a datetime64"),
        (([["w1"]], None, [{"a": np.array([5], "m8[ns]")}]), ValueError, "item 0: .*timedelta64"),
        (([["w1"]], None, [[{1: "a", "1": "b"}]]), ValueError, "2 of its keys would be written as '1'"),
        (([["w1"]], None, [{None: 0, "null": 1}]), ValueError, "written as 'null'"),
        (
            ([["w1"]], None, [reduce(lambda inner, _: [inner], range(980), 0)]),
            ValueError,
            "more than 100 deep",
        ),
    ],
)
def test_a_bad_batch_changes_nothing(rng, arguments, error, message):
    items = documents(rng, 40, WORDS[:100])
    index, untouched = filled(items), filled(items)
    with pytest.raises(error, match=message):
        index.insert(*arguments)
    for each in (index, untouched):
        assert each.insert([["w251", "w252"], ["w250"]]) == [40, 41]
    assert (index.query(["w250"]).distances == untouched.query(["w250"]).distances).all()


def test_deleting_an_unknown_id_deletes_nothing(rng):
    index = filled(documents(rng, 5))
    with pytest.raises(KeyError, match="99"):
        index.delete([0, 99])
    assert len(index) == 5


def test_copies_are_independent(rng):
    index = tw.Index(SPACE).fit(documents(rng, 30, WORDS[:50]))
    index.insert([["w60"]])
    twin = copy.copy(index)
    index.insert([["w100"]])
    twin.insert([["w200"]])
    assert (index[1], twin[1]) == ({"w100": 1.0}, {"w200": 1.0})
    assert twin.query(["w100"], 1).distances[0] > 0 == index.query(["w100"], 1).distances[0]


@pytest.mark.parametrize("distance", ["tsw", "wasserstein"])
def test_short_answers_are_not_padded(rng, distance):
    assert tw.Index(SPACE).query(["w0"], distance=distance).ids == []
    index = filled(documents(rng, 1000))
    assert len(index.query(["w0"], 10**12, distance=distance)) == 1000
    assert sorted(index.query(["w0"], 3, distance=distance, only=[5, 500, 999, "gone"]).ids) == [5, 500, 999]
    assert index.query(["w0"], distance=distance, only=[]).ids == []
    assert index.query_many([], distance=distance) == []
    index.delete(index.ids)
    index.refit()
    index.compact()
    assert index.query(["w0"], distance=distance).ids == []


@pytest.mark.parametrize("distance", ["tsw", "wasserstein"])
def test_a_radius_includes_its_edge(rng, distance):
    index, queries = filled(documents(rng, 300)), documents(rng, 20)
    nearest = index.query_many(queries, 25, distance=distance)
    radii = [hits.distances[14] for hits in nearest]
    limited = index.query_many(queries, 25, distance=distance, radius=radii)
    for query, radius, hits, within in zip(queries, radii, nearest, limited, strict=True):
        expected = hits.ids[: np.count_nonzero(hits.distances <= radius)]
        assert index.query_radius(query, radius, distance=distance).ids == within.ids == expected


@pytest.mark.parametrize("order", [1, 2, 3.5])
def test_wasserstein_queries_equal_a_scan(rng, order):
    items = documents(rng, 150, WORDS[:200])
    index = tw.Index(SPACE)
    for start, stop in [(0, 120), (120, 145), (145, 150)]:
        index.insert(items[start:stop])
    index.delete(range(0, 150, 7))
    for query in documents(rng, 4):
        truth = {i: SPACE.wasserstein(query, items[i], order=order) for i in index.ids}
        hits = index.query(query, 5, distance="wasserstein", order=order)
        np.testing.assert_allclose(hits.distances, sorted(truth.values())[:5])
        assert sum(hits.stages.values()) == len(index)
        some = index.query(query, 5, distance="wasserstein", order=order, candidates=12)
        np.testing.assert_allclose(some.distances, sorted(truth[i] for i in index.query(query, 12).ids)[:5])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k is 0"),
        ({"k": 2.5}, "k is 2.5"),
        ({"order": 2}, "order applies only"),
        ({"candidates": 50}, "candidates applies only"),
        ({"effort": 2}, "effort applies only"),
        ({"distance": "emd"}, "distance is 'emd'"),
        ({"distance": "wasserstein", "order": 0.5}, "order is 0.5"),
        ({"distance": "wasserstein", "candidates": 3}, "candidates is 3"),
        ({"radius": float("nan")}, "radius is nan"),
        ({"radius": [1, 2]}, "radius is .1, 2."),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        tw.Index(SPACE).query(["w0"], **options)


def test_no_row_is_given_for_a_diagram_that_is_infinitely_far_from_all():
    index = tw.Index(tw.Diagrams())
    index.insert([[(0, 1)]])
    with pytest.raises(ValueError, match="infinite="):
        index.embed([[(0, np.inf)]])


def test_every_export_resolves():
    assert [getattr(tw, name).__name__ for name in tw.__all__] == tw.__all__


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda n: tw.Phylogeny("(A:1,B:1);").wasserstein({"A": n}, {"B": 1}), "the count of 'A' is inf"),
        (lambda n: tw.Phylogeny("(A:1,B:1);").wasserstein([n, 1], [1, 1]), "not an array of numbers"),
        (lambda n: SPACE.wasserstein({"w1": n}, "w2"), "the weight of 'w1'"),
        (lambda n: tw.PointClouds().wasserstein([[n]], [[0]]), "not an array of numbers"),
        (lambda n: SPACE.wasserstein("w1", "w2", order=n), "order is 1000"),
        (lambda n: tw.Diagrams(infinite=n), "infinite is 1000"),
        (lambda n: tw.Index(SPACE, backend="faiss-ivf").query("w1", effort=n), "effort is 1000"),
        (lambda n: tw.kernel_matrix([[0]], n), "t is 1000"),
        (lambda n: tw.GivenTree([-1, 0], [0, n]), r"length\[1\] is inf"),
    ],
)
def test_a_number_too_large_for_a_float_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(10**400)


def test_a_single_insert_embeds_nothing_until_the_tail_is_full(rng, monkeypatch):
    index = filled(documents(rng, 200))
    embedding, embedded = type(index._state.embedding), []
    rows = embedding.rows
    monkeypatch.setattr(embedding, "rows", lambda self, part: embedded.append(len(part)) or rows(self, part))
    for item in documents(rng, segmenting.TAIL):
        assert not embedded
        index.insert([item])
    assert embedded and index.info()["segments"] == 2
