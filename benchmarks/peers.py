"""Other ways to search the documents of a corpus."""

import numpy as np

from . import harness
from .corpora import bag


class TreeEstimators:
    """Quadtree and Flowtree (Backurs et al., 2020), from ilyaraz/ot_estimators. Its tree is not seeded.

    Both take the number of a query, and give the first `k` of `among`, or of all the stored items.
    """

    def __init__(self, bags):
        try:
            from ot_estimators import OTEstimators
        except ImportError as error:
            raise harness.Unavailable("Quadtree and Flowtree (build ilyaraz/ot_estimators)") from error
        self._vectors = bags.vectors  # the peer keeps only a pointer
        self._solver = OTEstimators()
        self._solver.load_vocabulary(self._vectors)
        self._solver.load_dataset(_pairs(bags.stored))
        self._queries, self._all = _pairs(bags.queries), np.arange(len(bags.stored), dtype=np.int32)

    def quadtree(self, query, k, among=None):
        return self._rank(self._solver.quadtree_rank, query, k, among)

    def flowtree(self, query, k, among=None):
        return self._rank(self._solver.flowtree_rank, query, k, among)

    def _rank(self, method, query, k, among):
        among = self._all if among is None else among
        k = min(k, len(among))
        ids, scores = np.empty(k, np.int32), np.empty(k, np.float32)
        method(self._queries[query], among, ids, scores, True)
        return ids


class WordOverlap:
    """The ℓ1 distance between word frequencies, which knows nothing of vectors."""

    def __init__(self, bags):
        from scipy.sparse import csr_array

        stored, self._queries = bags.stored, bags.queries
        shape = len(stored), len(bags.words)
        self._columns = csr_array((stored.weights, stored.points, stored.offsets), shape).tocsc()

    def nearest(self, query, k):
        rows, weights = bag(self._queries, query)
        shared = self._columns[:, rows]
        shared.data = np.minimum(shared.data, weights.repeat(np.diff(shared.indptr)))
        return np.argsort(-shared.sum(axis=1), kind="stable")[:k]


def keyed_vectors(bags):
    """The vectors for gensim."""
    from gensim.models import KeyedVectors

    vectors = KeyedVectors(bags.vectors.shape[1])
    vectors.add_vectors(bags.words, bags.vectors)
    return vectors


def _pairs(measures):
    bags = (bag(measures, item) for item in range(len(measures)))
    return [list(zip(rows.tolist(), weights.tolist(), strict=True)) for rows, weights in bags]
