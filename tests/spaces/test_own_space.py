"""A space that is defined outside the package searches, saves and loads like the built-in ones."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import made_up
import numpy as np
import ot
import pytest
from scipy.spatial.distance import cdist
from toy_space import Melodies

import tswindex as tw
from tswindex import storage
from tswindex.domains import Coordinates
from tswindex.measures import Measures
from tswindex.spaces import registration
from tswindex.spaces.space import Batch, Space
from tswindex.transport.metrics.euclidean import EuclideanMetric

QUERIES = ["CDEFG", "GGA", "BEAD"]


@pytest.fixture(autouse=True)
def no_space_is_registered(monkeypatch):
    monkeypatch.setattr(registration, "_registered", {})


@pytest.fixture
def melodies(rng):
    return ["".join(rng.choice(list("ABCDEFG"), rng.integers(2, 9))) for _ in range(80)]


@pytest.fixture
def index(melodies):
    index = tw.Index(Melodies(stretch=3.0))
    index.insert(melodies)
    return index


def test_both_kinds_of_query(index, melodies):
    query = index.space.parse(QUERIES[0])
    exact = [ot.emd2([], [], cdist(query, index.space.parse(melody))) for melody in melodies]
    assert index.query(QUERIES[0], distance="wasserstein").distances == pytest.approx(sorted(exact)[:10])
    rows = index.embed([QUERIES[0], *melodies]).toarray()
    tree_sliced = np.abs(rows[1:] - rows[0]).sum(axis=1)
    assert index.query(QUERIES[0]).distances == pytest.approx(sorted(tree_sliced)[:10])
    assert index.query(index[5], 1).distances[0] == 0


def test_a_fault_names_the_item(index):
    with pytest.raises(tw.ItemError, match="item 'b': 'H' is not a note"):
        index.insert(["CAB", "BACH"], ids=["a", "b"])


def test_it_loads_in_this_process_and_in_a_new_one(index, tmp_path):
    tw.register_space(Melodies)
    index.save(tmp_path)
    loaded, expected = tw.Index.load(tmp_path), made_up.answers(index, QUERIES)
    assert (type(loaded.space), loaded.space.stretch) == (Melodies, 3.0)
    assert made_up.answers(loaded, QUERIES) == expected

    here = Path(__file__).parent
    program = f"""
import json, sys
sys.path += {[str(here), str(here.parent)]}
import made_up, toy_space, tswindex as tw
tw.register_space(toy_space.Melodies)
print(json.dumps(made_up.answers(tw.Index.load({str(tmp_path)!r}), {QUERIES})))
"""
    assert json.loads(subprocess.check_output([sys.executable, "-c", program])) == expected


@pytest.mark.parametrize("name", ["melodies", "this", "this.s", "spaces.clouds.PointClouds"])
def test_a_stored_name_is_never_imported(name, tmp_path, rng):
    made_up.index("clouds", 3, rng).save(tmp_path / "clouds")
    header, parts = storage.load(tmp_path / "clouds", {})
    storage.save(tmp_path / "other", header | {"space": name}, parts, seen={}, overwrite=None)
    with pytest.raises(tw.StorageError, match=f"the space '{name}'.*register_space"):
        tw.Index.load(tmp_path / "other")
    assert "this" not in sys.modules


def test_an_unregistered_space_pickles_but_is_not_saved(index, tmp_path):
    class Nameless(tw.PointClouds):
        pass

    for unsaved in index, tw.Index(Nameless()):
        with pytest.raises(tw.StorageError, match="is not registered"):
            unsaved.save(tmp_path / "index")
    assert not list(tmp_path.iterdir())
    assert made_up.answers(pickle.loads(pickle.dumps(index)), QUERIES) == made_up.answers(index, QUERIES)


def test_a_setting_that_would_be_lost_is_refused(tmp_path):
    @tw.register_space
    class Forgetful(tw.PointClouds):
        name = "forgetful"

        def __init__(self, scale=1):
            self._scale = scale

    tw.register_space(Melodies)
    with pytest.raises(TypeError, match=r"self\.scale"):
        tw.Index(Forgetful(2)).save(tmp_path / "index")
    for stretch in np.ones(2), {1: 2.0}:
        with pytest.raises(TypeError, match=r"Melodies\.stretch is .* JSON"):
            tw.Index(Melodies(stretch)).save(tmp_path / "index")
    assert not list(tmp_path.iterdir())


def test_registration_is_checked():
    assert tw.register_space(tw.register_space(Melodies)) is Melodies
    with pytest.raises(TypeError, match="not a subclass"):
        tw.register_space(Melodies())
    with pytest.raises(ValueError, match="a `name` of its own"):
        tw.register_space(type("Nameless", (Melodies,), {}))
    for name in "melodies", "clouds":
        with pytest.raises(ValueError, match="already belongs"):
            tw.register_space(type("Other", (tw.PointClouds,), {"name": name}))


def test_three_methods_make_a_space(tmp_path):
    @tw.register_space
    class Numbers(Space):
        name = "numbers"

        def read(self, items, domain, skip_empty=False):
            points = np.array(items, float).reshape(-1, 1)
            return Batch(Measures(points, np.ones(len(points)), np.arange(len(points) + 1)), Coordinates(1))

        def metric(self, domain):
            return EuclideanMetric()

        def default_trees(self, measures, domain):
            return tw.Chains(slices=1)

    index = tw.Index(Numbers())
    index.insert([1, 5, 2.5])
    index.save(tmp_path)
    hits = tw.Index.load(tmp_path).query(2, distance="wasserstein")
    assert (hits.ids, hits.distances.tolist()) == ([2, 0, 1], [0.5, 1, 3])
