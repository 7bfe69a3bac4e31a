"""Exact document search against gensim, POT, Quadtree and Flowtree. One thread, k = 10, 100 unseen queries.

Warm times follow other queries only. A cold time is the first Wasserstein query of an index, with the code
compiled. Loops over every document are scaled from a sample of pairs. Each side's numbers of candidates are
the quickest that reach a recall of 0.99 on these queries.
"""

import pickle
import sys
import time

import numpy as np

from tswindex import Index

from . import harness, peers
from .corpora import SEARCHED, Corpus, K, bag, pot_distance, recall
from .harness import duration, seconds, times

GOAL = 0.99
DEEPEST = 5000
COUNTS = np.unique(np.geomspace(K, DEEPEST, 60).astype(int)).tolist()


class Ours:
    def __init__(self, corpus):
        self.corpus, self.index = corpus, Index(corpus.space)
        self.index.insert(corpus.stored)
        self._pickled = pickle.dumps(self.index)

    def _fresh(self):
        """The index with nothing cached for exact search."""
        index = pickle.loads(self._pickled)
        index.query(self.corpus.stored[0])
        return index

    def warm(self, **options):
        """The mean time of a query, and the hits."""
        index = self._fresh()
        for item in self.corpus.stored[:: len(self.corpus.stored) // 50]:
            index.query(item, K, distance="wasserstein", **options)
        start = time.perf_counter()
        hits = [index.query(query, K, distance="wasserstein", **options) for query in self.corpus.queries]
        return (time.perf_counter() - start) / len(hits), hits

    def cold(self, **options):
        queries = self.corpus.queries[:4]
        return np.mean(
            [seconds(self._fresh().query, q, K, distance="wasserstein", **options) for q in queries]
        )


def pot_cost(bags, query, item, order):
    """POT as quickly as it goes: costs between unit vectors from one float32 product."""
    import ot

    (ours, a), (theirs, b) = bag(bags.queries, query), bag(bags.stored, item)
    squares = np.maximum(2 - 2 * bags.vectors[ours] @ bags.vectors[theirs].T, 0, dtype=np.float64)
    return ot.emd2(a, b, squares if order == 2 else np.sqrt(squares), check_marginals=False)


def sampled_items(corpus, count):
    """Some stored items for each query."""
    return np.random.default_rng(0).integers(len(corpus.stored), size=(len(corpus.queries), count))


def gensim_seconds(corpus):
    from gensim.similarities import WmdSimilarity

    vectors, samples = peers.keyed_vectors(corpus.bags), sampled_items(corpus, 15)
    searches = [WmdSimilarity([corpus.stored[item] for item in items], vectors) for items in samples]
    searches[0][corpus.queries[0]]
    total = sum(seconds(search.__getitem__, q) for search, q in zip(searches, corpus.queries, strict=True))
    return total / samples.size * len(corpus.stored)


def pot_loop(corpus, hits):
    """The time of a loop at order 2, and whether its sample and POT's distances agree with our `hits`."""
    bags, samples = corpus.bags, sampled_items(corpus, 30)
    pot_cost(bags, 0, 0, 2)
    start = time.perf_counter()
    costs = [[pot_cost(bags, query, item, 2) for item in items] for query, items in enumerate(samples)]
    elapsed, agree = time.perf_counter() - start, True
    for query, found in enumerate(hits):
        true = [
            pot_distance(bags.vectors, bag(bags.queries, query), bag(bags.stored, i), 2) for i in found.ids
        ]
        nearer = samples[query][np.array(costs[query]) < found.distances[-1] ** 2 - 1e-5]
        agree &= np.allclose(found.distances, true, atol=1e-6) and set(nearer) <= set(found.ids)
    return elapsed / samples.size * len(corpus.stored), agree


def fewest(rankings, truth):
    """The fewest candidates that reach the goal, or None."""
    return next((n for n in COUNTS if recall([ranking[:n] for ranking in rankings], truth) >= GOAL), None)


def peer_pipeline(corpus, trees, truth):
    """The time and the name of the quickest pipeline: Quadtree, then Flowtree if it helps, then POT."""
    queries = range(len(corpus.queries))
    coarse = [trees.quadtree(query, DEEPEST) for query in queries]
    least = fewest(coarse, truth)
    if least is None:
        raise harness.Unavailable(f"a peer pipeline with recall {GOAL} from {DEEPEST:,} candidates")
    plans = [(least, None)]
    for wide in (least, least * 3 // 2, least * 3):
        narrow = fewest(
            [trees.flowtree(query, wide, coarse[query][:wide].copy()) for query in queries], truth
        )
        plans += [(wide, narrow)] * (narrow is not None and narrow < least)

    def run(query, wide, narrow):
        items = trees.quadtree(query, wide)
        items = trees.flowtree(query, narrow, items) if narrow else items
        return np.argsort([pot_cost(corpus.bags, query, item, 1) for item in items])[:K]

    def mean(plan, queries):
        return harness.mean_seconds(lambda query: run(query, *plan), queries)

    wide, narrow = best = min(plans, key=lambda plan: mean(plan, queries[:10]))
    return mean(best, queries), f"Quadtree {wide}, " + (f"Flowtree {narrow}, " if narrow else "") + "POT"


def against(peer, warm):
    return f"{duration(peer)} (**{times(peer / warm)}**)"


def measure(corpus):
    ours, truth, cells = Ours(corpus), corpus.truth(), {"Documents": f"{len(corpus.stored):,}"}
    warm, hits = {}, {}
    for order in (1, 2):
        warm[order], hits[order] = ours.warm(order=order)
        solves = np.mean([found.stages["solved"] + found.stages["stopped early"] for found in hits[order]])
        cells[f"Exact, order {order}: warm"] = duration(warm[order])
        cells[f"Exact, order {order}: cold"] = duration(ours.cold(order=order))
        cells[f"Exact, order {order}: solves begun"] = f"{solves:.0f}"
    cells["Order 1: recall against POT"] = f"{recall([found.ids for found in hits[1]], truth):.3f}"
    cells["gensim `WmdSimilarity` (target 1,000x)"] = against(gensim_seconds(corpus), warm[1])
    loop, agree = pot_loop(corpus, hits[2])
    cells["POT loop, order 2 (target 300x)"] = against(loop, warm[2])
    cells["Order 2: agrees with POT's sample"] = "yes" if agree else "**no**"

    count = fewest([found.ids for found in ours.index.query_many(corpus.queries, DEEPEST)], truth) or DEEPEST
    quick, found = ours.warm(candidates=count)
    cells["Candidates, and their recall"] = f"{count}, {recall([own.ids for own in found], truth):.3f}"
    cells["With candidates: warm"] = duration(quick)
    cells["With candidates: cold"] = duration(ours.cold(candidates=count))
    try:
        trees = peers.TreeEstimators(corpus.bags)
        scan = harness.mean_seconds(lambda query: trees.flowtree(query, K), range(0, len(corpus.queries), 4))
        cells["Flowtree's scan, against order 1 (target 10x)"] = against(scan, warm[1])
        pipeline, name = peer_pipeline(corpus, trees, truth)
        cells["Peer pipeline, against candidates (target 5x)"] = against(pipeline, quick)
        cells["That pipeline"] = name
    except harness.Unavailable as error:
        print(f"Skipped: {error}")
    return cells


def main(names=SEARCHED):
    columns = {}
    for name in names:
        try:
            corpus = Corpus(name)
            columns[corpus.title] = measure(corpus)
        except harness.Unavailable as error:
            print(f"Skipped: {error}")
    harness.print_table("Time a query", columns)


if __name__ == "__main__":
    main(sys.argv[1:] or SEARCHED)
