"""A request is parsed once, names no index, and travels."""

import pickle

import made_up
import pytest

from tswindex.core.distances import Wasserstein
from tswindex.core.queries import query_many
from tswindex.core.request import TSW, Request, parse_request


def test_options_become_a_distance():
    assert parse_request(10) == Request(TSW, 10)
    assert parse_request(3, distance="wasserstein") == Request(Wasserstein(1.0), 3)
    found = parse_request(None, distance="wasserstein", order=2, candidates=9, only=iter(["a", 1, "a"]))
    assert found == Request(Wasserstein(2.0, 9), None, only={"a", 1})


@pytest.mark.parametrize("options", [{}, {"distance": "wasserstein", "order": 2, "candidates": 8}])
def test_one_request_serves_several_indexes_and_pickles(options, rng):
    options = options | {"only": range(0, 40, 2), "radius": [0.5, 2, 9]}
    request, queries = (
        pickle.loads(pickle.dumps(parse_request(5, **options))),
        made_up.items("clouds", 3, rng),
    )
    for count in 0, 4, 50:
        index = made_up.index("clouds", count, rng)
        found = query_many(index._state, queries, request)
        made_up.assert_same(found, index.query_many(queries, 5, **options))
        assert len(found[2]) == min(5, count // 2)
