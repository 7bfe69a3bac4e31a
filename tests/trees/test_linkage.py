import tracemalloc

import numpy as np
import ot
import pytest
from scipy.cluster.hierarchy import cophenet, is_monotonic, is_valid_linkage, linkage
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist, pdist, squareform

from tswindex.trees.dendrogram import (
    linkage_from_tree,
    tree_from_linkage,
    tree_from_ultrametric,
    ultrametric_from_tree,
)
from tswindex.trees.linkage import LinkageForest, SingleLinkage
from tswindex.trees.tree import Tree

SHAPES = {
    "blob": lambda rng, shape: rng.normal(size=shape),
    "ties and repeats": lambda rng, shape: rng.integers(0, 4, shape).astype(float),
    "tight far clusters": lambda rng, shape: (
        1e6 * rng.normal(size=shape)[rng.integers(0, 5, shape[0])] + rng.normal(size=shape)
    ),
    "many scales": lambda rng, shape: rng.normal(size=shape) * 10 ** rng.uniform(-20, 20, (shape[0], 1)),
    "line": lambda rng, shape: np.outer(rng.random(shape[0]), np.ones(shape[1])),
}


def grow(points):
    return SingleLinkage().grow(points, np.ones(len(points)), np.random.default_rng())


def ultrametric(points):
    forest, placement = grow(points)
    return ultrametric_from_tree(forest.tree)[
        np.ix_(placement.attachments[:, 0], placement.attachments[:, 0])
    ]


@pytest.mark.parametrize("axes", [1, 2, 8, 9, 40])
@pytest.mark.parametrize("shape", SHAPES)
def test_matches_scipy_in_any_input_order(shape, axes, rng):
    points = SHAPES[shape](rng, (700, axes))
    expected = squareform(cophenet(linkage(pdist(points), "single")))
    assert np.allclose(ultrametric(points), expected, rtol=1e-12, atol=0)
    order = rng.permutation(len(points))
    (forest, placement), (shuffled, moved) = grow(points), grow(points[order])
    assert np.array_equal(forest.tree.parent, shuffled.tree.parent)
    assert np.array_equal(forest.tree.length, shuffled.tree.length)
    assert np.array_equal(placement.attachments[order], moved.attachments)


@pytest.mark.parametrize("points", [np.indices((9, 9)).reshape(2, -1).T, np.eye(81) / np.sqrt(2)])
def test_ties_merge_at_once(points):
    tree = grow(points)[0].tree
    assert tree.parent.tolist() == [81] * 81 + [-1]
    assert np.allclose(tree.length[:81], 0.5)


@pytest.mark.parametrize("axes", [2, 10])
def test_subdominant_stable_and_below_wasserstein(axes, rng):
    for _ in range(10):
        points = rng.normal(size=(25, axes))
        d, u = cdist(points, points), ultrametric(points)
        largest = d.copy()
        for via in range(25):
            largest = np.minimum(largest, np.maximum.outer(largest[via], largest[via]))
        assert np.allclose(u, largest)
        moved = points + 0.1 * rng.normal(size=points.shape)
        assert abs(u - ultrametric(moved)).max() <= abs(d - cdist(moved, moved)).max() + 1e-12
        forest, placement = grow(points)
        a, b = rng.dirichlet(np.ones(25), 2)
        on_tree = forest.tree.wasserstein(
            *(np.bincount(placement.attachments[:, 0], w, len(forest.tree)) for w in (a, b))
        )
        assert on_tree == pytest.approx(ot.emd2(a, b, u))
        assert on_tree <= ot.emd2(a, b, d)


@pytest.mark.parametrize("axes", [2, 30])
@pytest.mark.parametrize("size", [1, 2, 300])
def test_a_later_point_hangs_from_the_nearest(size, axes, rng):
    points = rng.normal(size=(size, axes))
    grown, placement = grow(points)
    forest = LinkageForest(grown.arrays())
    later = np.vstack([points, points + 1e-9, rng.normal(size=(9, axes)), 1e6 * rng.normal(size=(9, axes))])
    placed, distances = forest.place(later), cdist(later, points)
    assert np.array_equal(placed.attachments, placement.attachments[distances.argmin(axis=1)])
    assert np.allclose(placed.leaves, distances.min(axis=1), atol=0)


def test_fifty_thousand_points_take_little_memory(rng):
    points = rng.random((50_000, 2))
    grow(points[:99])
    tracemalloc.start()
    forest, placement = grow(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    assert np.allclose(
        2 * forest.tree.length[placement.attachments[:, 0]], KDTree(points).query(points, 2)[0][:, 1]
    )


def test_refusals():
    with pytest.raises(ValueError, match="at most 100,000 points in 384 dimensions, not 100,001"):
        grow(np.broadcast_to(0.0, (100_001, 384)))
    with pytest.raises(ValueError, match=r"size 1e\+200"):
        grow(np.array([[0], [1e200]]))
    with pytest.raises(ValueError, match="points of shape"):
        LinkageForest({"parent": np.array([-1]), "length": np.zeros(1), "points": np.zeros((2, 2))})


@pytest.mark.parametrize(
    "method", ["single", "complete", "average", "weighted", "ward", "centroid", "median"]
)
@pytest.mark.parametrize("shape", ["blob", "ties and repeats"])
def test_conversions_agree(method, shape, rng):
    merges = linkage(SHAPES[shape](rng, (60, 3)), method)
    tree = tree_from_linkage(merges)
    u, heights = ultrametric_from_tree(tree), squareform(cophenet(merges))
    if is_monotonic(merges):
        assert np.allclose(u, heights)
    assert (u >= heights - 1e-12).all()
    assert np.isclose(np.unique(u)[1:, None], merges[:, 2]).any(axis=1).all()
    point = np.eye(len(tree))
    assert np.allclose([tree.wasserstein(point[0], point[leaf]) for leaf in range(60)], u[0])
    back = linkage_from_tree(tree)
    assert is_valid_linkage(back) and is_monotonic(back) and back[-1, 3] == 60
    again = tree_from_ultrametric(u)
    assert len(again) == len(tree)
    assert np.allclose(ultrametric_from_tree(again), u)


def test_an_inverted_merge_is_raised():
    tree = tree_from_linkage([[0, 1, 2.0, 2], [2, 3, 1.5, 3]])
    assert tree.parent.tolist() == [3, 3, 3, -1]
    assert tree.length.tolist() == [1, 1, 1, 0]


def test_a_dendrogram_of_one_point():
    assert ultrametric_from_tree(tree_from_ultrametric([[0]])).tolist() == [[0]]


@pytest.mark.parametrize(
    ("convert", "value", "message"),
    [
        (tree_from_ultrametric, [[0, 1, 2], [1, 0, 1], [2, 1, 0]], r"\[0, 2\] is 2.0"),
        (tree_from_ultrametric, [[0, 1], [2, 0]], r"\[1, 0\] is 2.0"),
        (tree_from_ultrametric, [[0, np.nan], [1, 0]], r"\[0, 1\] is nan"),
        (tree_from_ultrametric, [1, 2, 2], "must be square"),
        (tree_from_linkage, [[0, 1, np.nan, 2]], "merges at nan"),
        (tree_from_linkage, [[0, 5, 1, 2]], "linkage.* cluster"),
        (linkage_from_tree, Tree([2, 2, -1], [1, 2, 0]), "node 2 has leaves at 1.0 and at 2.0"),
        (linkage_from_tree, Tree([-1, -1], [0, 0]), "2 roots"),
    ],
)
def test_what_is_no_dendrogram_is_refused(convert, value, message):
    with pytest.raises(ValueError, match=message):
        convert(value)
