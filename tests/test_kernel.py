import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tswindex.kernel import fisher_ratios, kernel_matrix, quantile_t


def test_kernel_is_never_nan_and_leaves_the_distances_alone():
    distances = np.array([[0, 2, np.inf, 1e308]])
    assert kernel_matrix(distances, 10).tolist() == [[1, np.exp(-20), 0, 0]]
    assert distances[0, 1] == 2


def test_quantile_passes_over_zeros_and_infinities():
    assert quantile_t([[0, 0, 1], [2, 3, np.inf]]) == 0.5
    assert quantile_t([[0, np.inf], [np.inf, 0]]) == 1


def test_quantile_of_a_large_matrix(rng):
    distances = rng.random((900, 900))
    assert quantile_t(distances, 0.2) == quantile_t(distances, 0.2) == pytest.approx(5, rel=0.02)
    distances[:] = 0
    distances[3, 4] = 8
    assert quantile_t(distances) == 1 / 8


@pytest.mark.parametrize("regularisation", [1e-3, 1e-7, 1.0])
def test_fisher_ratios_equal_their_definition(rng, regularisation):
    n = 25
    points = rng.normal(size=(n, 3)) + 3 * (np.arange(n) >= 9)[:, None]
    points[4] = points[2]
    kernel = kernel_matrix(cdist(points, points, "cityblock"), 0.2)
    spectrum, vectors = np.linalg.eigh(kernel)
    features = vectors * np.sqrt(spectrum.clip(0))
    expected = [0.0]
    for k in range(1, n):
        parts = features[:k], features[k:]
        pooled = sum(len(part) * np.cov(part.T, bias=True) for part in parts if len(part) > 1) / n
        gap = parts[1].mean(axis=0) - parts[0].mean(axis=0)
        expected.append(k * (n - k) / n * gap @ np.linalg.solve(pooled + regularisation * np.eye(n), gap))
    ratios = fisher_ratios(kernel, regularisation)
    np.testing.assert_allclose(ratios, expected, rtol=1e-6)
    assert ratios.argmax() == 9


def test_a_constant_sequence_has_no_change():
    assert not fisher_ratios(np.ones((6, 6))).any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kernel_matrix([[0]], 0), "t is 0"),
        (lambda: kernel_matrix([[0]], np.inf), "t is inf"),
        (lambda: kernel_matrix([[0]], None), "t is None"),
        (lambda: kernel_matrix([[0, np.nan]], 1), r"distances\[0, 1\] is nan"),
        (lambda: quantile_t([[0], [-2]]), r"distances\[1, 0\] is -2"),
        (lambda: quantile_t([[1]], 50), "quantile is 50"),
        (lambda: fisher_ratios(np.ones((2, 3))), r"shape \(2, 3\)"),
        (lambda: fisher_ratios([[1, np.inf], [np.inf, 1]]), r"kernel\[0, 1\] is inf"),
        (lambda: fisher_ratios([[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: fisher_ratios(np.eye(2), 0), "regularisation is 0"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
