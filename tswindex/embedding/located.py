"""Chains for measures on a fixed vocabulary, whose rows are first turned into coordinates."""

from collections.abc import Iterable
from typing import Self

import numpy as np

from ..base import topk
from ..base.jit import jit
from ..base.l1 import dense_distance
from ..base.rows import DenseRows, Rows
from ..base.topk import Top
from ..measures import Array, Measures
from ..storage import Parts
from ..trees.chains import Chains, Sample
from .chain_growth import cloud_chains
from .chains import ChainEmbedding
from .embedding import Embedding

_CANDIDATES = 64
"""How many are embedded at a time, before the bounds of the rest are looked at again."""


class LocatedEmbedding(Embedding):
    """The embedding on `chains` of the clouds `vectors[rows]`."""

    def __init__(self, chains: ChainEmbedding, vectors: Array) -> None:
        self._chains, self._vectors = chains, np.asarray(vectors, np.float64)

    @classmethod
    def grow(cls, family: Chains, vectors: Array, measures: Measures, rng: np.random.Generator) -> Self:
        """Some of the mass that places the nodes is spread over all rows, as later items may use any."""
        masses = np.bincount(measures.points, measures.weights, len(vectors)) / len(measures)
        points = np.asarray(vectors, np.float64)
        pooled = Sample(points, masses + 0.1 / len(points), 1)
        return cls(cloud_chains(family, _located(measures, points), rng, pooled), points)

    @classmethod
    def load(cls, vectors: Array, parts: Parts) -> Self:
        return cls(ChainEmbedding(parts["chains"][0], vectors.shape[1]), vectors)

    def parts(self) -> Parts:
        return self._chains.parts()

    def restricted(self, stored: Iterable[Measures], vectors: Array | None) -> Embedding:
        used = np.unique(np.concatenate([np.unique(part.points) for part in stored]))
        cloud = Measures(self._vectors[used], np.ones(len(used)), np.array([0, len(used)]))
        return LocatedEmbedding(self._chains.restricted([cloud], self._vectors), self._vectors)

    def rows(self, measures: Measures) -> DenseRows:
        return self._chains.rows(_located(measures, self._vectors))

    def coarseness(self, measures: Measures) -> Array:
        return self._chains.coarseness(_located(measures, self._vectors))

    def recheck(self, rows: Rows, stored: Measures, start: int, top: Top, *found: Array) -> None:
        offsets, items, bounds = found
        for query, row in enumerate(rows.dense()):
            for first in range(offsets[query], offsets[query + 1], _CANDIDATES):
                span = slice(first, min(first + _CANDIDATES, offsets[query + 1]))
                chosen = items[span][bounds[span] <= top[0][query, 0] * topk.SLACK].astype(np.int64)
                _push(
                    row, self.rows(stored.take(chosen)).matrix, start + chosen, top[0][query], top[1][query]
                )


def _located(measures: Measures, vectors: Array) -> Measures:
    return Measures(vectors.take(measures.points, axis=0), measures.weights, measures.offsets)


@jit(allocates=False)
def _push(query: Array, matrix: Array, places: Array, distances: Array, positions: Array) -> None:
    for item in range(len(matrix)):
        topk.push(distances, positions, dense_distance(query, matrix[item]), places[item])
