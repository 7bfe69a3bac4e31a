import itertools
import math

import numpy as np
import ot
import pytest
from scipy.optimize import linear_sum_assignment, linprog
from scipy.spatial.distance import cdist

from tswindex.transport.costs import MAX_ORDER, cost_matrix
from tswindex.transport.solvers import simplex
from tswindex.transport.solvers.simplex import check_size, dual_value


def solve(cost, a, b, threshold):
    return simplex.solve(cost, a, b, threshold)[0]


def solve_plan(cost, a, b):
    return simplex.solve(cost, a, b, np.inf)[1]


def weights(rng, n, uniform=False):
    values = np.ones(n) if uniform else rng.random(n) ** 3 + 1e-3
    return values / values.sum()


def distance(x, y, a, b, order):
    cost, unit = cost_matrix(x, y, float(order))
    return unit * solve(cost, a, b, np.inf) ** (1 / order)


def problems(rng, count, largest=45):
    """Every other one is degenerate: equal weights, and points that repeat on a small grid."""
    for case in range(count):
        n, m = rng.integers(1, largest, 2)
        m = n if case % 3 == 0 else m
        x, y = (rng.integers(0, 4, (k, 2)) if case % 2 else rng.normal(size=(k, 2)) for k in (n, m))
        yield cdist(x, y) ** rng.integers(1, 3), weights(rng, n, case % 4), weights(rng, m, case % 4)


@pytest.mark.parametrize("d", [1, 2, 3, 384])
@pytest.mark.parametrize("order", [1.0, 1.5, 2.0, 7.0])
def test_costs_match_scipy(rng, d, order):
    for n, m in itertools.product([0, 1, 3, 6, 67, 130], [0, 1, 5, 16, 17, 50]):
        x, y = rng.normal(size=(n, d)) + 1e6, rng.normal(size=(m, d)) + 1e6
        cost, unit = cost_matrix(x, y, order)
        np.testing.assert_allclose(unit * cost ** (1 / order), cdist(x, y), rtol=1e-12)


def test_optimum_bound_and_plan_match_pot(rng):
    for cost, a, b in itertools.chain(problems(rng, 600), problems(rng, 12, 400)):
        optimum = solve(cost, a, b, np.inf)
        assert optimum == pytest.approx(ot.emd2(a, b, cost), rel=1e-10, abs=1e-14)
        rows, columns, masses = solve_plan(cost, a, b)
        assert masses.min() > 0
        assert masses @ cost[rows, columns] == pytest.approx(optimum, rel=1e-12)
        np.testing.assert_allclose(np.bincount(rows, masses), a, atol=1e-13)
        np.testing.assert_allclose(np.bincount(columns, masses), b, atol=1e-13)


def test_whole_and_zero_masses_match_linprog(rng):
    for _ in range(60):
        n, m = rng.integers(1, 12, 2)
        plan, cost = rng.integers(0, 9, (n, m)) * (rng.random((n, m)) < 0.2), rng.random((n, m))
        a, b = plan.sum(1).astype(float), plan.sum(0).astype(float)
        sums = np.vstack([np.kron(np.eye(n), np.ones(m)), np.kron(np.ones(n), np.eye(m))])
        expected = linprog(cost.ravel(), A_eq=sums, b_eq=np.r_[a, b]).fun
        assert solve(cost, a, b, np.inf) == pytest.approx(expected, rel=1e-9)


def test_stops_early_only_above_the_limit(rng):
    stopped = 0
    for cost, a, b in problems(rng, 200, 120):
        optimum = solve(cost, a, b, np.inf)
        assert solve(cost, a, b, optimum) == optimum
        found = solve(cost, a, b, 0.5 * optimum)
        assert found in (optimum, np.inf)
        stopped += found == np.inf
    assert stopped > 100


@pytest.mark.parametrize("order", [1, 2, 3.5, MAX_ORDER])
@pytest.mark.parametrize("scale", [1e-8, 1, 1e8])
@pytest.mark.parametrize("shift", [0, 1e7])
def test_any_scale_and_origin(rng, order, scale, shift):
    """On a line the sorted plan is optimal, so the oracle needs no tolerance of its own."""
    for n, m in rng.integers(1, 60, (10, 2)):
        x, y = ((rng.normal(size=(k, 1)) + shift) * scale for k in (n, m))
        gaps = np.abs(np.sort(x.repeat(m)) - np.sort(y.repeat(n)))
        expected = gaps.max() * np.mean((gaps / gaps.max()) ** order) ** (1 / order)
        found = distance(x, y, weights(rng, n, True), weights(rng, m, True), order)
        assert found == pytest.approx(expected, rel=1e-10, abs=0)


@pytest.mark.parametrize("order", [1, 2, 5, MAX_ORDER])
@pytest.mark.parametrize("far", [1e3, 1e8, 1e15])
def test_a_shared_outlier_hides_nothing(rng, order, far):
    for n, m in rng.integers(1, 40, (15, 2)):
        x, y, a, b = rng.random((n, 2)), rng.random((m, 2)), weights(rng, n), weights(rng, m)
        expected = distance(x, y, a, b, order) * 0.9 ** (1 / order)
        x, y = np.vstack([[far, far], x]), np.vstack([y, [far, far]])
        found = distance(x, y, np.r_[0.1, 0.9 * a], np.r_[0.9 * b, 0.1], order)
        assert found == pytest.approx(expected, rel=1e-10, abs=0)


@pytest.mark.parametrize("order", [1, 2, 8])
def test_clusters_of_near_duplicates(rng, order):
    for spread in [1e-4, 1e-8, 1e-12] * 5:
        centres = rng.normal(size=(12, 1, 2))
        x, y = (centres + spread * rng.normal(size=(12, 5, 2)) for _ in range(2))
        blocks = [cdist(p, q) ** order for p, q in zip(x, y, strict=True)]
        expected = (math.fsum(c[linear_sum_assignment(c)].sum() for c in blocks) / 60) ** (1 / order)
        a = weights(rng, 60, True)
        found = distance(x.reshape(60, 2), rng.permutation(y.reshape(60, 2)), a, a, order)
        assert found == pytest.approx(expected, rel=1e-10, abs=0)


def test_a_measure_is_at_zero_from_itself(rng):
    x, a, shuffle = rng.normal(size=(80, 3)), weights(rng, 80), rng.permutation(80)
    assert distance(x, x[shuffle], a, a[shuffle] / a[shuffle].sum(), 2) == 0


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0)])
def test_nothing_to_move(shape):
    cost, a, b = np.zeros(shape), np.zeros(shape[0]), np.zeros(shape[1])
    assert solve(cost, a, b, np.inf) == len(solve_plan(cost, a, b)[2]) == 0


def test_a_huge_pair_is_refused():
    check_size(5000, 5000)
    with pytest.raises(ValueError, match=r"20,000 and 30,000 points.*100,000,000"):
        check_size(20_000, 30_000)


def test_a_guess_proves_nothing_from_totals_that_differ_by_rounding():
    a, b = np.array([1e-12]), np.array([1e-12 + 1e-16])  # what is left once shared mass has cancelled
    assert dual_value(np.zeros((1, 1)), a, b, np.ones(1), np.empty(1)) <= 0
