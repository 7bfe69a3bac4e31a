"""The exact back ends over sketches give a brute-force search's answers, whatever the rows."""

import numpy as np
import pytest
from searchers import as_rows, brute_force, build, distances, search, walks

from tswindex.backends import dense
from tswindex.backends.dense import DenseSearcher
from tswindex.backends.flat import FlatSearcher


@pytest.fixture(params=["kept rows", "codes alone", "faiss-flat"])
def kind(request, monkeypatch):
    if request.param == "codes alone":
        monkeypatch.setattr(dense, "_SMALL", 0)
    return FlatSearcher if request.param == "faiss-flat" else DenseSearcher


def with_outliers(rng, count):
    return walks(rng, count) * np.where(rng.random((count, 1)) < 0.05, 1e9, 1)


ROWS = {
    "walks": walks,
    "noise": lambda rng, n: rng.normal(size=(n, 130)),
    "one column": lambda rng, n: rng.normal(size=(n, 1)),
    "tiny": lambda rng, n: walks(rng, n) * 1e-200,
    "huge": lambda rng, n: walks(rng, n) * 1e200,
    "far from zero": lambda rng, n: walks(rng, n) + 1e12,
    "outliers": with_outliers,
    "rows of all scales": lambda rng, n: walks(rng, n) * 10.0 ** rng.integers(-80, 80, (n, 1)),
    "columns of all scales": lambda rng, n: walks(rng, n) * np.logspace(-8, 8, 600),
    "ties": lambda rng, n: rng.integers(0, 2, (n, 5)).astype(float),
    "near copies": lambda rng, n: walks(rng, 3)[rng.integers(0, 3, n)] + 1e-9 * walks(rng, n),
    "bounds that are tight": lambda rng, n: (1 + rng.random((n, 1)) * 1e-6) ** 9 * rng.random(600),
    "zeros": lambda rng, n: np.zeros((n, 70)),
    "mostly zeros": lambda rng, n: rng.normal(size=(n, 3000)) * (rng.random((n, 3000)) < 0.002),
}


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("name", ROWS)
def test_answers_are_exact(kind, name, sparse, rng):
    rows = ROWS[name](rng, 206)
    matrix, queries = rows[:203], rows[200:]
    assert search(kind, matrix, queries, sparse=sparse)[0] == brute_force(matrix, queries)


@pytest.mark.parametrize("count", [1, 2, 15, 16, 17, 39])
@pytest.mark.parametrize("k", [1, 10, 50])
def test_few_rows(kind, count, k, rng):
    matrix, queries = walks(rng, count), walks(rng, 2)
    assert search(kind, matrix, queries, k)[0] == brute_force(matrix, queries, k)


@pytest.mark.parametrize("share", [0, 0.005, 0.5])
def test_a_batch_over_several_segments_with_a_filter(kind, share, rng):
    matrix, queries, allowed = walks(rng, 900), walks(rng, 37), rng.random(900) < share
    found, _ = search(kind, matrix, queries, allowed=allowed, segments=3)
    assert found == brute_force(matrix, queries, allowed=allowed)


@pytest.mark.parametrize("k", [3, 400])
def test_radius(kind, k, rng):
    matrix = walks(rng, 400)
    for radius in 0, np.sort(distances(matrix[:1], matrix)[0])[90]:
        found, _ = search(kind, matrix, matrix[:3], k, radius=radius)
        assert found == brute_force(matrix, matrix[:3], k, radius=radius)


@pytest.mark.parametrize("sparse", [False, True])
def test_queries_wider_than_the_rows(kind, sparse, rng):
    matrix, queries = walks(rng, 100)[:, :590], walks(rng, 3)
    assert search(kind, matrix, queries, sparse=sparse)[0] == brute_force(matrix, queries)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("width", [300, 590, 600])
def test_chunks_of_rows_differ_in_width(kind, sparse, width, rng):
    matrix, queries = walks(rng, 700) + 5, walks(rng, 3) + 5
    matrix[np.arange(700) != 300, 590:] = queries[:, width:] = 0

    def rows(start, stop):
        return as_rows(matrix[start:stop, : 600 if start <= 300 < stop else 590], sparse)

    found, _ = search(kind, matrix, queries[:, :width], 700, sparse=sparse, arrays=kind.build(700, rows, 1))
    assert found == brute_force(matrix, queries, 700)


@pytest.mark.parametrize("scale", [1e3, 1e10, 1e300])
def test_queries_far_from_the_rows(kind, scale, rng):
    matrix, queries = walks(rng, 100) * 1e-20, walks(rng, 3) * 1e-20 * scale
    assert search(kind, matrix, queries)[0] == brute_force(matrix, queries)


@pytest.mark.parametrize("rows", [walks, with_outliers])
def test_few_rows_are_reranked(kind, rows, rng):
    assert search(kind, rows(rng, 2000), walks(rng, 10))[1] <= 10 * 25


def test_large_sets_of_small_items_keep_no_rows(monkeypatch, rng):
    monkeypatch.setattr(dense, "_SMALL", 0)
    matrix = walks(rng, 1000)
    assert sum(array.nbytes for array in build(DenseSearcher, matrix, points=9).values()) < 620 * 1000
    assert len(build(DenseSearcher, matrix, points=1000)["rows"]) == 1000
