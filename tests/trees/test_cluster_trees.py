import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from tswindex.errors import StorageError
from tswindex.trees.farthest import FarthestPointTrees
from tswindex.trees.height import HeightTrees
from tswindex.trees.routing import ClusterForest

families = pytest.mark.parametrize("family", [HeightTrees(3), FarthestPointTrees(3)], ids=lambda f: f.name)


def grow(family, points, seed=0):
    return family.grow(points, np.ones(len(points)), np.random.default_rng(seed))


def blobs(rng, axes, count=12, size=25, spread=0.02):
    return rng.normal(size=(count, axes)).repeat(size, axis=0) + spread * rng.normal(
        size=(count * size, axes)
    )


def path_lengths(forest, *placements):
    """The mean length of the path between each two points, as `pdist` orders them."""
    attachments, leaves = (np.concatenate(side) for side in zip(*placements, strict=True))
    rows = np.zeros((len(attachments), len(forest.tree)))
    for point, nodes in enumerate(attachments):
        while len(nodes):
            rows[point, nodes] = forest.tree.length[nodes] / forest.count
            nodes = forest.tree.parent[nodes]
            nodes = nodes[nodes >= 0]
    return pdist(np.hstack([rows, np.diag(leaves)]), "cityblock")


@families
@pytest.mark.parametrize(("axes", "dtype"), [(1, "f8"), (2, "f4"), (7, "f8"), (384, "f4")])
def test_a_point_has_one_place(family, axes, dtype, rng):
    points = blobs(rng, axes).astype(dtype)
    forest, placement = grow(family, points)
    again = ClusterForest(forest.arrays())
    assert (placement.leaves > 0).all()
    for chosen in [5], rng.permutation(len(points)), np.tile(np.arange(len(points)), 15):
        attachments, leaves = again.place(np.asfortranarray(points[chosen], np.float64))
        assert np.array_equal(attachments, placement.attachments[chosen])
        assert np.array_equal(leaves, placement.leaves[chosen])


@families
def test_the_seed_decides_the_trees(family, rng):
    points = rng.normal(size=(300, 5))
    first, second, other = (grow(family, points, seed)[1].attachments for seed in (1, 1, 2))
    assert np.array_equal(first, second)
    assert not np.array_equal(first, other)


@families
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-30, 0), (1e90, 0), (1, 1e9)])
@pytest.mark.parametrize("axes", [2, 40])
def test_paths_follow_distances_at_any_scale(family, axes, scale, shift, rng):
    points = blobs(rng, axes, size=10) * scale + shift
    ratios = path_lengths(*grow(family, points)) / pdist(points)
    assert 0.8 < np.median(ratios) < 2.5
    assert np.quantile(ratios, 0.01) > 0.3


def test_clusters_far_apart_keep_their_inner_structure(rng):
    near = blobs(rng, 8, count=4, size=20)
    forest, (attachments, leaves) = grow(HeightTrees(3), np.vstack([near, near + 1e5]))
    ratios = path_lengths(forest, (attachments[:80], leaves[:80])) / pdist(near)
    assert np.quantile(ratios, 0.99) < 5


@families
@pytest.mark.parametrize("copies", [1, 2, 50])
def test_one_distinct_point(family, copies):
    forest, placement = grow(family, np.full((copies, 3), 7.0))
    assert len(forest.tree) == forest.count
    assert np.allclose(placement.leaves, 0)
    assert forest.place(np.array([[7.0, 10, 11]])).leaves == pytest.approx([5])


@families
def test_repeated_points_and_zero_weights(family, rng):
    points = rng.normal(size=(5, 3)).repeat(40, axis=0)
    for weights in np.zeros(200), np.arange(200.0) // 100:
        attachments, leaves = family.grow(points, weights, rng)[1]
        assert np.array_equal(attachments, attachments[::40].repeat(40, axis=0))
        assert np.isfinite(leaves).all()


@families
@pytest.mark.parametrize("distance", [1e2, 1e6, 1e50])
def test_a_far_point_is_far(family, distance, rng):
    forest, placement = grow(family, blobs(rng, 3, size=5))
    outside = forest.place(np.array([[distance, 0, 0]]))
    assert path_lengths(forest, outside, placement)[:60] == pytest.approx(distance, rel=0.1)


def test_height_trees_are_ultrametric(rng):
    forest, (attachments, leaves) = grow(HeightTrees(1), rng.normal(size=(3000, 20)))
    depths, nodes = leaves.copy(), attachments[:, 0]
    while nodes.any():
        depths, nodes = depths + forest.tree.length[nodes], forest.tree.parent[nodes].clip(0)
    assert np.quantile(depths, [0, 0.5]) == pytest.approx(np.sqrt(2 * 20) / 2, rel=0.05)


def test_two_points_are_their_distance_apart_in_a_height_tree():
    forest, placement = HeightTrees(1).grow(
        np.array([[0.0, 0], [3, 4]]), np.ones(2), np.random.default_rng(0)
    )
    assert path_lengths(forest, placement) == pytest.approx([5])


def test_farthest_point_clustering_is_algorithm_2(rng):
    points = blobs(rng, 6, count=4, size=9, spread=0.01)
    forest, (attachments, leaves) = grow(FarthestPointTrees(slices=1, depth=1, clusters=4), points)
    assert np.array_equal(attachments == attachments.T, cdist(points, points) < 0.2)
    centroids = points.reshape(4, 9, 6).mean(axis=1).repeat(9, axis=0)
    edges = np.linalg.norm(centroids - points.mean(axis=0), axis=1)
    assert forest.tree.length[attachments[:, 0]] == pytest.approx(edges, rel=0.01)
    assert leaves == pytest.approx(np.linalg.norm(points - centroids, axis=1), abs=0.02)


def test_farthest_point_trees_have_the_depth_and_the_clusters_asked_for(rng):
    forest, _ = grow(FarthestPointTrees(slices=2, depth=3, clusters=3), rng.random((2000, 2)))
    assert len(forest.tree) == 2 * (1 + 3 + 9 + 27)
    with pytest.raises(ValueError, match="clusters is 1"):
        FarthestPointTrees(clusters=1)


@families
def test_unsound_arrays_and_points_are_refused(family, rng):
    points = rng.normal(size=(50, 4))
    forest, _ = grow(family, points)
    with pytest.raises(ValueError, match="grown in 4 dimensions"):
        forest.place(points[:, :3])
    for name, array in forest.arrays().items():
        with pytest.raises((ValueError, StorageError)):
            ClusterForest(forest.arrays() | {name: array[:-1]}).place(points)
