"""The space of persistence diagrams: what it reads, and the distances that result."""

import csv
import json
from collections import Counter

import numpy as np
import pytest
from numpy import inf

import tswindex as tw
from tswindex.formats.diagrams import read_diagram
from tswindex.measures import Measures

SPACE = tw.Diagrams(norm=inf)

pytestmark = pytest.mark.filterwarnings("ignore::tswindex.InfinitePointsWarning")


def index_of(items, space=SPACE, **options):
    index = tw.Index(space, **options)
    index.insert(items)
    return index


def read(items, space=SPACE):
    return space.read(items, space.empty_domain())


@pytest.mark.parametrize(
    ("a", "b", "norm", "order", "distance"),
    [
        ([(0, inf), (1, 2)], [(3, inf), (1, 2)], inf, 1, 3),
        ([(0, inf), (1, 2)], [(0, 4), (1, 2)], inf, 1, inf),
        ([(1, 3), (2, 2), (2, 2)], [(1, 3)], inf, 1, 0),
        ([(3, 1)], [(3, 1)], inf, 1, 0),
        ([(3, 1)], [], inf, 1, 1),
        ([], [(1, 5)], inf, 1, 2),
        ([], [], inf, 1, 0),
        ([(0, 4), (5, 7)], [(1, 5)], inf, 1, 2),
        ([(0, 4), (5, 7)], [(1, 5)], 2, 1, 2.828427),
        ([(0, 4), (5, 7)], [(1, 5)], inf, 2, 1.414214),
        ([(0, 4), (5, 7)], [(1, 5)], 2, 2, 2),
        ([(0, 10)], [(1, 11)], 2, 1, 1.414214),
        ([(0, 0.1)], [(10, 10.1)], 2, 1, 0.141421),
        ([(0, 4, 0)], [(0, 4, 1)], inf, 1, 4),
        ([(0, 4)] * 3, [(0, 4)], inf, 1, 4),
        ([(-inf, 1), (inf, inf)], [(-inf, 3)], 1, 1, 2),
        ([(1, inf)], [(1, -inf)], 1, 1, inf),
    ],
)
def test_known_distances(a, b, norm, order, distance):
    space = tw.Diagrams(norm)
    assert space.wasserstein(a, b, order=order) == pytest.approx(distance, abs=1e-6)
    hits = index_of([b], space).query(a, distance="wasserstein", order=order)
    assert hits.distances.tolist() == pytest.approx([distance] * (distance < inf), abs=1e-6)


@pytest.mark.parametrize("norm", [1, 2, inf])
def test_distances_equal_gudhis(rng, norm):
    peer = pytest.importorskip("gudhi.wasserstein")
    for order in 1, 2, 3.5:
        a, b = (np.vstack([np.sort(rng.integers(0, 9, (30, 2))), [rng.random(), inf]]) for _ in range(2))
        expected = peer.wasserstein_distance(a, b, order=order, internal_p=norm)
        assert tw.Diagrams(norm).wasserstein(a, b, order=order) == pytest.approx(expected)


def test_distances_equal_heras(data):
    with open(data / "hera/expected.tsv") as lines:
        for row in csv.DictReader(lines, delimiter="\t"):
            a, b = (read_diagram(data / "hera" / row[side]) for side in ("file_a", "file_b"))
            found = tw.Diagrams(float(row["internal_p"])).wasserstein(a, b, order=float(row["order"]))
            assert found == pytest.approx(float(row["distance"]), rel=1e-8)


