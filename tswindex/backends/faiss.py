"""FAISS's IVF and HNSW searches over sketches. The rows that they find are re-ranked exactly.

Only plain arrays are stored. FAISS's objects are put together from them after every number that it indexes
with is checked, so its own file reader is never used.
"""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from ..base.jit import jit
from ..base.rounding import SKETCH_ERROR
from ..base.rows import Rows
from ..base.threads import in_this_thread
from ..measures import Array, offsets_of
from .flat import FlatSearcher, library, serially, sketched
from .searcher import Candidates, Source, check_range, stored
from .sketch import HUGE, Sketcher

_LINKS = 16
"""HNSW's M: a row has so many links on each upper level, and twice as many on the lowest."""

_SCANNED = 32
"""A flat scan reads about so many sketches in the time that an approximate search takes for a candidate."""


class _Duplicates(NamedTuple):
    """FAISS gets each distinct sketch once, since duplicates trap a walk on a graph."""

    firsts: Array
    """The first row that has each of those."""
    following: Array
    """For each row, the next with the same sketch, or 0."""

    @classmethod
    def of(cls, following: Array) -> "_Duplicates":
        is_first = np.ones(len(following), bool)
        is_first[following[following > 0]] = False
        return cls(np.flatnonzero(is_first), following)

    def distinct(self, sketches: Array) -> Array:
        return sketches if len(self.firsts) == len(sketches) else sketches[self.firsts]


