import numpy as np
import ot
import pytest
from gudhi.wasserstein import wasserstein_distance
from scipy.spatial.distance import cdist

import tswindex as tw
from tswindex.core import many_rows, wasserstein_search

KINDS = ["documents", "histograms", "clouds", "clouds on partitions", "diagrams", "diagrams on partitions"]


def sample(kind, rng, count=40):
    """An empty index and some items for it."""
    trees = "partition" if "partitions" in kind else None
    sizes = rng.integers(1, 9, count)
    if kind == "documents":
        vectors = {f"w{i}": vector for i, vector in enumerate(rng.normal(size=(150, 6)))}
        return tw.Index(tw.Documents(vectors)), [rng.choice(list(vectors), n).tolist() for n in sizes]
    if kind == "histograms":
        return tw.Index(tw.Histograms(rng.random((12, 2)))), rng.random((count, 12))
    if kind.startswith("clouds"):
        return tw.Index(tw.PointClouds(), trees=trees), [rng.random((n, 2)) for n in sizes]
    return tw.Index(tw.Diagrams(), trees=trees), [rng.random((n - 1, 2)).cumsum(axis=1) for n in sizes]


@pytest.mark.parametrize("kind", KINDS)
def test_tsw_equals_the_l1_distance_of_embedded_rows(rng, kind, monkeypatch):
    monkeypatch.setattr(many_rows, "_POINTS_A_BLOCK", 30)
    index, items = sample(kind, rng)
    index.insert(items[:25])
    outside = index.pairwise(items[25:33], items[33:])
    whole, across = index.pairwise(iter(items)), index.pairwise(None, items[25:])
    index.delete([3])
    live = np.delete(np.arange(25), 3)
    np.testing.assert_allclose(index.pairwise(), whole[np.ix_(live, live)], rtol=1e-10)
    np.testing.assert_allclose(across, whole[:25, 25:], rtol=1e-10)
    np.testing.assert_allclose(outside, whole[25:33, 33:], rtol=1e-10)

    frozen = tw.Index(index.space, trees=index.trees).fit(items[:25])
    before = frozen.pairwise(items)
    frozen.insert(items)  # now every word has a column of its own
    rows = frozen.embed(items).toarray()
    np.testing.assert_allclose(before, cdist(rows, rows, "cityblock"), rtol=1e-10)


@pytest.mark.parametrize("kind", KINDS)
def test_the_kernel_is_positive_definite(rng, kind):
    index, items = sample(kind, rng, 120)
    distances = index.fit(items[:30]).pairwise(items)
    for scale in 0.01, 1, 100:
        assert np.linalg.eigvalsh(tw.kernel_matrix(distances, scale * tw.quantile_t(distances)))[0] > -1e-10


@pytest.mark.parametrize("order", [1, 2])
def test_wasserstein_equals_pot_and_needs_no_trees(rng, order, monkeypatch):
    monkeypatch.setattr(wasserstein_search, "_COSTS_A_BLOCK", 100)
    index, clouds = sample("clouds", rng, 12)
    expected = np.array([[ot.emd2([], [], cdist(a, b) ** order) for b in clouds] for a in clouds])
    options = {"distance": "wasserstein", "order": order}
    np.testing.assert_allclose(index.pairwise(clouds, **options) ** order, expected, atol=1e-10)
    np.testing.assert_allclose(
        index.pairwise(clouds[:3], clouds, **options) ** order, expected[:3], atol=1e-10
    )


@pytest.mark.parametrize("kind", ["documents", "histograms"])
def test_wasserstein_on_a_vocabulary_with_words_that_are_not_stored(rng, kind):
    index, documents = sample(kind, rng, 12)
    index.insert(documents[:3])
    expected = [[index.space.wasserstein(a, b) for b in documents[6:]] for a in documents[:8]]
    matrix = index.pairwise(documents[:8], documents[6:], distance="wasserstein")
    np.testing.assert_allclose(matrix, expected, rtol=1e-9)
    matrix = index.pairwise(None, documents[6:], distance="wasserstein")
    np.testing.assert_allclose(matrix, expected[:3], rtol=1e-9)


def test_both_distances_are_unifrac_on_a_phylogeny():
    index = tw.Index(tw.Phylogeny("((A:1,B:2):3,C:4);"))
    index.insert([{"A": 1, "B": 1}, {"B": 1, "C": 3}])
    for distance in "tsw", "wasserstein":
        np.testing.assert_allclose(index.pairwise(distance=distance), [[0, 6.25], [6.25, 0]])


def test_wasserstein_equals_gudhi(rng):
    index, diagrams = sample("diagrams", rng, 8)
    expected = [[wasserstein_distance(a, b, internal_p=2) for b in diagrams] for a in diagrams]
    np.testing.assert_allclose(index.pairwise(diagrams, distance="wasserstein"), expected, atol=1e-10)


@pytest.mark.parametrize("distance", ["tsw", "wasserstein"])
def test_different_counts_of_infinite_points_give_a_kernel_value_of_zero(distance):
    diagrams = [[(0, np.inf), (1, 2)], [(3, np.inf), (1, 2)], [(0, 4), (1, 2)], []]
    index = tw.Index(tw.Diagrams()).fit(diagrams)
    apart = np.array([0, 0, 1, 1])[:, None] != [0, 0, 1, 1]
    for rows, columns in (slice(4), slice(4)), (slice(2, 4), slice(4)), (slice(4), slice(2, 4)):
        kernel = tw.kernel_matrix(index.pairwise(diagrams[rows], diagrams[columns], distance=distance), 1)
        assert ((kernel == 0) == apart[rows, columns]).all()
        assert not np.isnan(kernel).any()


def test_no_items_give_an_empty_matrix(rng):
    index, clouds = sample("clouds", rng, 3)
    assert index.pairwise().shape == (0, 0)
    assert index.pairwise([], clouds).shape == (0, 3)


def test_refusals(rng):
    index, clouds = sample("clouds", rng, 3)
    with pytest.raises(ValueError, match="no trees"):
        index.pairwise(clouds)
    with pytest.raises(ValueError, match="item 0: its points have 3 coordinates"):
        index.pairwise(clouds, [np.ones((2, 3))], distance="wasserstein")
    with pytest.raises(TypeError, match="not one str"):
        index.pairwise("text")
    with pytest.raises(ValueError, match="60,000 × 60,000 matrix takes 29 GB"):
        index.pairwise(np.zeros((60_000, 1, 2)))
