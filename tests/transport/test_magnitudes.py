"""Exact distances where weights or lengths span many magnitudes, against rational arithmetic."""

import numpy as np
import pytest
import rational
from scipy.spatial.distance import cdist
from test_exactness import SPACES, indexed, on_a_line

import tswindex as tw


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=0)


def check_pair(space, a, b, order, expected):
    assert space.wasserstein(a, b, order=order) == close(expected)
    assert space.wasserstein(b, a, order=order) == close(expected)
    if expected == 0 or abs(np.log10(expected)) * order < 200:
        assert sum(move.cost for move in space.explain(a, b, order=order)) ** (1 / order) == close(expected)


def check_search(space, items, order, expected):
    """`expected` is the distance from the first item to each."""
    index, options = indexed(space, items), {"distance": "wasserstein", "order": order}
    assert index.pairwise(items[:1], items, **options)[0] == close(expected)
    assert index.query(items[0], 4, **options).distances == close(np.sort(expected)[:4])
    for item, distance in enumerate(expected):
        assert item in index.query_radius(items[0], distance * (1 + 1e-9), **options).ids


@pytest.mark.parametrize("name", SPACES)
@pytest.mark.parametrize("order", [1, 2, 8, 32])
@pytest.mark.parametrize("tiny", [1e-12, 1e-16, 1e-30, 1e-300])
def test_a_tiny_weight_has_to_move(name, order, tiny):
    space, item = on_a_line(name, np.array([0.0, 99]))
    a, b, expected = item([1, tiny]), item([1, 0]), 99 * tiny ** (1 / order)
    check_pair(space, a, b, order, expected)
    check_search(space, [a, b], order, [0, expected])


@pytest.mark.parametrize("name", SPACES)
@pytest.mark.parametrize("order", [1, 2, 8, 32])
def test_gaussian_tails(rng, name, order):
    places = np.arange(60.0)
    rows = np.exp(-(((places - rng.uniform(25, 35, (12, 1))) / rng.uniform(1.5, 4, (12, 1))) ** 2))
    expected = [rational.along_a_line(places, rows[0], row, order) for row in rows]
    space, item = on_a_line(name, places)
    check_search(space, [*map(item, rows)], order, expected)
    check_pair(space, item(rows[0]), item(rows[1]), order, expected[1])
    check_pair(space, item(rows[0]), item(rows[0] * 0.3), order, 0)


@pytest.mark.parametrize("name", SPACES)
@pytest.mark.parametrize("order", [1, 2, 8, 32])
@pytest.mark.parametrize("gap", [2.0**10, 2.0**40, 2.0**59])
def test_rounding_does_not_cross_a_gap(name, order, gap):
    space, item = on_a_line(name, np.array([0, 1, 2, gap / 2, gap]))
    for between in 0, 1e-10, 1e-30:
        a, b = item([0.1, 0.2, 0, between, 0.7]), item([0, 0, 0.3, between, 0.7])
        expected = (0.1 * 2**order + 0.2) ** (1 / order)
        check_pair(space, a, b, order, expected)
        check_search(space, [a, b], order, [0, expected])


@pytest.mark.parametrize("name", SPACES)
@pytest.mark.parametrize("order", [1, 8])
def test_rounding_is_relative_to_the_weights_that_cancel(name, order):
    space, item = on_a_line(name, np.array([0, 2.0**59, 2.0**59 + 2.0**40]))
    check_pair(space, item([1, 1e-30, 2e-30]), item([1, 0, 3e-30]), order, 2**40 * 1e-30 ** (1 / order))
    check_pair(space, item([1, 2e-30, 0]), item([1, 3e-30, 0]), order, 2**59 * 1e-30 ** (1 / order))


@pytest.mark.parametrize("order", [1, 2, 8, 32])
def test_weights_of_any_size_in_the_plane(rng, order):
    for span in [10, 30, 100, 300] * 5:
        points, (a, b) = rng.normal(size=(6, 2)), 10 ** rng.uniform(-span, 0, (2, 6))
        a[0] = b[0] = 1
        points[1:] += 10 ** rng.uniform(0, 6, (5, 1))
        if span > 10:  # or else the rounding of the heaviest weight is what moves
            a[1:], b[1:] = a[1:] * 1e-20, b[1:] * 1e-20
        expected = rational.by_shortest_paths(cdist(points, points), a, b, order)
        check_pair(tw.Histograms(points), a, b, order, expected)
        check_pair(tw.PointClouds(), tw.Measure(points, a), tw.Measure(points, b), order, expected)


@pytest.mark.parametrize("name", ["clouds", "histograms", "phylogeny"])
@pytest.mark.parametrize("order", [1, 2, 32])
@pytest.mark.parametrize(("scale", "outlier"), [(1e-161, 0), (1e-300, 0), (1e-200, 1), (1, 1e90)])
def test_distances_whose_squares_underflow(rng, name, order, scale, outlier):
    places, rows = scale * np.sort(rng.random(9)), rng.multinomial(15, np.ones(9) / 9, 20).astype(float)
    if outlier:
        places, rows = np.append(places, outlier), np.column_stack([rows, np.ones(len(rows))])
    expected = [rational.along_a_line(places, rows[0], row, order) for row in rows]
    space, item = on_a_line(name, places)
    check_pair(space, item(rows[0]), item(rows[1]), order, expected[1])
    check_search(space, [*map(item, rows)], order, expected)


@pytest.mark.parametrize("axes", [2, 40])
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("scale", [2.0**-535, 2.0**-1000])
def test_tiny_clouds_are_as_far_apart_as_large_ones(rng, axes, order, scale):
    clouds, space = rng.normal(size=(30, 20, axes)) * rng.uniform(1, 3, (30, 1, 1)), tw.PointClouds()
    expected = [space.wasserstein(clouds[0], cloud, order=order) * scale for cloud in clouds]
    check_search(space, list(clouds * scale), order, expected)


def test_a_plan_keeps_tiny_lengths():
    (move,) = tw.PointClouds().explain([[0, 0]], [[3e-200, 4e-200]])
    assert move.cost == close(5e-200)


@pytest.mark.parametrize("tiny", [2.0**-55, 1e-300])
def test_a_tiny_weight_moves_a_tiny_way(tiny):
    check_pair(tw.Histograms([0, 1e-170]), [1, tiny], [1, 0], 8, 1e-170 * tiny ** (1 / 8))
    check_pair(tw.Histograms([0, 1e-100]), [1, tiny], [1, 0], 2, 1e-100 * tiny**0.5)
    check_pair(tw.Histograms([0, 1e-9, 1e99]), [1, tiny, 1], [1, 0, 1], 8, 1e-9 * (tiny / 2) ** (1 / 8))


@pytest.mark.parametrize("order", [1, 8])
def test_repeated_points_add_up_without_drift(order):
    cloud = np.repeat([0, 1, 2.0**40], [1000, 2000, 7000])[:, None]
    check_pair(tw.PointClouds(), cloud, tw.Measure([[1], [2.0**40]], [3, 7]), order, 0.1 ** (1 / order))
