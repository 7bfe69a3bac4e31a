"""Filters on metadata against plain Python, and metadata that changes in place."""

import operator
import pickle

import made_up
import numpy as np
import pytest

import tswindex as tw

COMPARE = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
VALUES = [0, 1, 2, 2.0, 2.5, -3, 2**70, 2**70 + 1, True, False, None, "a", "b", "é", ""]


def kind(value):
    return float if type(value) is int else type(value)


def holds(where, metadata):
    """MongoDB's rules, an item at a time."""

    def compares(found, name, operand):
        if name in ("$ne", "$nin"):
            return not compares(found, {"$ne": "$eq", "$nin": "$in"}[name], operand)
        if name == "$in":
            return any(compares(found, "$eq", own) for own in operand)
        values = found if isinstance(found, list) else [found]
        return any(kind(x) is kind(operand) and COMPARE.get(name, operator.eq)(x, operand) for x in values)

    def part(key, value):
        if key in ("$and", "$or"):
            return (all if key == "$and" else any)(holds(own, metadata) for own in value)
        found = metadata.get(key) if isinstance(metadata, dict) else None
        conditions = value if isinstance(value, dict) else {"$eq": value}
        return all(compares(found, *condition) for condition in conditions.items())

    return all(part(*pair) for pair in where.items())


def pick(values, rng):
    return values[rng.integers(len(values))]


def random_metadata(rng):
    if rng.random() < 0.1:
        return pick([None, "text", [1]], rng)
    values = [*VALUES, [], ["a", 1], [2, None, "b"], {"inner": 1}]
    return {field: pick(values, rng) for field in "xy" if rng.random() < 0.8}


def random_filter(rng, depth=2):
    if depth and rng.random() < 0.4:
        return {
            pick(["$and", "$or"], rng): [random_filter(rng, depth - 1) for _ in range(rng.integers(1, 4))]
        }
    name, field = pick(["", "$eq", "$ne", "$in", "$nin", *COMPARE], rng), pick("xy", rng)
    if name in ("$in", "$nin"):
        return {field: {name: [pick(VALUES, rng) for _ in range(pick([0, 2, 30], rng))]}}
    value = pick([v for v in VALUES if kind(v) in (float, str)] if name in COMPARE else VALUES, rng)
    return {field: {name: value} if name else value}


def test_filters_select_what_plain_python_does(rng):
    index = tw.Index(made_up.space("documents"))
    for count in 300, 40, 3:
        index.insert(
            made_up.items("documents", count, rng), metadata=[random_metadata(rng) for _ in range(count)]
        )
    index.delete(range(0, 340, 7))
    stored = {name: index.metadata(name) for name in index}
    for _ in range(400):
        where = random_filter(rng) | random_filter(rng, 0) if rng.random() < 0.2 else random_filter(rng)
        expected = [name for name, metadata in stored.items() if holds(where, metadata)]
        assert sorted(index.query(["w1"], None, where=where).ids) == expected, where


@pytest.mark.parametrize("name", made_up.SPACES)
def test_a_filter_is_only_with_the_ids_that_match(name, rng):
    index, queries = made_up.index(name, 120, rng), made_up.items(name, 3, rng)
    where, only = {"number": {"$gte": 30, "$lt": 70}}, range(30, 70)
    for options in {}, {"distance": "wasserstein"}, {"distance": "wasserstein", "candidates": 12}:
        expected = index.query_many(queries, 5, only=only, **options)
        made_up.assert_same(index.query_many(queries, 5, where=where, **options), expected)
    assert (
        index.query_radius(queries[0], 3, where=where).ids == index.query_radius(queries[0], 3, only=only).ids
    )
    assert set(index.query(index[69], where=where, only=[69, 70]).ids) == {69}
    if name == "documents":
        assert index.search("w0 w1", where=where).ids == index.search("w0 w1", only=only).ids != []
        assert index.search_many(["w0"], where={"number": -1})[0].ids == []


@pytest.mark.parametrize("backend", made_up.BACKENDS)
def test_there_are_k_hits_whenever_k_items_match(backend, rng):
    index = tw.Index(tw.PointClouds(), backend=backend)
    index.insert(rng.random((3000, 3, 2)), metadata=[{"n": n % 300} for n in range(3000)])
    assert sorted(index.query(rng.random((3, 2)), where={"n": 7}).ids) == list(range(7, 3000, 300))


def small(metadata):
    index = tw.Index(tw.PointClouds())
    index.insert([[[n, 0]] for n in range(len(metadata))], metadata=metadata)
    return index


def matching(index, where):
    return index.query([[0, 0]], None, where=where).ids


