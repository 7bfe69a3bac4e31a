import multiprocessing
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import ot
import pytest
from cascades import bounds_of, every_bound, nearest, solves, view
from scipy.spatial.distance import cdist

import tswindex as tw
from tswindex.base import topk
from tswindex.measures import Measures, offsets_of
from tswindex.transport.bounds import rwmd, table_dual
from tswindex.transport.cascade import Cascade
from tswindex.transport.metric import Query
from tswindex.transport.metrics.vocabulary import VocabularyMetric
from tswindex.transport.quantised import columns, products, table
from tswindex.transport.quantised.codes import codes_for

ORDERS = [1, 1.5, 2, 3, 12]
WORDS = 150


@pytest.fixture(autouse=True)
def every_stage(monkeypatch):
    """Small searches take the steps that large ones do."""
    monkeypatch.setattr(rwmd, "_WORTH_A_POTENTIAL", 0)
    monkeypatch.setattr(rwmd, "_SAMPLE", 32)
    monkeypatch.setattr(rwmd, "_WORTH_EFFORTS", 2000)
    monkeypatch.setattr(table_dual, "_WORTH_A_TABLE", 0)
    monkeypatch.setattr(columns, "_USES", 0.1)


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
    "sparse": lambda rng: np.repeat(rng.choice([-1.0, 0, 0, 1], (WORDS, 3)), [32, 32, 5], axis=1),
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


def brute_force(metric, stored, query, order):
    return sorted(
        (topk.rounded(metric.distance(query, item, order)), at) for at, item in enumerate(each(stored))
    )


@pytest.mark.parametrize("order", [1, 1.5, 2, 3])
@pytest.mark.parametrize("kind", VOCABULARIES)
def test_distance_and_plan_match_pot(kind, order):
    rng = np.random.default_rng(0)
    vectors = VOCABULARIES[kind](rng)
    for known in (0, 20, WORDS):
        metric = VocabularyMetric(vectors[:known], vectors[known:])
        a, b = each(measures(rng, 2))
        lengths = cdist(vectors[a.points], vectors[b.points])
        unit = lengths.max() or 1
        expected = unit * ot.emd2(a.weights, b.weights, (lengths / unit) ** order) ** (1 / order)
        assert metric.distance(a, b, order) == pytest.approx(expected, rel=1e-7, abs=0)
        assert metric.distance(a, a, order) == 0
        plan = metric.plan(a, b, order)
        assert (plan.masses @ plan.lengths**order) ** (1 / order) == pytest.approx(expected, rel=1e-7, abs=0)
        assert np.allclose(np.bincount(plan.sources, plan.masses), a.weights)
        assert np.allclose(np.bincount(plan.targets, plan.masses), b.weights)


def test_shared_mass_moves_above_order_one():
    metric = VocabularyMetric(np.arange(3.0)[:, None])
    assert metric.distance(uniform(0, 1), uniform(1, 2), 2) == pytest.approx(1)


def with_outliers(vectors):
    vectors = vectors.copy()
    vectors[2:6] *= np.array([1e3, 1e10, 1e20, 1e-25], vectors.dtype)[:, None]
    return vectors


