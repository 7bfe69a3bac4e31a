import numpy as np
import pytest
from skbio import TreeNode

from tswindex.formats.newick import _plain
from tswindex.trees.given import GivenTree


def between(given, i, j):
    size = len(given.nodes)
    forest, placement = given.grow(np.zeros((size, 1)), np.ones(size), np.random.default_rng(0))
    return forest.tree.wasserstein(
        *(np.bincount(placement.attachments[k], minlength=len(forest.tree)) for k in (i, j))
    )


def test_a_file_reads_as_in_scikit_bio(data):
    path = data / "unifrac" / "tree.nwk"
    given, expected = GivenTree.from_newick(path), TreeNode.read(str(path)).cophenet()
    assert given == GivenTree.from_newick(str(path)) == GivenTree.from_newick(path.read_text())
    assert given.names == list(expected.ids)
    assert np.allclose([[between(given, i, j) for j in range(10)] for i in range(10)], expected.data)


def test_quotes_comments_and_layout():
    text = """[&R] [it's a tree] (
      ( 'a, (b):[c];' : 1e0 [&&NHX:S=x] , 'O''Brien':[first]2 )0.9:3,\r
      Homo_sapiens x [tip]:4
    ) root:7 ;
    """
    given = GivenTree.from_newick(text)
    assert given.names == ["a, (b):[c];", "O'Brien", "Homo_sapiens x"]
    assert given.parent.tolist() == [-1, 0, 1, 1, 0]
    assert given.length.tolist() == [0, 3, 1, 2, 4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("((A:1,B):3,C:4);", "tip 'B' has no branch length"),
        ("((A:1,B:2),C:4);", "the node above tips 'A' to 'B' has no branch length"),
        ("((A:1,B:2)x:-3,C:4);", "node 'x' above tips 'A' to 'B' has branch length -3.0"),
        ("(A:nan,B:2);", "tip 'A' has branch length nan"),
        ("((A:1,B:2):3,C:4;", "not one Newick tree"),
        ("(A:1,B:2)", "not one Newick tree"),
        ("(A:1,B:x);", "not one Newick tree"),
        ("(A:1,B:2);\n(A:1,B:2);", "not one Newick tree"),
    ],
)
def test_bad_newick(text, message):
    with pytest.raises(ValueError, match=message):
        GivenTree.from_newick(text)


def test_a_path_of_a_million_nodes():
    size = 1_000_000
    parent = np.append(np.arange(1, size), -1)
    assert between(GivenTree(parent, np.ones(size), np.arange(size)), 0, size - 1) == size - 1


def test_deeply_nested_newick():
    given = GivenTree.from_newick("(" * 50_000 + "A:1" + "):1" * 49_999 + ",B:1);")
    assert between(given, 0, 1) == 50_001


def test_it_is_rebuilt_from_its_fields():
    given = GivenTree.from_newick("((A:1,B:2):3,C:4);")
    assert GivenTree(**vars(given)) == given != GivenTree.from_newick("((A:1,B:2):3,C:5);")


def test_bad_arrays_and_points(rng):
    with pytest.raises(ValueError, match="2 entries of -1"):
        GivenTree([-1, -1], [0, 0])
    with pytest.raises(ValueError, match=r"nodes\[1\] is 2"):
        GivenTree([-1, 0], [0, 1], [0, 2])
    given = GivenTree([-1, 0, 0], [0, 1, 1])
    with pytest.raises(ValueError, match="has nodes for 2 points, not 3"):
        given.grow(np.zeros((3, 1)), np.ones(3), rng)
    with pytest.raises(ValueError, match="cannot take new points"):
        given.grow(np.zeros((2, 1)), np.ones(2), rng)[0].place(np.zeros((1, 1)))


@pytest.mark.parametrize("filler", [" ", "["])
def test_a_long_run_in_a_name_is_passed_once(filler):
    """At this length, passing it again from each position would outlast any test run."""
    text = f"(A{filler * 3_000_000}x:1,B:2);"
    assert len(_plain(text)) == (len(text) if filler == " " else 2)
