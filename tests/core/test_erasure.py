"""Attempts to decode a deleted item, or the sample of `fit`, from a saved folder."""

import json

import made_up
import numpy as np
import pytest

import tswindex as tw
from tswindex import storage
from tswindex.core import erasure

SECRET = ["volcano", "penguin", "saxophone", "diabetes", "tornado", "gazelle", "lantern", "mosque", "cobalt"]
COMMON = "order refund card account payment late lost help login email bank transfer fee cash pin".split()  # noqa: SIM905
FORESTS = ["height", "farthest-point", "partition", "single-linkage"]


def texts(rng, count):
    return [" ".join(rng.choice(COMMON, 6)) for _ in range(count)]


def erased(index, ids, path):
    """The header and the parts that are saved once `ids` are erased. No stored distance may change."""
    index.save(path)
    index = tw.Index.load(path)
    index.delete(ids)
    some = [index[name] for name in index.ids[:: len(index) // 40 + 1]]
    before = index.pairwise(None, some)
    index.compact()
    index.save(path)
    index = tw.Index.load(path)
    np.testing.assert_allclose(index.pairwise(None, some), before, rtol=1e-9, atol=1e-12)
    assert index.query(some[0], 1).distances[0] == 0
    return storage.load(path, {})


def words_in(parts, name="support.words", array="rows"):
    return json.loads(b"[" + b"".join(chunk[array].tobytes() for chunk in parts[name])[:-1] + b"]")


def positions_in(parts):
    """Every centre, key and point that the trees hold."""
    (forest,), found = parts["trees.forest"], []
    for name in forest:
        prefix, _, last = name.rpartition(".")
        own = {key.removeprefix(prefix).lstrip("."): forest[key] for key in forest if key.startswith(prefix)}
        if last in ("points", "centre"):
            found += list(np.atleast_2d(forest[name]))
        elif last == "origin":
            centres = []
            for node, parent in enumerate(own["parent"]):
                above = own["origin"] if parent < 0 else centres[parent]
                centres.append(above + own["scales"][node] * own["codes"][node])
                if "keys" in own:
                    found.append(above + own["key_scales"][node] * own["keys"][node])
            found += centres
    return np.array(found)


def decoded(model, parts):
    """The words of the model that are among the three nearest to some position in the trees."""
    words, vectors = model._table.lookup(list(model._table.rows), True)
    nearest = (positions_in(parts).astype(np.float32) @ vectors.T).argpartition(-3, axis=1)[:, -3:]
    return {words[row] for row in nearest.ravel()}


@pytest.mark.parametrize("trees", [None, "farthest-point", "single-linkage"])
def test_no_word_is_decoded_from_the_trees(model, trees, rng, tmp_path):
    index = tw.Index(model, trees=trees)
    index.insert([" ".join(SECRET), *texts(rng, 20)])
    index.save(tmp_path / "before")
    assert len(decoded(model, storage.load(tmp_path / "before", {})[1]) & {*SECRET}) > 6
    _, parts = erased(index, [0], tmp_path / "after")
    assert not {*SECRET} & (decoded(model, parts) | {*words_in(parts)})


def test_the_order_of_the_vocabulary_owes_nothing_to_deleted_texts(model, rng, tmp_path):
    others, saved = texts(rng, 30), []
    for name, secret in ("a", COMMON), ("b", COMMON[::-1]):
        index = tw.Index(model)
        index.insert([" ".join(secret), *others])
        saved.append(words_in(erased(index, [0], tmp_path / name)[1]))
    assert saved[0] == saved[1] and sorted(saved[0]) == sorted(COMMON)


def test_weights_from_idf_lose_erased_words_and_given_ones_stay(model, rng, tmp_path):
    corpus = [" ".join(SECRET), *texts(rng, 20)]
    for name, weights, kept in (
        ("idf", tw.idf(corpus), COMMON),
        ("own", dict(tw.idf(corpus)), COMMON + SECRET),
    ):
        index = tw.Index(tw.Documents(weights=weights))
        index.insert(corpus)
        assert words_in(erased(index, [0], tmp_path / name)[1], "space.weights", "words") == sorted(kept)


@pytest.mark.parametrize("trees", [None, "single-linkage"])
@pytest.mark.parametrize("others", [0, 40])
def test_the_text_of_a_sample_is_not_saved(model, trees, others, rng, tmp_path):
    tw.Index(model, trees=trees).fit([" ".join(SECRET)] * 5 + texts(rng, others)).save(tmp_path)
    parts = storage.load(tmp_path, {})[1]
    assert words_in(parts) == [] and len(decoded(model, parts) & {*SECRET}) <= 1  # one may be drawn by chance


def test_the_next_id_is_no_clue_and_is_still_new(rng, tmp_path):
    index = made_up.index("clouds", 5, rng)
    index.insert(made_up.items("clouds", 1, rng), [4155550123])
    header, _ = erased(index, [4155550123], tmp_path)
    assert "41555501" not in json.dumps(header)
    assert tw.Index.load(tmp_path).insert(made_up.items("clouds", 1, rng)) == [10**10]

    index = made_up.index("clouds", 5, rng)
    index.delete([4])
    index.compact()
    assert index.insert(made_up.items("clouds", 1, rng)) == [5]


@pytest.mark.parametrize("trees", FORESTS)
@pytest.mark.parametrize("axes", [2, 40])
def test_no_point_or_centre_of_a_cloud_is_in_a_forest(trees, axes, rng, tmp_path):
    place = np.full(axes, 3.0)
    secret = place + 0.1 * rng.normal(size=(70, axes))
    index = tw.Index(tw.PointClouds(), trees=trees)
    index.insert([secret, *rng.normal(size=(40, 8, axes)) / 2])
    index.insert(rng.normal(size=(5, 8, axes)))
    _, parts = erased(index, [0], tmp_path)
    held = np.vstack([*positions_in(parts), *parts["trees.box"][0]["box"]])
    assert np.linalg.norm(held - place, axis=1).min() > 0.8 * axes**0.5


def ends_of(parts):
    """How far from the origin the end nodes of the chains are, and where on them the nodes are."""
    (chains,) = parts["trees.chains"]
    heads = chains["maps"][:, 0]
    return (chains["nodes"] - heads[:, -1:]) / np.linalg.norm(heads[:, :-1], axis=1, keepdims=True)


@pytest.mark.parametrize("space", [tw.PointClouds(), tw.Diagrams()], ids=repr)
@pytest.mark.parametrize("copies", [1, 100])
def test_chains_do_not_lead_to_a_deleted_item(space, copies, rng, tmp_path):
    index = tw.Index(space)
    index.insert([*(rng.random((copies, 9, 2)).cumsum(axis=2) + 500), *rng.random((30, 6, 2)).cumsum(axis=2)])
    index.save(tmp_path / "before")
    assert np.abs(ends_of(storage.load(tmp_path / "before", {})[1])).max() > 400 or copies == 1
    assert np.abs(ends_of(erased(index, range(copies), tmp_path / "after")[1])).max() < 100


def test_no_node_is_the_projection_of_a_point_of_the_sample(rng, tmp_path):
    points = rng.random((50, 1))
    tw.Index(tw.PointClouds()).fit([points]).save(tmp_path)
    assert np.abs(ends_of(storage.load(tmp_path, {})[1]) - points).min() > 1e-7


@pytest.mark.parametrize("trees", [None, "chains", *FORESTS])
@pytest.mark.parametrize("name", ["histograms", "clouds", "diagrams"])
@pytest.mark.parametrize("kept", [1, 30])
def test_distances_between_stored_items_survive_any_erasure(name, trees, kept, rng, tmp_path):
    index = made_up.index(name, 60, rng, trees=trees)
    for scale in (1, 50) if name != "histograms" else ():  # some beyond the trees
        index.insert([np.multiply(item, scale) for item in made_up.items(name, 4, rng)])
    erased(index, rng.permutation(len(index))[kept:], tmp_path)
    again = tw.Index.load(tmp_path)
    again.insert(made_up.items(name, 3, rng))
    erased(again, again.ids[-2:], tmp_path)


def test_an_emptied_index_keeps_no_trees(rng, tmp_path):
    index = made_up.index("documents", 20, rng)
    index.delete(index.ids)
    index.compact()
    index.save(tmp_path)
    parts = storage.load(tmp_path, {})[1]
    assert words_in(parts) == [] and "trees.forest" not in parts


@pytest.mark.parametrize("replacing", [False, True])
def test_steady_churn_keeps_a_steady_size(model, replacing, monkeypatch, tmp_path):
    monkeypatch.setattr(erasure, "FEW_POINTS", 100)
    index, sizes = tw.Index(model).fit(["order refund"]), []
    for step in range(40):
        numbers = range(50 * step, 50 * step + 50)
        ids = [number % 500 if replacing else number for number in numbers]
        index.insert([f"order x{number} y{number}" for number in numbers], ids, replace=replacing)
        if step >= 10 and not replacing:
            index.delete([number - 500 for number in numbers])
        index.save(tmp_path)
        sizes.append(sum(file.stat().st_size for file in tmp_path.iterdir()) - model._table.bundle.nbytes)
    assert max(sizes) < 1.5 * sizes[9] and len(index) == 500
    assert index.query("x1999 y1999 order", 1).distances[0] == 0


def test_weights_from_idf_stay_until_compaction(model, rng, tmp_path):
    corpus = [" ".join(SECRET), *texts(rng, 20), "never inserted"]
    index = tw.Index(tw.Documents(weights=tw.idf(corpus)))
    index.insert(corpus[:-1])
    before = index[1]
    index.delete(index.ids)
    index.insert(corpus[1:-1])
    assert index[21] == pytest.approx(before)
    kept = words_in(erased(index, [], tmp_path)[1], "space.weights", "words")
    assert kept == sorted([*COMMON, "never", "inserted"])
