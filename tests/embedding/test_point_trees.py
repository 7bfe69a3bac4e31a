"""Clouds and diagrams on every family of trees."""

import gc

import numpy as np
import pytest

import tswindex as tw

FAMILIES = [None, "partition", "single-linkage", "height", "farthest-point"]

every_family = pytest.mark.parametrize("trees", FAMILIES)
both_spaces = pytest.mark.parametrize("space", [tw.PointClouds(), tw.Diagrams()], ids=["clouds", "diagrams"])


def some(rng, count, size=8):
    """Items that serve as clouds and as diagrams."""
    return np.sort(rng.random((count, size, 2)), axis=2)


@both_spaces
@every_family
def test_queries_equal_a_scan_of_the_rows_and_survive_a_save(rng, tmp_path, space, trees):
    items, queries = some(rng, 60), some(rng, 3) * 1.2
    index = tw.Index(space, trees=trees).fit(items[:30])
    index.insert(items)
    index.save(tmp_path / "index")
    rows = index.embed(items).toarray()
    for query, hits in zip(queries, tw.Index.load(tmp_path / "index").query_many(queries, 5), strict=True):
        distances = np.abs(rows - index.embed([query]).toarray()).sum(axis=1)
        assert hits.ids == distances.argsort()[:5].tolist()
        np.testing.assert_allclose(hits.distances, np.sort(distances)[:5])
    for id in 0, 59:
        hits = index.query(index[id], 1)
        assert (hits.ids, hits.distances.tolist()) == ([id], [0])


def test_stored_rows_give_the_same_answers_without_the_points(rng, tmp_path):
    items = rng.normal(size=(60, 5, 40))
    index = tw.Index(tw.PointClouds())
    index.insert(items)
    index.delete([3])
    index.save(tmp_path / "index")
    loaded, live = tw.Index.load(tmp_path / "index"), np.delete(items, 3, axis=0)
    rows = index.embed(items).toarray()
    true = np.abs(rows[:, None] - np.delete(rows, 3, axis=0)).sum(axis=2)
    found = [hits.distances for hits in loaded.query_many(items, 5)]
    np.testing.assert_allclose(found, np.sort(true)[:, :5], rtol=1e-12)
    assert "measures" not in vars(loaded._state.segments[0].segment)
    np.testing.assert_allclose(loaded.pairwise(), index.pairwise(live), rtol=1e-12)


def test_cached_rows_give_the_same_answers_and_go_with_their_items(rng):
    items = rng.normal(size=(12, 5, 40))
    index = tw.Index(tw.PointClouds()).fit(items)
    index.insert(items)
    for _ in range(2):
        found = [hits.distances for hits in index.query_many(items[:9], 5)]
        np.testing.assert_allclose(found, np.sort(index.pairwise(items[:9], items))[:, :5], atol=1e-12)
    kept = index._state.embedding._cache._segments
    assert kept
    index.delete([0])
    index.compact()
    gc.collect()
    assert not kept
    assert index.query(items[5], 1).ids == [5]


def masses_on_nodes(forest, points, weights):
    attachments = forest.place(points).attachments
    return np.bincount(attachments.ravel(), weights.repeat(forest.count), len(forest.tree))


@pytest.mark.parametrize("trees", FAMILIES[1:])
def test_tsw_between_clouds_is_the_mean_transport_on_the_trees(rng, trees):
    a, b = some(rng, 2)
    index, weights = tw.Index(tw.PointClouds(), trees=trees).fit([a, b]), np.full(8, 1 / 8)
    forest = index._state.embedding.forest
    inner = (
        forest.tree.wasserstein(*(masses_on_nodes(forest, side, weights) for side in (a, b))) / forest.count
    )
    leaves = sum(weights @ forest.place(side).leaves for side in (a, b))
    assert index.pairwise([a], [b]).item() == pytest.approx(inner + leaves)


@pytest.mark.parametrize("trees", FAMILIES[1:])
def test_tsw_between_diagrams_is_the_mean_transport_between_the_augmented_ones(rng, trees):
    a, b = some(rng, 2)
    index = tw.Index(tw.Diagrams(), trees=trees).fit([a, b])
    forest = index._state.embedding.forest
    augmented = (np.vstack([x, z.mean(axis=1).repeat(2).reshape(-1, 2)]) for x, z in ((a, b), (b, a)))
    masses = [masses_on_nodes(forest, side, np.ones(16)) for side in augmented]
    assert index.pairwise([a], [b]).item() == pytest.approx(forest.tree.wasserstein(*masses) / forest.count)


def test_single_linkage_is_a_lower_bound_whatever_the_order(rng):
    items = some(rng, 12)
    forward, backward = (
        tw.Index(tw.PointClouds(), trees="single-linkage").fit(x) for x in (items, items[::-1])
    )
    np.testing.assert_allclose(forward.pairwise(items), backward.pairwise(items))
    assert (forward.pairwise(items) <= forward.pairwise(items, distance="wasserstein") + 1e-12).all()


@both_spaces
@every_family
def test_far_items_are_told_apart_and_ranked(rng, space, trees):
    near = some(rng, 30)
    shape = near[0]
    changed = shape + np.array([0, 0.02])
    other = near[1] - near[1].mean(axis=0) + shape.mean(axis=0)
    index = tw.Index(space, trees=trees).fit(near)
    index.insert(near)
    shifted = index.insert([shape + 1000, changed + 1000, other + 1000])
    scaled = index.insert([shape * 1e5, changed * 1e5, shape * 2e5])
    for ids in shifted, scaled:
        hits = index.query(index[ids[0]], 3, only=ids)
        assert hits.ids == ids
        assert index.query(index[ids[0]], 2).ids == ids[:2]
        true = np.array([space.wasserstein(index[ids[0]], index[id]) for id in ids[1:]])
        assert (true / 8 < hits.distances[1:]).all()
        assert (hits.distances[1:] < 2 * true + 1).all()  # the points' own edges are about a box long at most


@both_spaces
@pytest.mark.parametrize("trees", [None, "partition", "height"])
def test_one_far_outlier_does_not_ruin_the_trees(rng, space, trees):
    items, queries = some(rng, 80), some(rng, 30)

    def recall(sample):
        index = tw.Index(space, trees=trees).fit(sample)
        index.insert(items)
        found, true = (index.query_many(queries, distance=name) for name in ("tsw", "wasserstein"))
        return np.mean([len(set(a.ids) & set(b.ids)) / 10 for a, b in zip(found, true, strict=True)])

    assert recall([*items, items[0] * 1e9]) > recall(items) - 0.08


@both_spaces
def test_a_given_tree_has_no_place_for_points(rng, space):
    with pytest.raises(ValueError, match="given"):
        tw.Index(space, trees=tw.GivenTree([-1, 0], [0, 1])).fit(some(rng, 2))
