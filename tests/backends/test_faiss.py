"""The approximate back ends, and what all those over sketches do with damaged arrays, threads and forks."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from searchers import brute_force, build, search, walks
from sklearn.metrics.pairwise import manhattan_distances

from tswindex.backends.dense import DenseSearcher
from tswindex.backends.faiss import HnswSearcher, IvfSearcher
from tswindex.backends.flat import FlatSearcher, library, serially
from tswindex.backends.inverted import InvertedSearcher
from tswindex.base.rows import SparseRows
from tswindex.measures import offsets_of

APPROXIMATE = [IvfSearcher, HnswSearcher]
ALL = [DenseSearcher, FlatSearcher, *APPROXIMATE]
MATRIX, QUERIES = np.split(walks(np.random.default_rng(1), 8020, 200), [8000])


@cache
def built(kind):
    return build(kind, MATRIX)


def recall(found, true):
    return np.mean(
        [len(set(ours) & set(theirs)) / len(theirs) for ours, theirs in zip(found, true, strict=True)]
    )


@pytest.mark.parametrize("kind", APPROXIMATE)
def test_effort_buys_recall(kind):
    true = brute_force(MATRIX, QUERIES)
    low, usual, high = (
        recall(search(kind, MATRIX, QUERIES, effort=effort, arrays=built(kind))[0], true)
        for effort in (1e-9, 1, 1e300)
    )
    assert 0.5 < low < usual <= high == 1
    assert usual >= 0.97


def test_the_graph_is_the_one_that_faiss_builds_from_all_rows_at_once():
    faiss, arrays = library(), built(HnswSearcher)
    whole = faiss.IndexHNSWFlat(arrays["sketches"].shape[1], 16, faiss.METRIC_L1)
    serially(whole.add, arrays["sketches"])
    assert np.array_equal(arrays["links"], faiss.vector_to_array(whole.hnsw.neighbors))


@pytest.mark.parametrize("kind", APPROXIMATE)
@pytest.mark.parametrize("share", [0, 0.0005, 0.02, 0.6, 0.95])
@pytest.mark.parametrize("order", ["at random", "the farthest"])
def test_k_hits_under_any_filter(kind, share, order, rng):
    scores = rng.random(len(MATRIX)) if order == "at random" else -abs(MATRIX - QUERIES[0]).sum(axis=1)
    allowed = scores.argsort().argsort() < share * len(MATRIX)
    found, _ = search(kind, MATRIX, QUERIES[:5], allowed=allowed, arrays=built(kind))
    assert {len(hits) for hits in found} == {min(10, allowed.sum())}
    assert not share or recall(found, brute_force(MATRIX, QUERIES[:5], allowed=allowed)) >= 0.9


@pytest.mark.parametrize("kind", APPROXIMATE)
@pytest.mark.parametrize("count", [1, 2, 3, 30])
def test_few_rows_are_searched_exactly_and_quietly(kind, count, capfd):
    assert search(kind, MATRIX[:count], QUERIES)[0] == brute_force(MATRIX[:count], QUERIES)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("kind", APPROXIMATE)
@pytest.mark.parametrize("distinct", [1, 5])
def test_copies(kind, distinct):
    matrix = np.tile(MATRIX[:distinct], (2000 // distinct, 1))
    found, _ = search(kind, matrix, matrix[:distinct])
    assert (np.array(found) % distinct == np.arange(distinct)[:, None].repeat(10, axis=1)).all()


@pytest.mark.parametrize("kind", APPROXIMATE)
@pytest.mark.parametrize("sparse", [False, True])
def test_outliers_do_not_spoil_recall(kind, sparse):
    matrix = MATRIX[:2500].copy()
    matrix[::500] *= 1e100
    assert recall(search(kind, matrix, QUERIES, sparse=sparse)[0], brute_force(matrix, QUERIES)) >= 0.95


@pytest.mark.parametrize("kind", APPROXIMATE)
def test_wide_sparse_rows_of_unequal_length(kind, rng):
    """Like documents on topics: long ones cancel most in a sketch, and must not crowd out the rest."""
    count, width = 5400, 50_000
    topics = rng.integers(0, width, (300, 2000))
    words = [
        np.unique(topics[row % 300, rng.zipf(1.2, rng.integers(20, 2000)) % 2000]) for row in range(count)
    ]
    values = np.concatenate([np.full(len(row), 1 / len(row)) for row in words])
    matrix = csr_matrix((values, np.concatenate(words), offsets_of([*map(len, words)])), (count, width))

    def rows(start, stop):
        part = matrix[start:stop]
        return SparseRows(part.indptr.astype(np.int64), part.indices, part.data, width)

    searcher = kind(kind.build(count, rows, 1), count)
    (own,) = searcher.candidates(rows(0, 20), np.ones(count, bool), 10, np.full(20, np.inf), 1)
    found = [own.items[own.queries == query] for query in range(20)]
    assert max(map(len, found)) < 200
    assert recall(found, manhattan_distances(matrix[:20], matrix).argsort()[:, :10]) >= 0.9


@pytest.mark.parametrize("kind", ALL)
def test_builds_repeat(kind):
    first, second = build(kind, MATRIX[:500]), build(kind, MATRIX[:500])
    assert all(np.array_equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize("kind", [*ALL, InvertedSearcher])
def test_arrays_of_the_wrong_form_are_refused(kind):
    arrays = built(kind)
    for name, array in arrays.items():
        for wrong in array[:-1], array[None], array.astype(bool), np.repeat(array, 2, axis=0)[::2]:
            if (wrong.size > 1 or wrong.shape != array.shape) and (name, wrong.ndim) != ("centroids", 2):
                with pytest.raises(ValueError):
                    kind(arrays | {name: wrong}, len(MATRIX))
        with pytest.raises(ValueError, match=f"'{name}' is missing"):
            kind({other: arrays[other] for other in arrays if other != name}, len(MATRIX))


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (DenseSearcher, "buckets", 256),
        (DenseSearcher, "steps", 0),
        (DenseSearcher, "grain", np.nan),
        (FlatSearcher, "unit", 0),
        (FlatSearcher, "centre", np.inf),
        (FlatSearcher, "sketches", np.nan),
        (IvfSearcher, "lists", -1),
        (IvfSearcher, "lists", 10**6),
        (IvfSearcher, "centroids", np.inf),
        (HnswSearcher, "links", len(MATRIX)),
        (HnswSearcher, "links", -2),
        (HnswSearcher, "levels", 0),
        (HnswSearcher, "levels", 99),
        (HnswSearcher, "entry", -1),
        (HnswSearcher, "copies", len(MATRIX)),
        (HnswSearcher, "copies", len(MATRIX) - 1),
    ],
)
def test_numbers_out_of_range_are_refused(kind, name, value):
    array = built(kind)[name].copy()
    array.flat[-1] = value
    with pytest.raises(ValueError, match=name):
        kind(built(kind) | {name: array}, len(MATRIX))


def test_a_link_to_a_row_of_a_lower_level_is_refused():
    arrays = built(HnswSearcher)
    links = np.full_like(arrays["links"], arrays["levels"].argmin())
    with pytest.raises(ValueError, match="on level 1"):
        HnswSearcher(arrays | {"links": links}, len(MATRIX))


@pytest.mark.parametrize("kind", ALL)
def test_many_threads_share_a_searcher(kind):
    searcher = kind(built(kind), len(MATRIX))

    def answers(effort):
        return search(lambda *_: searcher, MATRIX, QUERIES[:4], effort=effort, arrays=built(kind))[0]

    efforts = [0.2, 1, 3] * 4
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(answers, efforts)) == [answers(effort) for effort in efforts[:3]] * 4


FORK = """
import os, signal, sys
import numpy as np
from searchers import search, walks
from tswindex.backends.faiss import HnswSearcher, IvfSearcher
from tswindex.backends.flat import FlatSearcher

assert "faiss" not in sys.modules
rows = walks(np.random.default_rng(0), 2000, 64)
answers = lambda: [search(kind, rows, rows[:30])[0] for kind in (FlatSearcher, IvfSearcher, HnswSearcher)]
first = answers()
import faiss
assert faiss.omp_get_max_threads() == 3
faiss.IndexHNSWFlat(64, 8).add(rows[:500])  # starts OpenMP's threads, as a user's own code may
if not os.fork():
    signal.alarm(60)
    os._exit(answers() != first)
assert os.wait()[1] == 0
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_faiss_is_imported_late_keeps_its_settings_and_survives_a_fork():
    environment = os.environ | {"OMP_NUM_THREADS": "3"}
    subprocess.run([sys.executable, "-c", FORK], cwd=Path(__file__).parents[1], env=environment, check=True)
