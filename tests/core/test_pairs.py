"""Pairs and groups against a whole matrix."""

import tracemalloc

import made_up
import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

import tswindex as tw
from tswindex.backends.prefixes import Prefixes, PrefixIndex
from tswindex.base.rows import SparseRows
from tswindex.core import pairs as module


@pytest.fixture(params=[0, np.inf], ids=["search", "prefixes"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(module, "_VISITS_AN_ENTRY", request.param or -1)


def check(index, radius, matrix, ids, **options):
    near = np.triu((matrix <= radius * (1 + 1e-11)) & np.isfinite(matrix), 1)
    expected = {(ids[i], ids[j]): matrix[i, j] for i, j in np.argwhere(near)}
    found = index.pairs(radius, **options)
    assert len(found) == len(expected)
    assert {(a, b): distance for a, b, distance in found} == pytest.approx(expected, rel=1e-9, abs=1e-14)
    assert list(found) == sorted(
        found, key=lambda pair: (pair.distance, ids.index(pair.a), ids.index(pair.b))
    )
    assert (found.distances <= radius).all()
    labels = connected_components(near, directed=False)[1]
    groups = [[ids[i] for i in np.flatnonzero(labels == label)] for label in dict.fromkeys(labels)]
    assert index.groups(radius, **options) == sorted((g for g in groups if len(g) > 1), key=len, reverse=True)


def changed_index(name, rng, **options):
    """With several segments, deleted items and a large set of copies."""
    index = made_up.index(name, 90, rng, **options)
    index.insert([index[3]] * 34 + made_up.items(name, 6, rng))
    index.insert(made_up.items(name, 4, rng), ids=["a", "b", "c", "d"])
    index.delete([0, 17, 90, "b"])
    return index


@pytest.mark.parametrize("name", made_up.SPACES)
def test_tsw_pairs_are_those_of_the_matrix(name, rng, either_way):
    index = changed_index(name, rng)
    matrix = index.pairwise()
    finite = matrix[np.isfinite(matrix) & (matrix > 1e-9)]
    for radius in 0, *np.quantile(finite, [0.01, 0.3], method="lower"), np.inf:  # some are on the radius
        check(index, radius, matrix, index.ids)


@pytest.mark.parametrize("name", made_up.SPACES)
def test_wasserstein_pairs_are_those_of_the_matrix(name, rng):
    index, options = changed_index(name, rng), {"distance": "wasserstein", "order": 2}
    matrix = index.pairwise(**options)
    check(index, np.quantile(matrix[matrix > 1e-6], 0.05, method="lower"), matrix, index.ids, **options)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("diagrams", {"trees": "partition"}),
        ("clouds", {"trees": "height"}),
        ("clouds", {"backend": "faiss-hnsw"}),
    ],
)
def test_pairs_are_exact_on_other_trees_and_back_ends(name, options, rng, either_way):
    index = changed_index(name, rng, **options)
    matrix = index.pairwise()
    check(index, np.quantile(matrix[matrix > 1e-9], 0.1, method="lower"), matrix, index.ids)


def test_pairs_take_filters(rng, either_way):
    index = made_up.index("documents", 100, rng)
    matrix = index.pairwise()[20:60, 20:60]
    check(index, 0.8, matrix, list(range(20, 60)), where={"number": {"$gte": 20}}, only=range(60))


@pytest.mark.parametrize("scale", [1e-200, 1, 1e100])
@pytest.mark.parametrize("equal_norms", [False, True])
def test_prefixes_miss_no_pair_of_rows(scale, equal_norms, rng):
    """With both signs, empty rows, and levels that mislead and are too few."""
    dense = rng.integers(-3, 4, (150, 60)) * (rng.random((150, 60)) < rng.random((150, 1)) ** 3)
    dense[100:] = dense[:50] + (rng.random((50, 60)) < 0.05)
    norms = abs(dense).sum(axis=1, keepdims=True)
    dense = scale * (20 * dense / norms.clip(1))[norms[:, 0] > 0] if equal_norms else scale * dense * 1.0
    matrix, distances = csr_array(dense), cdist(dense, dense, "cityblock")
    rows = SparseRows(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data, 60)
    levels, least_norm = rng.integers(90, size=110, dtype=np.uint8), abs(dense).sum(axis=1).min()
    for radius in 0.0, 2.0 * scale, 9.0 * scale:
        index = PrefixIndex(Prefixes.of(rows, levels, radius, least_norm))
        found = [
            tuple(sorted(pair)) for own in index.blocks(16) for pair in np.transpose(index.candidates(*own))
        ]
        assert set(map(tuple, np.argwhere(np.triu(distances <= radius, 1)))) <= set(found)
        assert len(found) == len(set(found)) < len(dense) ** 2 / 4


def test_a_light_row_that_the_sample_lacks_is_paired(monkeypatch):
    """Its norm is far below that of any other, and it shares nothing with them."""
    monkeypatch.setattr(module, "_FEWEST_SAMPLED", 2)
    monkeypatch.setattr(module, "_VISITS_AN_ENTRY", np.inf)
    index = tw.Index(tw.Phylogeny(f"({','.join(f't{n}:{1 if n else 0.01}' for n in range(30))});"))
    index.insert([{f"t{n}": 1} for n in range(30)])
    assert [pair[:2] for pair in index.pairs(1.1)] == [(0, n) for n in range(1, 30)]


def test_ten_thousand_copies_make_one_group_in_little_memory(rng):
    index = made_up.index("documents", 50, rng)
    index.insert([made_up.WORDS[20:]] * 10_000)
    index.groups(0.0, only=range(60))
    tracemalloc.start()
    groups = index.groups(0.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert groups[0] == list(range(50, 10_050))
    assert peak < 20e6
    with pytest.raises(ValueError, match=r"more than 25,000,000 pairs.*ask only for groups"):
        index.pairs(0.0)


def test_near_copies_that_are_grouped_are_not_compared_again(rng, either_way, monkeypatch):
    counts, connect = [], module.connect
    monkeypatch.setattr(module, "connect", lambda links, a, b: (counts.append(len(a)), connect(links, a, b)))
    monkeypatch.setattr(module, "_POINTS_A_BLOCK", 100)
    index = tw.Index(made_up.space("documents"))
    index.insert([{"w1": 1, "w2": 1, "w3": 1 + rng.random() / 100} for _ in range(2000)])
    assert index.groups(0.1, threads=1) == [index.ids]
    assert sum(counts) < 2000 * 100


def test_pairs_of_few_items_and_bad_radii():
    index = tw.Index(tw.PointClouds())
    assert (list(index.pairs(1)), index.groups(1)) == ([], [])
    index.insert([[[0]], [[3]], [[1]]], ids=["a", 7, "c"])
    found = index.pairs(2, distance="wasserstein")
    assert (list(found), found[-1].a, found[:1].b) == ([("a", "c", 1), (7, "c", 2)], 7, ["c"])
    assert found.to_frame().to_dict("list") == {"a": ["a", 7], "b": ["c", "c"], "distance": [1, 2]}
    for radius in -1, np.nan, None, [1]:
        with pytest.raises(ValueError, match="radius is"):
            index.pairs(radius)
