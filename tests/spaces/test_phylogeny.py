import pickle

import numpy as np
import pytest
from scipy import sparse

import tswindex as tw
from tswindex.formats.otu import read_otu_table

NEWICK = "((A:1,B:2):3,C:4);"
SAMPLES = [{"A": 1, "B": 1}, {"C": 3, "B": 1}, {"C": 0.5, "A": 0, "absent": 0}]
ROWS = np.array([[1, 1, 0], [0, 1, 3], [0, 0, 9]])


def filled(space, items):
    index = tw.Index(space)
    index.insert(items)
    return index


def test_distance_and_plan_worked_by_hand():
    space = tw.Phylogeny(NEWICK)
    assert space.taxa == ("A", "B", "C")
    assert space.wasserstein(*SAMPLES[:2]) == space.wasserstein(ROWS[0], SAMPLES[1]) == 6.25
    assert space.wasserstein({"A": 1}, {"B": 1, "C": 1}, order=2) == pytest.approx(((9 + 64) / 2) ** 0.5)
    assert space.explain({"A": 1}, {"B": 1, "C": 1}) == [("A", "C", 0.5, 4), ("A", "B", 0.5, 1.5)]


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, sparse.coo_array, sparse.csr_matrix, iter])
def test_rows_are_in_tip_order(form):
    index = filled(tw.Phylogeny(NEWICK), form(ROWS))
    assert index[1] == {"B": 0.25, "C": 0.75}
    for distance in "tsw", "wasserstein":
        assert index.query(SAMPLES[0], distance=distance).distances.tolist() == [0, 6.25, 8.5]
        assert [hits.ids[0] for hits in index.query_many(form(ROWS), distance=distance)] == [0, 1, 2]


def test_a_data_frame_is_read_by_its_names():
    frame = pytest.importorskip("pandas").DataFrame(ROWS[:, ::-1], columns=list("CBA"))
    index = filled(tw.Phylogeny(NEWICK), frame)
    assert index[1] == {"B": 0.25, "C": 0.75}
    assert index.query(frame.iloc[1], k=1).distances == [0]


def test_matches_qiime(data):
    samples = read_otu_table(data / "unifrac" / "otu-table.tsv")
    table = np.loadtxt(data / "unifrac" / "weighted_unifrac_dm.txt", str, delimiter="\t")
    rows = [list(table[0]).index(name) for name in samples]
    index = filled(tw.Phylogeny(data / "unifrac" / "tree.nwk"), samples.values())
    for distance in "tsw", "wasserstein":
        found = index.pairwise(samples.values(), distance=distance)
        np.testing.assert_allclose(found, table[np.ix_(rows, rows)].astype(float), atol=1e-10)


def test_matches_scikit_bio(rng):
    skbio = pytest.importorskip("skbio")
    clades = [f"t{tip}" for tip in range(40)]
    while len(clades) > 1:
        left, right = (clades.pop(rng.integers(len(clades))) for _ in range(2))
        clades.append(f"({left}:{rng.random()},{right}:{rng.random()})")
    space, counts = tw.Phylogeny(clades[0] + ";"), rng.poisson(0.5, (60, 40))
    tree = skbio.TreeNode.read([clades[0] + ";"])
    expected = skbio.diversity.beta_diversity("weighted_unifrac", counts, taxa=space.taxa, tree=tree).data
    for distance in "tsw", "wasserstein":
        found = [hits.distances for hits in filled(space, counts).query_many(counts, 5, distance=distance)]
        np.testing.assert_allclose(found, np.sort(expected)[:, :5], atol=1e-10)


def test_a_saved_index_needs_no_tree_file(tmp_path):
    (tmp_path / "tree.nwk").write_text(NEWICK)
    index = filled(tw.Phylogeny(tmp_path / "tree.nwk"), SAMPLES)
    index.save(tmp_path / "index")
    (tmp_path / "tree.nwk").unlink()
    for copy in tw.Index.load(tmp_path / "index"), pickle.loads(pickle.dumps(index)):
        copy.insert([{"A": 1}])
        assert copy.trees == index.space.tree
        assert copy.query(SAMPLES[0]).distances.tolist() == [0, 1.5, 6.25, 8.5]
        assert copy.query(SAMPLES[0], distance="wasserstein", order=2).ids == [0, 3, 1, 2]


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ({"A": 0}, "its counts are all zero"),
        ({}, "its counts are all zero"),
        ({"A": 1, "X": 2}, "the taxon 'X' is not a tip"),
        ({"A": -1}, "the count of 'A' is -1"),
        ({"A": 1, "B": np.nan}, "the count of 'B' is nan"),
        ({"A": "3"}, "the count of 'A' is '3'"),
        ([1, 2], r"it has shape \(2,\)"),
        ("A", "'A' is not a sample"),
    ],
)
def test_a_bad_sample_is_named(sample, message):
    index = tw.Index(tw.Phylogeny(NEWICK))
    with pytest.raises(tw.ItemError, match=f"item 'bad': {message}"):
        index.insert([SAMPLES[0], sample], ["good", "bad"])
    assert len(index) == 0


@pytest.mark.parametrize(
    ("newick", "message"),
    [
        ("((A:1,B):3,C:4);", "tip 'B' has no branch length"),
        ("(A:1,A:2);", "two tips of the tree are named 'A'"),
        (tw.GivenTree([-1, 0], [0, 1]), "needs `names`"),
    ],
)
def test_a_bad_tree_is_refused(newick, message):
    with pytest.raises(ValueError, match=message):
        tw.Phylogeny(newick)


def test_misuse_is_refused():
    space = tw.Phylogeny(NEWICK)
    for one in SAMPLES[0], ROWS[0]:
        with pytest.raises(TypeError, match="in a list"):
            filled(space, one)
    with pytest.raises(ValueError, match="its own tree"):
        tw.Index(space, trees="height").insert(SAMPLES)
