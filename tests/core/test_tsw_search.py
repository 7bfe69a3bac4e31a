"""The re-rank computes few distances, and gives the same hits however its candidates come in batches."""

import numpy as np
import pytest

import tswindex as tw
from tswindex.backends import dense
from tswindex.core import tsw_search
from tswindex.embedding.chains import ChainEmbedding


@pytest.mark.parametrize("few", [0, 32])
@pytest.mark.parametrize("backend", ["inverted", "dense", "faiss-flat"])
def test_few_pairs_are_measured_and_none_twice(rng, monkeypatch, backend, few):
    monkeypatch.setattr(dense, "_SMALL", 0)
    monkeypatch.setattr(tsw_search, "_FEW", few)
    items = rng.normal(size=(1000, 1, 2)) + 0.3 * rng.normal(size=(1000, 6, 2))
    index = tw.Index(tw.PointClouds(), backend=backend)
    index.insert(items)
    measured, distances = [], ChainEmbedding.distances

    def recording(self, rows, stored, queries, chosen):
        measured.extend(chosen.tolist())
        return distances(self, rows, stored, queries, chosen)

    monkeypatch.setattr(ChainEmbedding, "distances", recording)
    for k in 1, 10, 100:
        measured.clear()
        assert (
            index.query(items[0] + 0.1, k).ids
            == index.pairwise([items[0] + 0.1], items)[0].argsort()[:k].tolist()
        )
        assert k <= len(measured) == len(set(measured)) <= 2 * k + 32


def test_queries_of_different_groups_keep_their_own_radii():
    items = [[(0, 1 + size), *[(size, np.inf)] * count] for count in range(3) for size in range(20)]
    index = tw.Index(tw.Diagrams())
    index.insert(items)
    queries = [items[at] for at in (45, 5, 25, 6, 46, 26) * 4]
    true = index.pairwise(queries, items)
    radii = [np.sort(line)[at % 5] * 1.001 for at, line in enumerate(true)]
    for hits, line, radius in zip(
        index.query_many(queries, None, radius=radii, threads=1), true, radii, strict=True
    ):
        assert set(hits.ids) == set(np.flatnonzero(line <= radius).tolist())
