import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tswindex.backends.matrix import l1_matrix
from tswindex.base.rows import DenseRows

layouts = pytest.mark.parametrize(
    "rows", [DenseRows, lambda x: DenseRows(x).sparse()], ids=["dense", "sparse"]
)


def signed(rng, count, width=150):
    """Rows whose columns range from full to rare."""
    return rng.normal(size=(count, width)) * (rng.random((count, width)) < 3 / np.arange(1, width + 1))


@layouts
@pytest.mark.parametrize(("n", "m"), [(1, 1), (3, 70), (261, 33), (2, 17_000)])
def test_equals_scipy(rng, rows, n, m):
    a, b = signed(rng, n), signed(rng, m)
    np.testing.assert_allclose(l1_matrix(rows(a), rows(b)), cdist(a, b, "cityblock"), rtol=1e-11)


@layouts
def test_against_itself_is_exactly_symmetric_on_any_number_of_threads(rng, rows):
    a = signed(rng, 601)
    matrix = l1_matrix(rows(a), threads=3)
    np.testing.assert_allclose(matrix, cdist(a, a, "cityblock"), rtol=1e-11)
    assert (matrix == matrix.T).all()
    assert (matrix == l1_matrix(rows(a), threads=1)).all()


@layouts
def test_near_duplicates_keep_their_digits(rng, rows):
    a = signed(rng, 40) * 1e6
    b = np.vstack([a, a * (1 + 1e-13 * rng.normal(size=a.shape)), a + 1e-4 * signed(rng, 40)])
    matrix = l1_matrix(rows(a), rows(b))
    np.testing.assert_allclose(matrix, cdist(a, b, "cityblock"), rtol=1e-11)
    assert not matrix.diagonal().any()


@layouts
@pytest.mark.parametrize("width", [0, 5])
def test_rows_of_zeros(rows, width):
    assert l1_matrix(rows(np.zeros((2, width)))).tolist() == [[0, 0], [0, 0]]
    assert l1_matrix(rows(np.zeros((1, width))), rows(np.ones((1, width)))).tolist() == [[width]]


@layouts
def test_narrower_rows_are_zero_in_the_further_columns(rows):
    narrow, wide = rows(np.array([[1.0, -2]])), rows(np.array([[1.0, 2, -3]]))
    assert l1_matrix(narrow, wide) == l1_matrix(wide, narrow) == 7