def test_paths_numerals_and_numpy():
    index = small([{"a": {"b": 1}}, {"a.b": 2}, {"n": "2019"}, {"n": "02020"}, {"n": "1e4"}, {"n": np.nan}])
    assert matching(index, {"a.b": {"$gt": np.int64(0)}}) == [0, 1]
    assert matching(index, {"n": {"$gte": 2020}}) == [3, 4]
    assert matching(index, {"n": {"$in": np.array(["2019", "2020"])}}) == [2]
    assert matching(index, {"n": None}) == [0, 1, 5]
    assert matching(index, {}) == index.ids


@pytest.mark.parametrize("count", [255, 256, 257])
def test_codes_that_fill_a_byte(count):
    index = small([{"n": n} for n in range(count)])
    assert matching(index, {"n": {"$gte": 0}}) == index.ids
    assert matching(index, {"n": {"$gt": count}}) == []


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"lable": "a"}, "no item has the field 'lable'.*some have 'label', 'year'"),
        ({"$or": [{"label": "a"}, {"gone": 1}]}, "no item has the field 'gone'"),
        ({"year": {"$ge": 1}}, r"operator '\$ge' for 'year'"),
        ({"year": {"gte": 1}}, "operator 'gte'"),
        ({"$not": {"year": 1}}, r"'\$not' where a field"),
        ({"$and": []}, "a list of filters"),
        ({"$or": {"year": 1}}, "a list of filters"),
        ({"label": {"$in": "ab"}}, "it takes a list"),
        ({"label": ["a"]}, r"\$in"),
        ({"year": {"$lt": None}}, "a number or a string"),
        ({"year": "2020"}, "the string '2020', but that field holds only numbers"),
        ("label=a", "a filter is a dict"),
    ],
)
def test_slips_are_refused(where, message):
    index = small([{"label": "a", "year": 2020}, {"gone": 1}])
    index.delete([1])
    with pytest.raises((TypeError, ValueError), match=message):
        matching(index, where)


def test_an_empty_index_has_no_hits():
    assert matching(tw.Index(tw.PointClouds()), {"any": 1}) == []


@pytest.mark.parametrize("name", made_up.SPACES)
def test_metadata_changes_in_place(name, rng, tmp_path):
    index, queries = made_up.index(name, 60, rng), made_up.items(name, 3, rng)
    before, answers = index.copy(), made_up.answers(index, queries)
    assert index.query(index[5], where={"number": 5}).ids == [5]
    index.set_metadata([9, 5], [None, {"number": 9, "new": "é"}])
    index.save(tmp_path / "index")
    for changed in index, tw.Index.load(tmp_path / "index"), pickle.loads(pickle.dumps(index)):
        assert [changed.metadata(n) for n in (4, 5, 9)] == [{"number": 4}, {"number": 9, "new": "é"}, None]
        assert changed.query(index[5], where={"number": {"$in": [5, 9]}}).ids == [5]
        assert [own[:2] for own in made_up.answers(changed, queries)] == [own[:2] for own in answers]
    assert before.metadata(5) == {"number": 5}


def test_a_refused_change_of_metadata_changes_nothing():
    index = small([{"n": 0}, {"n": 1}])
    for ids, metadata, error, message in [
        ([0, 7], [1, 2], KeyError, "no item has the id 7"),
        ([0, 1], [1, {1, 2}], tw.ItemError, "item 1: its metadata is not JSON"),
        ([0, 0], [1, 2], tw.ItemError, "twice"),
        ([0, 1], [1], ValueError, "1 entries of metadata for 2 ids"),
        ([0], {"n": 1}, TypeError, "put it in a list"),
    ]:
        with pytest.raises(error, match=message):
            index.set_metadata(ids, metadata)
        assert [index.metadata(0), index.metadata(1)] == [{"n": 0}, {"n": 1}]


def test_old_metadata_leaves_the_folder_at_the_next_save(tmp_path):
    small([{"note": "a secret"}, None]).save(tmp_path)
    index = tw.Index.load(tmp_path)
    index.set_metadata([0], [None])
    index.save(tmp_path)
    assert not any(b"a secret" in file.read_bytes() for file in tmp_path.iterdir())


@pytest.mark.parametrize("name", made_up.SPACES)
@pytest.mark.parametrize("distance", ["tsw", "wasserstein"])
def test_neighbors_are_the_nearest_but_the_item_itself(name, distance, rng):
    index = made_up.index(name, 80, rng)
    for own in range(0, 80, 9):
        expected = index.query(index[own], 4, distance=distance, only=set(index) - {own})
        made_up.assert_same([index.neighbors(own, 4, distance=distance)], [expected])
    with pytest.raises(KeyError, match="no item has the id 'x'"):
        index.neighbors("x")


def test_neighbors_among_many_copies():
    index = tw.Index(tw.PointClouds())
    index.insert([[[0, 0]]] * 100)
    assert index.neighbors(1, 3).ids == [0, 2, 3]
