"""A sharded index on a real cluster of processes, against a single index."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import made_up
import numpy as np
import pandas as pd
import prose
import pytest

import tswindex as tw
from tswindex.core.queries import query_many
from tswindex.core.request import parse_request
from tswindex.dask import ShardedIndex, ShardError, cluster

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")
array, bag = pytest.importorskip("dask.array"), pytest.importorskip("dask.bag")

EXACT = {"distance": "wasserstein"}


def local_cluster(workers):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its status server, else on port 8787
        silence_logs=50,
    )


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as workers, distributed.Client(workers, set_as_default=False) as client:
        yield client


def pair(client, name, rng, count=0, shards=None):
    """A single index and a sharded one with the same trees and items."""
    single = tw.Index(made_up.space(name)).fit(made_up.items(name, 12, rng))
    sharded = ShardedIndex(client, single, shards=shards)
    items = made_up.items(name, count, rng)
    single.insert(items)
    sharded.insert(items)
    return single, sharded


def assert_same(sharded, single, queries, *args, **options):
    assert len(sharded) == len(single)
    expected = single.query_many(queries, *args, **options)  # first, so that the workers need not compile
    made_up.assert_same(sharded.query_many(queries, *args, **options), expected)


def kill_a_worker(client):
    """Returns once the scheduler has noticed."""
    address, pid = min(client.run(os.getpid).items())
    os.kill(pid, signal.SIGKILL)
    while address in client.nthreads():
        time.sleep(0.02)


@pytest.mark.parametrize("name", made_up.SPACES)
def test_answers_equal_a_single_index(client, rng, name):
    single, sharded = pair(client, name, rng, shards=3)
    items, queries = made_up.items(name, 100, rng) * 2, made_up.items(name, 12, rng)
    single.insert(items, metadata=range(200))
    assert (
        sharded.insert(*(x and bag.from_sequence(x, npartitions=7) for x in (items, None, range(200)))) == 200
    )
    for index in single, sharded:
        index.delete(range(0, 200, 7))
        index.insert(items[:9], [5, 6, 100, 199, "a", "b", 150, 151, 500], replace=True)
        index.insert(queries[:3])
    assert sharded.ids == single.ids
    radii = [hits.distances[-1] if len(hits) else 1 for hits in single.query_many(queries, 4)]
    for options in {}, EXACT, EXACT | {"order": 2}, EXACT | {"candidates": 12}:
        assert_same(sharded, single, queries, 7, **options)
        assert_same(sharded, single, queries, 7, only=[*range(30, 120, 9), "a"], **options)
        assert_same(sharded, single, queries, None, radius=radii, **options)
    sharded.compact()
    assert_same(sharded, single, queries, 1000, **EXACT)
    assert_same(sharded, single, queries, 3, radius=radii, **EXACT)


def test_a_space_that_the_workers_cannot_import(client):
    class Lengths(tw.PointClouds):
        def parse(self, item):
            return [[len(word)] for word in item.split()]

    texts = ["a bb", "ccc dddd", "a a eeeee", "bb"]
    single = tw.Index(Lengths()).fit(texts)
    sharded = ShardedIndex(client, single)
    for index in single, sharded:
        index.insert(texts)
    assert_same(sharded, single, ["bb ccc"], 3, **EXACT)


def test_a_data_frame_keeps_the_names_of_its_columns(client, rng):
    single, sharded = pair(client, "phylogeny", rng)
    frame = pd.DataFrame(rng.random((9, 8)), index=range(9, 0, -1), columns=list(made_up.TAXA[::-1]))
    for index in single, sharded:
        index.insert(frame)
    assert sharded[7] == single[7]
    assert_same(sharded, single, frame, 3, **EXACT)
    with pytest.raises(TypeError, match="data frame"):
        pair(client, "documents", rng)[1].insert(pd.DataFrame({"text": ["w1", "w2"]}))


def test_all_shards_put_named_coordinates_in_one_order(client, rng):
    sharded = pair(client, "clouds", rng)[1]
    cloud = pd.DataFrame(rng.random((5, 2)), columns=["u", "v"])
    sharded.insert([cloud, cloud[["v", "u"]]])
    assert sharded.query(cloud[["v", "u"]]).distances.tolist() == [0, 0]


def test_empty_queries_can_be_skipped(client, rng):
    single, sharded = pair(client, "documents", rng, 40)
    queries = ["", "w1 w2", "", "w3", "w4 w5", ""]
    found = [index.query_many(queries, 3, on_empty="skip", **EXACT) for index in (single, sharded)]
    assert [hits.ids for hits in found[0]] == [hits.ids for hits in found[1]]
    assert [*map(len, found[1])] == [0, 3, 0, 3, 3, 0]


def test_an_index_saved_over_a_sharded_one_leaves_no_shards(client, rng, tmp_path):
    single, sharded = pair(client, "clouds", rng, 5)
    sharded.save(tmp_path)
    single.save(tmp_path, overwrite=True)
    assert not list(tmp_path.glob("shard-*"))


def test_single_items(client, rng):
    single, sharded = pair(client, "documents", rng)
    assert len(sharded.query(["w1"], **EXACT)) == 0 and sharded.query_many([], **EXACT) == []
    for index in single, sharded:
        index.insert(["w1 w2", "", "w3", "w1"], ["a", "none", "b", "c"], [1, 2, 3, 4], on_empty="skip")
    assert list(sharded) == ["a", "b", "c"] and "b" in sharded and "none" not in sharded
    assert sharded["b"] == single["b"] and sharded.metadata("b") == 3 and sharded.info()["items"] == 3
    made_up.assert_same(
        *([index.query("w1 unheard"), index.query_radius("w1", 0)] for index in (sharded, single))
    )
    with pytest.raises(KeyError, match="'none'"):
        sharded["none"]


def test_the_shared_threshold_spares_solves(client, rng):
    _, sharded = pair(client, "documents", rng, 600, shards=4)
    queries = made_up.items("documents", 20, rng)
    alone = sharded._shards.ask(lambda shard: query_many(shard.state, queries, parse_request(10, **EXACT)))

    def solved(found):
        return sum([*hits.stages.values()][-1] for hits in found)

    assert solved(sharded.query_many(queries, **EXACT)) < 0.7 * sum(map(solved, alone))


def test_a_fault_names_the_item_and_changes_nothing(client, rng):
    single, sharded = pair(client, "documents", rng, 10, shards=2)
    texts = ["w1", "w2", "w3", "w4"]
    for items, ids, options, fault in [
        (["w1", "w2", "w3", ""], None, {}, "item 3: "),
        (texts, ["a", 0, "b", "c"], {}, "0 is already"),
        (texts, ["a", "b", 0, "c"], {}, "0 is already"),
        (texts, ["a", "b", "a", "c"], {"replace": True}, "'a' comes twice"),
        (texts, ["a"], {}, "4 items but 1 entries of ids"),
        (bag.from_sequence(texts, 1), bag.from_sequence("abac", 1), {"replace": True}, "'a' comes twice"),
        (bag.from_sequence(texts, 1), list("abcd"), {}, "4 Dask partitions, but ids in 0"),
    ]:
        with pytest.raises(ValueError, match=fault):
            sharded.insert(items, ids, **options)
    with pytest.raises(TypeError, match="not one str"):
        sharded.insert("w1")
    with pytest.raises(KeyError, match="99"):
        sharded.delete([1, 99])
    for options, fault in [
        ({"k": 0}, "k is 0"),
        ({"candidates": 3}, "candidates is 3"),
        ({"order": 0}, "order"),
    ]:
        with pytest.raises(ValueError, match=fault):
            sharded.query("w1", **EXACT, **options)
    with pytest.raises(ValueError, match="applies only"):
        sharded.query("w1", candidates=30)
    with pytest.raises(tw.ItemError, match="item 1: "):
        sharded.query_many(["w1", ""])
    assert sharded.ids == single.ids
    for index in single, tw.Index(single.space):
        with pytest.raises(ValueError, match=r"empty Index whose trees were fixed by fit"):
            ShardedIndex(client, index)


def test_arrays_and_delayed_batches_are_made_on_the_workers(client, rng):
    single, sharded = pair(client, "histograms", rng)
    rows, here = np.array(made_up.items("histograms", 60, rng)), os.getpid()

    def elsewhere(start):
        assert os.getpid() != here
        return rows[start : start + 10]

    single.insert(rows)
    sharded.insert(array.from_array(rows[:30], (8, 7)))
    sharded.insert([dask.delayed(elsewhere)(30), client.submit(elsewhere, 40), dask.delayed(elsewhere)(50)])
    assert_same(sharded, single, rows[:5])
    assert len({tuple(workers) for workers in sharded._shards.holders()}) == 2


def test_files(client, rng, tmp_path):
    _, sharded = pair(client, "documents", rng)
    (tmp_path / "a.jsonl").write_text(json.dumps({"id": "a", "body": "w1 w2", "year": 1}))
    (tmp_path / "b.csv").write_text("id,body\nb,w3\nc,unheard\n")
    with pytest.raises(tw.ItemError, match=r"b\.csv.*3"):
        sharded.insert_files(sorted(tmp_path.iterdir()), columns=["body"])
    assert sharded.insert_files(sorted(tmp_path.iterdir()), columns=["body"], on_empty="skip") == 2
    assert sharded.query("w1").metadata == [{"year": 1}, None]


def test_saved_shards_are_ordinary_indexes(client, rng, tmp_path):
    single, sharded = pair(client, "documents", rng, 300, shards=3)
    sharded.save(tmp_path)
    before, other = (
        {file.stat().st_ino for file in tmp_path.glob("*/*.arrays")},
        ShardedIndex.load(client, tmp_path),
    )
    for index in single, other:
        index.insert(["w1 w59"])
    other.save(tmp_path)
    new = [file for file in tmp_path.glob("*/*.arrays") if file.stat().st_ino not in before]
    assert 0 < len(new) < len(before) / 2
    with pytest.raises(tw.ConflictError):
        sharded.save(tmp_path)
    shards = sorted(tmp_path.glob("shard-*"))
    assert sorted(name for shard in shards for name in tw.Index.load(shard).ids) == single.ids
    assert_same(ShardedIndex.load(client, tmp_path), single, made_up.items("documents", 5, rng), **EXACT)
    with pytest.raises(tw.StorageError, match="not sharded"):
        ShardedIndex.load(client, shards[0])
    alone = tw.Index.load(shards[0])
    alone.delete(alone.ids[:1])
    alone.save(shards[0])
    with pytest.raises(tw.StorageError, match="changed apart from"):
        ShardedIndex.load(client, tmp_path)


def test_a_failed_save_leaves_the_old_one(client, rng, tmp_path, monkeypatch):
    single, sharded = pair(client, "documents", rng, 20)
    sharded.save(tmp_path)
    before = sorted(tmp_path.iterdir())
    sharded.insert(["w1"])
    monkeypatch.setattr("tswindex.dask.saving.storage.is_index", lambda path: False)
    with pytest.raises(tw.StorageError, match="must share the folder"):
        sharded.save(tmp_path)
    assert sorted(tmp_path.iterdir()) == before and ShardedIndex.load(client, tmp_path).ids == single.ids


def test_reopening_on_one_worker_and_then_having_none(client, rng, tmp_path, monkeypatch):
    single, sharded = pair(client, "diagrams", rng, 80)
    sharded.save(tmp_path)
    queries = made_up.items("diagrams", 5, rng)
    with local_cluster(1) as workers, distributed.Client(workers, set_as_default=False) as small:
        reopened = ShardedIndex.load(small, tmp_path)
        assert_same(reopened, single, queries)
        workers.sync(workers.workers[0].kill)
        monkeypatch.setattr(cluster, "PATIENCE", 0.1)
        with pytest.raises(ShardError, match="no workers"):
            reopened.query_many(queries)


class Stalling(list):
    """An item that says when a worker has begun to search for it, and holds the search until it is told."""

    def __array__(self, *args, **options):
        (self.folder / str(os.getpid())).touch()
        while not (self.folder / "go").exists():
            time.sleep(0.01)
        return np.array(list(self))


def test_a_worker_dies_in_mid_query(client, rng, tmp_path):
    single, rebuilt = pair(client, "diagrams", rng, 80)
    rebuilt.save(tmp_path / "saved")
    rebuilt.save(tmp_path / "removed")
    reloaded, gone = (
        ShardedIndex.load(client, tmp_path / "saved"),
        ShardedIndex.load(client, tmp_path / "removed"),
    )
    rebuilt.save(tmp_path / "removed")
    _, changed = pair(client, "diagrams", rng)
    (tmp_path / "input").write_text("[[[0, 1]]]")
    changed.insert([dask.delayed(lambda: json.loads((tmp_path / "input").read_text()))() for _ in range(2)])
    (tmp_path / "input").write_text("[[[0, 2]]]")
    unsaved_single, unsaved = pair(client, "diagrams", rng, 40)
    for index in single, reloaded, unsaved_single, unsaved:
        index.delete([1, 39])
        index.insert([[[0, 1]], [[0, 1]]])

    query = Stalling([[0, 1]])
    query.folder = tmp_path
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(reloaded.query, query, **EXACT)
        try:
            while len(list(tmp_path.glob("[0-9]*"))) < 2 and not running.done():
                time.sleep(0.01)
            assert not running.done()
            kill_a_worker(client)
        finally:
            (tmp_path / "go").touch()
        made_up.assert_same([running.result()], [single.query([[0, 1]], **EXACT)])
    assert_same(unsaved, unsaved_single, [[[0, 1]]])
    with pytest.raises(ShardError, match="lost and cannot be made again"):
        gone.query([[0, 1]])
    with pytest.raises(ShardError, match="input that it was made from has changed"):
        changed.query([[0, 1]])
    client.wait_for_workers(2)


def test_a_polars_frame_and_the_columns_of_one_parquet_frame(client, rng, tmp_path):
    polars, frames = pytest.importorskip("polars"), pytest.importorskip("dask.dataframe")
    bins = [f"bin{number}" for number in range(20)]
    table = pd.DataFrame(made_up.items("histograms", 120, rng), columns=bins).assign(id=range(1000, 1120))
    for part in range(12):
        table[10 * part : 10 * part + 10].to_parquet(tmp_path / f"{part:02}.parquet")
    single, sharded = pair(client, "histograms", rng)
    stored = frames.read_parquet(tmp_path)
    assert sharded.insert(stored[bins], ids=stored.id) == 120
    assert sharded.insert(polars.from_pandas(table[bins]), ids=polars.Series(range(120))) == 120
    single.insert(table[bins], table.id)
    single.insert(table[bins], range(120))
    assert sharded.ids == single.ids
    assert_same(sharded, single, made_up.items("histograms", 3, rng))


def test_compaction_conceals_a_deleted_id_and_keeps_the_shards_alike(client, rng, tmp_path):
    single, sharded = pair(client, "documents", rng, 40)
    for index in single, sharded:
        index.insert([["w59"]], [4155550123])
        index.delete([4155550123, *range(0, 40, 3)])
        index.compact()
    assert_same(sharded, single, made_up.items("documents", 10, rng))
    sharded.save(tmp_path)
    assert not any(b"41555501" in file.read_bytes() for file in tmp_path.rglob("*.*"))


def test_questions_are_answered_with_the_statistics_of_the_whole(client, rng, tmp_path, monkeypatch):
    monkeypatch.setattr("tswindex.dask.answering._QUESTIONS", 7)
    single = tw.Index(prose.space()).fit(prose.documents(rng, 50))
    sharded, questions = ShardedIndex(client, single, shards=3), [*prose.questions(rng, 15), ""]
    assert single.search("bamb").ids == sharded.search("bamb").ids == []
    documents = prose.documents(rng, 300)
    for index in single, sharded:
        index.insert(documents, metadata=range(300))
        index.delete(range(0, 90, 3))
    sharded.save(tmp_path)
    sharded = ShardedIndex.load(client, tmp_path)
    for options in {}, {"k": None}, {"k": 40, "only": range(0, 300, 2)}, {"k": 3, "explain": True}:
        expected, found = single.search_many(questions, **options), sharded.search_many(questions, **options)
        made_up.assert_same(found, expected)
    for mine, theirs in zip(found, expected, strict=True):
        assert [[match[:2] for match in own] for own in mine.matches] == [
            [match[:2] for match in own] for own in theirs.matches
        ]
    with pytest.raises(tw.ItemError, match="item 16: token 0 is 3"):
        sharded.search_many([*questions, [3]])
    with pytest.warns(tw.MissingVectorsWarning, match="50% of the words"):
        sharded.insert(["bamb paris"] * 9)


@pytest.mark.parametrize("name", made_up.SPACES)
def test_filters_neighbors_and_pairs_equal_a_single_index(client, rng, name):
    single, sharded = pair(client, name, rng, 60, shards=3)
    queries, where = made_up.items(name, 3, rng), {"n": {"$gte": 4}}
    for index in single, sharded:
        index.delete([8])
        index.set_metadata(range(9, 50), [{"n": n % 9} for n in range(9, 50)])
        index.set_metadata([2], [{"rare": True}])  # in one shard only
    for options in {}, EXACT:
        for own in where, {"rare": True}:
            assert_same(sharded, single, queries, 4, where=own, **options)
        made_up.assert_same([sharded.neighbors(5, **options)], [single.neighbors(5, **options)])
        radius = single.neighbors(5, 3, **options).distances.max(initial=0) * 1.001
        expected, found = (index.pairs(radius, **options) for index in (single, sharded))
        assert (found.a, found.b) == (expected.a, expected.b) and len(found)
        assert found.distances == pytest.approx(expected.distances)
        assert sharded.groups(radius, where=where, **options) == single.groups(radius, where=where, **options)
    if name == "documents":
        assert sharded.search("w0 w1", where=where).ids == single.search("w0 w1", where=where).ids != []
    with pytest.raises(ValueError, match=r"no item has the field 'm'.*'rare'"):
        sharded.query(queries[0], where={"m": 1})
    with pytest.raises(KeyError, match="no item has the id 8"):
        sharded.set_metadata([2, 8], [None, None])
    assert sharded.metadata(2) == {"rare": True}


def test_a_sharded_index_warms_up_and_notices_a_newer_save(client, rng, tmp_path):
    _, sharded = pair(client, "phylogeny", rng, 20)
    sharded.save(tmp_path)
    reader = ShardedIndex.load(client, tmp_path)
    reader.warm_up()
    assert not reader.has_newer_save(tmp_path)
    sharded.set_metadata([0], ["new"])
    sharded.save(tmp_path)
    assert reader.has_newer_save(tmp_path) and not sharded.has_newer_save(tmp_path)


def test_diagrams_under_the_bottleneck_distance_and_in_groups(client, rng):
    single = tw.Index(tw.Diagrams(dimensions={0: 2})).fit([[(0, 1)]])
    sharded, items = ShardedIndex(client, single), list(rng.random((40, 6, 2)))
    for index in single, sharded:
        index.insert(items[:20])
        index.insert(items[20:])
        with pytest.warns(tw.InfinitePointsWarning, match="41 diagrams into 2 groups"):
            index.insert([[(0, np.inf)]])
    for candidates in None, 9:
        assert_same(sharded, single, items[:4], 5, order=np.inf, candidates=candidates, **EXACT)
