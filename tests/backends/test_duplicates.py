"""Skipping the later copies of an item changes no answer."""

import numpy as np
import pytest

import tswindex as tw
from tswindex.backends.duplicates import Duplicates
from tswindex.measures import Measures, offsets_of


def batch(items):
    points = np.array([point for item in items for point in item], np.int32)
    return Measures(points, np.ones(len(points)), offsets_of([*map(len, items)]))


def test_only_the_first_allowed_copies_stay():
    kinds = [[1, 2, 3, 4, 5], [1, 0, 3, 4, 5], []]  # the first two agree at their ends and middle
    duplicates = Duplicates(batch(kinds * 40 + [[7]] * 5))
    allowed = np.arange(125) != 3
    assert np.flatnonzero(duplicates.first(allowed, 2)).tolist() == [0, 1, 2, 4, 5, 6, *range(120, 125)]
    assert np.count_nonzero(duplicates.first(allowed, 3)) == 14
    assert duplicates.first(allowed, 40) is allowed


@pytest.mark.parametrize("options", [{}, {"distance": "wasserstein"}])
@pytest.mark.parametrize("space", [tw.PointClouds(), tw.Diagrams()])
def test_many_copies_give_the_hits_of_a_matrix(space, options):
    rng = np.random.default_rng(0)
    kinds = rng.random((40, 6, 2)).cumsum(axis=2)
    items = list(kinds[rng.permutation(np.append(np.arange(40), np.arange(200) % 2))])
    index = tw.Index(space)
    index.insert(items)
    index.delete(range(0, 60, 3))
    for query in kinds[0], kinds[1] + 0.01, kinds[5]:
        distances = index.pairwise(None, [query], **options)[:, 0].round(9)
        ranked = np.array(index.ids)[distances.argsort(kind="stable")]
        for k in 1, 10, 120:
            hits = index.query(query, k, **options)
            assert hits.ids == ranked[:k].tolist()
            assert sum(hits.stages.values()) == (len(index) if options else 0)
        odd = ranked[ranked % 2 == 1].tolist()
        assert index.query(query, only=odd, **options).ids == odd[:10]
