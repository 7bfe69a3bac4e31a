"""A small space of each kind, with made-up items for it. Values are coarse, so that distances often tie."""

import numpy as np
import pytest

import tswindex as tw

SPACES = ["documents", "histograms", "clouds", "diagrams", "phylogeny"]
BACKENDS = ["auto", "inverted", "dense", "faiss-flat", "faiss-ivf", "faiss-hnsw"]
WORDS = [f"w{number}" for number in range(60)]
TAXA = "ABCDEFGH"
NEWICK = "(((A:1,B:2):0.5,(C:1.5,D:0.25):1):2,((E:1,F:3):1,G:0.75):1,H:4);"


def space(name):
    rng = np.random.default_rng(0)
    if name == "documents":
        return tw.Documents(dict(zip(WORDS, rng.normal(size=(len(WORDS), 6)), strict=True)))
    if name == "histograms":
        return tw.Histograms(rng.normal(size=(20, 2)))
    if name == "phylogeny":
        return tw.Phylogeny(NEWICK)
    return tw.PointClouds() if name == "clouds" else tw.Diagrams()


def items(name, count, rng):
    """Plain JSON values, of which about one in eight repeats an earlier one."""
    found = []
    for _ in range(count):
        repeat = found and rng.random() < 1 / 8
        found.append(found[rng.integers(len(found))] if repeat else _item(name, int(rng.integers(1, 6)), rng))
    return found


def _item(name, size, rng):
    if name == "documents":
        return [WORDS[int(len(WORDS) * rng.random() ** 2)] for _ in range(size)]
    if name == "histograms":
        return np.bincount(rng.integers(20, size=size), minlength=20).tolist()
    if name == "phylogeny":
        return {TAXA[taxon]: int(rng.integers(1, 4)) for taxon in rng.integers(len(TAXA), size=size)}
    points = rng.integers(1, 12, (size, 2)) / 4
    if name == "diagrams":
        points[:, 1] += points[:, 0]
        points[0, 1] = np.inf if rng.random() < 0.1 else points[0, 1]
    return points.tolist()


def index(name, count, rng, **options):
    made = tw.Index(space(name), **options)
    made.insert(items(name, count, rng), metadata=[{"number": number} for number in range(count)])
    return made


def answers(index, queries, k=5):
    """What an index says under both distances, in a form that `==` compares."""
    return [
        [hits.ids, hits.distances.tolist(), hits.metadata]
        for distance in ("tsw", "wasserstein")
        for hits in index.query_many(queries, k, distance=distance, threads=1)
    ]


def assert_same(found, expected):
    assert [(hits.ids, hits.metadata) for hits in found] == [(hits.ids, hits.metadata) for hits in expected]
    for mine, theirs in zip(found, expected, strict=True):
        assert mine.distances == pytest.approx(theirs.distances, rel=1e-11)
        assert list(mine.dropped) == list(theirs.dropped)