@pytest.mark.parametrize("spoil", [np.asarray, with_outliers])
@pytest.mark.parametrize("kind", VOCABULARIES)
def test_table_is_rounded_down_and_close(kind, spoil):
    vectors = spoil(VOCABULARIES[kind](np.random.default_rng(1)))
    metric, everything = VocabularyMetric(vectors), np.arange(WORDS, dtype=np.int32)
    for chosen in (everything, everything[6:41]):
        held = table.Table(Query(metric, uniform(*chosen), 1.0), vectors, metric.shared, WORDS)
        assert sum(rows.stop - rows.start for rows in held.add(everything)) == WORDS
        found = held.levels.levels[:WORDS, : len(chosen)]
        exact = cdist(vectors, vectors[chosen]) * products.TOP / held.unit
        assert (found <= exact).all()
    assert np.median(np.minimum(exact, products.TOP) - found) < 3


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("spoil", [np.asarray, with_outliers])
@pytest.mark.parametrize("kind", VOCABULARIES)
def test_no_bound_exceeds_the_distance(kind, spoil, order):
    rng = np.random.default_rng(2)
    metric, stored = VocabularyMetric(spoil(VOCABULARIES[kind](rng))), measures(rng, 40, longest=120)
    for query in [*each(measures(rng, 3, longest=200)), stored.span(0, 1), uniform(7)]:
        exact = np.array([metric.distance(query, item, order) for item in each(stored)])
        for threshold in 0.0, *np.sort(exact)[5::15], np.inf:
            assert (every_bound(metric, query, stored, order, threshold) <= exact).all()


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("kind", VOCABULARIES)
def test_search_equals_brute_force_with_ties(kind, order):
    rng = np.random.default_rng(3)
    vectors = VOCABULARIES[kind](rng)
    metric, distinct = VocabularyMetric(vectors[:120], vectors[120:]), measures(rng, 70, 120)
    stored = Measures.join([distinct, distinct])
    segments = [view(stored.span(0, 90)), view(stored.span(90, 140), 90)]
    segments[0].allowed[10:30] = False
    for query in [*each(measures(rng, 3)), stored.span(3, 4)]:
        expected = [hit for hit in brute_force(metric, stored, query, order) if not 10 <= hit[1] < 30]
        assert nearest(metric, query, segments, order)[0] == expected[:5]
        assert nearest(metric, query, segments, order, candidates=[139, 73, 5, 100, 0, 80])[0] == expected[:5]
        radius = expected[8][0]
        within = nearest(metric, query, segments, order, k=140, radius=radius)[0]
        assert [at for _, at in within] == [at for d, at in expected if d <= radius * topk.SLACK]


@pytest.mark.parametrize("order", [1, 2, 3])
def test_bounds_leave_few_to_solve(order):
    rng = np.random.default_rng(4)
    metric, stored = VocabularyMetric(unit_vectors(rng)), measures(rng, 500, longest=100)
    counts = nearest(metric, uniform(*range(1, 40)), [view(stored)], order, candidates=range(20))[1]
    assert solves(counts) < 80


@pytest.mark.parametrize("room", [600, 1200, 3000])
def test_search_with_a_table_that_overflows(monkeypatch, room):
    monkeypatch.setattr(table, "TABLE_BYTES", room)
    monkeypatch.setattr(rwmd, "_LARGEST_CHUNK", 100)
    rng = np.random.default_rng(5)
    metric, stored, query = VocabularyMetric(unit_vectors(rng)), measures(rng, 200), uniform(*range(20))
    found = nearest(metric, query, [view(stored)], 1, candidates=range(9))[0]
    assert found == brute_force(metric, stored, query, 1)[:5]


@pytest.mark.parametrize("spoil", [np.asarray, with_outliers])
@pytest.mark.parametrize("kind", ["unit", "any length", "far"])
def test_kept_columns_give_the_levels_that_products_do(kind, spoil, rng):
    """Also for a query that has only kept words, and for words that came after the columns."""
    vectors, shared = spoil(VOCABULARIES[kind](rng)), {}
    metric, codes = VocabularyMetric(vectors, shared=shared), codes_for(vectors, shared)
    kept = columns.KeptColumns(vectors, codes, rng.integers(20, 99, 120), 100)
    kept.grow(vectors, codes, 3)
    kept.suits, frequent = lambda unit: True, np.flatnonzero(kept.of(np.arange(WORDS)) >= 0)
    assert len(frequent) == 48
    for chosen in (frequent, np.arange(1, WORDS, 2), np.arange(WORDS)):
        held = table.Table(Query(metric, uniform(*chosen), 1.0), vectors, shared, WORDS, kept)
        for words in np.split(np.arange(WORDS, dtype=np.int32), [70, 120]):
            list(held.add(words))
        expected = np.empty((WORDS, held.width), np.uint8)
        tiles, gain = products.arrange(vectors[chosen], codes), products.TOP * codes.radius / kept.unit
        products.fill(tiles, codes, np.arange(WORDS, dtype=np.int32), gain, expected)
        assert np.array_equal(held.levels.levels[:WORDS, : len(chosen)], expected[:, : len(chosen)])