@pytest.mark.parametrize(
    "item",
    [
        [(1, (2.0, 3.0)), (0, (0.0, inf)), (0, (0.0, 1.0))],
        [np.array([[0, 1], [0, inf]], np.float32), np.array([[2, 3]]), np.empty((0, 2))],
        {"dgms": [np.array([[0, 1], [0, inf]]), np.array([[2, 3]])], "num_edges": 3},
        [[[0, 1], [0, inf]], [[2, 3]], []],
        np.array([[0, 1, 0], [0, inf, 0], [0, 0, 0], [2, 3, 1], [2, 2, 1]], order="F"),
        np.array([[[0, 1, 0], [0, inf, 0], [2, 3, 1]]]),
        ((2, 3, 1), (-0.0, 1, 0), (0, inf, 0)),
    ],
    ids=["gudhi", "ripser", "ripser's dict", "nested lists", "giotto", "giotto's batch of one", "triples"],
)
def test_each_librarys_output_is_read_as_is(item):
    assert index_of([item])[0].tolist() == [[0, 1, 0], [0, inf, 0], [2, 3, 1]]


def test_what_gudhi_computes_is_read_in_both_its_forms(rng):
    gudhi = pytest.importorskip("gudhi")
    simplices = gudhi.AlphaComplex(points=rng.random((40, 2))).create_simplex_tree()
    pairs = simplices.persistence()
    intervals = [simplices.persistence_intervals_in_dimension(dimension) for dimension in range(3)]
    assert SPACE.wasserstein(pairs, intervals) == 0
    assert tw.Diagrams(dimensions=1).wasserstein(pairs, intervals[1]) == 0


@pytest.mark.parametrize("size", [1, 5, 30, 2000])
def test_points_are_sorted_and_merged(rng, size):
    tables = [
        np.column_stack([rng.choice(values, (size, 2)), rng.integers(0, 3, size)])
        for values in ([-inf, 0, 1, 2, inf], rng.random(size), np.append(rng.random(30), 1e90), [0, 5e-324])
    ]
    measures = read(tables).measures
    SPACE.empty_domain().check(measures)
    for item, table in enumerate(tables):
        own = measures.span(item, item + 1)
        keys = list(map(tuple, own.points[:, [2, 0, 1]]))
        assert keys == sorted(set(keys))
        counts = {(b, d, layer // 8): n for (b, d, layer), n in zip(own.points, own.weights, strict=True)}
        assert counts == Counter(tuple(row) for row in table if row[0] != row[1])


def test_infinite_points_are_dropped_or_capped_on_request():
    a, b = [(0, inf), (1, 2), (9, inf)], [(0, 4), (1, 2)]
    assert tw.Diagrams(inf, infinite="drop").wasserstein(a, b) == 2
    assert tw.Diagrams(inf, infinite=5).wasserstein(a, b) == 1
    assert index_of([[(-inf, 2), (inf, inf)]], tw.Diagrams(infinite=5))[0].tolist() == [[-5, 2]]


def test_bare_points_take_the_one_dimension_there_is():
    both = [(0, 1, 0), (2, 5, 1)]
    assert index_of([both], tw.Diagrams(dimensions=[1])).query([(2, 5)]).distances.tolist() == [0]
    assert index_of([[(2, 5, 1)]]).query([(2, 5)]).distances.tolist() == [0]
    assert SPACE.wasserstein([(2, 5)], [(1, (2, 5))]) == 0
    assert index_of([both]).query([]).ids == [0]
    assert index_of([[(2, 5), (2, 5)]])[0].tolist() == [[2, 5], [2, 5]]
    for stored, query in (both, [(2, 5)]), ([(2, 5)], both):
        with pytest.raises(tw.ItemError, match=r"dimensions="):
            index_of([stored]).query(query)
    with pytest.raises(tw.ItemError, match=r"item 1: .*dimensions="):
        index_of([both, [(2, 5)]])


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ([(0, 1), (np.nan, 2)], r"point 1 is \(nan, 2.0\)"),
        ([(0, 1e200)], r"point 0 is \(0.0, 1e\+200\)"),
        ([(0, 1, 0.5)], "whole number"),
        ([(0, 1, -1)], "whole number"),
        ([(0, 1, 32)], "0 to 31"),
        ([0, 1], "in a list"),
        (np.ones((2, 4)), r"shape \(2, 4\)"),
        ([(0, 1), (2,)], "not an array of numbers"),
        ([(0, (1, 2)), (1, 2)], r"\(dimension, \(birth, death\)\)"),
        ([np.ones((2, 2)), np.ones((2, 3))], "dimension 1"),
        ("0 1", "real numbers"),
        ([(1j, 2)], "real numbers"),
        (None, "shape"),
    ],
)
def test_a_bad_item_is_named_and_changes_nothing(item, message):
    index = tw.Index(SPACE)
    with pytest.raises(tw.ItemError, match=f"item 'bad': .*{message}"):
        index.insert([[], item], ["good", "bad"])
    assert len(index) == 0


