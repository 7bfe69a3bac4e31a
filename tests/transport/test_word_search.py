import multiprocessing
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import ot
import pytest
from scipy.spatial.distance import cdist

import tswindex as tw
from tswindex.base import topk
from tswindex.measures import Measures, offsets_of
from tswindex.transport import cascade as search
from tswindex.transport.metric import Pool
from tswindex.transport.metrics import vocabulary as word_ground
from tswindex.transport.metrics.vocabulary import VocabularyMetric
from tswindex.transport.words import products, table
from tswindex.transport.words import scan as word_scan
from tswindex.transport.words.codes import codes_for

ORDERS = [1, 1.5, 2, 3, 12]
WORDS = 150


@pytest.fixture(autouse=True)
def every_stage(monkeypatch):
    """Small searches take the steps that large ones do."""
    monkeypatch.setattr(word_scan, "_PRICED", 0)
    monkeypatch.setattr(word_scan, "_TYPICAL", 32)
    monkeypatch.setattr(word_ground, "_FEW", 0)


def unit_vectors(rng, count=WORDS, dimension=50):
    vectors = (
        rng.normal(size=(count, dimension)) + rng.normal(size=(8, dimension))[rng.integers(8, size=count)]
    )
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


VOCABULARIES = {
    "unit": unit_vectors,
    "any length": lambda rng: unit_vectors(rng) * rng.lognormal(0, 2, (WORDS, 1)).astype(np.float32),
    "line": lambda rng: np.arange(WORDS, dtype=float)[:, None],
    "tiny": lambda rng: rng.normal(size=(WORDS, 2)) * 1e-8,
    "huge": lambda rng: rng.normal(size=(WORDS, 3)) * 1e8,
    "far": lambda rng: rng.normal(size=(WORDS, 5)) + 1e9,
    "repeated": lambda rng: rng.integers(3, size=(WORDS, 2)).astype(float),
    "flat": lambda rng: rng.normal(size=(WORDS, 2)) @ rng.normal(size=(2, 20)) + 1e6,
    "equal": lambda rng: np.ones((WORDS, 17)),
}


def measures(rng, count, vocabulary=WORDS, longest=40):
    rows = [np.unique(rng.zipf(1.2, rng.integers(1, longest)) % vocabulary) for _ in range(count)]
    weights = [rng.integers(1, 4, len(row)) for row in rows]
    return Measures(
        np.concatenate(rows).astype(np.int32),
        np.concatenate([weight / weight.sum() for weight in weights]),
        offsets_of([len(row) for row in rows]),
    )


def each(batch):
    return [batch.span(i, i + 1) for i in range(len(batch))]


def as_items(batch):
    return [dict(zip(map(str, item.points), item.weights, strict=True)) for item in each(batch)]


def uniform(*rows):
    return Measures(np.array(rows, np.int32), np.full(len(rows), 1 / len(rows)), offsets_of([len(rows)]))


def pool_of(ground, batch, start=0):
    return Pool(batch, ground.summarise(batch), np.ones(len(batch), bool), start)


def heap(k, radius=np.inf):
    return tuple(array[0] for array in topk.empty(1, k, radius))


def nearest(ground, pools, query, order, k=5, seeds=(), radius=np.inf):
    top, counts, seeds = heap(k, radius), np.zeros(len(ground.stages), np.int64), np.array(seeds, np.int64)
    probe = ground.probe(query, order)
    search.settle_seeds(probe, pools, seeds, top, counts)
    search.settle_rest(probe, pools, seeds, top, counts)
    assert counts.sum() == sum(pool.allowed.sum() for pool in pools)
    return sorted((d, at) for d, at in zip(*top, strict=True) if at != topk.NONE), counts


def brute_force(ground, stored, query, order):
    return sorted(
        (topk.rounded(ground.distance(query, item, order)), at) for at, item in enumerate(each(stored))
    )


@pytest.mark.parametrize("order", [1, 1.5, 2, 3])
@pytest.mark.parametrize("kind", VOCABULARIES)
def test_distance_and_plan_match_pot(kind, order):
    rng = np.random.default_rng(0)
    vectors = VOCABULARIES[kind](rng)
    for known in (0, 20, WORDS):
        ground = VocabularyMetric(vectors[:known], vectors[known:])
        a, b = each(measures(rng, 2))
        lengths = cdist(vectors[a.points], vectors[b.points])
        unit = lengths.max() or 1
        expected = unit * ot.emd2(a.weights, b.weights, (lengths / unit) ** order) ** (1 / order)
        assert ground.distance(a, b, order) == pytest.approx(expected, rel=1e-7, abs=0)
        assert ground.distance(a, a, order) == 0
        plan = ground.plan(a, b, order)
        assert (plan.masses @ plan.lengths**order) ** (1 / order) == pytest.approx(expected, rel=1e-7, abs=0)
        assert np.allclose(np.bincount(plan.sources, plan.masses), a.weights)
        assert np.allclose(np.bincount(plan.targets, plan.masses), b.weights)


