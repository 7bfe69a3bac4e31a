"""What every back end must answer in every space, through the public API, against a brute-force search.

A back end joins by being in the registry. A space or a family of trees needs a line in `CASES`.
"""

from collections import Counter, defaultdict
from functools import cache

import numpy as np
import pytest
from oracles import assigned, diagram_distance, spanning_tree
from scipy.spatial.distance import cdist

import tswindex as tw
from tswindex.registry import BACKENDS, FAMILIES, SPACES

SEGMENTS = 700, 100, 20, 5
"""The first is large enough that an approximate back end does not simply scan it for a small k."""

STORED, QUERIES, FEW = sum(SEGMENTS), 68, 4
"""All the queries go in one batch, and the first few get every other test."""

PLACES = np.arange(STORED)
IDS = [f"item {number}" for number in np.random.default_rng(0).permutation(STORED)]
PLACE_OF = dict(zip(IDS, PLACES.tolist(), strict=True))
METADATA = [place if place >= SEGMENTS[0] else None for place in PLACES.tolist()]

COPIES = [*range(3, 700, 14), *range(701, 800, 3), 805, 811, 822]
"""The places of the copies of one item: more than 32 in each of the first two segments."""

DELETED = np.isin(PLACES, [*COPIES[:3], *range(0, STORED, 9), *range(400, 470)])

FILTERS = {
    "a third": PLACES % 3 == 2,
    "narrow": PLACES % 60 == 45,
    "the small segments": SEGMENTS[0] <= PLACES,
    "deleted": DELETED,
}
SCANNED = "narrow", "the small segments", "deleted"
"""The filters under which an approximate back end is exact."""

UNITS = 24
"""An item is a list of points whose length divides this, so a transport problem is an assignment."""


