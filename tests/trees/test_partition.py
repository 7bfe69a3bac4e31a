import numpy as np
import ot
import pytest
from scipy.spatial.distance import cdist

from tswindex.trees.partition import PartitionForest, PartitionTrees


def grow(points, rng, **settings):
    return PartitionTrees(**settings).grow(points, np.ones(len(points)), rng)


def sliced(forest, placement, a, b):
    surplus = np.bincount(placement.attachments.ravel(), (a - b).repeat(forest.count), len(forest.tree))
    return forest.tree.wasserstein(surplus, 0 * surplus) / forest.count + placement.leaves @ abs(a - b)


@pytest.mark.parametrize("axes", [1, 2, 4, 5, 70])
def test_the_trees_join_the_centres_of_the_cells(axes, rng):
    points = rng.normal(size=(6, axes)).repeat(8, axis=0) + 0.03 * rng.normal(size=(48, axes))
    forest, placement = grow(points, rng, slices=3, depth=5)
    assert 1 <= forest.cubes.side / (2 * np.ptp(points, axis=0).max()) < 1.04
    assert np.allclose(placement.leaves, forest.cubes.side * np.sqrt(axes) / 2**6)
    for tree, corner in enumerate(forest.cubes.corners):
        nodes = placement.attachments[:, tree]
        for side in forest.cubes.side / 2.0 ** np.arange(5, 0, -1):
            centres, above = (((points - corner) // size + 0.5) * size for size in (side, 2 * side))
            assert np.array_equal(cdist(centres, centres) == 0, nodes[:, None] == nodes)
            assert np.allclose(forest.tree.length[nodes], np.linalg.norm(centres - above, axis=1))
            nodes = forest.tree.parent[nodes]
        assert (nodes == tree).all()
    again = PartitionForest(forest.arrays()).place(points)
    assert np.array_equal(again.attachments, placement.attachments) and np.array_equal(
        again.leaves, placement.leaves
    )


@pytest.mark.parametrize("axes", [1, 2, 3, 8, 100])
@pytest.mark.parametrize("depth", [1, 3, 10])
def test_the_distance_bound(axes, depth, rng):
    for trial in range(10):
        points = rng.random((12, axes))
        points[0] *= 1000 ** (trial % 2)
        a, b = rng.dirichlet(np.full(12, 0.2), 2)
        forest, placement = grow(points, rng, slices=1, depth=depth)
        exact = ot.emd2(a, b, cdist(points, points))
        assert exact <= sliced(forest, placement, a, b) + forest.cubes.side * np.sqrt(axes) / 2**depth
        later = 3 * rng.normal(size=(12, axes))
        assert ot.emd2(a, b, cdist(later, later)) <= sliced(forest, forest.place(later), a, b) * (1 + 1e-12)


def test_only_occupied_cells_are_stored_in_high_dimension(rng):
    forest, _ = grow(rng.normal(size=(100, 384)), rng)
    assert len(forest.tree) <= 12 * (1 + 100 * 6)


def test_a_later_point_hangs_from_its_deepest_cell_by_the_rest_of_its_path(rng):
    forest, _ = grow(rng.random((30, 6)), rng, slices=1)
    placement = forest.place(forest.cubes.corners + forest.cubes.side * rng.random((200, 6)))
    nodes, path = placement.attachments[:, 0], placement.leaves.copy()
    assert len(set(placement.leaves)) > 1
    for _ in range(6):
        path += forest.tree.length[nodes]
        nodes = np.maximum(forest.tree.parent[nodes], 0)
    assert np.allclose(path, forest.cubes.side * np.sqrt(6) / 2)


def test_leaves_grow_with_the_distance_from_the_cube(rng):
    forest, _ = grow(rng.random((50, 2)), rng)
    far = np.array([1e2, 1e4, 1e200])
    assert np.allclose(forest.place(np.outer(far, [0.6, 0.8])).leaves, far, rtol=0.05)


def test_empty_corners_are_told_apart_in_low_dimension(rng):
    forest, _ = grow(np.linspace([0, 0], [1, 1], 50), rng)
    attachments = forest.place(np.array([[0.0, 1], [1, 0]])).attachments
    assert (attachments[0] != attachments[1]).all()


@pytest.mark.parametrize("axes", [2, 50])
def test_a_far_outlier_leaves_the_cells_small(axes, rng):
    points = rng.random((40, axes))
    points[7] = 1e9
    forest, placement = grow(points, rng)
    assert forest.cubes.side <= 2
    assert placement.leaves[7] == pytest.approx(1e9 * np.sqrt(axes))
    assert len(np.unique(placement.attachments, axis=0)) == 40


def test_one_repeated_point(rng):
    forest, placement = grow(np.ones((3, 2)), rng)
    assert (placement.attachments == placement.attachments[0]).all()
    assert forest.place(np.zeros((1, 2))).leaves[0] > 0


def test_bad_settings_points_and_arrays(rng):
    with pytest.raises(ValueError, match="depth is 49"):
        PartitionTrees(depth=49)
    forest, _ = grow(rng.random((9, 2)), rng)
    with pytest.raises(ValueError, match="grown in 2 dimensions"):
        forest.place(np.zeros((1, 3)))
    for name in ("codes", "corners", "salts"):
        with pytest.raises(ValueError, match="do not fit"):
            PartitionForest(forest.arrays() | {name: forest.arrays()[name][1:]})
