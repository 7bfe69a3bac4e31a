import pickle

import numpy as np
import ot
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import tswindex as tw
from tswindex.errors import ItemError


def histograms(rng, count, bins):
    weights = rng.random((count, bins)) * (rng.random((count, bins)) < 0.3)
    weights[:, 0] += 0.01
    return weights


def test_hand_computed_distances():
    line = tw.Histograms([0, 1, 2])
    assert line.wasserstein(np.full(3, 1 / 3, np.float32), [1, 0, 1]) == pytest.approx(1 / 3)
    assert line.wasserstein([1, 1, 0], [0, 1, 1], order=2) == pytest.approx(1)
    assert line.wasserstein([1e308, 1e308, 1e-300], [0, 5e-324, 5e-324]) == pytest.approx(1)
    assert line.explain([1, 0, 0], [0, 0, 3]) == [(0, 2, 1.0, 2.0)]
    index = tw.Index(tw.Histograms([-2, -1, 0, 2, 3]))
    index.insert([[0, 0, 1, 0, 0], [0, 1, 0, 0, 1]], ["A", "B"])
    hits = index.query([1, 0, 0, 1, 0], distance="wasserstein")
    assert hits.ids == ["B", "A"]
    assert hits.distances == pytest.approx([1, 2])


def test_every_form_of_a_batch_reads_alike(rng):
    weights, space = histograms(rng, 6, 900), tw.Histograms(rng.random((900, 3)))
    entries = sparse.coo_array(weights)
    repeated = sparse.coo_array((np.tile(entries.data, 2), np.tile(entries.coords, 2)), weights.shape)
    unsorted = sparse.csr_array(weights[:, ::-1])
    unsorted.indices = 899 - unsorted.indices
    rows = list(sparse.csr_matrix(weights)), list(sparse.csr_array(weights)), weights.tolist(), iter(weights)
    for batch in *rows, np.asfortranarray(weights), sparse.csc_matrix(weights), repeated, unsorted:
        measures = space.read(space.split(batch), space.empty_domain()).measures
        space.empty_domain().check(measures)
        read = [space.item(measures.span(i, i + 1), None) for i in range(6)]
        assert np.allclose(read, weights / weights.sum(axis=1, keepdims=True), rtol=1e-13, atol=0)


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ([1.5, -0.5], r"weights\[1\] is -0.5"),
        ([np.nan, 0.5], r"weights\[0\] is nan"),
        ([1, np.inf], r"weights\[1\] is inf"),
        ([0, 0], "its weights are all zero"),
        ([], "it has shape"),
        ([1, 2, 3], "it has shape .* 2 points"),
        ([1, [2]], "the weights are not an array of numbers"),
        (["a", "b"], "the weights are of type <U1"),
        ([1j, 1], "the weights are of type complex"),
    ],
)
def test_a_bad_item_is_named_and_nothing_is_inserted(item, message):
    index = tw.Index(tw.Histograms([0, 1]))
    with pytest.raises(ItemError, match=f"item 'bad': {message}"):
        index.insert([[1, 1], item], ["good", "bad"])
    assert len(index) == 0


@pytest.mark.parametrize(("axes", "family"), [(3, "chains"), (7, "height")])
def test_the_default_trees_follow_the_dimension(rng, axes, family):
    index = tw.Index(tw.Histograms(rng.random((9, axes)))).fit(rng.random((4, 9)))
    assert index.trees.name == family


def test_empty_items_may_be_skipped_and_one_item_is_no_batch():
    index = tw.Index(tw.Histograms([0, 1]))
    assert index.insert(np.array([[0, 0], [1, 0], [0, 0], [0, 2]]), on_empty="skip") == [None, 0, None, 1]
    with pytest.raises(TypeError, match="put one item in a list"):
        index.insert(np.ones(2))


@pytest.mark.parametrize("support", [[], [[]], 3, [[0, np.nan]], [np.inf], ["a"], np.ones((2, 2, 2))])
def test_a_bad_support_is_refused(support):
    with pytest.raises(ValueError, match="support"):
        tw.Histograms(support)


@pytest.mark.parametrize(
    ("axes", "trees"),
    [(1, None), (2, None), (5, None), (5, "chains"), (2, "height"), (2, "partition"), (5, "farthest-point")],
)
def test_search_equals_brute_force_also_after_loading(axes, trees, rng, tmp_path):
    support, weights = rng.random((30, axes)), histograms(rng, 200, 30)
    index = tw.Index(tw.Histograms(support), trees=trees)
    index.insert(sparse.csr_array(weights[1:]))
    index.save(tmp_path / "index")
    rows, shares = index.embed(weights).toarray(), weights / weights.sum(axis=1, keepdims=True)
    sliced = cdist(rows[:1], rows[1:], "cityblock")[0]
    exact = np.array([ot.emd2(shares[0], other, cdist(support, support)) for other in shares[1:]])
    for copy in index, tw.Index.load(tmp_path / "index"), pickle.loads(pickle.dumps(index)):
        for distance, expected in ("tsw", sliced), ("wasserstein", exact):
            hits = copy.query(weights[0], k=100, distance=distance)
            assert hits.ids == expected.argsort()[:100].tolist()
            assert hits.distances == pytest.approx(np.sort(expected)[:100])
        assert copy.query(copy[7], k=1).distances.tolist() == [0]
    assert np.corrcoef(sliced, exact)[0, 1] > 0.6


def test_unsound_stored_rows_are_refused():
    space = tw.Histograms([0, 1, 2])
    measures = space.read([[1, 1, 0]], space.empty_domain()).measures
    for rows in [0, 3], [-1, 1], [1, 1], [1, 0]:
        measures.points[:] = rows
        with pytest.raises(ValueError, match="ascending rows"):
            space.empty_domain().check(measures)
