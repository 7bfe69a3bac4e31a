from functools import partial

import numpy as np
import pytest
import searchers
from searchers import brute_force

from tswindex.backends.inverted import InvertedSearcher
from tswindex.base.rows import DenseRows

search = partial(searchers.search, InvertedSearcher)


def sparse_rows(rng, count, width=400, signed=False):
    """Columns from full to rare, with values over three orders of magnitude."""
    filled = rng.random((count, width)) < 3 / np.arange(1, width + 1)
    values = filled * 10 ** rng.uniform(-3, 0, (count, width))
    return values * rng.choice([-1, 1], values.shape) if signed else values


@pytest.mark.parametrize("scale", [1e-150, 1e-8, 1, 1e8, 1e150])
@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize(("count", "k"), [(1, 1), (17, 30), (64, 64), (700, 1), (700, 10)])
def test_equals_brute_force(rng, scale, signed, count, k):
    stored, queries = (sparse_rows(rng, n, signed=signed) * scale for n in (count, 5))
    assert search(stored, queries, k)[0] == brute_force(stored, queries, k)


def test_few_rows_need_an_exact_distance(rng):
    assert search(sparse_rows(rng, 2000), sparse_rows(rng, 20), 10)[1] < 20 * 40


def test_near_duplicates_and_ties(rng):
    stored = sparse_rows(rng, 5).repeat(60, axis=0)
    stored[::2] *= 1 + 1e-9 * rng.random(stored[::2].shape)
    assert search(stored, stored[::31], 45)[0] == brute_force(stored, stored[::31], 45)


def test_outliers_zero_rows_and_rows_that_share_nothing(rng):
    stored = sparse_rows(rng, 500)
    stored[3] *= 1e9
    stored[4] *= 1e60
    stored[5:9] = 0
    alien = np.zeros((1, 400))
    alien[0, -1], stored[:, -1] = 1, 0
    queries = np.vstack([stored[2:6], stored[3] * 1.01, stored[4] * 0.9, stored[20] * 1e5, alien])
    assert search(stored, queries, 7)[0] == brute_force(stored, queries, 7)
    assert search(stored * 0, queries, 3)[0] == [[0, 1, 2]] * len(queries)


def test_more_dense_lists_than_sixteen_bits_can_sum(rng):
    stored, queries = 1 + rng.random((100, 3000)), 1 + rng.random((3, 3000))
    assert search(stored, queries, 5)[0] == brute_force(stored, queries, 5)


def test_k_may_exceed_the_rows_of_a_later_segment(rng):
    stored, queries = sparse_rows(rng, 450), sparse_rows(rng, 20)
    for k in (49, 50, 51, 100, 300, 450):
        found = search(stored, queries, k, segments=[400])[0]
        assert found == brute_force(stored, queries, k)


def test_a_far_query_on_very_many_dense_lists(rng):
    """Each pass over 256 lists takes from the bound less than float32 resolves."""
    stored, queries = 1 + 0.01 * rng.random((8, 60_000)), np.full((8, 60_000), 2.0)
    queries[:, -1], stored[:, -1] = 2.0 ** np.linspace(33, 35, 8), 0
    assert search(stored, queries, 2)[0] == brute_force(stored, queries, 2)


@pytest.mark.parametrize("scale", [1e-12, 1e-44, 1e-47])
def test_rows_far_below_one_step(rng, scale):
    """Row 0 shares the query's column, and row 1, which is nearer, does not."""
    stored = sparse_rows(rng, 100)
    stored[:2], stored[:, -2:] = 0, 0
    stored[0, -1], stored[1, -2] = 9 * scale, scale
    assert search(stored, stored[:1] / 9, 1)[0] == [[1]]


@pytest.mark.parametrize(("name", "value"), [("starts", 10**9), ("keys", -1), ("step", 0)])
def test_unsound_arrays_are_refused(rng, name, value):
    arrays = InvertedSearcher.build(100, lambda start, stop: DenseRows(sparse_rows(rng, 100)), 1)
    arrays[name][len(arrays[name]) // 2] = value
    with pytest.raises(ValueError, match=name):
        InvertedSearcher(arrays, 100)
