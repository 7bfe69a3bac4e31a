"""Exact search through `Index.query`, in every space, on items made to strain its bounds."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import tswindex as tw

SPACES = ("clouds", "histograms", "documents", "phylogeny")


def on_a_line(name, places):
    """A space whose points lie at the ascending `places`, and what makes an item from a weight for each."""
    points, names = places[:, None], [f"p{i}" for i in range(len(places))]
    if name == "clouds":
        return tw.PointClouds(), lambda weights: tw.Measure(points, weights)
    if name == "histograms":
        return tw.Histograms(points), np.array
    if name == "documents":
        space = tw.Documents(dict(zip(names, points, strict=True)), normalize=False)
    else:
        newick = "p0:0"
        for taxon, gap in zip(names[1:], np.diff(places).tolist(), strict=True):
            newick = f"(({newick}):{gap!r},{taxon}:0):0"
        space = tw.Phylogeny(f"(({newick}):1,outgroup:1);")
    return space, lambda weights: {word: w for word, w in zip(names, weights, strict=True) if w}


def indexed(space, items):
    index = tw.Index(space)
    index.insert(items)
    return index


@pytest.mark.parametrize("name", SPACES)
@pytest.mark.parametrize("order", [1, 1.5, 2, 8, 32])
@pytest.mark.parametrize(("scale", "origin"), [(2.0**-27, 0), (1, 2**10), (2.0**27, 0)])
def test_near_duplicates_at_any_scale(name, order, scale, origin):
    rng = np.random.default_rng(0)
    places = origin + scale * np.add.outer(np.arange(10), [0, 2.0**-12]).ravel()
    rows = rng.integers(20, size=(40, 8))
    rows[20:] = rows[0] ^ (rng.random((20, 8)) < 0.2)
    space, item = on_a_line(name, places)
    items = [item(np.bincount(row, minlength=20) / 8) for row in rows]
    lines = np.sort(places[rows])
    true = np.sort(scale * np.mean(abs((lines - lines[0]) / scale) ** order, axis=1) ** (1 / order))
    index = indexed(space, items)
    for options, count in ({"k": 5}, 5), ({"k": 30}, 30), ({"k": None, "radius": 0}, sum(true == 0)):
        hits = index.query(items[0], distance="wasserstein", order=order, **options)
        np.testing.assert_allclose(hits.distances, true[:count], rtol=1e-8)


@pytest.mark.parametrize("name", SPACES)
@pytest.mark.parametrize("order", [1.5, 8])
@pytest.mark.parametrize("tiny", [1e-300, 1e-17, 1e-12])
def test_search_and_pairs_agree_on_tiny_weights(name, order, tiny):
    space, item = on_a_line(name, np.arange(8.0) ** 2)
    items = [item(np.eye(8)[1] + tiny * extra) for extra in np.eye(8)]
    index = indexed(space, items)
    for query in items:
        pairs = np.sort([space.wasserstein(query, other, order=order) for other in items])
        for radius in pairs * (1 + 1e-9):
            hits = index.query_radius(query, radius, distance="wasserstein", order=order)
            np.testing.assert_allclose(hits.distances, pairs[pairs <= radius], rtol=1e-9)


@pytest.mark.parametrize("name", SPACES)
def test_orders_that_would_underflow_are_refused(name):
    space, item = on_a_line(name, np.arange(3.0))
    a, b = item([1, 0, 0]), item([0, 0, 1])
    with pytest.raises(ValueError, match="order is 33; the limit is 32"):
        indexed(space, [a]).query_radius(b, 0, distance="wasserstein", order=33)
    for method in space.wasserstein, space.explain:
        with pytest.raises(ValueError, match="order is 33; the limit is 32"):
            method(a, b, order=33)


@pytest.mark.parametrize("order", [8, 100, 150, 1000])
def test_a_point_by_the_diagonal_still_shortens_a_move(order):
    query, item, space = np.array([[0.0, 1.0]]), np.array([[0.5, 0.5001]]), tw.Diagrams(norm=1)
    cost = np.array([[cdist(query, item, "cityblock").item(), np.ptp(query)], [np.ptp(item), 0]]) ** order
    true = cost[linear_sum_assignment(cost)].sum() ** (1 / order)
    hits = indexed(space, [item]).query_radius(query, true * (1 + 1e-9), distance="wasserstein", order=order)
    np.testing.assert_allclose(hits.distances, [true], rtol=1e-9)
