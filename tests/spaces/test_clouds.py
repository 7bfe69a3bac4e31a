"""The space of point clouds: what it reads, and the distances that result."""

import numpy as np
import pytest

import tswindex as tw
from tswindex.domains import Coordinates
from tswindex.measures import Measures

SPACE = tw.PointClouds()


def line(*positions):
    return np.array(positions, float)[:, None]


def test_known_distances():
    thirds = tw.Measure(line(0, 1, 2), np.full(3, 1 / 3, np.float32))
    assert SPACE.wasserstein(thirds, line(0, 2)) == pytest.approx(1 / 3, abs=1e-12)
    assert SPACE.wasserstein(line(0, 1), line(1, 2), order=2) == pytest.approx(1)


@pytest.mark.parametrize("distance", ["tsw", "wasserstein"])
def test_the_nearest_cloud_is_not_the_one_with_the_nearest_mean(distance):
    index = tw.Index(SPACE).fit([line(-2, -1, 0, 2, 3)])
    index.insert([line(0), line(-1, 3)], ["A", "B"])
    hits = index.query(line(-2, 2), distance=distance)
    assert hits.ids == ["B", "A"]
    assert hits.distances.tolist() == pytest.approx([1, 2], rel=0.02)


@pytest.mark.parametrize("axes", [1, 2, 3, 384])
def test_distances_equal_pots(rng, axes):
    ot = pytest.importorskip("ot")
    x, z, a, b = (
        rng.integers(0, 3, (30, axes)),
        rng.random((20, axes)),
        rng.integers(0, 4, 30),
        rng.random(20),
    )
    for order in 1, 2:
        cost = ot.emd2(a / a.sum(), b / b.sum(), ot.dist(x * 1.0, z, "euclidean") ** order)
        assert SPACE.wasserstein(tw.Measure(x, a), tw.Measure(z, b), order=order) == pytest.approx(
            cost ** (1 / order)
        )


def test_repeats_merge_in_order_and_the_input_is_left_alone():
    points, weights = line(5, 0, 7, 5, -0.0), np.array([1, 1, 0, 1.5, 0.5]) * 1e308
    index = tw.Index(SPACE)
    index.insert([tw.Measure(points, weights)])
    assert index[0].points.tolist() == [[5], [0]]
    assert index[0].weights.tolist() == pytest.approx([5 / 8, 3 / 8])
    assert points.ravel().tolist() == [5, 0, 7, 5, 0] and weights[0] == 1e308
    assert SPACE.explain(index[0], line(5)) == [
        ((0,), (5,), pytest.approx(3 / 8), pytest.approx(15 / 8)),
        ((5,), (5,), pytest.approx(5 / 8), 0),
    ]


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ([[0, 0], [1, np.nan]], r"points\[1, 1\] is nan"),
        ([[np.inf, 0]], r"points\[0, 0\] is inf"),
        (tw.Measure(np.eye(2), [1.5, -0.5]), r"weights\[1\] is -0.5"),
        (tw.Measure(np.eye(2), [np.nan, 0.5]), r"weights\[0\] is nan"),
        (tw.Measure(np.eye(2), [0, 0]), "all 0"),
        (tw.Measure(np.eye(2), [1]), "2 points"),
        ([], "no points"),
        (np.eye(3), "3 coordinates; the others have 2"),
        ([0, 1], "in a list"),
        (np.empty((2, 0)), "shape"),
        ([[0, 1], [2]], "not an array of numbers"),
        ([["a", "b"]], "real numbers"),
    ],
)
def test_a_bad_item_is_named_and_changes_nothing(item, message):
    index = tw.Index(SPACE)
    with pytest.raises(ValueError, match=f"item 1: .*{message}"):
        index.insert([np.eye(2), item])
    assert index.insert([np.eye(5)]) == [0]


def test_empty_items_can_be_skipped():
    index = tw.Index(SPACE)
    assert index.insert([[]], on_empty="skip") == [None]
    assert index.insert([[], np.eye(2), tw.Measure(np.eye(2), [0, 0])], on_empty="skip")[::2] == [None, None]
    with pytest.raises(tw.ItemError, match="item 2"):
        index.insert([[], np.eye(2), [[0, np.nan]]], on_empty="skip")
    with pytest.raises(TypeError, match="in a list"):
        index.insert(tw.Measure(np.eye(2), [1, 1]))


@pytest.mark.parametrize(("axes", "family"), [(1, "chains"), (2, "chains"), (3, "chains"), (384, "height")])
def test_default_trees_follow_the_dimension_and_find_the_like_clouds(rng, axes, family):
    kinds = rng.normal(size=(6, 8, axes))
    index = tw.Index(SPACE)
    index.insert(kinds.repeat(5, axis=0) + 0.02 * rng.normal(size=(30, 8, axes)))
    assert index.trees.name == family
    for kind, hits in enumerate(index.query_many(kinds, 5)):
        assert sorted(hits.ids) == list(range(5 * kind, 5 * kind + 5))


@pytest.mark.parametrize(
    ("points", "offsets"), [([[0, np.nan]], [0, 1]), ([[0.0]], [0, 1]), ([[0.0, 0]], [0, 0, 1])]
)
def test_damaged_stored_points_are_refused(points, offsets):
    with pytest.raises(ValueError, match="stored"):
        Coordinates(2).check(Measures(np.array(points), np.ones(1), np.array(offsets)))
