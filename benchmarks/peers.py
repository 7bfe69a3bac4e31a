"""Other ways to search the documents of a corpus, or a set of diagrams."""

import ctypes
import os
import sys
from contextlib import contextmanager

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


class DiagramEstimators:
    """The ℓ1 embedding and Flowtree for diagrams (Chen and Wang, 2021), from chens5/w1estimators.

    Both take the number of a query, and give the first `k` stored items, from a call for each pair. Its tree
    is not seeded, and is built on the queries too. It takes only finite points, and halves cells in float32
    until they are apart, so they are first rounded to 2⁻²⁰ of their range.
    """

    def __init__(self, stored, queries):
        try:
            from pd_estimators import PDEstimators
        except ImportError as error:
            raise harness.Unavailable("Chen and Wang's estimators (build chens5/w1estimators)") from error
        points = np.concatenate([*stored, *queries])
        if not np.isfinite(points).all():
            raise harness.Unavailable("Chen and Wang's estimators on infinite points")
        step = 2.0 ** np.ceil(np.log2(np.ptp(points)) - 20)
        points, rows = np.unique(
            (np.round(points / step) * step).astype(np.float32), axis=0, return_inverse=True
        )
        ends = np.cumsum([len(diagram) for diagram in (*stored, *queries)])[:-1]
        counted = (np.unique(own, return_counts=True) for own in np.split(rows.ravel(), ends))
        self._diagrams = [list(zip(own.tolist(), counts.tolist(), strict=True)) for own, counts in counted]
        self._points, self._stored = points, len(stored)  # the peer keeps only a pointer
        self._solver = PDEstimators()
        with _without_output():
            self._solver.load_points(self._points)
        self._solver.load_diagrams(self._diagrams)

    def embedding(self, query, k):
        distance = self._solver.embedding_distance
        return np.argsort([distance(self._stored + query, item) for item in range(self._stored)])[:k]

    def flowtree(self, query, k):
        distance, own = self._solver.flowtree_distance, self._diagrams[self._stored + query]
        return np.argsort([distance(own, item, 2) for item in self._diagrams[: self._stored]])[:k]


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


@contextmanager
def _without_output():
    """Keep what compiled code prints out of the tables."""
    sys.stdout.flush()
    kept = os.dup(1)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        ctypes.CDLL(None).fflush(None)
        os.dup2(kept, 1)
        os.close(kept)