def test_kept_columns_grow_with_the_queries_up_to_a_limit_and_end_with_their_segment(rng, monkeypatch):
    monkeypatch.setattr(columns, "KEPT_BYTES", 70 * WORDS)
    vectors, stored = unit_vectors(rng), as_items(measures(rng, 200, longest=150))
    index = tw.Index(tw.Documents({str(word): vector for word, vector in enumerate(vectors)}))
    index.insert(stored)
    found = index.query_many(stored[:30], 5, distance="wasserstein", threads=2)
    for hits, item in zip(found[-4:], stored[26:30], strict=True):
        assert hits.distances == pytest.approx(sorted(index.space.wasserstein(item, x) for x in stored)[:5])
    kept = index._state.layout.segments[0].summary["columns"]
    assert np.count_nonzero(kept.levels.any(axis=1)) == 64
    index.delete([3])
    index.compact()
    assert not index._state.layout.segments[0].summary


def test_threads_share_codes_while_the_vocabulary_grows():
    rng = np.random.default_rng(6)
    vectors, shared = unit_vectors(rng, 2000), {}
    cases = [(size, measures(rng, 60, size), measures(rng, 1, size)) for size in rng.integers(1, 2000, 24)]

    def agrees(case):
        size, stored, query = case
        metric = VocabularyMetric(vectors[:size], shared=shared)
        return nearest(metric, query, [view(stored)], 1)[0] == brute_force(metric, stored, query, 1)[:5]

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(agrees, cases))


def test_codes_survive_a_little_growth():
    vectors, shared = unit_vectors(np.random.default_rng(7)), {}
    assert codes_for(vectors[:130], shared) is codes_for(vectors, shared) is codes_for(vectors[:9], shared)


def test_seeds_encode_only_their_own_words():
    rng = np.random.default_rng(8)
    metric, stored = VocabularyMetric(unit_vectors(rng, 5000)), measures(rng, 50, 5000)
    (distances,), (positions,) = topk.empty(1, 2, np.inf)
    Cascade(Query(metric, uniform(1, 2), 1.0), distances, positions).search_among(
        [view(stored)], np.arange(5)
    )
    encoded = np.flatnonzero(metric.shared["codes"].terms.any(axis=1))
    assert encoded.tolist() == np.unique(stored.span(0, 5).points).tolist()


def test_a_long_query_on_a_large_vocabulary_takes_bounded_memory():
    rng = np.random.default_rng(9)
    metric = VocabularyMetric(unit_vectors(rng, 1_000_000, 12))
    segment, query = view(measures(rng, 5000, 1_000_000)), uniform(*range(0, 1_000_000, 200))
    bounds_of(rwmd.RWMD, Query(metric, uniform(1), 1.0), segment, 0.0)
    tracemalloc.start()
    items, _ = rwmd.RWMD.within(Query(metric, query, 1.0), segment, np.inf)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(items) == 5000
    assert peak < table.TABLE_BYTES + 12 * 1_000_000 + 8e6


def test_a_pair_too_large_is_refused():
    metric, item = VocabularyMetric(np.arange(400_000.0).reshape(-1, 2)), uniform(*range(200_000))
    other = Measures(item.points, np.arange(1, 200_001) / (100_000 * 200_001), item.offsets)
    with pytest.raises(ValueError, match="200,000 and 200,000 points"):
        metric.distance(item, other, 2)
    with pytest.raises(ValueError, match="200,000 and 200,000 points"):
        nearest(metric, other, [view(item)], 2, candidates=[0])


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
    codes, metric = codes_for(vectors, shared), VocabularyMetric(vectors, shared=shared)
    nearest(VocabularyMetric(vectors), uniform(1, 2), [view(stored)], 1)
    arguments = metric, uniform(1, 2), [view(stored)], 1
    child = multiprocessing.get_context("fork").Process(target=nearest, args=arguments)
    child.start()
    child.join()
    assert child.exitcode == 0
    assert not codes.terms.any()