def test_shared_mass_moves_above_order_one():
    ground = VocabularyMetric(np.arange(3.0)[:, None])
    assert ground.distance(uniform(0, 1), uniform(1, 2), 2) == pytest.approx(1)


def with_outliers(vectors):
    vectors = vectors.copy()
    vectors[2:6] *= np.array([1e3, 1e10, 1e20, 1e-25], vectors.dtype)[:, None]
    return vectors


@pytest.mark.parametrize("spoil", [np.asarray, with_outliers])
@pytest.mark.parametrize("kind", VOCABULARIES)
def test_table_is_rounded_down_and_close(kind, spoil):
    vectors = spoil(VOCABULARIES[kind](np.random.default_rng(1)))
    codes, everything = codes_for(vectors, {}), np.arange(WORDS, dtype=np.int32)
    for chosen in (vectors, vectors[6:41]):
        query = products.arrange(chosen, np.full(len(chosen), 1 / len(chosen)), codes)
        held = table.Table(query, codes, vectors, WORDS)
        assert sum(rows.stop - rows.start for rows in held.add(everything)) == WORDS
        found, exact = held.entries[:WORDS, : len(chosen)], cdist(vectors, chosen) * query.gain / codes.radius
        assert (found <= exact).all()
    assert np.median(np.minimum(exact, products.TOP) - found) < 3


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("spoil", [np.asarray, with_outliers])
@pytest.mark.parametrize("kind", VOCABULARIES)
def test_no_bound_exceeds_the_distance(kind, spoil, order):
    rng = np.random.default_rng(2)
    ground, stored = VocabularyMetric(spoil(VOCABULARIES[kind](rng))), measures(rng, 40, longest=120)
    pool = pool_of(ground, stored)
    for query in [*each(measures(rng, 3, longest=200)), stored.span(0, 1), uniform(7)]:
        exact = np.array([ground.distance(query, item, order) for item in each(stored)])
        probe = ground.probe(query, order)
        items, bounds = probe.scan(pool, np.inf)
        assert items.tolist() == list(range(len(stored)))
        assert (bounds <= exact).all()
        assert (probe.scanner.scan(pool, np.inf)[1] <= exact).all()
        for limit in np.sort(exact)[::5]:
            assert set(probe.scan(pool, limit)[0]) >= set(np.flatnonzero(exact <= limit))
        for limit in (0.0, np.median(exact), np.inf):
            for tightener in (probe, ground.probe(query, order)):
                assert (tightener.tighten(pool, items, bounds * 0, limit, 1)[0].bounds <= exact).all()


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("kind", VOCABULARIES)
def test_search_equals_brute_force_with_ties(kind, order):
    rng = np.random.default_rng(3)
    vectors = VOCABULARIES[kind](rng)
    ground, distinct = VocabularyMetric(vectors[:120], vectors[120:]), measures(rng, 70, 120)
    stored = Measures.join([distinct, distinct])
    pools = [pool_of(ground, stored.span(0, 90)), pool_of(ground, stored.span(90, 140), 90)]
    pools[0].allowed[10:30] = False
    for query in [*each(measures(rng, 3)), stored.span(3, 4)]:
        expected = [hit for hit in brute_force(ground, stored, query, order) if not 10 <= hit[1] < 30]
        assert nearest(ground, pools, query, order)[0] == expected[:5]
        assert nearest(ground, pools, query, order, seeds=[139, 73, 5, 100, 0, 80])[0] == expected[:5]
        radius = expected[8][0]
        within = nearest(ground, pools, query, order, k=140, radius=radius)[0]
        assert [at for _, at in within] == [at for d, at in expected if d <= radius * topk.SLACK]


@pytest.mark.parametrize("order", [1, 2, 3])
def test_bounds_leave_few_to_solve(order):
    rng = np.random.default_rng(4)
    ground, stored = VocabularyMetric(unit_vectors(rng)), measures(rng, 500, longest=100)
    counts = nearest(ground, [pool_of(ground, stored)], uniform(*range(1, 40)), order, seeds=range(20))[1]
    assert counts[-2:].sum() < 80


@pytest.mark.parametrize("room", [600, 1200, 3000])
def test_search_with_a_table_that_overflows(monkeypatch, room):
    monkeypatch.setattr(table, "TABLE_BYTES", room)
    monkeypatch.setattr(word_scan, "_MOST", 100)
    rng = np.random.default_rng(5)
    ground, stored, query = VocabularyMetric(unit_vectors(rng)), measures(rng, 200), uniform(*range(20))
    found = nearest(ground, [pool_of(ground, stored)], query, 1, seeds=range(9))[0]
    assert found == brute_force(ground, stored, query, 1)[:5]