class _Approximate(FlatSearcher):
    """The candidates of a FAISS index. If too few are allowed it asks for more, and at last scans.

    Much of a sparse row cancels in its sketch, which would bring long items near to every query. So what
    cancelled goes in the last bucket, where queries have 0. That ranks far better, but is no lower bound:
    the bounds of such candidates are 0.
    """

    exact = False

    @classmethod
    def build(cls, count: int, rows: Source, points: float) -> dict[str, Array]:
        sketcher = Sketcher.fit(count, rows, points, 128)
        sketches, errors = sketched(count, rows, sketcher)
        hashes = np.fromiter(map(xxh3_64_intdigest, sketches), np.uint64, count)
        if not sketcher.dense:
            norms = np.array([np.abs(sketch).sum() for sketch in sketches])
            sketches[:, -1] = (errors / SKETCH_ERROR - norms).clip(0, HUGE)
        by_hash, following = hashes.argsort(kind="stable"), np.zeros(count, np.int64)
        following[by_hash[:-1]] = by_hash[1:] * (np.diff(hashes[by_hash]) == 0)
        learnt = cls._learn(_Duplicates.of(following).distinct(sketches))
        return sketcher.arrays | {"sketches": sketches, "copies": following} | learnt

    def __init__(self, arrays: Mapping[str, Array], count: int) -> None:
        super().__init__(arrays, count)
        self._scale *= self._sketcher.dense
        following = stored(arrays, "copies", np.int64, count)
        check_range("copies", following, 0, count - 1)
        self._duplicates, later = _Duplicates.of(following), np.count_nonzero(following > np.arange(count))
        if not np.count_nonzero(following) == later == count - len(self._duplicates.firsts):
            raise ValueError("the array 'copies' must lead from each row to a later one of its own")
        self._index = self._assemble(arrays, self._duplicates.distinct(self._sketches))

    @staticmethod
    @abstractmethod
    def _learn(sketches: Array) -> dict[str, Array]:
        """The arrays of an index of `sketches`."""

    @staticmethod
    @abstractmethod
    def _assemble(arrays: Mapping[str, Array], sketches: Array) -> Any:
        """The FAISS index of those arrays."""

    @staticmethod
    @abstractmethod
    def _parameters(wanted: int, k: int) -> Any:
        """FAISS's settings for a search for `wanted` candidates."""

    def candidates(
        self, queries: Rows, allowed: Array, k: int, thresholds: Array, effort: float
    ) -> Iterator[Candidates]:
        sketches, errors = self._sketcher(queries)
        rows, waiting = len(allowed), np.arange(len(queries))
        wanted = max(k, math.ceil(min(effort * _usual(k) * (1 if self._sketcher.dense else 4), rows)))
        enough = max(k, wanted * 2 // 3)
        while wanted * _SCANNED < rows:
            settings = self._parameters(wanted, k)
            gaps, labels = serially(self._index.search, sketches[waiting], wanted, params=settings)
            bounds = self._bounds(gaps, errors[waiting])
            *found, waiting = _expanded(self._duplicates, waiting, labels, bounds, allowed, k, enough)
            yield Candidates(*found)
            if not len(waiting):
                return
            rows = int(np.count_nonzero(allowed))
            wanted = max(3 * wanted, 2 * enough * len(allowed) // max(rows, 1))
        yield from self._scan(sketches, errors, waiting, allowed, k, thresholds)


def _usual(k: int) -> int:
    """The candidates for k hits at an effort of 1. The rough sketches of sparse rows need more."""
    return 3 * k + 10


@jit
def _expanded(
    duplicates: _Duplicates, queries: Array, labels: Array, bounds: Array, allowed: Array, k: int, enough: int
) -> tuple[Any, ...]:
    """The first `k` allowed rows of each sketch that FAISS found for the `queries`.

    Returns `Candidates` for the queries that have `enough` of those, and the other queries.
    """
    room = 2 * labels.size + k * len(queries)
    asking, items, lower = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
    waiting, short, kept = np.empty(len(queries), np.int64), 0, 0
    for line, query in enumerate(queries):
        before = kept
        for entry, label in enumerate(labels[line]):
            if label < 0 or kept - before > 2 * labels.shape[1]:
                break
            row, full = duplicates.firsts[label], kept + k
            while kept < full:
                asking[kept], items[kept], lower[kept] = query, row, bounds[line, entry]
                kept += allowed[row]
                row = duplicates.following[row]
                if not row:
                    break
        if kept - before < enough:
            waiting[short], short, kept = query, short + 1, before
    return asking[:kept], items[:kept], lower[:kept], waiting[:short]


class IvfSearcher(_Approximate):
    """2√n lists by k-means, of which a query scans those with the nearest centroids."""

    @staticmethod
    def _learn(sketches: Array) -> dict[str, Array]:
        lists = min(len(sketches), 2 * math.isqrt(len(sketches)))
        means = library().Kmeans(
            sketches.shape[1], lists, niter=8, min_points_per_centroid=1, max_points_per_centroid=48
        )
        serially(means.train, sketches)
        return {"centroids": means.centroids, "lists": serially(means.assign, sketches)[1]}

    @staticmethod
    def _assemble(arrays: Mapping[str, Array], sketches: Array) -> Any:
        faiss, (count, size) = library(), sketches.shape
        centroids = stored(arrays, "centroids", np.float32, None, size)
        lists = stored(arrays, "lists", np.int64, count)
        check_range("centroids", centroids, -2 * HUGE, 2 * HUGE)
        check_range("lists", lists, 0, len(centroids) - 1)
        quantizer = faiss.IndexFlatL2(size)
        quantizer.add(centroids)
        index = faiss.IndexIVFFlat(quantizer, size, len(centroids), faiss.METRIC_L1)
        serially(index.add_core, count, faiss.swig_ptr(sketches), None, faiss.swig_ptr(lists))
        return index

    @staticmethod
    @lru_cache(64)
    def _parameters(wanted: int, k: int) -> Any:
        return library().SearchParametersIVF(nprobe=math.ceil(18 * (wanted / _usual(k)) ** 1.5))


class HnswSearcher(_Approximate):
    """A graph of near rows, in levels, that a query walks."""

    @staticmethod
    def _learn(sketches: Array) -> dict[str, Array]:
        faiss = library()
        index = faiss.IndexHNSWFlat(sketches.shape[1], _LINKS, faiss.METRIC_L1)
        in_this_thread(serially, index.add, sketches)  # in batches, a graph would reach far fewer neighbours
        return {
            "levels": faiss.vector_to_array(index.hnsw.levels),
            "links": faiss.vector_to_array(index.hnsw.neighbors),
            "entry": np.array([index.hnsw.entry_point]),
        }

    @staticmethod
    def _assemble(arrays: Mapping[str, Array], sketches: Array) -> Any:
        faiss, (count, size) = library(), sketches.shape
        index = faiss.IndexHNSWFlat(size, _LINKS, faiss.METRIC_L1)
        graph = index.hnsw
        firsts = faiss.vector_to_array(graph.cum_nneighbor_per_level)
        levels, entry = stored(arrays, "levels", np.int32, count), stored(arrays, "entry", np.int64, 1)
        check_range("levels", levels, 1, len(firsts) - 1)
        check_range("entry", entry, 0, count - 1)
        offsets = offsets_of(firsts[levels])
        links = stored(arrays, "links", np.int32, int(offsets[-1]))
        check_range("links", links, -1, count - 1)
        for level in range(1, levels.max()):
            linked = links[offsets[:-1][levels > level, None] + np.arange(*firsts[level : level + 2])]
            if (levels[linked[linked >= 0]] <= level).any():
                raise ValueError(f"the array 'links' leads on level {level} to a row that is not on it")
        faiss.copy_array_to_vector(levels, graph.levels)
        faiss.copy_array_to_vector(offsets.astype(np.uint64), graph.offsets)
        faiss.copy_array_to_vector(links, graph.neighbors)
        graph.entry_point, graph.max_level = int(entry[0]), int(levels[entry[0]]) - 1
        index.storage.add(sketches)
        index.ntotal = count
        return index

    @staticmethod
    @lru_cache(64)
    def _parameters(wanted: int, k: int) -> Any:
        return library().SearchParametersHNSW(efSearch=wanted)
