"""Items that change scale or place are ranked about as well as in an index of their own."""

import numpy as np
import pytest

import tswindex as tw
from tswindex.core.drift import THRESHOLD, advanced, baseline

MOVES = [(10, 0), (0.01, 0), (2, 0), (1, 1000)]


def diagrams(rng, count):
    return rng.random((count, 12, 2)).cumsum(axis=2)


def clouds(axes):
    return lambda rng, count: rng.random((count, 12, axes))


def passages(rng, count):
    """Clouds of eight noisy words from three topics, in 48 dimensions."""
    fixed = np.random.default_rng(1)
    words = np.tile(fixed.normal(size=(20, 48)), (10, 1)) + 0.6 * fixed.normal(size=(200, 48))
    topics = np.take_along_axis(rng.integers(20, size=(count, 3)), rng.integers(3, size=(count, 8)), axis=1)
    return words[topics + 20 * rng.integers(10, size=(count, 8))] + 0.1 * rng.normal(size=(count, 8, 48))


KINDS = {
    "diagrams": (tw.Diagrams(), diagrams, 4096),
    "line": (tw.PointClouds(), clouds(1), 4096),
    "plane": (tw.PointClouds(), clouds(2), 4096),
    "passages": (tw.PointClouds(), passages, 1100),
}


def filled(space, items):
    index = tw.Index(space)
    index.insert(items)
    return index


class Population:
    """Items and queries, with the recall of an index of them alone. Moving them keeps their neighbours."""

    def __init__(self, space, make, rng, count=600):
        self.items, self.queries = make(rng, count), make(rng, 60)
        alone = filled(space, self.items)
        self.true = [hits.ids for hits in alone.query_many(self.queries, distance="wasserstein")]
        self.alone = self.recall(alone, 0, 1, 0)

    def recall(self, index, first, scale, shift):
        found = index.query_many(self.queries * scale + shift, only=range(first, first + len(self.items)))
        shared = [
            np.intersect1d(np.subtract(hits.ids, first), true)
            for hits, true in zip(found, self.true, strict=True)
        ]
        return np.mean([*map(len, shared)]) / 10


@pytest.fixture(scope="module", params=KINDS)
def kind(request):
    space, make, count = KINDS[request.param]
    rng = np.random.default_rng(0)
    return filled(space, make(rng, count)), Population(space, make, rng)


@pytest.mark.parametrize(("scale", "shift"), MOVES)
@pytest.mark.parametrize("step", [600, 20])
def test_a_stream_that_moves_keeps_its_recall(kind, scale, shift, step):
    index, later = kind[0].copy(), kind[1]
    for start in range(0, len(later.items), step):
        index.insert(later.items[start : start + step] * scale + shift)
    assert later.recall(index, len(kind[0]), scale, shift) > later.alone - 0.07


def test_every_scale_of_a_mixed_index_keeps_its_recall(kind):
    own, moves = kind[1], [(1, 0), (1e-3, 0), (30, 0), (1e4, 0), (1, 1e6)]
    index = filled(kind[0].space, np.concatenate([own.items * scale + shift for scale, shift in moves]))
    for place, move in enumerate(moves):
        assert own.recall(index, place * len(own.items), *move) > own.alone - 0.07


@pytest.mark.parametrize("name", ["diagrams", "plane"])
def test_a_steady_stream_keeps_its_trees_and_their_width(name, rng):
    space, make, count = KINDS[name]
    index, pair = filled(space, make(rng, count)), make(rng, 2)
    before = index.pairwise(pair)
    for _ in range(100):
        index.insert(make(rng, 100))
    assert (index.pairwise(pair) == before).all() and not index.info()["refit_advised"]
    assert index.embed(pair).shape[1] == index.trees.slices * index.trees.nodes


def test_a_rare_kind_among_the_usual_is_noticed(rng):
    index, rare = filled(tw.Diagrams(), diagrams(rng, 4096)), Population(tw.Diagrams(), diagrams, rng, 300)
    for start in range(0, 300, 5):
        index.insert(diagrams(rng, 95), [f"{start}-{number}" for number in range(95)])
        index.insert(rare.items[start : start + 5] / 1000)
    assert rare.recall(index, 4096, 1e-3, 0) > rare.alone - 0.07


def test_endless_drift_costs_a_constant_for_each_insert(rng, monkeypatch):
    monkeypatch.setattr("tswindex.core.drift.WORK", 3)
    index, embedded = filled(tw.Diagrams(), diagrams(rng, 4096)), 0
    for step in range(1, 40):
        index.insert(diagrams(rng, 100) * 4.0**step)
        embedded += len(index) * (index.info()["items_added_since"] == 0)
    assert 2 * len(index) < embedded <= 3 * len(index)


@pytest.mark.parametrize("scale", [10, 0.01])
def test_fitted_trees_stay_and_say_when_they_no_longer_suit(rng, scale, tmp_path):
    index, pair = tw.Index(tw.Diagrams()).fit(diagrams(rng, 200)), diagrams(rng, 2)
    before = index.pairwise(pair)
    index.insert(diagrams(rng, 5000))
    assert not index.info()["refit_advised"]
    index.insert(diagrams(rng, 20) * scale)
    index.save(tmp_path)
    index = tw.Index.load(tmp_path)
    index.insert(diagrams(rng, 20) * scale)
    index.insert(diagrams(rng, 2000))
    index.delete([0])
    index.compact()
    assert index.info()["refit_advised"] and (index.pairwise(pair) == before).all()
    index.refit()
    assert not index.info()["refit_advised"] and index.info()["trees_frozen"]


def test_the_sums_are_those_of_the_recursion(rng):
    drift, values = baseline(rng.random(200) + 0.5, 1e9), rng.lognormal(size=300)
    sums = np.zeros(2)
    for value in values:
        sums = np.maximum(0, sums + (value > np.array(drift.limits)) - drift.allowances)
    assert advanced(advanced(drift, values[:100]), values[100:]).sums == pytest.approx(sums)
    assert advanced(baseline(np.ones(200), THRESHOLD), np.repeat([9.0, 1.0], [30, 9000])).noticed


def test_histograms_that_move_along_their_support(rng):
    def spectra(count, centre, width):
        peaks, widths = centre + width * rng.normal(size=(count, 3, 1)), rng.uniform(0.1, 0.5, (count, 3, 1))
        return np.exp(-(((np.arange(1000) - peaks) / (width * widths)) ** 2)).sum(axis=1).round(3)

    space = tw.Histograms(np.arange(1000))
    index, later = (
        filled(space, spectra(4096, 200, 30)),
        Population(space, lambda _, n: spectra(n, 700, 8), rng),
    )
    index.insert(later.items)
    assert later.recall(index, 4096, 1, 0) > later.alone - 0.07


@pytest.mark.parametrize("angle", np.radians([0, 45, 90, 160]))
def test_a_small_shift_is_noticed_in_any_direction(angle, rng):
    index = tw.Index(tw.PointClouds()).fit(rng.random((300, 12, 2)))
    index.insert(rng.random((100, 12, 2)) + 0.7 * np.array([np.cos(angle), np.sin(angle)]))
    assert index.info()["refit_advised"]
