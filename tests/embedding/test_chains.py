"""Chains against their definition, and against the sliced Wasserstein distances of POT and GUDHI."""

import numpy as np
import pytest

import tswindex as tw
from tswindex.embedding.chains import ChainEmbedding, chains_along, one_layer
from tswindex.storage import Bundle


def fitted(space, trees, items):
    return tw.Index(space, trees=trees).fit(items)


def diagrams(rng, count, size=12):
    return [np.sort(rng.random((rng.integers(1, size), 2)), axis=1) for _ in range(count)]


@pytest.mark.parametrize("nodes", [2, 3, 16, 17, 128, 129, 700])
def test_a_column_is_the_length_of_an_edge_times_the_mass_below_it(rng, nodes):
    positions = np.sort(rng.normal(size=nodes + 1))
    points = np.append(rng.uniform(positions[0], positions[-1], 600), positions)
    weights = rng.dirichlet(np.ones(len(points)))
    space = tw.PointClouds()
    measures = space.read([tw.Measure(points[:, None], weights)], space.empty_domain()).measures
    on_nodes = np.array([weights @ np.interp(points, positions, hat) for hat in np.eye(nodes + 1)])
    left = on_nodes.cumsum()[:-1]
    below = np.where(np.arange(nodes) < nodes // 2, left, 1 - left)
    row = one_layer(chains_along(np.ones((1, 1)), positions[None])).rows(measures).dense()[0]
    np.testing.assert_allclose(row, np.diff(positions) * below, atol=1e-12)


@pytest.mark.parametrize("axes", [1, 2, 3, 20])
def test_clouds_rise_to_the_sliced_wasserstein_distance_of_pot(rng, axes):
    ot = pytest.importorskip("ot")
    a, b = (tw.Measure(rng.normal(size=(n, axes)), rng.dirichlet(np.ones(n))) for n in (30, 45))
    ratios = []
    for nodes in 8, 64, 4096:
        index = fitted(tw.PointClouds(), tw.Chains(7, nodes), [a, b])
        maps = index._state.embedding.parts()["chains"][0]["maps"]
        directions = maps[:, 0, :-1].T * len(maps)
        np.testing.assert_allclose(np.linalg.norm(directions, axis=0), 1)
        sliced = ot.sliced_wasserstein_distance(
            a.points, b.points, a.weights, b.weights, p=1, projections=directions
        )
        ratios.append(index.pairwise([a], [b]).item() / sliced)
    assert ratios[0] < ratios[1] < ratios[2] <= 1 + 1e-9
    assert ratios[2] > 0.999


def test_diagrams_rise_to_the_sliced_wasserstein_distance_of_gudhi(rng):
    metrics = pytest.importorskip("gudhi.representations")
    items = diagrams(rng, 4)
    sliced = metrics.SlicedWassersteinDistance(num_directions=400).fit_transform(items)
    coarse, fine = (fitted(tw.Diagrams(), tw.Chains(50, nodes), items).pairwise(items) for nodes in (8, 1024))
    np.testing.assert_allclose(fine, sliced, rtol=3e-3)
    assert np.abs(coarse - sliced).max() > 5 * np.abs(fine - sliced).max()


def test_the_signed_row_gives_the_transport_between_the_augmented_diagrams(rng):
    from scipy.stats import wasserstein_distance

    a, b = diagrams(rng, 2, size=40)
    one, other = (np.vstack([x, z.mean(axis=1).repeat(2).reshape(-1, 2)]) for x, z in ((a, b), (b, a)))
    angles = np.radians(45 + np.array([45, 70, 110, 135]))
    lines = [
        wasserstein_distance(one @ way, other @ way)
        for way in zip(np.cos(angles), np.sin(angles), strict=True)
    ]
    index = fitted(tw.Diagrams(), tw.Chains(4, 4096, fan=True), [a, b])
    assert index.pairwise([a], [b]).item() == pytest.approx(np.mean(lines) * len(one), rel=1e-3)


def test_bands_add_the_transport_of_each_bands_births_and_deaths(rng):
    from scipy.stats import wasserstein_distance

    items, trees = diagrams(rng, 2, size=60), tw.Chains(4, 4096, fan=True, bands=3)
    points = np.vstack(items)
    persistence, signs = np.diff(points)[:, 0], np.repeat([1, -1], [len(item) for item in items])
    ramps = trees.ramps(persistence, np.ones(len(points)))
    shares = np.minimum(
        *(np.outer(ramps[:, at], persistence) + ramps[:, at + 1, None] for at in (0, 2))
    ).clip(0, 1)
    in_order = shares.sum(axis=0)[persistence.argsort()]
    assert in_order[0] == 1 and in_order[-1] == 0 and (np.diff(in_order) < 1e-12).all()

    added = 0
    for share in shares:
        masses = np.append(signs * share, -signs * share)
        for ends in points.T:
            line = np.append(ends, points.mean(axis=1))
            added += share.sum() * wasserstein_distance(line, line, masses.clip(0), (-masses).clip(0))
    banded, plain = (
        fitted(tw.Diagrams(), family, items).pairwise(items)[0, 1]
        for family in (trees, tw.Chains(4, 4096, True))
    )
    assert banded - plain == pytest.approx(added / 4, rel=2e-3)


@pytest.mark.parametrize("sample", [[[]], [[(0, 1)]], [[(0, 1e-300), (0, 1e100)]]])
def test_a_degenerate_sample_still_gives_bands(sample):
    index = fitted(tw.Diagrams(), tw.Chains(bands=6), sample)
    assert 0 < index.pairwise([[(0, 1e99)]], [[(0, 2e99), (0, 1)]]).item() < np.inf


def test_only_large_diagrams_get_bands_by_default(rng):
    assert [fitted(tw.Diagrams(), None, rng.random((2, size, 2))).trees.bands for size in (200, 300)] == [
        0,
        6,
    ]


def test_single_points_keep_their_distance_however_far_out(rng):
    trees = tw.Chains(6, 10)
    index = fitted(tw.PointClouds(), trees, rng.random((5, 20, 2)))
    points = rng.normal(size=(60, 2)) * 10.0 ** rng.uniform(-1, 7, (60, 1))
    expected = np.abs((points[:, None] - points) @ trees.directions(2, rng).T).mean(axis=2)
    np.testing.assert_allclose(index.pairwise(points[:, None]), expected, rtol=1e-7)


def test_clouds_are_never_farther_than_their_wasserstein_distance(rng):
    index = fitted(tw.PointClouds(), "chains", rng.random((5, 20, 3)))
    clouds = rng.normal(size=(15, 8, 3)) * 10.0 ** rng.uniform(-1, 2, (15, 1, 1))
    assert (index.pairwise(clouds) <= index.pairwise(clouds, distance="wasserstein") + 1e-9).all()


@pytest.mark.parametrize(
    "cloud",
    [[[0, 0]], [[3, 3]], [[0, 0], [1, 1]], [[0, 0], [0, 1e-200]], [[1e100, 0]], [[1e9, 0], [1e9 + 1e-7, 0]]],
)
def test_a_degenerate_sample_still_gives_chains(cloud):
    index = fitted(tw.PointClouds(), "chains", [cloud])
    size = max(np.abs(cloud).max(), 1)
    assert index.pairwise([[[0, 0]]], [[[0, size]]]).item() == pytest.approx(size * 2 / np.pi, rel=0.01)


@pytest.mark.parametrize(
    "settings", [{"nodes": 1}, {"slices": 0}, {"nodes": 5000}, {"slices": 2.0}, {"fan": 1}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        tw.Chains(**settings)


def test_clouds_have_no_bands_and_a_fan_needs_the_plane(rng):
    with pytest.raises(ValueError, match="bands is 2"):
        fitted(tw.PointClouds(), tw.Chains(bands=2), rng.random((2, 5, 2)))
    with pytest.raises(ValueError, match="3 coordinates"):
        fitted(tw.PointClouds(), tw.Chains(fan=True), rng.random((2, 5, 3)))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("maps", lambda maps: maps[1:]),
        ("maps", lambda maps: maps * np.nan),
        ("nodes", lambda nodes: nodes[:, ::-1]),
        ("nodes", lambda nodes: 0 * nodes),
        ("ramps", lambda ramps: ramps[1:]),
        ("nodes", lambda nodes: nodes[:, :2]),
        ("blocks", lambda blocks: -blocks),
        ("blocks", lambda blocks: blocks + np.array([1, 0, 0])),
        ("blocks", lambda blocks: blocks // np.array([1, 1, 2])),
        ("blocks", lambda blocks: blocks * np.array([1, 1, 2**40])),
    ],
)
def test_damaged_arrays_are_refused(rng, name, damage):
    arrays = dict(
        fitted(tw.PointClouds(), "chains", rng.random((2, 5, 2)))._state.embedding.parts()["chains"][0]
    )
    with pytest.raises(ValueError, match="do not fit"):
        ChainEmbedding(Bundle(arrays | {name: damage(arrays[name])}), 2)
