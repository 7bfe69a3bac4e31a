"""Chains for measures on a fixed vocabulary, whose rows are first turned into coordinates."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Self

import numpy as np

from ..base.rows import DenseRows, Rows
from ..measures import Array, Measures
from ..storage import Parts
from ..trees.chains import Chains, Sample
from .chain_growth import cloud_chains
from .chains import ChainEmbedding
from .embedding import Embedding
from .strata import relative_means

_CHUNK = 256
"""So many stored items are given their coordinates at a time."""


class LocatedEmbedding(Embedding):
    """The embedding on `chains` of the clouds `vectors[rows]`."""

    has_cells = True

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
        sizes = self._chains.cell_sizes(self._vectors)[measures.points]
        return relative_means(replace(measures, points=sizes), _located(measures, self._vectors))

    def distances(self, rows: Rows, stored: Measures, queries: Array, items: Array) -> Array:
        found = np.empty(len(items))
        for first in range(0, len(items), _CHUNK):
            own = slice(first, first + _CHUNK)
            clouds = _located(stored.take(items[own]), self._vectors)
            found[own] = self._chains.distances(rows, clouds, queries[own], np.arange(len(clouds)))
        return found


def _located(measures: Measures, vectors: Array) -> Measures:
    return Measures(vectors.take(measures.points, axis=0), measures.weights, measures.offsets)