def test_threads_share_codes_while_the_vocabulary_grows():
    rng = np.random.default_rng(6)
    vectors, shared = unit_vectors(rng, 2000), {}
    cases = [(size, measures(rng, 60, size), measures(rng, 1, size)) for size in rng.integers(1, 2000, 24)]

    def agrees(case):
        size, stored, query = case
        ground = VocabularyMetric(vectors[:size], shared=shared)
        return (
            nearest(ground, [pool_of(ground, stored)], query, 1)[0]
            == brute_force(ground, stored, query, 1)[:5]
        )

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(agrees, cases))


def test_codes_survive_a_little_growth():
    vectors, shared = unit_vectors(np.random.default_rng(7)), {}
    assert codes_for(vectors[:130], shared) is codes_for(vectors, shared) is codes_for(vectors[:9], shared)


def test_seeds_encode_only_their_own_words():
    rng = np.random.default_rng(8)
    ground, stored = VocabularyMetric(unit_vectors(rng, 5000)), measures(rng, 50, 5000)
    counts = np.zeros(len(ground.stages), np.int64)
    search.settle_seeds(
        ground.probe(uniform(1, 2), 1), [pool_of(ground, stored)], np.arange(5), heap(2), counts
    )
    encoded = np.flatnonzero(ground.shared["codes"].terms.any(axis=1))
    assert encoded.tolist() == np.unique(stored.span(0, 5).points).tolist()


def test_a_long_query_on_a_large_vocabulary_takes_bounded_memory():
    rng = np.random.default_rng(9)
    ground = VocabularyMetric(unit_vectors(rng, 1_000_000, 12))
    pool, query = pool_of(ground, measures(rng, 5000, 1_000_000)), uniform(*range(0, 1_000_000, 200))
    ground.probe(uniform(1), 1).scan(pool, 0.0)
    tracemalloc.start()
    items, _ = ground.probe(query, 1).scan(pool, np.inf)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(items) == 5000
    assert peak < table.TABLE_BYTES + 12 * 1_000_000 + 8e6


def test_a_pair_too_large_is_refused():
    ground, item = VocabularyMetric(np.arange(11_000.0)[:, None]), uniform(*range(11_000))
    with pytest.raises(ValueError, match="11,000 and 11,000 points"):
        ground.distance(item, item, 2)
    with pytest.raises(ValueError, match="11,000 and 11,000 points"):
        nearest(ground, [pool_of(ground, item)], item, 2)


@pytest.mark.parametrize("scale", [1e-90, 1e-30, 1e30, 1e90])
@pytest.mark.parametrize("dimension", [2, 20])
def test_histograms_give_the_same_neighbours_at_any_scale(rng, dimension, scale):
    points, items = rng.normal(size=(40, dimension)), rng.random((120, 40)) ** 20
    plain, scaled = (tw.Index(tw.Histograms(points * factor)) for factor in (1, scale))
    for index in (plain, scaled):
        index.insert(items[1:])
    for order in (1, 2, 5):
        expected, found = (i.query(items[0], distance="wasserstein", order=order) for i in (plain, scaled))
        assert found.ids == expected.ids
        assert found.distances / scale == pytest.approx(expected.distances)


@pytest.mark.parametrize("order", [1, 2])
def test_documents_through_the_index_match_pot(rng, tmp_path, order):
    vectors = unit_vectors(rng, 400)
    stored, queries = measures(rng, 150, 300, 100), measures(rng, 3, 400, 100)
    index = tw.Index(tw.Documents({str(word): vector for word, vector in enumerate(vectors)}))
    index.insert(as_items(stored)[:100])
    index.insert(as_items(stored)[100:])
    index.delete(range(0, 150, 5))
    index.save(tmp_path / "index")
    options = {"distance": "wasserstein", "order": order}
    for searched in (index, tw.Index.load(tmp_path / "index")):
        found = searched.query_many(as_items(queries), 5, only=range(20, 150), **options)
        for hits, query, item in zip(found, each(queries), as_items(queries), strict=True):
            costs = cdist(vectors[query.points], vectors) ** order
            exact = {
                at: ot.emd2(query.weights, m.weights, costs[:, m.points].copy())
                for at, m in enumerate(each(stored))
                if at % 5 and at >= 20
            }
            assert hits.distances**order == pytest.approx(sorted(exact.values())[:5], rel=1e-6)
            assert hits.distances**order == pytest.approx([exact[at] for at in hits.ids], rel=1e-6)
            assert (
                searched.query_radius(item, hits.distances[-1], only=list(exact), **options).ids[:5]
                == hits.ids
            )


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_does_not_write_its_parents_codes(rng):
    shared, stored = {}, measures(rng, 30)
    vectors = unit_vectors(rng)
    codes, ground = codes_for(vectors, shared), VocabularyMetric(vectors, shared=shared)
    nearest(VocabularyMetric(vectors), [pool_of(ground, stored)], uniform(1, 2), 1)
    arguments = ground, [pool_of(ground, stored)], uniform(1, 2), 1
    child = multiprocessing.get_context("fork").Process(target=nearest, args=arguments)
    child.start()
    child.join()
    assert child.exitcode == 0
    assert not codes.terms.any()