@pytest.mark.parametrize(
    "settings",
    [
        {"norm": 3},
        {"norm": "2"},
        {"dimensions": []},
        {"dimensions": -1},
        {"infinite": "cap"},
        {"infinite": inf},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        tw.Diagrams(**settings)


@pytest.mark.parametrize("space", [SPACE, tw.Diagrams(1, np.array([2, 0]), 7), tw.Diagrams(infinite="drop")])
def test_settings_are_plain_json(space):
    settings = json.loads(json.dumps(space.save()[0], allow_nan=False))
    assert repr(tw.Diagrams.load(settings, {})) == repr(space)


def test_explain_names_points_and_the_diagonal():
    moves = SPACE.explain([(0, 4), (5, 8)], [(1, 5)])
    assert moves == [((5, 8), None, 1, 1.5), ((0, 4), (1, 5), 1, 1)]


@pytest.mark.parametrize("trees", [None, "partition"])
def test_tsw_matches_infinite_points(trees):
    items = [
        [(0, inf), (1, 2)],
        [(3, inf), (1, 2)],
        [(0, 4), (1, 2)],
        [(0, inf), (0, inf)],
        [(-inf, inf)],
        [],
    ]
    index = index_of(items, trees=trees)
    hits = index.query(items[0])
    assert hits.ids == [0, 1]
    assert hits.distances.tolist() == pytest.approx([0, 3])
    assert index.query([]).ids == [5, 2]
    assert index.query([(-inf, inf)]).ids == [4]
    with pytest.raises(ValueError, match="infinite="):
        index.embed(items)


@pytest.mark.parametrize("trees", [None, "partition"])
@pytest.mark.parametrize("sample", [[[]], [[(0, 1, 1), (1, 3, 1)]]])
def test_dimensions_and_kinds_first_seen_after_fitting(rng, trees, sample):
    index = tw.Index(SPACE, trees=trees).fit(sample)
    index.insert([[(0, 1 + size, 1)] for size in rng.random(40)])
    late = [[(0, 2, 0)], [(0, 2, 3)], [(0, 3, 3)], [(-inf, 2, 2)], [(-inf, 7, 2)]]
    ids = index.insert(late)
    assert [index.query(item, 1).ids[0] for item in late] == ids
    assert index.query(late[3]).distances.tolist() == pytest.approx([0, 5])
    apart = index.pairwise([late[0], late[1], []])
    assert apart[0, 1] == pytest.approx(apart[0, 2] + apart[1, 2])
    for query in [(0, 1.5, 1)], [(0, 2.2, 3)]:
        expected = np.sort(index.pairwise([query], [index[id] for id in index])[0])[:43]
        np.testing.assert_allclose(index.query(query, 43).distances, expected)


@pytest.mark.parametrize(
    "points",
    [
        [[0, 1, 256]],
        [[0, 1, -8]],
        [[0, 1, 0.5]],
        [[0, 1, 8], [0, 1, 0]],
        [[0, inf, 0]],
        [[np.nan, inf, 1]],
        [[0, 1]],
    ],
)
def test_damaged_stored_points_are_refused(points):
    with pytest.raises(ValueError, match="stored"):
        SPACE.empty_domain().check(
            Measures(np.array(points, float), np.ones(len(points)), np.array([0, len(points)]))
        )
