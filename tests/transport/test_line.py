"""Measures on a line, against POT, scipy and rational arithmetic."""

import numpy as np
import ot
import pytest
from scipy.stats import wasserstein_distance

import tswindex as tw

CLOUDS = tw.PointClouds()


def measure(rng, size):
    weights = rng.integers(1, 4, size) if rng.random() < 0.5 else rng.random(size) ** 4
    return tw.Measure(rng.normal(size=(size, 1)).round(rng.choice([1, 12])), weights / weights.sum())


def with_pot(a, b, order):
    return ot.emd2_1d(a.points, b.points, a.weights, b.weights, metric="minkowski", p=order) ** (1 / order)


@pytest.mark.parametrize("order", [1, 1.5, 2, 7])
def test_distances_and_plans_match_pot(order, rng):
    for n, m in [(1, 1), (1, 5), (2, 2), (900, 700), *rng.integers(1, 40, (30, 2))]:
        a, b = measure(rng, n), measure(rng, m)
        expected, moves = with_pot(a, b, order), CLOUDS.explain(a, b, order=order)
        assert CLOUDS.wasserstein(a, b, order=order) == pytest.approx(expected, rel=1e-9)
        assert CLOUDS.wasserstein(a, a, order=order) == 0
        assert sum(move.cost for move in moves) == pytest.approx(expected**order, rel=1e-9)
        assert len({(move.source, move.target) for move in moves}) == len(moves)
        for point in a.points[:3]:
            given = sum(move.mass for move in moves if move.source == tuple(point))
            assert given == pytest.approx(a.weights[a.points[:, 0] == point].sum())


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_million_bins_match_scipy(shuffled, rng):
    bins, (a, b) = rng.permutation(10**6) if shuffled else np.arange(10**6), rng.random((2, 10**6))
    expected = wasserstein_distance(bins, bins, a, b)
    assert tw.Histograms(bins).wasserstein(a, b) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("order", [1, 2, 32])
def test_the_tails_of_long_spectra_keep_their_digits(order):
    bins = np.arange(30_000.0)
    peak = np.exp(-(((bins - 15_000) / 500) ** 2))
    assert tw.Histograms(bins).wasserstein(peak, np.roll(peak, 7), order=order) == pytest.approx(7, rel=1e-10)


def test_rounding_is_not_charged_but_a_tiny_weight_in_the_middle_is():
    line = tw.Histograms([0, 1e-30, 99, 200])
    assert line.wasserstein([0.1, 0.2, 0, 0.7], [0.3, 0, 0, 0.7], order=8) == pytest.approx(
        1e-30 * 0.2**0.125, abs=0
    )
    assert line.wasserstein([1, 0, 2e-80, 1], [1, 0, 0, 1], order=8) == pytest.approx(99e-10, abs=0)


@pytest.mark.parametrize("size", [30, 20_000])
@pytest.mark.parametrize("order", [1, 3])
def test_search_equals_a_scan(size, order, rng):
    bins = np.linspace(0, 1, size)
    items = np.exp(-(((bins - rng.random((41, 1))) / rng.uniform(0.1, 0.3, (41, 1))) ** 2))
    items /= items.sum(axis=1, keepdims=True)
    index = tw.Index(tw.Histograms(bins))
    index.insert(items[1:])
    expected = np.array(
        [with_pot(tw.Measure(bins, items[0]), tw.Measure(bins, item), order) for item in items[1:]]
    )
    hits = index.query(items[0], 5, distance="wasserstein", order=order)
    assert hits.ids == expected.argsort()[:5].tolist()
    assert hits.distances == pytest.approx(np.sort(expected)[:5], rel=1e-7)
    assert hits.stages["solved"] < 25
