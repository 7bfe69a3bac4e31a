"""Rounding in the weights is not multiplied by the length of a branch."""

import numpy as np
import pytest
import rational
from scipy import sparse
from test_magnitudes import check_pair, check_search, close

import tswindex as tw


def clades(rng, size, long):
    """Three clades of `size` tips, each on a `long` branch."""
    parent = np.r_[-1, 0, 0, 0, np.repeat([1, 2, 3], size)]
    length = np.r_[0, long, long, long, rng.random(3 * size)]
    return tw.GivenTree(parent, length, names=[f"t{tip}" for tip in range(3 * size)])


def samples(rng, size, count):
    """Counts with the same share in each clade, and those counts in a unit of their own."""
    spread = rng.dirichlet(np.ones(size))
    counts = np.hstack([rng.multinomial(share * size, spread, count) for share in (1, 2, 7)])
    return counts.tolist(), counts * rng.random((count, 1))


@pytest.mark.parametrize("long", [1e6, 1e12, 1e30])
@pytest.mark.parametrize(
    ("a", "b", "moved"),
    [({"A": 0.3, "B": 0.1}, {"B": 1}, 0.75), ({"A": 1, "B": 2, "C": 7}, {"B": 3, "C": 7}, 0.1)],
)
def test_worked_by_hand(long, a, b, moved):
    space = tw.Phylogeny(f"((A:0.5,B:0.5):{long},C:1);")
    for order in 1, 2, 8, 32:
        check_pair(space, a, b, order, moved ** (1 / order))
    index = tw.Index(space)
    index.insert([a, b])
    assert index.query(a).distances == close([0, moved])
    assert index.pairwise() == close(np.array([[0, moved], [moved, 0]]))


def test_a_tiny_weight_crosses_a_long_branch():
    space = tw.Phylogeny("((A:0.5,B:0.5):1e12,C:1);")
    check_pair(space, {"A": 0.3, "B": 0.1, "C": 4e-17}, {"B": 1}, 1, 0.75 + 1e-4)


@pytest.mark.parametrize("size", [3, 40])
def test_exact_search(rng, size):
    tree, (counts, items) = clades(rng, size, 1e12), samples(rng, size, 30)
    expected = [rational.on_a_tree(tree, counts[0], row) for row in counts]
    check_search(tw.Phylogeny(tree), list(items), 1, expected)
    check_pair(tw.Phylogeny(tree), items[0], items[1], 1, expected[1])


@pytest.mark.parametrize("backend", ["inverted", "dense", "faiss-flat"])
@pytest.mark.parametrize(("size", "long"), [(4, 1e12), (4, 1e18), (200, 1e12)])
@pytest.mark.parametrize("space", [tw.Phylogeny, lambda tree: tw.Histograms(np.arange(len(tree.nodes)))])
def test_tsw(rng, backend, size, long, space):
    tree, (counts, items) = clades(rng, size, long), samples(rng, size, 100)
    expected = np.array([rational.on_a_tree(tree, counts[0], row) for row in counts])
    index = tw.Index(space(tree), trees=tree, backend=backend)
    index.insert(items)
    assert index.pairwise(items[:1], items)[0] == close(expected)
    for k in 1, 5, 100:
        hits = index.query(items[0], k)
        assert hits.distances == close(np.sort(expected)[:k])
        assert hits.distances == close(expected[hits.ids])
    for item in range(0, 100, 7):
        assert item in index.query_radius(items[0], expected[item] * (1 + 1e-9)).ids


def test_repeated_entries_add_up_without_drift():
    space = tw.Phylogeny("((A:0.5,B:0.5):1e12,C:1);")
    sample = sparse.csr_array((np.full(10_000, 0.1), np.repeat([0, 1, 2], [1000, 2000, 7000]), [0, 10_000]))
    check_pair(space, sample, {"B": 3, "C": 7}, 1, 0.1)


def test_stored_weights_read_back_unchanged(rng):
    index = tw.Index(tw.Histograms(np.arange(3000)))
    index.insert(rng.random((20, 3000)) ** 9)
    for item, copy in enumerate(index.insert([index[item] for item in range(20)])):
        assert (index[item] == index[copy]).all()
