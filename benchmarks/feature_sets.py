"""A set of items for each space, with awkward queries and a peer's exact distance."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import tswindex as tw

from . import corpora, diagram_sets, exact_shapes, harness, unifrac
from .transport_peers import diagram_peers, pot

QUERIES = 20


@dataclass
class Case:
    space: object
    items: list
    queries: list
    awkward: dict
    """Queries of three points, of very many, and unlike anything stored."""
    peer: Callable
    """The exact distance between two items, at an order."""


def case(space, items, tiny, huge, far, peer):
    awkward = {"3-point": tiny, "huge": huge, "far": far}
    return Case(space, *harness.held_out(items, QUERIES), awkward, peer)


def documents(name="classic"):
    corpus = corpora.Corpus(name, QUERIES)
    bags, items = corpus.bags, corpus.stored + corpus.queries
    rows = {word: row for row, word in enumerate(bags.words)}

    def bag(tokens):
        words, counts = np.unique([rows[token] for token in tokens], return_counts=True)
        return words, counts / counts.sum()

    def peer(a, b, order):
        return corpora.pot_distance(bags.vectors, bag(a), bag(b), order)

    huge = [token for item in items[::30] for token in item][:3000]
    far = corpus.space.tokens("Simmer garlic and onions in butter, then ladle saffron broth over the risotto")
    return case(corpus.space, items, max(items[:50], key=len)[:3], huge, far, peer)


def histograms():
    """Three blurred spots on a 28 × 28 grid."""
    rng, grid = np.random.default_rng(0), np.indices((28, 28)).reshape(2, -1).T.astype(float)
    spots = rng.uniform(5, 22, (5000, 3, 1, 2))
    items = [np.floor(20 * np.exp(-((grid - centres) ** 2).sum(2) / 5).sum(0)) for centres in spots]

    def peer(a, b, order):
        return pot(order)(*(tw.Measure(grid[row > 0], row[row > 0] / row.sum()) for row in (a, b)))

    tiny, far = np.isin(np.arange(784), (300, 400, 500)) * 1.0, (grid.max(axis=1) < 4) * 1.0
    return case(tw.Histograms(grid), items, tiny, rng.random(784), far, peer)


def clouds(items):
    pooled = np.concatenate([item.points for item in items[:100]])
    chosen = pooled[:99:33], pooled[:1000], pooled[:50] * 3 + 10
    queries = [tw.Measure(points, np.full(len(points), 1 / len(points))) for points in chosen]
    return case(tw.PointClouds(), items, *queries, lambda a, b, order: pot(order)(a, b))


def diagrams(name="mpeg7"):
    items = diagram_sets.load(name)[0]
    pooled = np.concatenate(items[::10])

    def peer(a, b, order):
        return diagram_peers(order)["GUDHI"](a, b)

    return case(tw.Diagrams(), items, pooled[:3], pooled[:3000], pooled[:50] * 30 + 10, peer)


def phylogeny(tips=2000):
    """300 reads from each of 3,000 samples in 20 habitats."""
    rng = np.random.default_rng(0)
    space = tw.Phylogeny(unifrac.random_newick(rng, 0, tips) + ";")
    shares = np.exp(
        2 * rng.normal(size=(20, tips))[rng.integers(0, 20, 3000)] + rng.normal(size=(3000, tips))
    )
    items = list(rng.multinomial(300, shares / shares.sum(axis=1, keepdims=True)))
    lengths = space.metric(space.empty_domain()).lengths(*[np.arange(tips, dtype=np.int32)] * 2)

    def peer(a, b, order):
        import ot

        costs = lengths[np.ix_(a > 0, b > 0)] ** order
        return ot.emd2(a[a > 0] / a.sum(), b[b > 0] / b.sum(), costs) ** (1 / order)

    tiny, far = np.isin(np.arange(tips), (5, 500, 1500)) * 1, (np.arange(tips) < 50) * 1
    return case(space, items, tiny, rng.random(tips), far, peer)


CASES = {
    "documents": documents,
    "histograms": histograms,
    "clouds": lambda: clouds(exact_shapes.outlines()),
    "clouds-384": lambda: clouds(exact_shapes.passages()),
    "diagrams": diagrams,
    "phylogeny": phylogeny,
}