class Case:
    """A space with its trees, and items for it. Each is drawn as a list of numbers of `points`."""

    def __init__(self, size, dimension, trees=None):
        self.rng, self.trees = np.random.default_rng(size + dimension), trees
        self.points = self.rng.normal(size=(size // 2, dimension)).repeat(2, axis=0)
        self.points[1::2] += 1e-6 * self.rng.normal(size=(size // 2, dimension))
        self.points = self.points.astype(np.float32).astype(float)  # as word vectors are stored
        self.space = self.make_space()
        nearest = cdist(self.points[:60:2], self.points).argsort(axis=1)
        lists = [self.draw(nearest[self.rng.integers(len(nearest))]) for _ in range(STORED + QUERIES)]
        lists[COPIES[0]] = self.rng.choice(nearest[0, :30], 12)
        for place in COPIES:
            lists[place] = lists[COPIES[0]]
        lists[0] = self.rng.choice(nearest[1, :40], 24)
        for place in range(1, STORED, 41):  # near-duplicates of a deleted item, in every segment
            lists[place] = lists[0] ^ (self.rng.random(24) < 0.2)
        lists[STORED : STORED + 3] = lists[COPIES[0]], lists[0], np.append(lists[COPIES[0]][1:], 7)
        self.lists = lists
        items = [self.item(numbers) for numbers in lists]
        self.stored, self.queries = items[:STORED], items[STORED:]
        first = {}
        self.originals = np.array([first.setdefault(lists[at].tobytes(), at) for at in PLACES])

    def draw(self, nearest):
        size = self.rng.choice([1, 2, 3, 4, 6, 8, 12, 24])
        return nearest[(len(nearest) * self.rng.random(size) ** 4).astype(int)]

    def lengths(self, numbers):
        """The ground distances from some points to all."""
        return cdist(self.points[numbers], self.points)

    def wasserstein(self, query, order):
        lengths = self.lengths(query).repeat(UNITS // len(query), axis=0) / UNITS ** (1 / order)
        return [assigned(lengths[:, item.repeat(UNITS // len(item))], order) for item in self.lists[:STORED]]

    def group(self, item):
        """Items of different groups are infinitely far apart."""
        return 0


class Documents(Case):
    def make_space(self):
        return tw.Documents({f"w{at}": point for at, point in enumerate(self.points)}, normalize=False)

    def item(self, numbers):
        return [f"w{at}" for at in numbers]


class Histograms(Case):
    def make_space(self):
        return tw.Histograms(self.points)

    def item(self, numbers):
        return np.bincount(numbers, minlength=len(self.points))


class Clouds(Case):
    def make_space(self):
        return tw.PointClouds()

    def item(self, numbers):
        return self.points[numbers]


class Phylogeny(Case):
    def make_space(self):
        parent, length, self.paths = spanning_tree(self.points)
        nodes = np.arange(len(parent))
        return tw.Phylogeny(tw.GivenTree(parent, length, nodes, [f"t{at}" for at in nodes]))

    def item(self, numbers):
        return Counter(f"t{at}" for at in numbers)

    def lengths(self, numbers):
        return self.paths[numbers]


class Diagrams(Case):
    """Two homology dimensions. Point 7 never dies, nor do a few others; an item of two points is empty."""

    def make_space(self):
        births, lives = self.points.T
        deaths = np.where(np.arange(len(births)) % 100 == 7, np.inf, births + np.abs(lives))
        self.rows = np.column_stack([births, deaths, np.arange(len(births)) // 2 % 2])
        return tw.Diagrams()

    def item(self, numbers):
        return self.rows[numbers[: 0 if len(numbers) == 2 else None]]

    def wasserstein(self, query, order):
        return [diagram_distance(self.item(query), item, 2, order) for item in self.stored]

    def group(self, item):
        return tuple(np.sort(item[item[:, 1] == np.inf, 2]))


CASES = {
    "documents": lambda: Documents(4000, 20),
    "histograms on chains": lambda: Histograms(120, 2),
    "histograms on a forest": lambda: Histograms(120, 10, tw.SingleLinkage()),
    "clouds on chains": lambda: Clouds(1000, 3),
    "clouds on a forest": lambda: Clouds(400, 2, tw.PartitionTrees(slices=1)),
    "clouds in many dimensions": lambda: Clouds(1000, 40),
    "diagrams on chains": lambda: Diagrams(1000, 2),
    "diagrams on a forest": lambda: Diagrams(120, 2, tw.FarthestPointTrees(slices=1, depth=3)),
    "phylogeny": lambda: Phylogeny(200, 3),
}


@cache
def case_of(name):
    return CASES[name]()


@cache
def index_of(name, backend):
    case, start = case_of(name), 0
    index = tw.Index(case.space, trees=case.trees, backend=backend).fit(case.stored[:300])
    for size in SEGMENTS:
        span, start = slice(start, start + size), start + size
        index.insert(case.stored[span], IDS[span], METADATA[span] if span.start else None)
    index.delete(ids_of(DELETED))
    return index


def ids_of(mask):
    return [IDS[place] for place in PLACES[mask]]


def places_of(hits):
    return np.array([PLACE_OF[name] for name in hits.ids], int)


@cache
def tree_sliced(name):
    """The distance from each query to each item, infinite if that is deleted. No back end changes a row."""
    case, true = case_of(name), np.full((QUERIES, STORED), np.inf)
    groups = defaultdict(lambda: ([], []))
    for at, query in enumerate(case.queries):
        groups[case.group(query)][0].append(at)
    for place in PLACES[~DELETED]:
        groups[case.group(case.stored[place])][1].append(place)
    for asking, places in groups.values():
        if asking and places:
            items = [case.queries[at] for at in asking] + [case.stored[place] for place in places]
            rows = index_of(name, "auto").embed(items)
            rows = rows[:, np.unique(rows.indices)].toarray()
            true[np.ix_(asking, places)] = cdist(rows[: len(asking)], rows[len(asking) :], "cityblock")
    return true


@cache
def wasserstein(name, order):
    case = case_of(name)
    return np.where(DELETED, np.inf, [case.wasserstein(query, order) for query in case.lists[STORED:][:FEW]])


def is_approximate(index, query):
    """Only an approximate back end takes an `effort`."""
    try:
        index.query(query, effort=1)
    except ValueError:
        return False
    return True


def close(found, true):
    return len(found) == len(true) and (np.abs(found - true) < 1e-9 * found + 1e-13).all()


class Subject:
    """An index under test. Its methods ask it something, check the answers, and give them."""

    def __init__(self, name, index):
        self.name, self.index, self.case = name, index, case_of(name)
        self.approximate = is_approximate(index, self.case.queries[0])

    def truth(self, order):
        return wasserstein(self.name, order) if order else tree_sliced(self.name)

    def ask(self, k, order=None, only=None, radius=None, count=FEW, **options):
        """Each query on its own, or with more than a few, all in one batch."""
        true, queries = self.truth(order)[:count], self.case.queries[:count]
        options |= {"distance": "wasserstein", "order": order} if order else {}
        if only:
            options["only"], true = [*ids_of(FILTERS[only]), "absent"], np.where(FILTERS[only], true, np.inf)
        radii = [None] * count if radius is None else radius[:count]
        if count > FEW:
            found = self.index.query_many(queries, k, radius=radius, threads=1, **options)
        else:
            found = [self.index.query(q, k, radius=r, **options) for q, r in zip(queries, radii, strict=True)]
        if options.get("candidates"):
            chosen = self.ask(options["candidates"], only=only, count=count)
            true = np.where([np.isin(PLACES, places_of(hits)) for hits in chosen], true, np.inf)
        exact = bool(order) or not self.approximate or k is None or only in SCANNED
        for hits, distances, limit in zip(found, true, radii, strict=True):
            self.check(hits, distances, k or STORED, limit, exact)
        return found

    def check(self, hits, true, k, radius, exact):
        """`true` is infinite for what may not be a hit. Distances within rounding may rank either way."""
        places = places_of(hits)
        assert hits.metadata == [METADATA[place] for place in places]
        assert len(set(hits.ids)) == len(hits)
        assert close(hits.distances, true[places]), "the distances are right"
        assert (np.lexsort([places, hits.distances]) == np.arange(len(hits))).all(), "ties go to the earliest"
        nearest = np.sort(true[true < np.inf])[:k]
        if radius is None:
            assert len(hits) == len(nearest)
        else:
            assert (hits.distances <= radius).all()
            assert not exact or len(hits) >= np.count_nonzero(nearest < radius * (1 - 1e-9) - 1e-13)
        if exact:
            assert close(hits.distances, nearest[: len(hits)]), "no nearer item is left out"
            originals, latest, left_out = self.case.originals, np.full(STORED, -1), true < np.inf
            np.maximum.at(latest, originals[places], places)
            left_out[places] = False
            assert (latest[originals] < PLACES)[left_out].all(), "no earlier copy of a hit is left out"

    def recall(self, found, k):
        """The share of the hits that are no farther than the true k-th."""
        limits = np.sort(self.truth(None), axis=1)[:, k - 1] * (1 + 1e-9) + 1e-13
        return np.mean(np.concatenate([h.distances <= limit for h, limit in zip(found, limits, strict=True)]))


@pytest.fixture(params=[(name, backend) for name in CASES for backend in BACKENDS], ids="-".join)
def subject(request):
    return Subject(request.param[0], index_of(*request.param))


def test_the_cases_have_every_space_and_family():
    indexes = [index_of(name, "auto") for name in CASES]
    assert {index.space.name for index in indexes} == set(SPACES)
    assert {index.trees.name for index in indexes} == set(FAMILIES)


def test_there_are_several_segments_and_deleted_items(subject):
    info = subject.index.info()
    assert (info["segments"], info["deleted"]) == (len(SEGMENTS), np.count_nonzero(DELETED))
    assert subject.index.ids == ids_of(~DELETED)


def test_k_from_one_to_all(subject):
    everything = subject.ask(None)
    for k in 1, 3, 21, 101, 300, 10 * STORED:
        for hits, whole in zip(subject.ask(k), everything, strict=True):
            assert subject.approximate or hits.ids == whole.ids[:k]


def test_exact_wasserstein(subject):
    subject.ask(1, 2)
    subject.ask(10, 1)
    subject.ask(45, 2, count=2)
    subject.ask(None, 2, only="the small segments", count=1)


@pytest.mark.parametrize("order", [None, 1])
def test_a_radius_is_inclusive(subject, order):
    """Each radius is the distance of a hit. The first is 0."""
    nearest = subject.ask(8 if order else 30, order)
    radii = [hits.distances.max(initial=0) for hits in nearest]
    for hits, within in zip(nearest, subject.ask(None, order, radius=radii), strict=True):
        assert set(hits.ids) <= set(within.ids)
    subject.ask(3, order, radius=radii)
    if not order:
        subject.ask(None, radius=np.sort(subject.truth(None))[:FEW, 300].clip(0, 1e9) * 1.001)
    subject.ask(30, order, radius=radii, only="a third", count=2)


@pytest.mark.parametrize("only", FILTERS)
def test_only(subject, only):
    for k in 2, 30:
        subject.ask(k, only=only)
    subject.ask(4, 2, only=only, count=2)


def test_candidates(subject):
    for k, candidates, order in (1, 1, 1), (5, 110, 1), (None, 12, 2):
        subject.ask(k, order, candidates=candidates)
    subject.ask(5, 1, candidates=10 * STORED, only="narrow")
    subject.ask(20, 1, candidates=40, radius=np.sort(subject.truth(1))[:, 10].clip(0, 1e9) * 1.001)


def test_batches(subject):
    assert subject.recall(subject.ask(3, count=QUERIES), 3) >= 0.9
    subject.ask(30, count=8, radius=np.sort(subject.truth(None))[:8, 25].clip(0, 1e9) * 1.001)
    queries = subject.case.queries[:FEW] * 2
    for candidates in None, 10:
        batch = subject.index.query_many(queries, 3, distance="wasserstein", candidates=candidates, threads=1)
        assert plain(batch) == plain(subject.ask(3, 1, candidates=candidates)) * 2


def test_after_save_and_load(subject, tmp_path):
    subject.index.save(tmp_path / "index")
    loaded = Subject(subject.name, tw.Index.load(tmp_path / "index"))
    assert loaded.index.info() == subject.index.info()
    assert plain(loaded.ask(3)) == plain(subject.ask(3))
    loaded.ask(30, only="a third")
    loaded.ask(5, 2, count=2)
    loaded.ask(5, 1, candidates=10, count=2)


def plain(found):
    return [(hits.ids, hits.distances.tolist()) for hits in found]
